//! The inside of an array or an object: the alternatives that are alive, and how a member moves them.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::object::Objects;
use super::{Lazy, Level, Link, Machine, Menu, NONE, Signature, Tags};
use crate::bits;
use crate::meter::Outcome;
use crate::shape::{ArrayRule, Branch, FormId, Key, ShapeId, Shapes};

/// The alternatives with which a container began, each with its tag.
#[derive(Debug)]
pub(crate) enum Roster {
    Arrays(SmallVec<[(u32, Arc<ArrayRule>); 1]>),
    Objects(Objects),
}

/// How far one alternative of a roster has come. It can be completed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Thread {
    pub choice: u32,
    /// What an object must still satisfy besides its layout.
    pub pending: FormId,
    /// An array's counts for `contains`, or a bit for each slot of an object that is used or passed.
    pub marks: SmallVec<[u32; 2]>,
}

pub(super) type Threads = SmallVec<[Thread; 1]>;
/// For each kind of value that a member may have, the thread that it leaves.
pub(super) type Kinds = SmallVec<[(ShapeId, Thread); 1]>;

#[derive(Debug, Default)]
pub(crate) struct Frame {
    pub roster: u32,
    pub threads: Threads,
    /// The numbers of members that the frame stands for. No bound tells them apart.
    pub counts: Range<u32>,
    /// The tags of the container if it closes here. None if it cannot.
    pub closed: Tags,
    pub is_object: bool,
    /// Whether another member may come.
    pub goes_on: bool,
    /// An array's next member.
    pub item: u32,
    /// An object's next keys.
    pub menu: Menu,
}

#[derive(Debug)]
pub(crate) struct Member {
    pub start: u32,
    pub roster: u32,
    pub ways: SmallVec<[Way; 1]>,
    pub counts: Range<u32>,
    /// Whether some thread needs this item or key to differ from the earlier ones, and does not
    /// keep track of that itself.
    pub guarded: bool,
    /// The next frame if all ways go on, while the count stays within `counts` and once it does not.
    next: [Lazy; 2],
    single: bool,
}

/// The thread that one tag of a member's start leaves.
#[derive(Debug)]
pub(crate) struct Way {
    pub tag: u32,
    pub thread: Thread,
    /// Whether the container is then no nearer to its end than before.
    pub idle: bool,
}

impl Roster {
    pub fn tag(&self, thread: &Thread) -> u32 {
        match self {
            Self::Arrays(rules) => rules[thread.choice as usize].0,
            Self::Objects(objects) => objects.choices[thread.choice as usize].tag,
        }
    }

    /// How many members a thread's container must have.
    pub fn min(&self, thread: &Thread) -> u32 {
        match self {
            Self::Arrays(rules) => rules[thread.choice as usize].1.min,
            Self::Objects(objects) => objects.choices[thread.choice as usize].layout.table.min,
        }
    }

    /// The shapes of the members that a thread may still have, and perhaps more.
    pub fn later_values<'a>(
        &'a self,
        thread: &'a Thread,
    ) -> Box<dyn Iterator<Item = ShapeId> + 'a> {
        match self {
            Self::Arrays(rules) => {
                let rule = &rules[thread.choice as usize].1;
                Box::new((0..=rule.horizon()).filter(|&at| at < rule.max).map(|at| rule.item(at)))
            }
            Self::Objects(objects) => {
                let layout = &objects.choices[thread.choice as usize].layout;
                let is_spent =
                    |key: &Key| matches!(*key, Key::Slot(at) if bits::contains(&thread.marks, at));
                Box::new(
                    layout.keys().filter(move |key| !is_spent(key)).map(|key| layout.value(key)),
                )
            }
        }
    }

    /// The count from which one more member alone changes nothing for a thread.
    fn settled(&self, thread: &Thread) -> u32 {
        match self {
            Self::Arrays(rules) => rules[thread.choice as usize].1.horizon().max(self.min(thread)),
            Self::Objects(_) => self.min(thread),
        }
    }

    /// The word of a frame's menu that names a slot of an object's thread.
    pub fn word(&self, thread: &Thread, slot: u32) -> Option<u32> {
        if let Self::Objects(objects) = self {
            Some(objects.choices[thread.choice as usize].word(slot))
        } else {
            None
        }
    }
}

impl Thread {
    /// The thread of an object that has no member yet.
    pub fn first(choice: u32, branch: &Branch) -> Self {
        Self {
            choice,
            pending: branch.pending,
            marks: smallvec::smallvec![0; branch.layout.slots.len().div_ceil(32)],
        }
    }

    fn sign(&self, key: &mut Signature) {
        key.extend([self.choice, self.pending.0]);
        key.extend_from_slice(&self.marks);
    }
}

/// The counts around `count` that lie alike among `zones`, within which each count stands alone.
fn alike(count: u32, zones: impl Iterator<Item = Range<u32>>) -> Range<u32> {
    zones.filter(|zone| !zone.is_empty()).fold(0..u32::MAX, |Range { start, end }, zone| match () {
        () if zone.end <= count => start.max(zone.end)..end,
        () if zone.start > count => start..end.min(zone.start),
        () => count..count + 1,
    })
}

impl Machine {
    /// A level's member, and its count if a bound may yet depend on that.
    pub fn progress(&self, level: &Level) -> [u32; 2] {
        let is_endless = level.member == NONE || self.member(level.member).counts.end == u32::MAX;
        [level.member, if is_endless { 0 } else { level.count }]
    }

    /// The frame after `[` or `{`, if a start has such a value.
    #[inline]
    pub(super) fn opened(&self, start: u32, object: bool) -> Outcome<u32> {
        let start = self.start(start);
        if object { &start.object } else { &start.array }.get_or(|| {
            if start
                .plans
                .iter()
                .all(|plan| if object { plan.objects.is_empty() } else { plan.arrays.is_empty() })
            {
                return Ok(NONE);
            }
            self.building(|shapes| {
                let (roster, threads) = if object {
                    self.object_roster(shapes, start)?
                } else {
                    Self::array_roster(shapes, start)
                };
                self.frame_of(
                    shapes,
                    self.push(&self.rosters, roster, 64 * threads.len()),
                    threads,
                    0,
                )
            })
        })
    }

    /// The frame once a member's value has satisfied `tags` and made the count `count`. A value that
    /// is `repeated` ends the threads that want unique items.
    #[inline]
    pub(super) fn after(&self, id: u32, tags: &[u32], count: u32, repeated: bool) -> Outcome<u32> {
        let member = self.member(id);
        let moves = count >= member.counts.end;
        let build = || {
            let ways = member.ways.iter().filter(|way| tags.binary_search(&way.tag).is_ok());
            let mut threads: Threads = ways.map(|way| way.thread.clone()).collect();
            if let Roster::Arrays(rules) = self.roster(member.roster) {
                super::array::prune(rules, &mut threads, repeated);
            }
            let count = if moves { member.counts.end } else { member.counts.start };
            self.building(|shapes| self.frame_of(shapes, member.roster, threads, count))
        };
        if member.single && !repeated {
            return member.next[usize::from(moves)].get_or(build);
        }
        let mut key = Signature::from_slice(&[
            Link::After as u32,
            id,
            u32::from(moves) | u32::from(repeated) << 1,
        ]);
        key.extend_from_slice(tags);
        self.linked(&key, build)
    }

    fn frame_of(
        &self,
        shapes: &mut Shapes,
        roster: u32,
        mut threads: Threads,
        count: u32,
    ) -> Outcome<u32> {
        if threads.is_empty() {
            return Ok(NONE);
        }
        threads.sort_unstable();
        threads.dedup();
        let (choices, margin) =
            (threads.iter().map(|thread| thread.choice as usize), self.style.members);
        let counts = match self.roster(roster) {
            Roster::Arrays(rules) => {
                alike(count, choices.flat_map(|at| super::array::zones(&rules[at].1, margin)))
            }
            Roster::Objects(objects) => {
                alike(count, choices.flat_map(|at| objects.zones(at, margin)))
            }
        };
        let mut key = Signature::from_slice(&[Link::Frame as u32, roster, counts.start]);
        threads.iter().for_each(|thread| thread.sign(&mut key));
        self.linked(&key, || {
            shapes.meter.spend(key.len())?;
            let mut frame = Frame { roster, threads, counts, item: NONE, ..Frame::default() };
            match self.roster(roster) {
                Roster::Arrays(rules) => self.fill_array(shapes, rules, &mut frame)?,
                Roster::Objects(objects) => self.fill_object(shapes, objects, &mut frame)?,
            }
            frame.closed.dedup();
            let heap = 8 * key.len() + frame.menu.words.len() / 8;
            Ok(self.push(&self.frames, frame, heap))
        })
    }

    pub(super) fn member_of(
        &self,
        shapes: &mut Shapes,
        frame: &Frame,
        kinds: Kinds,
        guarded: bool,
    ) -> Outcome<u32> {
        if kinds.is_empty() {
            return Ok(NONE);
        }
        let mut tags: SmallVec<[ShapeId; 4]> = kinds.iter().map(|&(shape, _)| shape).collect();
        tags.sort_unstable();
        tags.dedup();
        let (start, roster, counts) =
            (self.start_of(shapes, &tags)?, frame.roster, frame.counts.clone());
        let way = |(shape, thread)| Way {
            tag: tags.partition_point(|&other| other < shape) as u32,
            idle: frame.threads.binary_search(&thread).is_ok()
                && counts.start >= self.roster(roster).settled(&thread),
            thread,
        };
        let ways: SmallVec<[_; 1]> = kinds.into_iter().map(way).collect();
        let mut key = Signature::from_slice(&[
            Link::Member as u32 | u32::from(guarded) << 8,
            roster,
            counts.start,
            counts.end,
            start,
        ]);
        for way in &ways {
            key.push(way.tag << 1 | u32::from(way.idle));
            way.thread.sign(&mut key);
        }
        self.linked(&key, || {
            let member = Member {
                start,
                roster,
                ways,
                counts,
                guarded,
                next: Default::default(),
                single: tags.len() == 1,
            };
            Ok(self.push(&self.members, member, 4 * key.len()))
        })
    }
}
