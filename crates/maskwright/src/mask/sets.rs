//! The token sets that all grammars of one compiler share.

use std::hash::{BuildHasher, Hash};
use std::sync::{Arc, Mutex};

use super::stay::{Place, Stay};
use super::wide::{Branch, Sorted};
use super::{Bitset, bulk};
use crate::bits;
use crate::escape::Pending;
use crate::intern::{Cache, Forget, lock};
use crate::pattern::{Language, UNBOUNDED, Window};
use crate::vocabulary::{Strings, Symbols, Tables, Vocabulary, each};

/// More tokens than this are kept as a bitset.
pub(super) const LISTED: usize = 100;
/// Rooms up to this have a ready bitset.
const ROOMS: u32 = 256;

/// A set of tokens, as a bitset and a list that do not overlap.
#[derive(Clone, Debug, Default)]
pub(super) struct Tokens {
    pub bitset: Option<Arc<Bitset>>,
    pub listed: Vec<u32>,
}

impl Tokens {
    /// A bitset that something else holds too is not counted.
    pub fn bytes(&self, holders: usize) -> usize {
        let bitset = self.bitset.as_ref().filter(|bitset| Arc::strong_count(bitset) <= holders);
        size_of::<Self>()
            + 4 * self.listed.capacity()
            + bitset.map_or(0, |bitset| size_of_val(bitset.words()))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum StayKey {
    Place {
        strings: u32,
        dfa: u64,
        state: u32,
        window: Window,
        pending: Pending,
        plain: bool,
    },
    /// Stands for all the places of a language, and is forgotten with them.
    Warm(u64, Window, bool),
}

/// Which of the vocabulary's bitsets are united over a set of symbols.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Position {
    First,
    Later,
}

type Shared<K, V> = Mutex<Cache<K, Arc<V>>>;

pub(crate) struct Sets {
    pub vocabulary: Vocabulary,
    any: Language,
    /// What stays in a string that allows anything: for each table, with any escapes and with plain
    /// ones, and for all tokens by the room that is left.
    free: Vec<[Arc<Stay>; 2]>,
    by_room: Vec<Arc<Stay>>,
    stays: Shared<StayKey, Stay>,
    sorted: Shared<Vec<Branch>, Sorted>,
    classes: Shared<(Position, Symbols), [u32]>,
    /// By the hash of their words.
    bitsets: Shared<u64, Bitset>,
    /// By a list of tokens and names, followed by the ids of bitsets.
    unions: Shared<Box<[u32]>, Tokens>,
    /// The bytes past which all of those are emptied together.
    capacity: usize,
}

impl Sets {
    pub fn new(vocabulary: Vocabulary) -> Self {
        let (any, free, by_room) = (Language::any(), Vec::new(), Vec::new());
        let mut sets = Self {
            vocabulary,
            any,
            free,
            by_room,
            stays: Mutex::default(),
            sorted: Mutex::default(),
            classes: Mutex::default(),
            bitsets: Mutex::default(),
            unions: Mutex::default(),
            capacity: usize::MAX,
        };
        let free = |strings, room, pending, plain| {
            sets.cached(
                strings,
                Place {
                    language: &sets.any,
                    state: 0,
                    window: Window { need: 0, room },
                    pending,
                    plain,
                },
                &mut 0,
            )
        };
        let (tables, clear) = (sets.tables(), Pending::default());
        let all = [&tables.inside].into_iter().chain(&tables.outside.strings);
        let unbounded = all
            .map(|strings| [false, true].map(|plain| free(strings, UNBOUNDED, clear, plain)))
            .collect();
        let by_room = (0..=tables.inside.longest.min(ROOMS))
            .map(|room| free(&tables.inside, room, clear, false))
            .collect();
        for strings in &tables.outside.strings {
            (0..=strings.longest.min(ROOMS)).for_each(|room| _ = free(strings, room, clear, false));
        }
        // The places where a token most often ends inside a character.
        for start in [&b"\\"[..], b"\\u", b"\xC3", b"\xE4", b"\xF0", b"\xF0\x9F"] {
            let mut pending = clear;
            if start.iter().all(|&byte| pending.read(byte, &tables.escapes).is_some()) {
                free(&tables.inside, UNBOUNDED, pending.blurred(), false);
            }
        }
        (sets.free, sets.by_room) = (unbounded, by_room);
        sets
    }

    #[inline]
    pub fn tables(&self) -> &Tables {
        &self.vocabulary.0
    }

    /// What the tokens of a table do in a string that allows anything.
    #[inline]
    pub(super) fn free(&self, strings: u32, plain: bool) -> &Stay {
        &self.free[strings as usize][usize::from(plain)]
    }

    /// The tokens that stay in a string that allows anything and has this much room, if they are
    /// a ready bitset.
    #[inline]
    pub(super) fn by_room(&self, room: u32) -> Option<&Bitset> {
        self.by_room.get(room as usize)?.tokens.bitset.as_deref()
    }

    /// What the tokens of `strings` do at `place`. The contents may include some that are too short.
    pub(super) fn stay(&self, strings: &Strings, place: Place) -> Arc<Stay> {
        self.stay_counting(strings, place, &mut 0)
    }

    pub(super) fn stay_counting<'a>(
        &'a self,
        strings: &Strings,
        mut place: Place<'a>,
        work: &mut usize,
    ) -> Arc<Stay> {
        if place.is_universal() {
            (place.language, place.state) = (&self.any, 0);
            place.pending = if place.plain && place.pending.is_escape() {
                place.pending
            } else {
                place.pending.blurred()
            };
        }
        if place.language.dfa.endless && !place.language.is_tight() {
            place.window.need = 0;
        }
        match self.by_room.get(place.window.room as usize) {
            Some(stay)
                if strings.id == 0
                    && place.is_universal()
                    && place.pending.is_clear()
                    && !place.plain =>
            {
                stay.clone()
            }
            _ => self.cached(strings, place, work),
        }
    }

    fn cached(&self, strings: &Strings, place: Place, work: &mut usize) -> Arc<Stay> {
        let Place { language, state, window, pending, plain } = place;
        let key = StayKey::Place {
            strings: strings.id,
            dfa: language.dfa.id,
            state,
            window,
            pending,
            plain,
        };
        *work += 20;
        if let Some(stay) = lock(&self.stays).get(&key) {
            return stay.clone();
        }
        let stay = Arc::new(Stay::new(self, strings, place, work));
        self.keep(
            &self.stays,
            key,
            stay.clone(),
            size_of::<Stay>() + stay.tokens.bytes(2) + 4 * stay.leavers.capacity(),
        );
        stay
    }

    pub(super) fn is_warm(&self, language: &Language, plain: bool) -> bool {
        lock(&self.stays).get(&StayKey::Warm(language.dfa.id, language.bounds(), plain)).is_some()
    }

    pub(super) fn set_warm(&self, language: &Language, plain: bool) {
        self.keep(
            &self.stays,
            StayKey::Warm(language.dfa.id, language.bounds(), plain),
            self.free[0][0].clone(),
            0,
        );
    }

    pub(super) fn sorted(&self, branches: Vec<Branch>, work: &mut usize) -> Arc<Sorted> {
        if let Some(sorted) = lock(&self.sorted).get(&branches) {
            return sorted.clone();
        }
        let sorted = Arc::new(Sorted::new(self, &branches, work));
        let bytes = size_of_val(&*branches) + sorted.sure.bytes(2) + 4 * sorted.doubtful.capacity();
        self.keep(&self.sorted, branches, sorted.clone(), bytes);
        sorted
    }

    /// One bitset for equal words, which keeps the sets in use few enough for a processor's cache.
    pub fn interned(&self, words: Vec<u32>) -> Arc<Bitset> {
        let hash = foldhash::fast::FixedState::default().hash_one(&words);
        if let Some(known) = lock(&self.bitsets).get(&hash).filter(|known| known.words() == words) {
            return known.clone();
        }
        let bitset = Arc::new(Bitset::new(words));
        self.keep(&self.bitsets, hash, bitset.clone(), size_of_val(bitset.words()));
        bitset
    }

    /// The set with these bits, as a list if that is short.
    pub(super) fn tokens_of(&self, words: Vec<u32>) -> Tokens {
        match words.iter().filter(|&&word| word != 0).nth(LISTED) {
            None => Tokens { bitset: None, listed: bits::ones(&words).collect() },
            Some(_) => Tokens { bitset: Some(self.interned(words)), listed: Vec::new() },
        }
    }

    /// The union of `bitsets` and of tokens and names, which it empties: a list if `as_list` is set
    /// or it is short, and otherwise a bitset.
    pub(super) fn union(
        &self,
        bitsets: &[Arc<Bitset>],
        words: &mut Vec<u32>,
        as_list: bool,
    ) -> Arc<Tokens> {
        let len = words.len();
        bitsets
            .iter()
            .for_each(|bitset| words.extend([bitset.id() as u32, (bitset.id() >> 32) as u32]));
        words.push((len as u32) << 1 | u32::from(as_list));
        let known = lock(&self.unions).get(&words[..]).cloned();
        let union = known.unwrap_or_else(|| {
            let listed = bulk::expanded(self, &words[..len]);
            let union = Arc::new(match bitsets {
                [] if as_list || listed.len() <= LISTED / 2 => Tokens { bitset: None, listed },
                _ => Tokens {
                    bitset: Some(self.interned(self.united(bitsets, &listed))),
                    listed: Vec::new(),
                },
            });
            self.keep(
                &self.unions,
                words[..].into(),
                union.clone(),
                union.bytes(2) + 4 * words.len(),
            );
            union
        });
        words.clear();
        union
    }

    pub(super) fn united(&self, bitsets: &[Arc<Bitset>], tokens: &[u32]) -> Vec<u32> {
        let mut words = bitsets
            .first()
            .map_or_else(|| vec![0; self.tables().mask_words()], |first| first.words().to_vec());
        bitsets.iter().skip(1).for_each(|bitset| bits::unite(&mut words, bitset.words()));
        tokens.iter().for_each(|&token| bits::insert(&mut words, token));
        words
    }

    /// The tokens that have one of `symbols` at `position`.
    pub(super) fn having(
        &self,
        position: Position,
        symbols: Symbols,
        work: &mut usize,
    ) -> Arc<[u32]> {
        if let Some(words) = lock(&self.classes).get(&(position, symbols)) {
            return words.clone();
        }
        let mut words = vec![0; self.tables().mask_words()];
        let classes = &self.tables().classes;
        let rows = if position == Position::First { &classes.first } else { &classes.later };
        // Whole groups of eight symbols have a row of their own.
        let groups = (0..16).filter(|group| (symbols >> (8 * group)) as u8 == u8::MAX);
        let rest = groups.clone().fold(symbols, |rest, group| rest & !(0xFF << (8 * group)));
        for row in groups
            .map(|group| 128 + group)
            .chain(each(rest).filter(|&symbol| classes.weight[symbol] > 0))
        {
            bits::unite(&mut words, &rows[row]);
            *work += words.len() / 24;
        }
        let words: Arc<[u32]> = words.into();
        self.keep(&self.classes, (position, symbols), words.clone(), size_of_val(&*words));
        words
    }

    fn caches(&self) -> [&dyn Forget; 5] {
        [&self.stays, &self.sorted, &self.classes, &self.bitsets, &self.unions]
    }

    fn keep<K: Hash + Eq, V: ?Sized>(
        &self,
        cache: &Shared<K, V>,
        key: K,
        value: Arc<V>,
        bytes: usize,
    ) {
        lock(cache).insert(key, value, bytes);
        if self.bytes() > self.capacity {
            self.caches().into_iter().for_each(Forget::forget);
        }
    }

    /// Keeps the sets so far for ever, and up to `capacity` bytes of later ones.
    pub fn pin(&mut self, capacity: usize) {
        self.caches().into_iter().for_each(Forget::pin);
        self.capacity = capacity;
    }

    /// Roughly the memory of the sets that are not pinned. A bitset that two caches share counts twice.
    pub fn bytes(&self) -> usize {
        self.caches().into_iter().map(Forget::bytes).sum()
    }
}
