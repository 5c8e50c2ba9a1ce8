//! `ExtraKeys::Avoid`: closing objects to the keys that the schema does not mention.

use std::sync::Arc;

use super::overlap::LEVELS;
use super::plan::ORDERED_BRANCHES;
use super::solver::Problem;
use super::{ArrayRule, Cases, FormId, Property, Rule, ShapeId, Shapes, Table};
use crate::meter::Outcome;
use crate::options::ExtraKeys;

impl Shapes {
    /// Closes each branch to the keys that neither it nor a compatible branch mentions, if it can
    /// be completed without them.
    pub(super) fn avoid_extra_keys(&mut self, problems: &[Problem]) -> Outcome<Vec<Problem>> {
        let mut closed = Vec::new();
        for problem in problems {
            let mut offered: Vec<Property> = Vec::new();
            for other in problems
                .iter()
                .take(ORDERED_BRANCHES)
                .filter(|other| !Arc::ptr_eq(&other.table, &problem.table))
            {
                let form = self.table(Table::clone(&other.table));
                if self.may_meet(&problem.table, form, LEVELS)? {
                    offered.extend(
                        other.table.properties.iter().filter(|property| property.rank.is_some()),
                    );
                }
            }
            let mut table = Table::clone(&problem.table);
            let mut names = Vec::new();
            for &choice in problem.clauses.iter().flatten() {
                self.visit_tables(choice, |choice| {
                    let wanted = choice
                        .properties
                        .iter()
                        .filter(|property| property.required || property.rank.is_some());
                    names.extend(wanted.map(|property| property.name));
                    table.speaks |=
                        choice.speaks || (choice.declares() && !choice.rules.is_empty());
                });
            }
            table = self.naming(&table, names)?;
            for Property { name, value, .. } in offered {
                if table.property(name).is_none() {
                    table =
                        self.merge(&table, &Table::of(Property::mentioned(name, value, false)))?;
                }
            }
            let narrowed = self
                .without_extra_keys(&table)
                .map(|table| Problem { table: Arc::new(table), ..problem.clone() });
            closed.push(
                match narrowed
                    .map(|narrowed| self.assume(narrowed, FormId::EVERY))
                    .transpose()?
                    .flatten()
                {
                    Some(narrowed) if self.can_end(narrowed.clone())? => narrowed,
                    _ => problem.clone(),
                },
            );
        }
        Ok(closed)
    }

    /// Whether a closed problem has a solution. If it needs some key, and the schema may recurse, the
    /// key must have a value that needs none in turn: that value may have been closed too.
    fn can_end(&mut self, mut problem: Problem) -> Outcome<bool> {
        let needs_a_key = |table: &Table| {
            !table.wants.is_empty() || table.min as usize > table.required().count()
        };
        let mut needy = needs_a_key(&problem.table);
        for &choice in problem.clauses.iter().flatten() {
            self.visit_tables(choice, |table| needy |= needs_a_key(table));
        }
        if needy && !self.targets.is_empty() {
            let arrays =
                self.array(ArrayRule { max: 0, ..ArrayRule::default() }).into_iter().collect();
            let objects = self.table(Table { max: 0, ..Table::default() });
            let flat = self.leaf(Cases { arrays, objects, ..Cases::all() });
            let properties = &mut Arc::make_mut(&mut problem.table).properties;
            for property in properties.iter_mut().filter(|property| !property.required) {
                property.value = self.both(property.value, flat);
            }
        }
        Ok(match self.assume(problem, FormId::EVERY)? {
            Some(problem) => self.solve(problem)?.is_some(),
            None => false,
        })
    }

    /// The table closed to keys that it does not mention, if the options ask for that.
    pub(super) fn without_extra_keys(&mut self, table: &Table) -> Option<Table> {
        if self.extra_keys == ExtraKeys::Allow || table.speaks || !table.declares() {
            return None;
        }
        let ruled = self.or(table.rules.iter().map(|rule| rule.keys));
        let mut closed = table.clone();
        closed.rules.push(Rule { keys: self.not(ruled), value: ShapeId::NEVER });
        Some(closed)
    }
}
