//! Compiles schemas for one vocabulary.

use std::fmt;
use std::sync::{Arc, Mutex};

use crate::compose::{Builder, Rule};
use crate::error::{CompileError, Limit, Warning};
use crate::intern::lock;
use crate::machine::{Machine, Style};
use crate::mask::{Automaton, Sets};
use crate::matcher::{Matcher, Shared};
use crate::meter::Refusal;
use crate::options::{ExtraKeys, Options, Spelling};
use crate::pattern::Patterns;
use crate::spares::Spares;
use crate::vocabulary::Vocabulary;

/// About how many steps of an automaton a compilation spends on its patterns ahead of need, and a
/// new compiler on each of the formats that most schemas use.
const WARMING: usize = 500_000;
const FORMAT_WARMING: usize = 14_000_000;
const COMMON_FORMATS: [&str; 10] = [
    "date-time",
    "date",
    "time",
    "email",
    "hostname",
    "uri",
    "uri-reference",
    "uuid",
    "ipv4",
    "ipv6",
];

/// Compiles schemas into grammars, and owns the bounded caches that they share. Keep one for each
/// vocabulary; clones share it.
#[derive(Clone)]
pub struct Compiler {
    sets: Arc<Sets>,
    patterns: Arc<Patterns>,
    spares: Arc<Spares>,
}

impl Compiler {
    /// How many bytes the shared caches of a [`new`](Self::new) compiler may grow by.
    pub const CACHE_BYTES: usize = 128 << 20;

    /// A compiler for `vocabulary`.
    pub fn new(vocabulary: Vocabulary) -> Self {
        Self::with_cache_bytes(vocabulary, Self::CACHE_BYTES)
    }

    /// A compiler whose shared caches grow by at most about `bytes`. Masks are the same with any
    /// amount; with less, more is worked out again.
    pub fn with_cache_bytes(vocabulary: Vocabulary, bytes: usize) -> Self {
        let (mut sets, mut patterns) = (Sets::new(vocabulary), Arc::new(Patterns::default()));
        for format in COMMON_FORMATS {
            let rule = Rule::json_schema(format!(r#"{{"format": "{format}"}}"#));
            if let Ok(built) =
                Builder::build(&rule, &sets.vocabulary, &Options::default(), &patterns)
            {
                sets.warm(&built.languages, FORMAT_WARMING);
            }
        }
        let eighth = bytes / 8;
        sets.pin(6 * eighth);
        Arc::get_mut(&mut patterns).expect("no grammar is left").pin(eighth);
        Self { sets: Arc::new(sets), patterns, spares: Arc::new(Spares::new(eighth)) }
    }

    /// The vocabulary that masks are over.
    pub fn vocabulary(&self) -> &Vocabulary {
        &self.sets.vocabulary
    }

    /// Roughly the memory that the shared caches have grown by.
    pub fn memory_bytes(&self) -> usize {
        self.sets.bytes() + self.patterns.bytes() + self.spares.bytes()
    }

    /// Compiles the text of a JSON Schema.
    ///
    /// # Errors
    ///
    /// If the schema is malformed, has no value, cannot be enforced exactly or is past a limit.
    pub fn json_schema(&self, schema: &str, options: &Options) -> Result<Grammar, CompileError> {
        // A text past the limit is refused without being copied.
        if schema.len() > options.limits.schema_bytes {
            return Err(Refusal::Limit(Limit::SchemaBytes).at("#".into(), &options.limits));
        }
        self.compose(&Rule::json_schema(schema), options)
    }

    /// Compiles an ECMA-262 pattern that the whole output must match, as raw text.
    ///
    /// # Errors
    ///
    /// If the pattern is malformed, matches nothing, is not regular or is past a limit.
    pub fn regex(&self, pattern: &str, options: &Options) -> Result<Grammar, CompileError> {
        self.compose(&Rule::regex(pattern), options)
    }

    /// Compiles a list of texts, one of which is the whole output.
    ///
    /// # Errors
    ///
    /// If the list is empty or past a limit.
    pub fn choice(
        &self,
        choices: &[impl AsRef<str>],
        options: &Options,
    ) -> Result<Grammar, CompileError> {
        self.compose(&Rule::choice(choices.iter().map(AsRef::as_ref)), options)
    }

    /// Compiles a rule. The options hold for each schema in it.
    ///
    /// # Errors
    ///
    /// If any part of the rule is refused.
    pub fn compose(&self, rule: &Rule, options: &Options) -> Result<Grammar, CompileError> {
        match self.compile(rule, options) {
            Ok((shared, warnings)) => {
                let (compiler, shared) = (self.clone(), Mutex::new(Arc::new(shared)));
                Ok(Grammar(Arc::new(Compiled {
                    compiler,
                    rule: rule.clone(),
                    options: options.clone(),
                    warnings,
                    shared,
                })))
            }
            // Validity may need the keys that were to be avoided.
            Err(CompileError::Unsatisfiable { .. } | CompileError::Unsupported { .. })
                if options.extra_keys == ExtraKeys::Avoid =>
            {
                self.compose(rule, &options.clone().extra_keys(ExtraKeys::Allow))
            }
            Err(error) => Err(error),
        }
    }

    fn compile(
        &self,
        rule: &Rule,
        options: &Options,
    ) -> Result<(Shared, Vec<Warning>), CompileError> {
        let Builder { shapes, graph, mut languages, warnings, .. } =
            Builder::build(rule, self.vocabulary(), options, &self.patterns)?;
        languages.iter_mut().for_each(|(_, is_key)| *is_key &= options.spelling == Spelling::Plain);
        self.sets.warm(&languages, WARMING);
        let tables = self.sets.tables();
        let reach = tables.outside.reach;
        let style = Style {
            whitespace: options.whitespace,
            spelling: options.spelling,
            escapes: tables.escapes.clone(),
            leading_space: self.vocabulary().strips_leading_space(),
            members: reach.commas + 3,
            before_quote: tables.before_quote,
            digits: if reach.exponents { u32::MAX / 2 } else { reach.digits },
        };
        let machine = Machine::new(shapes, graph, style)
            .map_err(|refusal| refusal.at("#".into(), &options.limits))?;
        let automaton = Automaton::new(machine, self.sets.clone(), options.limits);
        Ok((
            Shared { automaton, estimates: Default::default(), spares: self.spares.clone() },
            warnings,
        ))
    }
}

/// A compiled schema. Clones are cheap, and share the masks that any of their matchers has met.
#[derive(Clone)]
pub struct Grammar(Arc<Compiled>);

struct Compiled {
    compiler: Compiler,
    rule: Rule,
    options: Options,
    warnings: Vec<Warning>,
    shared: Mutex<Arc<Shared>>,
}

impl Grammar {
    /// A matcher at the start of a document.
    pub fn matcher(&self) -> Matcher {
        let Compiled { compiler, rule, options, shared, .. } = &*self.0;
        let mut shared = lock(shared);
        // Matchers that are under way keep the full one alive until they are done.
        if shared.automaton.is_full()
            && let Ok((fresh, _)) = compiler.compile(rule, options)
        {
            *shared = Arc::new(fresh);
        }
        Matcher::new(shared.clone())
    }

    /// What was read as an annotation and so constrains nothing.
    pub fn warnings(&self) -> &[Warning] {
        &self.0.warnings
    }

    /// Roughly the memory that the grammar holds, apart from what it shares through the compiler.
    pub fn memory_bytes(&self) -> usize {
        self.0.rule.bytes() + lock(&self.0.shared).automaton.machine.bytes()
    }
}

impl fmt::Debug for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compiler").field("vocabulary", self.vocabulary()).finish_non_exhaustive()
    }
}

impl fmt::Debug for Grammar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Grammar").field("warnings", &self.warnings()).finish_non_exhaustive()
    }
}
