//! The memory of matchers that are gone, kept so that the steps of new ones need not allocate.

use std::sync::Mutex;

use crate::intern::lock;
use crate::machine::{Cursor, Tape};
use crate::mask::Scratch;

/// The most bytes that are kept of one matcher.
const LARGEST: usize = 2 << 20;

/// What a sequence writes to as it goes.
#[derive(Default)]
pub(crate) struct Memory {
    pub tape: Tape,
    /// The cursor before each token.
    pub history: Vec<Cursor>,
    pub scratch: Scratch,
}

impl Memory {
    fn bytes(&self) -> usize {
        self.tape.bytes() + self.history.capacity() * size_of::<Cursor>() + self.scratch.bytes()
    }
}

pub(crate) struct Spares {
    /// With their bytes in all.
    kept: Mutex<(Vec<Memory>, usize)>,
    capacity: usize,
}

impl Spares {
    pub fn new(capacity: usize) -> Self {
        Self { kept: Mutex::default(), capacity }
    }

    pub fn take(&self) -> Memory {
        let (spares, bytes) = &mut *lock(&self.kept);
        let spare = spares.pop().inspect(|spare| *bytes -= spare.bytes());
        spare.unwrap_or_else(|| Memory {
            tape: Tape::new(),
            history: Vec::with_capacity(128),
            scratch: Scratch::default(),
        })
    }

    pub fn keep(&self, mut memory: Memory) {
        memory.tape.clear();
        memory.history.clear();
        memory.scratch.clear();
        let ((spares, bytes), more) = (&mut *lock(&self.kept), memory.bytes());
        if more <= LARGEST && *bytes + more <= self.capacity {
            *bytes += more;
            spares.push(memory);
        }
    }

    pub fn bytes(&self) -> usize {
        lock(&self.kept).1
    }
}
