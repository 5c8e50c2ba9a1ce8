//! Reads a request to `/v1/responses`.

use serde_json::{Value, json};

use super::json::{Fields, Node};
use super::{Ask, Call, Format, Sampling, Turn, content, turn};
use crate::Settings;
use crate::error::Result;

#[derive(Clone, Copy)]
enum Item {
    Message,
    Call,
    Output,
    Reasoning,
}

/// The request, and those of its fields that the response repeats.
pub(crate) fn responses(body: &[u8], settings: &Settings) -> Result<(Ask, Value)> {
    let mut body = Fields::of_body(body)?;
    let mut echo = json!({"instructions": null, "max_output_tokens": null, "metadata": {},
        "parallel_tool_calls": true, "reasoning": null, "temperature": 1.0, "top_p": 1.0,
        "text": {"format": {"type": "text"}}, "tool_choice": "auto", "tools": [],
        "truncation": "disabled"});
    for (name, value) in echo.as_object_mut().into_iter().flatten() {
        if let Some(given) = body.peek(name) {
            *value = given.read()?;
        }
    }
    let background = body.take("background").filter(|flag| flag.text() != "false");
    if let Some(state) =
        body.take("previous_response_id").or(body.take("conversation")).or(background)
    {
        let cause = "this server stores nothing; send the whole conversation in `input`, and wait";
        return Err(state.refuse(cause).code("unsupported_parameter"));
    }

    let mut turns = Vec::from_iter(body.read("instructions")?.map(Turn::System));
    match body.require("input")? {
        input if input.is_string() => turns.push(Turn::User(input.read()?)),
        input => input.items()?.iter().try_for_each(|item| add_item(&mut turns, item))?,
    }
    let format = body.with("text", |text| {
        let mut text = text.fields()?;
        let format = text.with("format", Format::read)?.flatten();
        text.finish(&["verbosity"]).map(|()| format)
    })?;

    let limit = body.take("max_output_tokens");
    let effort = body.with("reasoning", |reasoning| {
        let mut reasoning = reasoning.fields()?;
        let effort = reasoning.take("effort");
        reasoning.finish(&["context", "generate_summary", "mode", "summary"]).map(|()| effort)
    })?;
    let include: Vec<String> = body.read("include")?.unwrap_or_default();
    let logprobs = include.iter().any(|name| name == "message.output_text.logprobs");
    let sampling = Sampling::read(&mut body, limit, effort.flatten(), logprobs)?;

    let truncates =
        body.with("truncation", |mode| mode.one_of(&[("disabled", false), ("auto", true)]))?;
    body.take("stream_options");
    let ask = Ask::complete(body, ("input", turns), format.flatten(), sampling, settings)?;
    Ok((Ask { truncates: truncates.unwrap_or(false), ..ask }, echo))
}

/// The items of one response make one turn of the assistant's.
fn add_item(turns: &mut Vec<Turn>, node: &Node) -> Result<()> {
    let mut item = node.fields()?;
    let kinds = [
        ("message", Item::Message),
        ("function_call", Item::Call),
        ("function_call_output", Item::Output),
        ("reasoning", Item::Reasoning),
    ];
    let assistant = |reasoning, calls| Turn::Assistant { text: String::new(), reasoning, calls };
    let next = match item.with("type", |kind| kind.one_of(&kinds))?.unwrap_or(Item::Message) {
        Item::Message => turn(node)?,
        Item::Call => assistant(None, vec![Call::read(item.require("call_id")?.read()?, item)?]),
        Item::Reasoning => assistant(item.with("content", content)?, Vec::new()),
        Item::Output => Turn::Tool {
            call_id: item.require("call_id")?.read()?,
            text: content(&item.require("output")?)?,
        },
    };
    match (turns.last_mut(), next) {
        (
            Some(Turn::Assistant { text, calls, .. }),
            Turn::Assistant { text: more_text, reasoning: None, calls: more_calls },
        ) => {
            text.push_str(&more_text);
            calls.extend(more_calls);
        }
        (_, next) => turns.push(next),
    }
    Ok(())
}
