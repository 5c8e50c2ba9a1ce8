//! Generated schemas and documents for the uses on which an engine is likeliest to slow down.

mod text;

use maskwright::{KeyOrder, Options};
use serde_json::{Value, json};

use self::text::{Text, array, object, quoted};

/// A schema with a valid document that leans on it.
#[derive(Clone)]
pub struct Cliff {
    /// What it exercises.
    pub name: String,
    /// The schema's text.
    pub schema: String,
    /// The document's text.
    pub document: String,
    /// How to compile the schema.
    pub options: Options,
}

fn cliff(name: &str, schema: impl ToString, document: String) -> Cliff {
    Cliff { name: name.into(), schema: schema.to_string(), document, options: Options::default() }
}

fn list_of(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

fn set_of(items: Value) -> Value {
    json!({"type": "array", "items": items, "uniqueItems": true})
}

/// One case or more for each feature that is hard to mask quickly.
pub fn features() -> Vec<Cliff> {
    let mut cliffs = vec![records("plain records", 200)];
    cliffs.extend(unique_items());
    cliffs.extend([overlapping_one_of(), any_key_order(), free_keys("free keys", 1000)]);
    cliffs.extend([patterned_keys(), large_enum(), optional_properties(), tags(), prices()]);
    cliffs.push(long_string("maxLength 1,000,000", 5000));
    cliffs.extend(nesting());
    cliffs.extend(non_ascii());
    cliffs.extend(formats());
    cliffs
}

/// Documents of about 100,000 tokens or more, in each of the ways that a document can be long.
pub fn long_documents() -> Vec<Cliff> {
    vec![
        records("records", 2600),
        long_string("one string", 100_000),
        free_keys("free keys", 11_000),
        unique_strings("uniqueItems", 15_000),
    ]
}

/// A list of ordinary objects: the baseline.
pub fn records(name: &str, count: usize) -> Cliff {
    let statuses = ["open", "packed", "shipped", "lost"];
    let schema = list_of(json!({
        "type": "object",
        "properties": {
            "id": {"type": "integer", "minimum": 0},
            "note": {"type": "string"},
            "status": {"enum": statuses},
            "price": {"type": "number"},
            "paid": {"type": "boolean"}
        },
        "required": ["id", "status"],
        "additionalProperties": false
    }));
    let mut text = Text::new();
    let record = |id: usize| {
        object([
            ("id", id.to_string()),
            ("note", quoted(text.english(8))),
            ("status", quoted(statuses[text.0.usize(..statuses.len())])),
            ("price", format!("{}.{:02}", text.0.u32(..500), text.0.u32(..100))),
            ("paid", text.0.bool().to_string()),
        ])
    };
    cliff(name, schema, array((0..count).map(record)))
}

fn unique_strings(name: &str, count: usize) -> Cliff {
    cliff(
        name,
        set_of(json!({"type": "string"})),
        array(Text::new().names(count).iter().map(quoted)),
    )
}

fn unique_items() -> [Cliff; 4] {
    let mut text = Text::new();
    let names = text.names(200);
    let point = json!({
        "type": "object",
        "properties": {"x": {"type": "integer"}, "y": {"type": "integer"}},
        "required": ["x", "y"],
        "additionalProperties": false
    });
    let at = |n: u32| object([("x", (n / 25).to_string()), ("y", (n % 25).to_string())]);
    [
        unique_strings("uniqueItems, strings", 1000),
        cliff(
            "uniqueItems, integers",
            set_of(json!({"type": "integer"})),
            array(text.shuffled(0..1000).iter().map(u32::to_string)),
        ),
        cliff(
            "uniqueItems, objects",
            set_of(point),
            array(text.shuffled(0..500).into_iter().map(at)),
        ),
        cliff(
            "uniqueItems, a whole enum",
            set_of(json!({"enum": names})),
            array(text.shuffled(&names).into_iter().map(quoted)),
        ),
    ]
}

/// Short sets of strings that have a longest length, and so could run out of new values.
fn tags() -> Cliff {
    let mut text = Text::new();
    let schema = list_of(set_of(json!({"type": "string", "maxLength": 30})));
    cliff(
        "uniqueItems, maxLength",
        schema,
        array((0..100).map(|_| array(text.names(4).iter().map(quoted)))),
    )
}

fn prices() -> Cliff {
    let Text(rng) = &mut Text::new();
    let schema =
        list_of(json!({"type": "number", "multipleOf": 0.01, "minimum": 0, "maximum": 100_000}));
    let price = |_| format!("{}.{:02}", rng.u32(..5000), rng.u32(..100));
    cliff("multipleOf 0.01", schema, array((0..200).map(price)))
}

/// Open objects with no discriminator: only a late key tells which branch holds.
fn overlapping_one_of() -> Cliff {
    let mut text = Text::new();
    let keys = text.names(8);
    let branch = |key: &String| {
        let properties = json!({"title": {"type": "string"}, key: {"type": "integer"}});
        json!({"type": "object", "properties": properties, "required": [key]})
    };
    let schema = list_of(json!({"oneOf": keys.iter().map(branch).collect::<Vec<_>>()}));
    let item = |n: usize| {
        object([("title", quoted(text.english(6))), (&keys[n % keys.len()], n.to_string())])
    };
    cliff("overlapping oneOf, 8 branches", schema, array((0..200).map(item)))
}

fn integer_properties(keys: &[String], required: &[String]) -> Value {
    let properties: serde_json::Map<_, _> =
        keys.iter().map(|key| (key.clone(), json!({"type": "integer"}))).collect();
    json!({
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": false
    })
}

fn numbered<'a>(keys: impl IntoIterator<Item = &'a String>) -> String {
    object(keys.into_iter().enumerate().map(|(n, key)| (key, n.to_string())))
}

fn any_key_order() -> Cliff {
    let mut text = Text::new();
    let keys = text.names(50);
    let schema = list_of(integer_properties(&keys, &keys[..25]));
    let document = array((0..20).map(|_| numbered(text.shuffled(&keys))));
    let options = Options::default().key_order(KeyOrder::Any);
    Cliff { options, ..cliff("KeyOrder::Any, 50 keys", schema, document) }
}

fn optional_properties() -> Cliff {
    let mut text = Text::new();
    let keys = text.names(1000);
    let document = array((0..5).map(|_| numbered(keys.iter().filter(|_| text.0.u8(..5) == 0))));
    cliff("1,000 optional properties", list_of(integer_properties(&keys, &[])), document)
}

fn free_keys(name: &str, count: usize) -> Cliff {
    let schema = json!({"type": "object", "additionalProperties": {"type": "integer"}});
    cliff(name, schema, numbered(&Text::new().names(count)))
}

fn patterned_keys() -> Cliff {
    let schema = json!({
        "type": "object",
        "patternProperties": {"^[a-z_]+[0-9]{1,2}$": {"type": "integer"}},
        "additionalProperties": false
    });
    cliff("free keys under a pattern", schema, numbered(&Text::new().names(1000)))
}

fn large_enum() -> Cliff {
    let mut text = Text::new();
    let names = text.names(10_000);
    let document = array(text.shuffled(&names).into_iter().take(1000).map(quoted));
    cliff("10,000 enum values", list_of(json!({"enum": names})), document)
}

fn long_string(name: &str, words: usize) -> Cliff {
    let schema = json!({"type": "string", "minLength": 1000, "maxLength": 1_000_000});
    cliff(name, schema, quoted(Text::new().english(words)))
}

fn nesting() -> [Cliff; 2] {
    let nest = |open: &str, core: &str, close: &str| open.repeat(100) + core + &close.repeat(100);
    let level = r#"{"type": "object", "properties": {"name": {"type": "string"}, "child": "#;
    let document = nest(r#"{"name": "node", "child": "#, "{}", "}");
    [
        cliff(
            "100 levels, written out",
            nest(level, r#"{"type": "object"}"#, "}}"),
            document.clone(),
        ),
        cliff("100 levels, by $ref", format!(r##"{level}{{"$ref": "#"}}}}}}"##), document),
    ]
}

/// Text in many scripts, where tokens often end inside a character.
pub fn non_ascii() -> [Cliff; 3] {
    let mut text = Text::new();
    let document = array((0..100).map(|_| quoted(text.world(12))));
    [
        ("non-ASCII text", json!({"type": "string"})),
        ("non-ASCII text, maxLength", json!({"type": "string", "maxLength": 120})),
        ("non-ASCII text, pattern", json!({"type": "string", "pattern": r"^[\p{L}\p{M} ]+$"})),
    ]
    .map(|(name, items)| cliff(name, list_of(items), document.clone()))
}

/// A list of values for each common `format`.
pub fn formats() -> Vec<Cliff> {
    fn date(text: &mut Text) -> String {
        let rng = &mut text.0;
        format!("{}-{:02}-{:02}", rng.u32(1900..2100), rng.u32(1..=12), rng.u32(1..=28))
    }
    fn time(Text(rng): &mut Text) -> String {
        format!("{:02}:{:02}:{:02}Z", rng.u32(..24), rng.u32(..60), rng.u32(..60))
    }
    fn host(text: &mut Text) -> String {
        format!("{}.example", text.english(2).replace(' ', "."))
    }
    fn hex(Text(rng): &mut Text, groups: &[usize], separator: &str) -> String {
        let group = |&digits: &usize| (0..digits).map(|_| rng.digit(16)).collect::<String>();
        groups.iter().map(group).collect::<Vec<_>>().join(separator)
    }
    type Writer = fn(&mut Text) -> String;
    let writers: [(&str, Writer); 8] = [
        ("date-time", |text| format!("{}T{}", date(text), time(text))),
        ("duration", |Text(rng)| format!("P{}DT{}H", rng.u32(..400), rng.u32(..24))),
        ("email", |text| format!("{}@{}", text.english(2).replace(' ', "."), host(text))),
        ("hostname", host),
        ("ipv4", |Text(rng)| std::net::Ipv4Addr::from(rng.u32(..)).to_string()),
        ("ipv6", |text| hex(text, &[4; 8], ":")),
        ("uri", |text| format!("https://{}/{}?n=1", host(text), text.english(3).replace(' ', "/"))),
        ("uuid", |text| hex(text, &[8, 4, 4, 4, 12], "-")),
    ];
    let case = |(format, write): (&str, Writer)| {
        let mut text = Text::new();
        let schema = list_of(json!({"type": "string", "format": format}));
        cliff(
            &format!("format {format}"),
            schema,
            array((0..100).map(|_| quoted(write(&mut text)))),
        )
    };
    writers.map(case).into()
}
