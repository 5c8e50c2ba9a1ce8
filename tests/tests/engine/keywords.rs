//! Corners of the keywords that random schemas seldom reach, and what is refused with which words.

use maskwright::{ExtraKeys, Options, Spelling, WarningKind};
use maskwright_tests::harness::Fed;

use crate::vocabularies::SYNTHETIC;

type Texts = &'static [&'static str];

fn check(schema: &str, options: &Options, valid: Texts, invalid: Texts) {
    let grammar = SYNTHETIC
        .compiler
        .json_schema(schema, options)
        .unwrap_or_else(|error| panic!("{schema}: {error}"));
    for (texts, expected) in [(valid, true), (invalid, false)] {
        for text in texts {
            let accepted = SYNTHETIC.feed(&grammar, text).unwrap() == Fed::Accepted;
            assert_eq!(accepted, expected, "{schema} on {text}");
        }
    }
}

#[test]
fn each_schema_takes_its_valid_texts_and_no_others() {
    let cases: &[(&str, Texts, Texts)] = &[
        (
            r#"{"not": {"type": "integer"}}"#,
            &["2.5", "-0.001", "12345678901234.5"],
            &["2", "2.0", "2.5e1"],
        ),
        (
            r#"{"multipleOf": 5, "not": {"multipleOf": 10}}"#,
            &["5", "-15", "99999999999999999995"],
            &["10", "0"],
        ),
        (
            r##"{"$defs": {"a": {"$id": "a", "$defs": {"b": {"const": 1}}, "items": {"$ref": "#/$defs/a/$defs/b"}}},
                "$ref": "#/$defs/a"}"##,
            &["[1]"],
            &["[2]"],
        ),
        (
            r##"{"anyOf": [{"prefixItems": [{"$ref": "#", "unevaluatedItems": false}]}]}"##,
            &["[[1],2]", "[[[]]]"],
            &["[[1,2]]", "[[[1,2]]]"],
        ),
        (
            r##"{"type": ["boolean", "array"], "items": {"$ref": "#"}, "minItems": 2, "maxItems": 3, "uniqueItems": true}"##,
            &["[true,[true,false],false]"],
            &["[true]", "[[true,false],[true,false]]"],
        ),
        (r#"{"$id": "not a URI", "type": "null"}"#, &["null"], &["1"]),
        (
            r#"{"type": "array", "oneOf": [{"items": {"type": "string"}, "uniqueItems": true}, {"items": {"type": "null"}}]}"#,
            &[r#"["a","b"]"#, "[null,null]"],
            &["[]", r#"["a","a"]"#],
        ),
        (r#"{"pattern": "^(?!-)[a-z-]{1,63}(?<!-)$"}"#, &[r#""a-b""#], &[r#""a-""#, r#""-a""#]),
        (r#"{"pattern": "^(?s:.).$"}"#, &[r#""\na""#], &[r#""a\n""#]),
        (r#"{"pattern": "(?i)^ab(?-i:c)$"}"#, &[r#""aBc""#], &[r#""abC""#]),
        (r#"{"pattern": "\\burgent\\b"}"#, &[r#""“urgent”""#], &[r#""éurgent""#, r#""urgently""#]),
        (r#"{"not": {"pattern": "\\burgent\\b"}}"#, &[r#""urgently""#], &[r#""éurgent""#]),
        (
            r#"{"patternProperties": {"^a(1|2)$": {"minimum": 1}, "^(a2|b)$": {"maximum": 2}, "1": {"multipleOf": 3}},
                "additionalProperties": false}"#,
            &[r#"{"b":0,"a2":2,"a1":3,"1":0}"#],
            &[r#"{"a2":3}"#, r#"{"a2":0}"#, r#"{"a1":2}"#, r#"{"b":0,"b":0}"#, r#"{"a":1}"#],
        ),
        (r#"{"enum": [2.0, 3]}"#, &["2.0", "2", "3"], &["2.1", "4"]),
    ];
    for (schema, valid, invalid) in cases {
        for spelling in [Spelling::Plain, Spelling::Any] {
            check(schema, &Options::default().spelling(spelling), valid, invalid);
        }
    }
}

#[test]
fn a_wanted_number_is_found_when_the_shortest_would_repeat() {
    let schema = r#"{"uniqueItems": true, "contains": {"type": "integer"}, "items": {"multipleOf": 0.5, "not": {"exclusiveMinimum": 0, "exclusiveMaximum": 1}}}"#;
    let mut matcher =
        SYNTHETIC.compiler.json_schema(schema, &Options::default()).unwrap().matcher();
    SYNTHETIC.encode("[0.0,").unwrap().iter().for_each(|&token| matcher.accept(token).unwrap());
    assert!((2..6).contains(&matcher.ending().unwrap().len()));
}

#[test]
fn a_supplied_meta_schema_chooses_the_vocabularies() {
    let meta = |more: &str| {
        let vocabularies =
            format!(r#"{{"https://json-schema.org/draft/2020-12/vocab/applicator": true{more}}}"#);
        Options::default().document("urn:meta", format!(r#"{{"$vocabulary": {vocabularies}}}"#))
    };
    let schema = r#"{"$schema": "urn:meta", "minimum": 5, "items": false}"#;
    check(schema, &meta(r#", "urn:optional": false"#), &["1", "[]"], &["[1]"]);
    let error =
        SYNTHETIC.compiler.json_schema(schema, &meta(r#", "urn:needed": true"#)).unwrap_err();
    assert!(error.to_string().starts_with("#/$schema: the meta-schema requires"), "{error}");
}

#[test]
fn a_refusal_names_its_place_and_its_cause() {
    let cases = [
        (
            r#"{"properties": {"a/b": {"pattern": "(a)\\1"}}}"#,
            "#/properties/a~1b/pattern: backreferences",
        ),
        (r#"{"pattern": "(?m)^a"}"#, "#/pattern: after (?"),
        (r#"{"pattern": "(?<=a\\b)"}"#, "#/pattern: a lookbehind that holds"),
        (
            r#"{"items": {"$ref": "other.json"}}"#,
            "#/items/$ref: the document other.json was not supplied",
        ),
        (r#"{"not": {"uniqueItems": true}}"#, "#: uniqueItems cannot be enforced under a negation"),
        (
            r#"{"type": "number", "minimum": 1e400}"#,
            "#: its only values, if any, cannot be written",
        ),
        (r#"{"$schema": "http://json-schema.org/draft-03/schema#"}"#, "#/$schema: drafts before 4"),
        (
            r#"{"type": "object", "required": ["a", "b"], "properties": {
                "a": {"type": "string", "format": "time"},
                "b": {"type": "integer", "minimum": 1.2, "maximum": 1.8}}}"#,
            "#/properties/b: unsatisfiable",
        ),
    ];
    for (schema, start) in cases {
        let error = SYNTHETIC.compiler.json_schema(schema, &Options::default()).unwrap_err();
        assert!(error.to_string().starts_with(start), "{schema}: {error}");
    }
}

#[test]
fn what_constrains_nothing_is_reported() {
    let schema = r##"{"$schema": "http://json-schema.org/draft-07/schema#", "maxLenght": 1,
        "items": [{"format": "colour"}, {"$ref": "#", "minimum": 1}]}"##;
    let grammar = SYNTHETIC.compiler.json_schema(schema, &Options::default()).unwrap();
    let found: Vec<_> = grammar
        .warnings()
        .iter()
        .map(|warning| (&*warning.pointer, warning.kind.clone()))
        .collect();
    let expected = [
        ("#/maxLenght", WarningKind::UnknownKeyword),
        ("#/items/0/format", WarningKind::UnknownFormat("colour".into())),
        ("#/items/1/minimum", WarningKind::BesideReference),
    ];
    assert_eq!(found, expected);
}

#[test]
fn an_extra_key_is_offered_where_only_that_ends_a_recursion() {
    let options = Options::default().extra_keys(ExtraKeys::Avoid);
    let endless = r##"{"type": "object", "properties": {"a": {"$ref": "#"}}, "minProperties": 1}"##;
    check(endless, &options, &[r#"{"a":{"x":1}}"#], &["{}"]);
    let ending =
        r##"{"type": "object", "properties": {"a": {"$ref": "#"}, "b": {}}, "minProperties": 1}"##;
    check(ending, &options, &[r#"{"a":{"b":1}}"#], &[r#"{"a":{"x":1}}"#]);
    let tree = r##"{"type": "object", "required": ["on"], "properties": {"on": {"type": "boolean"},
        "kids": {"type": "array", "items": {"$ref": "#"}, "uniqueItems": true, "minItems": 2}}}"##;
    check(
        tree,
        &options,
        &[r#"{"on":true,"kids":[{"on":true},{"on":false}]}"#],
        &[r#"{"on":true,"x":1}"#],
    );
}

#[test]
fn a_rival_branch_s_key_is_offered_only_where_validity_needs_it() {
    let options = Options::default().extra_keys(ExtraKeys::Avoid);
    let result = r#"{"type": "object", "oneOf": [{"properties": {"Ok": {"type": "boolean"}}, "required": ["Ok"]},
        {"properties": {"Err": {"type": "string"}, "code": {"type": "integer"}}, "required": ["Err"]}]}"#;
    let junk = &[r#"{"Ok":true,"Err":1}"#, r#"{"Err":"","Ok":1}"#, r#"{"Ok":true,"code":""}"#];
    check(result, &options, &[r#"{"Ok":true}"#, r#"{"Err":"","code":1}"#], junk);
    let needed = r#"{"type": "object", "properties": {"a": {}}, "not": {"properties": {"b": {"type": "null"}}}}"#;
    check(needed, &options, &[r#"{"b":1}"#], &[r#"{"b":1,"c":1}"#]);
}
