//! A token budget: it always closes, changes nothing while it is ample, and cuts free text first.

use anyhow::{Context, Result, ensure};
use maskwright::{Limit, Limits, MatchError, Matcher, Options};
use maskwright_tests::corpus::{Case, read_cases, sample};
use maskwright_tests::data::Data;
use maskwright_tests::harness::Harness;
use maskwright_tests::oracle::{Oracle, Verdict};
use maskwright_tests::sets::{hard_cases_path, parallel};
use maskwright_tests::setup::Setup;
use maskwright_tests::walk::{Hints, Walk};

use crate::brute_force::compare;
use crate::random_schema::{random_case, seeds};
use crate::vocabularies::{SYNTHETIC, all};

fn needed(matcher: &mut Matcher) -> usize {
    match matcher.set_budget(0) {
        Err(MatchError::BudgetTooSmall { needed, .. }) => needed,
        other => panic!("a budget of 0 gave {other:?}"),
    }
}

/// Walks under budgets of each of `spares` above the minimum. With `exact` set, also tries each
/// token at the first steps.
fn close(
    harness: &Harness,
    case: &Case,
    setup: &Setup,
    spares: &[usize],
    exact: bool,
) -> Result<()> {
    let Ok(grammar) = harness.compiler.json_schema(&case.schema, &setup.options()) else {
        return Ok(());
    };
    let (hints, oracle) = (Hints::new(case), Oracle::new(&case.schema, setup).ok());
    for &spare in spares {
        let mut walk = Walk::new(harness, &grammar, &hints, case.seed(spare as u64));
        let budget = needed(&mut walk.matcher) + spare;
        let mut run = || {
            walk.matcher.set_budget(budget)?;
            while !walk.matcher.is_finished() {
                ensure!(walk.tokens.len() < budget, "the budget ran out");
                if exact && walk.tokens.len() < 6 {
                    compare(harness.vocabulary(), &mut walk.matcher)?;
                }
                walk.step()?;
            }
            let verdict = oracle.as_ref().map(|oracle| oracle.judge(&walk.text));
            ensure!(!matches!(verdict, Some(Verdict::Invalid(_))), "{verdict:?}");
            Ok(())
        };
        run().with_context(|| {
            format!(
                "{} {:.500} with {setup} in {budget}: {}",
                case.name,
                case.schema,
                String::from_utf8_lossy(&walk.text)
            )
        })?;
    }
    Ok(())
}

/// At each step of a free walk, a budget that is one short of what the token needs must refuse it.
/// That is where a bound that is too low would take the budget for ample.
fn refuse(harness: &Harness, case: &Case, setup: &Setup) -> Result<()> {
    let Ok(grammar) = harness.compiler.json_schema(&case.schema, &setup.options()) else {
        return Ok(());
    };
    let hints = Hints::new(case);
    let mut walk = Walk::new(harness, &grammar, &hints, case.seed(0));
    walk.follow_an_example()?;
    for _ in 0..60 {
        let (mut before, token) = (walk.matcher.clone(), walk.step()?);
        if walk.matcher.is_finished() {
            break;
        }
        let after = needed(&mut walk.matcher);
        ensure!(
            before.set_budget(after).is_err()
                || before.ending()?.first() == Some(&token)
                || !before.fits_budget(token)?,
            "{} {:.500} with {setup}: {after} tokens must follow {}",
            case.name,
            case.schema,
            String::from_utf8_lossy(&walk.text)
        );
    }
    Ok(())
}

/// Runs `check` on each case, with options that its name decides.
fn assert_all(cases: &[Case], check: impl Fn(&Case, &Setup) -> Result<()> + Sync) {
    let setups = Setup::combinations();
    let results =
        parallel(cases, |case| check(case, &setups[case.seed(0) as usize % setups.len()]));
    let errors: Vec<_> =
        results.iter().filter_map(|result| Some(format!("{:#}", result.as_ref().err()?))).collect();
    assert!(
        errors.is_empty(),
        "{} failed:\n{}",
        errors.len(),
        errors[..errors.len().min(8)].join("\n")
    );
}

/// `MASKWRIGHT_BUDGET_SAMPLE` says how many.
fn real_cases() -> Option<Vec<Case>> {
    let count =
        std::env::var("MASKWRIGHT_BUDGET_SAMPLE").map_or(100, |count| count.parse().unwrap());
    Some(sample(read_cases(&Data::from_env()?.maskbench()).unwrap(), count, 5))
}

#[test]
fn budgeted_masks_equal_brute_force_and_close() {
    let mut cases = read_cases(&hard_cases_path()).unwrap();
    cases.extend((0..80).map(random_case));
    assert_all(&cases, |case, setup| close(&SYNTHETIC, case, setup, &[1, 7], true));
}

#[test]
fn no_token_is_allowed_that_leaves_too_few() {
    let mut cases = read_cases(&hard_cases_path()).unwrap();
    cases.extend(seeds().map(random_case).chain(real_cases().into_iter().flatten()));
    assert_all(&cases, |case, setup| refuse(&SYNTHETIC, case, setup));
}

#[test]
fn real_schemas_close_from_the_minimum_upward() {
    let Some(cases) = real_cases() else { return };
    let (_, llama) = all().nth(1).unwrap();
    assert_all(&cases, |case, setup| close(llama, case, setup, &[0, 3, 20, 100], false));
}

#[test]
fn an_ample_budget_changes_no_mask() {
    for case in read_cases(&hard_cases_path()).unwrap() {
        let grammar = SYNTHETIC.compiler.json_schema(&case.schema, &Options::default()).unwrap();
        for text in case.tests.iter().filter(|test| test.valid).map(|test| &test.text) {
            let tokens = SYNTHETIC.encode(text).unwrap();
            for spare in [400 + 20 * needed(&mut grammar.matcher()), 1 << 40] {
                let (mut free, mut bounded) = (grammar.matcher(), grammar.matcher());
                bounded.set_budget(tokens.len() + spare).unwrap();
                for &token in tokens.iter().take(40) {
                    assert!(
                        free.mask().unwrap().iter().eq(bounded.mask().unwrap().iter()),
                        "{}",
                        case.name
                    );
                    free.accept(token).and(bounded.accept(token)).unwrap();
                }
            }
        }
    }
}

#[test]
fn a_rambling_reason_leaves_room_for_any_verdict() {
    let schema = r#"{"type": "object", "required": ["reason", "verdict", "sure", "score"], "additionalProperties": false,
        "properties": {"reason": {"type": "string"}, "verdict": {"enum": ["no", "needs a second look by someone else"]},
        "sure": {"type": "boolean"}, "score": {"type": "integer", "minimum": 0, "maximum": 1000000}}}"#;
    for (name, harness) in all() {
        let mut matcher =
            harness.compiler.json_schema(schema, &Options::default()).unwrap().matcher();
        let single = |byte: u8| {
            (0..).find(|&token| harness.vocabulary().token_bytes(token) == Some(&[byte])).unwrap()
        };
        matcher.set_budget(150).unwrap();
        br#"{"reason":""#.iter().for_each(|&byte| matcher.accept(single(byte)).unwrap());
        let rambled = std::iter::repeat_with(|| matcher.accept(single(b'x')))
            .take_while(Result::is_ok)
            .count();
        assert!((20..140).contains(&rambled), "{name}: {rambled}");
        assert!(
            matcher.unbudgeted_mask().unwrap().contains(single(b'x'))
                && !matcher.fits_budget(single(b'x')).unwrap()
        );
        // The longest allowed token at each step, as a model that knows its answer would take.
        let mut rest =
            &br#"","verdict":"needs a second look by someone else","sure":false,"score":999999}"#[..];
        while !rest.is_empty() {
            let allowed = matcher
                .mask()
                .unwrap()
                .iter()
                .filter_map(|token| Some((harness.vocabulary().token_bytes(token)?, token)));
            let next = allowed.filter(|(bytes, _)| rest.starts_with(bytes)).max();
            let (bytes, token) =
                next.unwrap_or_else(|| panic!("{name}: no room for {}", rest.escape_ascii()));
            matcher.accept(token).unwrap();
            rest = &rest[bytes.len()..];
        }
        assert!(matcher.is_accepting());
    }
}

#[test]
fn rollback_gives_tokens_back_and_reset_keeps_a_budget_from_the_start() {
    let grammar =
        SYNTHETIC.compiler.json_schema(r#"{"type": "string"}"#, &Options::default()).unwrap();
    let (mut matcher, [quote, x]) =
        (grammar.matcher(), ["\"", "x"].map(|text| SYNTHETIC.encode(text).unwrap()[0]));
    let ramble = [quote, x, x, x, x, x];
    matcher.set_budget(5).unwrap();
    ramble[..3].iter().for_each(|&token| matcher.accept(token).unwrap());
    assert_eq!(matcher.accept(x), Err(MatchError::Rejected { token: x }));
    matcher.rollback(1).unwrap();
    assert_eq!(matcher.validate(&[x, x]), Ok(1));
    matcher.reset();
    assert_eq!(matcher.validate(&ramble), Ok(3));
    matcher.accept(quote).unwrap();
    matcher.set_budget(2).unwrap();
    matcher.reset();
    assert_eq!(matcher.validate(&ramble), Ok(6));
}

#[test]
fn many_unique_items_have_a_closing() {
    let cases = [
        (r#"{"type": "integer"}"#, 3000),
        (r#"{"type": "string"}"#, 3000),
        (r#"{"type": "string", "format": "date"}"#, 300),
        (r#"{"type": "integer", "multipleOf": 123456789}"#, 20),
        (r#"{"type": "number", "minimum": 0, "maximum": 1, "multipleOf": 0.5}"#, 3),
    ];
    for (items, count) in cases {
        let schema = format!(
            r#"{{"type": "array", "items": {items}, "minItems": {count}, "uniqueItems": true}}"#
        );
        let mut matcher =
            SYNTHETIC.compiler.json_schema(&schema, &Options::default()).unwrap().matcher();
        let Err(MatchError::BudgetTooSmall { needed, .. }) = matcher.set_budget(0) else {
            panic!("{items}")
        };
        assert!((count..12 * count).contains(&needed), "{items}");
    }
}

#[test]
fn a_closing_that_costs_too_much_names_the_limit() {
    let schema = r#"{"type": "array", "minItems": 5000, "uniqueItems": true, "items": {"type": "array", "items": {"type": "null"}}}"#;
    let mut limits = Limits::default();
    limits.work /= 10;
    let grammar =
        SYNTHETIC.compiler.json_schema(schema, &Options::default().limits(limits)).unwrap();
    assert_eq!(grammar.matcher().set_budget(100), Err(MatchError::Limit { limit: Limit::Work }));
}

#[test]
fn no_budget_favours_a_minus_sign_over_a_space() {
    let schema = r#"{"type": "array", "items": {"type": "integer"}, "minItems": 3}"#;
    let grammar = SYNTHETIC.compiler.json_schema(schema, &Options::default()).unwrap();
    let [open, space, minus] = ["[", " ", "-"].map(|text| SYNTHETIC.encode(text).unwrap()[0]);
    for spare in 0..30 {
        let mut matcher = grammar.matcher();
        matcher.accept(open).unwrap();
        let budget = needed(&mut matcher) + spare;
        matcher.set_budget(budget).unwrap();
        assert!(
            matcher.fits_budget(space).unwrap() || !matcher.fits_budget(minus).unwrap(),
            "{spare}"
        );
    }
}

#[test]
fn unique_items_keep_the_budget_and_the_mask_in_step() {
    let items = [
        r#"{"type": "string", "minLength": 4}"#,
        r#"{"anyOf": [{"const": ""}, {"type": "string", "minLength": 200}]}"#,
        r#"{"type": "number", "minimum": 1, "maximum": 5}"#,
    ];
    for item in items {
        let schema =
            format!(r#"{{"type": "array", "items": {item}, "minItems": 3, "uniqueItems": true}}"#);
        let grammar = SYNTHETIC.compiler.json_schema(&schema, &Options::default()).unwrap();
        let mut matcher = grammar.matcher();
        let least = needed(&mut matcher);
        assert!(matcher.set_budget(least - 1).is_err(), "{item}");
        matcher.set_budget(least + 4).unwrap();
        for token in matcher.ending().unwrap().into_iter().take(2) {
            matcher.accept(token).unwrap();
            compare(SYNTHETIC.vocabulary(), &mut matcher)
                .unwrap_or_else(|error| panic!("{item}: {error}"));
        }
    }
}

#[test]
fn a_closing_goes_straight_for_what_only_a_costly_member_gives() {
    let costly = r#"{"type": "array", "minItems": 40, "contains": {"const": 1}}"#;
    let schemas = [
        format!(r#"{{"type": "object", "not": {{"patternProperties": {{"b": {{"not": {costly}}}}}}}}}"#),
        format!(r#"{{"type": "object", "properties": {{"b": false}}, "not": {{"patternProperties": {{"^b": {{"not": {costly}}}}}}}}}"#),
        r#"{"type": "array", "contains": {"type": "array"}, "not": {"contains": {"type": "array", "maxItems": 40}}}"#.into(),
        r#"{"type": "array", "uniqueItems": true, "minContains": 12, "contains": {"type": "string", "pattern": "^x.$"}}"#.into(),
r##"{"$ref": "#/$defs/a", "minItems": 4, "$defs": {"a": {"type": "array", "items": {"$ref": "#/$defs/a"},
            "uniqueItems": true, "not": {"minItems": 2, "maxItems": 3}}}}"##.into(),
    ];
    for schema in schemas {
        let grammar = SYNTHETIC.compiler.json_schema(&schema, &Options::default()).unwrap();
        let needed = needed(&mut grammar.matcher());
        assert!((8..120).contains(&needed), "{needed} for {schema}");
    }
}

#[test]
fn a_document_too_long_to_write_out_fits_no_budget_below_its_length() {
    for (kind, bound) in
        [("array", "minItems"), ("object", "minProperties"), ("string", "minLength")]
    {
        let schema = format!(r#"{{"type": "{kind}", "{bound}": 1000000000}}"#);
        let grammar = SYNTHETIC.compiler.json_schema(&schema, &Options::default()).unwrap();
        assert!(needed(&mut grammar.matcher()) >= 1_000_000_000, "{schema}");
    }
}

#[test]
fn one_sequence_s_costs_do_not_let_another_repeat_a_key() {
    let grammar =
        SYNTHETIC.compiler.json_schema(r#"{"type": "object"}"#, &Options::default()).unwrap();
    for start in [r#"{"b"#, r#"{"a"#, r#"{"c"#] {
        let mut matcher = grammar.matcher();
        SYNTHETIC.encode(start).unwrap().iter().for_each(|&token| matcher.accept(token).unwrap());
        matcher.set_budget(3).unwrap();
        compare(SYNTHETIC.vocabulary(), &mut matcher).unwrap();
    }
}

/// The text takes what a closing would fill in, or makes each new value longer than the last.
#[test]
fn a_sampler_that_uses_up_the_short_values_still_ends_in_time() {
    let growing = |unit: &str, after: &str| {
        (1..20).map(|n| format!("\"{}\"{after},", unit.repeat(n))).collect::<String>()
    };
    let cases = [
        (
            r#""uniqueItems": true, "minItems": 2, "prefixItems": [{}, {"enum": [5, 123456789012345]}]"#,
            "[5,".into(),
        ),
        (
            r#""uniqueItems": true, "minItems": 2, "prefixItems": [{}, {"type": "string", "pattern": "^(z|c{30})$"}]"#,
            r#"["z","#.into(),
        ),
        (
            r#""uniqueItems": true, "items": {"type": "string", "pattern": "^(xyz)+$"}"#,
            format!("[{}", growing("xyz", "")),
        ),
        (r#""propertyNames": {"pattern": "^(xyz)+$"}"#, format!("{{{}", growing("xyz", ":0"))),
    ];
    let single = |byte: u8| {
        (0..).find(|&token| SYNTHETIC.vocabulary().token_bytes(token) == Some(&[byte])).unwrap()
    };
    for (keywords, text) in cases {
        let schema = format!(r#"{{"type": ["array", "object"], {keywords}}}"#);
        let grammar = SYNTHETIC.compiler.json_schema(&schema, &Options::default()).unwrap();
        let tokens: Vec<u32> = text.bytes().map(single).collect();
        for budget in
            (needed(&mut grammar.matcher())..tokens.len() + 40).step_by(1 + tokens.len() / 100)
        {
            let mut matcher = grammar.matcher();
            matcher.set_budget(budget).unwrap();
            let taken = tokens.iter().take_while(|&&token| matcher.accept(token).is_ok()).count();
            assert!(taken + matcher.ending().unwrap().len() <= budget, "{schema} in {budget}");
            compare(SYNTHETIC.vocabulary(), &mut matcher).unwrap();
        }
    }
}
