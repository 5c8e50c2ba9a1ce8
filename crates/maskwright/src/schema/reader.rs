//! Walks a schema, turning each subschema into the conjunction of its keywords.

use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use referencing::{Registry, Uri};
use serde_json::Value;
use smallvec::SmallVec;

use super::dialect::{Dialect, Role};
use super::places::address;
use super::references::{Scope, root_resolver};
use super::text;
use crate::error::{CompileError, WarningKind};
use crate::intern::Interner;
use crate::options::Options;
use crate::pattern::UNBOUNDED;
use crate::shape::{ShapeId, Shapes, StringId, Union};

/// The error is boxed to keep the frames of the recursion small.
pub(super) type Reading<T> = Result<T, Box<CompileError>>;

/// The keywords of one subschema that assert something in its dialect, in their order.
#[derive(Clone)]
pub(super) struct Keywords<'r>(SmallVec<[(&'r str, &'r Value); 4]>);

impl<'r> Keywords<'r> {
    /// Sorts out the keywords of `schema`, telling `ignored` of each that has no effect.
    pub fn of(
        schema: &'r Value,
        dialect: Dialect,
        mut ignored: impl FnMut(&'r Value, WarningKind),
    ) -> Self {
        let alone = dialect.reference_stands_alone() && text::member(schema, "$ref").is_some();
        let mut keywords = SmallVec::new();
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            match dialect.role(keyword) {
                Role::Annotation => {}
                Role::Unknown => ignored(value, WarningKind::UnknownKeyword),
                Role::Assertion if alone && keyword != "$ref" => {
                    ignored(value, WarningKind::BesideReference)
                }
                // Serializers write these for a keyword that was not set.
                Role::Assertion
                    if (value.is_null() && keyword != "const")
                        || (keyword == "required" && value == false) =>
                {
                    ignored(value, WarningKind::Malformed);
                }
                Role::Assertion => keywords.push((keyword.as_str(), value)),
            }
        }
        Self(keywords)
    }

    pub fn get(&self, keyword: &str) -> Option<&'r Value> {
        self.0.iter().find(|(known, _)| *known == keyword).map(|&(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'r str, &'r Value)> + '_ {
        self.0.iter().copied()
    }
}

pub(super) struct Reader<'r> {
    pub shapes: Shapes,
    pub options: &'r Options,
    /// `None` if the schema has no reference.
    pub registry: Option<&'r Registry<'r>>,
    pub root: &'r Value,
    /// The other resources that references led into.
    pub resources: IndexMap<Arc<Uri<String>>, &'r Value, RandomState>,
    /// Each subschema that was read, by address and dynamic context.
    pub read: HashMap<(usize, usize), (&'r Value, ShapeId)>,
    pub contexts: Interner<usize, Vec<String>>,
    /// Where the reference at each address led.
    pub referents: HashMap<usize, &'r Value>,
    /// The strings of each format that was asserted.
    pub formats: HashMap<&'r str, Union<StringId>>,
    pub notes: Vec<(usize, WarningKind)>,
    /// References are read from a queue, so that a long chain of them needs no stack.
    aliases: HashMap<(usize, usize), ShapeId>,
    unread: Vec<(ShapeId, &'r Value, Scope<'r>)>,
}

impl<'r> Reader<'r> {
    pub fn new(
        root: &'r Value,
        registry: Option<&'r Registry<'r>>,
        options: &'r Options,
        shapes: Shapes,
    ) -> Self {
        Self {
            shapes,
            options,
            registry,
            root,
            resources: IndexMap::default(),
            read: HashMap::default(),
            contexts: Interner::default(),
            referents: HashMap::default(),
            formats: HashMap::default(),
            notes: Vec::new(),
            aliases: HashMap::default(),
            unread: Vec::new(),
        }
    }

    /// Reads the root and everything that it refers to.
    pub fn document(&mut self) -> Result<ShapeId, CompileError> {
        let dialect = Dialect::of(self.options.draft.unwrap_or_default());
        let mut scope = Scope { resolver: self.registry.map(root_resolver), dialect };
        scope = self.rescope(self.root, &scope, true).map_err(|error| *error)?.unwrap_or(scope);
        let root = self.subschema(self.root, &scope).map_err(|error| *error)?;
        let mut aliases = Vec::new();
        while let Some((alias, target, scope)) = self.unread.pop() {
            let shape = self.in_scope(target, &scope).map_err(|error| *error)?;
            self.shapes.define(alias, shape);
            aliases.push(alias);
        }
        // Innermost first, which keeps the stack low. This finds every cycle, reachable or not.
        for alias in aliases.into_iter().rev() {
            self.shapes.cases(alias).map_err(|refusal| self.traced(refusal))?;
        }
        Ok(root)
    }

    pub fn subschema(&mut self, schema: &'r Value, outer: &Scope<'r>) -> Reading<ShapeId> {
        match self.rescope(schema, outer, false)? {
            Some(scope) => self.in_scope(schema, &scope),
            None => self.in_scope(schema, outer),
        }
    }

    /// The shape of a keyword's subschema, or of everything if the keyword is absent.
    pub fn optional(&mut self, schema: Option<&'r Value>, scope: &Scope<'r>) -> Reading<ShapeId> {
        schema.map_or(Ok(ShapeId::ALWAYS), |schema| self.subschema(schema, scope))
    }

    pub fn list(&self, value: &'r Value) -> Reading<&'r [Value]> {
        value.as_array().map(Vec::as_slice).ok_or_else(|| self.invalid(value, "expected an array"))
    }

    pub fn subschemas(&mut self, value: &'r Value, scope: &Scope<'r>) -> Reading<Vec<ShapeId>> {
        self.list(value)?.iter().map(|schema| self.subschema(schema, scope)).collect()
    }

    /// The members of a keyword whose value is an object, or none if it is absent.
    pub fn members(
        &self,
        value: Option<&'r Value>,
    ) -> Reading<impl Iterator<Item = (&'r String, &'r Value)> + use<'r>> {
        match value {
            // PHP writes an empty map as an empty array.
            Some(value)
                if !value.is_object() && value.as_array().is_none_or(|items| !items.is_empty()) =>
            {
                Err(self.invalid(value, "expected an object"))
            }
            _ => Ok(value.and_then(Value::as_object).into_iter().flatten()),
        }
    }

    /// A pair of keywords that bound a count. Counts that no output can reach all mean the same.
    pub fn bounds(&self, keywords: &Keywords, min: &str, max: &str) -> Reading<(Option<u32>, u32)> {
        let count = |keyword| {
            let Some(value) = keywords.get(keyword) else { return Ok(None) };
            let count = text::number(value).filter(|count| count.is_integer() && !count.negative);
            count
                .map(|count| Some(count.to_count()))
                .ok_or_else(|| self.invalid(value, "expected a whole number, 0 or more"))
        };
        const FAR: u32 = i32::MAX as u32;
        let (low, high) =
            (count(min)?, count(max)?.filter(|&high| high < FAR).unwrap_or(UNBOUNDED));
        match keywords.get(min) {
            Some(value) if low >= Some(FAR) && high == UNBOUNDED => {
                Err(self.unsupported(value, "no output is that long"))
            }
            _ => Ok((low, high)),
        }
    }

    fn in_scope(&mut self, schema: &'r Value, scope: &Scope<'r>) -> Reading<ShapeId> {
        let key = (address(schema), self.dynamic_context(scope));
        if let Some(&(_, shape)) = self.read.get(&key) {
            return Ok(shape);
        }
        self.spend(schema, 64 + 4 * schema.as_object().map_or(0, |map| map.len()))?;
        let shape = match schema {
            Value::Bool(true) => ShapeId::ALWAYS,
            Value::Bool(false) => ShapeId::NEVER,
            Value::Object(_) if text::number(schema).is_none() => {
                self.conjunction(schema, scope)?
            }
            _ => return Err(self.invalid(schema, "a schema must be an object or a boolean")),
        };
        self.read.insert(key, (schema, shape));
        Ok(shape)
    }

    /// The parts stand in the order of the text, which is the order in which keys first appear.
    fn conjunction(&mut self, schema: &'r Value, scope: &Scope<'r>) -> Reading<ShapeId> {
        let keywords = Keywords::of(schema, scope.dialect, |at, kind| self.warn(at, kind));
        let mut typed = Some(self.typed(&keywords, scope)?);
        let mut parts: SmallVec<[ShapeId; 4]> = SmallVec::new();
        for (keyword, value) in keywords.iter() {
            match keyword {
                "properties" => parts.extend(typed.take()),
                "allOf" => parts.extend(self.subschemas(value, scope)?),
                _ => parts.extend(self.applicator(keyword, value, &keywords, scope)?),
            }
        }
        parts.extend(typed);
        Ok(self.shapes.and(parts))
    }

    /// The shape of a keyword that is not about one type alone.
    #[inline(never)]
    fn applicator(
        &mut self,
        keyword: &str,
        value: &'r Value,
        keywords: &Keywords<'r>,
        scope: &Scope<'r>,
    ) -> Reading<Option<ShapeId>> {
        Ok(Some(match keyword {
            "$ref" | "$dynamicRef" | "$recursiveRef" => self.reference(keyword, value, scope)?,
            "const" => self.constants(std::slice::from_ref(value))?,
            "enum" => self.constants(self.list(value)?)?,
            "anyOf" | "oneOf" => {
                let branches = self.subschemas(value, scope)?;
                if keyword == "anyOf" {
                    self.shapes.or(branches)
                } else {
                    self.shapes.one(branches)
                }
            }
            "not" => {
                let inner = self.subschema(value, scope)?;
                self.shapes.not(inner)
            }
            "if" => {
                let condition = self.subschema(value, scope)?;
                let (then, otherwise) = (
                    self.optional(keywords.get("then"), scope)?,
                    self.optional(keywords.get("else"), scope)?,
                );
                if then == otherwise {
                    return Ok(Some(then));
                }
                let fails = self.shapes.not(condition);
                let ways = [self.shapes.both(condition, then), self.shapes.both(fails, otherwise)];
                self.shapes.or(ways)
            }
            "propertyNames" => self.property_names(value, scope)?,
            "dependencies" | "dependentRequired" | "dependentSchemas" => {
                self.dependencies(value, scope)?
            }
            "unevaluatedProperties" => self.unevaluated_properties(value, keywords, scope)?,
            "unevaluatedItems" => self.unevaluated_items(value, keywords, scope)?,
            _ => return Ok(None),
        }))
    }

    fn reference(
        &mut self,
        keyword: &str,
        value: &'r Value,
        scope: &Scope<'r>,
    ) -> Reading<ShapeId> {
        let (target, scope) = self.resolve(keyword, value, scope)?;
        self.referents.insert(address(value), target);
        Ok(self.later(target, scope))
    }

    /// The shape of a schema that is read only once the one at hand has been, and so may contain it.
    pub fn later(&mut self, target: &'r Value, scope: Scope<'r>) -> ShapeId {
        let key = (address(target), self.dynamic_context(&scope));
        *self.aliases.entry(key).or_insert_with(|| {
            let alias = self.shapes.alias();
            self.unread.push((alias, target, scope));
            alias
        })
    }
}
