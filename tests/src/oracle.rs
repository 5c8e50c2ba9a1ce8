//! Judges a text without the engine: by the `jsonschema` crate, and by what its consumer would parse.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use jsonschema::canonical::Satisfiability;
use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{Draft, Retrieve, Uri, ValidationError, Validator, formats};
use maskwright::Formats;
use serde_json::Value;

use crate::lexeme::lexemes;
use crate::setup::Setup;

type Check = fn(&str) -> bool;

/// The formats that the crate leaves out of, or reads differently in, the older drafts.
const NEWER_FORMATS: [(&str, Check); 10] = [
    ("duration", formats::is_valid_duration),
    ("hostname", formats::is_valid_hostname),
    ("idn-hostname", formats::is_valid_idn_hostname),
    ("iri", formats::is_valid_iri),
    ("iri-reference", formats::is_valid_iri_reference),
    ("json-pointer", formats::is_valid_json_pointer),
    ("relative-json-pointer", formats::is_valid_relative_json_pointer),
    ("uri-reference", formats::is_valid_uri_reference),
    ("uri-template", formats::is_valid_uri_template),
    ("uuid", formats::is_valid_uuid),
];

/// What the oracle makes of a text.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// Valid under the schema, and safe to parse.
    Valid,
    /// Not valid, for this reason.
    Invalid(String),
    /// Safe to parse, but its validity turns on digits that the crate's doubles do not hold.
    Undecided,
}

/// A schema as the `jsonschema` crate reads it.
pub struct Oracle {
    schema: Value,
    validator: Validator,
    setup: Setup,
}

impl Oracle {
    /// Fails if the crate cannot read the schema.
    pub fn new(schema: &str, setup: &Setup) -> Result<Self> {
        let mut schema: Value = serde_json::from_str(schema)?;
        unescape_angles(&mut schema);
        let mut options = jsonschema::options()
            .with_retriever(Documents(setup.documents.clone()))
            .should_validate_formats(setup.formats == Formats::Assert)
            .without_content_media_type_support("application/json");
        for encoding in ["base16", "base32", "base32hex", "base64", "base64url"] {
            options = options.without_content_encoding_support(encoding);
        }
        for (name, check) in NEWER_FORMATS {
            options = options.with_format(name, check);
        }
        let build = |draft| options.clone().with_draft(draft).build(&schema);
        let validator = match setup.draft {
            _ if schema.get("$schema").is_some() => options.build(&schema),
            Some(maskwright::Draft::Draft4) => build(Draft::Draft4),
            Some(maskwright::Draft::Draft6) => build(Draft::Draft6),
            Some(maskwright::Draft::Draft7) => build(Draft::Draft7),
            Some(maskwright::Draft::Draft201909) => build(Draft::Draft201909),
            Some(_) => build(Draft::Draft202012),
            // With no draft named, the engine also honours array `items` and boolean exclusive bounds.
            None => build(Draft::Draft202012)
                .or_else(|_| build(Draft::Draft201909))
                .or_else(|_| build(Draft::Draft4)),
        };
        let validator = validator.map_err(|error| anyhow!("{error}"))?;
        Ok(Self { schema, validator, setup: setup.clone() })
    }

    /// Whether `text` is a valid document.
    pub fn judge(&self, text: &[u8]) -> Verdict {
        let (text, value) = match parse(text) {
            Ok(parsed) => parsed,
            Err(reason) => return Verdict::Invalid(reason),
        };
        if self.validator.is_valid(&value) {
            return Verdict::Valid;
        }
        let rounded: Vec<_> = lexemes(text).filter_map(Rounded::new).collect();
        let mut errors = self.validator.iter_errors(&value);
        match errors.find(|error| !rounded.iter().any(|number| number.may_explain(error))) {
            Some(error) => Verdict::Invalid(format!(
                "#{} fails #{}: {}",
                error.instance_path(),
                error.evaluation_path(),
                error.masked()
            )),
            None => Verdict::Undecided,
        }
    }

    /// Whether any value is valid, where the crate's own algebra can tell.
    pub fn is_satisfiable(&self) -> Option<bool> {
        let canonical = jsonschema::canonical::options()
            .with_retriever(Documents(self.setup.documents.clone()))
            .with_draft(self.validator.draft())
            .should_validate_formats(self.setup.formats == Formats::Assert)
            .canonicalize(&self.schema);
        match canonical.ok()?.satisfiability() {
            // The algebra knows only the formats of the schema's own draft.
            Satisfiability::Yes if self.schema.to_string().contains(r#""format""#) => None,
            Satisfiability::Yes => Some(true),
            Satisfiability::No => Some(false),
            Satisfiability::Unknown(_) => None,
        }
    }
}

/// In ECMA-262 `\<` and `\>` are the characters themselves, while the crate takes them for the ends of a word.
fn unescape_angles(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(unescape_angles),
        Value::Object(members) => {
            if let Some(Value::String(pattern)) = members.get_mut("pattern") {
                let plain = |part: &str| part.replace(r"\<", "<").replace(r"\>", ">");
                *pattern = pattern.split(r"\\").map(plain).collect::<Vec<_>>().join(r"\\");
            }
            members.values_mut().for_each(unescape_angles);
        }
        _ => {}
    }
}

/// Parses `text`, and refuses what a consumer would lose: broken UTF-8, a lone surrogate, a number that
/// overflows a double, or a duplicate key.
pub fn parse(text: &[u8]) -> Result<(&str, Value), String> {
    let text = str::from_utf8(text).map_err(|error| error.to_string())?;
    let value = serde_json::from_str(text).map_err(|error| error.to_string())?;
    let mut objects = Vec::new();
    for (previous, lexeme) in std::iter::once("").chain(lexemes(text)).zip(lexemes(text)) {
        match (lexeme, objects.last_mut()) {
            ("{", _) => objects.push(HashSet::<String>::new()),
            ("}", _) => drop(objects.pop()),
            (":", Some(keys)) => {
                let key = serde_json::from_str(previous).map_err(|error| error.to_string())?;
                if !keys.insert(key) {
                    return Err(format!("duplicate key {previous}"));
                }
            }
            _ => {}
        }
    }
    Ok((text, value))
}

/// A number that the crate may not see as it is written.
struct Rounded {
    value: f64,
    is_integer_literal: bool,
}

impl Rounded {
    fn new(lexeme: &str) -> Option<Self> {
        let value: f64 = lexeme.parse().ok()?;
        let mantissa = lexeme.split(['e', 'E']).next()?.replace(['-', '.'], "");
        let digits = mantissa.trim_matches('0').len();
        let is_integer = lexeme.parse::<i64>().is_ok() || lexeme.parse::<u64>().is_ok();
        let survives = digits == 0 || digits <= 15 && (1e-300..9e15).contains(&value.abs());
        // serde_json reads `-0` as a float, which draft 4 does not count as an integer.
        (lexeme == "-0" || !is_integer && !survives)
            .then(|| Self { value, is_integer_literal: !lexeme.contains(['.', 'e', 'E']) })
    }

    fn may_explain(&self, error: &ValidationError) -> bool {
        let path = error.evaluation_path().as_str();
        if path.split('/').any(|keyword| matches!(keyword, "then" | "else")) {
            return true;
        }
        self.is_in(error.instance())
            && match error.kind() {
                // With a fraction or exponent, bounds and distinctness must also hold as a double.
                Kind::Minimum { .. }
                | Kind::Maximum { .. }
                | Kind::ExclusiveMinimum { .. }
                | Kind::ExclusiveMaximum { .. }
                | Kind::UniqueItems => self.is_integer_literal,
                Kind::Required { .. }
                | Kind::AdditionalProperties { .. }
                | Kind::MinItems { .. }
                | Kind::MaxItems { .. }
                | Kind::MinProperties { .. }
                | Kind::MaxProperties { .. } => false,
                _ => true,
            }
    }

    fn is_in(&self, value: &Value) -> bool {
        match value {
            Value::Array(items) => items.iter().any(|item| self.is_in(item)),
            Value::Object(members) => members.values().any(|member| self.is_in(member)),
            _ => value.as_f64() == Some(self.value),
        }
    }
}

/// Resolves references from the run's own documents, and from nowhere else.
struct Documents(Arc<[(String, Arc<str>)]>);

impl Retrieve for Documents {
    fn retrieve(
        &self,
        uri: &Uri<String>,
    ) -> Result<Value, Box<dyn std::error::Error + Send + Sync>> {
        let document = self.0.iter().find(|(name, _)| name == uri.as_str());
        Ok(serde_json::from_str(&document.ok_or("no such document")?.1)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn verdicts_cover_what_a_validator_alone_would_miss() {
        let draft4_uuid =
            r#"{"$schema": "http://json-schema.org/draft-04/schema#", "format": "uuid"}"#;
        let cases: [(&str, &[u8], Option<bool>); 12] = [
            ("{}", br#"{"a": {"a": 1, "b": 2}, "b": "a"}"#, Some(true)),
            ("{}", br#"{"a": {}, "\u0061": 2}"#, Some(false)),
            ("{}", br#""\ud800""#, Some(false)),
            ("{}", b"\"\xc3\"", Some(false)),
            ("{}", b"1e999", Some(false)),
            (draft4_uuid, br#""x""#, Some(false)),
            (r#"{"items": [{"type": "null"}]}"#, b"[1]", Some(false)),
            (r#"{"multipleOf": 0.01}"#, b"19.99", Some(true)),
            (r#"{"multipleOf": 0.01}"#, b"19.991", Some(false)),
            (r#"{"multipleOf": 3}"#, b"100000000000000000002", None),
            (r#"{"items": {"multipleOf": 3}}"#, b"[100000000000000000002, 4]", Some(false)),
            (r#"{"exclusiveMaximum": 1}"#, b"0.99999999999999999999", Some(false)),
        ];
        for (schema, text, expected) in cases {
            let verdict = Oracle::new(schema, &Setup::default()).unwrap().judge(text);
            let valid = (verdict != Verdict::Undecided).then_some(verdict == Verdict::Valid);
            assert_eq!(valid, expected, "{schema} on {}: {verdict:?}", text.escape_ascii());
        }
    }
}
