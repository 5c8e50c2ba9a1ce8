//! Constraints on content, and the settings of sampling.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::models::{PLAIN, STOP, serve};
use crate::{CHAT, ask, assert_valid, format, items, text, with};

fn content(choice: &Value) -> &str {
    choice["message"]["content"].as_str().unwrap()
}

fn note() -> Value {
    let properties = json!({"note": {"type": "string"}, "tag": {"enum": ["日本語", "Zoë"]}});
    json!({"type": "object", "properties": properties, "required": ["note", "tag"]})
}

#[tokio::test]
async fn every_answer_obeys_its_schema_whatever_the_stop_strings() {
    let api = serve(PLAIN);
    let unique =
        json!({"type": "array", "items": {"enum": [1, 2, 3]}, "uniqueItems": true, "minItems": 2});
    let one_of = json!({"type": "integer", "minimum": 0, "maximum": 999, "oneOf": [{"multipleOf": 2}, {"multipleOf": 3}]});
    for schema in [note(), unique, one_of] {
        let fields = json!({"response_format": format(&schema), "n": 6, "stop": ["\"", ",", "2"]});
        for choice in api.choices(fields).await {
            assert_valid(&schema, &choice["message"]["content"]);
        }
    }
    for choice in api.choices(json!({"response_format": {"type": "json_object"}, "n": 4})).await {
        assert_valid(&json!({"type": "object"}), &choice["message"]["content"]);
    }
}

#[tokio::test]
async fn structured_outputs_take_json_regex_and_choice() {
    let api = serve(PLAIN);
    let outputs = async |outputs| api.choices(json!({"structured_outputs": outputs, "n": 8})).await;
    for json in [note(), note().to_string().into()] {
        let choices = outputs(json!({"json": json})).await;
        choices.iter().for_each(|choice| assert_valid(&note(), &choice["message"]["content"]));
    }
    for choice in outputs(json!({"regex": "é[0-9]{3}"})).await {
        let digits = content(&choice).strip_prefix('é').unwrap();
        assert!(digits.len() == 3 && digits.parse::<u32>().is_ok(), "{choice}");
    }
    let choices = outputs(json!({"choice": ["a \"b\"", "否"]})).await;
    assert_eq!(choices.iter().map(content).collect::<HashSet<_>>(), ["a \"b\"", "否"].into());
}

#[tokio::test]
async fn a_schema_keeps_its_exact_numbers() {
    let body = r#"{"messages": [{"role": "user", "content": ""}],
        "structured_outputs": {"json": {"const": 123456789012345678901234567}}}"#;
    let answer = text(serve(PLAIN).send(CHAT, &[], Some(body.into())).await).await;
    assert!(answer.contains(r#""content":"123456789012345678901234567""#), "{answer}");
}

#[tokio::test]
async fn unicode_line_breaks_are_escaped_on_the_wire() {
    let (api, breaks) = (serve(PLAIN), "\u{85}\\\u{2028}\u{2029}");
    let fields = json!({"structured_outputs": {"choice": [breaks]}});
    assert_eq!(content(&api.choices(fields.clone()).await[0]), breaks);
    for stream in [false, true] {
        let body = ask(with(fields.clone(), json!({"stream": stream}))).to_string();
        assert!(text(api.send(CHAT, &[], Some(body)).await).await.is_ascii());
    }
}

#[tokio::test]
async fn the_token_limit_closes_the_json_and_says_so() {
    let api = serve(PLAIN);
    let fields =
        json!({"response_format": format(&note()), "max_tokens": 40, "logit_bias": {"67": 50}});
    let answer = api.ok(CHAT, &ask(fields)).await;
    assert_valid(&note(), &answer["choices"][0]["message"]["content"]);
    assert_eq!(answer["choices"][0]["finish_reason"], "length");
    assert!(answer["usage"]["completion_tokens"].as_u64().unwrap() <= 40, "{answer}");

    let one = api.ok(CHAT, &ask(json!({"max_tokens": 1.0, "logit_bias": {"67": 50}}))).await;
    assert_eq!(content(&one["choices"][0]), "a");
    assert_eq!(one["usage"]["completion_tokens"], 1);
}

#[tokio::test]
async fn a_stop_string_ends_free_text() {
    let api = serve(PLAIN);
    let fields = json!({"logit_bias": {STOP: -100}});
    let whole = api.choices(fields.clone()).await.remove(0);
    assert_eq!(whole["finish_reason"], "length");
    let stop: String = content(&whole).chars().skip(10).take(3).collect();
    let cut = api.choices(with(fields, json!({"stop": stop}))).await.remove(0);
    assert_eq!(content(&cut), content(&whole).split(&stop).next().unwrap());
    assert_eq!(cut["finish_reason"], "stop");
}

#[tokio::test]
async fn seeds_and_penalties_change_the_answer() {
    let api = serve(PLAIN);
    let answers = api.choices(json!({"n": 2, "seed": -1})).await;
    assert_ne!(content(&answers[0]), content(&answers[1]));
    assert_eq!(content(&api.choices(json!({"seed": 0})).await[0]), content(&answers[1]));

    let variety = async |fields| {
        let greedy = json!({"temperature": 0, "structured_outputs": {"regex": "[a-z]{60}"}});
        content(&api.choices(with(greedy, fields)).await[0]).chars().collect::<HashSet<_>>().len()
    };
    for penalty in ["presence_penalty", "frequency_penalty"] {
        assert!(variety(json!({penalty: 2})).await > variety(json!({penalty: -2})).await);
    }
}

#[tokio::test]
async fn logprobs_cover_every_token_and_leave_the_answer_alone() {
    let api = serve(PLAIN);
    let fields = json!({"response_format": format(&note()), "n": 3});
    let plain = api.choices(fields.clone()).await;
    let scored = api.choices(with(fields, json!({"logprobs": true, "top_logprobs": 2}))).await;
    for (plain, scored) in plain.iter().zip(&scored) {
        assert_eq!(content(plain), content(scored));
        let entries = items(&scored["logprobs"]["content"]);
        let bytes = entries.iter().flat_map(|entry| items(&entry["bytes"]));
        let bytes: Vec<_> = bytes.map(|byte| byte.as_u64().unwrap() as u8).collect();
        assert_eq!(bytes, content(scored).as_bytes());
        for entry in entries.iter().filter(|entry| entry["overruled"] == true) {
            assert!(entry["logprob"].as_f64() < entry["top_logprobs"][0]["logprob"].as_f64());
        }
        assert!(entries.iter().any(|entry| entry["forced"] == true && entry["overruled"] == true));
    }

    let request = ask(json!({"logprobs": true}));
    let chunks = api.events(CHAT, &request).await;
    let streamed =
        chunks.iter().flat_map(|chunk| items(&chunk["choices"][0]["logprobs"]["content"]));
    assert!(streamed.eq(items(&api.ok(CHAT, &request).await["choices"][0]["logprobs"]["content"])));
}

#[tokio::test]
async fn options_apply_to_one_request_and_warnings_come_back() {
    let api = serve(PLAIN);
    let schema = json!({"$ref": "urn:pair", "colour": "red"});
    let options = json!({"whitespace": "spaced", "documents": {"urn:pair": {"const": [1, 2]}}});
    let request = ask(json!({"response_format": format(&schema), "maskwright": options}));
    let answer = api.ok(CHAT, &request).await;
    assert_eq!(content(&answer["choices"][0]), "[1, 2]");
    let warning = answer["warnings"][0].as_str().unwrap();
    assert!(warning.starts_with("response_format.json_schema.schema: #/colour"), "{warning}");

    let chunks =
        api.events(CHAT, &with(request, json!({"stream_options": {"include_usage": true}}))).await;
    assert_eq!(chunks[0]["warnings"], answer["warnings"]);
    assert_eq!(chunks.last().unwrap()["usage"]["total_tokens"], answer["usage"]["total_tokens"]);
}

#[tokio::test]
async fn text_that_spells_a_special_token_stays_text() {
    let api = serve(PLAIN);
    let tokens = async |text: &str| {
        let messages = json!([{"role": "user", "content": text}]);
        let fields =
            json!({"messages": messages, "response_format": format(&json!({"const": text}))});
        let answer = api.ok(CHAT, &ask(fields)).await;
        assert_eq!(content(&answer["choices"][0]), json!(text).to_string());
        answer["usage"]["prompt_tokens"].clone()
    };
    assert_eq!(tokens("<|im_end|>").await, tokens("<|im_end|)").await);
}
