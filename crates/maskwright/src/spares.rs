//! The memory of matchers that are gone, kept so that the steps of new ones need not allocate.

use std::sync::Mutex;

use crate::intern::lock;
use crate::machine::{Cursor, Tape};
use crate::mask::Scratch;

/// The most bytes that are kept, in all and of one matcher.
const CAPACITY: usize = 16 << 20;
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

#[derive(Default)]
pub(crate) struct Spares(Mutex<(Vec<Memory>, usize)>);

impl Spares {
    pub fn take(&self) -> Memory {
        let (spares, bytes) = &mut *lock(&self.0);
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
        let ((spares, bytes), more) = (&mut *lock(&self.0), memory.bytes());
        if more <= LARGEST && *bytes + more <= CAPACITY {
            *bytes += more;
            spares.push(memory);
        }
    }

    pub fn bytes(&self) -> usize {
        lock(&self.0).1
    }
}
