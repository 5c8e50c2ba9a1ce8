//! The `request` target of `fuzz/`: from a request's bytes to its grammar.
//!
//! That target compiles this module, `ask`, `constraint`, `error` and `settings` by their paths, so
//! none of them may use the runtime or axum.

use std::sync::LazyLock;

use fastrand::Rng;
use maskwright::{Compiler, Limits, Vocabulary};
use serde_json::Value;

use crate::Settings;
use crate::ask::{self, Ask};
use crate::constraint::{self, Body, Marker, Opening, Syntax, Think};
use crate::error::Result;

/// The tokens are the bytes, the stop token, and the four markers below.
const STOP: u32 = 256;
const THINK: Think = Think { open: 257, close: 258 };
const OPENINGS: [Opening; 3] =
    [Opening::Direct, Opening::MayThink(THINK), Opening::Thinking(THINK)];
const SYNTAXES: [Syntax; 5] = [
    Syntax::Plain,
    Syntax::Hermes { open: Marker::Token(259), close: Marker::Token(260) },
    Syntax::Hermes { open: Marker::Text("<tool_call>"), close: Marker::Text("</tool_call>") },
    Syntax::Mistral { open: Marker::Token(259), bracket: " [" },
    Syntax::Llama3 { tag: Some(259) },
];

static COMPILER: LazyLock<Compiler> = LazyLock::new(|| {
    let tokens = (0..=255).map(|byte| vec![byte]).chain(vec![Vec::new(); 5]);
    Compiler::new(Vocabulary::from_tokens(tokens, &[STOP]).expect("every byte is a token"))
});

/// Requests to both APIs, which between them use each field.
static EXAMPLES: LazyLock<Vec<Value>> =
    LazyLock::new(|| serde_json::from_str(include_str!("examples.json")).expect("it is JSON"));

/// Any body gets a 4xx that names a place, or a grammar that can begin and holds its constraint.
/// Says whether either API took it.
pub(crate) fn request(body: &[u8]) -> bool {
    let (mut settings, mut limits) = (Settings::new("fuzzed", ""), Limits::default());
    limits.work /= 100;
    settings.options = settings.options.limits(limits);
    let chat = ask::chat(body, &settings).map(|(ask, _)| ask);
    let responses = ask::responses(body, &settings).map(|(ask, _)| ask);
    let outcomes = [chat, responses].map(|ask| constrain(&ask?, body));
    for refusal in outcomes.iter().filter_map(|outcome| outcome.as_ref().err()) {
        let json = refusal.json();
        let has_place = json["param"].is_string() || json["code"] == "invalid_json";
        assert!(refusal.status.is_client_error() && has_place, "{json}");
    }
    outcomes.iter().any(Result::is_ok)
}

fn constrain(ask: &Ask, bytes: &[u8]) -> Result<()> {
    let sent: Value = serde_json::from_slice(bytes).unwrap_or_default();
    let kinds = [&sent["response_format"]["type"], &sent["text"]["format"]["type"]];
    let has_format = kinds.iter().any(|kind| kind.as_str().is_some_and(|kind| kind != "text"))
        || !sent["structured_outputs"].is_null();
    assert!(!has_format || ask.format.is_some(), "the format was lost");

    let syntax = SYNTAXES[bytes.len() % SYNTAXES.len()];
    let opening = OPENINGS[bytes.len() % OPENINGS.len()];
    let body = Body::of(ask, syntax)?;
    let (grammar, _) = constraint::compile(&COMPILER, ask, syntax, &body, opening)?;
    let mut matcher = grammar.matcher();
    assert!(sent["tool_choice"] != "required" || !matcher.is_accepting(), "no call is needed");
    assert!(!matcher.mask().is_ok_and(|mask| mask.count() == 0), "nothing can begin the answer");
    Ok(())
}

/// Each value within `json`, with its JSON Pointer.
fn parts(json: &Value, pointer: String) -> Vec<(String, &Value)> {
    let escaped = |key: &str| key.replace('~', "~0").replace('/', "~1");
    let members = json.as_object().into_iter().flatten().map(|(key, value)| (escaped(key), value));
    let items = json.as_array().into_iter().flatten().enumerate();
    let children = members.chain(items.map(|(at, item)| (at.to_string(), item)));
    let inner = children.flat_map(|(step, child)| parts(child, format!("{pointer}/{step}")));
    inner.chain([(pointer.clone(), json)]).collect()
}

fn any_part<'a>(json: &'a Value, rng: &mut Rng) -> (String, &'a Value) {
    rng.choice(parts(json, String::new())).expect("the whole is one")
}

/// `body`, or an example if it is not JSON, with one part removed or grafted from an example.
/// Changing bytes alone seldom gets past the syntax.
pub(crate) fn mutated(body: &[u8], rng: &mut Rng) -> Vec<u8> {
    let example = rng.choice(&*EXAMPLES).expect("there are examples");
    let mut json = serde_json::from_slice(body).unwrap_or_else(|_| example.clone());
    let (source, graft) = any_part(example, rng);
    let (target, _) = any_part(&json, rng);
    let (parent, key) = source.rsplit_once('/').unwrap_or_default();
    let target = if rng.bool() && json.pointer(parent).is_some() { parent } else { &target };
    match (json.pointer_mut(target).expect("it was just found"), rng.u8(..4)) {
        (Value::Object(members), 0) if !members.is_empty() => {
            let (gone, mut at) = (rng.usize(..members.len()), 0..);
            members.retain(|_, _| at.next() != Some(gone));
        }
        (Value::Object(members), 1..=2) => _ = members.insert(key.into(), graft.clone()),
        (Value::Array(items), 1..=2) => items.push(graft.clone()),
        (part, _) => *part = graft.clone(),
    }
    json.to_string().into()
}

#[test]
fn mutated_requests_are_refused_or_constrained() {
    let mut rng = Rng::with_seed(0);
    for example in &*EXAMPLES {
        let example = example.to_string().into_bytes();
        assert!(request(&example));
        let taken = (0..200).filter(|_| request(&mutated(&example, &mut rng))).count();
        assert!((1..200).contains(&taken), "{taken}");
    }
}
