//! Restates a schema as a type with comments, which is how a model is shown it.
//!
//! A small model that reads raw JSON Schema copies its keywords into the answer. The outline has the
//! answer's own shape instead. It only informs the model: the grammar decides what is valid.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::minify;

/// Keywords that say nothing of the answer, and sizes, which a model takes for a target to reach.
const UNSHOWN: [&str; 5] = ["$schema", "$id", "$comment", "maxLength", "maxItems"];
/// A longer `enum` would crowd out the prompt, so only [`EXAMPLES`] of its values are shown.
const MOST_VALUES: usize = 1000;
const EXAMPLES: usize = 20;
const INDENT: &str = "  ";

/// The outline of `schema`, or its minified text if that cannot be parsed.
pub(super) fn outline(schema: &str) -> String {
    let Ok(mut root) = serde_json::from_str::<Value>(schema) else { return minify(schema) };
    let mut text = String::new();
    for keyword in ["$defs", "definitions"] {
        let definitions = root.as_object_mut().and_then(|root| take_object(root, keyword));
        for (name, schema) in definitions.unwrap_or_default() {
            text += &format!("\n\n{}", Type::of(schema, &name, "").line(&format!("{name} = "), ""));
        }
    }
    Type::of(root, "", "").line("", "") + &text
}

/// A subschema as a type expression, and whatever else it says.
struct Type {
    expression: String,
    notes: Vec<String>,
}

impl Type {
    /// `name` is what the schema is already called, and `indent` that of the line where it starts.
    fn of(schema: Value, name: &str, indent: &str) -> Self {
        let Value::Object(mut rest) = schema else {
            let expression = if schema == false { "never" } else { "any" };
            return Self { expression: expression.into(), notes: Vec::new() };
        };
        let mut notes = Vec::new();
        for keyword in ["title", "description"] {
            if let Some(Value::String(text)) = rest.shift_remove(keyword)
                && !is_same_name(&text, name)
            {
                notes.push(text.split_whitespace().collect::<Vec<_>>().join(" "));
            }
        }

        let inline = |schema| Self::of(schema, "", indent).inline();
        let mut parts = vec![own_types(&mut rest, indent)];
        if let Some(Value::String(target)) = rest.shift_remove("$ref") {
            let name = target.rsplit('/').next().filter(|&name| name != "#");
            parts.push(vec![name.unwrap_or("(the whole type again)").into()]);
        }
        for keyword in ["anyOf", "oneOf"] {
            parts.push(take_list(&mut rest, keyword).into_iter().map(inline).collect());
        }
        parts.extend(take_list(&mut rest, "allOf").into_iter().map(|part| vec![inline(part)]));
        parts.retain(|choices| !choices.is_empty());
        let parts: Vec<_> = match &parts[..] {
            [] => vec!["any".into()],
            [only] => vec![only.join(" | ")],
            parts => parts.iter().map(|choices| grouped(choices.join(" | "))).collect(),
        };

        rest.retain(|keyword, _| !UNSHOWN.contains(&keyword.as_str()));
        notes.extend(rest.iter().map(|(keyword, value)| format!("{keyword} {value}")));
        Self { expression: parts.join(" & "), notes }
    }

    /// For a place within a line.
    fn inline(self) -> String {
        match self.notes.join(", ").as_str() {
            "" => self.expression,
            notes => format!("{} /* {notes} */", self.expression),
        }
    }

    /// On lines of its own after `label`. Notes follow a single line and precede several.
    fn line(self, label: &str, indent: &str) -> String {
        let end = if indent.is_empty() { "" } else { "," };
        let line = format!("{indent}{label}{}{end}", self.expression);
        match self.notes.join(", ").as_str() {
            "" => line,
            notes if line.contains('\n') => format!("{indent}// {notes}\n{line}"),
            notes => format!("{line} // {notes}"),
        }
    }
}

/// The choices that `const`, `enum` and `type` leave, spelt out with `properties` and `items`.
fn own_types(rest: &mut Map<String, Value>, indent: &str) -> Vec<String> {
    let mut types = take_list(rest, "type");
    let constant = rest.shift_remove("const");
    let values: Vec<_> = constant.into_iter().chain(take_list(rest, "enum")).collect();
    if !values.is_empty() {
        let shown = if values.len() > MOST_VALUES { EXAMPLES } else { values.len() };
        let more =
            (shown < values.len()).then(|| format!("(one of {} more)", values.len() - shown));
        return values[..shown].iter().map(Value::to_string).chain(more).collect();
    }
    for (keyword, implied) in [("properties", "object"), ("items", "array")] {
        if types.is_empty() && rest.contains_key(keyword) {
            types.push(implied.into());
        }
    }
    let spell = |name: &str| match name {
        "object" => {
            take_object(rest, "properties").map_or(name.into(), |p| object(p, rest, indent))
        }
        "array" if !rest.contains_key("prefixItems") => take_object(rest, "items")
            .map_or(name.into(), |items| {
                grouped(Type::of(items.into(), "", indent).inline()) + "[]"
            }),
        _ => name.into(),
    };
    types.iter().filter_map(Value::as_str).map(spell).collect()
}

fn object(properties: Map<String, Value>, rest: &mut Map<String, Value>, indent: &str) -> String {
    let required = take_list(rest, "required");
    let required: BTreeSet<_> = required.iter().filter_map(Value::as_str).collect();
    let unlisted = required.iter().filter(|&&key| !properties.contains_key(key));
    let unlisted: Vec<_> = unlisted.map(|&key| (key.to_owned(), Value::Bool(true))).collect();
    if rest.get("additionalProperties") == Some(&Value::Bool(false)) {
        rest.shift_remove("additionalProperties");
    }
    let (inner, mut text) = (format!("{indent}{INDENT}"), String::from("{\n"));
    for (key, schema) in properties.into_iter().chain(unlisted) {
        let mut member = Type::of(schema, &key, &inner);
        member.notes.extend((!required.contains(key.as_str())).then(|| "optional".into()));
        text += &(member.line(&format!("{}: ", Value::from(key)), &inner) + "\n");
    }
    text + indent + "}"
}

/// `expression` as one operand.
fn grouped(expression: String) -> String {
    let mut outermost = expression.lines().take(1).chain(expression.lines().last());
    let is_compound = outermost.any(|line| [" | ", " & ", "*/"].iter().any(|op| line.contains(op)));
    if is_compound { format!("({expression})") } else { expression }
}

/// Generators of schemas give `unit_price` the title "Unit Price", which adds nothing.
fn is_same_name(title: &str, name: &str) -> bool {
    let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    letters(title) == letters(name)
}

/// Removes `keyword`, whose value is a list or stands for a list of one.
fn take_list(schema: &mut Map<String, Value>, keyword: &str) -> Vec<Value> {
    match schema.shift_remove(keyword) {
        Some(Value::Array(items)) => items,
        other => other.into_iter().collect(),
    }
}

/// Removes `keyword` if its value is an object.
fn take_object(schema: &mut Map<String, Value>, keyword: &str) -> Option<Map<String, Value>> {
    let object = std::mem::take(schema.get_mut(keyword)?.as_object_mut()?);
    schema.shift_remove(keyword);
    Some(object)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_outline_has_the_shape_of_the_answer_and_every_description() {
        let schema = json!({
            "$defs": {"Tag": {"title": "Tag", "enum": ["a", 1], "description": "A label"}},
            "description": "An\n order",
            "properties": {
                "unit_price": {"type": "number", "title": "Unit Price", "minimum": 0},
                "tags": {"type": "array", "items": {"$ref": "#/$defs/Tag"}, "maxItems": 3},
                "to": {"description": "Who gets it", "properties": {"next": {"$ref": "#"}}},
            },
            "required": ["unit_price", "to", "id"],
            "additionalProperties": false,
        });
        let expected = r#"// An order
{
  "unit_price": number, // minimum 0
  "tags": Tag[], // optional
  // Who gets it
  "to": {
    "next": (the whole type again), // optional
  },
  "id": any,
}

Tag = "a" | 1 // A label"#;
        assert_eq!(outline(&schema.to_string()), expected);
    }

    #[test]
    fn only_a_very_long_enum_is_abridged() {
        let of = |len| outline(&json!({"enum": Vec::from_iter(0..len)}).to_string());
        assert!(of(1000).ends_with("| 998 | 999"));
        assert!(of(1001).ends_with("| 18 | 19 | (one of 981 more)"));
    }

    #[test]
    fn keywords_become_types_or_else_notes() {
        let cases = [
            ("true", "any"),
            (r#"{"const": [1]}"#, "[1]"),
            (r#"{"type": ["array", "null"], "items": {"enum": [1, 2]}}"#, "(1 | 2)[] | null"),
            (r#"{"anyOf": [{"type": "null", "title": "None"}, false]}"#, "null /* None */ | never"),
            (r#"{"type": "integer", "oneOf": [{"const": 1}, true]}"#, "integer & (1 | any)"),
            (r#"{"type": "array", "items": [{}]}"#, "array // items [{}]"),
            (r#"{"not": {"type": "null"}}"#, r#"any // not {"type":"null"}"#),
            (r#"{"maximum": 1e999 }"#, r#"{"maximum":1e999}"#),
        ];
        for (schema, expected) in cases {
            assert_eq!(outline(schema), expected, "{schema}");
        }
    }
}
