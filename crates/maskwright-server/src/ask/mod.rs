//! Reads a request to either API into one form, and refuses whatever would not be honoured.

mod chat;
mod format;
mod json;
mod responses;
mod sampling;
mod tools;

use http::StatusCode;
use maskwright::Options;

pub(crate) use self::chat::chat;
pub(crate) use self::format::{Format, Schema};
use self::json::{Fields, Node};
pub(crate) use self::responses::responses;
pub(crate) use self::sampling::{Effort, Sampling};
pub(crate) use self::tools::{Tool, Tools};
use crate::Settings;
use crate::error::{ApiError, Result};

/// Fields of both APIs that ask nothing of the answer.
const HARMLESS: [&str; 10] = [
    "metadata",
    "prediction",
    "prompt_cache_key",
    "prompt_cache_options",
    "prompt_cache_retention",
    "safety_identifier",
    "service_tier",
    "store",
    "user",
    "verbosity",
];

/// One request.
pub(crate) struct Ask {
    pub(crate) model: String,
    pub(crate) turns: Vec<Turn>,
    /// The field that the turns came in.
    pub(crate) turns_place: &'static str,
    /// Whether the oldest turns may be left out to fit the context.
    pub(crate) truncates: bool,
    pub(crate) format: Option<Format>,
    pub(crate) tools: Tools,
    pub(crate) sampling: Sampling,
    pub(crate) options: Options,
    pub(crate) stream: bool,
}

/// One turn of the conversation so far.
pub(crate) enum Turn {
    System(String),
    User(String),
    Assistant { text: String, reasoning: Option<String>, calls: Vec<Call> },
    Tool { call_id: String, text: String },
}

/// A call that the assistant has made.
pub(crate) struct Call {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) arguments: String,
}

#[derive(Clone, Copy)]
enum Role {
    System,
    User,
    Assistant,
    Tool,
}

impl Ask {
    /// Adds the fields that both APIs spell alike, and refuses any others.
    fn complete(
        mut body: Fields,
        (turns_place, turns): (&'static str, Vec<Turn>),
        format: Option<Format>,
        sampling: Sampling,
        settings: &Settings,
    ) -> Result<Self> {
        if turns.is_empty() {
            return Err(ApiError::invalid(turns_place, "needs at least one message"));
        }
        let ask = Self {
            model: served_name(body.read("model")?, settings)?,
            turns,
            turns_place,
            truncates: false,
            format: format::with_structured_outputs(format, &mut body)?,
            tools: Tools::read(&mut body)?,
            sampling,
            options: format::options(&mut body, settings.options.clone())?,
            stream: body.read("stream")?.unwrap_or(false),
        };
        body.finish(&HARMLESS)?;
        Ok(ask)
    }
}

/// `name` if it is served, or the model's first name if there is none.
pub(crate) fn served_name(name: Option<String>, settings: &Settings) -> Result<String> {
    match name {
        None => Ok(settings.names.first().cloned().unwrap_or_default()),
        Some(name) if settings.names.contains(&name) => Ok(name),
        Some(name) => {
            let served = settings.names.join(", ");
            let message = format!("{name:?} is not served; use {served}, or add it with --name");
            Err(ApiError::new(StatusCode::NOT_FOUND, "model_not_found", message).at("model"))
        }
    }
}

/// A string, or a list of text parts.
fn content(node: &Node) -> Result<String> {
    if node.is_string() {
        return node.read();
    }
    let part = |part: &Node| {
        let mut part = part.fields()?;
        let field = part.require("type")?.one_of(&[
            ("text", "text"),
            ("input_text", "text"),
            ("output_text", "text"),
            ("reasoning_text", "text"),
            ("refusal", "refusal"),
        ])?;
        part.require(field)?.read()
    };
    Ok(node.items()?.iter().map(part).collect::<Result<Vec<String>>>()?.join("\n"))
}

/// A message. Clients send back what they were given and more, so its other fields are let by.
fn turn(node: &Node) -> Result<Turn> {
    let mut message = node.fields()?;
    let role = message.require("role")?.one_of(&[
        ("system", Role::System),
        ("developer", Role::System),
        ("user", Role::User),
        ("assistant", Role::Assistant),
        ("tool", Role::Tool),
    ])?;
    Ok(match role {
        Role::System => Turn::System(content(&message.require("content")?)?),
        Role::User => Turn::User(content(&message.require("content")?)?),
        Role::Tool => Turn::Tool {
            call_id: message.require("tool_call_id")?.read()?,
            text: message.with("content", content)?.unwrap_or_default(),
        },
        Role::Assistant => {
            let call = |call: &Node| {
                let mut call = call.fields()?;
                Call::read(call.require("id")?.read()?, call.require("function")?.fields()?)
            };
            let calls = message.with("tool_calls", Node::items)?.unwrap_or_default();
            Turn::Assistant {
                text: message.with("content", content)?.unwrap_or_default(),
                reasoning: message.read("reasoning_content")?.or(message.read("reasoning")?),
                calls: calls.iter().map(call).collect::<Result<_>>()?,
            }
        }
    })
}

impl Call {
    fn read(id: String, mut function: Fields) -> Result<Self> {
        let name = function.require("name")?.read()?;
        Ok(Self { id, name, arguments: function.require("arguments")?.read()? })
    }
}
