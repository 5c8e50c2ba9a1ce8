//! The most tokens that a closing spends on one shape, from wherever in a value it begins.

use super::scalars::{CHARACTER, GROWTH, growth, longest_string};
use super::sizes::Sizer;
use crate::machine::Thread;
use crate::meter::Outcome;
use crate::pattern::Words;
use crate::shape::{ArrayRule, Branch, FormId, Plan, ShapeId, StringSet};

#[derive(Default)]
pub(super) struct Worst {
    /// For a scalar, or for the whole value before it has begun.
    pub scalar: u32,
    /// For a container, apart from the member that is being written.
    pub rest: u32,
    /// Whether `rest` holds more than the members that are plainly required.
    pub padded: bool,
    /// For a key with its punctuation, and for a member whose value has not begun.
    pub key: u32,
    pub member: u32,
    /// The shapes of the members.
    pub inner: Vec<ShapeId>,
    /// What a key or an item may have to grow by to be new, if it must be.
    pub growth: u32,
    /// How many required items may be unable to take the smallest value.
    pub copies: u32,
}

/// Leaves wide room where an estimate is not certain.
fn generous(tokens: u32) -> u32 {
    tokens.saturating_mul(4).saturating_add(128)
}

impl Sizer<'_> {
    pub fn worst(&mut self, shape: ShapeId) -> Outcome<Worst> {
        let plan = self.shapes.plan(shape)?;
        let scalar = self.smallest(shape)?.size.total().max(self.widest_scalar(&plan));
        let mut worst = Worst { scalar, ..Worst::default() };
        for &id in &plan.arrays {
            self.worst_array(&self.shapes.array_rule(id).clone(), &mut worst)?;
        }
        for branch in plan.objects.iter() {
            self.worst_object(branch, &mut worst)?;
        }
        Ok(worst)
    }

    fn widest_scalar(&self, plan: &Plan) -> u32 {
        let strings = plan.strings.iter().map(|&id| match self.shapes.string_set(id) {
            StringSet::Listed(words) => 2 * self.longest_word(words),
            StringSet::Matching(set) => longest_string(&set.language, &self.tables.escapes)
                .saturating_add(set.except.len() as u32),
        });
        strings.chain(plan.numbers.iter().map(|numerals| numerals.longest())).fold(5, u32::max)
    }

    fn growth(&mut self, item: ShapeId) -> Outcome<u32> {
        let plan = self.shapes.plan(item)?;
        let strings = plan.strings.iter().filter_map(|&id| match self.shapes.string_set(id) {
            StringSet::Matching(set) => Some(growth(&set.language)),
            StringSet::Listed(_) => None,
        });
        Ok(strings.fold(GROWTH, u32::max))
    }

    /// The most tokens to finish any item as a new one, if all are scalars.
    pub fn widest_item(&mut self, rule: &ArrayRule) -> Outcome<Option<u32>> {
        let mut widest = 0;
        for &item in rule.prefix.iter().chain([&rule.rest]) {
            let plan = self.shapes.plan(item)?;
            if !(plan.arrays.is_empty() && plan.objects.is_empty()) {
                return Ok(None);
            }
            widest = widest.max(self.widest_scalar(&plan).saturating_add(self.growth(item)?));
        }
        Ok(Some(widest))
    }

    /// The tokens of a comma, a colon, a quote and a bracket.
    pub fn punctuation(&self) -> u32 {
        2 * self.separator() + 2
    }

    fn longest_word(&self, words: &Words) -> u32 {
        let spelt = |word: &str| match word.bytes().all(|byte| self.tables.escapes.is_raw(byte)) {
            true => word.len(),
            false => self.quoted(word).len(),
        };
        words.iter().map(spelt).max().unwrap_or(0) as u32 + CHARACTER
    }

    fn worst_array(&mut self, rule: &ArrayRule, worst: &mut Worst) -> Outcome<()> {
        let required =
            rule.contains.iter().fold(rule.min, |sum, contains| sum.saturating_add(contains.min));
        let is_picky = rule.unique || !rule.contains.is_empty();
        let is_uncertain =
            !rule.contains.is_empty() || (rule.unique && self.widest_item(rule)?.is_none());
        if required > 1 && is_uncertain {
            worst.copies = worst.copies.max(required);
        }
        let mut rest = self.array(rule, 0, &rule.no_counts())?.total();
        for item in (0..=rule.horizon()).filter(|&at| at < rule.max).map(|at| rule.item(at)) {
            worst.inner.push(item);
            if rule.unique {
                let growth = self.growth(item)?;
                worst.growth = worst.growth.max(growth);
                rest =
                    rest.saturating_add(self.smallest(item)?.size.total()).saturating_add(growth);
            }
        }
        worst.padded |= is_picky;
        worst.rest = worst.rest.max(if is_uncertain { generous(rest) } else { rest });
        Ok(())
    }

    fn worst_object(&mut self, branch: &Branch, worst: &mut Worst) -> Outcome<()> {
        let layout = &branch.layout;
        let languages = layout.regions.iter().flat_map(|region| &region.languages);
        let key = languages
            .map(|language| {
                longest_string(language, &self.tables.escapes).saturating_add(growth(language))
            })
            .fold(self.longest_word(&layout.words), u32::max);
        worst.growth = worst.growth.max(if layout.regions.is_empty() { 0 } else { GROWTH });
        let (mut largest, mut all) = (0, layout.words.text().len() as u32);
        for value in layout.keys().map(|key| layout.value(key)) {
            let size = self.smallest(value)?.size.total().saturating_add(self.punctuation());
            (largest, all) = (largest.max(size), all.saturating_add(size));
            worst.inner.push(value);
        }
        let member = key.saturating_add(largest);
        worst.key = worst.key.max(key.saturating_add(self.punctuation()));
        let mut rest = self.object(layout, &Thread::first(0, branch), 0)?.0.total();
        // The cheapest members that could make up the number may have been passed over.
        let fillers = layout.table.min.saturating_sub(layout.required().count() as u32);
        rest = rest.saturating_add(member.saturating_mul(fillers));
        if branch.pending != FormId::EVERY {
            rest = generous(rest.saturating_add(all).saturating_add(key));
        }
        worst.padded |= fillers > 0 || branch.pending != FormId::EVERY;
        (worst.rest, worst.member) = (worst.rest.max(rest), worst.member.max(member));
        Ok(())
    }
}
