//! The algebra of sets of JSON values, with intersection, complement and emptiness.
//!
//! A shape is a hash-consed expression. [`cases`] sorts it by type, one level deep and on demand;
//! the shapes of properties and items stay expressions, so recursion costs nothing until it is
//! entered. [`emptiness`] prunes what no value satisfies, and [`plan`] hands the machine only
//! alternatives that can be completed.

mod array;
mod cases;
mod count;
mod emptiness;
mod extra_keys;
mod form;
mod layout;
mod one_of;
mod overlap;
mod plan;
mod residue;
mod solver;
mod string;
mod table;

use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

pub(crate) use array::{ArrayId, ArrayRule, Contains};
pub(crate) use cases::{Cases, FALSE, NULL, TRUE, Union};
pub(crate) use form::FormId;
pub(crate) use layout::{Key, Layout};
pub(crate) use plan::{Branch, Plan};
pub(crate) use string::{StringId, StringSet};
pub(crate) use table::{NameId, Property, Rule, Table};

use crate::error::Limit;
use crate::intern::{Interner, id};
use crate::meter::{BYTES_PER_UNIT, Meter, Outcome, Refusal};
use crate::number::{NumberSet, Numerals};
use crate::options::{ExtraKeys, KeyOrder, Options, Spelling};
use crate::pattern::Patterns;

id!(ShapeId);
id!(NumberId);

impl ShapeId {
    pub const NEVER: Self = Self(0);
    pub const ALWAYS: Self = Self(1);
}

impl NumberId {
    pub const ANY: Self = Self(0);
}

type Parts = SmallVec<[ShapeId; 4]>;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Node {
    Leaf(Arc<Cases>),
    /// The parts keep their order, which decides the order of keys.
    And(Parts),
    Or(Parts),
    One(Parts),
    Not(ShapeId),
    /// Stands for `targets[n]`, which may be set later: this is how recursion ties its knot.
    Alias(u32),
}

/// What has been worked out about a shape.
#[derive(Clone, Default)]
struct Facts {
    cases: cases::Progress,
    verdict: emptiness::Verdict,
    plan: Option<Arc<Plan>>,
}

/// The arena of one grammar's shapes.
#[derive(Clone)]
pub(crate) struct Shapes {
    nodes: Interner<ShapeId, Node>,
    facts: Vec<Facts>,
    targets: Vec<ShapeId>,
    numbers: Interner<NumberId, NumberSet>,
    numerals: HashMap<NumberId, Arc<Numerals>>,
    strings: Interner<StringId, StringSet>,
    arrays: Interner<ArrayId, Arc<ArrayRule>>,
    forms: Interner<FormId, form::Form>,
    /// How many nodes each formula has when it is read as a tree.
    sizes: Vec<u32>,
    names: Interner<NameId, Arc<str>>,
    branches: HashMap<FormId, Arc<[Branch]>>,
    overlaps: HashMap<(ShapeId, ShapeId), bool>,
    search: emptiness::Search,
    depth: usize,
    /// What the arenas' values point to.
    heap: usize,
    /// The shape of each schema that was read.
    pub roots: Vec<ShapeId>,
    pub patterns: Arc<Patterns>,
    pub meter: Meter,
    pub key_order: KeyOrder,
    pub spelling: Spelling,
    extra_keys: ExtraKeys,
    /// The shapes that a refusal passed through, innermost first.
    pub trail: Vec<ShapeId>,
    /// Whether some value was left out because its validity or its spelling is out of our reach.
    pub narrowed: bool,
    /// Whether compilation is over, so that it is too late to refuse.
    pub running: bool,
}

impl Shapes {
    pub fn new(patterns: Arc<Patterns>, options: &Options) -> Self {
        let mut shapes = Self {
            nodes: Interner::default(),
            facts: Vec::new(),
            targets: Vec::new(),
            numbers: Interner::default(),
            numerals: HashMap::default(),
            strings: Interner::default(),
            arrays: Interner::default(),
            forms: Interner::default(),
            sizes: vec![1; 2],
            names: Interner::default(),
            branches: HashMap::default(),
            overlaps: HashMap::default(),
            search: emptiness::Search::default(),
            depth: 0,
            heap: 0,
            roots: Vec::new(),
            patterns,
            meter: Meter::new(options.limits),
            key_order: options.key_order,
            spelling: options.spelling,
            extra_keys: options.extra_keys,
            trail: Vec::new(),
            narrowed: false,
            running: false,
        };
        // The constants of each kind of id, in order.
        shapes.numbers.intern(NumberSet::any());
        shapes.strings.intern(StringSet::any());
        shapes.arrays.intern(Arc::default());
        shapes.forms.intern(form::Form::Any(Default::default()));
        shapes.forms.intern(form::Form::Table(Arc::default()));
        shapes.leaf(Cases::default());
        shapes.leaf(Cases::all());
        shapes
    }

    fn node(&mut self, node: Node) -> ShapeId {
        let shape = self.nodes.intern(node);
        if self.facts.len() < self.nodes.len() {
            self.facts.push(Facts::default());
            self.meter.charge(
                (size_of::<(Node, Facts, Cases)>() + 4 * self.parts(shape).len()) / BYTES_PER_UNIT,
            );
        }
        shape
    }

    /// Notes memory that is kept from now on.
    fn hold(&mut self, bytes: usize) {
        self.heap += bytes;
        self.meter.charge(bytes / BYTES_PER_UNIT);
    }

    fn facts(&mut self, shape: ShapeId) -> &mut Facts {
        &mut self.facts[shape.0 as usize]
    }

    pub fn leaf(&mut self, cases: Cases) -> ShapeId {
        self.node(Node::Leaf(Arc::new(cases)))
    }

    pub fn number(&mut self, set: NumberSet) -> Option<NumberId> {
        let (known, bytes) = (self.numbers.len(), set.bytes());
        let id = (!set.is_plainly_empty()).then(|| self.numbers.intern(set));
        self.hold((self.numbers.len() - known) * bytes);
        id
    }

    fn numerals(&mut self, id: NumberId) -> Outcome<Arc<Numerals>> {
        if let Some(numerals) = self.numerals.get(&id) {
            return Ok(numerals.clone());
        }
        let spans = self.numbers[id].len();
        self.hold(1000 + 3 * self.numbers[id].bytes());
        self.meter.spend(16 * spans * (1 + self.numbers[id].avoided()))?;
        let numerals = Arc::new(Numerals::new(&self.numbers[id], self.spelling));
        self.numerals.insert(id, numerals.clone());
        Ok(numerals)
    }

    /// A shape whose meaning is given later by [`define`](Self::define).
    pub fn alias(&mut self) -> ShapeId {
        self.targets.push(ShapeId::NEVER);
        self.node(Node::Alias(self.targets.len() as u32 - 1))
    }

    pub fn define(&mut self, alias: ShapeId, target: ShapeId) {
        if let Node::Alias(slot) = self.nodes[alias] {
            self.targets[slot as usize] = target;
        }
    }

    /// The shapes that `shape` combines or stands for.
    pub fn parts(&self, shape: ShapeId) -> &[ShapeId] {
        match &self.nodes[shape] {
            Node::Leaf(_) => &[],
            Node::And(parts) | Node::Or(parts) | Node::One(parts) => parts,
            Node::Not(inner) => std::slice::from_ref(inner),
            &Node::Alias(slot) => std::slice::from_ref(&self.targets[slot as usize]),
        }
    }

    pub fn not(&mut self, shape: ShapeId) -> ShapeId {
        match self.nodes[shape] {
            _ if shape == ShapeId::NEVER => ShapeId::ALWAYS,
            _ if shape == ShapeId::ALWAYS => ShapeId::NEVER,
            Node::Not(inner) => inner,
            _ => self.node(Node::Not(shape)),
        }
    }

    pub fn both(&mut self, a: ShapeId, b: ShapeId) -> ShapeId {
        match (a, b) {
            (ShapeId::ALWAYS, other) | (other, ShapeId::ALWAYS) => other,
            _ if a == b => a,
            _ => self.and([a, b]),
        }
    }

    pub fn and(&mut self, shapes: impl IntoIterator<Item = ShapeId>) -> ShapeId {
        self.junction(shapes, ShapeId::ALWAYS, ShapeId::NEVER)
    }

    pub fn or(&mut self, shapes: impl IntoIterator<Item = ShapeId>) -> ShapeId {
        self.junction(shapes, ShapeId::NEVER, ShapeId::ALWAYS)
    }

    /// The values that satisfy exactly one of `shapes`.
    pub fn one(&mut self, shapes: impl IntoIterator<Item = ShapeId>) -> ShapeId {
        let parts: Parts = shapes.into_iter().filter(|&shape| shape != ShapeId::NEVER).collect();
        if parts.len() < 2 { self.or(parts) } else { self.node(Node::One(parts)) }
    }

    /// Flattening and dropping repeats keeps the shapes of a recursive schema finitely many.
    fn junction(
        &mut self,
        shapes: impl IntoIterator<Item = ShapeId>,
        neutral: ShapeId,
        absorbing: ShapeId,
    ) -> ShapeId {
        let conjunction = neutral == ShapeId::ALWAYS;
        let mut parts = Parts::new();
        for shape in shapes {
            match &self.nodes[shape] {
                _ if shape == absorbing => return absorbing,
                _ if shape == neutral => {}
                Node::And(inner) if conjunction => parts.extend_from_slice(inner),
                Node::Or(inner) if !conjunction => parts.extend_from_slice(inner),
                _ => parts.push(shape),
            }
        }
        self.meter.charge(4 * parts.len());
        drop_repeats(&mut parts);
        // A shortcut, so a long list is not searched for it.
        let negates = |&part: &ShapeId| matches!(self.nodes[part], Node::Not(inner) if parts.len() <= 64 && parts.contains(&inner));
        match parts[..] {
            [] => neutral,
            [only] => only,
            _ if conjunction && parts.iter().any(negates) => ShapeId::NEVER,
            _ => self.node(if conjunction { Node::And(parts) } else { Node::Or(parts) }),
        }
    }

    /// Runs one level of a recursion, bounding the stack.
    #[inline]
    fn deeper<T>(&mut self, body: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        if self.depth >= self.meter.limits.schema_depth {
            return Err(Refusal::Limit(Limit::SchemaDepth));
        }
        self.depth += 1;
        let result = body(self);
        self.depth -= 1;
        result
    }

    /// Runs one level of a recursion over shapes, recording a refusal's path.
    fn nested<T>(
        &mut self,
        shape: ShapeId,
        body: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<T> {
        let result = self.meter.spend(16).and_then(|()| self.deeper(body));
        result.inspect_err(|_| self.trail.extend((!self.running).then_some(shape)))
    }

    /// Roughly the memory held, apart from automata, which the compiler shares among grammars.
    pub fn bytes(&self) -> usize {
        let arenas =
            [self.nodes.bytes(), self.numbers.bytes(), self.strings.bytes(), self.arrays.bytes()];
        let facts = self.facts.len() * (size_of::<Facts>() + size_of::<Cases>());
        arenas.iter().sum::<usize>()
            + self.forms.bytes()
            + self.names.bytes()
            + facts
            + 16 * self.overlaps.len()
            + self.heap
    }
}

/// Keeps the first of each value.
fn drop_repeats<T: Copy + Eq + std::hash::Hash, const N: usize>(values: &mut SmallVec<[T; N]>) {
    if values.len() > 16 {
        let mut seen = foldhash::HashSet::default();
        return values.retain(|value| seen.insert(*value));
    }
    for at in (1..values.len()).rev() {
        if values[..at].contains(&values[at]) {
            values.remove(at);
        }
    }
}
