//! The flags that set the engine's options.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use maskwright::{Draft, ExtraKeys, Formats, KeyOrder, Limits, Options, Spelling, Whitespace};

use crate::document;
use crate::failure::Failure;

/// A flag that takes one of a few names, for an enum that knows nothing of clap.
pub fn one_of<T: Copy + Send + Sync>(
    choices: &'static [(&'static str, T)],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().map(|(name, _)| name)).map(|given| {
        choices.iter().find(|(name, _)| *name == given).expect("clap checked the name").1
    })
}

/// The engine's options. One that is not given keeps the command's own default.
#[derive(clap::Args)]
#[command(next_help_heading = "Schema options")]
pub struct EngineFlags {
    /// Whitespace between JSON tokens [default: flexible]
    #[arg(long, value_parser = one_of(&[
        ("flexible", Whitespace::Flexible),
        ("spaced", Whitespace::Spaced),
        ("compact", Whitespace::Compact),
    ]))]
    whitespace: Option<Whitespace>,
    /// Whether keys keep the order of `properties` [default: declared]
    #[arg(long, value_parser = one_of(&[("declared", KeyOrder::Declared), ("any", KeyOrder::Any)]))]
    key_order: Option<KeyOrder>,
    /// Whether keys, constants and integers have one spelling [default: plain]
    #[arg(long, value_parser = one_of(&[("plain", Spelling::Plain), ("any", Spelling::Any)]))]
    spelling: Option<Spelling>,
    /// Whether `format` is enforced [default: assert]
    #[arg(long, value_parser = one_of(&[("assert", Formats::Assert), ("annotate", Formats::Annotate)]))]
    formats: Option<Formats>,
    /// Whether keys that the schema is silent on are offered [default for generate and serve: avoid]
    #[arg(long, value_parser = one_of(&[("avoid", ExtraKeys::Avoid), ("allow", ExtraKeys::Allow)]))]
    extra_keys: Option<ExtraKeys>,
    /// The draft of a schema without `$schema`
    #[arg(long, value_parser = one_of(&[
        ("4", Draft::Draft4),
        ("6", Draft::Draft6),
        ("7", Draft::Draft7),
        ("2019-09", Draft::Draft201909),
        ("2020-12", Draft::Draft202012),
    ]))]
    draft: Option<Draft>,
    /// Another schema that `$ref` may name by this URI; may be repeated
    #[arg(long, value_name = "URI=FILE", value_parser = uri_and_file)]
    document: Vec<(String, PathBuf)>,
    /// Changes a limit that an error names, such as work=200000000; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = name_and_value)]
    limit: Vec<(usize, usize)>,
}

/// The limit's place among all, and its value.
fn name_and_value(text: &str) -> Result<(usize, usize), String> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    let names = Limits::default().by_name().map(|(name, _)| name);
    let at = names.iter().position(|known| *known == name);
    let at = at.ok_or_else(|| format!("the limits are {}", names.join(", ")))?;
    Ok((at, value.parse().map_err(|_| "the value must be a whole number")?))
}

fn uri_and_file(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (uri, file) = text.rsplit_once('=').ok_or("write it as URI=FILE")?;
    Ok((uri.into(), file.into()))
}

impl EngineFlags {
    /// Whether documents must be written without whitespace.
    pub fn is_compact(&self) -> bool {
        self.whitespace == Some(Whitespace::Compact)
    }

    /// `defaults`, changed as the flags say.
    pub fn options(&self, defaults: Options) -> Result<Options, Failure> {
        let mut limits = Limits::default();
        self.limit.iter().for_each(|&(at, value)| *limits.by_name()[at].1 = value);
        let mut options = defaults.limits(limits);
        options = self.whitespace.into_iter().fold(options, Options::whitespace);
        options = self.key_order.into_iter().fold(options, Options::key_order);
        options = self.spelling.into_iter().fold(options, Options::spelling);
        options = self.formats.into_iter().fold(options, Options::formats);
        options = self.extra_keys.into_iter().fold(options, Options::extra_keys);
        options = self.draft.into_iter().fold(options, Options::draft);
        for (uri, file) in &self.document {
            options = options.document(uri, document::read(file)?.to_string());
        }
        Ok(options)
    }
}
