//! A user's JSON or YAML file, as a tree that knows where each value was written.

pub mod json;
mod node;
mod yaml;

use std::cell::OnceCell;
use std::ops::Range;
use std::path::Path;

pub use node::{Content, Node, pointer_to};

use crate::failure::Failure;
use crate::text;

/// The largest file, and the most that YAML's aliases may expand one to.
const MOST_BYTES: usize = 64 << 20;

/// What is wrong with a text, and where.
#[derive(Debug)]
pub struct Fault {
    /// The bytes to blame.
    pub span: Range<usize>,
    /// The cause, and the way out.
    pub message: String,
}

impl Fault {
    /// A fault in these bytes.
    pub fn new(span: Range<usize>, message: impl Into<String>) -> Self {
        Self { span, message: message.into() }
    }

    fn unless_shallow(depth: usize, at: usize) -> Result<(), Self> {
        // A wrapper may stand around a schema that is itself within the limit.
        let most = maskwright::Limits::default().schema_depth + 8;
        match depth > most {
            true => Err(Self::new(at..at, format!("nested more than {most} levels deep"))),
            false => Ok(()),
        }
    }
}

/// A text, and what to call it in messages.
pub struct Source {
    /// A file's name, or the place in one.
    pub name: String,
    /// Without a byte order mark.
    pub text: String,
    line_starts: OnceCell<Vec<usize>>,
}

impl Source {
    /// A text that is already in memory.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into(), line_starts: OnceCell::new() }
    }

    /// Reads the file at `path`, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Self, Failure> {
        Ok(Self::new(text::name(path), text::read(path)?))
    }

    /// Each value of the text: JSON Lines and YAML may hold several.
    ///
    /// A text that starts as JSON does is JSON unless its name says otherwise, because YAML would
    /// read some of JSON's typing errors as data.
    pub fn values(&self) -> Result<Vec<Node>, Fault> {
        if self.text.len() > MOST_BYTES {
            return Err(Fault::new(0..0, format!("larger than {} MiB", MOST_BYTES >> 20)));
        }
        if self.text.trim_start().starts_with("```") {
            return Err(Fault::new(0..0, "remove the Markdown fence around the text"));
        }
        let extension = Path::new(&self.name).extension().map(|name| name.to_ascii_lowercase());
        let is_json = match extension.as_ref().and_then(|name| name.to_str()) {
            Some("yaml" | "yml") => false,
            Some("json" | "jsonl") => true,
            _ => self.text.trim_start().starts_with(['{', '[', '/']),
        };
        let values = if is_json { json::parse(&self.text) } else { yaml::parse(&self.text) }?;
        if values.is_empty() { Err(Fault::new(0..0, "the text is empty")) } else { Ok(values) }
    }

    /// The line and the column of a byte, in characters and from 1.
    pub fn position(&self, byte: usize) -> (usize, usize) {
        let later = self.text.match_indices('\n').map(|(end, _)| end + 1);
        let starts = self.line_starts.get_or_init(|| [0].into_iter().chain(later).collect());
        let byte = self.text.floor_char_boundary(byte);
        let line = starts.partition_point(|&start| start <= byte);
        (line, self.text[starts[line - 1]..byte].chars().count() + 1)
    }

    /// `name:line:column`.
    pub fn place(&self, byte: usize) -> String {
        let (line, column) = self.position(byte);
        format!("{}:{line}:{column}", self.name)
    }

    /// The failure of a command that met `fault` in this text.
    pub fn blame(&self, fault: Fault) -> Failure {
        Failure::Input(fault.message).at(&self.place(fault.span.start))
    }
}

/// Reads a file that holds one value.
pub fn read(path: &Path) -> Result<Node, Failure> {
    let source = Source::read(path)?;
    let mut values = source.values().map_err(|fault| source.blame(fault))?;
    match values.get(1) {
        None => Ok(values.remove(0)),
        Some(second) => Err(source.blame(second.fault("expected one value, and found more"))),
    }
}
