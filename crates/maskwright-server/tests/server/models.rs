//! The tiny model, given the markers and the call syntax of each family.

use std::path::Path;

use maskwright_runtime::{Capacity, Checkpoint, Generator, LoadOptions};
use maskwright_server::{Server, Settings};
use serde_json::{Value, json};

use crate::Api;

pub const STOP: &str = "2";
/// The id of a family's first marker. The others count on from it.
pub const MARKER: &str = "295";

#[derive(Clone, Copy)]
pub struct Family {
    markers: &'static [&'static str],
    /// How the template writes the call `f`, if it knows of tools.
    call: Option<&'static str>,
    /// What the template writes after the assistant's role.
    opening: &'static str,
}

const TAGGED: &str = r#"<tool_call>{{ '\n' }}{"name": "{{ f.name }}", "arguments": {{ f.arguments | tojson }}}</tool_call>"#;

pub const PLAIN: Family = Family { markers: &[], call: None, opening: "" };
pub const HERMES: Family =
    Family { markers: &["<tool_call>", "</tool_call>"], call: Some(TAGGED), opening: "" };
/// Its tokenizer spells the tags as text.
pub const HERMES_SPELLED: Family = Family { markers: &[], ..HERMES };
pub const MISTRAL: Family = Family {
    markers: &["[TOOL_CALLS]"],
    call: Some("[TOOL_CALLS] [{{ f | tojson }}]"),
    opening: "",
};
pub const LLAMA: Family = Family {
    markers: &["<|python_tag|>"],
    call: Some(r#"{"name": "{{ f.name }}", "parameters": {{ f.arguments | tojson }}}"#),
    opening: "",
};
/// It chooses whether to think, as Qwen3 does.
pub const MAY_THINK: Family = Family {
    markers: &["<think>", "</think>", "<tool_call>", "</tool_call>"],
    call: Some(TAGGED),
    opening: "{% if not enable_thinking %}<think></think>{{ '\n\n' }}{% endif %}",
};
/// Its template opens the thinking.
pub const MUST_THINK: Family = Family { opening: "<think>{{ '\n' }}", ..MAY_THINK };

pub fn serve(family: Family) -> Api {
    serve_with(family, |_| {})
}

pub fn serve_with(family: Family, change: impl FnOnce(&mut Settings)) -> Api {
    Api(server(family, change).router())
}

pub fn server(family: Family, change: impl FnOnce(&mut Settings)) -> Server {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/models/llama");
    let folder = tempfile::tempdir().unwrap();
    for file in ["config.json", "model.safetensors"] {
        std::fs::copy(source.join(file), folder.path().join(file)).unwrap();
    }
    let write =
        |file, json: Value| std::fs::write(folder.path().join(file), json.to_string()).unwrap();

    let mut tokenizer: Value =
        serde_json::from_slice(&std::fs::read(source.join("tokenizer.json")).unwrap()).unwrap();
    for (marker, id) in family.markers.iter().zip(MARKER.parse::<u32>().unwrap()..) {
        let token = json!({"id": id, "content": marker, "special": marker.contains(['[', '|']),
            "single_word": false, "lstrip": false, "rstrip": false, "normalized": false});
        tokenizer["added_tokens"].as_array_mut().unwrap().push(token);
    }
    write("tokenizer.json", tokenizer);

    let (tools, calls) = family.call.map_or(("", String::new()), |call| {
        let calls =
            ["{% for c in m.tool_calls or [] %}{% set f = c.function %}", call, "{% endfor %}"];
        ("{% for tool in tools or [] %}{{ tool.function | tojson }}{% endfor %}", calls.concat())
    });
    let turn = "{% for m in messages %}<|im_start|>{{ m.role }} {{ m.content }}";
    let template =
        [tools, turn, &calls, "<|im_end|>{% endfor %}<|im_start|>assistant", family.opening];
    write("tokenizer_config.json", json!({"chat_template": template.concat()}));

    let mut checkpoint = Checkpoint::open(folder.path().to_str().unwrap(), |_| {}).unwrap();
    let mut settings = Settings::new("tiny", checkpoint.fingerprint().unwrap());
    change(&mut settings);
    let options = LoadOptions { threads: 1.try_into().ok(), ..LoadOptions::default() };
    let generator = Generator::start(checkpoint.load(&options).unwrap(), Capacity::default());
    Server::new(generator, settings).unwrap()
}
