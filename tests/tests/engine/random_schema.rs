//! Small random schemas from every keyword, and values from the same few names and numbers, so that
//! constraints collide and instances fall on both sides of them.

use fastrand::Rng;
use maskwright_tests::corpus::Case;
use serde_json::{Map, Value, json};

const KEYS: [&str; 4] = ["a", "b", "c", "ab"];
const STRINGS: [&str; 10] = ["", "a", "b", "ab", "ba", "aab", "é", "/a", "a\n", "1.2.3.4"];
const NUMBERS: [&str; 10] = ["0", "1", "2", "3", "-1", "4", "10", "0.5", "1.5", "-0.25"];
const TYPES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];
const PATTERNS: [&str; 10] =
    ["a", "^a", "b$", "^[ab]$", "^a*$", "^(a|b)b?$", "^$", "[^a]", "^.{2}$", "^(?!a)"];

/// Drafts by their year, with 4, 6 and 7 before them; the newest comes up most.
const DRAFTS: [(u32, &str); 5] = [
    (4, "http://json-schema.org/draft-04/schema#"),
    (6, "http://json-schema.org/draft-06/schema#"),
    (7, "http://json-schema.org/draft-07/schema#"),
    (2019, "https://json-schema.org/draft/2019-09/schema"),
    (2020, "https://json-schema.org/draft/2020-12/schema"),
];

/// The keywords about one type. A schema mostly stays with one, or its parts would not interact.
#[derive(Clone, Copy)]
enum Theme {
    Number,
    String,
    Array,
    Object,
}

/// The schema of `seed` as a case without instances.
pub fn random_case(seed: u64) -> Case {
    Case {
        name: format!("seed {seed}"),
        schema: random_schema(seed).to_string(),
        tests: Vec::new(),
    }
}

pub fn random_schema(seed: u64) -> Value {
    let mut rng = Rng::with_seed(seed);
    let (draft, uri) = DRAFTS[rng.usize(..9).min(4)];
    let has_definition = rng.u32(..3) == 0;
    let mut generator = Generator { rng, draft, has_definition, in_definition: false };
    let (theme, depth) = (generator.theme(), generator.rng.u32(1..=3));
    let mut root = generator.object(theme, depth, false);
    if generator.rng.bool() {
        root.insert("type".into(), generator.type_of(theme));
    }
    if has_definition {
        generator.in_definition = true;
        let mut definition = generator.object(theme, 2, false);
        if draft >= 2019 {
            definition.insert("$anchor".into(), json!("d"));
        }
        root.insert(generator.definitions().into(), json!({"d": definition}));
    }
    match draft {
        2019 => root.insert("$recursiveAnchor".into(), json!(true)),
        2020 => root.insert("$dynamicAnchor".into(), json!("root")),
        _ => None,
    };
    root.insert("$schema".into(), json!(uri));
    root.into()
}

pub fn random_value(rng: &mut Rng, depth: u32) -> Value {
    match rng.u32(..if depth == 0 { 6 } else { 12 }) {
        0 => [Value::Null, json!(true), json!(false)][rng.usize(..3)].clone(),
        1..=3 => number(rng),
        4 | 5 => pick(rng, &STRINGS).into(),
        6..=8 => (0..rng.u32(..5)).map(|_| smaller_value(rng, depth)).collect(),
        _ => (0..rng.u32(..5)).map(|_| (pick(rng, &KEYS), smaller_value(rng, depth))).collect(),
    }
}

fn smaller_value(rng: &mut Rng, depth: u32) -> Value {
    let depth = rng.u32(..depth);
    random_value(rng, depth)
}

fn number(rng: &mut Rng) -> Value {
    pick(rng, &NUMBERS).parse().unwrap()
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

struct Generator {
    rng: Rng,
    draft: u32,
    has_definition: bool,
    in_definition: bool,
}

impl Generator {
    fn theme(&mut self) -> Theme {
        use Theme::*;
        pick(&mut self.rng, &[Number, String, Array, Array, Object, Object, Object])
    }

    fn definitions(&self) -> &'static str {
        if self.draft >= 2019 { "$defs" } else { "definitions" }
    }

    fn type_of(&mut self, theme: Theme) -> Value {
        json!(match theme {
            Theme::Number => pick(&mut self.rng, &["integer", "number"]),
            Theme::String => "string",
            Theme::Array => "array",
            Theme::Object => "object",
        })
    }

    /// `inside` says that an item or member lies between here and the root or definition, so that a
    /// reference back to either cannot loop on one value.
    fn schema(&mut self, theme: Theme, depth: u32, inside: bool) -> Value {
        if self.draft > 4 && self.rng.u32(..12) == 0 {
            return self.rng.bool().into();
        }
        self.object(theme, depth.saturating_sub(1), inside).into()
    }

    /// A schema for an item or a member.
    fn child(&mut self, depth: u32) -> Value {
        let theme = self.theme();
        match self.rng.u32(..8) {
            0 | 1 => json!({"type": pick(&mut self.rng, &TYPES)}),
            2 => json!({"enum": self.some(|this| random_value(&mut this.rng, 0))}),
            _ => self.schema(theme, depth, true),
        }
    }

    /// A schema for the remaining items or members, which is often `false`.
    fn rest(&mut self, depth: u32) -> Value {
        if self.rng.bool() { json!(false) } else { self.child(depth) }
    }

    /// One to three distinct values.
    fn some(&mut self, mut make: impl FnMut(&mut Self) -> Value) -> Value {
        let mut values = Vec::new();
        for _ in 0..self.rng.u32(1..=3) {
            let value = make(self);
            if !values.contains(&value) {
                values.push(value);
            }
        }
        values.into()
    }

    fn map(&mut self, names: &[&str], mut make: impl FnMut(&mut Self) -> Value) -> Value {
        (0..self.rng.u32(1..=3)).map(|_| (pick(&mut self.rng, names), make(self))).collect()
    }

    fn keys(&mut self) -> Value {
        self.some(|this| pick(&mut this.rng, &KEYS).into())
    }

    fn object(&mut self, theme: Theme, depth: u32, inside: bool) -> Map<String, Value> {
        let mut schema = Map::new();
        for _ in 0..self.rng.u32(1..=2 + depth.min(2)) {
            let theme = if self.rng.u32(..10) == 0 { self.theme() } else { theme };
            let keywords = match (self.rng.u32(..10), theme) {
                (0 | 1, _) => self.general(theme, inside),
                (2..=4, _) if depth > 0 => self.combinator(theme, depth, inside),
                (_, Theme::Number) => self.number(),
                (_, Theme::String) => self.string(),
                (_, Theme::Array) => self.array(depth),
                (_, Theme::Object) => self.members(depth, inside),
            };
            schema.extend(keywords.as_object().cloned().unwrap());
        }
        schema
    }

    fn general(&mut self, theme: Theme, inside: bool) -> Value {
        let may_use_definition = self.has_definition && (inside || !self.in_definition);
        match self.rng.u32(..9) {
            0 if self.draft > 4 => json!({"const": random_value(&mut self.rng, 1)}),
            0 | 1 => json!({"enum": self.some(|this| random_value(&mut this.rng, 2))}),
            2 => json!({"type": self.some(|this| pick(&mut this.rng, &TYPES).into())}),
            3 if may_use_definition && self.draft >= 2019 => json!({"$ref": "#d"}),
            3..=5 if may_use_definition => json!({"$ref": format!("#/{}/d", self.definitions())}),
            6 if inside && self.draft == 2019 => json!({"$recursiveRef": "#"}),
            6 if inside && self.draft == 2020 => json!({"$dynamicRef": "#root"}),
            4..=7 if inside => json!({"$ref": "#"}),
            _ => json!({"type": self.type_of(theme)}),
        }
    }

    fn combinator(&mut self, theme: Theme, depth: u32, inside: bool) -> Value {
        let branch = |this: &mut Self| this.schema(theme, depth, inside);
        match self.rng.u32(..if self.draft >= 7 { 8 } else { 5 }) {
            0 => json!({"allOf": self.some(branch)}),
            1 => json!({"anyOf": self.some(branch)}),
            2 | 3 => json!({"oneOf": self.some(branch)}),
            4 => json!({"not": branch(self)}),
            5 => json!({"if": branch(self), "then": branch(self)}),
            6 => json!({"if": branch(self), "else": branch(self)}),
            _ => json!({"if": branch(self), "then": branch(self), "else": branch(self)}),
        }
    }

    fn number(&mut self) -> Value {
        let bound = number(&mut self.rng);
        let (inclusive, exclusive) = pick(
            &mut self.rng,
            &[("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")],
        );
        match self.rng.u32(..5) {
            0 => {
                json!({"multipleOf": pick(&mut self.rng, &["1", "2", "3", "0.5", "1.5", "0.1"]).parse::<Value>().unwrap()})
            }
            1 | 2 => json!({inclusive: bound}),
            _ if self.draft == 4 => json!({inclusive: bound, exclusive: self.rng.bool()}),
            _ => json!({exclusive: bound}),
        }
    }

    fn string(&mut self) -> Value {
        match self.rng.u32(..7) {
            0 | 1 => self.count(["minLength", "maxLength"]),
            2 => json!({"format": pick(&mut self.rng, &["ipv4", "json-pointer"])}),
            3 => json!({"enum": self.some(|this| pick(&mut this.rng, &STRINGS).into())}),
            _ => json!({"pattern": pick(&mut self.rng, &PATTERNS)}),
        }
    }

    fn count(&mut self, keywords: [&str; 2]) -> Value {
        json!({pick(&mut self.rng, &keywords): self.rng.u32(..4)})
    }

    fn array(&mut self, depth: u32) -> Value {
        let (prefix, rest) = if self.draft == 2020 {
            ("prefixItems", "items")
        } else {
            ("items", "additionalItems")
        };
        let child = |this: &mut Self| this.child(depth);
        match self.rng.u32(..if depth == 0 { 4 } else { 13 }) {
            0 | 1 => self.count(["minItems", "maxItems"]),
            2 | 3 => json!({"uniqueItems": self.rng.u32(..8) > 0}),
            4 => json!({prefix: self.some(child)}),
            5 => json!({prefix: self.some(child), rest: self.rest(depth)}),
            6 | 7 if self.draft > 4 => json!({"contains": child(self)}),
            8 | 9 if self.draft >= 2019 => {
                let mut keywords = self.count(["minContains", "maxContains"]);
                keywords["contains"] = child(self);
                keywords
            }
            10 if self.draft >= 2019 => json!({"unevaluatedItems": self.rest(depth)}),
            _ => json!({"items": child(self)}),
        }
    }

    fn members(&mut self, depth: u32, inside: bool) -> Value {
        let child = |this: &mut Self| this.child(depth);
        let branch = |this: &mut Self| this.schema(Theme::Object, depth, inside);
        let (on_keys, on_schemas) = match self.draft {
            2019.. => ("dependentRequired", "dependentSchemas"),
            _ => ("dependencies", "dependencies"),
        };
        match self.rng.u32(..if depth == 0 { 6 } else { 15 }) {
            0 | 1 => json!({"required": self.keys()}),
            2 => self.count(["minProperties", "maxProperties"]),
            3 => json!({on_keys: self.map(&KEYS, Self::keys)}),
            4 | 5 if depth == 0 => {
                let leaf = |this: &mut Self| json!({"type": pick(&mut this.rng, &TYPES)});
                json!({"properties": self.map(&KEYS, leaf)})
            }
            6 | 7 => json!({"additionalProperties": self.rest(depth)}),
            8 => json!({"patternProperties": self.map(&PATTERNS, child)}),
            9 => json!({on_schemas: self.map(&KEYS, branch)}),
            10 if self.draft > 4 => {
                json!({"propertyNames": self.schema(Theme::String, depth, true)})
            }
            11 | 12 if self.draft >= 2019 => json!({"unevaluatedProperties": self.rest(depth)}),
            _ => json!({"properties": self.map(&KEYS, child)}),
        }
    }
}

/// `MASKWRIGHT_SEEDS=100000` gives more, and `MASKWRIGHT_SEEDS=41..42` chosen ones.
pub fn seeds() -> std::ops::Range<u64> {
    let seeds = std::env::var("MASKWRIGHT_SEEDS").unwrap_or_else(|_| "500".into());
    let (start, end) = seeds.split_once("..").unwrap_or(("0", &seeds));
    let number =
        |text: &str| text.parse().expect("MASKWRIGHT_SEEDS is a count, or a range like 5..10");
    number(start)..number(end)
}
