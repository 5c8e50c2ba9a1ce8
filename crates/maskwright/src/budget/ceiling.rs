//! Bounds on the closing after any one token: by the depth of the stack alone, and closer ones by
//! what its containers still need.

use indexmap::IndexMap;

use super::At;
use super::sizes::{Size, Sizer};
use super::worst::Worst;
use crate::compose::Graph;
use crate::intern::Memo;
use crate::machine::{Level, NONE, Way};
use crate::meter::Outcome;
use crate::shape::ShapeId;

/// The depths that have a bound of their own.
const DEPTHS: usize = 16;
/// What a container can cost more when its punctuation meets another member and merges differently.
const JOINT: u32 = 8;

type ByShape<T> = IndexMap<ShapeId, T, foldhash::fast::RandomState>;

pub(super) struct Ceiling {
    by_depth: Vec<u32>,
    /// What each further level can add.
    level: u32,
    /// For all that lies outside the document, the stop token included.
    around: u32,
    containers: ByShape<Container>,
    /// For a member that must be new.
    pub any_member: u32,
    /// The tokens from each node of the graph to its end.
    pub distances: Vec<Size>,
}

/// Bounds for one level of the stack.
#[derive(Clone, Copy, Default)]
pub(super) struct Container {
    /// On what follows the member that is being written, and whether that falls as members come.
    rest: u32,
    padded: bool,
    /// On any member in which a token can end.
    member: u32,
    /// On the rest of a key, and on a value in which a token can end.
    key: u32,
    value: u32,
}

impl Container {
    /// For a shape that has no bounds, such as one that was narrowed while a document was written.
    const UNKNOWN: Self =
        Self { rest: u32::MAX, padded: true, member: u32::MAX, key: u32::MAX, value: u32::MAX };

    fn or(self, other: Self) -> Self {
        Self {
            rest: self.rest.max(other.rest),
            padded: self.padded || other.padded,
            member: self.member.max(other.member),
            key: self.key.max(other.key),
            value: self.value.max(other.value),
        }
    }
}

/// A shape's bounds, with the shapes of its members as indices.
type Node = (Worst, Vec<usize>);

fn largest(inner: &[usize], bounds: &[u32]) -> u32 {
    inner.iter().map(|&at| bounds[at]).max().unwrap_or(0)
}

/// For each number of open containers, a bound on the closing of a value of each shape.
fn by_depth(nodes: &[Node]) -> Vec<Vec<u32>> {
    let deeper = |bounds: &Vec<u32>| {
        let bound = |(worst, inner): &Node| {
            let members = largest(inner, bounds).saturating_mul(worst.copies.saturating_add(1));
            worst.scalar.max(worst.rest.saturating_add(worst.member.max(members)))
        };
        Some(nodes.iter().map(bound).collect())
    };
    let scalars = nodes.iter().map(|(worst, _)| worst.scalar).collect();
    std::iter::successors(Some(scalars), deeper).take(DEPTHS).collect()
}

impl Ceiling {
    pub fn new(sizer: &mut Sizer, graph: &Graph) -> Outcome<Self> {
        let mut containers: ByShape<Container> =
            sizer.shapes.roots.iter().map(|&root| (root, Container::default())).collect();
        let (roots, (distances, around)) =
            (containers.len(), super::around::distances(sizer, graph)?);
        let mut nodes: Vec<Node> = Vec::new();
        while let Some((&shape, _)) = containers.get_index(nodes.len()) {
            // The whole schema was planned within the limit, and this takes about as much again.
            sizer.shapes.meter.refill();
            let mut worst = sizer.worst(shape)?;
            worst.rest = worst.rest.saturating_add(sizer.punctuation());
            let index = |&inner| containers.insert_full(inner, Container::default()).0;
            let inner = worst.inner.iter().map(index).collect();
            nodes.push((worst, inner));
        }
        let mut bounds = by_depth(&nodes);
        let opened = &bounds[(sizer.tables.outside.reach.openers as usize).min(DEPTHS - 1)];
        for ((container, (worst, inner)), &value) in containers.values_mut().zip(&nodes).zip(opened)
        {
            let member = worst.member.max(largest(inner, opened));
            *container =
                Container { rest: worst.rest, padded: worst.padded, member, key: worst.key, value };
        }
        // The smallest value of a shape says too little of such items, however deep they lie.
        if nodes.iter().any(|(worst, _)| worst.copies > 0) {
            bounds = vec![bounds.swap_remove(DEPTHS - 1); DEPTHS];
            containers.clear();
        }
        let around = around.saturating_add(1);
        let member =
            |(worst, inner): &Node| worst.member.max(largest(inner, &bounds[0])).max(worst.growth);
        let any_member =
            nodes.iter().filter(|node| node.0.growth > 0).map(member).fold(1, u32::max);
        let highest = |bounds: &[u32]| bounds.iter().copied().max().unwrap_or(0);
        Ok(Self {
            by_depth: bounds
                .iter()
                .map(|row| highest(&row[..roots]).saturating_add(around))
                .collect(),
            level: highest(&bounds[1]),
            around,
            containers,
            any_member,
            distances,
        })
    }

    #[inline]
    pub fn at(&self, depth: u32) -> u32 {
        let beyond = depth.saturating_sub(DEPTHS as u32 - 1);
        self.by_depth[(depth - beyond) as usize].saturating_add(beyond.saturating_mul(self.level))
    }
}

impl At<'_> {
    /// A bound that holds until the top of the stack changes, and is lowered further only if it is
    /// above `left`.
    pub(super) fn close_ceiling(&mut self, ceiling: &Ceiling, left: u32) -> Outcome<u32> {
        let (machine, reach) =
            (&self.automaton.machine, self.automaton.sets.tables().outside.reach);
        let (mut rests, mut member, mut joints, mut is_straight) = (0u32, 0, 0u32, true);
        for (closed, level) in (0..).zip(self.tape.stack(self.cursor)) {
            let container = self.container(ceiling, level)?;
            rests = rests.saturating_add(container.rest);
            if closed <= reach.closers {
                let begun = if closed == 0 { container.value } else { 0 };
                (member, joints) = (member.max(container.member).max(begun), joints + JOINT);
            }
            is_straight &= !container.padded
                && level.member != NONE
                && machine.member(level.member).ways.len() == 1;
        }
        let own = member.saturating_add(ceiling.around);
        // With no choice among branches left, later members cost what they do in the closing from here.
        if is_straight && own < left && own.saturating_add(rests) > left {
            rests = rests.min(self.closing(self.cursor)?.cost.generous.saturating_add(joints));
        }
        let may_begin = self.cursor.level == 0 || machine.graph.entry.is_some();
        Ok(own.saturating_add(rests).max(if may_begin { ceiling.at(reach.openers) } else { 0 }))
    }

    fn container(&self, ceiling: &Ceiling, level: &Level) -> Outcome<Container> {
        let (machine, outer) = (&self.automaton.machine, self.tape.level(level.parent).member);
        let [member, count] = machine.progress(level);
        let key = [outer, member, count];
        if let Some(&container) = self.estimates.containers.get(&key) {
            return Ok(container);
        }
        let container = self.estimates.sizing(self.automaton, |sizer| {
            let shapes = match outer {
                NONE => &sizer.shapes.roots[..],
                outer => &machine.start(machine.member(outer).start).shapes,
            };
            let of = |shape: &ShapeId| {
                ceiling.containers.get(shape).copied().unwrap_or(Container::UNKNOWN)
            };
            let any = |shapes: &[ShapeId]| {
                shapes.iter().map(of).fold(Container::default(), Container::or)
            };
            let mut container = Container { value: 0, ..any(shapes) };
            if container.padded || member == NONE {
                return Ok(container);
            }
            let (member, mut rest, mut later) = (machine.member(member), 0, 0);
            let roster = machine.roster(member.roster);
            for Way { thread, .. } in &member.ways {
                rest = sizer.rest(roster, thread, level.count)?.0.total().max(rest);
                let values = roster.later_values(thread).map(|value| of(&value).value);
                later = values.fold(later, u32::max);
            }
            container.rest = rest.saturating_add(sizer.punctuation());
            container.member = container.member.min(later.saturating_add(container.key));
            container.value = any(&machine.start(member.start).shapes).value;
            Ok(container)
        })?;
        if !self.automaton.is_full() {
            machine.count_bytes(Memo::<Container>::ENTRY_BYTES);
            self.estimates.containers.insert(&key, container);
        }
        Ok(container)
    }
}
