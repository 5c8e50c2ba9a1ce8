//! `Options`, whose enums Python spells as strings.

use std::collections::BTreeMap;

use maskwright::{Draft, ExtraKeys, Formats, KeyOrder, Limits, Spelling, Whitespace};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyMapping;

use crate::compiler::SchemaText;

/// How to read a schema and which of its documents to offer.
#[pyclass(frozen, module = "maskwright")]
pub struct Options(maskwright::Options);

#[pymethods]
impl Options {
    #[new]
    #[pyo3(signature = (
        *, whitespace = "flexible", key_order = "declared", spelling = "plain", formats = "assert",
        extra_keys = "allow", draft = None, limits = None, documents = None,
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
    fn new(
        whitespace: &str,
        key_order: &str,
        spelling: &str,
        formats: &str,
        extra_keys: &str,
        draft: Option<&str>,
        limits: Option<BTreeMap<String, usize>>,
        documents: Option<&Bound<PyMapping>>,
    ) -> PyResult<Self> {
        let spacings = [
            ("flexible", Whitespace::Flexible),
            ("spaced", Whitespace::Spaced),
            ("compact", Whitespace::Compact),
        ];
        let orders = [("declared", KeyOrder::Declared), ("any", KeyOrder::Any)];
        let spellings = [("plain", Spelling::Plain), ("any", Spelling::Any)];
        let readings = [("assert", Formats::Assert), ("annotate", Formats::Annotate)];
        let extras = [("allow", ExtraKeys::Allow), ("avoid", ExtraKeys::Avoid)];
        let mut options = maskwright::Options::default()
            .whitespace(named("whitespace", whitespace, spacings)?)
            .key_order(named("key_order", key_order, orders)?)
            .spelling(named("spelling", spelling, spellings)?)
            .formats(named("formats", formats, readings)?)
            .extra_keys(named("extra_keys", extra_keys, extras)?)
            .limits(read_limits(limits.unwrap_or_default())?);
        if let Some(draft) = draft {
            let drafts = [
                ("4", Draft::Draft4),
                ("6", Draft::Draft6),
                ("7", Draft::Draft7),
                ("2019-09", Draft::Draft201909),
                ("2020-12", Draft::Draft202012),
            ];
            options = options.draft(named("draft", draft, drafts)?);
        }
        for document in documents.map(PyMappingMethods::items).transpose()?.into_iter().flatten() {
            let (uri, SchemaText(text)): (String, _) = document.extract()?;
            options = options.document(uri, text);
        }
        Ok(Self(options))
    }
}

impl Options {
    pub fn or_default(options: Option<&Self>) -> maskwright::Options {
        options.map(|options| options.0.clone()).unwrap_or_default()
    }
}

fn read_limits(given: BTreeMap<String, usize>) -> PyResult<Limits> {
    let mut limits = Limits::default();
    for (name, value) in given {
        *named("a limit", &name, limits.by_name())? = value;
    }
    Ok(limits)
}

/// The choice that is called `name`.
fn named<T, const N: usize>(what: &str, name: &str, choices: [(&str, T); N]) -> PyResult<T> {
    let names = choices.each_ref().map(|choice| choice.0);
    let found = choices.into_iter().find(|choice| choice.0 == name).map(|choice| choice.1);
    found.ok_or_else(|| {
        PyValueError::new_err(format!("{what} must be one of {names:?}, not {name:?}"))
    })
}
