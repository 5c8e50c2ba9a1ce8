//! What a caller can choose when compiling a schema.

use std::sync::Arc;

/// Which whitespace may stand between the parts of a document. None comes before or after it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Whitespace {
    /// Any JSON whitespace, in runs of at most 64 bytes so that a model cannot loop.
    #[default]
    Flexible,
    /// Exactly one space after each comma and colon.
    Spaced,
    /// None.
    Compact,
}

/// In which order the keys of an object may come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum KeyOrder {
    /// The keys in `properties` keep their order; other keys may come anywhere.
    #[default]
    Declared,
    /// Any order.
    Any,
}

/// How many spellings of one value are offered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Spelling {
    /// Keys and `enum` or `const` values have one spelling, integers have no fraction or exponent,
    /// and an exponent follows only digits that are valid without it.
    #[default]
    Plain,
    /// Every spelling that the draft allows, such as `1.0` for an integer or `\u0061` in a key.
    Any,
}

/// Whether `format` constrains strings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Formats {
    /// Known formats are enforced, in every draft.
    #[default]
    Assert,
    /// `format` is an annotation.
    Annotate,
}

/// Whether to offer keys that the schema permits but does not mention.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ExtraKeys {
    /// Every valid key is offered.
    #[default]
    Allow,
    /// Where the schema names a property and is silent on other keys, none is offered unless
    /// validity needs one.
    Avoid,
}

/// A version of the JSON Schema specification.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Draft {
    /// Draft 4.
    Draft4,
    /// Draft 6.
    Draft6,
    /// Draft 7.
    Draft7,
    /// Draft 2019-09.
    Draft201909,
    /// Draft 2020-12.
    #[default]
    Draft202012,
}

/// Bounds on what one schema may cost. Past one, the answer is an error that names it.
///
/// ```
/// let mut limits = maskwright::Limits::default();
/// limits.schema_bytes = 1 << 20;
/// let options = maskwright::Options::default().limits(limits);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The size of the schema's text, and of each document that it refers to.
    pub schema_bytes: usize,
    /// How deeply the schema's JSON, and the subschemas that one value must satisfy, may nest.
    pub schema_depth: usize,
    /// The states of the automaton for one pattern, or for one combination of patterns.
    pub pattern_states: usize,
    /// The steps of reasoning in one compilation, and again in each later call of a matcher.
    pub work: usize,
    /// How deeply the arrays and objects of an output may nest. Accepting a token that goes deeper fails.
    pub output_depth: usize,
    /// The memory that a grammar's states and masks may take before it starts them afresh.
    pub grammar_cache_bytes: usize,
}

impl Limits {
    /// Each limit under the name that errors give it, for setting limits from a configuration.
    pub fn by_name(&mut self) -> [(&'static str, &mut usize); 6] {
        [
            ("schema_bytes", &mut self.schema_bytes),
            ("schema_depth", &mut self.schema_depth),
            ("pattern_states", &mut self.pattern_states),
            ("work", &mut self.work),
            ("output_depth", &mut self.output_depth),
            ("grammar_cache_bytes", &mut self.grammar_cache_bytes),
        ]
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            schema_bytes: 8 << 20,
            schema_depth: 400,
            pattern_states: 100_000,
            work: 50_000_000,
            output_depth: 10_000,
            grammar_cache_bytes: 32 << 20,
        }
    }
}

/// How to read a schema and which of its documents to offer.
///
/// ```
/// use maskwright::{KeyOrder, Options, Whitespace};
///
/// let options = Options::default()
///     .whitespace(Whitespace::Compact)
///     .key_order(KeyOrder::Any)
///     .document("https://example.com/id.json", r#"{"type": "integer"}"#);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub(crate) whitespace: Whitespace,
    pub(crate) key_order: KeyOrder,
    pub(crate) spelling: Spelling,
    pub(crate) formats: Formats,
    pub(crate) extra_keys: ExtraKeys,
    pub(crate) draft: Option<Draft>,
    pub(crate) limits: Limits,
    pub(crate) documents: Vec<(String, Arc<str>)>,
}

impl Options {
    /// Sets which whitespace is allowed.
    #[must_use]
    pub fn whitespace(self, whitespace: Whitespace) -> Self {
        Self { whitespace, ..self }
    }

    /// Sets the order of keys.
    #[must_use]
    pub fn key_order(self, key_order: KeyOrder) -> Self {
        Self { key_order, ..self }
    }

    /// Sets which spellings are offered.
    #[must_use]
    pub fn spelling(self, spelling: Spelling) -> Self {
        Self { spelling, ..self }
    }

    /// Sets whether `format` is enforced.
    #[must_use]
    pub fn formats(self, formats: Formats) -> Self {
        Self { formats, ..self }
    }

    /// Sets whether keys that the schema does not mention are offered.
    #[must_use]
    pub fn extra_keys(self, extra_keys: ExtraKeys) -> Self {
        Self { extra_keys, ..self }
    }

    /// Sets the draft of a schema that has no `$schema`. Unless this is called, such a schema is
    /// read as 2020-12, also honouring the older keywords that have only one meaning.
    #[must_use]
    pub fn draft(self, draft: Draft) -> Self {
        Self { draft: Some(draft), ..self }
    }

    /// Sets the limits.
    #[must_use]
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Supplies a document that `$ref` or `$schema` may name by `uri`. Nothing is ever fetched.
    #[must_use]
    pub fn document(mut self, uri: impl Into<String>, text: impl Into<Arc<str>>) -> Self {
        self.documents.push((uri.into(), text.into()));
        self
    }
}
