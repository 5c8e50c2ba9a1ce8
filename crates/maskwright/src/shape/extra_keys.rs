//! `ExtraKeys::Avoid`: closing objects to the keys that the schema does not mention.

use std::sync::Arc;

use super::overlap::LEVELS;
use super::plan::ORDERED_BRANCHES;
use super::solver::Problem;
use super::{ArrayRule, Cases, FormId, Property, Rule, ShapeId, Shapes, Table};
use crate::meter::Outcome;
use crate::options::ExtraKeys;

/// Whether a key is declared or required, and not just spoken of by a condition.
fn is_meant(property: &Property) -> bool {
    property.rank.is_some() || property.required
}

impl Shapes {
    /// Closes each branch to the keys that neither it nor a compatible branch mentions, if it can
    /// be completed without them.
    pub(super) fn avoid_extra_keys(&mut self, problems: &[Problem]) -> Outcome<Vec<Problem>> {
        let mut closed = Vec::new();
        for problem in problems {
            let shared = self.shared_keys(problem, problems)?;
            closed.push(match self.closed(problem, &shared, false)? {
                Some(narrowed) => narrowed,
                None => self.closed(problem, &shared, true)?.unwrap_or_else(|| problem.clone()),
            });
        }
        Ok(closed)
    }

    /// The keys that the branches declare which can hold together with `problem`.
    fn shared_keys(&mut self, problem: &Problem, problems: &[Problem]) -> Outcome<Vec<Property>> {
        let mut shared = Vec::new();
        for other in problems
            .iter()
            .take(ORDERED_BRANCHES)
            .filter(|other| !Arc::ptr_eq(&other.table, &problem.table))
        {
            let form = self.table(Table::clone(&other.table));
            if self.may_meet(&problem.table, form, LEVELS)? {
                shared.extend(
                    other.table.properties.iter().filter(|property| property.rank.is_some()),
                );
            }
        }
        Ok(shared)
    }

    /// The problem closed to other keys, if it is to be and can be. A key that only a rival branch
    /// declares, and that would make that branch fail, is offered only with `spoilers` set.
    fn closed(
        &mut self,
        problem: &Problem,
        shared: &[Property],
        spoilers: bool,
    ) -> Outcome<Option<Problem>> {
        let (mut speaks, mut names) = (problem.table.speaks, Vec::new());
        let own = problem.table.properties.iter().filter(|property| spoilers || is_meant(property));
        names.extend(own.map(|property| property.name));
        for &choice in problem.clauses.iter().flatten() {
            self.visit_tables(choice, |choice| {
                let wanted = choice.properties.iter().filter(|property| {
                    property.rank.is_some()
                        || (property.required && (spoilers || property.value == ShapeId::ALWAYS))
                });
                names.extend(wanted.map(|property| property.name));
                speaks |= choice.speaks || (choice.declares() && !choice.rules.is_empty());
            });
        }
        if speaks || !problem.table.declares() {
            return Ok(None);
        }
        let mut closure = self.naming(&Table::default(), names)?;
        for &Property { name, value, .. } in shared {
            if let Err(at) =
                closure.properties.binary_search_by_key(&name, |property| property.name)
            {
                closure.properties.insert(at, Property::mentioned(name, value, false));
            }
        }
        closure.rules.push(self.closing_rule(&problem.table));
        let table = Arc::new(self.merge(&problem.table, &closure)?);
        match self.assume(Problem { table, ..problem.clone() }, FormId::EVERY)? {
            Some(narrowed) if self.can_end(narrowed.clone())? => Ok(Some(narrowed)),
            _ => Ok(None),
        }
    }

    fn closing_rule(&mut self, table: &Table) -> Rule {
        let ruled = self.or(table.rules.iter().map(|rule| rule.keys));
        Rule { keys: self.not(ruled), value: ShapeId::NEVER }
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
    pub(super) fn without_extra_keys(&mut self, table: &Table) -> Outcome<Option<Table>> {
        if self.extra_keys == ExtraKeys::Allow || table.speaks || !table.declares() {
            return Ok(None);
        }
        let mut closure = self.naming(
            &Table::default(),
            table
                .properties
                .iter()
                .filter(|property| is_meant(property))
                .map(|property| property.name),
        )?;
        closure.rules.push(self.closing_rule(table));
        self.merge(table, &closure).map(Some)
    }
}
