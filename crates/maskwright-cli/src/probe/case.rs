//! The cases: a minimal schema, a prompt that demands a violation, and how to lift the constraint.

use std::path::PathBuf;

use jsonschema::Validator;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::document::{Node, Source};
use crate::failure::Failure;

const BUILT_IN: [(&str, &str); 3] = [
    ("values.yaml", include_str!("../../probes/values.yaml")),
    ("structure.yaml", include_str!("../../probes/structure.yaml")),
    ("protocol.yaml", include_str!("../../probes/protocol.yaml")),
];

/// A case as a file has it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    name: String,
    #[serde(default)]
    covers: Vec<String>,
    schema: Value,
    prompt: String,
    /// New values for places in the schema; null removes one.
    #[serde(default)]
    control: Map<String, Value>,
    #[serde(default)]
    ordered: bool,
    #[serde(default)]
    tools: Vec<String>,
    max_tokens: Option<u32>,
}

pub struct Case {
    pub name: String,
    /// The constraints that `check --against` judges by this case.
    pub covers: Vec<String>,
    pub schema: Value,
    pub validator: Validator,
    pub prompt: String,
    /// Without one, the control run sends no schema.
    pub control: Option<Control>,
    /// Whether keys must keep the order of `properties`.
    pub ordered: bool,
    /// If there are any, the schema is the parameters of each, and each should be called.
    pub tools: Vec<String>,
    pub max_tokens: Option<u32>,
}

/// A case's schema with its constraint lifted.
pub struct Control {
    pub schema: Value,
    pub validator: Validator,
}

/// The built-in cases and those of `files`. A later case replaces one of the same name.
pub fn load(files: &[PathBuf], only: &[String]) -> Result<Vec<Case>, Failure> {
    let built_in = BUILT_IN.map(|(name, text)| Ok(Source::new(name, text)));
    let mut cases: Vec<Case> = Vec::new();
    for source in built_in.into_iter().chain(files.iter().map(|path| Source::read(path))) {
        let source = source?;
        let values = source.values().map_err(|fault| source.blame(fault))?;
        for node in values.iter().flat_map(Node::one_or_more) {
            let case = Case::new(node).map_err(|cause| source.blame(node.fault(cause)))?;
            cases.retain(|known| known.name != case.name);
            cases.push(case);
        }
    }
    if let Some(name) = only.iter().find(|name| cases.iter().all(|case| case.name != **name)) {
        let names = cases.iter().map(|case| case.name.as_str()).collect::<Vec<_>>().join(", ");
        return Err(Failure::Input(format!("no case is named `{name}`; choose from: {names}")));
    }
    cases.retain(|case| only.is_empty() || only.contains(&case.name));
    Ok(cases)
}

fn validator(schema: &Value) -> Result<Validator, String> {
    let options = jsonschema::options().should_validate_formats(true);
    options.build(schema).map_err(|error| format!("the schema cannot be read: {error}"))
}

impl Control {
    fn new(mut schema: Value, changes: Map<String, Value>) -> Result<Self, String> {
        for (pointer, value) in changes {
            let missing = || format!("`control` names {pointer}, which is not a key of the schema");
            let (parent, key) =
                pointer.trim_start_matches('#').rsplit_once('/').ok_or_else(missing)?;
            let key = key.replace("~1", "/").replace("~0", "~");
            let parent =
                schema.pointer_mut(parent).and_then(Value::as_object_mut).ok_or_else(missing)?;
            match value {
                Value::Null => drop(parent.shift_remove(&key).ok_or_else(missing)?),
                value => drop(parent.insert(key, value)),
            }
        }
        Ok(Self { validator: validator(&schema)?, schema })
    }
}

impl Case {
    fn new(node: &Node) -> Result<Self, String> {
        let written = serde_json::from_str(&node.to_string()).and_then(serde_json::from_value);
        let Written { name, covers, schema, prompt, control, ordered, tools, max_tokens } =
            written.map_err(|error| format!("not a probe case: {error}"))?;
        let validator = validator(&schema)?;
        let control =
            (!control.is_empty()).then(|| Control::new(schema.clone(), control)).transpose()?;
        Ok(Self { name, covers, schema, validator, prompt, control, ordered, tools, max_tokens })
    }

    /// The fields of a request that pose this case under `schema`.
    pub fn request(&self, schema: Option<&Value>, strict: bool) -> Map<String, Value> {
        let mut request = Map::new();
        request.insert("messages".into(), json!([{"role": "user", "content": self.prompt}]));
        let Some(schema) = schema else { return request };
        let definition = |name: &str, key: &str| {
            let mut definition = json!({"name": name, key: schema});
            if strict {
                definition["strict"] = true.into();
            }
            definition
        };
        if self.tools.is_empty() {
            let format =
                json!({"type": "json_schema", "json_schema": definition("answer", "schema")});
            request.insert("response_format".into(), format);
        } else {
            let tool = |name: &String| json!({"type": "function", "function": definition(name, "parameters")});
            request.insert("tools".into(), self.tools.iter().map(tool).collect());
            request.insert("tool_choice".into(), "required".into());
            request.insert("parallel_tool_calls".into(), true.into());
        }
        request
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A prompt quotes the document that it demands.
    #[test]
    fn each_prompt_demands_what_only_its_constraint_forbids() {
        let compiler = crate::schema::byte_compiler();
        for case in load(&[], &[]).unwrap() {
            let grammar = compiler.json_schema(&case.schema.to_string(), &Default::default());
            assert_eq!(grammar.unwrap().warnings(), [], "{}", case.name);
            let Some(control) = &case.control else { continue };
            let demanded = super::super::judge::embedded_json(&case.prompt).expect(&case.name);
            assert!(control.validator.is_valid(&demanded), "{}", case.name);
            assert!(super::super::judge::fault(&case, &demanded).is_some(), "{}", case.name);
        }
    }
}
