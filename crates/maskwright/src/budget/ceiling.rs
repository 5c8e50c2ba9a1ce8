//! Bounds on the closing after any one token: by the depth of the stack alone, and closer ones by
//! what its containers still need.

use indexmap::IndexMap;

use super::At;
use super::sizes::{Size, Sizer};
use super::worst::Worst;
use crate::compose::Graph;
use crate::intern::Memo;
use crate::machine::{Level, NONE};
use crate::meter::Outcome;
use crate::shape::ShapeId;

/// The depths that have a bound of their own.
const DEPTHS: usize = 16;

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
}

impl Container {
    /// For a shape that has no bounds, such as one that was narrowed while a document was written.
    const UNKNOWN: Self = Self { rest: u32::MAX, padded: true, member: u32::MAX };

    fn or(self, other: Self) -> Self {
        Self {
            rest: self.rest.max(other.rest),
            padded: self.padded || other.padded,
            member: self.member.max(other.member),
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
        for (container, (worst, inner)) in containers.values_mut().zip(&nodes) {
            let member = worst.member.max(largest(inner, opened));
            *container = Container { rest: worst.rest, padded: worst.padded, member };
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
    /// A bound that holds until the top of the stack changes.
    pub(super) fn close_ceiling(&self, ceiling: &Ceiling) -> Outcome<u32> {
        let reach = self.automaton.sets.tables().outside.reach;
        let (mut rests, mut member) = (ceiling.around, 0);
        for (closed, level) in (0..).zip(self.tape.stack(self.cursor)) {
            let container = self.container(ceiling, level)?;
            rests = rests.saturating_add(container.rest);
            member = member.max(if closed <= reach.closers { container.member } else { 0 });
        }
        let may_begin = self.cursor.level == 0 || self.automaton.machine.graph.entry.is_some();
        Ok(rests.saturating_add(member).max(if may_begin { ceiling.at(reach.openers) } else { 0 }))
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
            let of = |shape| ceiling.containers.get(shape).copied().unwrap_or(Container::UNKNOWN);
            let mut container = shapes.iter().map(of).fold(Container::default(), Container::or);
            if !container.padded && member != NONE {
                let (member, mut most) = (machine.member(member), 0);
                for way in &member.ways {
                    let roster = machine.roster(member.roster);
                    most = sizer.rest(roster, &way.thread, level.count)?.0.total().max(most);
                }
                container.rest = most.saturating_add(sizer.punctuation());
            }
            Ok(container)
        })?;
        if !self.automaton.is_full() {
            machine.count_bytes(Memo::<Container>::ENTRY_BYTES);
            self.estimates.containers.insert(&key, container);
        }
        Ok(container)
    }
}
