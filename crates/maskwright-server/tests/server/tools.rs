//! Calls in each family's syntax.

use serde_json::{Value, json};

use crate::models::{Family, HERMES, HERMES_SPELLED, LLAMA, MARKER, MISTRAL, PLAIN, STOP, serve};
use crate::{CHAT, ask, assert_valid, format, items, with};

const FAMILIES: [Family; 5] = [PLAIN, HERMES, HERMES_SPELLED, MISTRAL, LLAMA];

/// Both define `x`, each in its own way, and only one says that it is an object.
pub fn tools() -> Value {
    let tool = |name, x: Value, more| {
        let parameters = json!({"properties": {"x": {"$ref": "#/$defs/x"}}, "required": ["x"], "$defs": {"x": x}});
        json!({"type": "function", "function": {"name": name, "parameters": with(parameters, more)}})
    };
    let number = tool("add", json!({"enum": [1, 2, 3, 4, 5, 6, 7]}), json!({"type": "object"}));
    json!([number, tool("addé", json!({"enum": ["}", "\"{", "\\"]}), json!({}))])
}

/// The names of the calls of `choice`, whose arguments must be valid.
pub fn calls(choice: &Value) -> Vec<&str> {
    let tools = tools();
    let calls = items(&choice["message"]["tool_calls"]).iter().map(|call| &call["function"]);
    let mut names = Vec::new();
    for call in calls {
        let tool =
            items(&tools).iter().find(|tool| tool["function"]["name"] == call["name"]).unwrap();
        assert_valid(
            &with(tool["function"]["parameters"].clone(), json!({"type": "object"})),
            &call["arguments"],
        );
        names.push(call["name"].as_str().unwrap());
    }
    names
}

fn offer(fields: Value) -> Value {
    with(
        json!({"tools": tools(), "n": 8, "max_tokens": 250, "maskwright": {"whitespace": "spaced"}}),
        fields,
    )
}

#[tokio::test]
async fn required_calls_are_valid_in_parallel_and_do_not_loop() {
    for api in FAMILIES.map(serve) {
        // Neither the stop token nor a closing bracket.
        let endless =
            json!({"tool_choice": "required", "logit_bias": {STOP: -100, "63": -100}, "stop": "x"});
        let choices = api.choices(offer(endless.clone())).await;
        assert!(choices.iter().any(|choice| calls(choice).len() > 1));
        for choice in &choices {
            assert!(
                !calls(choice).is_empty() && choice["message"]["content"].is_null(),
                "{choice}"
            );
        }
        for choice in
            api.choices(offer(with(endless.clone(), json!({"parallel_tool_calls": false})))).await
        {
            assert_eq!((calls(&choice).len(), &choice["finish_reason"]), (1, &json!("tool_calls")));
        }
        let bare = json!({"tools": [{"type": "function", "function": {"name": "ping"}}], "n": 1, "max_tokens": 600});
        let choice = api.choices(offer(with(endless, bare))).await.remove(0);
        let call = json!({"id": null, "type": "function", "function": {"name": "ping", "arguments": "{}"}});
        assert_eq!(choice["message"]["tool_calls"], json!([call]));
        assert_eq!(choice["finish_reason"], "tool_calls");
    }
}

#[tokio::test]
async fn each_family_writes_its_own_syntax() {
    let object = r#"{"name": "f", "arguments": {}}"#;
    let cases = [
        (PLAIN, object.into()),
        (HERMES, format!("<tool_call>\n{object}\n</tool_call>")),
        (HERMES_SPELLED, format!("<tool_call>\n{object}\n</tool_call>")),
        (MISTRAL, format!("[TOOL_CALLS] [{object}]")),
        (LLAMA, r#"<|python_tag|>{"name": "f", "parameters": {}}"#.into()),
    ];
    for (family, expected) in cases {
        let tool = json!({"type": "function", "function": {"name": "f"}});
        let bias = if expected.contains("python") { json!({MARKER: 100}) } else { json!({}) };
        let fields =
            json!({"tools": [tool], "tool_choice": tool, "logprobs": true, "logit_bias": bias});
        let choice = serve(family).choices(offer(fields)).await.remove(0);
        let tokens = items(&choice["logprobs"]["content"])
            .iter()
            .map(|entry| entry["token"].as_str().unwrap());
        assert_eq!(tokens.collect::<String>(), expected);
    }
}

#[tokio::test]
async fn tool_choice_narrows_the_tools() {
    let api = serve(HERMES);
    let named = json!({"type": "function", "function": {"name": "addé"}});
    let allowed =
        json!({"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [named]}});
    for choice in [named, allowed] {
        for choice in
            api.choices(offer(json!({"tool_choice": choice, "logit_bias": {STOP: 100}}))).await
        {
            assert_eq!(calls(&choice), ["addé"]);
        }
    }
    for choice in
        api.choices(offer(json!({"tool_choice": "none", "logit_bias": {MARKER: 100}}))).await
    {
        let content = choice["message"]["content"].as_str().unwrap();
        assert!(calls(&choice).is_empty() && !content.contains("<tool_call>"), "{choice}");
    }
}

#[tokio::test]
async fn a_model_that_chooses_to_call_is_held_to_the_schema() {
    for api in [HERMES, MISTRAL, LLAMA].map(serve) {
        let choices =
            api.choices(offer(json!({"logit_bias": {MARKER: 3, STOP: 2}, "n": 16}))).await;
        let (calling, talking): (Vec<_>, Vec<_>) =
            choices.iter().partition(|choice| !calls(choice).is_empty());
        assert!(
            !talking.is_empty()
                && calling.iter().any(|choice| choice["message"]["content"].is_string())
        );
    }
}

#[tokio::test]
async fn with_a_format_an_answer_is_valid_calls_or_valid_content() {
    // It looks like a call, and is not one.
    let schema = json!({"const": {"name": "add", "arguments": {"x": 0}}});
    for api in FAMILIES.map(serve) {
        let choices = api
            .choices(offer(json!({"response_format": format(&schema), "n": 24, "temperature": 2})))
            .await;
        let (calling, talking): (Vec<_>, Vec<_>) =
            choices.iter().partition(|choice| !calls(choice).is_empty());
        assert!(!calling.is_empty() && !talking.is_empty());
        assert!(calling.iter().all(|choice| choice["message"]["content"].is_null()));
        talking.iter().for_each(|choice| assert_valid(&schema, &choice["message"]["content"]));
    }
}

#[tokio::test]
async fn earlier_calls_and_results_reach_the_model() {
    for api in FAMILIES.map(serve) {
        let tokens = async |argument: &str, result: &str| {
            let function = json!({"name": "add", "arguments": json!({"x": argument}).to_string()});
            let call = json!({"id": "c", "type": "function", "function": function});
            let messages = json!([
                {"role": "developer", "content": [{"type": "text", "text": "Add."}]},
                {"role": "user", "content": "hi"},
                {"role": "assistant", "content": null, "refusal": null, "tool_calls": [call]},
                {"role": "tool", "tool_call_id": "c", "content": result},
            ]);
            let answer = api
                .ok(CHAT, &ask(json!({"messages": messages, "tools": tools(), "max_tokens": 1})))
                .await;
            answer["usage"]["prompt_tokens"].as_u64().unwrap()
        };
        assert_eq!(tokens("123", "12345").await, tokens("1", "1").await + 6);
    }
}
