//! Counts a shape's values, to decide whether an array of unique items can be long enough.

use std::sync::Arc;

use super::form::Form;
use super::overlap::LEVELS;
use super::{ArrayRule, Cases, FormId, ShapeId, Shapes, StringSet, Table};
use crate::meter::Outcome;
use crate::pattern::UNBOUNDED;

/// How deep a count looks before it settles for "at least one".
const DEPTH: u8 = 8;

/// Bounds on a number of values. Both stop at the cap that was asked for.
#[derive(Clone, Copy, Default)]
struct Tally {
    least: u64,
    most: u64,
}

impl Tally {
    fn exactly(count: u64) -> Self {
        Self { least: count, most: count }
    }

    fn zip(self, other: Self, cap: u64, join: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            least: join(self.least, other.least).min(cap),
            most: join(self.most, other.most).min(cap),
        }
    }

    fn plus(self, other: Self, cap: u64) -> Self {
        self.zip(other, cap, u64::saturating_add)
    }

    fn times(self, other: Self, cap: u64) -> Self {
        self.zip(other, cap, u64::saturating_mul)
    }

    /// Whether there are `needed` values, if the bounds tell.
    fn reaches(self, needed: u64) -> Option<bool> {
        (self.least >= needed || self.most < needed).then_some(self.least >= needed)
    }
}

impl Shapes {
    /// Whether uniqueness leaves enough values for the items that an array must have, however the
    /// earlier ones are chosen. `None` if that depends on the choices, or cannot be told.
    pub(super) fn has_enough_values(&mut self, rule: &ArrayRule) -> Outcome<Option<bool>> {
        self.has_enough_within(rule, DEPTH)
    }

    fn has_enough_within(&mut self, rule: &ArrayRule, depth: u8) -> Outcome<Option<bool>> {
        let wanted: u64 = rule.contains.iter().map(|contains| u64::from(contains.min)).sum();
        let (min, horizon) = (u64::from(rule.min), rule.horizon());
        if !rule.unique || (min < 2 && wanted == 0) {
            return Ok(Some(true));
        }
        let alike = rule.prefix.iter().all(|&item| item == rule.rest)
            && rule.contains.iter().all(|contains| contains.from == 0);
        let crowded =
            rule.contains.len() > 1 && wanted > rule.contains.len() as u64 && rule.max != UNBOUNDED;
        if alike && !crowded && rule.contains.iter().all(|contains| contains.max == UNBOUNDED) {
            // Every value that is used up counts towards the need that it could have met.
            let mut enough = self.count(rule.rest, min.max(1), depth)?.reaches(min);
            for contains in &rule.contains {
                let (shape, needed) = (self.both(rule.rest, contains.shape), contains.min.into());
                enough = match (enough, self.count(shape, needed, depth)?.reaches(needed)) {
                    (Some(false), _) | (_, Some(false)) => Some(false),
                    (a, b) => a.and(b),
                };
            }
            return Ok(enough);
        }
        // Otherwise no position may run dry: each has more values than the items that can take them.
        let length = if wanted == 0 { min } else { u64::from(horizon) + wanted + min };
        let mut kinds = Vec::new();
        for index in 0..length.min(u64::from(horizon) + 1) as u32 {
            let copies = if index == horizon { length - u64::from(index) } else { 1 };
            kinds.extend(
                self.item_kinds(rule, index, &rule.no_counts())?
                    .into_iter()
                    .map(|(shape, _)| (shape, copies)),
            );
        }
        let ample = self.all(&kinds, |shapes, &(shape, _)| {
            let mut takers = 0;
            for &(other, copies) in &kinds {
                takers += if shapes.may_overlap(shape, other, LEVELS)? { copies } else { 0 };
            }
            Ok(shapes.count(shape, takers.min(length), depth)?.least >= takers.min(length))
        })?;
        Ok(ample.then_some(true))
    }

    fn count(&mut self, shape: ShapeId, cap: u64, depth: u8) -> Outcome<Tally> {
        if !self.writable(shape)? {
            return Ok(Tally::default());
        }
        if cap <= 1 || depth == 0 {
            return Ok(Tally { least: cap.min(1), most: cap });
        }
        let cases = self.cases(shape)?;
        let objects = match &self.forms[cases.objects] {
            Form::Any(parts) => parts.to_vec(),
            _ => vec![cases.objects],
        };
        let none = Cases::default;
        let alternatives =
            (cases.strings.iter().map(|&id| Cases { strings: [id][..].into(), ..none() }))
                .chain(cases.numbers.iter().map(|&id| Cases { numbers: [id][..].into(), ..none() }))
                .chain(cases.arrays.iter().map(|&id| Cases { arrays: [id][..].into(), ..none() }))
                .chain(objects.into_iter().map(|objects| Cases { objects, ..none() }));
        let (mut total, mut counted) =
            (Tally::exactly(cases.words.count_ones().into()), Vec::new());
        for alternative in alternatives {
            if total.least >= cap {
                break;
            }
            let tally =
                self.deeper(|shapes| shapes.count_alternative(&alternative, cap, depth - 1))?;
            if self.any(&counted, |shapes, other| {
                shapes.cases_may_overlap(&alternative, other, LEVELS)
            })? {
                total = Tally {
                    least: total.least.max(tally.least),
                    most: total.plus(tally, cap).most,
                };
            } else {
                total = total.plus(tally, cap);
            }
            counted.push(alternative);
        }
        Ok(total.plus(Tally::default(), cap))
    }

    /// Counts cases that have a single alternative.
    fn count_alternative(&mut self, cases: &Cases, cap: u64, depth: u8) -> Outcome<Tally> {
        self.meter.spend(32)?;
        if let Some(&id) = cases.strings.first() {
            return Ok(match self.strings[id].clone() {
                StringSet::Listed(words) => Tally::exactly(words.len() as u64),
                StringSet::Matching(set) if set.decided => {
                    Tally::exactly(set.language.count(cap, &mut self.meter)?)
                }
                StringSet::Matching(_) => Tally::default(),
            });
        }
        if let Some(&id) = cases.numbers.first() {
            self.meter.spend(cap.saturating_mul(32) as usize)?;
            return Ok(Tally::exactly(self.numerals(id)?.count(cap)));
        }
        if let Some(&id) = cases.arrays.first() {
            let rule = self.arrays[id].clone();
            let enough = match self.can_finish(&rule, 0, &rule.no_counts())? {
                true if rule.repeats => None,
                true => self.has_enough_within(&rule, depth)?,
                false => Some(false),
            };
            return match enough {
                Some(true) => self.count_arrays(&rule, cap, depth),
                Some(false) => Ok(Tally::default()),
                None => Ok(Tally { least: 0, most: cap }),
            };
        }
        let Some(table) = self.witness(Arc::default(), cases.objects)? else {
            return Ok(Tally::default());
        };
        let closed = self.without_extra_keys(&table)?.map(Arc::new);
        let tally = self.count_objects(closed.as_ref().unwrap_or(&table), cap, depth)?;
        let whole = closed.is_none() && self.as_table(cases.objects).is_some();
        Ok(Tally { least: tally.least.max(1), most: if whole { tally.most } else { cap } })
    }

    fn count_arrays(&mut self, rule: &ArrayRule, cap: u64, depth: u8) -> Outcome<Tally> {
        if !rule.contains.is_empty() || (rule.unique && !rule.prefix.is_empty()) {
            let grows = !rule.unique
                && rule.max == UNBOUNDED
                && rule.contains.iter().all(|contains| contains.max == UNBOUNDED);
            return Ok(Tally {
                least: if grows && self.writable(rule.rest)? { cap } else { 1 },
                most: cap,
            });
        }
        let (mut total, mut ways) = (Tally::default(), Tally::exactly(1));
        for length in 0..=rule.max {
            total = total.plus(if length >= rule.min { ways } else { Tally::default() }, cap);
            if total.least >= cap || ways.most == 0 {
                break;
            } else if ways.least == 0 {
                return Ok(Tally { most: cap, ..total });
            }
            // Each unique item leaves one value fewer for the next.
            let used = if rule.unique { u64::from(length) } else { 0 };
            let items = self.count(rule.item(length), cap + used, depth)?;
            ways = ways.times(items.zip(Tally::exactly(used), cap, u64::saturating_sub), cap);
            self.meter.spend(8)?;
        }
        Ok(total)
    }

    fn count_objects(&mut self, table: &Arc<Table>, cap: u64, depth: u8) -> Outcome<Tally> {
        if !self.fillable(table)? {
            return Ok(Tally::default());
        }
        let layout = self.layout(table, FormId::EVERY)?;
        let spare = table.max as usize > table.required().count() + table.wants.len();
        let mut extra = 0;
        for language in layout.regions.iter().flat_map(|region| &region.languages).filter(|_| spare)
        {
            extra = extra.max(language.count(cap + u64::from(table.min), &mut self.meter)?);
        }
        if extra >= cap + u64::from(table.min) || !table.wants.is_empty() {
            return Ok(Tally {
                least: extra.saturating_sub(table.min.into()).clamp(1, cap),
                most: cap,
            });
        }
        // ways[n] counts the objects of n named members.
        let mut ways = vec![Tally::exactly(1)];
        for slot in layout.slots.iter().filter(|slot| slot.writable) {
            self.meter.spend(ways.len())?;
            let values = self.count(slot.value, cap, depth)?;
            ways.push(Tally::default());
            for members in (0..ways.len()).rev() {
                let absent = if slot.required { Tally::default() } else { ways[members] };
                let present = members
                    .checked_sub(1)
                    .map_or(Tally::default(), |fewer| ways[fewer].times(values, cap));
                ways[members] = absent.plus(present, cap);
            }
        }
        let sized =
            ways.into_iter().take((table.max as usize).saturating_add(1)).skip(table.min as usize);
        let named = sized.fold(Tally::default(), |total, ways| total.plus(ways, cap));
        Ok(if layout.regions.is_empty() || !spare { named } else { Tally { most: cap, ..named } })
    }
}
