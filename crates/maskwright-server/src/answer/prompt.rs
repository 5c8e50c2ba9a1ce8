//! Turns a request into what the model's template is given, with its schema and tools on show.

use std::collections::HashMap;

use maskwright_runtime::{Conversation, Message};
use serde_json::{Value, json};

use super::dialect::{Dialect, tool_card};
use crate::ask::{Ask, Call, Format, Schema, Tool, Turn};
use crate::constraint::{Body, Syntax};

fn last_of_user<'a>(turns: impl IntoIterator<Item = &'a Turn>) -> Option<usize> {
    (0..).zip(turns).filter(|(_, turn)| matches!(turn, Turn::User(_))).map(|(at, _)| at).last()
}

/// Where a truncated conversation may start, so that no result is parted from its call: at a turn
/// of the user's, or after the last of those at one of the assistant's.
pub(super) fn starts(turns: &[Turn]) -> Vec<usize> {
    let last = last_of_user(turns);
    let is_start = |&at: &usize| match turns[at] {
        Turn::User(_) => true,
        Turn::Assistant { .. } => Some(at) > last,
        Turn::System(_) | Turn::Tool { .. } => false,
    };
    (0..turns.len()).filter(is_start).collect()
}

/// The turns from `start` on, with the instructions and the user's last words wherever they are.
pub(super) fn turns_from(turns: &[Turn], start: usize) -> Vec<&Turn> {
    let last = last_of_user(turns);
    let is_kept = |&(at, turn): &(usize, &Turn)| {
        at >= start || Some(at) == last || matches!(turn, Turn::System(_))
    };
    turns.iter().enumerate().filter(is_kept).map(|(_, turn)| turn).collect()
}

/// `turns` are those of `ask` that the model is to see.
pub(super) fn conversation(
    ask: &Ask,
    turns: &[&Turn],
    dialect: &Dialect,
    body: &Body,
) -> Conversation {
    let wrapped = match body {
        Body::Wrapped(tool) => Some(tool),
        _ => None,
    };
    let card =
        |tool: &Tool| tool_card(&tool.name, tool.schema.description.as_deref(), &tool.parameters);
    let mut tools: Vec<_> = ask.tools.list.iter().chain(wrapped).map(card).collect();
    let listed =
        if dialect.syntax == Syntax::Plain { std::mem::take(&mut tools) } else { Vec::new() };
    // What is shown goes before the user's last words, where small models heed it most.
    let introduce = |text: &str| match body {
        Body::Formatted(format) => with_format(format, text),
        Body::Free => with_tools(&listed, "If a tool helps, call it", text),
        Body::Calls | Body::Wrapped(_) => with_tools(&listed, "Call a tool", text),
    };
    let last = last_of_user(turns.iter().copied());

    let mut messages = Messages { dialect, list: Vec::new(), names: HashMap::new() };
    for (at, turn) in turns.iter().enumerate() {
        match turn {
            Turn::System(text) if dialect.takes_system => messages.say("system", text),
            Turn::User(text) if last == Some(at) => messages.say("user", &introduce(text)),
            Turn::System(text) | Turn::User(text) => messages.say("user", text),
            Turn::Assistant { text, reasoning, calls } => {
                messages.assistant(text, reasoning.as_deref(), calls)
            }
            Turn::Tool { call_id, text } => messages.result(call_id, text),
        }
    }
    if let Some(text) = last.is_none().then(|| introduce("")).filter(|text| !text.is_empty()) {
        messages.say("user", text.trim_end());
    }
    Conversation { messages: messages.list, tools, thinking: !ask.sampling.effort.is_none() }
}

fn with_format(format: &Format, text: &str) -> String {
    match format {
        Format::Json(Schema { text: schema, description, .. }) => {
            let described = description.as_ref().map(|about| format!("{about}\n\n{text}"));
            Message::with_schema(schema, described.as_deref().unwrap_or(text)).content
        }
        Format::Regex { pattern, .. } => {
            format!("Answer with text that matches this regular expression:\n{pattern}\n\n{text}")
        }
        Format::Choice { choices, .. } => {
            format!("Answer with one of these:\n{}\n\n{text}", choices.join("\n"))
        }
    }
}

fn with_tools(tools: &[Value], order: &str, text: &str) -> String {
    if tools.is_empty() {
        return text.into();
    }
    let tools: Vec<_> = tools.iter().map(|tool| tool["function"].to_string()).collect();
    let (tools, head) = (tools.join("\n"), Syntax::Plain.head("NAME"));
    format!("You have these tools:\n{tools}\n{order} by writing a line {head}{{...}}}}\n\n{text}")
}

struct Messages<'a> {
    dialect: &'a Dialect,
    list: Vec<Value>,
    /// The tool that each call went to, by the call's id.
    names: HashMap<&'a str, &'a str>,
}

impl<'a> Messages<'a> {
    /// Joins the last message if it has the same role, since some templates insist on turns.
    fn say(&mut self, role: &str, text: &str) {
        let last = self.list.last_mut().filter(|last| last["role"] == role && role != "assistant");
        match last.map(|last| &mut last["content"]) {
            Some(Value::String(content)) => content.extend(["\n\n", text]),
            _ => self.list.push(json!({"role": role, "content": text})),
        }
    }

    fn assistant(&mut self, text: &str, reasoning: Option<&str>, calls: &'a [Call]) {
        self.names.extend(calls.iter().map(|call| (&*call.id, &*call.name)));
        let syntax = self.dialect.syntax;
        let mut message = json!({"role": "assistant", "content": text});
        if let Some(reasoning) = reasoning {
            message["reasoning_content"] = reasoning.into();
        }
        if syntax == Syntax::Plain {
            let line = |call: &Call| format!("{}{}}}", syntax.head(&call.name), call.arguments);
            let lines =
                (!text.is_empty()).then(|| text.into()).into_iter().chain(calls.iter().map(line));
            message["content"] = lines.collect::<Vec<_>>().join("\n").into();
        }
        if syntax == Syntax::Plain || calls.is_empty() {
            return self.list.push(message);
        }
        // Llama's templates take one call in a message.
        let together = if matches!(syntax, Syntax::Llama3 { .. }) { 1 } else { calls.len() };
        for calls in calls.chunks(together) {
            let call = |Call { id, name, arguments }: &Call| {
                let arguments =
                    serde_json::from_str(arguments).unwrap_or_else(|_| json!(arguments));
                json!({"id": short_id(id), "type": "function", "function": {"name": name, "arguments": arguments}})
            };
            message["tool_calls"] = calls.iter().map(call).collect();
            self.list.push(message.clone());
        }
    }

    fn result(&mut self, id: &str, text: &str) {
        let name = self.names.get(id).copied().unwrap_or("The tool");
        match self.dialect.syntax {
            Syntax::Plain => self.say("user", &format!("{name} returned:\n{text}")),
            _ => self.list.push(json!({"role": "tool", "tool_call_id": short_id(id), "name": name, "content": text})),
        }
    }
}

/// Mistral's templates take only ids of nine letters and digits.
fn short_id(id: &str) -> String {
    blake3::hash(id.as_bytes()).to_hex()[..9].into()
}
