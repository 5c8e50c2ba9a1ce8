//! A deterministic pushdown automaton over bytes, built from shapes as documents reach them.
//!
//! A [`Start`] is a place where a value begins, with the shapes that it may have. A [`Frame`] is the
//! inside of a container between members, with the alternatives that are still alive. A [`Member`]
//! joins them: it leads from a frame to a start, and from what the value turned out to be to the
//! next frame. These three are shared by all sequences; a [`Cursor`] and its [`Tape`] belong to one.

mod array;
mod cursor;
mod frame;
mod ledger;
mod menu;
mod numeral;
mod object;
mod outer;
mod search;
mod start;
mod step;
mod text;
mod unique;

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use smallvec::SmallVec;

pub(crate) use cursor::{Cursor, Level, Phase, Tape};
pub(crate) use frame::{Frame, Member, Roster, Thread, Way};
pub(crate) use menu::{Menu, Span};
pub(crate) use outer::{Outer, Strand};
pub(crate) use search::{PLENTY, STEP_WORK};
pub(crate) use start::Start;
pub(crate) use step::{Run, WORDS};

use crate::compose::Graph;
use crate::escape::Escapes;
use crate::intern::{Memo, lock};
use crate::meter::Outcome;
use crate::options::{Spelling, Whitespace};
use crate::shape::{ShapeId, Shapes};

/// Stands where an id is expected and there is none.
pub(crate) const NONE: u32 = u32::MAX;

/// Indices into the shapes of a [`Start`], in order.
pub(crate) type Tags = SmallVec<[u32; 4]>;
pub(crate) type Signature = SmallVec<[u32; 24]>;

/// How documents are written.
pub(crate) struct Style {
    pub whitespace: Whitespace,
    pub spelling: Spelling,
    pub escapes: Escapes,
    /// Whether a space may come first.
    pub leading_space: bool,
    /// How many members and digits a caller takes in one go. Counts that are farther than this
    /// from a bound share a frame.
    pub members: u32,
    pub digits: u32,
    /// The bytes of a string that a caller can take in one go with its closing quote.
    pub before_quote: [bool; 256],
}

/// The first word of a key in [`Machine::links`].
#[derive(Clone, Copy)]
enum Link {
    Start,
    Frame,
    Member,
    Key,
    After,
    States,
    Outer,
    Return,
}

pub(crate) struct Machine {
    pub style: Style,
    pub graph: Graph,
    /// Held while anything is built. Reading what was built takes no lock.
    shapes: Mutex<Shapes>,
    starts: boxcar::Vec<Start>,
    rosters: boxcar::Vec<Roster>,
    frames: boxcar::Vec<Frame>,
    members: boxcar::Vec<Member>,
    /// The states of several automata that read one string.
    states: boxcar::Vec<Box<[u32]>>,
    outers: boxcar::Vec<Outer>,
    links: Memo<u32>,
    built_bytes: AtomicUsize,
    shape_bytes: AtomicUsize,
}

impl Machine {
    /// A document's start, or the first state of a graph, gets the id 0.
    pub fn new(shapes: Shapes, graph: Graph, style: Style) -> Outcome<Self> {
        let machine = Self {
            style,
            graph,
            outers: boxcar::Vec::new(),
            shapes: Mutex::new(shapes),
            starts: boxcar::Vec::new(),
            rosters: boxcar::Vec::new(),
            frames: boxcar::Vec::new(),
            members: boxcar::Vec::new(),
            states: boxcar::Vec::new(),
            links: Memo::default(),
            built_bytes: AtomicUsize::new(0),
            shape_bytes: AtomicUsize::new(0),
        };
        machine.building(|shapes| match machine.graph.entry {
            Some(entry) => Ok(machine.outer_of(Vec::new(), [entry])),
            None => machine.start_of(shapes, &[shapes.roots[0]]),
        })?;
        Ok(machine)
    }

    /// Where a sequence begins.
    pub fn begin(&self) -> Cursor {
        let cursor = Cursor { levels: 1, fresh: 1, outer: NONE, ..Cursor::default() };
        if self.graph.entry.is_none() {
            cursor
        } else {
            Cursor { phase: Phase::Outer, run: self.style.leading_space.into(), ..cursor }
        }
    }

    /// Where a document of just this shape would begin.
    pub fn begin_value(&self, shape: ShapeId) -> Outcome<Cursor> {
        let node = self.building(|shapes| self.start_of(shapes, &[shape]))?;
        Ok(Cursor { phase: Phase::Begin, node, run: 0, ..self.begin() })
    }

    #[inline]
    pub fn start(&self, id: u32) -> &Start {
        &self.starts[id as usize]
    }

    #[inline]
    pub fn frame(&self, id: u32) -> &Frame {
        &self.frames[id as usize]
    }

    #[inline]
    pub fn member(&self, id: u32) -> &Member {
        &self.members[id as usize]
    }

    pub fn roster(&self, id: u32) -> &Roster {
        &self.rosters[id as usize]
    }

    /// Gives `build` the shapes, with a fresh allowance of work.
    pub fn building<T>(&self, build: impl FnOnce(&mut Shapes) -> Outcome<T>) -> Outcome<T> {
        let mut shapes = lock(&self.shapes);
        shapes.meter.refill();
        let built = build(&mut shapes);
        self.shape_bytes.store(shapes.bytes(), Ordering::Relaxed);
        built
    }

    /// The id that `key` was linked to, or else the one that `build` gives it.
    #[inline]
    fn linked(&self, key: &[u32], build: impl FnOnce() -> Outcome<u32>) -> Outcome<u32> {
        if let Some(&id) = self.links.get(key) {
            return Ok(id);
        }
        let id = build()?;
        self.count_bytes(Memo::<u32>::ENTRY_BYTES + 4 * key.len());
        Ok(*self.links.insert(key, id))
    }

    fn push<T>(&self, arena: &boxcar::Vec<T>, value: T, heap: usize) -> u32 {
        self.count_bytes(size_of::<T>() + heap);
        arena.push(value) as u32
    }

    pub fn count_bytes(&self, bytes: usize) {
        self.built_bytes.fetch_add(bytes, Ordering::Relaxed);
    }

    /// Roughly the memory held.
    pub fn bytes(&self) -> usize {
        self.built_bytes.load(Ordering::Relaxed) + self.shape_bytes.load(Ordering::Relaxed)
    }
}

/// An id that is worked out when it is first needed.
#[derive(Debug, Default)]
struct Lazy(AtomicU32);

impl Lazy {
    #[inline]
    fn get_or(&self, build: impl FnOnce() -> Outcome<u32>) -> Outcome<u32> {
        // Two above the id, so that `NONE` can be held too.
        match self.0.load(Ordering::Acquire) {
            0 => build().inspect(|id| self.0.store(id.wrapping_add(2), Ordering::Release)),
            held => Ok(held.wrapping_sub(2)),
        }
    }
}
