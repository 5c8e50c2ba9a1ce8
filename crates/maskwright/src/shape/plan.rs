//! The alternatives of a shape that can be completed, in the form that the machine runs.

use std::sync::Arc;

use smallvec::SmallVec;

use super::solver::Problem;
use super::{ArrayId, FormId, Layout, ShapeId, Shapes, StringId, StringSet, Table};
use crate::error::Limit;
use crate::meter::{Outcome, Refusal};
use crate::number::Numerals;
use crate::options::ExtraKeys;
use crate::pattern::Language;

/// Beyond one for each choice of the longest union, how many branches may keep their own key order.
pub(super) const ORDERED_BRANCHES: usize = 64;
/// Into how many plain tables a branch is multiplied out, before searching it is the cheaper way.
const PLAIN_BRANCHES: usize = 24;

/// What each node of a pending formula must be able to cost a step, since every member rewrites it.
const WORK_PER_NODE: usize = 500;

/// The objects of a layout that also satisfy `pending`. There is at least one.
#[derive(Clone, Debug)]
pub(crate) struct Branch {
    pub layout: Arc<Layout>,
    pub pending: FormId,
}

#[derive(Debug)]
pub(crate) struct Plan {
    pub words: u8,
    pub numbers: SmallVec<[Arc<Numerals>; 1]>,
    pub strings: SmallVec<[StringId; 2]>,
    pub arrays: SmallVec<[ArrayId; 2]>,
    pub objects: Arc<[Branch]>,
}

impl Shapes {
    pub fn plan(&mut self, shape: ShapeId) -> Outcome<Arc<Plan>> {
        if let Some(plan) = &self.facts(shape).plan {
            return Ok(plan.clone());
        }
        let plan = self.nested(shape, |shapes| {
            let cases = shapes.cases(shape)?;
            let (mut numbers, mut arrays) = (SmallVec::new(), SmallVec::new());
            for &id in &cases.numbers {
                numbers.extend(Some(shapes.numerals(id)?).filter(|numerals| !numerals.is_empty()));
            }
            for &id in &cases.arrays {
                arrays.extend(shapes.array_is_writable(id)?.then_some(id));
            }
            let strings = cases
                .strings
                .iter()
                .copied()
                .filter(|&id| shapes.strings[id].is_decided())
                .collect();
            Ok(Arc::new(Plan {
                words: cases.words,
                numbers,
                strings,
                arrays,
                objects: shapes.branches(cases.objects)?,
            }))
        })?;
        self.hold(size_of::<Plan>());
        self.facts(shape).plan = Some(plan.clone());
        Ok(plan)
    }

    /// Plans everything that a document can reach, so that refusals come before the first token.
    /// Returns the languages of its strings and keys, nearest to the root first, and which are keys.
    pub fn plan_all(&mut self, root: ShapeId) -> Outcome<Vec<(Language, bool)>> {
        let (mut queue, mut languages) = (std::collections::VecDeque::from([root]), Vec::new());
        while let Some(shape) = queue.pop_front() {
            if self.facts(shape).plan.is_some() {
                continue;
            }
            let plan = self.plan(shape)?;
            for &id in &plan.strings {
                if let StringSet::Matching(set) = &self.strings[id] {
                    languages.push((set.language.clone(), false));
                }
            }
            for &id in &plan.arrays {
                let rule = self.arrays[id].clone();
                for index in 0..=rule.horizon() {
                    queue.extend(
                        self.item_kinds(&rule, index, &rule.no_counts())?
                            .into_iter()
                            .map(|(item, _)| item),
                    );
                }
            }
            for Branch { layout, .. } in plan.objects.iter() {
                self.meter.spend(layout.slots.len())?;
                queue.extend(layout.keys().map(|key| layout.value(key)));
                languages.extend(
                    layout
                        .regions
                        .iter()
                        .flat_map(|region| region.languages.clone())
                        .map(|language| (language, true)),
                );
            }
        }
        Ok(languages)
    }

    fn branches(&mut self, form: FormId) -> Outcome<Arc<[Branch]>> {
        if let Some(branches) = self.branches.get(&form) {
            return Ok(branches.clone());
        }
        let mut ordered = match self.assume(Problem::default(), form)? {
            Some(problem) => self.split_by_order(problem)?,
            None => Vec::new(),
        };
        if self.extra_keys == ExtraKeys::Avoid {
            ordered = self.avoid_extra_keys(&ordered)?;
        }
        let mut branches = Vec::new();
        for problem in ordered {
            let plain = |shapes: &Self, problem: &Problem| {
                let wants = |&choice: &FormId| {
                    shapes.leading_table(choice).is_some_and(|table| !table.wants.is_empty())
                };
                (!problem.clauses.is_empty() && !problem.clauses.iter().flatten().any(wants))
                    .then_some(0)
            };
            let parts = self
                .split(&problem, PLAIN_BRANCHES, plain)?
                .filter(|parts| parts.iter().all(|part| part.clauses.is_empty()));
            for part in parts.unwrap_or_else(|| vec![problem]) {
                if self.solve(part.clone())?.is_some() {
                    branches.push(self.branch(part)?);
                }
            }
        }
        let branches: Arc<[Branch]> = branches.into();
        self.branches.insert(form, branches.clone());
        Ok(branches)
    }

    /// Commits to one choice of each union whose choices declare keys, since each has its own order.
    /// Where that makes too many branches, only the longest union is split.
    fn split_by_order(&mut self, problem: Problem) -> Outcome<Vec<Problem>> {
        let declares = |shapes: &Self, clause: &[FormId]| {
            let mut declares = false;
            clause.iter().for_each(|&choice| {
                shapes.visit_tables(choice, |table| declares |= table.declares())
            });
            declares
        };
        let unions =
            problem.clauses.iter().enumerate().filter(|(_, clause)| declares(self, clause));
        let Some((longest, choices)) =
            unions.map(|(at, clause)| (at, clause.clone())).max_by_key(|(_, clause)| clause.len())
        else {
            return Ok(vec![problem]);
        };
        let first = |shapes: &Self, problem: &Problem| {
            problem.clauses.iter().position(|clause| declares(shapes, clause))
        };
        let most = 2 * choices.len().max(problem.clauses.len()) + ORDERED_BRANCHES;
        if let Some(parts) = self.split(&problem, most, first)? {
            return Ok(parts);
        }
        let (mut rest, mut parts) = (problem, Vec::new());
        rest.clauses.remove(longest);
        for choice in choices {
            parts.extend(self.assume(rest.clone(), choice)?);
        }
        Ok(parts)
    }

    fn branch(&mut self, Problem { mut table, clauses }: Problem) -> Outcome<Branch> {
        let mut pending: Vec<FormId> =
            clauses.into_iter().map(|clause| self.any_form(clause)).collect();
        if !table.wants.is_empty() {
            let wants = std::mem::take(&mut Arc::make_mut(&mut table).wants);
            pending.push(self.table(Table { wants, ..Table::default() }));
        }
        let pending = self.all_forms(pending)?;
        if !self.running
            && self.sizes[pending.0 as usize] as usize > self.meter.limits.work / WORK_PER_NODE
        {
            return Err(Refusal::Limit(Limit::Work));
        }
        let layout = self.layout(&table, pending)?;
        self.hold(layout.bytes());
        Ok(Branch { layout: Arc::new(layout), pending })
    }
}
