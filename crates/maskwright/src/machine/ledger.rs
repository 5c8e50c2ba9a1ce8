//! Hashes of what a sequence has written, to tell whether a key or an item is new.

use std::hash::BuildHasher;

use hashbrown::HashTable;

use crate::number::Decimal;

#[inline]
pub(super) fn mix(a: u64, b: u64) -> u64 {
    foldhash::quality::FixedState::with_seed(0).hash_one((a, b))
}

/// Stands for a value, whatever its spelling and the order of its keys.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Digest {
    pub exact: u64,
    /// The same with each number as a double.
    pub rounded: u64,
    /// Whether a consumer will round one of its numbers in a way that could lose a difference.
    pub lossy: bool,
}

impl Digest {
    /// `kind` is the first byte of the value.
    pub fn of(kind: u8, hash: u64) -> Self {
        let exact = mix(kind.into(), hash);
        Self { exact, rounded: exact, lossy: false }
    }

    pub fn number(value: &Decimal, is_literal_integer: bool) -> Self {
        let exact = foldhash::quality::FixedState::with_seed(0).hash_one(value);
        match value.is_faithful() {
            true => Self { exact, rounded: exact, lossy: false },
            false => Self {
                exact,
                rounded: foldhash::quality::FixedState::with_seed(0).hash_one(value.rounded()),
                lossy: !is_literal_integer,
            },
        }
    }

    /// The members so far and one more, whose key or position has the hash `key`.
    pub fn with(self, key: u64, value: Self) -> Self {
        Self {
            exact: self.exact.wrapping_add(mix(key, value.exact)),
            rounded: self.rounded.wrapping_add(mix(key, value.rounded)),
            lossy: self.lossy || value.lossy,
        }
    }

    /// The container of these members.
    pub fn closed(self, bracket: u8) -> Self {
        Self {
            exact: mix(bracket.into(), self.exact),
            rounded: mix(bracket.into(), self.rounded),
            ..self
        }
    }
}

/// A set that remembers its order of insertion. Each call names how many entries the caller owns.
#[derive(Debug, Default)]
pub(super) struct Ledger {
    log: Vec<u64>,
    index: HashTable<u32>,
}

impl Ledger {
    pub fn copy(&mut self, other: &Self) {
        self.log.clone_from(&other.log);
        self.index.clone_from(&other.index);
    }

    pub fn clear(&mut self) {
        self.log.clear();
        self.index.clear();
    }

    pub fn between(&self, from: u32, to: u32) -> &[u64] {
        &self.log[from as usize..to as usize]
    }

    pub fn bytes(&self) -> usize {
        8 * self.log.capacity() + self.index.allocation_size()
    }

    #[inline]
    pub fn contains(&self, len: u32, hash: u64) -> bool {
        self.index.find(hash, |&at| self.log[at as usize] == hash).is_some_and(|&at| at < len)
    }

    /// Adds `hash`, and says whether it is new.
    pub fn note(&mut self, len: &mut u32, hash: u64) -> bool {
        if self.contains(*len, hash) {
            return false;
        }
        for (at, gone) in (*len..).zip(self.log.drain(*len as usize..)) {
            if let Ok(entry) = self.index.find_entry(gone, |&other| other == at) {
                entry.remove();
            }
        }
        self.log.push(hash);
        self.index.insert_unique(hash, *len, |&at| self.log[at as usize]);
        *len += 1;
        true
    }

    /// Notes `mix(place, hash)` for the hash of each prefix of `bytes` that has at least `from` of them.
    pub fn note_prefixes(&mut self, len: &mut u32, place: u64, bytes: &[u8], from: usize) {
        let mut hash = bytes[..from].iter().fold(0, |hash, &byte| extended(hash, byte));
        self.note(len, mix(place, hash));
        for &byte in &bytes[from..] {
            hash = extended(hash, byte);
            self.note(len, mix(place, hash));
        }
    }
}

/// The hash of a text with one more byte. That of the empty text is 0.
#[inline]
pub(super) fn extended(hash: u64, byte: u8) -> u64 {
    mix(hash, byte.into())
}
