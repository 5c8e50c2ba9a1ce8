//! The token-level automaton: a machine, and the masks of the states that have been reached.

use std::sync::Arc;

use super::entry::{Draft, Entry, Suspicion};
use super::walk::Walk;
use super::{Mask, Sets, signature, veto};
use crate::error::Limit;
use crate::intern::Memo;
use crate::machine::{Cursor, Machine, Phase, Run, Signature, Tape};
use crate::meter::{Outcome, Refusal};
use crate::options::Limits;

pub(crate) struct Automaton {
    pub machine: Machine,
    pub sets: Arc<Sets>,
    masks: Memo<Entry>,
    /// Past this many bytes, masks are no longer kept.
    capacity: usize,
    pub limits: Limits,
}

/// The memory in which one sequence's masks are made.
#[derive(Default)]
pub(crate) struct Scratch {
    draft: Draft,
    /// The last mask, if the automaton had no room for it.
    unkept: Option<Entry>,
    removed: Vec<u32>,
}

impl Scratch {
    /// Lets go of all but its own memory.
    pub fn clear(&mut self) {
        self.draft.clear();
        self.unkept = None;
    }

    pub fn bytes(&self) -> usize {
        let Draft { common, own, suspects, followers, .. } = &self.draft;
        [common, own, suspects, followers, &self.removed]
            .iter()
            .map(|list| 4 * list.capacity())
            .sum()
    }
}

impl Automaton {
    pub fn new(machine: Machine, sets: Arc<Sets>, limits: Limits) -> Self {
        Self {
            capacity: limits.grammar_cache_bytes.saturating_add(machine.bytes()),
            limits,
            machine,
            sets,
            masks: Memo::default(),
        }
    }

    pub fn is_full(&self) -> bool {
        self.machine.bytes() > self.capacity
    }

    /// Moves `cursor` past `token`, if the mask allows it. Otherwise the cursor means nothing.
    #[inline]
    pub fn advance(&self, tape: &mut Tape, cursor: &mut Cursor, token: u32) -> Outcome<bool> {
        let (vocabulary, mut run) = (&self.sets.vocabulary, Run::new(&self.machine, tape));
        let allowed = match vocabulary.token_bytes(token) {
            Some(bytes) => run.steps(cursor, bytes).is_some() && run.is_viable(cursor),
            None if vocabulary.stop_tokens().contains(&token) => {
                run.is_accepting(cursor).then(|| cursor.phase = Phase::Stopped).is_some()
            }
            None => run.special(cursor, token).map(|next| *cursor = next).is_some(),
        };
        if allowed && run.tape.level(cursor.level).depth as usize > self.limits.output_depth {
            return Err(Refusal::Limit(Limit::OutputDepth));
        }
        run.checked(allowed)
    }

    /// A signature that also holds what lies beyond a token's reach, and so fixes how the document
    /// can end.
    pub fn full_signature(&self, tape: &Tape, cursor: &Cursor) -> Signature {
        let mut key = Signature::new();
        signature::sign(&self.machine, &self.sets, tape, cursor, &mut key);
        signature::complete(&self.machine, &self.sets, tape, cursor, &mut key);
        key
    }

    #[inline]
    pub fn mask<'a>(
        &'a self,
        tape: &mut Tape,
        cursor: &Cursor,
        scratch: &'a mut Scratch,
    ) -> Outcome<Mask<'a>> {
        let mut key = Signature::new();
        let ready = signature::sign(&self.machine, &self.sets, tape, cursor, &mut key);
        let Scratch { draft, unkept, removed } = scratch;
        let entry = match self.masks.get(&key) {
            Some(entry) => entry,
            None => match self.build(tape, cursor, ready.is_some(), draft)? {
                entry if self.is_full() => unkept.insert(entry),
                entry => self.masks.insert(&key, entry),
            },
        };
        let blind = Mask::new(ready.or(entry.base.as_deref()), entry.added(), &[]);
        if !cursor.has_history() && entry.suspicion != Suspicion::Always {
            return Ok(blind);
        }
        let mut run = Run::new(&self.machine, tape);
        let suspects = if entry.suspicion > Suspicion::ShortKey || cursor.has_short_key() {
            entry.suspects()
        } else {
            &[]
        };
        let at_risk = run.is_at_risk(cursor);
        if suspects.is_empty() && !at_risk {
            return Ok(blind);
        }
        removed.clear();
        if at_risk {
            veto::doubts(&mut run, &self.sets, cursor, blind, removed);
        }
        let mut is_barred =
            |token: &u32| run.advance(cursor, self.sets.tables().bytes(*token)).is_none();
        if at_risk || suspects.iter().any(&mut is_barred) {
            removed.extend(suspects.iter().chain(entry.followers()));
            removed.sort_unstable();
            removed.dedup();
            removed.retain(is_barred);
        }
        run.checked(Mask::new(blind.base(), blind.added(), removed))
    }

    #[inline(never)]
    fn build(
        &self,
        tape: &mut Tape,
        cursor: &Cursor,
        ready: bool,
        draft: &mut Draft,
    ) -> Outcome<Entry> {
        let mut run = Run { blind: true, ..Run::new(&self.machine, tape) };
        draft.clear();
        Walk { run: &mut run, sets: &self.sets, draft }.all(cursor, ready);
        run.checked(())?;
        let (entry, bytes) = draft.finish(&self.sets, ready);
        if !self.is_full() {
            self.machine.count_bytes(Memo::<Entry>::ENTRY_BYTES + bytes);
        }
        Ok(entry)
    }
}
