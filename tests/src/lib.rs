//! What the conformance command, the cross-crate tests and the benchmarks share: corpora, tokenizers, an
//! independent judge of validity, and ways to drive the engine through its masks.

pub mod corpus;
pub mod data;
pub mod fuzz;
pub mod harness;
pub mod hostile;
mod lexeme;
pub mod memory;
pub mod oracle;
pub mod sets;
pub mod setup;
pub mod suite;
pub mod synthetic;
pub mod tokenizer;
pub mod trial;
pub mod walk;
