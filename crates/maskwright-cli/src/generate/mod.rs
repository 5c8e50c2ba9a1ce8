//! `maskwright generate`: its flags, and the answer to a single prompt.

mod batch;
mod lines;

use std::hash::{BuildHasher, RandomState};
use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Instant;

use maskwright::{Compiler, ExtraKeys, Grammar, Options};
use maskwright_runtime::{
    Completion, Drafts, Event, Finish, Generator, Message, Request, Sampler, Tokenizer, Usage,
};

use crate::failure::Failure;
use crate::model::ModelFlags;
use crate::schema::{EngineFlags, Schema, one_of};
use crate::text;

const EXIT_CODES: &str = "Exit codes: 0 done; 2 bad input or a refused schema; \
    3 the token limit shortened an answer, which is still valid; 1 anything else.";

/// The arguments of `generate`.
#[derive(clap::Args)]
#[command(after_help = EXIT_CODES)]
pub struct Generate {
    /// What to ask the model [default: standard input]
    #[arg(conflicts_with = "input")]
    prompt: Option<String>,
    /// The JSON Schema that the answer must obey: a JSON or YAML file, or the JSON itself
    #[arg(long, value_name = "FILE", required_unless_present = "input")]
    schema: Option<PathBuf>,
    /// Answer each prompt of a JSON Lines file or a JSON array (- for standard input), several at a time
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// The most tokens in an answer; the JSON is closed within them
    #[arg(long, default_value_t = 1024)]
    max_tokens: usize,
    /// 0 always takes the likeliest token
    #[arg(long, default_value_t = 0.0, allow_negative_numbers = true)]
    temperature: f32,
    /// Makes a run with a temperature repeatable [default: random]
    #[arg(long)]
    seed: Option<u64>,
    /// Draw from this many of the likeliest tokens; 0 is all
    #[arg(long, default_value_t = 0)]
    top_k: usize,
    /// Draw from the likeliest tokens that make up this probability
    #[arg(long, default_value_t = 1.0)]
    top_p: f32,
    /// Draw from the tokens that are at least this share as likely as the likeliest
    #[arg(long, default_value_t = 0.0)]
    min_p: f32,
    /// Which guesses each pass checks ahead; this changes the speed, not the answer
    #[arg(long, default_value = "all", value_parser = one_of(&[
        ("all", Drafts::All),
        ("layout", Drafts::Layout),
        ("off", Drafts::Off),
    ]))]
    drafts: Drafts,
    /// Show the model the schema but do not enforce it, for comparison
    #[arg(long)]
    unconstrained: bool,
    /// Print the message that the model would be sent, and stop
    #[arg(long, conflicts_with = "input")]
    print_message: bool,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    engine: EngineFlags,
}

/// What may differ from one prompt to the next.
struct Task<'a> {
    prompt: &'a str,
    schema: &'a str,
    grammar: Grammar,
    max_tokens: usize,
    temperature: f32,
    seed: Option<u64>,
}

impl Generate {
    /// Runs the command.
    pub fn run(&self) -> Result<(), Failure> {
        let prompts = self.input.as_deref().or(self.prompt.is_none().then_some(Path::new("-")));
        if [prompts, self.schema.as_deref()].iter().all(|path| path.is_some_and(text::is_stdin)) {
            return Err(Failure::Input("standard input cannot hold both schema and prompt".into()));
        }
        self.sampler(self.temperature)?;
        let options = self.engine.options(Options::default().extra_keys(ExtraKeys::Avoid))?;
        let schema = self.schema.as_deref().map(Schema::read).transpose()?;
        match (&self.input, schema) {
            (Some(input), schema) => batch::run(self, input, schema, options),
            (None, schema) => self.answer(&schema.expect("clap requires a schema"), &options),
        }
    }

    fn sampler(&self, temperature: f32) -> Result<Sampler, Failure> {
        let sampler = Sampler::greedy().top_k(self.top_k).temperature(temperature);
        let sampler = sampler.and_then(|sampler| sampler.top_p(self.top_p)?.min_p(self.min_p));
        sampler.map_err(|error| Failure::Input(error.to_string()))
    }

    /// The request for `task`, and its seed if that plays a part.
    fn request(
        &self,
        task: Task,
        tokenizer: &Tokenizer,
    ) -> Result<(Request, Option<u64>), Failure> {
        // Small enough to survive any JSON parser.
        let seed = task.seed.unwrap_or_else(|| RandomState::new().hash_one(()) >> 32);
        let sampler = self.sampler(task.temperature)?.seed(seed);
        let prompt = tokenizer.chat(&[message(task.schema, task.prompt)?])?;
        let request = Request {
            max_tokens: task.max_tokens,
            sampler,
            drafts: self.drafts,
            ..Request::new(prompt, (!self.unconstrained).then_some(task.grammar))
        };
        Ok((request, (!sampler.is_greedy()).then_some(seed)))
    }

    fn answer(&self, schema: &Schema, options: &Options) -> Result<(), Failure> {
        let prompt = match self.prompt.as_deref() {
            None if std::io::stdin().is_terminal() => String::new(),
            None | Some("-") => text::read(Path::new("-"))?,
            Some(prompt) => prompt.into(),
        };
        let shown = message(&schema.text, &prompt)?;
        if self.print_message {
            return writeln!(std::io::stdout(), "{}", shown.content).map_err(Failure::output);
        }

        let start = Instant::now();
        let checkpoint = self.model.open()?;
        let compiler = Compiler::new(checkpoint.tokenizer().json_vocabulary()?);
        let compiling = Instant::now();
        let grammar = schema.compile(&compiler, options)?;
        let compile_time = compiling.elapsed();
        let Self { max_tokens, temperature, seed, .. } = *self;
        let task =
            Task { prompt: &prompt, schema: &schema.text, grammar, max_tokens, temperature, seed };
        let (request, seed) = self.request(task, checkpoint.tokenizer())?;
        let generator = self.model.start(checkpoint)?;
        let load_time = start.elapsed() - compile_time;

        let Completion { finish, usage, .. } = stream(&generator, request)?;
        let Usage { prompt_tokens, output_tokens, passes, prompt_time, output_time, .. } = usage;
        let seed = seed.map_or(String::new(), |seed| format!("; seed {seed}"));
        anstream::eprintln!(
            "model {load_time:.2?}; schema {compile_time:.1?}; \
             prompt {prompt_tokens} tokens in {prompt_time:.1?}; \
             output {output_tokens} tokens in {output_time:.1?} and {passes} passes{seed}"
        );
        match finish {
            Finish::Stop => Ok(()),
            Finish::Length => Err(Failure::length()),
        }
    }
}

/// The same message however the prompt's lines end.
fn message(schema: &str, prompt: &str) -> Result<Message, Failure> {
    match prompt.replace("\r\n", "\n").trim() {
        "" => Err(Failure::Input("the prompt is empty".into())),
        prompt => Ok(Message::with_schema(schema, prompt)),
    }
}

/// Prints the answer as it is written.
fn stream(generator: &Generator, request: Request) -> Result<Completion, Failure> {
    let (sender, events) = mpsc::channel();
    let _ticket = generator.submit(request, move |event| drop(sender.send(event)))?;
    let mut stdout = std::io::stdout().lock();
    let mut print = |text: &str| {
        stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()).map_err(Failure::output)
    };
    loop {
        match events.recv().expect("every request reports its end") {
            Event::Token { text, .. } => print(&text)?,
            Event::Done(result) => return print("\n").and(result.map_err(Failure::from)),
        }
    }
}
