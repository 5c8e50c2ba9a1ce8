//! `unevaluatedProperties` and `unevaluatedItems`, reduced to unions and intersections.
//!
//! Each subschema applied in place evaluates some keys and items, on the condition that the branches
//! leading to it hold. A member is acceptable if a condition that covers it holds, or else if it
//! satisfies the keyword's own subschema.

use indexmap::IndexMap;
use serde_json::Value;

use super::arrays::positions;
use super::places::address;
use super::reader::{Keywords, Reader, Reading};
use super::references::Scope;
use crate::error::Limit;
use crate::meter::Refusal;
use crate::options::Draft;
use crate::shape::{ArrayRule, Cases, Property, Rule, ShapeId, Table};

/// Conditional patterns and `contains` are tried in every combination.
const MOST_COMBINED: usize = 10;

/// A subschema applied in place, and the shape under which its annotations count.
#[derive(Clone)]
struct Contributor<'r> {
    condition: ShapeId,
    keywords: Keywords<'r>,
    scope: Scope<'r>,
    /// Whether a reference led here, perhaps out to a schema that is still being read.
    referred: bool,
}

impl<'r> Reader<'r> {
    /// Every subschema that `keywords` apply in place, at any depth.
    fn contributors(
        &mut self,
        keywords: &Keywords<'r>,
        scope: &Scope<'r>,
        at: &Value,
    ) -> Reading<Vec<Contributor<'r>>> {
        let mut found = vec![Contributor {
            condition: ShapeId::ALWAYS,
            keywords: keywords.clone(),
            scope: scope.clone(),
            referred: false,
        }];
        let mut seen = foldhash::HashSet::default();
        for next in 0.. {
            let Some(outer) = found.get(next).cloned() else { break };
            self.spend(at, 1000)?;
            let mut inner = Vec::new();
            for (keyword, value) in outer.keywords.iter() {
                if let "$ref" | "$dynamicRef" | "$recursiveRef" = keyword {
                    let (target, scope) = self.resolve(keyword, value, &outer.scope)?;
                    inner.push((ShapeId::ALWAYS, target, scope, true));
                    continue;
                }
                for (condition, schema) in self.applied(keyword, value, &outer)? {
                    inner.push((condition, schema, self.scope_in(schema, &outer)?, outer.referred));
                }
            }
            self.shapes.meter.charge(64 * inner.len());
            for (condition, schema, scope, referred) in inner {
                let condition = self.shapes.both(outer.condition, condition);
                if seen.insert((address(schema), self.dynamic_context(&scope), condition)) {
                    found.push(Contributor {
                        condition,
                        keywords: Keywords::of(schema, scope.dialect, |_, _| {}),
                        scope,
                        referred,
                    });
                }
            }
        }
        Ok(found)
    }

    fn scope_in(&mut self, schema: &'r Value, within: &Contributor<'r>) -> Reading<Scope<'r>> {
        Ok(self.rescope(schema, &within.scope, false)?.unwrap_or_else(|| within.scope.clone()))
    }

    /// The shape of one of a contributor's subschemas.
    fn condition(&mut self, schema: &'r Value, within: &Contributor<'r>) -> Reading<ShapeId> {
        if !(within.referred && schema.is_object()) {
            return self.subschema(schema, &within.scope);
        }
        let scope = self.scope_in(schema, within)?;
        Ok(self.later(schema, scope))
    }

    /// The subschemas that one keyword applies in place, each with its condition.
    fn applied(
        &mut self,
        keyword: &str,
        value: &'r Value,
        within: &Contributor<'r>,
    ) -> Reading<Vec<(ShapeId, &'r Value)>> {
        let keywords = &within.keywords;
        Ok(match keyword {
            "allOf" => self.list(value)?.iter().map(|schema| (ShapeId::ALWAYS, schema)).collect(),
            "anyOf" | "oneOf" => {
                let branches = self.list(value)?;
                let branch = |schema| Ok((self.condition(schema, within)?, schema));
                branches.iter().map(branch).collect::<Reading<_>>()?
            }
            "if" => {
                let holds = self.condition(value, within)?;
                let ways = [
                    (holds, Some(value)),
                    (holds, keywords.get("then")),
                    (self.shapes.not(holds), keywords.get("else")),
                ];
                ways.into_iter()
                    .filter_map(|(condition, schema)| Some((condition, schema?)))
                    .collect()
            }
            "dependencies" | "dependentSchemas" => {
                let with = |(key, schema): (&String, &'r Value)| {
                    let absent = self.lacking(key);
                    (self.shapes.not(absent), schema)
                };
                value.as_object().into_iter().flatten().map(with).collect()
            }
            _ => Vec::new(),
        })
    }

    /// For each choice among `conditional` shapes, the union of those chosen and of the certain
    /// ones, and the condition under which that is the case.
    fn combinations(
        &mut self,
        covers: &[(ShapeId, ShapeId)],
        at: &Value,
    ) -> Reading<Vec<(ShapeId, ShapeId)>> {
        let mut grouped: IndexMap<ShapeId, ShapeId> =
            IndexMap::from([(ShapeId::ALWAYS, ShapeId::NEVER)]);
        for &(condition, cover) in covers {
            self.spend(at, 1)?;
            let union = grouped.entry(condition).or_insert(ShapeId::NEVER);
            *union = self.shapes.or([*union, cover]);
        }
        if grouped.len() > MOST_COMBINED {
            return self.placed(at, Err(Refusal::Limit(Limit::Work)));
        }
        let mut combinations = vec![(ShapeId::ALWAYS, grouped[0])];
        for (&condition, &cover) in grouped.iter().skip(1) {
            for (conditions, union) in combinations.clone() {
                combinations.push((
                    self.shapes.both(conditions, condition),
                    self.shapes.or([union, cover]),
                ));
            }
        }
        Ok(combinations)
    }

    pub(super) fn unevaluated_properties(
        &mut self,
        schema: &'r Value,
        keywords: &Keywords<'r>,
        scope: &Scope<'r>,
    ) -> Reading<ShapeId> {
        let value = self.subschema(schema, scope)?;
        let (mut names, mut patterns, mut everything) =
            (IndexMap::<&str, Vec<ShapeId>>::new(), Vec::new(), Vec::new());
        for (at, Contributor { condition, keywords, .. }) in
            self.contributors(keywords, scope, schema)?.into_iter().enumerate()
        {
            for (name, _) in self.members(keywords.get("properties"))? {
                self.spend(schema, 16 + name.len())?;
                names.entry(name).or_default().push(condition);
            }
            for (pattern, at) in self.members(keywords.get("patternProperties"))? {
                patterns.push((condition, self.keys_matching(pattern, at)?));
            }
            if keywords.get("additionalProperties").is_some()
                || (at > 0 && keywords.get("unevaluatedProperties").is_some())
            {
                everything.push(condition);
            }
        }
        let (mut parts, mut properties) = (Vec::new(), Vec::new());
        for (text, mut ways) in names {
            for &(condition, keys) in &patterns {
                let matches = self.shapes.holds_string(keys, text, true);
                ways.extend(self.placed(schema, matches)?.then_some(condition));
            }
            let name = self.shapes.name(text);
            ways.insert(0, self.for_objects(Table::of(Property::mentioned(name, value, false))));
            parts.push(self.shapes.or(ways));
            properties.push(Property::mentioned(name, ShapeId::ALWAYS, false));
        }
        properties.sort_unstable_by_key(|property| property.name);
        let mut ways = Vec::new();
        for (condition, covered) in self.combinations(&patterns, schema)? {
            self.spend(schema, properties.len())?;
            let rules = vec![Rule { keys: self.shapes.not(covered), value }];
            let others = self.for_objects(Table {
                properties: properties.clone(),
                rules,
                speaks: true,
                ..Table::default()
            });
            ways.push(self.shapes.both(condition, others));
        }
        parts.push(self.shapes.or(ways));
        everything.push(self.shapes.and(parts));
        Ok(self.shapes.or(everything))
    }

    pub(super) fn unevaluated_items(
        &mut self,
        schema: &'r Value,
        keywords: &Keywords<'r>,
        scope: &Scope<'r>,
    ) -> Reading<ShapeId> {
        let value = self.subschema(schema, scope)?;
        let (mut lengths, mut contained, mut ways) =
            (vec![(ShapeId::ALWAYS, 0)], Vec::new(), Vec::new());
        for (at, within) in self.contributors(keywords, scope, schema)?.iter().enumerate() {
            let Contributor { condition, ref keywords, ref scope, .. } = *within;
            let (prefix, rest) = positions(keywords);
            let length = prefix.and_then(Value::as_array).map_or(0, Vec::len);
            if condition == ShapeId::ALWAYS {
                lengths[0].1 = lengths[0].1.max(length);
            } else {
                lengths.push((condition, length));
            }
            if rest.is_some() || (at > 0 && keywords.get("unevaluatedItems").is_some()) {
                ways.push(condition);
            }
            if let Some(contains) =
                keywords.get("contains").filter(|_| scope.dialect.draft >= Draft::Draft202012)
            {
                contained.push((condition, self.condition(contains, within)?));
            }
        }
        let certain = lengths[0].1;
        for (contains, covered) in self.combinations(&contained, schema)? {
            for &(condition, length) in lengths
                .iter()
                .filter(|&&(condition, length)| condition == ShapeId::ALWAYS || length > certain)
            {
                self.spend(schema, length)?;
                let rule = ArrayRule {
                    prefix: vec![ShapeId::ALWAYS; length],
                    rest: self.shapes.or([covered, value]),
                    ..ArrayRule::default()
                };
                let arrays = self.shapes.array(rule).into_iter().collect();
                let others = self.shapes.leaf(Cases { arrays, ..Cases::all() });
                ways.push(self.shapes.and([contains, condition, others]));
            }
        }
        Ok(self.shapes.or(ways))
    }
}
