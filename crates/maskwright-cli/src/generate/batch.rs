//! `generate --input`: answers the lines of a file in a batch, and prints the results in order.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use maskwright::Options;
use maskwright_runtime::{Completion, Event, Finish, minify};
use serde::Serialize;
use serde_json::value::RawValue;
use signal_hook::consts::SIGINT;

use super::Generate;
use super::lines::{self, Reader};
use crate::failure::Failure;
use crate::model::progress_bar;
use crate::schema::Schema;
use crate::text;

/// How long Ctrl-C may go unnoticed.
const PATIENCE: Duration = Duration::from_millis(50);

/// A line of the output.
#[derive(Serialize)]
struct Record {
    line: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Box<RawValue>>,
    #[serde(flatten)]
    outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seed: Option<u64>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Outcome {
    Answer {
        output: Box<RawValue>,
        finish: &'static str,
        prompt_tokens: usize,
        output_tokens: usize,
    },
    Error {
        error: String,
    },
}

/// Counts for the summary.
#[derive(Default)]
struct Tally {
    tokens: usize,
    shortened: usize,
    failed: usize,
    worst: Option<Failure>,
}

impl Tally {
    fn count(&mut self, line: usize, result: Result<Completion, Failure>, json: bool) -> Outcome {
        let Completion { text, finish, usage } = match result {
            Ok(completion) => completion,
            Err(failure) => {
                let error = failure.to_string();
                self.failed += 1;
                self.note(line, failure);
                return Outcome::Error { error };
            }
        };
        self.tokens += usage.output_tokens;
        if finish == Finish::Length {
            self.shortened += 1;
            self.note(line, Failure::length());
        }
        let output = match json {
            true => RawValue::from_string(minify(&text)),
            false => serde_json::value::to_raw_value(&text),
        };
        Outcome::Answer {
            output: output.expect("a constrained answer is JSON"),
            finish: if finish == Finish::Length { "length" } else { "stop" },
            prompt_tokens: usage.prompt_tokens,
            output_tokens: usage.output_tokens,
        }
    }

    fn note(&mut self, line: usize, failure: Failure) {
        if self.worst.as_ref().is_none_or(|worst| failure.code() < worst.code()) {
            self.worst = Some(failure.at(&format!("line {line}")));
        }
    }
}

/// A flag that the first Ctrl-C sets. The second ends the process.
fn catch_interrupt() -> std::io::Result<Arc<AtomicBool>> {
    let flag = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register_conditional_default(SIGINT, Arc::clone(&flag))?;
    signal_hook::flag::register(SIGINT, Arc::clone(&flag))?;
    Ok(flag)
}

pub(super) fn run(
    command: &Generate,
    input: &Path,
    schema: Option<Schema>,
    options: Options,
) -> Result<(), Failure> {
    let (prompts, malformed) = text::read_lossy(input)?;
    let lines = lines::numbered(&prompts).map_err(|failure| failure.at(&text::name(input)))?;
    let checkpoint = command.model.open()?;
    let tokenizer = checkpoint.tokenizer().clone();
    let mut reader = Reader::new(command, tokenizer, schema, options, malformed)?;
    let generator = command.model.start(checkpoint)?;
    let interrupt = catch_interrupt().map_err(|error| Failure::Other(error.to_string()))?;

    let start = Instant::now();
    let bar = progress_bar(lines.len() as u64, "{wide_bar} {pos}/{len} prompts, {eta} left");
    let (sender, results) = mpsc::channel();
    let (mut records, mut running, mut tally) = (BTreeMap::new(), HashMap::new(), Tally::default());
    let mut unread = lines.iter().copied();
    loop {
        let interrupted = interrupt.load(Ordering::Relaxed);
        if interrupted {
            // Cancelled lines end at once, which frees the finished results that wait behind them.
            running.values_mut().for_each(|ticket| *ticket = None);
        }
        // Twice the batch, so that a free place is filled in the very next pass.
        while !interrupted
            && running.len() < command.model.batch.get().saturating_mul(2)
            && let Some((line, text)) = unread.next()
        {
            let mut record = Record { line, id: lines::id(text), outcome: None, seed: None };
            let listener = sender.clone();
            let listener = move |event| {
                if let Event::Done(result) = event {
                    let _ = listener.send((line, result.map_err(Failure::from)));
                }
            };
            let ticket = reader.request(line, text).and_then(|(request, seed)| {
                record.seed = seed;
                Ok(generator.submit(request, listener)?)
            });
            running.insert(line, ticket.map_err(|failure| sender.send((line, Err(failure)))).ok());
            records.insert(line, record);
        }
        if running.is_empty() {
            break;
        }
        let Ok((line, result)) = results.recv_timeout(PATIENCE) else { continue };
        running.remove(&line);
        let outcome = tally.count(line, result, !command.unconstrained);
        records.get_mut(&line).expect("it waits for its outcome").outcome = Some(outcome);
        bar.inc(1);
        while let Some(first) = records.first_entry().filter(|first| first.get().outcome.is_some())
        {
            let record = serde_json::to_string(&first.remove()).expect("a record is plain JSON");
            bar.suspend(|| writeln!(std::io::stdout(), "{record}")).map_err(Failure::output)?;
        }
    }
    drop(bar);

    let (Tally { tokens, shortened, failed, worst }, time) = (tally, start.elapsed().as_secs_f64());
    anstream::eprintln!(
        "{} prompts, {failed} failed, {shortened} shortened; \
         {tokens} output tokens in {time:.3} s ({:.0} a second)",
        lines.len() - unread.len(),
        tokens as f64 / time
    );
    match unread.next() {
        Some((line, _)) => Err(Failure::Other(format!("interrupted before line {line}"))),
        None => worst.map_or(Ok(()), Err),
    }
}
