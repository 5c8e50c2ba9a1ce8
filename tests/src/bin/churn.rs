//! Prints the memory of one compiler while 100,000 distinct schemas pass through it.

use anyhow::{Context, Result, ensure};
use maskwright::Options;
use maskwright_tests::data::{Data, TOKENIZERS};
use maskwright_tests::harness::Harness;
use maskwright_tests::memory::peak_megabytes;

const SCHEMAS: u64 = 100_000;

fn main() -> Result<()> {
    let (name, stop_token) = TOKENIZERS[0];
    let data = Data::from_env().context("set MASKWRIGHT_DATA to a folder with tokenizers/")?;
    let harness = Harness::open(&data.tokenizer(name), stop_token)?;
    let mut row = vec![0; harness.vocabulary().mask_words()];
    let opening = harness.encode(r#"{"code": "a"#)?;
    for n in 1..=SCHEMAS {
        let mut rng = fastrand::Rng::with_seed(n);
        let letters: String = (0..12).map(|_| rng.alphabetic()).collect();
        let schema = format!(
            r#"{{"properties": {{"code": {{"pattern": "^[a{letters}]+-{n}$"}}, "n{n}": {{"maximum": {n}}}}}}}"#
        );
        let mut matcher = harness.compiler.json_schema(&schema, &Options::default())?.matcher();
        for &token in opening.iter() {
            matcher.accept(token)?;
            matcher.fill_mask(&mut row)?;
            ensure!(row.iter().any(|&word| word != 0), "an empty mask under {schema}");
        }
        if n % (SCHEMAS / 10) == 0 {
            let caches = harness.compiler.memory_bytes() >> 20;
            println!(
                "{n:>7} schemas {:>5} MB at the peak {caches:>5} MB in caches",
                peak_megabytes()?
            );
        }
    }
    Ok(())
}
