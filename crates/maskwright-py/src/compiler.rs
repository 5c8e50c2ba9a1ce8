//! `Compiler` and `Grammar`, and the Python objects that stand for a schema.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{IntoPyDict, PyBool, PyDict, PyString};

use crate::error::OrRaise;
use crate::matcher::Matcher;
use crate::options::Options;
use crate::rule::Rule;
use crate::vocabulary::Vocabulary;

/// The JSON of a schema that was given as text, a dict, a bool or a Pydantic model.
pub struct SchemaText(pub String);

impl FromPyObject<'_, '_> for SchemaText {
    type Error = PyErr;

    fn extract(schema: Borrowed<PyAny>) -> PyResult<Self> {
        if schema.is_instance_of::<PyString>() {
            return schema.extract().map(Self);
        }
        if let Ok(bytes) = schema.extract::<PyBackedBytes>() {
            let not_text =
                |error| PyValueError::new_err(format!("the schema is not text: {error}"));
            return String::from_utf8(bytes.to_vec()).map(Self).map_err(not_text);
        }
        let py = schema.py();
        let value = if schema.is_instance_of::<PyDict>() || schema.is_instance_of::<PyBool>() {
            schema.to_owned()
        } else if schema.hasattr("model_json_schema")? || schema.hasattr("core_schema")? {
            py.import("maskwright._pydantic")?.call_method1("schema_of", (schema,))?
        } else {
            return Err(PyTypeError::new_err(format!(
                "a schema is JSON text, a dict or a Pydantic model, not {}; wrap any other type \
                 in pydantic.TypeAdapter",
                schema.get_type().name()?
            )));
        };
        let strict = [("allow_nan", false)].into_py_dict(py)?;
        py.import("json")?.call_method("dumps", (value,), Some(&strict))?.extract().map(Self)
    }
}

/// Compiles constraints into grammars, and owns the bounded caches that they share.
#[pyclass(frozen, module = "maskwright")]
pub struct Compiler(maskwright::Compiler);

#[pymethods]
impl Compiler {
    #[new]
    fn new(py: Python, vocabulary: &Vocabulary) -> Self {
        Self(py.detach(|| maskwright::Compiler::new(vocabulary.0.clone())))
    }

    /// The vocabulary that masks are over.
    #[getter]
    fn vocabulary(&self) -> Vocabulary {
        Vocabulary(self.0.vocabulary().clone())
    }

    /// Roughly the memory that the shared caches hold.
    #[getter]
    fn memory_bytes(&self) -> usize {
        self.0.memory_bytes()
    }

    /// Compiles a JSON Schema: its text, a dict, or a Pydantic model or `TypeAdapter`.
    #[pyo3(signature = (schema, options = None))]
    fn json_schema(
        &self,
        py: Python,
        schema: SchemaText,
        options: Option<&Options>,
    ) -> PyResult<Grammar> {
        self.compile(py, options, |options| self.0.json_schema(&schema.0, options))
    }

    /// Compiles an ECMA-262 pattern that the whole output must match, as raw text.
    #[pyo3(signature = (pattern, options = None))]
    fn regex(&self, py: Python, pattern: &str, options: Option<&Options>) -> PyResult<Grammar> {
        self.compile(py, options, |options| self.0.regex(pattern, options))
    }

    /// Compiles a list of texts, one of which is the whole output.
    #[pyo3(signature = (choices, options = None))]
    fn choice(
        &self,
        py: Python,
        choices: Vec<String>,
        options: Option<&Options>,
    ) -> PyResult<Grammar> {
        self.compile(py, options, |options| self.0.choice(&choices, options))
    }

    /// Compiles a rule. The options hold for each schema in it.
    #[pyo3(signature = (rule, options = None))]
    fn compose(&self, py: Python, rule: &Rule, options: Option<&Options>) -> PyResult<Grammar> {
        self.compile(py, options, |options| self.0.compose(&rule.0, options))
    }
}

impl Compiler {
    fn compile(
        &self,
        py: Python,
        options: Option<&Options>,
        compile: impl Send
        + FnOnce(
            &maskwright::Options,
        ) -> Result<maskwright::Grammar, maskwright::CompileError>,
    ) -> PyResult<Grammar> {
        let grammar = py.detach(|| compile(&Options::or_default(options))).or_raise()?;
        Ok(Grammar { grammar, vocabulary: self.0.vocabulary().clone() })
    }
}

/// A compiled constraint. Its matchers share the masks that any of them has met.
#[pyclass(frozen, module = "maskwright")]
pub struct Grammar {
    grammar: maskwright::Grammar,
    vocabulary: maskwright::Vocabulary,
}

#[pymethods]
impl Grammar {
    /// A matcher at the start of a document.
    fn matcher(&self, py: Python) -> Matcher {
        Matcher::new(py.detach(|| self.grammar.matcher()), self.vocabulary.mask_words())
    }

    /// The vocabulary that masks are over.
    #[getter]
    fn vocabulary(&self) -> Vocabulary {
        Vocabulary(self.vocabulary.clone())
    }

    /// What was read as an annotation and so constrains nothing.
    #[getter]
    fn warnings(&self) -> Vec<String> {
        self.grammar.warnings().iter().map(ToString::to_string).collect()
    }

    /// Roughly the memory that the grammar holds, apart from what it shares through the compiler.
    #[getter]
    fn memory_bytes(&self) -> usize {
        self.grammar.memory_bytes()
    }
}
