//! The ways in which models set their calls and their thinking apart from their text.

use maskwright::Rule;

/// How the JSON of every call starts.
const NAME_KEY: &str = r#"{"name""#;

/// A piece of a template's syntax, which is one token where the tokenizer has one for it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Marker {
    Token(u32),
    Text(&'static str),
}

/// How a model's calls are set apart from its text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Syntax {
    /// Qwen and Hermes: each between `<tool_call>` and `</tool_call>`.
    Hermes { open: Marker, close: Marker },
    /// `[TOOL_CALLS]` and then an array, with or without a space between.
    Mistral { open: Marker, bracket: &'static str },
    /// Bare objects with `parameters`, perhaps after `<|python_tag|>`.
    Llama3 { tag: Option<u32> },
    /// Bare objects, for a template that knows nothing of tools.
    Plain,
}

/// The tokens around a model's thinking.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Think {
    pub(crate) open: u32,
    pub(crate) close: u32,
}

impl Think {
    /// What stands between the closing token and the answer.
    pub(crate) const GAP: &str = "\n\n";
}

impl Marker {
    pub(crate) fn token(self) -> Option<u32> {
        match self {
            Self::Token(token) => Some(token),
            Self::Text(_) => None,
        }
    }

    fn rule(self) -> Rule {
        match self {
            Self::Token(token) => Rule::token(token),
            Self::Text(text) => Rule::literal(text),
        }
    }
}

impl Syntax {
    /// A call's JSON up to its arguments. Only a brace follows them.
    pub(crate) fn head(self, name: &str) -> String {
        let key = if matches!(self, Self::Llama3 { .. }) { "parameters" } else { "arguments" };
        format!(r#"{NAME_KEY}: "{name}", "{key}": "#)
    }

    /// A token with which calls may start.
    pub(crate) fn opening_token(self) -> Option<u32> {
        match self {
            Self::Hermes { open, .. } | Self::Mistral { open, .. } => open.token(),
            Self::Llama3 { tag } => tag,
            Self::Plain => None,
        }
    }

    /// A text with which calls may start.
    pub(crate) fn opening_text(self) -> Option<&'static str> {
        match self {
            Self::Hermes { open, .. } | Self::Mistral { open, .. } => match open {
                Marker::Text(text) => Some(text),
                Marker::Token(_) => None,
            },
            Self::Llama3 { .. } | Self::Plain => Some(NAME_KEY),
        }
    }

    /// One call to any of `tools`, each a name and its arguments, or if `parallel` one or more.
    pub(super) fn calls(self, tools: Vec<(&str, Rule)>, parallel: bool) -> Rule {
        let object = |(name, arguments)| {
            Rule::sequence([Rule::literal(self.head(name)), arguments, Rule::literal("}")])
        };
        let call = Rule::any_of(tools.into_iter().map(object));
        // A model may end after a separator too, so that writing one does not commit it to a call.
        let list = |call, separator: &str| match parallel {
            true => Rule::sequence([call, Rule::literal(separator).optional()]).repeat(1, None),
            false => call,
        };
        match self {
            Self::Hermes { open, close } => {
                let line = || Rule::literal("\n");
                list(Rule::sequence([open.rule(), line(), call, line(), close.rule()]), "\n")
            }
            Self::Mistral { open, bracket } => Rule::sequence([
                open.rule(),
                Rule::literal(bracket),
                list(call, ", "),
                Rule::literal("]"),
            ]),
            Self::Llama3 { tag: Some(tag) } => {
                Rule::sequence([Rule::token(tag).optional(), list(call, "; ")])
            }
            Self::Llama3 { tag: None } => list(call, "; "),
            Self::Plain => list(call, "\n"),
        }
    }
}
