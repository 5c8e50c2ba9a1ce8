//! A short ending of a document from any state.
//!
//! A closing is cut into legs where a key begins, and every few items of an array. From such a
//! junction on it is the same for all that get there, so it is written once for each grammar.

use super::At;
use super::writer::Writer;
use crate::intern::Memo;
use crate::machine::{Cursor, Phase, Roster, Signature};
use crate::meter::Outcome;

/// How many items lie between two junctions. A token cannot span one.
const ITEMS: u32 = 16;
/// No junction is deeper, since its key holds the whole stack.
const DEPTH: u32 = 64;

/// What finishing a document takes, in tokens, the stop token included.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Cost {
    pub least: u32,
    /// With room for any choice of each enum, boolean and number on the way.
    pub generous: u32,
}

impl Cost {
    /// Of a closing that is too long to write out.
    pub const ENDLESS: Self = Self { least: u32::MAX, generous: u32::MAX };

    /// Whether a token that leaves this cost is allowed. Where the generous cost does not fit, the
    /// token must at least lower it from what it was `before`.
    pub fn fits(self, left: u32, before: Self) -> bool {
        self.least <= left && (self.generous <= left || self.generous < before.generous)
    }

    pub fn plus(self, tokens: u32, spare: u32) -> Self {
        Self {
            least: self.least.saturating_add(tokens),
            generous: self.generous.saturating_add(tokens).saturating_add(spare),
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Closing {
    pub tokens: Tokens,
    pub cost: Cost,
    /// Whether it adds a key or an item that must differ from the earlier ones.
    pub may_repeat: bool,
    improvised: bool,
}

/// A list of tokens whose end may be shared.
#[derive(Clone, Default)]
pub(super) struct Tokens {
    /// The first leg, last token first. Empty only if the whole list is.
    head: Vec<u32>,
    tail: Option<u32>,
    pub len: u32,
}

/// The closings from the junctions that have been reached.
#[derive(Default)]
pub(super) struct Tails {
    ids: Memo<u32>,
    closings: boxcar::Vec<Closing>,
}

impl Tokens {
    pub fn first(&self) -> Option<u32> {
        self.head.last().copied()
    }

    /// Takes off the first token.
    pub fn pop(&mut self, tails: &Tails) -> Option<u32> {
        let first = self.head.pop()?;
        self.len -= 1;
        self.unfold(tails);
        Some(first)
    }

    fn unfold(&mut self, tails: &Tails) {
        if let Some(tail) = self.tail.filter(|_| self.head.is_empty()) {
            self.clone_from(&tails.closings[tail as usize].tokens);
        }
    }
}

impl Tails {
    /// The closing with this id, to put more tokens in front of.
    fn reference(&self, id: u32) -> Closing {
        let closing = &self.closings[id as usize];
        let tokens = Tokens { head: Vec::new(), tail: Some(id), len: closing.tokens.len };
        Closing { tokens, ..*closing }
    }
}

struct Junction {
    key: Signature,
    /// Whether earlier keys or items could bar something after it.
    remembers: bool,
}

/// What was written from one junction, or from the start, to the next.
struct Leg {
    from: Option<Junction>,
    tokens: Vec<u32>,
    spare: u32,
    may_repeat: bool,
    improvised: bool,
}

impl Writer<'_> {
    fn junction(&mut self) -> Option<Junction> {
        let (machine, cursor) = (self.run.machine, self.cursor);
        let [member, count] = machine.progress(self.run.tape.level(cursor.level));
        let is_junction = match cursor.phase {
            Phase::Name => cursor.chars == 0 && cursor.pending.is_clear(),
            // Where a closing is cut may depend only on what its signature holds.
            Phase::Value if count > 0 && count.is_multiple_of(ITEMS) => {
                let roster = machine.roster(machine.member(member).roster);
                cursor.run == 0 && matches!(roster, Roster::Arrays(_))
            }
            _ => false,
        };
        if !is_junction
            || self.run.tape.level(cursor.level).depth > DEPTH
            || self.run.is_hot_item(&cursor)
        {
            return None;
        }
        let remembers = machine.remembers(self.run.tape, &cursor);
        let mut key = self.automaton.full_signature(self.run.tape, &cursor);
        self.aim();
        key.extend(self.aims.iter().flat_map(|&(depth, tag)| [depth, tag]));
        key.push((self.aims.len() as u32) << 1 | u32::from(remembers));
        Some(Junction { key, remembers })
    }

    fn leg(&mut self, from: Option<Junction>, last: Option<u32>) -> Leg {
        let trace = std::mem::take(&mut self.cursor.trace);
        // The key that begins here belongs to the next leg.
        self.cursor.trace.key_comma =
            self.cursor.phase == Phase::Name && self.run.tape.level(self.cursor.level).count > 0;
        Leg {
            from,
            tokens: self.take(last),
            spare: std::mem::take(&mut self.spare),
            may_repeat: trace.item_comma || trace.late,
            improvised: std::mem::take(&mut self.improvised),
        }
    }
}

impl At<'_> {
    /// The closing from `cursor`, which owns all of the tape that is still needed.
    pub(super) fn closing(&mut self, cursor: &Cursor) -> Outcome<Closing> {
        let (tails, stop) = (&self.estimates.tails, self.automaton.sets.tables().stop_tokens[0]);
        let (mut writer, mut legs, mut from) = (Writer::new(self, cursor), Vec::new(), None);
        writer.reserve_for_verdict()?;
        let tail = loop {
            if writer.run.is_accepting(&writer.cursor) {
                legs.push(writer.leg(from, Some(stop)));
                break Closing::default();
            } else if let Some(junction) = writer.junction() {
                legs.push(writer.leg(from, None));
                if let Some(&id) = tails.ids.get(&junction.key) {
                    break tails.reference(id);
                }
                from = Some(junction);
            }
            if !writer.advance()? {
                let cost = Cost::ENDLESS;
                return Ok(Closing { cost, ..Closing::default() });
            }
        };
        let mut closing = legs.into_iter().rev().fold(tail, |rest, leg| self.joined(leg, rest));
        closing.tokens.unfold(tails);
        Ok(closing)
    }

    /// Puts `leg` in front of a closing, and keeps the result if no sequence would write another.
    fn joined(&self, leg: Leg, mut closing: Closing) -> Closing {
        closing.tokens.head.extend(leg.tokens.iter().rev());
        closing.tokens.len += leg.tokens.len() as u32;
        closing.cost = closing.cost.plus(leg.tokens.len() as u32, leg.spare);
        closing.may_repeat |= leg.may_repeat;
        closing.improvised |= leg.improvised;
        let is_shared = |from: &Junction| {
            !(self.automaton.is_full()
                || (from.remembers && (closing.may_repeat || closing.improvised)))
        };
        let Some(Junction { key, .. }) = leg.from.filter(is_shared) else { return closing };
        let (tails, words) = (&self.estimates.tails, key.len() + closing.tokens.head.capacity());
        self.automaton
            .machine
            .count_bytes(Memo::<u32>::ENTRY_BYTES + size_of::<Closing>() + 4 * words);
        tails.reference(*tails.ids.insert(&key, tails.closings.push(closing) as u32))
    }
}
