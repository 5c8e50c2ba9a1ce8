//! Times steps under token budgets that end ever nearer to the end of the document.

use anyhow::Result;
use maskwright::{Grammar, Matcher};
use maskwright_benches::{Model, data};
use maskwright_measure::{
    Case, Engine, EngineError, Maskwright, Nanos, Summary, Table, Timings, measure,
};

const SCHEMAS: usize = 500;
/// Each time is the shortest of this many runs, each with a new compiler.
const RUNS: usize = 3;
/// The tokens that a budget has beyond those of the document.
const SPARES: [Option<usize>; 5] = [None, Some(4000), Some(1000), Some(300), Some(100)];

struct Budgeted<'a> {
    engine: &'a Maskwright,
    tokens: Option<usize>,
}

impl Engine for Budgeted<'_> {
    type Grammar = Grammar;
    type Sequence<'g> = Matcher;

    fn compile(&self, schema: &str) -> Result<Grammar, EngineError> {
        self.engine.compile(schema)
    }

    fn start(&self, grammar: &Grammar) -> Matcher {
        let mut matcher = grammar.matcher();
        if let Some(tokens) = self.tokens {
            matcher.set_budget(tokens).expect("the document fits");
        }
        matcher
    }

    fn fill_mask(&self, matcher: &mut Matcher, row: &mut [u32]) -> Result<(), EngineError> {
        self.engine.fill_mask(matcher, row)
    }

    fn accept(&self, matcher: &mut Matcher, token: u32) -> Result<(), EngineError> {
        self.engine.accept(matcher, token)
    }

    fn is_accepting(&self, matcher: &mut Matcher) -> bool {
        matcher.is_accepting()
    }
}

/// The timings of each case that the budget leaves whole.
fn run(model: &Model, cases: &[Case], spare: Option<usize>) -> Vec<Option<Timings>> {
    let engine = Maskwright::new(model.vocabulary.clone());
    let mut row = engine.row();
    let time = |case: &Case| {
        let tokens = spare.map(|spare| case.steps() + spare);
        measure(&Budgeted { engine: &engine, tokens }, case, &mut row).ok()
    };
    cases.iter().map(time).collect()
}

fn main() -> Result<()> {
    let model = Model::named("llama3")?;
    let mut cases = model.sample(&data()?.maskbench(), SCHEMAS, 0)?;
    for case in &mut cases {
        case.valid.truncate(1);
        case.invalid.clear();
    }
    let mut passes = run(&model, &cases, None).into_iter();
    cases.retain(|case| passes.next().flatten().is_some() && case.steps() > 0);

    // The budgets take turns, so that a slow spell of the machine strikes all alike.
    let mut fastest = SPARES.map(|spare| run(&model, &cases, spare));
    for _ in 1..RUNS {
        for (kept, spare) in fastest.iter_mut().zip(SPARES) {
            for (kept, new) in kept.iter_mut().zip(run(&model, &cases, spare)) {
                if let (Some(kept), Some(new)) = (kept, new) {
                    kept.keep_fastest(&new);
                }
            }
        }
    }
    let mut table = Table::new([
        "Spare tokens",
        "Documents",
        "First mask, p50",
        "Step, mean",
        "Step, p99",
        "Warm step",
    ]);
    for (spare, timings) in SPARES.into_iter().zip(fastest) {
        let timings: Vec<Timings> = timings.into_iter().flatten().collect();
        let first = Summary::of(timings.iter().map(|case| case.first_mask));
        let steps = Summary::of(timings.iter().flat_map(|case| &case.steps).copied());
        let warm = Summary::of(timings.iter().flat_map(|case| &case.warm_steps).copied());
        let times = [first.p50.into(), Nanos(steps.mean), steps.p99.into(), Nanos(warm.mean)];
        let names = [
            spare.map_or("no budget".into(), |spare| spare.to_string()),
            timings.len().to_string(),
        ];
        table.row(names.into_iter().chain(times.iter().map(Nanos::to_string)));
    }
    print!("{table}");
    Ok(())
}
