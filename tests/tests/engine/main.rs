//! Tests of the engine through its public API. They are one binary, so the tokenizers load once.

mod allocations;
mod baseline;
mod brute_force;
mod budget;
mod compose;
mod formats;
mod fuzz;
mod keywords;
mod limits;
mod matcher;
mod missing_bytes;
mod patterns;
mod properties;
mod random_schema;
mod shrink;
mod vocabularies;
