//! Prints what each hostile schema costs, from its text to the first mask and a budget, or to the refusal.

use std::time::Instant;

use anyhow::{Context, Result};
use maskwright::Options;
use maskwright_tests::harness::Harness;
use maskwright_tests::hostile;
use maskwright_tests::memory::peak_megabytes;

fn main() -> Result<()> {
    let all = hostile::all();
    // Each runs in a process of its own, so that the peak is its own.
    let Some(name) = std::env::args().nth(1) else {
        for hostile in all {
            std::process::Command::new(std::env::current_exe()?).arg(hostile.name).status()?;
        }
        return Ok(());
    };
    let hostile = all.iter().find(|hostile| hostile.name == name).context("no such schema")?;
    let (harness, schema) = (Harness::synthetic(), (hostile.schema)());
    let mut row = vec![0; harness.vocabulary().mask_words()];
    let start = Instant::now();
    let outcome = match harness.compiler.json_schema(&schema, &Options::default()) {
        Ok(grammar) => {
            let mut matcher = grammar.matcher();
            let filled = matcher.fill_mask(&mut row).and_then(|()| matcher.set_budget(1000));
            filled.map_or_else(|error| format!("compiles, then {error}"), |()| "works".into())
        }
        Err(error) => error.to_string(),
    };
    let (time, peak) = (start.elapsed().as_millis(), peak_megabytes()?);
    let cause = outcome.split_once(": ").map_or(&*outcome, |(_, cause)| cause);
    println!("{name:<42} {time:>5} ms {peak:>4} MB  {cause:.60}");
    Ok(())
}
