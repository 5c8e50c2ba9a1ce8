//! Keeps unnamed keys, and the items of a `uniqueItems` array, from repeating.
//!
//! A repeat is refused when it ends. Before that, a cursor is *hot* while what it writes may still
//! become one. Only a hot cursor can be a dead end, so only then is a search needed.

use std::hash::BuildHasher;

use super::cursor::Level;
use super::ledger::{Digest, extended, mix};
use super::{Cursor, Machine, Phase, Roster, Run, Tape};
use crate::number::{Decimal, FAITHFUL_DIGITS, Part, Typed};
use crate::pattern::DEAD;

/// What an entry of the ledger is about.
#[derive(Clone, Copy)]
enum Note {
    /// Prefixes of the scalars and keys at one path within unique items, and whole ones.
    Text,
    Digits,
    Name,
    Whole,
    /// Prefixes of one object's unnamed keys, and whole ones.
    Unnamed,
    Key,
    /// Prefixes of them from which one token can write the rest and the quote.
    Near,
    /// One array's items.
    Exact,
    Rounded,
    Lossy,
}

impl Note {
    fn at(self, place: impl Into<u64>) -> u64 {
        mix(self as u64, place.into())
    }
}

impl Cursor {
    fn trace_finish(&mut self) {
        self.trace.finished = self.trace.finished.saturating_add(1);
        self.trace.late |= self.trace.item_comma || self.trace.key_comma;
    }
}

impl Tape {
    /// Whether an open container holds an unnamed key or a unique item.
    pub fn remembers(&self, cursor: &Cursor) -> bool {
        self.stack(cursor).any(|level| level.watched || level.unnamed)
    }
}

impl Machine {
    /// Whether what the sequence has written so far could make something later a repeat.
    pub fn remembers(&self, tape: &Tape, cursor: &Cursor) -> bool {
        let in_unnamed = cursor.phase == Phase::Name
            && cursor.chars > 0
            && !self.menu(cursor).languages.is_empty();
        in_unnamed || tape.remembers(cursor)
    }
}

impl Run<'_> {
    fn note(&mut self, cursor: &mut Cursor, place: u64, hash: u64) -> bool {
        self.tape.ledger.note(&mut cursor.ledger, mix(place, hash))
    }

    #[inline]
    fn has_noted(&self, cursor: &Cursor, place: u64, hash: u64) -> bool {
        self.tape.ledger.contains(cursor.ledger, mix(place, hash))
    }

    /// Notes that `hash` stands at `path`. If that is new, so is every item around it.
    fn note_whole(&mut self, cursor: &mut Cursor, path: u64, hash: u64) {
        if self.note(cursor, Note::Whole.at(path), hash) {
            cursor.fresh = cursor.levels;
        }
    }

    #[inline]
    pub(super) fn enter_item(&mut self, cursor: &mut Cursor, member: u32, unique: bool) {
        let before = *self.tape.level(cursor.level);
        let outer = self.tape.level(before.parent);
        let mut level = Level {
            member,
            count: before.count + 1,
            watched: outer.watched || unique,
            since: outer.since,
            ..before
        };
        if level.watched {
            // Paths leave positions out, so they are the same whichever arrays are unique.
            level.path = mix(if outer.watched { outer.path } else { before.origin.into() }, 0);
            level.key = level.count.into();
            level.since = if unique && before.count > 0 { cursor.levels } else { outer.since };
        }
        self.tape.enter(cursor, level);
    }

    /// Begins the member under the key that was just read, unless the key is a repeat.
    #[inline]
    pub(super) fn enter_key(
        &mut self,
        cursor: &mut Cursor,
        member: u32,
        unnamed: bool,
    ) -> Option<()> {
        let before = *self.tape.level(cursor.level);
        let mut level =
            Level { member, count: before.count + 1, unnamed: before.unnamed || unnamed, ..before };
        if unnamed {
            cursor.trace_finish();
        }
        cursor.trace.key_comma = false;
        if unnamed && !self.blind {
            if !self.note(cursor, Note::Key.at(level.origin), cursor.hash) {
                self.repeated = true;
                return None;
            }
            self.tape.note_prefixes(cursor, Note::Unnamed.at(level.origin), 0);
            let near = self
                .tape
                .text(cursor)
                .iter()
                .rposition(|&byte| !self.machine.style.before_quote[usize::from(byte)])
                .map_or(0, |far| far + 1);
            self.tape.note_prefixes(cursor, Note::Near.at(level.origin), near);
            cursor.short_key |= near == 0;
        }
        if level.watched && !self.blind {
            let outer = self.tape.level(level.parent).path;
            (level.path, level.key) = (mix(outer, !cursor.hash), cursor.hash);
            self.tape.note_prefixes(cursor, Note::Name.at(outer), 0);
            self.note_whole(cursor, level.path, 0);
        }
        self.tape.enter(cursor, level);
        Some(())
    }

    pub(super) fn note_string(&mut self, cursor: &mut Cursor) -> Digest {
        self.tape.note_prefixes(cursor, Note::Text.at(self.tape.level(cursor.level).path), 0);
        Digest::of(b'"', cursor.hash)
    }

    pub(super) fn note_number(&mut self, cursor: &mut Cursor) -> Digest {
        let value = Decimal::parse(&String::from_utf8_lossy(self.tape.text(cursor)));
        let place = Note::Digits.at(self.tape.level(cursor.level).path);
        self.tape.ledger.note_prefixes(&mut cursor.ledger, place, value.digits(), 0);
        if !value.is_faithful() {
            self.tape.ledger.note_prefixes(&mut cursor.ledger, place, value.rounded().digits(), 0);
        }
        Digest::number(&value, cursor.part <= Part::Whole)
    }

    /// Notes a finished value within a unique item, and says whether it is an item that repeats.
    pub(super) fn note_value(&mut self, cursor: &mut Cursor, digest: Digest) -> bool {
        let level = *self.tape.level(cursor.level);
        let member = self.machine.member(level.member);
        let is_item =
            member.guarded && matches!(self.machine.roster(member.roster), Roster::Arrays(_));
        if is_item {
            cursor.trace_finish();
        }
        if self.blind {
            return false;
        }
        self.note_whole(cursor, level.path, digest.rounded);
        let mut repeated = false;
        if is_item {
            let [exact, rounded, lossy] =
                [Note::Exact, Note::Rounded, Note::Lossy].map(|note| note.at(level.origin));
            repeated = !self.note(cursor, exact, digest.exact)
                | self.has_noted(cursor, lossy, digest.rounded);
            repeated |= !self.note(cursor, rounded, digest.rounded) && digest.lossy;
            if digest.lossy {
                self.note(cursor, lossy, digest.rounded);
            }
        }
        let since = self.tape.level(level.parent).since;
        self.tape
            .enter(cursor, Level { digest: level.digest.with(level.key, digest), since, ..level });
        self.repeated |= repeated;
        repeated
    }

    /// Whether the unique item being written has shown nothing new yet.
    #[inline]
    pub fn is_hot_item(&self, cursor: &Cursor) -> bool {
        self.tape.level(cursor.level).since >= cursor.fresh
    }

    /// Whether the key or the item being written may still become a repeat. True may be mistaken.
    #[inline]
    pub fn is_hot(&self, cursor: &Cursor) -> bool {
        if !cursor.has_history() {
            return false;
        }
        let level = self.tape.level(cursor.level);
        let item = self.is_hot_item(cursor);
        match cursor.phase {
            Phase::Text | Phase::Name => self.is_hot_with(cursor, cursor.pending.first_byte()),
            Phase::Number => item && self.is_hot_number(cursor, level.path),
            Phase::Key => item || level.unnamed,
            _ => item,
        }
    }

    /// Whether a string is hot once `more` of its text has come.
    #[inline]
    pub fn is_hot_with(&self, cursor: &Cursor, more: Option<u8>) -> bool {
        let (level, item) = (self.tape.level(cursor.level), self.is_hot_item(cursor));
        let hash = more.map_or(cursor.hash, |byte| extended(cursor.hash, byte));
        let seen = |place: u64| self.has_noted(cursor, place, hash);
        if cursor.phase == Phase::Text {
            return item && seen(Note::Text.at(level.path));
        }
        (level.unnamed
            && !self.machine.menu(cursor).languages.is_empty()
            && seen(Note::Unnamed.at(level.origin)))
            || (item && seen(Note::Name.at(self.tape.level(level.parent).path)))
    }

    /// Where only listed words can finish a hot string, whether it can become new, if they alone tell.
    pub(super) fn has_unused_word(&self, cursor: &Cursor) -> Option<bool> {
        if cursor.phase != Phase::Text || cursor.states != DEAD || !cursor.pending.is_clear() {
            return None;
        }
        let (menu, level) = (self.machine.menu(cursor), self.tape.level(cursor.level));
        let member = self.machine.member(level.member);
        let mut all_repeat = match self.machine.roster(member.roster) {
            Roster::Arrays(rules) => {
                member.ways.iter().all(|way| rules[way.thread.choice as usize].1.unique)
            }
            Roster::Objects(_) => false,
        };
        for word in cursor.span.range().filter(|&word| menu.offered.contains(word)) {
            let rest = &menu.words.bytes_of(word)[cursor.span.len as usize..];
            let hash = rest.iter().fold(cursor.hash, |hash, &byte| extended(hash, byte));
            let digest = Digest::of(b'"', hash);
            if !self.has_noted(cursor, Note::Whole.at(level.path), digest.rounded) {
                return Some(true);
            }
            all_repeat &= self.has_noted(cursor, Note::Exact.at(level.origin), digest.exact);
        }
        all_repeat.then_some(false)
    }

    /// Whether the next token may make a repeat, or leave no other way. True may be mistaken.
    #[inline]
    pub fn is_at_risk(&self, cursor: &Cursor) -> bool {
        let level = self.tape.level(cursor.level);
        if self.is_hot_item(cursor)
            || !level.unnamed
            || !matches!(cursor.phase, Phase::Key | Phase::Name)
        {
            return self.is_hot(cursor);
        }
        // Among keys that can always grow, only finishing an old one goes wrong.
        let is_endless =
            self.machine.menu(cursor).languages.iter().all(|language| language.is_endless());
        match cursor.phase {
            Phase::Key if is_endless => self.has_noted(cursor, Note::Near.at(level.origin), 0),
            _ if is_endless && cursor.pending.is_clear() => {
                self.has_noted(cursor, Note::Near.at(level.origin), cursor.hash)
            }
            _ => self.is_hot(cursor),
        }
    }

    fn is_hot_number(&self, cursor: &Cursor, path: u64) -> bool {
        let typed = Typed::new(self.tape.text(cursor));
        // Long numbers and tiny ones can round onto another whose digits differ.
        let may_round = typed.digit_count() + self.machine.style.digits > FAITHFUL_DIGITS as u32
            || typed.part >= Part::Mark;
        let hash = typed.significant().iter().fold(0, |hash, &digit| extended(hash, digit));
        may_round || self.has_noted(cursor, Note::Digits.at(path), hash)
    }

    /// A hash of all that matters to a search for a new value, where spellings and orders of keys
    /// that say the same meet again.
    pub(super) fn fingerprint(&self, cursor: &Cursor) -> Option<u64> {
        let mut level = self.tape.level(cursor.level);
        let own = match cursor.phase {
            Phase::After => 0,
            Phase::Number if cursor.part >= Part::Mark => {
                let state = foldhash::quality::FixedState::default()
                    .hash_one(Typed::new(self.tape.text(cursor)).scaling());
                mix(state, mix(level.member.into(), level.key))
            }
            Phase::Text if cursor.pending.is_clear() => {
                mix(cursor.hash, mix(level.member.into(), level.key))
            }
            Phase::Name if cursor.pending.is_clear() => cursor.hash,
            _ => return None,
        };
        let mut hash =
            mix(mix(own, (cursor.phase as u64) << 32 | u64::from(cursor.node)), level.digest.exact);
        while self.tape.level(level.parent).watched {
            level = self.tape.level(level.parent);
            hash = mix(mix(hash, level.member.into()), mix(level.key, level.digest.exact));
        }
        Some(hash)
    }
}
