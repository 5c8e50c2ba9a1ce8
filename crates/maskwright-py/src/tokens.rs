//! Reads token ids from the containers that Python programs keep them in.

use pyo3::prelude::*;

/// One id, as a `generation_config.json` may give it, or any iterable of them, such as a tensor.
pub struct Tokens(pub Vec<u32>);

impl FromPyObject<'_, '_> for Tokens {
    type Error = PyErr;

    fn extract(tokens: Borrowed<PyAny>) -> PyResult<Self> {
        match tokens.try_iter() {
            Ok(tokens) => tokens.map(|token| token?.extract()).collect::<PyResult<_>>().map(Self),
            Err(_) => Ok(Self(vec![tokens.extract()?])),
        }
    }
}
