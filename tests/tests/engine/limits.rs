//! Each hostile schema works or is refused by name, on a thread with a 2 MB stack.

use maskwright::{CompileError, Limit, Limits, Options};
use maskwright_tests::harness::Fed;
use maskwright_tests::hostile::{self, Fate, Hostile};

use crate::vocabularies::SYNTHETIC;

fn fault(Hostile { schema, fate, .. }: &Hostile) -> Option<String> {
    match (SYNTHETIC.compiler.json_schema(&schema(), &Options::default()), fate) {
        (Err(error), Fate::Refused(words)) if error.to_string().contains(words) => None,
        (Err(error), _) => Some(format!("{:.200}", error.to_string())),
        (Ok(_), Fate::Refused(_)) => Some("it compiled".into()),
        (Ok(grammar), &Fate::Works(valid, invalid)) => {
            let mut texts = valid.map(|text| (text, true)).into_iter().chain([(invalid, false)]);
            texts.find_map(|(text, valid)| match SYNTHETIC.feed(&grammar, text) {
                Ok(fed) if (fed == Fed::Accepted) == valid => None,
                other => Some(format!("{text} gave {other:?}")),
            })
        }
    }
}

#[test]
fn hostile_schemas_work_or_are_refused_on_a_small_stack() {
    let mut faults = Vec::new();
    for hostile in hostile::all() {
        // An overflow aborts the process with the thread's name.
        let thread = std::thread::Builder::new().name(hostile.name.into()).stack_size(2 << 20);
        let run = move || fault(&hostile).map(|fault| format!("{}: {fault}", hostile.name));
        faults.extend(thread.spawn(run).unwrap().join().unwrap());
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_lowered_limit_is_named_with_its_value() {
    let schema = r#"{"items": {"items": {"pattern": "^(lowered|limits)$"}}}"#;
    for limit in [Limit::SchemaBytes, Limit::SchemaDepth, Limit::PatternStates, Limit::Work] {
        let mut limits = Limits::default();
        *match limit {
            Limit::SchemaBytes => &mut limits.schema_bytes,
            Limit::SchemaDepth => &mut limits.schema_depth,
            Limit::PatternStates => &mut limits.pattern_states,
            _ => &mut limits.work,
        } = 2;
        let error =
            SYNTHETIC.compiler.json_schema(schema, &Options::default().limits(limits)).unwrap_err();
        assert!(
            matches!(error, CompileError::Limit { limit: named, value: 2, .. } if named == limit),
            "{error}"
        );
    }
}

#[test]
fn the_shared_caches_keep_to_their_size_and_change_no_mask() {
    const BYTES: usize = 100_000;
    let small = maskwright::Compiler::with_cache_bytes(SYNTHETIC.vocabulary().clone(), BYTES);
    for n in 0..200 {
        let schema = format!(r#"{{"type": "string", "pattern": "^[a-z]+{n}(ab|c)*$"}}"#);
        let [ours, theirs] = [&small, &SYNTHETIC.compiler].map(|compiler| {
            let mut matcher = compiler.json_schema(&schema, &Options::default()).unwrap().matcher();
            matcher.accept(SYNTHETIC.encode("\"").unwrap()[0]).unwrap();
            let mut row = vec![0; compiler.vocabulary().mask_words()];
            matcher.fill_mask(&mut row).map(|()| row)
        });
        assert_eq!(ours, theirs);
        assert!(small.memory_bytes() <= BYTES);
    }
}
