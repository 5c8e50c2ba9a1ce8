//! At every step of seeded walks, each form of the mask equals trying every token.

use anyhow::{Context, Result, ensure};
use maskwright::{Matcher, Vocabulary};
use maskwright_tests::corpus::{Case, read_cases, sample};
use maskwright_tests::data::Data;
use maskwright_tests::harness::{Harness, allows};
use maskwright_tests::sets::{hard_cases_path, parallel};
use maskwright_tests::setup::Setup;
use maskwright_tests::walk::{Hints, Walk};

use crate::random_schema::random_case;
use crate::vocabularies::{REAL, SYNTHETIC};

pub fn compare(vocabulary: &Vocabulary, matcher: &mut Matcher) -> Result<()> {
    // The row is padded and dirty, as a caller's may be.
    let mut row = vec![u32::MAX; vocabulary.mask_words() + 2];
    matcher.fill_mask(&mut row)?;
    ensure!(row.iter().any(|&word| word != 0), "the mask is empty");
    let mut expected = Vec::new();
    for token in 0..row.len() as u32 * 32 {
        let acceptable = (token as usize) < vocabulary.len() && matcher.validate(&[token])? == 1;
        let bytes = || vocabulary.token_bytes(token).unwrap_or_default().escape_ascii();
        ensure!(
            allows(&row, token) == acceptable,
            "token {token} `{}` should be {acceptable}",
            bytes()
        );
        expected.extend(acceptable.then_some(token));
    }

    let view = matcher.mask()?;
    let mut listed: Vec<_> = view.iter().collect();
    listed.sort_unstable();
    ensure!(listed == expected && view.count() == expected.len(), "the view differs from the row");
    let base = |token: &u32| view.base().is_some_and(|base| allows(base.words(), *token));
    ensure!(!view.added().iter().any(base), "the view adds a token that its base has");
    Ok(())
}

/// Takes `walks` walks of up to `steps` steps on one grammar, so that later ones meet memoised masks.
/// Returns the number of masks compared.
fn walk(harness: &Harness, case: &Case, setup: &Setup, walks: u64, steps: usize) -> Result<usize> {
    let Ok(grammar) = harness.compiler.json_schema(&case.schema, &setup.options()) else {
        return Ok(0);
    };
    let hints = Hints::new(case);
    let mut compared = 0;
    for seed in 0..walks {
        let mut walk = Walk::new(harness, &grammar, &hints, case.seed(seed));
        let mut run = || {
            walk.follow_an_example()?;
            for _ in 0..steps {
                if walk.matcher.is_finished() {
                    break;
                }
                compare(harness.vocabulary(), &mut walk.matcher)?;
                compared += 1;
                walk.step()?;
            }
            anyhow::Ok(())
        };
        run().with_context(|| {
            let text = String::from_utf8_lossy(&walk.text);
            format!("{} {:.600}\n  with {setup}\n  after {text:?}", case.name, case.schema)
        })?;
    }
    Ok(compared)
}

/// Runs each case under `setups` of the combinations of options, taken in rotation.
fn assert_equal(harness: &Harness, cases: &[Case], setups: usize, walks: u64, steps: usize) {
    let combinations = Setup::combinations();
    // A stride that shares no factor with 48 reaches every combination.
    let rotation = combinations.iter().cycle().step_by(11);
    let runs: Vec<_> = cases.iter().flat_map(|case| vec![case; setups]).zip(rotation).collect();
    let results = parallel(&runs, |(case, setup)| walk(harness, case, setup, walks, steps));
    let errors: Vec<_> =
        results.iter().filter_map(|r| Some(format!("{:#}", r.as_ref().err()?))).collect();
    assert!(
        errors.is_empty(),
        "{} runs differ:\n{}",
        errors.len(),
        errors[..errors.len().min(8)].join("\n")
    );
    assert!(results.iter().flatten().sum::<usize>() > runs.len(), "too few masks were compared");
}

#[test]
fn hard_cases_under_all_options() {
    assert_equal(&SYNTHETIC, &read_cases(&hard_cases_path()).unwrap(), 48, 1, 30);
}

#[test]
fn random_schemas() {
    let cases: Vec<_> = (0..600).map(random_case).collect();
    assert_equal(&SYNTHETIC, &cases, 1, 4, 30);
}

#[test]
fn real_schemas() {
    let Some(data) = Data::from_env() else { return };
    assert_equal(&SYNTHETIC, &sample(read_cases(&data.maskbench()).unwrap(), 300, 1), 1, 3, 40);
}

#[test]
fn real_vocabularies() {
    let mut cases = read_cases(&hard_cases_path()).unwrap();
    cases.extend((0..7).map(random_case));
    for (_, harness) in REAL.iter() {
        assert_equal(harness, &cases, 1, 1, 8);
    }
}

/// Only a large vocabulary reaches the class bitsets.
#[test]
fn wide_patterns_on_a_real_vocabulary() {
    let Some((_, harness)) = REAL.first() else { return };
    let cases = [
        (r#""pattern": "^[0-9A-Za-z]{6}-[a-z]+$""#, "Hello1-world"),
        (r#""pattern": "^(?:\\S+\\s+){0,2}\\S+$", "maxLength": 14"#, "one two\\nthree"),
        (r#""pattern": "^[A-Z][a-z]*$", "minLength": 9, "maxLength": 9"#, "Wonderful"),
        (r#""pattern": "^\\p{L}+( .*)?$", "minLength": 6"#, "Ålesund 晴れ"),
        (r#""pattern": "needle""#, "a needle"),
        (r#""format": "email""#, "first.last@example.org"),
    ];
    for (keywords, text) in cases {
        along(harness, &format!(r#"{{"type": "string", {keywords}}}"#), &format!("\"{text}\""));
    }
}

/// Each text passes states that share a memoised mask, or that a shortcut judges.
#[test]
fn numbers_and_repeats_along_chosen_texts() {
    let cases = [
        (r#""items": {"multipleOf": 0.01}"#, "[12.5,3.14,7.100,1.10000000000000000000]"),
        (r#""items": {"multipleOf": 0.001, "maximum": 12.345}"#, "[3.25,12.25,12.344,0.001]"),
        (r#""items": {"minimum": -180, "exclusiveMaximum": 180}"#, "[17.25,179.99,-180.0]"),
        (r#""items": {"anyOf": [{"multipleOf": 0.1}, {"multipleOf": 0.025}]}"#, "[1.2,1.225]"),
        (
            r#""uniqueItems": true, "items": {"enum": ["a", "ab", "é", "è"]}"#,
            r#"["ab","é","a","è"]"#,
        ),
        (r#""uniqueItems": true, "items": {"maxLength": 2}"#, r#"["é晴","é\n","é曇",10,1]"#),
        (r#""propertyNames": {"maxLength": 2}"#, r#"{"é晴":1,"é曇":2,"é":3}"#),
    ];
    for harness in [&*SYNTHETIC].into_iter().chain(REAL.first().map(|real| &real.1)) {
        for (keywords, text) in cases {
            along(harness, &format!("{{{keywords}}}"), text);
        }
    }
}

fn along(harness: &Harness, schema: &str, text: &str) {
    let grammar = harness.compiler.json_schema(schema, &Setup::default().options()).unwrap();
    let mut matcher = grammar.matcher();
    for &token in harness.encode(text).unwrap().iter() {
        compare(harness.vocabulary(), &mut matcher)
            .unwrap_or_else(|error| panic!("{schema}: {error}"));
        matcher.accept(token).unwrap();
    }
}
