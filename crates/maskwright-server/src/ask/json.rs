//! Walks a request's JSON, so that each error names its place and each schema keeps its own text.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use http::StatusCode;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::error::{ApiError, Result};

/// A value that has not been read yet.
pub(super) struct Node<'a> {
    pub(super) place: String,
    raw: &'a RawValue,
}

/// The fields of an object that have not been taken yet. A null counts as absent.
pub(super) struct Fields<'a> {
    /// What comes before a field's name in its place.
    prefix: String,
    fields: BTreeMap<String, &'a RawValue>,
}

impl<'a> Node<'a> {
    pub(super) fn text(&self) -> &'a str {
        self.raw.get()
    }

    pub(super) fn is_string(&self) -> bool {
        self.text().starts_with('"')
    }

    pub(super) fn refuse(&self, cause: impl Display) -> ApiError {
        ApiError::invalid(&self.place, cause)
    }

    pub(super) fn read<T: Deserialize<'a>>(&self) -> Result<T> {
        serde_json::from_str(self.text()).map_err(|error| {
            // The line and column count from this value, and would mislead.
            let message = error.to_string();
            self.refuse(message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause))
        })
    }

    /// A number in `range`. `8.0` is whole, as it is in JSON Schema.
    pub(super) fn within<T>(&self, range: RangeInclusive<T>) -> Result<T>
    where
        T: FromStr + PartialOrd + Display,
    {
        let number = self.text().strip_suffix(".0").unwrap_or(self.text()).parse().ok();
        number.filter(|number| range.contains(number)).ok_or_else(|| {
            let kind = if "0.5".parse::<T>().is_ok() { "number" } else { "whole number" };
            self.refuse(format!("must be a {kind} from {} to {}", range.start(), range.end()))
        })
    }

    /// What this string stands for among `choices`.
    pub(super) fn one_of<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let given: String = self.read()?;
        let found = choices.iter().find(|(name, _)| *name == given);
        found.map(|&(_, choice)| choice).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
            self.refuse(format!("{given:?} is not supported; use {}", names.join(", ")))
        })
    }

    pub(super) fn items(&self) -> Result<Vec<Self>> {
        let items = self.read::<Vec<_>>()?.into_iter().enumerate();
        Ok(items.map(|(at, raw)| Self { place: format!("{}[{at}]", self.place), raw }).collect())
    }

    pub(super) fn fields(&self) -> Result<Fields<'a>> {
        Ok(Fields::new(format!("{}.", self.place), self.read()?))
    }
}

impl<'a> Fields<'a> {
    fn new(prefix: String, mut fields: BTreeMap<String, &'a RawValue>) -> Self {
        fields.retain(|_, raw| raw.get() != "null");
        Self { prefix, fields }
    }

    pub(super) fn of_body(body: &'a [u8]) -> Result<Self> {
        let body = body.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(body);
        let fields = serde_json::from_slice(body).map_err(|error| {
            let message = format!("the body is not a JSON object: {error}");
            ApiError::new(StatusCode::BAD_REQUEST, "invalid_json", message)
        })?;
        Ok(Self::new(String::new(), fields))
    }

    pub(super) fn peek(&self, name: &str) -> Option<Node<'a>> {
        self.fields.get(name).map(|&raw| Node { place: format!("{}{name}", self.prefix), raw })
    }

    pub(super) fn take(&mut self, name: &str) -> Option<Node<'a>> {
        let node = self.peek(name);
        self.fields.remove(name);
        node
    }

    pub(super) fn require(&mut self, name: &str) -> Result<Node<'a>> {
        self.take(name).ok_or_else(|| {
            let place = format!("{}{name}", self.prefix);
            ApiError::invalid(&place, "is required").code("missing_required_parameter")
        })
    }

    /// Takes a field through `read`, if it is there.
    pub(super) fn with<T>(
        &mut self,
        name: &str,
        read: impl FnOnce(&Node<'a>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.take(name).as_ref().map(read).transpose()
    }

    pub(super) fn read<T: Deserialize<'a>>(&mut self, name: &str) -> Result<Option<T>> {
        self.with(name, Node::read)
    }

    /// Every field that is left, with its name.
    pub(super) fn rest(&self) -> impl Iterator<Item = (&str, Node<'a>)> {
        self.fields.keys().filter_map(|name| Some((name.as_str(), self.peek(name)?)))
    }

    /// Refuses any field that is left, since it may be a constraint, unless it is `harmless`.
    pub(super) fn finish(self, harmless: &[&str]) -> Result<()> {
        let Some((_, unknown)) = self.rest().find(|(name, _)| !harmless.contains(name)) else {
            return Ok(());
        };
        let cause = "is not supported, and is refused rather than ignored";
        Err(unknown.refuse(cause).code("unsupported_parameter"))
    }
}
