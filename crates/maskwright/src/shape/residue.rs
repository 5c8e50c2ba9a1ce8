//! What is left of a formula over tables once an object has some of its members.
//!
//! A branch too large to multiply out keeps its formula. Each member simplifies it, and a search
//! decides which members leave it solvable.

use std::sync::Arc;

use super::overlap::LEVELS;
use super::{FormId, Key, Layout, Property, Rule, ShapeId, Shapes, Table};
use crate::meter::Outcome;

impl Shapes {
    /// The members that may still come, when `count` have come and `spent` slots are used or passed.
    pub fn remainder(layout: &Layout, count: u32, spent: impl Fn(usize) -> bool) -> Arc<Table> {
        let mut table = Table::clone(&layout.table);
        for property in &mut table.properties {
            property.rank = None;
        }
        for (_, slot) in layout.slots.iter().enumerate().filter(|&(at, _)| spent(at)) {
            if let Ok(at) =
                table.properties.binary_search_by_key(&slot.name, |property| property.name)
            {
                table.properties[at] = Property::mentioned(slot.name, ShapeId::NEVER, false);
            }
        }
        table.min = table.min.saturating_sub(count);
        table.max = table.max.checked_add(1).map_or(table.max, |_| table.max.saturating_sub(count));
        Arc::new(table)
    }

    /// A table of members that would complete the object.
    pub fn completion(
        &mut self,
        remainder: Arc<Table>,
        pending: FormId,
    ) -> Outcome<Option<Arc<Table>>> {
        self.witness(remainder, pending)
    }

    /// Whether the object satisfies `pending` with no further member.
    pub fn is_satisfied(&mut self, pending: FormId) -> Outcome<bool> {
        let mut judge = |_: &mut Self, _, table: &Table| {
            let done =
                table.min == 0 && table.wants.is_empty() && table.required().next().is_none();
            Ok(if done { FormId::EVERY } else { FormId::NONE })
        };
        Ok(self.map_tables(pending, &mut judge)? == FormId::EVERY)
    }

    /// Whether a completion still is one with `key` added in front. False may be mistaken.
    pub fn completion_takes(
        &mut self,
        completion: &Table,
        layout: &Layout,
        key: Key,
    ) -> Outcome<bool> {
        let value = self.value_in(completion, layout, key)?;
        Ok(completion.wants.is_empty()
            && completion.min == 0
            && completion.max == u32::MAX
            && self.writable(value)?)
    }

    /// The members of a completion that would meet one of its wants.
    pub fn takers(
        &mut self,
        completion: &Table,
        layout: &Layout,
        want: &Rule,
    ) -> Outcome<Vec<(Key, ShapeId)>> {
        let mut takers = Vec::new();
        for key in layout.keys() {
            if self.key_satisfies(layout, key, want.keys)? {
                let value = self.value_in(completion, layout, key)?;
                takers.push((key, self.both(value, want.value)));
            }
        }
        Ok(takers)
    }

    fn value_in(&mut self, table: &Table, layout: &Layout, key: Key) -> Outcome<ShapeId> {
        if let Key::Slot(at) = key {
            return Ok(self.property_in(table, layout.slots[at as usize].name)?.value);
        }
        let mut value = ShapeId::ALWAYS;
        for rule in &table.rules {
            if self.key_satisfies(layout, key, rule.keys)? {
                value = self.both(value, rule.value);
            }
        }
        Ok(value)
    }

    /// The kinds of value under `key` after which `remainder` can still satisfy the formula, each
    /// with the formula that is left. Stops after `most` kinds.
    pub fn next_values(
        &mut self,
        layout: &Layout,
        key: Key,
        pending: FormId,
        remainder: &Arc<Table>,
        most: usize,
    ) -> Outcome<Vec<(ShapeId, FormId)>> {
        let mut kinds = Vec::new();
        // Each entry is a kind of value, and the questions that it answers.
        let mut stack = vec![(layout.value(key), Vec::new())];
        while kinds.len() < most
            && let Some((value, mut answers)) = stack.pop()
        {
            // An open question counts as answered in the formula's favour, which prunes early.
            let (left, question) = self.after_member(layout, key, pending, value, &mut answers)?;
            let Some(left) = self.simplified(remainder, left)? else { continue };
            let Some(question) = question else {
                kinds.push((value, left));
                continue;
            };
            let (yes, no) = (self.both(value, question), self.not(question));
            let no = if self.writable(yes)? { self.both(value, no) } else { value };
            for (value, answer) in [(no, false), (yes, true)] {
                if self.writable(value)? {
                    stack.push((
                        value,
                        answers.iter().copied().chain([(question, answer)]).collect(),
                    ));
                }
            }
        }
        Ok(kinds)
    }

    /// The formula without what `remainder` already settles, unless it has no solution there.
    fn simplified(&mut self, remainder: &Arc<Table>, form: FormId) -> Outcome<Option<FormId>> {
        let form = self.map_tables(form, &mut |shapes, id, _| {
            Ok(match () {
                () if shapes.implies(remainder, id)? => FormId::EVERY,
                () if shapes.may_meet(remainder, id, LEVELS)? => id,
                () => FormId::NONE,
            })
        })?;
        Ok(self.witness(remainder.clone(), form)?.map(|_| form))
    }

    /// The formula after a member under `key` whose value is of kind `value`, and a shape that
    /// the formula still needs to know whether the value satisfies.
    fn after_member(
        &mut self,
        layout: &Layout,
        key: Key,
        pending: FormId,
        value: ShapeId,
        answers: &mut Vec<(ShapeId, bool)>,
    ) -> Outcome<(FormId, Option<ShapeId>)> {
        let mut open = None;
        let mut derive = |hopeful: bool, shapes: &mut Self, id: FormId, table: &Table| {
            let mut ask = |shapes: &mut Self, question: ShapeId| -> Outcome<bool> {
                if let Some(&(_, answer)) = answers.iter().find(|known| known.0 == question) {
                    return Ok(answer);
                }
                let outside = shapes.not(question);
                let answer = question == value || !shapes.may_overlap(value, outside, LEVELS)?;
                if !answer && shapes.may_overlap(value, question, LEVELS)? {
                    open = open.or(Some(question));
                    return Ok(hopeful);
                }
                answers.push((question, answer));
                Ok(answer)
            };
            let asked = shapes.value_in(table, layout, key)?;
            if table.max == 0 || !ask(shapes, asked)? {
                return Ok(FormId::NONE);
            }
            let name =
                if let Key::Slot(at) = key { Some(layout.slots[at as usize].name) } else { None };
            let named = name.is_some_and(|name| table.property(name).is_some());
            if !named && table.wants.is_empty() && table.min == 0 && table.max == u32::MAX {
                return Ok(id);
            }
            let mut left =
                Table { wants: Vec::new(), min: table.min.saturating_sub(1), ..table.clone() };
            left.max -= u32::from(table.max != u32::MAX);
            left.properties.retain(|property| Some(property.name) != name);
            for &want in &table.wants {
                if !(shapes.key_satisfies(layout, key, want.keys)? && ask(shapes, want.value)?) {
                    left.wants.push(want);
                }
            }
            Ok(shapes.table(left))
        };
        let hoped =
            self.map_tables(pending, &mut |shapes, id, table| derive(true, shapes, id, table))?;
        let feared =
            self.map_tables(pending, &mut |shapes, id, table| derive(false, shapes, id, table))?;
        Ok((hoped, open.filter(|_| hoped != feared)))
    }
}
