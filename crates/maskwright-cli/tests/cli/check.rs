//! Checks what `check` finds, where it points, and how it exits.

use serde_json::Value;

use crate::run;

/// Each finding as `code line:column`, followed by any help.
fn findings(schema: &str) -> (i32, Vec<String>) {
    let outcome = run(&["check", "-", "--json"], schema);
    let report: Value = serde_json::from_str(&outcome.stdout).unwrap();
    let findings = report["schemas"][0]["findings"].as_array().unwrap().iter().map(|finding| {
        let text = |key| finding[key].as_str().unwrap_or_default();
        format!("{} {}:{} {}", text("code"), finding["line"], finding["column"], text("help"))
    });
    (outcome.code, findings.collect())
}

#[test]
fn each_pitfall_is_one_warning_at_its_place() {
    let cases = [
        ("type: string\nminlength: 1", "unknown-keyword 2:1 did you mean `minLength`?"),
        ("type: object\nrequried: [a]", "unknown-keyword 2:1 did you mean `required`?"),
        (
            "$schema: http://json-schema.org/draft-04/schema#\nconst: 1",
            "unknown-keyword 2:1 the schema's draft",
        ),
        ("type: string\nformat: datetime", "unknown-format 2:1 did you mean `date-time`?"),
        ("type: string\nformat: url", "unknown-format 2:1 did you mean `uri`?"),
        (r#"{"title": "é東", "type": "string", "nullable": true}"#, "nullable 1:35"),
        ("title: é東\ntype: array\nmaxLength: 3", "no-effect 3:1"),
        ("anyOf:\n- type: string\n- type: null", "no-effect 3:3 write \"null\" in quotes"),
        ("{\"type\": \"string\",\r\n \"type\": \"null\"}", "duplicate-key 2:2"),
        ("properties:\n  a/b: {type: integer, minimum: 2, maximum: 1}", "unwritable 2:3"),
        ("oneOf:\n- const: a\n- type: string", "unwritable 2:3"),
        ("type: string\nenum: [a, null]", "unwritable 2:11"),
        (
            "properties: {name: {}}\nrequired: [nmae]",
            "undeclared-required 2:12 did you mean `name`?",
        ),
        ("properties:\n  finalAnswer: {}\n  reasoning: {}", "reasoning-after-verdict 3:3"),
        ("properties:\n  ok: {type: boolean}\n  explanation: {}", "reasoning-after-verdict 3:3"),
        (
            "name: n\nschema:\n  type: string\n  max_length: 1",
            "unknown-keyword 4:3 did you mean `maxLength`?",
        ),
    ];
    for (schema, expected) in cases {
        let (code, found) = findings(schema);
        assert!(
            code == 0 && found.len() == 1 && found[0].starts_with(expected),
            "{schema}: {found:?}"
        );
    }
}

#[test]
fn sound_idioms_draw_no_warning() {
    let schemas = [
        "properties: {a: {}, b: {}}\nanyOf: [{required: [a]}, {required: [b]}]",
        "allOf: [{$ref: '#/$defs/a'}, {required: [a]}]\n$defs: {a: {properties: {a: {}}}}",
        "properties: {a: {}}\nnot: {required: [b]}",
        "properties: {reasoning: {}, label: {}, explanation: {}}",
        "properties: {ok: {type: boolean}, reason: {enum: [late, lost]}}",
        "properties: {nullable: {}, minlength: {}, retired: false}",
        "type: integer\nformat: int32\nx-unit: m\nexample: 1\nnullable: false",
        "type: [string, integer]\nminLength: 1\nminimum: 1",
    ];
    for schema in schemas {
        assert_eq!(findings(schema), (0, vec![]), "{schema}");
    }
}

#[test]
fn an_error_is_shown_under_its_line_and_other_files_are_still_checked() {
    let schema = "{\n  \"type\": \"string\",\n  \"pattern\": \"(a)\\\\1\"\n}";
    let outcome = run(&["check", "-", "absent.json", "grammars/event.json"], schema);
    assert_eq!(outcome.code, 2);
    for part in [
        "error[refused]: #/pattern: ",
        "--> standard input:3:14",
        "3 |   \"pattern\": \"(a)\\\\1\"\n  |              ^^^^^^^^",
        "error[unreadable]: absent.json",
        "grammars/event.json: compiles\n",
    ] {
        assert!(outcome.stdout.contains(part), "{part} in {}", outcome.stdout);
    }
    assert_eq!(findings("{\n \"type\" 1}"), (2, vec!["unreadable 2:9 ".into()]));
    assert_eq!(run(&["check", "-", "--deny-warnings"], "{\"type\": \"null\", \"a\": 1}").code, 1);
}

#[test]
fn the_budget_is_the_least_that_generate_accepts() {
    let tokenizers = [
        "fixtures/models/llama/tokenizer.json",
        "fixtures/models/llama",
        "fixtures/models/llama.gguf",
    ];
    let [needed, others @ ..] = tokenizers.map(|tokenizer| {
        let outcome =
            run(&["check", "grammars/review.json", "--json", "--tokenizer", tokenizer], "");
        let report: Value = serde_json::from_str(&outcome.stdout).expect(&outcome.stderr);
        report["schemas"][0]["min_tokens"].as_u64().unwrap()
    });
    assert_eq!(others, [needed; 2]);
    let generate = |tokens: u64| {
        let (model, limit) = ("--model=fixtures/models/llama", format!("--max-tokens={tokens}"));
        run(&["generate", model, "--schema=grammars/review.json", &limit, "?"], "").code
    };
    assert_eq!([generate(needed - 1), generate(needed)], [2, 3]);
}

#[test]
fn completions_know_every_command() {
    for shell in ["bash", "zsh", "fish"] {
        let script = run(&["completions", shell], "").stdout;
        assert!(["probe", "deny-warnings", "whitespace"].iter().all(|word| script.contains(word)));
    }
}

#[test]
fn a_limit_can_be_set_by_its_name() {
    let check = |limit| run(&["check", "-", "--limit", limit], r#"{"pattern": "^ab*c(de)+f"}"#);
    assert_eq!(check("pattern_states=100").code, 0);
    assert!(check("pattern_states=2").stdout.contains("pattern_states (2)"));
    assert!(check("time=2").stderr.contains("the limits are schema_bytes,"));
}
