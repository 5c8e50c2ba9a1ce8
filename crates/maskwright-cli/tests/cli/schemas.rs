//! Checks that a schema means the same however it is saved or wrapped.

use serde_json::{Value, json};

use crate::{Outcome, run};

const SCHEMA: &str = r#"{"type": "array", "items": {"enum": ["rød", 7]}, "minItems": 3}"#;

fn sample(schema: impl AsRef<[u8]>) -> Outcome {
    run(&["sample", "-", "--seed=1"], schema)
}

#[test]
fn every_saved_form_and_wrapper_gives_the_same_documents() {
    let clean = sample(SCHEMA);
    assert_eq!(clean.lines().len(), 5, "{}", clean.stderr);
    assert_eq!(run(&["sample", SCHEMA, "--seed=1"], "").stdout, clean.stdout);
    let schema: Value = serde_json::from_str(SCHEMA).unwrap();
    let named = json!({"name": "n", "description": "d", "strict": true, "schema": schema});
    let function = json!({"name": "n", "description": "d", "parameters": schema});
    let wrappers = [
        json!({"type": "json_schema", "json_schema": named}),
        json!({"model": "m", "messages": [], "response_format": {"type": "json_schema", "json_schema": named}}),
        json!({"text": {"format": {"type": "json_schema", "name": "n", "schema": schema}}}),
        json!({"type": "json_object", "schema": schema}),
        json!({"type": "function", "function": function}),
        json!({"type": "function", "name": "n", "parameters": schema}),
        json!({"response_format": {"type": "text"}, "tools": [{"type": "function", "function": function}]}),
        json!([{"name": "n", "input_schema": schema}]),
        json!({"name": "n", "title": "t", "inputSchema": schema}),
        json!({"toolSpec": {"name": "n", "inputSchema": {"json": schema}}}),
        json!({"generationConfig": {"responseJsonSchema": schema}}),
        json!({"model": "m", "format": schema}),
        named,
        function,
    ];
    let texts = [
        format!("\u{feff}{schema:#}\n").replace('\n', "\r\n"),
        "# Colours\r\ntype: array\r\nitems:\r\n  enum: [rød, +7]\r\nminItems: 0x3\r\n".into(),
        "x-base: &base {type: array, minItems: 9}\n<<: *base\nitems: {enum: ['rød', 7]}\nminItems: 3".into(),
        format!("---\nfunction:\n  name: n\n  parameters: {SCHEMA}\n"),
    ];
    for text in wrappers.iter().map(Value::to_string).chain(texts) {
        let outcome = sample(&text);
        assert_eq!(outcome.stdout, clean.stdout, "{text}: {}", outcome.stderr);
    }
}

#[test]
fn what_only_looks_like_a_schema_is_refused() {
    let bomb = (1..30).fold("a0: &a0 [x, x]\n".to_owned(), |yaml, n| {
        format!("{yaml}a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)
    });
    let cases = [
        (r#"{"answer_shape": {"type": "string"}}"#, "1:2: no schema found: `answer_shape`"),
        (r#"{"name": "n", "schema": "{\"type\": \"string\"}"}"#, "no schema found"),
        (r#"{"shema": {"type": "string"}}"#, "no schema found"),
        (r#"{"json_schema": {"name": "n", "strict": true}}"#, "no schema found"),
        (r#"{"response_format": {"type": "json_object"}}"#, "no schema found"),
        (r#"{"type": "json_object"}"#, "holds no schema"),
        (r#"{"type": "function", "function": {"name": "n", "params": {}}}"#, "holds no schema"),
        ("openapi: 3.1.0\npaths: {}", "no schema found: `openapi`"),
        (r#"{"name": "n", "parameters": {"type": "object"}, "required": ["a"]}"#, "move it inside"),
        (r#"{"input_schema": {"title": {"type": "string"}}}"#, "no schema found: `title`"),
        ("just some words", "must be an object or a boolean"),
        (" \n", "empty"),
        ("{\n  \"type\": \"string\",\n}", "3:1: not JSON: a trailing comma"),
        ("{ // note\n}", "1:3: not JSON: JSON has no comments"),
        ("```json\n{}\n```", "Markdown fence"),
        ("enum: [007]", "1:8: YAML's versions disagree"),
        ("maximum: .inf", "JSON has no .inf"),
        ("items: &a {items: *a}", "cannot contain itself"),
        (&bomb, "expands past"),
        (&"[".repeat(100_000), "not JSON"),
        (&["[", "]"].map(|bracket| bracket.repeat(100_000)).concat(), "levels deep"),
    ];
    for (text, cause) in cases {
        let outcome = sample(text);
        assert_eq!((outcome.code, outcome.stdout.as_str()), (2, ""), "{text:.80}");
        assert!(outcome.stderr.contains(cause), "{text:.80}: {}", outcome.stderr);
    }
}

#[test]
fn a_schema_is_not_mistaken_for_a_wrapper_and_keeps_its_digits() {
    let cases = [
        (r#"{"const": 1, "schema": {"const": 2}}"#, "1"),
        (r#"{"const": {"schema": {"const": 2}}}"#, r#"{"schema": {"const": 2}}"#),
        (r#"{"type": "function", "function": {"name": "now"}}"#, "{}"),
        ("const: 12345678901234567890123", "12345678901234567890123"),
        (
            "const: [no, '1', 1e, ~, .5, 2026-01-02]",
            r#"["no", "1", "1e", null, 0.5, "2026-01-02"]"#,
        ),
    ];
    for (text, document) in cases {
        let outcome = sample(text);
        assert_eq!(outcome.stdout.lines().next(), Some(document), "{text}: {}", outcome.stderr);
    }
}

#[test]
fn one_of_several_tools_is_chosen_by_name() {
    let tools =
        r#"[{"name": "a", "parameters": {"const": 1}}, {"name": "b", "parameters": {"const": 2}}]"#;
    assert!(sample(tools).stderr.contains("holds 2 schemas"));
    assert_eq!(run(&["sample", "-n1", "--", "-#b"], tools).stdout, "2\n");
    assert!(run(&["sample", "--", "-#c"], tools).stderr.contains("choose from: a, b"));
    assert_eq!(run(&["check", "-"], tools).stdout.lines().count(), 2);
}

#[test]
fn generate_opens_a_wrapper_in_a_file_and_in_a_line() {
    let wrapped = json!({"name": "n", "schema": {"const": 42}});
    let model = "--model=fixtures/models/llama";
    assert_eq!(
        run(&["generate", model, "--schema=-", "?"], wrapped.to_string()).stdout.trim(),
        "42"
    );
    let line = json!({"prompt": "?", "schema": wrapped}).to_string();
    assert_eq!(run(&["generate", model, "--input=-"], line).lines()[0]["output"], 42);
}
