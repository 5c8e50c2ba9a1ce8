//! `maskwright check`: whether a schema compiles, and what in it may not do what its author means.

mod against;
mod finding;
mod ignored;
mod objects;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use finding::{Finding, Severity};
use maskwright::{Compiler, MatchError, Options};
use serde::Serialize;

use crate::document::Source;
use crate::failure::Failure;
use crate::probe::Report;
use crate::schema::{self, EngineFlags, Schema, keywords};
use crate::tokenizer::{self, TokenizerFile};

const EXIT_CODES: &str = "Exit codes: 0 every schema compiles; 2 one does not, or cannot be read; \
    1 there are warnings, under --deny-warnings.";

/// The arguments of `check`.
#[derive(clap::Args)]
#[command(after_help = EXIT_CODES)]
pub struct Check {
    /// Schemas as JSON or YAML, bare or inside requests or tools (- for standard input)
    #[arg(required = true)]
    schemas: Vec<PathBuf>,
    #[arg(long, help = format!("Give the fewest tokens that a document needs. {}", tokenizer::HELP))]
    tokenizer: Option<String>,
    /// List what an endpoint would ignore or reject, from the output of `probe --json`
    #[arg(long, value_name = "REPORT")]
    against: Option<PathBuf>,
    /// Fail if there is a warning
    #[arg(long)]
    deny_warnings: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    engine: EngineFlags,
}

/// What was found in one schema, or in a file whose schemas could not be read.
#[derive(Serialize)]
struct Checked {
    name: String,
    compiles: bool,
    /// The tokens of the shortest document that can be found, with the stop token.
    min_tokens: Option<usize>,
    findings: Vec<Finding>,
    #[serde(skip)]
    source: Rc<Source>,
}

impl Checked {
    fn unreadable(source: Rc<Source>, finding: Finding) -> Self {
        let (name, findings) = (source.name.clone(), vec![finding]);
        Self { name, compiles: false, min_tokens: None, findings, source }
    }

    fn warnings(&self) -> usize {
        self.findings.iter().filter(|finding| finding.severity == Severity::Warning).count()
    }

    fn print(&self, out: &mut impl Write) -> std::io::Result<()> {
        for finding in &self.findings {
            writeln!(out, "{}\n", finding.render(&self.source))?;
        }
        let verdict = if self.compiles { "compiles" } else { "does not compile" };
        let warnings = match self.warnings() {
            0 => String::new(),
            1 => ", with 1 warning".into(),
            many => format!(", with {many} warnings"),
        };
        let tokens = self.min_tokens.map(|tokens| format!("; needs at least {tokens} tokens"));
        writeln!(out, "{}: {verdict}{warnings}{}", self.name, tokens.unwrap_or_default())
    }
}

struct Checker {
    compiler: Compiler,
    counts_tokens: bool,
    options: Options,
    report: Option<Report>,
}

impl Check {
    /// Runs the command.
    pub fn run(&self) -> Result<(), Failure> {
        let options = self.engine.options(Options::default())?;
        let report = self.against.as_deref().map(Report::read).transpose()?;
        let compiler = match self.tokenizer.as_deref().map(TokenizerFile::open).transpose()? {
            Some(file) => Compiler::new(file.vocabulary(file.stop_token())?),
            None => schema::byte_compiler(),
        };
        let checker =
            Checker { compiler, counts_tokens: self.tokenizer.is_some(), options, report };
        let all: Vec<_> = self.schemas.iter().flat_map(|path| checker.file(path)).collect();

        let mut stdout = anstream::stdout().lock();
        match self.json {
            true => writeln!(stdout, "{:#}", serde_json::json!({ "schemas": all })),
            false => all.iter().try_for_each(|checked| checked.print(&mut stdout)),
        }
        .map_err(Failure::output)?;

        match all.iter().filter(|checked| !checked.compiles).count() {
            0 if self.deny_warnings && all.iter().any(|checked| checked.warnings() > 0) => {
                Err(Failure::Other("there are warnings, and --deny-warnings is given".into()))
            }
            0 => Ok(()),
            failed => Err(Failure::Input(format!("{failed} of {} did not compile", all.len()))),
        }
    }
}

impl Checker {
    fn file(&self, path: &Path) -> Vec<Checked> {
        match schema::open(path) {
            Ok((source, chosen)) => match Schema::all_in(&source, chosen) {
                Ok(schemas) => schemas.into_iter().map(|schema| self.schema(schema)).collect(),
                Err(fault) => {
                    let finding = Finding::error("unreadable", &source, fault);
                    vec![Checked::unreadable(source, finding)]
                }
            },
            Err(failure) => {
                let source = Source::new(crate::text::name(path), "");
                vec![Checked::unreadable(source.into(), Finding::placeless(&failure))]
            }
        }
    }

    fn schema(&self, schema: Schema) -> Checked {
        let subschemas = keywords::subschemas(&schema.root);
        let mut findings = objects::findings(&schema, &subschemas);
        findings.extend(ignored::misplaced(&schema, &subschemas));
        if let Some(report) = &self.report {
            findings.extend(against::findings(&schema, &subschemas, report));
        }
        let compiled = self.compiler.json_schema(&schema.text, &self.options);
        let mut min_tokens = None;
        match &compiled {
            Err(error) => {
                let (fault, pointer) = schema::refusal(&schema, error);
                let finding = Finding::error("refused", &schema.source, fault);
                findings.push(Finding { pointer: Some(pointer), ..finding });
            }
            Ok(grammar) => {
                findings
                    .extend(grammar.warnings().iter().flat_map(|w| ignored::explain(&schema, w)));
                findings.extend(ignored::unwritable(&schema, &self.options));
                if self.counts_tokens {
                    match grammar.matcher().set_budget(0) {
                        Err(MatchError::BudgetTooSmall { needed, .. }) => min_tokens = Some(needed),
                        Err(error) => {
                            let message = format!("the tokens cannot be counted: {error}");
                            findings.push(Finding::warning("uncounted", &schema, "#", message));
                        }
                        Ok(()) => unreachable!("a stop token does not fit a budget of none"),
                    }
                }
            }
        }
        findings.sort_by_key(|finding| (finding.severity, finding.line, finding.column));
        let Schema { name, source, .. } = schema;
        Checked { name, compiles: compiled.is_ok(), min_tokens, findings, source }
    }
}
