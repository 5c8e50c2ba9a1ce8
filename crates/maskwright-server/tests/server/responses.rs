//! The Responses API.

use serde_json::{Value, json};

use crate::models::{HERMES, MUST_THINK, PLAIN, STOP, serve};
use crate::tools::tools;
use crate::{assert_valid, items, with};

const RESPONSES: &str = "/v1/responses";

fn kinds(list: &[Value]) -> Vec<&str> {
    let mut kinds: Vec<_> = list.iter().map(|item| item["type"].as_str().unwrap()).collect();
    kinds.dedup();
    kinds
}

#[tokio::test]
async fn a_stream_announces_each_item_before_its_text() {
    let schema = json!({"type": "array", "items": {"type": "string"}, "minItems": 1});
    let format = json!({"type": "json_schema", "name": "x", "schema": schema, "strict": true});
    let request = json!({"input": "hi", "text": {"format": format}, "max_output_tokens": 40, "logit_bias": {"67": 50}});
    let events = serve(MUST_THINK).events(RESPONSES, &request).await;
    let item = |topic| {
        format!(
            "output_item.added content_part.added {topic}.delta {topic}.done content_part.done output_item.done"
        )
    };
    let expected = format!(
        "created in_progress {} {} incomplete",
        item("reasoning_text"),
        item("output_text")
    );
    assert_eq!(kinds(&events).join(" ").replace("response.", ""), expected);
    assert!(events.iter().zip(0..).all(|(event, number)| event["sequence_number"] == number));

    let response = &events.last().unwrap()["response"];
    let deltas = events.iter().filter(|event| event["type"] == "response.output_text.delta");
    let text = json!(deltas.map(|event| event["delta"].as_str().unwrap()).collect::<String>());
    assert_eq!(response["output"][1]["content"][0]["text"], text);
    assert_eq!(response["incomplete_details"]["reason"], "max_output_tokens");
    assert_valid(&schema, &text);
}

#[tokio::test]
async fn its_output_can_be_sent_back_as_input() {
    let api = serve(MUST_THINK);
    let tool =
        with(tools()[0]["function"].clone(), json!({"type": "function", "description": null}));
    let mut input =
        vec![json!({"role": "user", "content": [{"type": "input_text", "text": "hi"}]})];
    let request = json!({"tools": [tool], "tool_choice": {"type": "function", "name": "add"}, "seed": 1,
        "instructions": "Add.", "thinking_token_budget": 9, "maskwright": {"whitespace": "compact"}});
    let first = api.ok(RESPONSES, &with(request.clone(), json!({"input": input}))).await;
    assert_eq!(kinds(items(&first["output"])), ["reasoning", "function_call"]);
    assert_eq!(first["status"], "completed");
    let call = &first["output"][1];
    assert_valid(&tool["parameters"], &call["arguments"]);

    input.extend_from_slice(items(&first["output"]));
    input.push(json!({"type": "function_call_output", "call_id": call["call_id"], "output": "3"}));
    let second = api.ok(RESPONSES, &with(request, json!({"input": input}))).await;
    assert!(second["usage"]["input_tokens"].as_u64() > first["usage"]["input_tokens"].as_u64());
}

#[tokio::test]
async fn an_empty_answer_is_still_a_message() {
    let answer =
        serve(PLAIN).ok(RESPONSES, &json!({"input": "hi", "logit_bias": {STOP: 100}})).await;
    assert_eq!(answer["output"][0]["content"][0]["text"], "");
}

#[tokio::test]
async fn truncation_drops_the_oldest_turns_when_asked() {
    let api = serve(HERMES);
    // A digit is a token, and the context holds 1,024.
    let text = |digit: &str| digit.repeat(300);
    let say = |role, digit| json!({"role": role, "content": text(digit)});
    let question = json!({"role": "user", "content": "hi"});
    let call = json!({"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"});
    let result =
        |digit| json!({"type": "function_call_output", "call_id": "c", "output": text(digit)});
    let (rules, old) = (say("system", "0"), say("assistant", "2"));
    let cases = [
        (
            json!([rules, say("user", "1"), old, say("user", "3"), call, result("4"), question]),
            json!([rules, question]),
            100,
            5,
        ),
        (
            json!([say("user", "1"), old, say("user", "3"), call, result("4"), question]),
            json!([say("user", "3"), call, result("4"), question]),
            100,
            2,
        ),
        (
            json!([question, call, result("1"), call, result("2"), call, result("3")]),
            json!([question, call, result("3")]),
            9000,
            4,
        ),
    ];
    for (input, kept, limit, dropped) in cases {
        let ask = |input, truncation| json!({"input": input, "truncation": truncation, "max_output_tokens": limit, "seed": 1});
        assert_eq!(api.post(RESPONSES, &ask(&input, "disabled")).await.0, 400);
        let cut = api.ok(RESPONSES, &ask(&input, "auto")).await;
        let whole = api.ok(RESPONSES, &ask(&kept, "auto")).await;
        assert_eq!(cut["usage"]["input_tokens"], whole["usage"]["input_tokens"]);
        assert_eq!(cut["output"][0]["content"], whole["output"][0]["content"]);
        let warning = format!("input: truncation left out the oldest {dropped} turns");
        assert_eq!((&cut["warnings"], &whole["warnings"]), (&json!([warning]), &Value::Null));
    }
    let alone = json!({"input": "7".repeat(1024), "truncation": "auto"});
    assert_eq!(api.post(RESPONSES, &alone).await.1["error"]["code"], "context_length_exceeded");
}

#[tokio::test]
async fn state_and_hosted_tools_are_refused() {
    let api = serve(PLAIN);
    let cases = [
        (json!({"previous_response_id": "resp_1"}), "previous_response_id"),
        (json!({"background": true}), "background"),
        (json!({"reasoning": {"max_tokens": 9}}), "reasoning.max_tokens"),
        (json!({"tools": [{"type": "web_search"}]}), "tools[0].type"),
        (json!({"input": [{"type": "item_reference", "id": "1"}]}), "input[0].type"),
        (
            json!({"text": {"format": {"type": "json_schema", "schema": false}}}),
            "text.format.schema",
        ),
    ];
    for (fields, place) in cases {
        let (status, answer) = api.post(RESPONSES, &with(json!({"input": "hi"}), fields)).await;
        assert_eq!((status, &answer["error"]["param"]), (400, &json!(place)), "{answer}");
    }
}
