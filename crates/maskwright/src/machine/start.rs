//! A place where a value begins.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Lazy, Link, Machine, Menu, PLENTY, Signature, Tags};
use crate::bits::Bits;
use crate::meter::Outcome;
use crate::number::{Numerals, Typed};
use crate::pattern::Words;
use crate::shape::{Plan, ShapeId, Shapes, StringSet};

/// The value must have one of several shapes. A tag is the index of one of them, and the tags that
/// a finished value satisfies decide how its container goes on.
#[derive(Debug, Default)]
pub(crate) struct Start {
    pub shapes: SmallVec<[ShapeId; 2]>,
    pub plans: SmallVec<[Arc<Plan>; 1]>,
    /// Which of `null`, `true` and `false` some shape has.
    pub words: u8,
    pub numbers: SmallVec<[(u32, Arc<Numerals>); 1]>,
    pub menu: Menu,
    /// Each tag's sets of strings: lists, and languages of the menu less a list.
    listed: SmallVec<[(u32, Arc<Words>); 1]>,
    matching: SmallVec<[(u32, u32, Arc<Words>); 1]>,
    /// The first frame of an array and of an object.
    pub(super) array: Lazy,
    pub(super) object: Lazy,
}

impl Start {
    /// Whether the value can plainly be any of very many numbers.
    pub fn has_many_numbers(&self) -> bool {
        self.numbers.iter().any(|(_, numerals)| {
            [&b"1"[..], b"0.1", b"1.1"]
                .into_iter()
                .map(Typed::new)
                .any(|typed| numerals.allows(&typed) && numerals.outlook(&typed).sure >= PLENTY)
        })
    }

    /// The tags of a string that is `word` of the menu, and in the languages `accepted`.
    pub(super) fn string_tags(&self, word: Option<u32>, accepted: &[u32]) -> Tags {
        let text = word.map(|word| self.menu.words.get(word as usize));
        let lists = |words: &Arc<Words>| {
            text.is_some_and(|text| Arc::ptr_eq(words, &self.menu.words) || words.contains(text))
        };
        let listed = self.listed.iter().filter(|(_, words)| lists(words)).map(|&(tag, _)| tag);
        let matching = self
            .matching
            .iter()
            .filter(|(_, language, except)| accepted.contains(language) && !lists(except));
        let mut tags: Tags = listed.chain(matching.map(|&(tag, ..)| tag)).collect();
        if tags.len() > 1 {
            tags.sort_unstable();
            tags.dedup();
        }
        tags
    }
}

/// One list with the words of all of `lists`.
pub(super) fn merged<'a>(lists: impl Iterator<Item = &'a Arc<Words>> + Clone) -> Arc<Words> {
    let mut filled = lists.filter(|words| !words.is_empty());
    match filled.next() {
        None => Words::none(),
        Some(first) if filled.clone().all(|other| Arc::ptr_eq(first, other)) => first.clone(),
        Some(first) => {
            Arc::new(first.iter().chain(filled.flat_map(|words| words.iter())).collect())
        }
    }
}

impl Machine {
    pub(super) fn start_of(&self, shapes: &mut Shapes, tags: &[ShapeId]) -> Outcome<u32> {
        let key: Signature =
            [Link::Start as u32].into_iter().chain(tags.iter().map(|shape| shape.0)).collect();
        self.linked(&key, || {
            let mut start = Start { shapes: tags.into(), ..Start::default() };
            for (tag, &shape) in (0..).zip(tags) {
                let plan = shapes.plan(shape)?;
                start.words |= plan.words;
                start.numbers.extend(plan.numbers.iter().map(|numerals| (tag, numerals.clone())));
                for &id in &plan.strings {
                    match shapes.string_set(id) {
                        StringSet::Listed(words) => start.listed.push((tag, words.clone())),
                        StringSet::Matching(set) => start.matching.push((
                            tag,
                            start.menu.add(&set.language),
                            set.except.clone(),
                        )),
                    }
                }
                start.plans.push(plan);
            }
            let listed = start.listed.iter().map(|(_, words)| words);
            let words =
                merged(listed.clone().chain(start.matching.iter().map(|(.., except)| except)));
            shapes.meter.spend(words.len())?;
            start.menu.offered = Bits::new(words.len());
            for list in listed {
                match Arc::ptr_eq(list, &words) {
                    true => (0..words.len()).for_each(|word| start.menu.offered.insert(word)),
                    false => list
                        .iter()
                        .filter_map(|word| words.find(word))
                        .for_each(|word| start.menu.offered.insert(word)),
                }
            }
            start.menu.escaped = self.needs_escapes(&words);
            let heap = if Arc::strong_count(&words) == 1 { words.bytes() } else { words.len() / 8 };
            start.menu.words = words;
            Ok(self.push(&self.starts, start, heap + 64 * (tags.len() - 1)))
        })
    }

    pub(super) fn needs_escapes(&self, words: &Words) -> bool {
        !words.text().bytes().all(|byte| self.style.escapes.is_raw(byte))
    }
}
