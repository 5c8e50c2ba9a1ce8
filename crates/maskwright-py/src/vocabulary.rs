//! `Vocabulary`, and the Python objects that one is read from.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use serde_json::Value;

use crate::error::{OrRaise, VocabularyError};
use crate::threads::in_parallel;
use crate::tokens::Tokens;

/// A model's tokens, prepared for masking. Build it once for each model.
#[pyclass(frozen, module = "maskwright")]
pub struct Vocabulary(pub maskwright::Vocabulary);

/// Text, or its UTF-8.
#[derive(FromPyObject)]
enum Text {
    #[pyo3(annotation = "str")]
    Str(PyBackedStr),
    #[pyo3(annotation = "bytes")]
    Bytes(PyBackedBytes),
}

impl AsRef<[u8]> for Text {
    fn as_ref(&self) -> &[u8] {
        match self {
            Self::Str(text) => text.as_bytes(),
            Self::Bytes(bytes) => bytes,
        }
    }
}

#[pymethods]
impl Vocabulary {
    /// Reads the text of a Hugging Face `tokenizer.json`.
    #[staticmethod]
    fn from_tokenizer_json(py: Python, json: Text, stop_tokens: Tokens) -> PyResult<Self> {
        let read = || maskwright::Vocabulary::from_tokenizer_json(&json, &stop_tokens.0);
        in_parallel(py, read)?.or_raise().map(Self)
    }

    /// Takes the bytes of each token, in the order of their ids. An empty token is not text.
    #[staticmethod]
    fn from_tokens(py: Python, tokens: Vec<PyBackedBytes>, stop_tokens: Tokens) -> PyResult<Self> {
        let read = || maskwright::Vocabulary::from_tokens(&tokens, &stop_tokens.0);
        in_parallel(py, read)?.or_raise().map(Self)
    }

    /// Reads a tokenizer of `transformers` or `tokenizers`. The stop token is its `eos_token_id`
    /// unless some are given. Added tokens past the model's `logits` are left out.
    #[staticmethod]
    #[pyo3(signature = (tokenizer, stop_tokens = None, *, logits = None))]
    fn from_tokenizer(
        tokenizer: &Bound<PyAny>,
        stop_tokens: Option<Tokens>,
        logits: Option<usize>,
    ) -> PyResult<Self> {
        let backend = tokenizer.getattr_opt("backend_tokenizer")?;
        let Some(to_str) = backend.as_ref().unwrap_or(tokenizer).getattr_opt("to_str")? else {
            return Err(PyTypeError::new_err(format!(
                "a {} has no tokenizer.json; use a tokenizer that the `tokenizers` library backs, \
                 or Vocabulary.from_tokens",
                tokenizer.get_type().name()?
            )));
        };
        let json: PyBackedStr = to_str.call0()?.extract()?;
        let stop_tokens = match (stop_tokens, tokenizer.getattr_opt("eos_token_id")?) {
            (None, Some(eos)) => eos.extract()?,
            (given, _) => given,
        };
        let stops = stop_tokens.map(|stops| stops.0).unwrap_or_default();
        let read = || {
            let whole = maskwright::Vocabulary::from_tokenizer_json(&*json, &stops)?;
            match logits.filter(|&logits| whole.len() > logits) {
                Some(logits) => {
                    maskwright::Vocabulary::from_tokenizer_json(cut(&json, logits)?, &stops)
                }
                None => Ok(whole),
            }
        };
        let vocabulary = in_parallel(tokenizer.py(), read)?.or_raise()?;
        match logits.filter(|&logits| vocabulary.len() > logits) {
            Some(logits) => Err(VocabularyError::new_err(format!(
                "the tokenizer has {} tokens, but the model only {logits} logits",
                vocabulary.len()
            ))),
            None => Ok(Self(vocabulary)),
        }
    }

    /// The same vocabulary with `tokens` special: never text, and open to `Rule.token`.
    fn reserving(&self, py: Python, tokens: Tokens) -> PyResult<Self> {
        in_parallel(py, || self.0.reserving(&tokens.0))?.or_raise().map(Self)
    }

    /// The fewest `int32` words that a mask row can have.
    #[getter]
    fn mask_words(&self) -> usize {
        self.0.mask_words()
    }

    /// The tokens that end a sequence.
    #[getter]
    fn stop_tokens(&self) -> &[u32] {
        self.0.stop_tokens()
    }

    /// Whether the tokenizer's decoder drops a space that starts the text.
    #[getter]
    fn strips_leading_space(&self) -> bool {
        self.0.strips_leading_space()
    }

    /// The bytes that `token` writes, or `None` if it is not text.
    fn token_bytes(&self, token: u32) -> Option<&[u8]> {
        self.0.token_bytes(token)
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn __repr__(&self) -> String {
        format!("<{:?}>", self.0)
    }
}

/// A `tokenizer.json` without the added tokens from `end` on.
fn cut(json: &str, end: usize) -> serde_json::Result<String> {
    let mut json: Value = serde_json::from_str(json)?;
    if let Some(Value::Array(added)) = json.get_mut("added_tokens") {
        added.retain(|token| token["id"].as_u64().is_some_and(|id| id < end as u64));
    }
    Ok(json.to_string())
}
