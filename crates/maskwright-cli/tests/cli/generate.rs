//! Checks the inputs, outputs and exit codes of `generate`, on a tiny random-weight model.

use serde_json::{Value, json};

use crate::{Outcome, is_valid, run};

const INVOICE: &str = "--schema=grammars/invoice.json";
const COLOURS: &str = "{\n  \"type\": \"array\",\n  \"items\": {\"enum\": [\"rød\", \"grün\", 7]},\n  \
    \"minItems\": 9,\n  \"maxItems\": 9\n}\n";

fn generate(arguments: &[&str], stdin: impl AsRef<[u8]>) -> Outcome {
    run(&[&["generate", "--model=fixtures/models/llama"], arguments].concat(), stdin)
}

/// A file, and the `--schema` flag that names it.
fn schema_file(bytes: impl AsRef<[u8]>) -> (tempfile::NamedTempFile, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let flag = format!("--schema={}", file.path().display());
    (file, flag)
}

/// The text as Windows programs save it.
fn saved_forms(text: &str) -> [Vec<u8>; 2] {
    let text = format!("\u{feff}{text}").replace('\n', "\r\n");
    [text.encode_utf16().flat_map(u16::to_le_bytes).collect(), text.into_bytes()]
}

#[test]
fn every_ready_made_schema_closes_within_the_limit() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../grammars");
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let schema = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        let flag = format!("--schema={}", path.display());
        let outcome =
            generate(&[&flag, "--max-tokens=130", "--temperature=2", "--seed=1", "?"], "");
        assert_eq!(outcome.code, 3, "{}", outcome.stderr);
        assert!(outcome.stderr.starts_with("model "), "a warning came first: {}", outcome.stderr);
        assert!(is_valid(&schema, &serde_json::from_str(&outcome.stdout).unwrap()));
    }
}

#[test]
fn bad_input_exits_with_2_and_names_its_cause() {
    let cases: [(&[&str], &[u8], &str); 11] = [
        (&["--schema=absent.json", "?"], b"", "absent.json"),
        (&["--schema=-", "?"], b"{\"type\": ", "not JSON"),
        (&["--schema=-", "?"], b"{\"const\": \"\xE9\"}", "not UTF-8"),
        (
            &["--schema=-", "?"],
            br#"{"type": "integer", "minimum": 2, "maximum": 1}"#,
            "unsatisfiable",
        ),
        (&["--schema=-", "?"], br#"{"type": "string", "pattern": "(a)\\1"}"#, "#/pattern"),
        (&["--schema=-"], b"{}", "both schema and prompt"),
        (&[INVOICE], b" \n", "the prompt is empty"),
        (&[INVOICE, "--max-tokens=5", "?"], b"", "too small"),
        (&[INVOICE, "--temperature", "-1", "?"], b"", "temperature is -1"),
        (&[INVOICE], &[b'7'; 2000], "context of 1024; shorten it, or the schema"),
        (&["?"], b"", "--schema"),
    ];
    for (arguments, stdin, cause) in cases {
        let outcome = generate(arguments, stdin);
        assert_eq!((outcome.code, outcome.stdout.as_str()), (2, ""), "{arguments:?}");
        assert!(outcome.stderr.contains(cause), "{arguments:?}: {}", outcome.stderr);
    }
}

#[test]
fn an_answer_depends_on_the_seed_and_not_on_how_its_inputs_were_saved() {
    let answer = |schema: &[u8], seed, arguments: &[&str], stdin: &[u8]| {
        let (_file, flag) = schema_file(schema);
        let outcome = generate(&[&[&flag, "--temperature=1", seed], arguments].concat(), stdin);
        assert_eq!(outcome.code, 0, "{}", outcome.stderr);
        outcome.stdout
    };
    let clean = answer(COLOURS.as_bytes(), "--seed=1", &["two\nlinés"], b"");
    assert_ne!(answer(COLOURS.as_bytes(), "--seed=2", &["two\nlinés"], b""), clean);
    for (schema, prompt) in saved_forms(COLOURS).iter().zip(saved_forms("two\nlinés\n")) {
        assert_eq!(answer(schema, "--seed=1", &[], &prompt), clean);
    }
}

#[test]
fn a_referenced_document_is_read_from_its_file() {
    let (file, _) = schema_file(r#"{"const": 42}"#);
    let document = format!("--document=https://example.com/n.json={}", file.path().display());
    let outcome =
        generate(&["--schema=-", &document, "?"], r#"{"$ref": "https://example.com/n.json"}"#);
    assert_eq!((outcome.code, outcome.stdout.trim()), (0, "42"));
}

#[test]
fn an_array_of_prompts_gives_what_its_lines_would() {
    let prompts = [json!("first"), json!({"id": [1, 2], "prompt": "second"})];
    let answer = |input| generate(&[r#"--schema={"type": "boolean"}"#, "--input=-"], input);
    let lines = answer(format!("{}\n{}\n", prompts[0], prompts[1]));
    assert_eq!(lines.lines()[1]["id"], json!([1, 2]), "{}", lines.stderr);
    assert_eq!(answer(format!("{:#}", json!(prompts))).stdout, lines.stdout);

    let broken = answer("[\n\"first\"\n".into());
    assert_eq!((broken.code, broken.stdout.as_str()), (2, ""));
    assert!(broken.stderr.contains("standard input: not a JSON array"), "{}", broken.stderr);
}

#[test]
fn a_bad_line_costs_only_itself() {
    let (_file, flag) = schema_file(COLOURS);
    // A random model would spend its whole budget on whitespace.
    let generate = |arguments: &[&str], stdin: Vec<u8>| {
        generate(&[&["--whitespace=spaced"], arguments].concat(), stdin)
    };
    let lines: [&[u8]; 9] = [
        br#"{"id": "a", "prompt": "first", "temperature": 1, "seed": 5}"#,
        b"",
        br#"{"prompt": "cut off"#,
        br#"{"id": 4, "prompt": "?", "shema": {}}"#,
        br#"{"prompt": "?", "schema": false}"#,
        b"\"caf\xE9\"",
        br#"{"prompt": "?", "max_tokens": 2}"#,
        br#"{"prompt": "?", "schema": {"const": 12345678901234567890123}}"#,
        br#""last""#,
    ];
    let outcome = generate(&[&flag, "--input=-", "--batch=2"], lines.join(&b'\n'));
    assert_eq!(outcome.code, 2, "{}", outcome.stderr);
    let results = outcome.lines();
    let column = |key| results.iter().map(|result| result[key].clone()).collect::<Value>();
    assert_eq!(column("line"), json!([1, 3, 4, 5, 6, 7, 8, 9]));
    assert_eq!(column("id"), json!(["a", null, 4, null, null, null, null, null]));
    assert_eq!(column("finish"), json!(["stop", null, null, null, null, null, "stop", "stop"]));
    for (result, cause) in results[1..].iter().zip(["EOF", "shema", "unsatisf", "UTF-8", "small"]) {
        assert!(result["error"].as_str().unwrap().contains(cause), "{result}");
    }
    assert!(outcome.stdout.contains(r#""output":12345678901234567890123,"#));

    let alone = generate(&[&flag, "--temperature=1", "--seed=5", "first"], Vec::new());
    assert_eq!(results[0]["output"], serde_json::from_str::<Value>(&alone.stdout).unwrap());
    for saved in saved_forms(&format!("{}\n", str::from_utf8(lines[0]).unwrap())) {
        assert_eq!(generate(&[&flag, "--input=-"], saved).lines(), results[..1]);
    }
}
