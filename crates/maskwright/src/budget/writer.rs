//! Writes the pieces of a closing through the machine, and finds a way round where one is barred.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use super::around::Piece;
use super::sizes::Sizer;
use super::{At, Estimates, scalars};
use crate::error::Limit;
use crate::machine::{Cursor, Phase, Run, STEP_WORK, Tape};
use crate::mask::Automaton;
use crate::meter::{Outcome, Refusal};
use crate::shape::ShapeId;

/// How many values are tried for one that is unused.
const TRIES: usize = 4096;
/// From how many members on a string leaves the way of the earlier ones at its first chance.
const CROWD: u32 = 32;
/// The units of work in choosing one piece.
const PIECE_WORK: usize = 4 * STEP_WORK;
/// See [`Writer::detours`].
const DETOURS: usize = 200;

pub(super) struct Writer<'a> {
    pub run: Run<'a>,
    pub automaton: &'a Automaton,
    pub estimates: &'a Estimates,
    pub cursor: Cursor,
    /// The tokens up to the last special one, and the text since.
    tokens: Vec<u32>,
    text: Vec<u8>,
    /// What the verdicts among them may need besides.
    pub spare: u32,
    /// Whether a piece among them was barred.
    pub improvised: bool,
    /// How many more bytes it may write.
    room: usize,
    /// How often it may yet be led deeper than it has been by a container that cannot close.
    detours: usize,
    deepest: u32,
    /// How many tokens at least lie ahead of the next piece.
    pub owed: u32,
    /// Whether it writes one value for another writer to try.
    is_trial: bool,
    /// For the containers that the closing itself opened, their depth and the tag that each aims at.
    pub aims: Vec<(u32, u32)>,
}

impl<'a> Writer<'a> {
    pub fn new(at: &'a mut At, cursor: &Cursor) -> Self {
        Self {
            run: Run::new(&at.automaton.machine, at.tape),
            automaton: at.automaton,
            estimates: at.estimates,
            cursor: cursor.in_phase(cursor.phase),
            tokens: Vec::new(),
            text: Vec::new(),
            spare: 0,
            improvised: false,
            room: scalars::LONGEST,
            detours: DETOURS,
            deepest: 0,
            is_trial: false,

            owed: 0,
            aims: Vec::new(),
        }
    }

    pub fn sizing<T>(&self, work: impl FnOnce(&mut Sizer) -> Outcome<T>) -> Outcome<T> {
        self.estimates.sizing(self.automaton, work)
    }

    /// Writes the next piece. False if there is none, or the closing gets too long.
    pub fn advance(&mut self) -> Outcome<bool> {
        let moved = match self.next_piece()? {
            Piece::Text(piece) => {
                piece.len().max(std::mem::take(&mut self.owed) as usize) <= self.room
                    && self.detours > 0
                    && ((!self.is_crowded(&piece) && self.write(&piece)) || self.improvise(&piece))
            }
            Piece::Token(token) => {
                let next = self.run.special(&self.cursor, token);
                self.cursor = next.unwrap_or(self.cursor);
                self.end_text(Some(token));
                next.is_some()
            }
        };
        self.spend(PIECE_WORK)?;
        self.run.checked(moved)
    }

    fn spend(&mut self, units: usize) -> Outcome<()> {
        self.run.tape.work += units;
        let is_within = self.run.tape.work <= self.automaton.limits.work;
        is_within.then_some(()).ok_or(Refusal::Limit(Limit::Work))
    }

    /// Takes the tokens that were written since the last call, in order, with `last` after them.
    pub fn take(&mut self, last: Option<u32>) -> Vec<u32> {
        self.end_text(last);
        std::mem::take(&mut self.tokens)
    }

    fn end_text(&mut self, special: Option<u32>) {
        let spelt = scalars::tokens(self.automaton.sets.tables(), &self.text);
        self.tokens.extend(spelt.into_iter().rev().chain(special));
        self.text.clear();
    }

    /// Writes as much of `piece` as is allowed, and says whether that was all of something.
    fn write(&mut self, piece: &[u8]) -> bool {
        !piece.is_empty()
            && piece.iter().all(|&byte| {
                self.run.tape.work += STEP_WORK;
                let next = self.run.advance(&self.cursor, &[byte]);
                self.text.extend(next.map(|_| byte));
                self.room = self.room.saturating_sub(usize::from(next.is_some()));
                next.map(|next| self.cursor = next).is_some()
            })
    }

    /// A short value of `shape` that is not yet among the items. Improvising would find some new
    /// value, but perhaps never one that `contains` counts, or only by nesting without end, or as a long run of zeros and an exponent.
    pub fn unused_value(&mut self, shape: ShapeId) -> Outcome<Option<Vec<u8>>> {
        if self.is_trial {
            return Ok(None);
        }
        self.improvised = true;
        let (begin, mut tape) = (self.run.machine.begin_value(shape)?, Tape::new());
        let (automaton, estimates) = (self.automaton, self.estimates);
        let mut at = At { automaton, estimates, tape: &mut tape, cursor: &begin, position: 0 };
        let mut starts = VecDeque::from([Vec::new()]);
        for _ in 0..TRIES {
            let Some(start) = starts.pop_front() else { break };
            let mut value = Writer { is_trial: true, detours: 8, ..Writer::new(&mut at, &begin) };
            value.write(&start);
            for byte in value.run.candidates(&value.cursor) {
                if starts.len() < TRIES && value.run.advance(&value.cursor, &[byte]).is_some() {
                    starts.push_back([&start[..], &[byte]].concat());
                }
            }
            while !value.run.is_accepting(&value.cursor) && value.advance()? {}
            self.spend(std::mem::take(&mut value.run.tape.work) + 4 * PIECE_WORK)?;
            if !value.run.is_accepting(&value.cursor) {
                continue;
            }
            let mut trial = Run::new(self.run.machine, self.run.tape);
            let ends = trial.feed(&self.cursor, &value.text).is_some_and(|mut end| {
                end.phase != Phase::Number || trial.end_number(&mut end).is_some()
            });
            if trial.checked(ends && !trial.repeated)? {
                return Ok(Some(value.text));
            }
        }
        Ok(None)
    }

    /// Whether a string is one of so many that its smallest ending would cost a long search.
    fn is_crowded(&self, piece: &[u8]) -> bool {
        matches!(self.cursor.phase, Phase::Value | Phase::Text | Phase::Name)
            && (self.cursor.phase != Phase::Value || piece.starts_with(b"\""))
            && piece.len() > 3
            && self.run.tape.level(self.cursor.level).count > CROWD
            && self.run.is_hot(&self.cursor)
            && self.run.machine.menu(&self.cursor).words.is_empty()
    }

    /// Whether no earlier call was made from as deep.
    fn is_deepest(&mut self) -> bool {
        let depth = self.run.tape.level(self.cursor.level).depth;
        let is_deepest = depth > self.deepest;
        self.deepest = self.deepest.max(depth);
        is_deepest
    }

    /// Writes one byte where the shortest way is barred, best one after which nothing can repeat.
    fn improvise(&mut self, barred: &[u8]) -> bool {
        self.improvised = true;
        // A container that cannot close needs more members, and so may each of those.
        self.detours -= usize::from(matches!(barred, b"]" | b"}") && self.is_deepest());
        let mut candidates = self.run.candidates(&self.cursor);
        // Where a number was wanted, as by `contains`, no run of strings would ever do.
        if barred.first().is_some_and(|byte| byte.is_ascii_digit() || *byte == b'-') {
            candidates.sort_by_key(|byte| *byte == b'"');
        }
        let mut hot = Vec::new();
        for byte in candidates {
            self.run.tape.work += STEP_WORK;
            match self.run.feed(&self.cursor, &[byte]) {
                Some(next) if self.run.is_hot(&next) => hot.push(byte),
                Some(_) => return self.write(&[byte]),
                None => {}
            }
        }
        let mut takes = |byte: u8| self.run.advance(&self.cursor, &[byte]).is_some();
        let Some(first) = hot.iter().copied().find(|&byte| takes(byte)) else { return false };
        // Always taking the same character would make each item longer than the last.
        let in_text = matches!(self.cursor.phase, Phase::Text | Phase::Name)
            && self.cursor.pending.is_clear();
        let is_alike = |byte: &u8| match in_text {
            true => byte.is_ascii() && !b"\"\\".contains(byte),
            false => byte.is_ascii_digit(),
        };
        if !is_alike(&first) {
            return self.write(&[first]);
        }
        hot.retain(is_alike);
        let in_scalar = matches!(self.cursor.phase, Phase::Text | Phase::Name | Phase::Number);
        let place = self.automaton.full_signature(self.run.tape, &self.cursor);
        let typed = in_scalar.then(|| self.run.tape.text(&self.cursor));
        let turn = foldhash::quality::FixedState::default().hash_one((place, typed)) as usize;
        let (earlier, later) = hot.split_at(turn % hot.len());
        later.iter().chain(earlier).any(|&byte| self.write(&[byte]))
    }
}
