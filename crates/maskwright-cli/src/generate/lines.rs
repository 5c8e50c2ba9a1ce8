//! Reads the prompts of `generate --input`, and turns each into a request.

use std::collections::HashMap;
use std::rc::Rc;

use maskwright::{Compiler, Grammar, Options};
use maskwright_runtime::{Request, Tokenizer, minify};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Generate, Task};
use crate::failure::Failure;
use crate::schema::Schema;

/// Compiled schemas that are kept for later lines.
const MOST_GRAMMARS: usize = 256;

/// The lines that are not blank, each with its number. The items of a JSON array count as lines.
pub(super) fn numbered(input: &str) -> Result<Vec<(usize, &str)>, Failure> {
    if !input.trim_start().starts_with('[') {
        return Ok((1..).zip(input.lines()).filter(|(_, line)| !line.trim().is_empty()).collect());
    }
    let items: Vec<&RawValue> = serde_json::from_str(input)
        .map_err(|error| Failure::Input(format!("not a JSON array: {error}")))?;
    Ok((1..).zip(items.into_iter().map(RawValue::get)).collect())
}

/// The `id` of a line that may be faulty in other ways.
pub(super) fn id(text: &str) -> Option<Box<RawValue>> {
    let id = serde_json::from_str::<HashMap<String, &RawValue>>(text).ok()?.remove("id")?;
    RawValue::from_string(minify(id.get())).ok()
}

/// A line of the input. An unknown key is refused, since it may be a misspelt `schema`.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    prompt: String,
    #[serde(rename = "id")]
    _id: Option<serde::de::IgnoredAny>,
    schema: Option<Box<RawValue>>,
    max_tokens: Option<usize>,
    temperature: Option<f32>,
    seed: Option<u64>,
}

impl Line {
    fn parse(text: &str) -> Result<Self, Failure> {
        let line = match text.trim_start().as_bytes()[0] {
            b'"' => serde_json::from_str(text).map(|prompt| Self { prompt, ..Self::default() }),
            b'{' => serde_json::from_str(text),
            _ => {
                return Err(Failure::Input(r#"write a line as {"prompt": "..."} or "...""#.into()));
            }
        };
        line.map_err(|error| Failure::Input(error.to_string().replace(" at line 1 ", " at ")))
    }
}

/// Turns lines into requests.
pub(super) struct Reader<'a> {
    command: &'a Generate,
    tokenizer: Tokenizer,
    compiler: Compiler,
    options: Options,
    default: Option<(Schema, Grammar)>,
    grammars: HashMap<String, (Rc<str>, Grammar)>,
    /// Whether any of the input was not UTF-8.
    malformed: bool,
}

impl<'a> Reader<'a> {
    /// `schema` is for the lines that have none.
    pub fn new(
        command: &'a Generate,
        tokenizer: Tokenizer,
        schema: Option<Schema>,
        options: Options,
        malformed: bool,
    ) -> Result<Self, Failure> {
        let compiler = Compiler::new(tokenizer.json_vocabulary()?);
        let grammar = schema.as_ref().map(|schema| schema.compile(&compiler, &options));
        let (default, grammars) = (schema.zip(grammar.transpose()?), HashMap::new());
        Ok(Self { command, tokenizer, compiler, options, default, grammars, malformed })
    }

    /// The request of a line, and its seed if that plays a part.
    pub fn request(
        &mut self,
        number: usize,
        text: &str,
    ) -> Result<(Request, Option<u64>), Failure> {
        if self.malformed && text.contains(char::REPLACEMENT_CHARACTER) {
            return Err(Failure::Input("not UTF-8 text; save the file as UTF-8".into()));
        }
        let line = Line::parse(text)?;
        let (schema, grammar) = if let Some(schema) = &line.schema {
            self.compile(number, schema.get())?
        } else if let Some((schema, grammar)) = &self.default {
            (schema.text.as_str().into(), grammar.clone())
        } else {
            return Err(Failure::Input("the line has no schema, and --schema is not given".into()));
        };
        let task = Task {
            prompt: &line.prompt,
            schema: &schema,
            grammar,
            max_tokens: line.max_tokens.unwrap_or(self.command.max_tokens),
            temperature: line.temperature.unwrap_or(self.command.temperature),
            seed: line.seed.or(self.command.seed),
        };
        self.command.request(task, &self.tokenizer)
    }

    /// The schema without any wrapper, and its grammar.
    fn compile(&mut self, number: usize, text: &str) -> Result<(Rc<str>, Grammar), Failure> {
        if let Some(compiled) = self.grammars.get(text) {
            return Ok(compiled.clone());
        }
        let schema = Schema::parse(format!("the schema of line {number}"), text)?;
        let compiled =
            (schema.text.as_str().into(), schema.compile(&self.compiler, &self.options)?);
        if self.grammars.len() == MOST_GRAMMARS {
            self.grammars.clear();
        }
        self.grammars.insert(text.into(), compiled.clone());
        Ok(compiled)
    }
}
