//! The `maskwright` command: parses the arguments, and turns each outcome into an exit code.

mod bench;
mod check;
mod document;
mod failure;
mod generate;
mod model;
mod probe;
mod sample;
mod schema;
mod serve;
mod text;
mod tokenizer;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// Makes a language model's output obey a JSON Schema.
#[derive(Parser)]
#[command(name = "maskwright", version)]
enum Command {
    /// Have a local model answer a prompt with JSON that is valid under a schema.
    Generate(Box<generate::Generate>),
    /// Serve a local model through an OpenAI-compatible API that enforces schemas and tools.
    Serve(Box<serve::Serve>),
    /// Say whether schemas compile, and warn of what may not do what you mean.
    Check(check::Check),
    /// Print random documents that are valid under a schema, with no model.
    Sample(sample::Sample),
    /// Find out which constraints an OpenAI-compatible endpoint really enforces.
    Probe(Box<probe::Probe>),
    /// Time compiling and masking on your own schemas.
    Bench(bench::Bench),
    /// Print a script that completes this command's arguments in a shell.
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Generate(command) => command.run(),
        Command::Serve(command) => command.run(),
        Command::Check(command) => command.run(),
        Command::Sample(command) => command.run(),
        Command::Probe(command) => command.run(),
        Command::Bench(command) => command.run(),
        Command::Completions { shell } => {
            // Written to memory first, because `generate` panics on a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "maskwright", &mut script);
            std::io::stdout().write_all(&script).map_err(failure::Failure::output)
        }
    };
    outcome.map_or_else(|failure| failure.report(), |()| ExitCode::SUCCESS)
}
