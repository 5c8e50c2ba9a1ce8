//! The engine as a Python extension module. `python/maskwright/_maskwright.pyi` documents its types.

#![cfg(feature = "extension")]

mod bitmask;
mod compiler;
mod error;
mod matcher;
mod options;
mod rule;
mod threads;
mod tokens;
mod vocabulary;

#[pyo3::pymodule]
mod _maskwright {
    #[pymodule_export]
    use crate::compiler::{Compiler, Grammar};
    #[pymodule_export]
    use crate::matcher::{Matcher, fill_masks};
    #[pymodule_export]
    use crate::options::Options;
    #[pymodule_export]
    use crate::rule::Rule;
    #[pymodule_export]
    use crate::vocabulary::Vocabulary;

    #[pymodule_export]
    #[expect(non_upper_case_globals, reason = "it is Python's name")]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
