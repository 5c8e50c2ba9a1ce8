//! Runs the fuzz targets on seeded mutations, so that they stay in working order.

use fastrand::Rng;
use maskwright_tests::fuzz;
use maskwright_tests::sets::parallel;

use crate::random_schema::random_schema;

/// The text with a few short pieces of itself copied over others.
fn mutated(text: &[u8], seed: u64) -> Vec<u8> {
    let (mut rng, mut text) = (Rng::with_seed(seed), text.to_vec());
    for _ in 0..rng.u32(..3) {
        let [from, to] = [(); 2].map(|()| rng.usize(..text.len() - 4));
        text.copy_within(from..from + rng.usize(1..4), to);
    }
    text
}

#[test]
fn mutated_schemas_are_refused_or_enforced() {
    parallel(&Vec::from_iter(0..300), |&seed| {
        let input = mutated(random_schema(seed).to_string().as_bytes(), seed);
        fuzz::compiler(&input);
        fuzz::matcher(&input);
    });
}

#[test]
fn mutated_tokenizers_are_refused_or_work() {
    let tokenizer = include_bytes!("../../../fixtures/models/llama/tokenizer.json");
    (0..100).for_each(|seed| fuzz::tokenizer(&mutated(tokenizer, seed)));
}

#[test]
fn what_the_fuzzer_found_stays_mended() {
    // Each character of a closing went through every run of Unicode's letters.
    fuzz::matcher(
        format!(r#"{{"type": "string", "pattern": "\\b{}urgent\\b"}}"#, "F".repeat(90)).as_bytes(),
    );
}
