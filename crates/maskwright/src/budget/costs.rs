//! What the closing costs after each token of a mask.

use std::sync::Arc;

use foldhash::HashMap;

use super::At;
use super::closing::{Closing, Cost};
use crate::bits;
use crate::intern::Memo;
use crate::machine::{Cursor, Phase, Run, Signature};
use crate::mask::Mask;
use crate::meter::Outcome;

/// Up to how long a closing is written again for each text that may be one of its fillers.
const SHORT: u32 = 48;

pub(super) struct Costs {
    /// The tokens that were judged one by one, in order, and the cost of all the others.
    pub tokens: Vec<(u32, Cost)>,
    pub bulk: Option<Cost>,
    /// The highest cost that is only a bound and could be worked out.
    doubt: u32,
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
    rough: bool,
    states: HashMap<Signature, Shared>,
    /// By what a token that stays in a string can change.
    places: HashMap<[u32; 5], Cost>,
    /// Whether some cost depends on the sequence's own text.
    personal: bool,
    doubt: u32,
}

/// What the tokens that lead to one signature have in common. That leaves out their text.
#[derive(Clone, Copy)]
enum Shared {
    Exact(Cost),
    /// The text may be one that the closing would have filled a key or an item with.
    Bound {
        cost: Cost,
        is_short: bool,
    },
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
        if costs.doubt > left {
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
        let (stayers, mut seen) =
            (self.take_stayers(&mut words, rough)?, Seen { rough, ..Seen::default() });
        seen.personal = !mask.removed().is_empty();
        let mut tokens = bits::ones(&words)
            .map(|token| Ok((token, self.cost_after(token, &mut seen, false)?)))
            .collect::<Outcome<Vec<_>>>()?;
        let bulk = match stayers {
            Some((sample, spread)) => {
                let bound = self.cost_after(sample, &mut seen, true)?.plus(spread, 0);
                seen.doubt = seen.doubt.max(if spread > 0 { bound.generous } else { 0 });
                Some(bound)
            }
            None => tokens.get(tokens.len() / 2).map(|typical| typical.1),
        };
        tokens.retain(|&(_, cost)| Some(cost) != bulk);
        tokens.shrink_to_fit();
        let all = tokens.iter().map(|(_, cost)| cost).chain(&bulk);
        let peak = all.map(|cost| cost.generous).max().unwrap_or(0);
        let costs = Arc::new(Costs { tokens, bulk, doubt: seen.doubt, peak });
        if let Some(key) = key.filter(|_| !(seen.personal || self.automaton.is_full())) {
            self.automaton.machine.count_bytes(
                Memo::<Arc<Costs>>::ENTRY_BYTES + 4 * key.len() + size_of_val(&*costs.tokens),
            );
            self.estimates.costs.insert(&key, costs.clone());
        }
        Ok(costs)
    }

    /// The cost after `token`, or after any of the tokens that it `stands_in` for.
    fn cost_after(&mut self, token: u32, seen: &mut Seen, stands_in: bool) -> Outcome<Cost> {
        let (machine, cursor) = (&self.automaton.machine, self.cursor);
        let mut next = cursor.in_phase(cursor.phase);
        if !self.automaton.advance(self.tape, &mut next, token)? || next.phase == Phase::Stopped {
            return Ok(Cost::default());
        }
        let is_hot = Run::new(machine, self.tape).is_hot(&next);
        // The second of two keys in one token may repeat the first, which this sequence began.
        seen.personal |= is_hot || next.trace.finished > 1;
        let stays = matches!(cursor.phase, Phase::Text | Phase::Name)
            && (next.phase, next.level, next.node) == (cursor.phase, cursor.level, cursor.node);
        let place = [next.states, next.chars, next.pending.bits(), next.span.start, next.span.end];
        let place = Some(place).filter(|_| stays && !is_hot);
        if let Some(&cost) = place.and_then(|place| seen.places.get(&place)) {
            return Ok(cost);
        }
        // A closing has no whitespace but what is owed.
        next.run = if next.phase == Phase::Word { next.run } else { next.run.min(1) };
        let mut key = self.automaton.full_signature(self.tape, &next);
        key.push(is_hot.into());
        let cost = match self.shared(&next, &key, seen, is_hot)? {
            Shared::Exact(cost) => cost,
            Shared::Bound { cost, is_short }
                if seen.rough || !is_short || stands_in || place.is_some() =>
            {
                let is_doubt = is_short && place.is_none();
                seen.doubt = seen.doubt.max(if is_doubt { cost.generous } else { 0 });
                cost
            }
            Shared::Bound { .. } => {
                let text = self.tape.written(cursor, &next);
                key.extend([text as u32, (text >> 32) as u32, next.pending.bits(), u32::MAX]);
                match seen.states.get(&key) {
                    Some(&Shared::Exact(cost)) => cost,
                    _ => {
                        let cost = self.closing(&next)?.cost;
                        seen.states.insert(key, Shared::Exact(cost));
                        cost
                    }
                }
            }
        };
        seen.places.extend(place.map(|place| (place, cost)));
        Ok(cost)
    }

    fn shared(
        &mut self,
        next: &Cursor,
        key: &Signature,
        seen: &mut Seen,
        is_hot: bool,
    ) -> Outcome<Shared> {
        if let Some(&shared) = seen.states.get(key) {
            return Ok(shared);
        }
        let closing = self.closing(next)?;
        let shared = match self.margin(next, &closing, is_hot) {
            0 => Shared::Exact(closing.cost),
            margin => {
                seen.personal = true;
                let is_short = closing.cost.least <= SHORT || !closing.may_repeat;
                Shared::Bound { cost: closing.cost.plus(margin, 0), is_short }
            }
        };
        seen.states.insert(key.clone(), shared);
        Ok(shared)
    }

    /// How much longer than `closing` that of another sequence with the signature of `next` can be.
    /// Its text may take a filler's place, and so call for one more member of any kind.
    pub(super) fn margin(&self, next: &Cursor, closing: &Closing, is_hot: bool) -> u32 {
        let may_collide = closing.may_repeat && self.automaton.machine.remembers(self.tape, next);
        let Some(ceiling) = self.estimates.ceiling.get().filter(|_| is_hot || may_collide) else {
            return 0;
        };
        ceiling.any_member.saturating_add(closing.cost.least / 8)
    }
}
