//! On random schemas the engine agrees with the oracle: it is sound and complete, calls only empty
//! schemas unsatisfiable, and has no dead end.

use std::collections::BTreeMap;

use fastrand::Rng;
use maskwright::Formats;
use maskwright_tests::corpus::{Case, Instance};
use maskwright_tests::oracle::{Oracle, Verdict};
use maskwright_tests::sets::parallel;
use maskwright_tests::setup::Setup;
use maskwright_tests::trial::{Failure, Fault, Trial};
use serde_json::Value;

use crate::random_schema::{random_schema, random_value, seeds};
use crate::shrink::shrink;
use crate::vocabularies::SYNTHETIC;

/// Writes `value` in any of the spellings that JSON has for it.
fn spell(value: &Value, rng: &mut Rng) -> String {
    let join = |parts: Vec<String>| parts.join(",");
    match value {
        Value::Array(items) => {
            format!("[{}]", join(items.iter().map(|item| spell(item, rng)).collect()))
        }
        Value::Object(members) => {
            let member = |(key, value): (&String, _)| {
                format!("{}:{}", spell(&key.as_str().into(), rng), spell(value, rng))
            };
            format!("{{{}}}", join(members.iter().map(member).collect()))
        }
        _ if rng.u32(..6) > 0 => value.to_string(),
        Value::String(_) => value.to_string().replace('a', r"\u0061").replace('é', r"\u00E9"),
        Value::Number(number) => {
            let number = number.as_f64().unwrap();
            if rng.bool() { format!("{number:.2}") } else { format!("{:?}e-1", number * 10.0) }
        }
        _ => value.to_string(),
    }
}

/// The schema with random instances as the oracle labels them, shortest first, or `None` if it is not a schema.
fn labelled(schema: &Value, seed: u64) -> Option<Case> {
    let schema = schema.to_string();
    let oracle = Oracle::new(&schema, &Setup::default()).ok()?;
    let (mut rng, is_draft4) = (Rng::with_seed(!seed), schema.contains("draft-04"));
    let mut labels = BTreeMap::new();
    for _ in 0..300 {
        let value = random_value(&mut rng, 3);
        // In draft 4 the engine writes `1.0` neither as an integer nor as something else.
        let text = if is_draft4 { value.to_string() } else { spell(&value, &mut rng) };
        let valid = oracle.judge(text.as_bytes()) == Verdict::Valid;
        labels.insert(text, valid);
    }
    let mut tests: Vec<_> =
        labels.into_iter().map(|(text, valid)| Instance { valid, text }).collect();
    tests.sort_by_key(|instance| instance.text.len());
    Some(Case { name: seed.to_string(), schema, tests })
}

/// The gravest failure of `schema`, with the options that it came under.
fn check(schema: &Value, seed: u64) -> Option<(Failure, Setup)> {
    let case = labelled(schema, seed)?;
    let narrowed =
        Setup { formats: Formats::Assert, ..Setup::combinations().swap_remove(seed as usize % 48) };
    let walks = Trial::Walks { count: 6, seed };
    let runs = [
        (Trial::Instances, Setup::permissive()),
        (walks, Setup::permissive()),
        (Trial::Soundness, narrowed.clone()),
        (walks, narrowed),
    ];
    let failures = runs.into_iter().filter_map(|(trial, setup)| {
        Some((trial.worst(&trial.run(&SYNTHETIC, &case, &setup))?.clone(), setup))
    });
    // No instance is valid under a schema that is `Unconfirmed`, or it would be `Satisfiable`.
    failures
        .filter(|(failure, _)| failure.fault != Fault::Unconfirmed)
        .rev()
        .max_by_key(|(f, _)| f.fault)
}

fn describe(seed: u64, fault: Fault) -> String {
    let fails = |schema: &Value| check(schema, seed).filter(|(failure, _)| failure.fault == fault);
    let schema = shrink(random_schema(seed), |schema| fails(schema).is_some());
    let (failure, setup) = fails(&schema).expect("a seed fails the same way each time");
    format!("seed {seed}: {schema}\n  with {setup}\n  {failure}")
}

#[test]
fn random_schemas_agree_with_the_oracle() {
    let seeds: Vec<_> = seeds().collect();
    let faults = parallel(&seeds, |&seed| Some(check(&random_schema(seed), seed)?.0.fault));
    let mut by_fault = BTreeMap::<_, Vec<_>>::new();
    for (&seed, fault) in seeds.iter().zip(faults) {
        fault.into_iter().for_each(|fault| by_fault.entry(fault).or_default().push(seed));
    }
    let counts: Vec<_> = by_fault.iter().map(|(fault, seeds)| (*fault, seeds.len())).collect();
    println!("of {} schemas: {counts:?}", seeds.len());

    // A refusal keeps the promises, as long as it is rare.
    by_fault.retain(|&fault, failed| fault != Fault::Refused || failed.len() * 20 > seeds.len());
    let first_few = |(&fault, seeds): (&Fault, &Vec<u64>)| -> Vec<_> {
        seeds.iter().take(6).map(|&seed| (seed, fault)).collect()
    };
    let shown: Vec<_> = by_fault.iter().rev().flat_map(first_few).collect();
    let shrunk = parallel(&shown, |&(seed, fault)| describe(seed, fault));
    assert!(
        shrunk.is_empty(),
        "{counts:?}; the first of each kind, shrunk:\n{}",
        shrunk.join("\n")
    );
}

#[test]
fn most_random_schemas_have_instances_on_both_sides() {
    let is_mixed = |&seed: &u64| {
        let case = labelled(&random_schema(seed), seed)
            .unwrap_or_else(|| panic!("seed {seed} is no schema"));
        [true, false].iter().all(|&label| case.tests.iter().any(|instance| instance.valid == label))
    };
    let mixed = (0..300).filter(is_mixed).count();
    assert!(mixed > 200, "only {mixed} of 300");
}
