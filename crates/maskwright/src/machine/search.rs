//! Looks ahead from a cursor: which bytes may come, and whether a new key or item can still be made.

use smallvec::SmallVec;

use super::{Cursor, Phase, Run};
use crate::bits;
use crate::error::Limit;
use crate::meter::Refusal;
use crate::number::{FAITHFUL_DIGITS, Part};
use crate::options::Spelling;
use crate::pattern::{Language, UNBOUNDED};

/// Room for this many free characters or digits gives more values than any output can use up.
pub(crate) const PLENTY: u32 = 8;
/// The most steps of one search.
const STEPS: usize = 2_000_000;
/// The units of work in trying one byte.
pub(crate) const STEP_WORK: usize = 8;

pub(crate) type Bytes = SmallVec<[u8; 256]>;

/// The memory of a search, which is empty between searches.
#[derive(Debug, Default)]
pub(super) struct Search {
    stack: Vec<(Cursor, smallvec::IntoIter<[u8; 256]>)>,
    seen: foldhash::HashSet<u64>,
}

impl Search {
    pub fn bytes(&self) -> usize {
        self.stack.capacity() * size_of::<(Cursor, Bytes)>() + 9 * self.seen.capacity()
    }
}

impl Run<'_> {
    /// Every byte that the cursor takes and some that it does not, those that close things first.
    /// Whitespace is among them only where it is owed.
    pub fn candidates(&self, cursor: &Cursor) -> Bytes {
        let is_object = || self.machine.frame(cursor.node).is_object;
        Bytes::from_slice(match cursor.phase {
            _ if self.owes_space(cursor) => b" ",
            Phase::Begin | Phase::Value => b"\"0123456789-ntf[{",
            Phase::Open if is_object() => b"}\"",
            Phase::Open => b"]\"0123456789-ntf[{",
            Phase::Colon => b":",
            Phase::Word => &super::step::WORDS[cursor.states as usize].0[cursor.run.into()..][..1],
            Phase::Outer => return (0..=255).collect(),
            Phase::Number if cursor.level == 0 => return (0..=255).collect(),
            // Runs of zeros or nines are the likeliest to round onto a number that was used.
            Phase::Number => b"}],546372819.0eE-+",
            Phase::After => b"}],",
            Phase::Key => b"\"",
            Phase::End | Phase::Stopped => b"",
            Phase::Text | Phase::Name => return self.text_candidates(cursor),
        })
    }

    fn text_candidates(&self, cursor: &Cursor) -> Bytes {
        if !cursor.pending.is_clear() {
            return cursor.pending.continuations().collect();
        }
        let (mut possible, mut bytes) = (self.text_bytes(cursor), Bytes::from_slice(b"\""));
        let escapes = bits::contains(&possible, b'\\'.into());
        [b'"', b'\\'].into_iter().for_each(|byte| bits::remove(&mut possible, byte.into()));
        // Lowercase letters first, since they make the likeliest filler.
        let words = [3, 2, 1, 6, 7].into_iter();
        bytes.extend(words.flat_map(|word| {
            bits::ones(&possible[word..=word]).map(move |bit| (32 * word as u32 + bit) as u8)
        }));
        bytes.extend(escapes.then_some(b'\\'));
        bytes
    }

    /// The bits of every byte that a cursor between two characters takes, and of some more.
    pub fn text_bytes(&self, cursor: &Cursor) -> [u32; 8] {
        let (menu, mut bytes) = (self.machine.menu(cursor), [0; 8]);
        let mut escapes = menu.escaped || self.machine.style.spelling == Spelling::Any;
        for (_, language, state) in self.machine.alive(menu, cursor) {
            let state = language.dfa.state(state);
            let ([low, high], wide) = (state.ascii, if state.wide { u32::MAX } else { 0 });
            bits::unite(
                &mut bytes,
                &[0, (low >> 32) as u32, high as u32, (high >> 32) as u32, 0, 0, wide, wide],
            );
            escapes = true;
        }
        let spelt = menu.branches(cursor.span, true).map(|(byte, _)| byte);
        spelt
            .chain([b'"'])
            .chain(escapes.then_some(b'\\'))
            .for_each(|byte| bits::insert(&mut bytes, byte.into()));
        bytes
    }

    /// Whether the key being written can be one that the object names.
    pub fn has_named_key(&self, cursor: &Cursor) -> bool {
        let menu = self.machine.menu(cursor);
        cursor.pending.is_clear()
            && menu.offers(if cursor.phase == Phase::Key { menu.all_words() } else { cursor.span })
    }

    /// Whether a number can go on in very many ways even after any `most` digits.
    pub fn has_digits_to_spare(&self, cursor: &Cursor, most: u32) -> bool {
        cursor.phase == Phase::Number
            && cursor.part < Part::Mark
            && self.tape.text(cursor).len() as u32 + most + PLENTY <= FAITHFUL_DIGITS as u32
            && self.outlook(cursor).sure >= most + PLENTY
    }

    /// Whether so many strings or numbers can be written from here that one of them must be new.
    pub fn is_roomy(&self, cursor: &Cursor) -> bool {
        let roomy = |language: &Language, state, chars| {
            let facts = language.dfa.state(state);
            let loops = |bytes: &[u8; 8]| {
                bytes.iter().all(|&byte| language.dfa.next(state, byte.into()) == Some(state))
            };
            (facts.longest == UNBOUNDED && language.max == UNBOUNDED)
                || (language.max - chars > facts.shortest + PLENTY
                    && !language.is_tight()
                    && [b"abcdefgh", b"01234567", b"ABCDEFGH"].into_iter().any(loops))
        };
        match cursor.phase {
            Phase::Colon | Phase::Value if self.machine.start(cursor.node).has_many_numbers() => {
                true
            }
            Phase::Colon | Phase::Value | Phase::Key => {
                self.machine.menu(cursor).languages.iter().any(|language| roomy(language, 0, 0))
            }
            Phase::Number => self.has_digits_to_spare(cursor, 0),
            Phase::Text | Phase::Name => {
                let mut alive = self.machine.alive(self.machine.menu(cursor), cursor);
                // An unfinished character may lead away from where the room is.
                alive.any(|(_, language, state)| {
                    roomy(language, state, cursor.chars)
                        && (cursor.pending.is_clear() || language.dfa.state(state).universal)
                })
            }
            _ => false,
        }
    }

    /// Whether the document can be finished without a repeat.
    #[inline]
    pub fn is_viable(&mut self, cursor: &Cursor) -> bool {
        !self.is_hot(cursor) || self.is_roomy(cursor) || self.finds_new(cursor)
    }

    fn finds_new(&mut self, cursor: &Cursor) -> bool {
        self.has_unused_word(cursor).unwrap_or_else(|| {
            let (mut search, repeated) = (std::mem::take(&mut self.tape.search), self.repeated);
            let found = self.search(cursor, &mut search);
            search.stack.clear();
            // Clearing takes as long as the largest search did.
            search.seen.clear();
            search.seen.shrink_to(1024);
            (self.tape.search, self.repeated) = (search, repeated);
            found
        })
    }

    fn search(&mut self, cursor: &Cursor, Search { stack, seen }: &mut Search) -> bool {
        stack.push((*cursor, self.candidates(cursor).into_iter()));
        for _ in 0..STEPS {
            let Some((from, untried)) = stack.last_mut() else { return false };
            let Some(byte) = untried.next() else {
                stack.pop();
                continue;
            };
            let mut next = *from;
            self.tape.work += STEP_WORK;
            if byte.is_ascii_digit() && self.is_saturated(&next) {
                continue;
            }
            // The byte after a number may go straight on into the next item, which is hot again.
            let ends_number = next.phase == Phase::Number && byte == b',';
            if (if ends_number { self.end_number(&mut next) } else { self.step(&mut next, byte) })
                .is_none()
            {
                continue;
            }
            if !self.is_hot(&next) || self.is_roomy(&next) {
                return true;
            }
            match self.has_unused_word(&next) {
                Some(true) => return true,
                None if self.fingerprint(&next).is_none_or(|print| seen.insert(print)) => {
                    stack.push((next, self.candidates(&next).into_iter()));
                }
                _ => {}
            }
        }
        self.fault = Some(Refusal::Limit(Limit::Work));
        false
    }

    /// The cursor after `bytes`, if a valid document goes on that way.
    #[inline]
    pub fn advance(&mut self, cursor: &Cursor, bytes: &[u8]) -> Option<Cursor> {
        self.feed(cursor, bytes).filter(|next| self.is_viable(next))
    }

    /// The bytes with which every valid document goes on, at most `most` of them.
    pub fn forced(&mut self, mut cursor: Cursor, most: usize) -> Vec<u8> {
        let mut text = Vec::new();
        while text.len() < most && !self.is_accepting(&cursor) {
            if self
                .machine
                .around(self.tape, &cursor)
                .is_some_and(|outer| self.machine.specials(outer).next().is_some())
            {
                break;
            }
            let mut candidates = self.candidates(&cursor);
            candidates.extend((!candidates.contains(&b' ')).then_some(b' '));
            let mut allowed =
                candidates.into_iter().filter(|&byte| self.advance(&cursor, &[byte]).is_some());
            let (Some(byte), None) = (allowed.next(), allowed.next()) else { break };
            // The trials after it have overwritten what this byte put on the tape.
            let Some(next) = self.feed(&cursor, &[byte]) else { break };
            text.push(byte);
            cursor = next;
        }
        text
    }
}
