//! Bad requests, bounds, and who is let in.

use serde_json::json;

use crate::models::{PLAIN, STOP, serve, serve_with};
use crate::tools::tools;
use crate::{CHAT, ask, format, text};

#[tokio::test]
async fn a_refusal_names_its_place_and_its_cause() {
    let api = serve(PLAIN);
    let tool = |parameters| json!({"type": "function", "function": {"name": "f", "parameters": parameters}});
    let backreference = json!({"type": "object", "properties": {"a": {"pattern": "(a+)\\1"}}});
    let user = |content| json!({"messages": [{"role": "user", "content": content}]});
    let schema = "response_format.json_schema.schema";
    let cases = [
        (json!({"response_format": format(&backreference)}), schema, "#/properties/a/pattern"),
        (json!({"response_format": format(&json!({"enum": []}))}), schema, "unsatisfiable"),
        (json!({"response_format": format(&json!({"$ref": "other.json"}))}), schema, "other.json"),
        (
            json!({"response_format": {"type": "json_schema", "json_schema": {"name": "x"}}}),
            schema,
            "required",
        ),
        (json!({"response_format": {"type": "grammar"}}), "response_format.type", "json_schema"),
        (
            json!({"response_format": {"type": "json_object", "schema": {}}}),
            "response_format.schema",
            "not supported",
        ),
        (
            json!({"response_format": format(&json!({"name": "n", "schema": {}}))}),
            schema,
            "#/schema",
        ),
        (json!({"guided_json": {}}), "guided_json", "not supported"),
        (
            json!({"structured_outputs": {"grammar": "x"}}),
            "structured_outputs.grammar",
            "not supported",
        ),
        (
            json!({"structured_outputs": {"regex": "a", "choice": ["a"]}}),
            "structured_outputs",
            "exactly one",
        ),
        (json!({"structured_outputs": {"regex": "("}}), "structured_outputs.regex", ""),
        (json!({"structured_outputs": {"choice": []}}), "structured_outputs.choice", ""),
        (
            json!({"structured_outputs": {"regex": "a"}, "tools": tools()}),
            "structured_outputs.regex",
            "tool_choice",
        ),
        (
            json!({"tools": [tools()[0], tool(backreference)]}),
            "tools[1].function.parameters",
            "#/properties/a/pattern",
        ),
        (
            json!({"tools": [tool(json!({"type": "string"}))]}),
            "tools[0].function.parameters",
            "must be an object",
        ),
        (json!({"tools": [tool(json!({})), tool(json!({}))]}), "tools[1]", "also called f"),
        (
            json!({"tools": tools(), "tool_choice": tool(json!({}))}),
            "tool_choice",
            "no tool is called f",
        ),
        (json!({"tool_choice": "required"}), "tool_choice", "no tools"),
        (json!({"maskwright": {"whitespace": "wide"}}), "maskwright.whitespace", "compact"),
        (
            json!({"structured_outputs": {"regex": "[0-9]{9}"}, "max_tokens": 8}),
            "max_tokens",
            "has 9 tokens",
        ),
        (json!({"temperature": "hot"}), "temperature", "a number from 0 to 2"),
        (json!({"seed": 1.5}), "seed", "a whole number"),
        (json!({"n": 0}), "n", "from 1 to 128"),
        (json!({"logit_bias": {"9999": 1}}), "logit_bias", "9999"),
        (json!({"messages": []}), "messages", "at least one"),
        (user(json!([{"type": "image_url"}])), "messages[0].content[0].type", "not supported"),
        (user("7".repeat(1024).into()), "messages", "context of 1024"),
        (json!({"structured_outputs": {"choice": ["7".repeat(1024)]}}), "messages", "the format"),
    ];
    for (fields, place, cause) in cases {
        let (status, answer) = api.post(CHAT, &ask(fields)).await;
        assert_eq!((status, &answer["error"]["param"]), (400, &json!(place)), "{answer}");
        assert!(answer["error"]["message"].as_str().unwrap().contains(cause), "{answer}");
    }
    let (status, answer) = api.post(CHAT, &ask(json!({"model": "gpt-4o"}))).await;
    assert_eq!((status, &answer["error"]["code"]), (404, &json!("model_not_found")));
}

#[tokio::test]
async fn every_failure_has_the_error_shape() {
    let api = serve_with(PLAIN, |settings| settings.body_bytes = 100);
    let cases = [
        (CHAT, Some("{".into()), 400),
        (CHAT, Some(" ".repeat(101)), 413),
        (CHAT, None, 405),
        ("/v1/embeddings", None, 404),
        ("/v1/models/a/b", None, 404),
        ("/v1/models/%FF", None, 400),
    ];
    for (path, body, status) in cases {
        let response = api.send(path, &[], body).await;
        assert_eq!(response.status(), status);
        assert!(text(response).await.starts_with(r#"{"error":{"message":"#));
    }
}

#[tokio::test]
async fn a_full_queue_refuses_until_a_client_leaves() {
    let api = serve_with(PLAIN, |settings| settings.queue = 2);
    let long = ask(json!({"n": 2, "stream": true, "max_tokens": 900, "logit_bias": {STOP: -100}}));
    let unread = api.send(CHAT, &[], Some(long.to_string())).await;
    assert_eq!(api.post(CHAT, &ask(json!({}))).await.0, 429);
    drop(unread);
    api.ok(CHAT, &ask(json!({"n": 2}))).await;

    let metrics = text(api.send("/metrics", &[], None).await).await;
    for line in [
        "requests_total{status=\"429\"} 1",
        "answers_total{end=\"cancelled\"} 2",
        "queued_answers 0",
    ] {
        assert!(metrics.contains(&format!("maskwright_{line}\n")), "{metrics}");
    }
    assert!(!metrics.contains("maskwright_cache_bytes 0\n") && metrics.contains("cache_bytes"));
}

#[tokio::test]
async fn only_the_key_and_this_origin_are_let_in() {
    let open = serve_with(PLAIN, |settings| settings.hosts = vec!["named.test".into()]);
    let locked = serve_with(PLAIN, |settings| settings.api_key = Some("secret".into()));
    let (here, key) = (("host", "localhost:8000"), ("authorization", "Bearer secret"));
    let cases: [(_, _, &[_], u16); 13] = [
        (&open, "/v1/models", &[here, ("origin", "http://localhost:8000")], 200),
        (&open, "/v1/models", &[("host", "[::1]:8000")], 200),
        (&open, "/v1/models", &[("host", "named.test")], 200),
        (&open, "/v1/models", &[here, ("origin", "http://localhost:3000")], 403),
        (&open, "/v1/models", &[here, ("origin", "null")], 403),
        (&open, "/v1/models", &[("host", "other.test"), ("origin", "http://other.test")], 403),
        (&locked, "/v1/models/tiny", &[("host", "other.test"), key], 200),
        (&locked, "/v1/models", &[here, key, ("origin", "http://other.test")], 403),
        (&locked, "/v1/models", &[("authorization", "Bearer secre")], 401),
        (&locked, "/v1/models", &[], 401),
        (&locked, "/metrics", &[], 401),
        (&locked, "/health", &[], 200),
        (&locked, "/", &[], 200),
    ];
    for (api, path, headers, status) in cases {
        assert_eq!(api.send(path, headers, None).await.status(), status, "{path} {headers:?}");
    }
}
