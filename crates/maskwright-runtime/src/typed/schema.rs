//! Derives a type's schema, and narrows it to the values that the type can hold.

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

/// The schema for the prompt, and that for the grammar, whose long bounds would only distract.
pub(super) fn shown_and_enforced<T: JsonSchema>() -> (String, String) {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.meta_schema = None);
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    let shown = schema.as_value().to_string();
    RecursiveTransform(narrow).transform(&mut schema);
    (shown, schema.as_value().to_string())
}

/// Enforces what schemars only names in `format`, and what serde expects of variants and keys.
fn narrow(schema: &mut Schema) {
    let format = schema.get("format").and_then(Value::as_str).unwrap_or_default();
    let implied = match range(format) {
        Some([minimum, maximum]) => Some(json!({"minimum": minimum, "maximum": maximum})),
        None if format == "ip" => Some(json!({"anyOf": [{"format": "ipv4"}, {"format": "ipv6"}]})),
        None => None,
    };
    // In `allOf`, these hold beside any bounds that the type's author has set.
    if let Some(implied) = implied
        && let Value::Array(all) = schema.ensure_object().entry("allOf").or_insert(json!([]))
    {
        all.push(implied);
    }
    if let Some(Value::Array(variants)) = schema.get_mut("oneOf") {
        separate(variants);
    }
    if let Some(Value::Object(patterns)) = schema.get_mut("patternProperties") {
        for (loose, exact) in [(r"^\d+$", "^(0|[1-9][0-9]*)$"), (r"^-?\d+$", "^(0|-?[1-9][0-9]*)$")]
        {
            if let Some(values) = patterns.shift_remove(loose) {
                patterns.insert(exact.into(), values);
            }
        }
    }
}

/// serde reads the first key that names a variant, so no variant may have the key of another.
/// schemars leaves that open for `Result`, `Bound` and flattened enums.
fn separate(variants: &mut [Value]) {
    let tag = |variant: &Value| {
        let [name] = &variant["required"].as_array()?[..] else { return None };
        name.as_str()
            .filter(|_| variant["properties"].as_object().is_some_and(|p| p.len() == 1))
            .map(String::from)
    };
    let tags: Vec<_> = variants.iter().filter_map(tag).collect();
    for variant in variants {
        if variant["additionalProperties"] != false
            && tag(variant).is_some()
            && let Value::Object(properties) = &mut variant["properties"]
        {
            tags.iter().for_each(|tag| _ = properties.entry(tag).or_insert(false.into()));
        }
    }
}

/// The least and greatest value of the Rust type that schemars calls `format`.
fn range(format: &str) -> Option<[Value; 2]> {
    macro_rules! of {
        ($type:ty) => {
            [<$type>::MIN.into(), <$type>::MAX.into()]
        };
    }
    Some(match format {
        "int8" => of!(i8),
        "int16" => of!(i16),
        "int32" => of!(i32),
        "int64" => of!(i64),
        "int" => of!(isize),
        "uint8" => of!(u8),
        "uint16" => of!(u16),
        "uint32" => of!(u32),
        "uint64" => of!(u64),
        "uint" => of!(usize),
        // A `Value` cannot hold these ends, so they are rounded inwards.
        "int128" => [(-1.701411834604692e38).into(), 1.701411834604692e38.into()],
        "uint128" => [0.into(), 3.402823669209384e38.into()],
        "float" => of!(f32),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use maskwright::{Compiler, Options, Vocabulary};
    use serde::de::DeserializeOwned;

    use super::*;

    /// Checks that the grammar of `T` allows `inside`, which `T` holds, and nothing `outside`.
    fn check<T: JsonSchema + DeserializeOwned>(inside: &[&str], outside: &[&str]) {
        let bytes = (0..=255).map(|byte| vec![byte]).chain([vec![]]);
        let compiler = Compiler::new(Vocabulary::from_tokens(bytes, &[256]).unwrap());
        let grammar = compiler.json_schema(&shown_and_enforced::<T>().1, &Options::default());
        let mut matcher = grammar.unwrap().matcher();
        let mut allows = |text: &str| {
            let tokens: Vec<_> = text.bytes().map(u32::from).chain([256]).collect();
            matcher.validate(&tokens).unwrap() == tokens.len()
        };
        for text in inside {
            assert!(allows(text) && crate::typed::json::parse::<T>(text).is_ok(), "{text}");
        }
        for text in outside {
            assert!(!allows(text), "{text}");
        }
    }

    #[test]
    fn a_grammar_ends_where_its_type_does() {
        check::<i32>(&["2147483647", "-2147483648", "-0"], &["2147483648", "-2147483649", "1.0"]);
        check::<Option<u32>>(&["4294967295", "null"], &["4294967296", "-1"]);
        check::<i64>(&["-9223372036854775808"], &["-9223372036854775809", "9223372036854775808"]);
        check::<Vec<u64>>(&["[18446744073709551615]"], &["[18446744073709551616]"]);
        let (large, past) = (1u128 << 126, (1u128 << 127) + 1);
        check::<i128>(&[&format!("-{large}")], &[&format!("-{past}"), &(past - 1).to_string()]);
        check::<u128>(&[&past.to_string()], &["340282366920938463463374607431768211456"]);
        check::<f32>(&["3.4e38", "-0.5"], &["3.5e38", "-3.5e38"]);
        check::<BTreeMap<i32, u32>>(&[r#"{"-7": 1}"#], &[r#"{"07": 1}"#, r#"{"7": 4294967296}"#]);
    }

    #[test]
    fn a_variant_never_has_the_key_of_another() {
        #[derive(JsonSchema, serde::Deserialize)]
        #[expect(dead_code, reason = "it only has to deserialize")]
        struct Reply {
            id: u8,
            #[serde(flatten)]
            outcome: Result<bool, String>,
        }

        let (ok, err) = (r#"{"Ok": true}"#, r#"{"Err": ""}"#);
        check::<Result<bool, String>>(&[ok, err], &[r#"{"Ok": 1, "Err": ""}"#]);
        check::<Reply>(&[r#"{"id": 1, "Err": ""}"#], &[r#"{"id": 1, "Ok": 1, "Err": ""}"#]);
    }
}
