//! Makes a document end within a number of tokens.
//!
//! Every state has a [`closing`]: real tokens that finish the document. A token is allowed only if
//! the closing after it still fits. While the tokens left exceed the [`ceiling`] on all closings,
//! none of that is worked out. Nearer the end, a state's [`costs`] are, once for each grammar.

mod around;
mod ceiling;
mod closing;
mod costs;
mod scalars;
mod sizes;
mod stayers;
mod steering;
mod worst;
mod writer;

use std::sync::{Arc, Mutex, OnceLock};

use closing::{Closing, Cost, Tokens};
use costs::Costs;

use crate::bits;
use crate::error::{Limit, MatchError};
use crate::intern::{Memo, lock};
use crate::machine::{Cursor, Phase, Run, Tape};
use crate::mask::{Automaton, Bitset, Mask, Scratch};
use crate::meter::{Outcome, Refusal};

/// Up to how many tokens are taken out of a shared bitset by listing them.
const LISTED: usize = 16;

/// What the budgets of one grammar's sequences share.
#[derive(Default)]
pub(crate) struct Estimates {
    sizes: Mutex<sizes::Known>,
    ceiling: OnceLock<ceiling::Ceiling>,
    containers: Memo<ceiling::Container>,
    tails: closing::Tails,
    costs: Memo<Arc<Costs>>,
}

impl Estimates {
    fn sizing<T>(
        &self,
        automaton: &Automaton,
        work: impl FnOnce(&mut sizes::Sizer) -> Outcome<T>,
    ) -> Outcome<T> {
        let (tables, style) = (automaton.sets.tables(), &automaton.machine.style);
        automaton.machine.building(|shapes| {
            work(&mut sizes::Sizer { shapes, known: &mut lock(&self.sizes), tables, style })
        })
    }
}

/// A sequence at one of its positions.
pub(crate) struct At<'a> {
    pub automaton: &'a Automaton,
    pub estimates: &'a Estimates,
    pub tape: &'a mut Tape,
    pub cursor: &'a Cursor,
    /// How many tokens have been accepted.
    pub position: usize,
}

#[derive(Clone)]
pub(crate) struct Budget {
    /// The position at which the budget was set, and that which the stop token may at most reach.
    start: usize,
    end: usize,
    /// The rest of an earlier closing, at each position where that was all that fitted.
    promises: Vec<(usize, Tokens)>,
    /// The closer ceiling, and the top of the stack that it holds for.
    ceiling: Option<(u32, u32)>,
    /// The costs at one position, if they were needed there.
    weighed: Option<(usize, Arc<Costs>)>,
    /// What the last narrowed mask borrows.
    bitset: Option<Arc<Bitset>>,
    listed: Vec<u32>,
}

impl At<'_> {
    /// How deep the next token can go.
    #[inline]
    fn depth(&self) -> u32 {
        self.tape.level(self.cursor.level).depth
            + self.automaton.sets.tables().outside.reach.openers
    }

    /// Works out the ceiling, once for each grammar.
    fn prepare(&self) -> Outcome<()> {
        if self.estimates.ceiling.get().is_none() {
            let graph = &self.automaton.machine.graph;
            let ceiling = self
                .estimates
                .sizing(self.automaton, |sizer| ceiling::Ceiling::new(sizer, graph))?;
            self.estimates.ceiling.get_or_init(|| ceiling);
        }
        Ok(())
    }

    /// The tokens of the closing from here, in order, or none if it is too long to write out.
    pub fn ending(mut self, budget: Option<&Budget>) -> Outcome<Vec<u32>> {
        self.prepare()?;
        let mut closing = match budget {
            Some(budget) => budget.promised(&mut self)?,
            None => self.closing(self.cursor)?,
        };
        Ok(std::iter::from_fn(|| closing.tokens.pop(&self.estimates.tails)).collect())
    }
}

impl Budget {
    pub fn new(mut at: At, tokens: usize) -> Result<Self, MatchError> {
        at.prepare()?;
        let (start, end) = (at.position, at.position.saturating_add(tokens));
        let budget = Self {
            start,
            end,
            promises: Vec::new(),
            ceiling: None,
            weighed: None,
            bitset: None,
            listed: Vec::new(),
        };
        // A ceiling may be an estimate, so only a budget far above it goes unchecked.
        let ceiling = at.estimates.ceiling.get().map_or(u32::MAX, |ceiling| ceiling.at(at.depth()));
        let unchecked = (ceiling as usize).saturating_mul(8);
        if tokens < unchecked {
            let cost = at.closing(at.cursor)?.cost;
            let needed = if cost == Cost::ENDLESS { unchecked } else { cost.least as usize };
            if needed > tokens {
                return Err(MatchError::BudgetTooSmall { budget: tokens, needed });
            }
        }
        Ok(budget)
    }

    /// The budget at an earlier position, unless it was set later.
    pub fn rewound(mut self: Box<Self>, position: usize) -> Option<Box<Self>> {
        self.promises.truncate(self.promises.partition_point(|promise| promise.0 <= position));
        self.weighed.take_if(|weighed| weighed.0 > position);
        self.ceiling = None;
        (position >= self.start).then_some(self)
    }

    /// The tokens that are left after the next.
    fn left(&self, at: &At) -> u32 {
        self.end.saturating_sub(at.position + 1).min(u32::MAX as usize - 1) as u32
    }

    /// Whether every token fits.
    #[inline]
    pub fn is_ample(&mut self, at: &mut At) -> Outcome<bool> {
        let Some(ceiling) = at.estimates.ceiling.get() else { return Ok(false) };
        let left = self.left(at);
        if ceiling.at(at.depth()) <= left || at.cursor.phase == Phase::Stopped {
            return Ok(true);
        }
        let bound = match self.ceiling {
            Some((bound, level)) if level == at.cursor.level => bound,
            _ => self.ceiling.insert((at.close_ceiling(ceiling, left)?, at.cursor.level)).0,
        };
        Ok(bound <= left)
    }

    /// The closing that the budget stands on. Its first token is always allowed.
    fn promised(&self, at: &mut At) -> Outcome<Closing> {
        let mut closing = at.closing(at.cursor)?;
        if let Some((_, rest)) = self
            .promises
            .last()
            .filter(|(position, rest)| *position == at.position && rest.len < closing.cost.least)
        {
            closing.tokens.clone_from(rest);
        } else if closing.cost == Cost::ENDLESS {
            return Err(Refusal::Limit(Limit::Work));
        }
        Ok(closing)
    }

    fn costs(&mut self, at: &mut At) -> Outcome<Arc<Costs>> {
        if let Some((_, costs)) = self.weighed.as_ref().filter(|weighed| weighed.0 == at.position) {
            return Ok(costs.clone());
        }
        let (automaton, scratch) = (at.automaton, &mut Scratch::default());
        let mask = automaton.mask(at.tape, at.cursor, scratch)?;
        let costs = at.costs(mask, self.left(at))?;
        Ok(self.weighed.insert((at.position, costs)).1.clone())
    }

    /// Whether a token that leads to `next` fits. If so, the caller must accept it.
    pub fn admits(&mut self, at: &mut At, token: u32, next: &Cursor) -> Outcome<bool> {
        let left = self.left(at);
        if next.phase == Phase::Stopped || at.is_known_to_fit(left) {
            return Ok(true);
        }
        let is_hot = Run::new(&at.automaton.machine, at.tape).is_hot(next);
        let closing = at.closing(next)?;
        let (mut after, margin) = (closing.cost, at.margin(next, &closing, is_hot));
        // Such tokens may share a bound in a mask, so only the mask's own costs agree with it.
        if margin > 0 && after.generous.saturating_add(margin).saturating_mul(2) > left {
            let shared = self.costs(at)?.after(token);
            after = shared.filter(|shared| shared.least >= after.least).unwrap_or(after);
        }
        if after.fits(left, Cost::default()) {
            return Ok(true);
        }
        let mut promised = self.promised(at)?;
        if after.fits(left, promised.cost) {
            return Ok(true);
        }
        let follows = promised.tokens.pop(&at.estimates.tails) == Some(token);
        self.promises.extend(follows.then_some((at.position + 1, promised.tokens)));
        Ok(follows)
    }

    /// The mask without the tokens that do not fit.
    pub fn narrow<'a>(&'a mut self, mut at: At<'a>, scratch: &'a mut Scratch) -> Outcome<Mask<'a>> {
        let (mask, left) = (at.automaton.mask(at.tape, at.cursor, scratch)?, self.left(&at));
        if at.is_known_to_fit(left) {
            return Ok(mask);
        }
        let (promised, costs) = (self.promised(&mut at)?, self.costs(&mut at)?);
        if costs.peak <= left {
            return Ok(mask);
        }
        let fits = |token: u32, cost: Cost| {
            cost.fits(left, promised.cost) || promised.tokens.first() == Some(token)
        };
        let keeps_bulk = costs.bulk.is_none_or(|cost| cost.fits(left, promised.cost));
        let judged = costs.tokens.iter().map(|&(token, cost)| (token, fits(token, cost)));
        self.listed.clear();
        if keeps_bulk && mask.removed().is_empty() {
            self.listed.extend(judged.clone().filter(|(_, fits)| !fits).map(|(token, _)| token));
            if self.listed.len() <= LISTED {
                return Ok(Mask::new(mask.base(), mask.added(), &self.listed));
            }
        }
        let mut words = vec![0; at.automaton.sets.tables().mask_words()];
        if keeps_bulk {
            mask.write(&mut words);
        }
        for (token, fits) in judged.chain(promised.tokens.first().map(|token| (token, true))) {
            if fits { bits::insert(&mut words, token) } else { bits::remove(&mut words, token) }
        }
        Ok(Mask::new(Some(self.bitset.insert(at.automaton.sets.interned(words))), &[], &[]))
    }
}
