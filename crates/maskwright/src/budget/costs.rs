//! What the closing costs after each token of a mask.

use std::sync::Arc;

use foldhash::HashMap;

use super::At;
use super::closing::Cost;
use crate::bits;
use crate::intern::Memo;
use crate::machine::{Phase, Run, Signature};
use crate::mask::Mask;
use crate::meter::Outcome;

/// The tokens by which a closing may grow when its filler is already taken.
const COLLISION: u32 = 3;

pub(super) struct Costs {
    /// The tokens that were judged one by one, in order, and the cost of all the others.
    pub tokens: Vec<(u32, Cost)>,
    pub bulk: Option<Cost>,
    /// Whether that is only a bound on their costs.
    rough: bool,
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

/// The costs of the states that tokens have led to.
#[derive(Default)]
struct Seen {
    /// With whether the closing may make a repeat.
    states: HashMap<Signature, (Cost, bool)>,
    /// By what a token that stays in a string can change.
    places: HashMap<[u32; 5], Cost>,
    /// Whether some cost depends on the sequence's own text.
    personal: bool,
}

impl At<'_> {
    /// A key for the costs here, unless they depend on what came before.
    fn key(&self, rough: bool) -> Option<Signature> {
        (!self.tape.remembers(self.cursor)).then(|| {
            let mut key = self.automaton.full_signature(self.tape, self.cursor);
            key.push(rough.into());
            key
        })
    }

    /// Whether it is known already that every token leaves a closing of at most `left`.
    pub(super) fn is_known_to_fit(&self, left: u32) -> bool {
        let known = self.key(true).and_then(|key| self.estimates.costs.get(&key));
        known.is_some_and(|costs| costs.peak <= left)
    }

    /// The costs, as exactly as it takes to tell which are above `left`.
    pub(super) fn costs(&mut self, mask: Mask, left: u32) -> Outcome<Arc<Costs>> {
        let costs = self.weigh(mask, true)?;
        if costs.rough && costs.bulk.is_some_and(|bound| bound.generous > left) {
            return self.weigh(mask, false);
        }
        Ok(costs)
    }

    fn weigh(&mut self, mask: Mask, rough: bool) -> Outcome<Arc<Costs>> {
        let key = self.key(rough);
        if let Some(costs) = key.as_ref().and_then(|key| self.estimates.costs.get(key)) {
            return Ok(costs.clone());
        }
        let mut words = vec![0; self.automaton.sets.tables().mask_words()];
        mask.write(&mut words);
        let (stayers, mut seen) = (self.take_stayers(&mut words, rough)?, Seen::default());
        let mut tokens = bits::ones(&words)
            .map(|token| Ok((token, self.cost_after(token, &mut seen)?)))
            .collect::<Outcome<Vec<_>>>()?;
        let bulk = match stayers {
            Some((sample, spread)) => Some(self.cost_after(sample, &mut seen)?.plus(spread, 0)),
            None => tokens.get(tokens.len() / 2).map(|typical| typical.1),
        };
        let rough = stayers.is_some_and(|(_, spread)| spread > 0);
        tokens.retain(|&(_, cost)| rough || Some(cost) != bulk);
        tokens.shrink_to_fit();
        let all = tokens.iter().map(|(_, cost)| cost).chain(&bulk);
        let peak = all.map(|cost| cost.generous).max().unwrap_or(0);
        let costs = Arc::new(Costs { tokens, bulk, rough, peak });
        if let Some(key) = key.filter(|_| !(seen.personal || self.automaton.is_full())) {
            self.automaton.machine.count_bytes(
                Memo::<Arc<Costs>>::ENTRY_BYTES + 4 * key.len() + size_of_val(&*costs.tokens),
            );
            self.estimates.costs.insert(&key, costs.clone());
        }
        Ok(costs)
    }

    fn cost_after(&mut self, token: u32, seen: &mut Seen) -> Outcome<Cost> {
        let (machine, cursor) = (&self.automaton.machine, self.cursor);
        let mut next = cursor.in_phase(cursor.phase);
        if !self.automaton.advance(self.tape, &mut next, token)? || next.phase == Phase::Stopped {
            return Ok(Cost::default());
        }
        let is_hot = Run::new(machine, self.tape).is_hot(&next);
        seen.personal |= is_hot;
        if is_hot && next.phase != Phase::Number {
            return Ok(self.closing(&next)?.cost);
        }
        let stays = matches!(cursor.phase, Phase::Text | Phase::Name)
            && (next.phase, next.level, next.node) == (cursor.phase, cursor.level, cursor.node);
        let place = [next.states, next.chars, next.pending.bits(), next.span.start, next.span.end];
        let place = Some(place).filter(|_| stays && !is_hot);
        if let Some(&cost) = place.and_then(|place| seen.places.get(&place)) {
            return Ok(cost);
        }
        // A closing has no whitespace but what is owed.
        next.run = if next.phase == Phase::Word { next.run } else { next.run.min(1) };
        let key = self.automaton.full_signature(self.tape, &next);
        let cost = match seen.states.get(&key) {
            Some(&(cost, may_repeat)) if !is_hot || may_repeat => cost,
            _ => {
                let closing = self.closing(&next)?;
                // The signature leaves out the sequence's own text, which may be a closing's filler.
                let may_collide = closing.may_repeat && machine.remembers(self.tape, &next);
                let cost = closing.cost.plus(if may_collide { COLLISION } else { 0 }, 0);
                seen.personal |= may_collide;
                if !is_hot || closing.may_repeat {
                    seen.states.insert(key, (cost, closing.may_repeat));
                }
                cost
            }
        };
        seen.places.extend(place.map(|place| (place, cost)));
        Ok(cost)
    }
}
