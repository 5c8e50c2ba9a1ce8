//! Small ids for values: hash-consing for one thread, and a memo that many threads read at once.

use std::hash::{BuildHasher, Hash};
use std::marker::PhantomData;
use std::ops::Index;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// Declares a newtype index into an arena.
macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub(crate) struct $name(pub u32);

        impl From<usize> for $name {
            fn from(index: usize) -> Self {
                Self(index as u32)
            }
        }

        impl From<$name> for usize {
            fn from(id: $name) -> Self {
                id.0 as usize
            }
        }
    };
}
pub(crate) use id;

/// Locks a cache. Its contents are whole between any two statements, so poison means nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An arena in which equal values get the same id, in order of first appearance.
#[derive(Clone)]
pub(crate) struct Interner<I, T> {
    values: Vec<T>,
    index: HashTable<(u32, u32)>,
    hasher: RandomState,
    id: PhantomData<I>,
}

impl<I, T> Default for Interner<I, T> {
    fn default() -> Self {
        let (index, hasher) = (HashTable::new(), RandomState::default());
        Self { values: Vec::new(), index, hasher, id: PhantomData }
    }
}

impl<I: From<usize>, T> Interner<I, T> {
    pub fn intern(&mut self, value: T) -> I
    where
        T: Hash + Eq,
    {
        let hash = self.hasher.hash_one(&value) as u32;
        self.find(hash, |known| *known == value).unwrap_or_else(|| self.push(hash, value))
    }

    /// Interns the value that `key` is the borrowed form of, building it only if it is new.
    pub fn intern_with<K>(&mut self, key: &K, build: impl FnOnce() -> T) -> I
    where
        K: Hash + Eq + ?Sized,
        T: std::borrow::Borrow<K>,
    {
        let hash = self.hasher.hash_one(key) as u32;
        self.find(hash, |known| known.borrow() == key).unwrap_or_else(|| self.push(hash, build()))
    }

    fn find(&self, hash: u32, same: impl Fn(&T) -> bool) -> Option<I> {
        let hit = |&(known, at): &(u32, u32)| known == hash && same(&self.values[at as usize]);
        self.index.find(spread(hash), hit).map(|&(_, at)| I::from(at as usize))
    }

    fn push(&mut self, hash: u32, value: T) -> I {
        let entry = (hash, self.values.len() as u32);
        self.index.insert_unique(spread(hash), entry, |&(hash, _)| spread(hash));
        self.values.push(value);
        I::from(entry.1 as usize)
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// The memory held, not counting what the values point to.
    pub fn bytes(&self) -> usize {
        self.values.capacity() * size_of::<T>() + self.index.allocation_size()
    }
}

/// The table reads both ends of a hash.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl<I: Into<usize>, T> Index<I> for Interner<I, T> {
    type Output = T;

    fn index(&self, id: I) -> &T {
        &self.values[id.into()]
    }
}

/// A cache that knows its size. Its owner empties it when that is too large, since what matters
/// comes back at once.
pub(crate) struct Cache<K, V> {
    map: indexmap::IndexMap<K, V, RandomState>,
    bytes: usize,
    /// How many of the first entries are never forgotten.
    pinned: usize,
}

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self { map: Default::default(), bytes: 0, pinned: 0 }
    }
}

impl<K: Hash + Eq, V> Cache<K, V> {
    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: std::borrow::Borrow<Q>,
    {
        self.map.get(key)
    }

    /// `bytes` is what the key and the value point to.
    pub fn insert(&mut self, key: K, value: V, bytes: usize) {
        self.bytes += bytes + 2 * size_of::<(K, V)>() + 64;
        self.map.insert(key, value);
    }
}

/// What an owner does alike to caches of different types.
pub(crate) trait Forget {
    /// The bytes that [`forget`](Self::forget) would free.
    fn bytes(&self) -> usize;
    fn forget(&self);
    /// Keeps the present entries for ever.
    fn pin(&self);
}

impl<K, V> Forget for Mutex<Cache<K, V>> {
    fn bytes(&self) -> usize {
        lock(self).bytes
    }

    fn forget(&self) {
        let cache = &mut *lock(self);
        cache.map.truncate(cache.pinned);
        cache.bytes = 0;
    }

    fn pin(&self) {
        let cache = &mut *lock(self);
        (cache.pinned, cache.bytes) = (cache.map.len(), 0);
    }
}

/// A grow-only map from short lists of words. Reading writes nothing, so readers never contend.
pub(crate) struct Memo<V> {
    entries: boxcar::Vec<(Key, V)>,
    /// Open-addressed tables of `hash << 32 | entry + 1`, each four times the one before. Outgrown
    /// ones stay, since a reader may be in them; such a reader at worst misses.
    tables: [OnceLock<Box<[AtomicU64]>>; 13],
    current: AtomicUsize,
    writer: Mutex<()>,
    hasher: RandomState,
}

type Key = smallvec::SmallVec<[u32; 10]>;

impl<V> Default for Memo<V> {
    fn default() -> Self {
        Self {
            entries: boxcar::Vec::new(),
            tables: Default::default(),
            current: AtomicUsize::new(0),
            writer: Mutex::new(()),
            hasher: RandomState::default(),
        }
    }
}

impl<V> Memo<V> {
    /// Roughly what one entry takes, apart from what its value points to.
    pub const ENTRY_BYTES: usize = size_of::<(Key, V)>() + 40;

    #[inline]
    pub fn get(&self, key: &[u32]) -> Option<&V> {
        let table = self.tables[self.current.load(Ordering::Acquire)].get()?;
        let hash = self.hasher.hash_one(key) as u32;
        let mut at = hash as usize;
        loop {
            let slot = table[at & (table.len() - 1)].load(Ordering::Acquire);
            if slot == 0 {
                return None;
            }
            if (slot >> 32) as u32 == hash {
                let (known, value) = &self.entries[slot as u32 as usize - 1];
                if known.len() == key.len() && known.iter().zip(key).all(|(a, b)| a == b) {
                    return Some(value);
                }
            }
            at += 1;
        }
    }

    /// Adds an entry. If two threads race to add one key, both entries stay and the first is found.
    pub fn insert(&self, key: &[u32], value: V) -> &V {
        let _writing = lock(&self.writer);
        let entry = self.entries.push((Key::from_slice(key), value));
        let empty =
            |level: usize| (0..256usize << (2 * level)).map(|_| AtomicU64::new(0)).collect();
        let level = self.current.load(Ordering::Relaxed);
        let mut table = self.tables[level].get_or_init(|| empty(level));
        if entry * 2 >= table.len() {
            let larger = self.tables[level + 1].get_or_init(|| empty(level + 1));
            let slots = table.iter().map(|slot| slot.load(Ordering::Relaxed));
            slots.filter(|&slot| slot != 0).for_each(|slot| place(larger, slot));
            self.current.store(level + 1, Ordering::Release);
            table = larger;
        }
        place(table, self.hasher.hash_one(key) << 32 | (entry as u64 + 1));
        &self.entries[entry].1
    }
}

fn place(table: &[AtomicU64], slot: u64) {
    let mut at = (slot >> 32) as usize;
    while table[at & (table.len() - 1)].load(Ordering::Relaxed) != 0 {
        at += 1;
    }
    table[at & (table.len() - 1)].store(slot, Ordering::Release);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_memo_keeps_every_entry_while_threads_grow_it() {
        let memo = Memo::default();
        std::thread::scope(|scope| {
            for thread in 0..2 {
                let memo = &memo;
                scope.spawn(move || {
                    for n in 0..5000 {
                        memo.insert(&[thread, n], n + thread);
                        assert_eq!(memo.get(&[thread, n / 2]), Some(&(n / 2 + thread)));
                    }
                });
            }
        });
        assert_eq!(memo.get(&[2, 0]), None);
    }
}
