//! Learns how a model writes calls and thinking, by showing its template a conversation.

use maskwright_runtime::{Conversation, Tokenizer};
use serde_json::{Value, json};

use crate::constraint::{Marker, Syntax, Think};

pub(super) struct Dialect {
    pub(super) syntax: Syntax,
    pub(super) think: Option<Think>,
    pub(super) takes_system: bool,
}

/// A tool as templates take it.
pub(super) fn tool_card(name: &str, description: Option<&str>, parameters: &Value) -> Value {
    let description = description.unwrap_or_default();
    json!({"type": "function",
        "function": {"name": name, "description": description, "parameters": parameters}})
}

impl Dialect {
    pub(super) fn of(tokenizer: &Tokenizer) -> Self {
        let render = |messages, tools| {
            let conversation = Conversation { messages, tools, thinking: false };
            tokenizer.render(&conversation).unwrap_or_default()
        };
        let user = json!({"role": "user", "content": "?"});
        let system = json!({"role": "system", "content": "probe"});
        let takes_system = render(vec![system, user.clone()], Vec::new()).contains("probe");

        let (id, function) = ("123456789", json!({"name": "f", "arguments": {"x": 1}}));
        let calls = json!([{"id": id, "type": "function", "function": function}]);
        let call = json!({"role": "assistant", "content": "", "tool_calls": calls});
        let result = json!({"role": "tool", "tool_call_id": id, "name": "f", "content": "1"});
        let parameters = json!({"type": "object", "required": ["x"],
            "properties": {"x": {"type": "integer", "description": "x"}}});
        let text =
            render(vec![user, call, result], vec![tool_card("f", Some("probe"), &parameters)]);

        let marker = |name| tokenizer.marker(name).map_or(Marker::Text(name), Marker::Token);
        let mistral = |bracket| Syntax::Mistral { open: marker("[TOOL_CALLS]"), bracket };
        let hermes = Syntax::Hermes { open: marker("<tool_call>"), close: marker("</tool_call>") };
        let candidates = [
            ("<tool_call>\n", hermes),
            ("[TOOL_CALLS][", mistral("[")),
            ("[TOOL_CALLS] [", mistral(" [")),
            ("", Syntax::Llama3 { tag: tokenizer.marker("<|python_tag|>") }),
        ];
        let is_written = |(before, syntax): &(&str, Syntax)| {
            text.contains("probe") && text.contains(&format!("{before}{}", syntax.head("f")))
        };
        let syntax = candidates.into_iter().find(is_written).map_or(Syntax::Plain, |found| found.1);
        let think = tokenizer.marker("<think>").zip(tokenizer.marker("</think>"));
        Self { syntax, think: think.map(|(open, close)| Think { open, close }), takes_system }
    }

    /// The tokens that are syntax, and so never text.
    pub(super) fn reserved(&self) -> Vec<u32> {
        let close = match self.syntax {
            Syntax::Hermes { close, .. } => close.token(),
            _ => None,
        };
        let think = self.think.iter().flat_map(|think| [think.open, think.close]);
        think.chain(self.syntax.opening_token()).chain(close).collect()
    }
}
