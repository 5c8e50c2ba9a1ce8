//! Compiles a JSON Schema into token masks for constrained decoding.
//!
//! Build a [`Vocabulary`] and a [`Compiler`] once for each model, a [`Grammar`] for each schema and
//! a [`Matcher`] for each sequence. At every step, fill a mask, sample among the tokens that it
//! allows, and accept the one that was drawn.
//!
//! ```
//! use maskwright::{Compiler, Options, Vocabulary, Whitespace};
//!
//! // A real vocabulary comes from `Vocabulary::from_tokenizer_json`.
//! let tokens = (0..=255).map(|byte| vec![byte]).chain([vec![]]);
//! let vocabulary = Vocabulary::from_tokens(tokens, &[256])?;
//! let compiler = Compiler::new(vocabulary.clone());
//!
//! let schema = r#"{"type": "array", "items": {"enum": [1, 2]}, "minItems": 2, "uniqueItems": true}"#;
//! let grammar = compiler.json_schema(schema, &Options::default().whitespace(Whitespace::Compact))?;
//!
//! let (mut matcher, mut text) = (grammar.matcher(), Vec::<u8>::new());
//! let mut row = vec![0; vocabulary.mask_words()];
//! while !matcher.is_finished() {
//!     matcher.fill_mask(&mut row)?;
//!     // A model would choose here.
//!     let token = (0..257).find(|token| row[*token as usize / 32] >> (token % 32) & 1 == 1).unwrap();
//!     matcher.accept(token)?;
//!     text.extend(vocabulary.token_bytes(token).unwrap_or_default());
//! }
//! assert_eq!(text, b"[1,2]");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod batch;
mod bits;
mod budget;
mod compiler;
mod compose;
mod error;
mod escape;
mod intern;
mod machine;
mod mask;
mod matcher;
mod meter;
mod number;
mod options;
mod pattern;
mod schema;
mod shape;
mod spares;
mod vocabulary;

pub use batch::fill_masks;
pub use compiler::{Compiler, Grammar};
pub use compose::Rule;
pub use error::{CompileError, Limit, MatchError, Warning, WarningKind};
pub use mask::{Bitset, Mask};
pub use matcher::Matcher;
pub use options::{Draft, ExtraKeys, Formats, KeyOrder, Limits, Options, Spelling, Whitespace};
pub use schema::unwritable;
pub use vocabulary::{Vocabulary, VocabularyError};
