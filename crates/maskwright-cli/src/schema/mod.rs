//! Reads a user's schema however it was saved: JSON or YAML, bare or inside a request or a tool.

mod flags;
pub mod keywords;
mod wrapper;

use std::path::Path;
use std::rc::Rc;

pub use flags::{EngineFlags, one_of};
use maskwright::{CompileError, Compiler, Grammar, Options, Vocabulary};

use crate::document::{Fault, Node, Source};
use crate::failure::Failure;

/// One schema of a file.
pub struct Schema {
    /// The file's name, followed by `#` and the schema's own if the file has several.
    pub name: String,
    /// The schema as JSON.
    pub text: String,
    /// The same, with the place of each value.
    pub root: Node,
    /// The text that those places are in.
    pub source: Rc<Source>,
    /// The `tests` that stand beside it in a benchmark's case.
    pub tests: Vec<Node>,
}

/// Reads `FILE`, `FILE#NAME` to choose one of its schemas by name, or `{...}` as the schema itself.
pub fn open(path: &Path) -> Result<(Rc<Source>, Option<&str>), Failure> {
    let not_a_file = path.to_str().filter(|_| !path.exists());
    if let Some(json) = not_a_file.filter(|text| text.trim_start().starts_with('{')) {
        return Ok((Rc::new(Source::new("the schema", json)), None));
    }
    let parts = not_a_file.and_then(|path| path.rsplit_once('#'));
    let (path, chosen) = parts.map_or((path, None), |(file, name)| (Path::new(file), Some(name)));
    Ok((Rc::new(Source::read(path)?), chosen))
}

/// The fault that a schema's refusal points at, and its JSON Pointer.
pub fn refusal(schema: &Schema, error: &CompileError) -> (Fault, String) {
    let message = error.to_string();
    let pointer = match error {
        CompileError::Invalid { pointer, .. }
        | CompileError::Reference { pointer, .. }
        | CompileError::Unsupported { pointer, .. }
        | CompileError::Unsatisfiable { pointer, .. }
        | CompileError::Limit { pointer, .. } => pointer,
        _ => "#",
    };
    let node = schema.root.at(pointer).unwrap_or(&schema.root);
    let span = if node.is_map() || node.is_list() { node.label() } else { node.span.clone() };
    (Fault::new(span, message), pointer.into())
}

/// A compiler for which each byte is a token, and 256 the stop token.
pub fn byte_compiler() -> Compiler {
    let tokens = (0..=u8::MAX).map(|byte| vec![byte]).chain([vec![]]);
    Compiler::new(Vocabulary::from_tokens(tokens, &[256]).expect("every byte has a token"))
}

impl Schema {
    /// The schemas of `source`, or only those that are `chosen` by name. There is at least one.
    pub fn all_in(source: &Rc<Source>, chosen: Option<&str>) -> Result<Vec<Self>, Fault> {
        let values = source.values()?;
        let found = wrapper::schemas(&values)?;
        let several = found.len() > 1;
        let (mut schemas, mut names) = (Vec::new(), Vec::new());
        for (number, found) in (1..).zip(found) {
            let name = found.name.map_or_else(|| number.to_string(), String::from);
            if chosen.is_none_or(|chosen| chosen == name) {
                schemas.push(Self {
                    name: if several {
                        format!("{}#{name}", source.name)
                    } else {
                        source.name.clone()
                    },
                    text: found.schema.to_string(),
                    root: found.schema,
                    source: source.clone(),
                    tests: found.tests.to_vec(),
                });
            }
            names.push(name);
        }
        match chosen.filter(|_| schemas.is_empty()) {
            None => Ok(schemas),
            Some(chosen) => {
                let names = names.join(", ");
                Err(values[0].fault(format!("no schema is named `{chosen}`; choose from: {names}")))
            }
        }
    }

    /// Reads each schema of the file at `path`, or of standard input for `-`.
    pub fn read_all(path: &Path) -> Result<Vec<Self>, Failure> {
        let (source, chosen) = open(path)?;
        Self::all_in(&source, chosen).map_err(|fault| source.blame(fault))
    }

    /// Reads a file, or standard input for `-`, that has one schema.
    pub fn read(path: &Path) -> Result<Self, Failure> {
        Self::only(Self::read_all(path)?)
    }

    /// Reads a text that has one schema.
    pub fn parse(name: String, text: &str) -> Result<Self, Failure> {
        let source = Rc::new(Source::new(name, text));
        Self::only(Self::all_in(&source, None).map_err(|fault| source.blame(fault))?)
    }

    fn only(mut schemas: Vec<Self>) -> Result<Self, Failure> {
        if let [first, second, ..] = &schemas[..] {
            return Err(Failure::Input(format!(
                "{} holds {} schemas; choose one, such as {} or {}",
                first.source.name,
                schemas.len(),
                first.name,
                second.name
            )));
        }
        Ok(schemas.remove(0))
    }

    /// Compiles the schema, and says nothing of its warnings.
    pub fn grammar(&self, compiler: &Compiler, options: &Options) -> Result<Grammar, Failure> {
        let grammar = compiler.json_schema(&self.text, options);
        grammar.map_err(|error| self.source.blame(refusal(self, &error).0))
    }

    /// Compiles the schema, and prints its warnings.
    pub fn compile(&self, compiler: &Compiler, options: &Options) -> Result<Grammar, Failure> {
        let grammar = self.grammar(compiler, options)?;
        for warning in grammar.warnings() {
            anstream::eprintln!("warning: {}: {warning}", self.name);
        }
        Ok(grammar)
    }
}
