//! Builds the automata for patterns, formats and their combinations, once for each compiler.

use std::sync::{Arc, Mutex};

use regex_syntax::hir::{Hir, HirKind, Look, Repetition};

use super::determinize::searching;
use super::dfa::{Dfa, UNBOUNDED};
use super::ecma::{self, Boundary};
use super::language::Language;
use super::words::Words;
use crate::intern::{Cache, Forget, lock};
use crate::meter::{Meter, Outcome, Refusal};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operation {
    Both,
    FirstOnly,
}

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Pattern(Box<str>, Boundary),
    Whole(Box<str>),
    Product(Operation, u64, u64),
}

/// An automaton, and the bounds on length that were lifted out of it.
type Compiled = (Arc<Dfa>, u32, u32);

pub(crate) struct Patterns {
    cache: Mutex<Cache<Key, Compiled>>,
    capacity: usize,
}

impl Default for Patterns {
    fn default() -> Self {
        Self { cache: Mutex::default(), capacity: usize::MAX }
    }
}

impl Patterns {
    /// Keeps the automata so far for ever, and up to `capacity` bytes of later ones.
    pub fn pin(&mut self, capacity: usize) {
        self.cache.pin();
        self.capacity = capacity;
    }

    /// The strings in which an ECMA-262 pattern finds a match, unless there are none.
    pub fn search(&self, pattern: &str, meter: &mut Meter) -> Outcome<Option<Language>> {
        self.search_with(pattern, Boundary::Ascii, meter)
    }

    /// The same, for either meaning of `\b`.
    pub fn search_with(
        &self,
        pattern: &str,
        boundary: Boundary,
        meter: &mut Meter,
    ) -> Outcome<Option<Language>> {
        meter.spend(pattern.len())?;
        let (dfa, min, max) = self.cached(Key::Pattern(pattern.into(), boundary), || {
            let mut pattern = ecma::parse(pattern, meter)?;
            pattern.boundary = boundary;
            let (min, max) = lift_count(&mut pattern.hir).unwrap_or((0, UNBOUNDED));
            Ok((Arc::new(searching(&pattern, meter)?), min, max))
        })?;
        Language::new(dfa, min, max, meter)
    }

    /// The strings that an ECMA-262 pattern matches from end to end, unless there are none.
    pub fn exactly(&self, pattern: &str, meter: &mut Meter) -> Outcome<Option<Language>> {
        // Alone first, so that its brackets cannot pair with those around it.
        ecma::parse(pattern, meter)?;
        self.search(&format!("^(?:{pattern})$"), meter)
    }

    /// The strings that one of our own patterns, in Rust's syntax, matches from end to end.
    pub fn whole(&self, pattern: &str, meter: &mut Meter) -> Outcome<Arc<Dfa>> {
        let compiled = self.cached(Key::Whole(pattern.into()), || {
            let hir =
                regex_syntax::parse(pattern).map_err(|_| Refusal::Invalid("a malformed format"))?;
            Ok((Arc::new(anchored(hir, meter)?), 0, UNBOUNDED))
        });
        compiled.map(|(dfa, ..)| dfa)
    }

    pub fn listing(words: &Words, meter: &mut Meter) -> Outcome<Arc<Dfa>> {
        meter.spend(64 * words.len() + words.bytes())?;
        let literals = words.iter().map(|word| Hir::literal(word.as_bytes()));
        anchored(Hir::alternation(literals.collect()), meter).map(Arc::new)
    }

    pub fn combine(
        &self,
        operation: Operation,
        a: &Arc<Dfa>,
        b: &Arc<Dfa>,
        meter: &mut Meter,
    ) -> Outcome<Arc<Dfa>> {
        let keep: fn(bool, bool) -> bool = match operation {
            Operation::Both if a == b || b.is_any() => return Ok(a.clone()),
            Operation::Both if a.is_any() => return Ok(b.clone()),
            Operation::Both => |a, b| a && b,
            Operation::FirstOnly => |a, b| a && !b,
        };
        let compiled = self.cached(Key::Product(operation, a.id, b.id), || {
            Ok((Arc::new(Dfa::product(a, b, keep, meter)?), 0, UNBOUNDED))
        });
        compiled.map(|(dfa, ..)| dfa)
    }

    /// The lock is not held while building, so a heavy pattern stalls nobody.
    fn cached(&self, key: Key, build: impl FnOnce() -> Outcome<Compiled>) -> Outcome<Compiled> {
        if let Some(compiled) = lock(&self.cache).get(&key) {
            return Ok(compiled.clone());
        }
        let mut compiled = build()?;
        if compiled.0.is_any() {
            compiled.0 = Dfa::any().clone();
        }
        let text = if let Key::Pattern(text, _) | Key::Whole(text) = &key { text.len() } else { 0 };
        lock(&self.cache).insert(key, compiled.clone(), text + compiled.0.bytes());
        if self.bytes() > self.capacity {
            self.cache.forget();
        }
        Ok(compiled)
    }

    pub fn bytes(&self) -> usize {
        self.cache.bytes()
    }
}

fn anchored(hir: Hir, meter: &mut Meter) -> Outcome<Dfa> {
    let hir = Hir::concat(vec![Hir::look(Look::Start), hir, Hir::look(Look::End)]);
    searching(&hir.into(), meter)
}

/// Rewrites `^head set{m,n} tail$`, where the head and the tail have fixed lengths, with `set*`.
/// Returns the bounds on the whole length, which cost nothing as a counter.
fn lift_count(hir: &mut Hir) -> Option<(u32, u32)> {
    let HirKind::Concat(parts) = hir.kind() else { return None };
    let [start, body @ .., end] = &parts[..] else { return None };
    if (start.kind(), end.kind()) != (&HirKind::Look(Look::Start), &HirKind::Look(Look::End)) {
        return None;
    }
    let mut parts = parts.clone();
    let mut varying = (1..=body.len()).filter(|&at| fixed_length(&parts[at]).is_none());
    let at = match (varying.next(), varying.next()) {
        (Some(at), None) => at,
        // `^...$` is `^.{3}$`.
        (None, _) if body.len() > 1 && body.iter().all(|part| *part == body[0]) => {
            let (count, sub) = (body.len() as u32, Box::new(body[0].clone()));
            let repeated =
                Hir::repetition(Repetition { min: count, max: Some(count), greedy: true, sub });
            parts = vec![start.clone(), repeated, end.clone()];
            1
        }
        (None, _) if body.len() == 1 => 1,
        _ => return None,
    };
    let part = std::mem::replace(&mut parts[at], Hir::empty());
    let HirKind::Repetition(repeat) = part.into_kind() else { return None };
    // A short count beside other parts makes fewer masks as states than as a counter.
    if fixed_length(&repeat.sub)? != 1 || (parts.len() > 3 && repeat.max.unwrap_or(repeat.min) <= 8)
    {
        return None;
    }
    let others = parts.iter().try_fold(0u32, |sum, part| sum.checked_add(fixed_length(part)?))?;
    let bounds =
        (repeat.min.checked_add(others)?, repeat.max.unwrap_or(UNBOUNDED).saturating_add(others));
    parts[at] = Hir::repetition(Repetition { min: 0, max: None, ..repeat });
    *hir = Hir::concat(parts);
    Some(bounds)
}

/// How many characters every match of `hir` has, if they all have as many.
fn fixed_length(hir: &Hir) -> Option<u32> {
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => Some(0),
        HirKind::Class(_) => Some(1),
        HirKind::Literal(literal) => {
            str::from_utf8(&literal.0).ok()?.chars().count().try_into().ok()
        }
        HirKind::Capture(group) => fixed_length(&group.sub),
        HirKind::Repetition(repeat) => {
            fixed_length(&repeat.sub)?.checked_mul(repeat.max.filter(|&max| max == repeat.min)?)
        }
        HirKind::Concat(parts) => {
            parts.iter().try_fold(0u32, |sum, part| sum.checked_add(fixed_length(part)?))
        }
        HirKind::Alternation(branches) => {
            let first = fixed_length(&branches[0]);
            first.filter(|_| branches[1..].iter().all(|branch| fixed_length(branch) == first))
        }
    }
}
