//! Builds the one grammar that covers a whole answer: its thinking, its content and its calls.

mod syntax;

use std::fmt::Display;

use maskwright::{CompileError, Compiler, Grammar, Options, Rule, WarningKind};
use serde_json::{Value, json};

pub(crate) use self::syntax::{Marker, Syntax, Think};
use crate::ask::{Ask, Format, Schema, Tool};
use crate::error::{ApiError, Result};

/// What an answer holds after any thinking.
pub(crate) enum Body<'a> {
    /// Free text, and then calls if there are tools and the model wishes.
    Free,
    /// Content in this format, or calls instead if there are tools.
    Formatted(&'a Format),
    /// Calls alone.
    Calls,
    /// Calls, or content that is written as a call to this tool. Where no token opens calls, nothing
    /// else could tell the two apart.
    Wrapped(Tool),
}

/// Whether an answer opens with thinking.
#[derive(Clone, Copy)]
pub(crate) enum Opening {
    Direct,
    MayThink(Think),
    /// The prompt has opened the thinking.
    Thinking(Think),
}

fn refused(place: &str, cause: impl Display) -> ApiError {
    ApiError::invalid(place, cause).code("invalid_schema")
}

impl<'a> Body<'a> {
    pub(crate) fn of(ask: &'a Ask, syntax: Syntax) -> Result<Self> {
        let tools = &ask.tools.list;
        match &ask.format {
            _ if ask.tools.required => Ok(Self::Calls),
            None => Ok(Self::Free),
            Some(format) if tools.is_empty() || syntax.opening_text().is_none() => {
                Ok(Self::Formatted(format))
            }
            Some(Format::Json(schema)) => {
                let mut name = String::from("final_answer");
                while tools.iter().any(|tool| tool.name == name) {
                    name.push('_');
                }
                let parameters = serde_json::from_str(&schema.text);
                let parameters = parameters.map_err(|error| refused(&schema.place, error))?;
                let mut schema = schema.clone();
                schema.description.get_or_insert_with(|| "Gives the final answer.".into());
                Ok(Self::Wrapped(Tool { name, schema, parameters }))
            }
            Some(format) => Err(ApiError::invalid(
                format.place(),
                "this model has no token that tells a call from such text; \
                 use a JSON format, or a tool_choice other than auto",
            )),
        }
    }
}

/// Compiles a schema, unless it is a wrapper around one, which would pass for a schema that allows
/// anything.
fn unwrapped(
    compiler: &Compiler,
    schema: &Schema,
    options: &Options,
) -> std::result::Result<Grammar, CompileError> {
    let grammar = compiler.json_schema(&schema.text, options)?;
    let unknown =
        grammar.warnings().iter().filter(|warning| warning.kind == WarningKind::UnknownKeyword);
    let mut outermost = unknown
        .filter_map(|warning| warning.pointer.strip_prefix('#'))
        .filter(|at| at.rfind('/') == Some(0) && !at.starts_with("/x-"))
        .peekable();
    let root: Value =
        outermost.peek().and_then(|_| serde_json::from_str(&schema.text).ok()).unwrap_or_default();
    let shapes =
        ["type", "properties", "items", "$ref", "allOf", "anyOf", "oneOf", "enum", "const"];
    let stray = outermost
        .find(|at| root.pointer(at).is_some_and(Value::is_object))
        .map(|at| format!("#{at}"));
    match stray.filter(|_| shapes.iter().all(|keyword| root.get(keyword).is_none())) {
        Some(pointer) => Err(CompileError::Invalid {
            pointer,
            reason: "not a keyword, and nothing beside it gives a type; pass the schema itself"
                .into(),
        }),
        None => Ok(grammar),
    }
}

/// The grammar of an answer, and the warnings of its schemas.
pub(crate) fn compile(
    compiler: &Compiler,
    ask: &Ask,
    syntax: Syntax,
    body: &Body,
    opening: Opening,
) -> Result<(Grammar, Vec<String>)> {
    // Each part is compiled alone first, so that its errors and warnings name it.
    let mut warnings = Vec::new();
    let mut check = |place: &str, compiled: std::result::Result<Grammar, CompileError>| {
        let grammar = compiled.map_err(|error| refused(place, error))?;
        warnings.extend(grammar.warnings().iter().map(|warning| format!("{place}: {warning}")));
        Ok::<_, ApiError>(grammar)
    };
    let alone = |format: &Format| match format {
        Format::Json(schema) => unwrapped(compiler, schema, &ask.options),
        Format::Regex { pattern, .. } => compiler.regex(pattern, &ask.options),
        Format::Choice { choices, .. } => compiler.choice(choices, &ask.options),
    };
    let content =
        ask.format.as_ref().map(|format| check(format.place(), alone(format))).transpose()?;
    if let (Some(grammar), Opening::Direct, []) = (content, opening, &ask.tools.list[..]) {
        return Ok((grammar, warnings));
    }
    let (mut options, mut tools) = (ask.options.clone(), Vec::new());
    for Tool { name, schema, parameters } in &ask.tools.list {
        check(&schema.place, unwrapped(compiler, schema, &ask.options))?;
        let mut text = schema.text.clone();
        if parameters["type"] != "object" || parameters.get("$ref").is_some() {
            let uri = format!("urn:maskwright:tool:{}", tools.len());
            text = only_objects(compiler, schema, &uri, &ask.options)?;
            options = options.document(uri, schema.text.as_str());
        }
        tools.push((name.as_str(), Rule::json_schema(text)));
    }

    let calls = (!tools.is_empty()).then(|| syntax.calls(tools, ask.tools.parallel));
    let or_calls = |rule, calls: Option<_>| Rule::any_of(calls.into_iter().chain([rule]));
    let answer = match (body, calls) {
        (Body::Formatted(format), calls) => or_calls(rule(format), calls),
        (Body::Wrapped(Tool { name, schema, .. }), calls) => {
            let content = vec![(name.as_str(), Rule::json_schema(schema.text.as_str()))];
            or_calls(syntax.calls(content, false), calls)
        }
        (Body::Calls, Some(calls)) => calls,
        (Body::Free, Some(calls)) => {
            let text =
                syntax.opening_text().map_or_else(Rule::text, |text| Rule::text_without([text]));
            Rule::sequence([text, calls.optional()])
        }
        (Body::Free | Body::Calls, None) => Rule::text(),
    };
    let thought =
        |close| Rule::sequence([Rule::text(), Rule::token(close), Rule::literal(Think::GAP)]);
    let whole = match opening {
        Opening::Direct => answer,
        Opening::Thinking(Think { close, .. }) => Rule::sequence([thought(close), answer]),
        Opening::MayThink(Think { open, close }) => {
            Rule::sequence([Rule::sequence([Rule::token(open), thought(close)]).optional(), answer])
        }
    };
    let place =
        ask.format.as_ref().filter(|_| ask.tools.list.is_empty()).map_or("tools", Format::place);
    let grammar = compiler.compose(&whole, &options).map_err(|error| refused(place, error))?;
    Ok((grammar, warnings))
}

fn rule(format: &Format) -> Rule {
    match format {
        Format::Json(schema) => Rule::json_schema(schema.text.as_str()),
        Format::Regex { pattern, .. } => Rule::regex(pattern.as_str()),
        Format::Choice { choices, .. } => Rule::choice(choices),
    }
}

/// A schema for the objects that satisfy `schema`, which it refers to as `uri`.
fn only_objects(
    compiler: &Compiler,
    schema: &Schema,
    uri: &str,
    options: &Options,
) -> Result<String> {
    let text = json!({"type": "object", "allOf": [{"$ref": uri}]}).to_string();
    match compiler.json_schema(&text, &options.clone().document(uri, schema.text.as_str())) {
        Ok(_) => Ok(text),
        Err(error) if error.is_unsatisfiable() => {
            Err(refused(&schema.place, "unsatisfiable: a tool's arguments must be an object"))
        }
        Err(error) => Err(refused(&schema.place, error)),
    }
}
