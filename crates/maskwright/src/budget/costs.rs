//! What the closing costs after each token of a mask.

use std::sync::Arc;

use foldhash::HashMap;

use super::At;
use super::closing::Cost;
use crate::bits;
use crate::intern::Memo;
use crate::machine::{Phase, Run, Signature};
use crate::mask::{Mask, spell};
use crate::meter::Outcome;

/// The tokens by which a closing may grow when its filler is already taken.
const COLLISION: u32 = 3;

pub(super) struct Costs {
    /// The tokens that were judged one by one, and the cost of all the others.
    pub tokens: Vec<(u32, Cost)>,
    pub bulk: Option<Cost>,
    /// The highest generous cost.
    pub peak: u32,
}

impl Costs {
    /// The cost after a token of the mask.
    pub fn after(&self, token: u32) -> Option<Cost> {
        self.tokens
            .binary_search_by_key(&token, |judged| judged.0)
            .map_or(self.bulk, |at| Some(self.tokens[at].1))
    }
}

impl At<'_> {
    /// A key for the costs here, unless they depend on the sequence's own text.
    fn key(&self) -> Option<Signature> {
        let machine = &self.automaton.machine;
        (!machine.remembers(self.tape, self.cursor))
            .then(|| self.automaton.full_signature(self.tape, self.cursor))
    }

    pub(super) fn known_costs(&self) -> Option<&Arc<Costs>> {
        self.estimates.costs.get(&self.key()?)
    }

    pub(super) fn costs(&mut self, mask: Mask) -> Outcome<Arc<Costs>> {
        if let Some(costs) = self.known_costs() {
            return Ok(costs.clone());
        }
        let tables = self.automaton.sets.tables();
        let mut words = vec![0; tables.mask_words()];
        mask.write(&mut words);
        let sample = self.take_bulk(&mut words);
        let mut seen = HashMap::default();
        let tokens = bits::ones(&words)
            .map(|token| Ok((token, self.cost_after(token, &mut seen)?)))
            .collect::<Outcome<Vec<_>>>()?;
        let bulk = sample.map(|token| self.cost_after(token, &mut seen)).transpose()?;
        let peak = tokens
            .iter()
            .map(|(_, cost)| cost)
            .chain(&bulk)
            .map(|cost| cost.generous)
            .max()
            .unwrap_or(0);
        let costs = Arc::new(Costs { tokens, bulk, peak });
        if let Some(key) = self.key().filter(|_| !self.automaton.is_full()) {
            self.automaton.machine.count_bytes(
                Memo::<Arc<Costs>>::ENTRY_BYTES + 4 * key.len() + size_of_val(&*costs.tokens),
            );
            self.estimates.costs.insert(&key, costs.clone());
        }
        Ok(costs)
    }

    /// In a string that allows anything and is long enough, all tokens of plain whole characters
    /// that follow no word cost the same. Takes them out of `words`, and returns one.
    fn take_bulk(&mut self, words: &mut [u32]) -> Option<u32> {
        let (machine, tables, cursor) =
            (&self.automaton.machine, self.automaton.sets.tables(), self.cursor);
        if !matches!(cursor.phase, Phase::Text | Phase::Name)
            || !cursor.pending.is_clear()
            || Run::new(machine, self.tape).is_hot(cursor)
        {
            return None;
        }
        let menu = machine.menu(cursor);
        let [language] = &menu.languages[..] else { return None };
        machine.alive(menu, cursor).find(|&(.., state)| {
            language.dfa.state(state).universal && cursor.chars + 1 >= language.min
        })?;
        let mut bulk: Vec<u32> = words
            .iter()
            .zip(&tables.classes.verbatim)
            .map(|(word, verbatim)| word & verbatim)
            .collect();
        spell(tables, &tables.inside.trie, 0, menu, cursor.span, false, &mut |found| {
            found.iter().for_each(|&token| bits::remove(&mut bulk, token))
        });
        words.iter_mut().zip(&bulk).for_each(|(word, bulk)| *word &= !bulk);
        bits::ones(&bulk).next()
    }

    fn cost_after(
        &mut self,
        token: u32,
        seen: &mut HashMap<Signature, (Cost, bool)>,
    ) -> Outcome<Cost> {
        let mut next = self.cursor.in_phase(self.cursor.phase);
        if !self.automaton.advance(self.tape, &mut next, token)? || next.phase == Phase::Stopped {
            return Ok(Cost::default());
        }
        let is_hot = Run::new(&self.automaton.machine, self.tape).is_hot(&next);
        if is_hot && next.phase != Phase::Number {
            return Ok(self.closing(&next)?.cost);
        }
        // A closing has no whitespace but what is owed.
        next.run = if next.phase == Phase::Word { next.run } else { next.run.min(1) };
        let key = self.automaton.full_signature(self.tape, &next);
        if let Some(&(cost, may_repeat)) = seen.get(&key)
            && (may_repeat || !is_hot)
        {
            return Ok(cost);
        }
        let mut closing = self.closing(&next)?;
        // The signature leaves out the sequence's own text, which may happen to be a closing's filler.
        if closing.may_repeat && self.automaton.machine.remembers(self.tape, &next) {
            closing.cost = closing.cost.plus(COLLISION, 0);
        }
        seen.extend(
            (closing.may_repeat || !is_hot).then_some((key, (closing.cost, closing.may_repeat))),
        );
        Ok(closing.cost)
    }
}
