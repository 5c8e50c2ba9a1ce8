//! Where one sequence stands.
//!
//! A cursor is a small copyable value that points into a tape. The tape only grows past what a
//! cursor owns, so every earlier cursor of a sequence stays valid, and going back costs nothing.

use std::hash::BuildHasher;

use super::ledger::{Digest, Ledger};
use super::search::Search;
use super::{NONE, Span};
use crate::escape::Pending;
use crate::number::Part;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Phase {
    /// Before the document. In this and the next five, the cursor's node is a start.
    #[default]
    Begin,
    Colon,
    Value,
    /// Inside `null`, `true` or `false`.
    Word,
    Number,
    Text,
    /// After an opening bracket. In this and the next three, the node is a frame.
    Open,
    /// After a member.
    After,
    /// After a comma in an object.
    Key,
    /// Inside a key.
    Name,
    /// In the text around the documents of a composed grammar. The node is a state of that text,
    /// and a run of 1 says that a leading space may come.
    Outer,
    /// After the document, and then after the stop token.
    End,
    Stopped,
}

/// What has happened that uniqueness may object to, since this was last cleared.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Trace {
    /// Whether a comma has promised a unique item, or an unnamed key that is still unfinished.
    pub item_comma: bool,
    pub key_comma: bool,
    /// How many such items and keys were finished, and whether one was after such a comma.
    pub finished: u8,
    pub late: bool,
}

impl Trace {
    #[inline]
    pub fn is_past_comma(self) -> bool {
        self.item_comma || self.key_comma || self.late
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cursor {
    pub phase: Phase,
    /// The bytes of whitespace, or of a word, so far.
    pub run: u8,
    pub part: Part,
    pub trace: Trace,
    pub(super) short_key: bool,
    pub node: u32,
    /// In a document of a composed grammar, the state of the text in which it began.
    pub outer: u32,
    /// The top of the stack.
    pub level: u32,
    /// In a string: the unfinished character, the words and the automata's states that are left, and
    /// the characters so far. In a word, `states` says which.
    pub pending: Pending,
    pub span: Span,
    pub states: u32,
    pub chars: u32,
    /// The hash of the string so far, if it is being recorded.
    pub(super) hash: u64,
    /// Where the number or the recorded string starts on the tape.
    pub(super) text_start: u32,
    /// How much of the tape's text, levels and ledger the cursor owns.
    pub(super) text: u32,
    pub(super) levels: u32,
    pub(super) ledger: u32,
    /// How many levels there were when a unique item last showed something that none had before.
    pub(super) fresh: u32,
}

impl Cursor {
    /// The same place in another phase, with nothing traced.
    #[inline]
    pub fn in_phase(mut self, phase: Phase) -> Self {
        (self.phase, self.trace) = (phase, Trace::default());
        self
    }

    /// Whether any unique item or unnamed key has been recorded.
    #[inline]
    pub fn has_history(&self) -> bool {
        self.ledger > 0
    }

    /// Whether an unnamed key has been written that one token could write whole.
    #[inline]
    pub fn has_short_key(&self) -> bool {
        self.short_key
    }
}

/// One container on the stack, as it is during one of its members. Level 0 is the document.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Level {
    pub parent: u32,
    pub member: u32,
    /// The containers that are open, this one included.
    pub depth: u32,
    /// The members so far, this one included.
    pub count: u32,
    /// The level that opened the container, which identifies it.
    pub(super) origin: u32,
    /// Whether the object has an unnamed key.
    pub(super) unnamed: bool,
    /// Whether the member lies within a unique item. The rest matters only if so.
    pub(super) watched: bool,
    /// The level of the innermost such item that is not the first of its array, or 0.
    pub(super) since: u32,
    /// Hashes of the way from the outermost unique array to the member, and of its key.
    pub(super) path: u64,
    pub(super) key: u64,
    /// The container's finished members.
    pub(super) digest: Digest,
}

#[derive(Debug, Default)]
pub(crate) struct Tape {
    levels: Vec<Level>,
    text: Vec<u8>,
    pub(super) ledger: Ledger,
    pub(super) search: Search,
    /// The units of work that searches and closings have spent since the owner reset this.
    pub work: usize,
}

impl Tape {
    /// A tape with room for a short document.
    pub fn new() -> Self {
        let mut levels = Vec::with_capacity(64);
        levels.push(Level { member: NONE, ..Level::default() });
        Self { levels, text: Vec::with_capacity(512), ..Self::default() }
    }

    /// Takes what `cursor` owns of another tape, and keeps its own memory.
    pub fn copy(&mut self, other: &Self, cursor: &Cursor) {
        other.levels[..cursor.levels as usize].clone_into(&mut self.levels);
        other.text[..cursor.text as usize].clone_into(&mut self.text);
        self.ledger.copy(&other.ledger);
    }

    /// Forgets all that was written.
    pub fn clear(&mut self) {
        self.ledger.clear();
    }

    pub fn bytes(&self) -> usize {
        let levels = self.levels.capacity() * size_of::<Level>();
        levels + self.text.capacity() + self.ledger.bytes() + self.search.bytes()
    }

    #[inline]
    pub fn level(&self, level: u32) -> &Level {
        &self.levels[level as usize]
    }

    /// The containers that are open at `cursor`, innermost first.
    pub fn stack(&self, cursor: &Cursor) -> impl Iterator<Item = &Level> {
        std::iter::successors(Some(self.level(cursor.level)), |level| {
            Some(self.level(level.parent))
        })
        .take_while(|level| level.depth > 0)
    }

    /// Makes `level` the top of the cursor's stack.
    #[inline]
    pub(super) fn enter(&mut self, cursor: &mut Cursor, level: Level) {
        self.levels.truncate(cursor.levels as usize);
        self.levels.push(level);
        cursor.level = cursor.levels;
        cursor.levels += 1;
    }

    #[inline]
    pub(super) fn record(&mut self, cursor: &mut Cursor, bytes: &[u8]) {
        self.text.truncate(cursor.text as usize);
        bytes.iter().for_each(|&byte| self.text.push(byte));
        cursor.text += bytes.len() as u32;
    }

    /// The number or the recorded string so far.
    #[inline]
    pub fn text(&self, cursor: &Cursor) -> &[u8] {
        &self.text[cursor.text_start as usize..cursor.text as usize]
    }

    /// A hash of what was recorded on the way from `before` to `after`.
    pub fn written(&self, before: &Cursor, after: &Cursor) -> u64 {
        let text = &self.text[before.text as usize..after.text as usize];
        foldhash::quality::FixedState::default()
            .hash_one((text, self.ledger.between(before.ledger, after.ledger)))
    }

    /// Notes each prefix of the recorded string of at least `from` bytes under `place`.
    pub(super) fn note_prefixes(&mut self, cursor: &mut Cursor, place: u64, from: usize) {
        let text = &self.text[cursor.text_start as usize..cursor.text as usize];
        self.ledger.note_prefixes(&mut cursor.ledger, place, text, from);
    }
}
