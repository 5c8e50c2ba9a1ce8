//! Estimates in tokens of the smallest value of each shape, which steer a closing.
//!
//! Each piece is counted as if tokenized alone, so a closing takes no more than its estimate. That
//! is certain except under `uniqueItems`, `contains`, `minProperties` and a pending formula.

use std::sync::Arc;

use foldhash::HashMap;

use super::scalars::{self, GROWTH};
use crate::bits;
use crate::machine::{Menu, Roster, Span, Style, Thread, WORDS};
use crate::meter::Outcome;
use crate::number::Numerals;
use crate::options::Whitespace;
use crate::pattern::{Language, UNBOUNDED, Words};
use crate::shape::{ArrayRule, FormId, Key, Layout, NameId, ShapeId, Shapes, StringSet, Table};
use crate::vocabulary::Tables;

/// Room is kept for a number as long as a bound of up to this many bytes, and otherwise for this many.
const BOUNDED_BYTES: usize = 12;
const UNBOUNDED_BYTES: usize = 5;
/// Of a longer list of words, only the shortest and the longest in bytes are tokenized.
const FEW_WORDS: usize = 64;
/// Weighs a need that only some members meet, so that a closing prefers those.
const NEED: u32 = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Size {
    pub least: u32,
    /// What it takes beyond that to leave every enum, boolean and number a free choice, and for
    /// unique items to differ.
    pub spare: u32,
}

impl Size {
    pub const ENDLESS: Self = Self { least: u32::MAX, spare: 0 };

    pub fn of(least: u32) -> Self {
        Self { least, spare: 0 }
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            least: self.least.saturating_add(other.least),
            spare: self.spare.saturating_add(other.spare),
        }
    }

    fn times(self, count: u32) -> Self {
        Self { least: self.least.saturating_mul(count), spare: self.spare.saturating_mul(count) }
    }

    pub fn total(self) -> u32 {
        self.least.saturating_add(self.spare)
    }
}

/// The smallest value of a shape: all of a scalar, or the opening bracket of a container.
#[derive(Clone)]
pub(super) struct Smallest {
    pub size: Size,
    pub text: Arc<[u8]>,
    /// If the shape has only words, numbers and listed strings, the tokens for any of them.
    pub verdict: Option<u32>,
}

#[derive(Default)]
pub(super) struct Known {
    settled: HashMap<ShapeId, Smallest>,
    /// The tokens of each key, with its quotes.
    names: HashMap<NameId, u32>,
    /// By the address of a layout: its required slots, and what is left where that takes a search.
    required: HashMap<usize, Arc<[(u32, Size)]>>,
    rests: HashMap<(usize, Thread, u32), (Size, Option<u32>)>,
    /// The shapes whose estimates are still falling, in the order in which they were met.
    open: indexmap::IndexMap<ShapeId, Option<Smallest>, foldhash::fast::RandomState>,
}

pub(super) struct Sizer<'a> {
    pub shapes: &'a mut Shapes,
    pub known: &'a mut Known,
    pub tables: &'a Tables,
    pub style: &'a Style,
}

impl Sizer<'_> {
    pub fn count(&self, text: &[u8]) -> u32 {
        scalars::tokens(self.tables, text).len() as u32
    }

    /// The tokens of a comma or a colon.
    pub fn separator(&self) -> u32 {
        1 + u32::from(self.style.whitespace == Whitespace::Spaced)
    }

    pub fn quoted(&self, word: &str) -> Vec<u8> {
        let mut text = vec![b'"'];
        self.tables.escapes.write(word, &mut text);
        text.push(b'"');
        text
    }

    fn string(&self, language: &Language) -> (u32, Vec<u8>) {
        let text = self.quoted(&scalars::string(language, 0, 0, 0, &self.tables.escapes));
        (if text.len() > scalars::LONGEST { language.min } else { self.count(&text) }, text)
    }

    /// Sizes are a least fixed point, since schemas recurse.
    pub fn smallest(&mut self, shape: ShapeId) -> Outcome<Smallest> {
        if let Some(smallest) = self.known.settled.get(&shape) {
            return Ok(smallest.clone());
        }
        let endless = || Smallest { size: Size::ENDLESS, text: Arc::default(), verdict: None };
        let is_outermost = self.known.open.is_empty();
        let so_far = self.known.open.entry(shape).or_default().clone();
        if !is_outermost {
            return Ok(so_far.unwrap_or_else(endless));
        }
        let settling = self.settle();
        let open = std::mem::take(&mut self.known.open);
        settling?;
        self.known.settled.extend(
            open.into_iter().map(|(shape, smallest)| (shape, smallest.unwrap_or_else(endless))),
        );
        self.smallest(shape)
    }

    fn settle(&mut self) -> Outcome<()> {
        let lower = |sizer: &mut Self, at: usize| {
            let shape = *sizer.known.open.get_index(at).expect("an index within the map").0;
            let (new, old) = (sizer.evaluate(shape)?, &mut sizer.known.open[at]);
            let falls = old.as_ref().is_none_or(|old| new.size < old.size);
            *old = Some(new).filter(|_| falls).or(old.take());
            Ok(falls)
        };
        let mut met = 0;
        loop {
            while met < self.known.open.len() {
                lower(self, met)?;
                met += 1;
            }
            let fell = (0..met)
                .rev()
                .try_fold(false, |fell, at| lower(self, at).map(|falls| falls || fell))?;
            if !fell && met == self.known.open.len() {
                return Ok(());
            }
        }
    }

    fn size(&mut self, shape: ShapeId) -> Outcome<Size> {
        self.smallest(shape).map(|smallest| smallest.size)
    }

    fn evaluate(&mut self, shape: ShapeId) -> Outcome<Smallest> {
        let plan = self.shapes.plan(shape)?;
        self.shapes.meter.spend(64)?;
        let mut values: Vec<(Size, Vec<u8>)> = Vec::new();
        let (mut longest, mut is_verdict) = (0, plan.arrays.is_empty() && plan.objects.is_empty());
        let mut scalar = |tokens: u32, text: Vec<u8>| values.push((Size::of(tokens), text));
        for (word, _) in WORDS.iter().filter(|(_, bit)| plan.words & bit != 0) {
            longest = longest.max(self.count(word));
            scalar(self.count(word), word.to_vec());
        }
        for numerals in &plan.numbers {
            let text = scalars::number(numerals, b"");
            longest = longest.max(self.longest_number(numerals));
            scalar(self.count(&text), text);
        }
        for &id in &plan.strings {
            match self.shapes.string_set(id) {
                StringSet::Listed(words) => {
                    for text in extremes(words, 0..words.len())
                        .into_iter()
                        .map(|word| self.quoted(words.get(word)))
                    {
                        longest = longest.max(self.count(&text[1..text.len() - 1]) + 2);
                        scalar(self.count(&text), text);
                    }
                }
                StringSet::Matching(set) => {
                    let (tokens, text) = self.string(&set.language);
                    scalar(tokens, text);
                    is_verdict = false;
                }
            }
        }
        let verdict = (is_verdict
            && (values.len() > 1 || plan.numbers.iter().any(|numerals| numerals.count(2) > 1)))
        .then_some(longest);
        for &id in &plan.arrays {
            let rule = self.shapes.array_rule(id).clone();
            values.push((self.array(&rule, 0, &rule.no_counts())?.plus(Size::of(1)), b"[".into()));
        }
        for branch in plan.objects.iter() {
            let thread = Thread::first(0, branch);
            values
                .push((self.object(&branch.layout, &thread, 0)?.0.plus(Size::of(1)), b"{".into()));
        }
        let (mut size, text) = values
            .into_iter()
            .min_by_key(|(size, text)| (*size, text.len()))
            .unwrap_or((Size::ENDLESS, Vec::new()));
        size.spare = verdict.unwrap_or(size.spare);
        Ok(Smallest { size, text: text.into(), verdict })
    }

    pub fn longest_number(&self, numerals: &Numerals) -> u32 {
        let ends = numerals.landmarks();
        let cut = |end: &String| {
            self.count(
                &end.as_bytes()
                    [..if end.len() > BOUNDED_BYTES { UNBOUNDED_BYTES } else { end.len() }],
            )
        };
        ends.iter().map(cut).max().unwrap_or(0)
    }

    /// The most tokens that finish a word on offer in `span`, if there is a choice.
    pub fn longest_rest(&self, menu: &Menu, span: Span) -> Option<u32> {
        let words = extremes(&menu.words, span.range().filter(|&word| menu.offered.contains(word)));
        let rests =
            words.iter().map(|&word| self.quoted(&menu.words.get(word)[span.len as usize..]));
        rests.map(|text| self.count(&text[1..text.len() - 1]) + 1).max().filter(|_| words.len() > 1)
    }

    /// What a thread still needs after `count` members, and the slot that must come next if one must.
    pub fn rest(
        &mut self,
        roster: &Roster,
        thread: &Thread,
        count: u32,
    ) -> Outcome<(Size, Option<u32>)> {
        match roster {
            Roster::Arrays(rules) => {
                Ok((self.array(&rules[thread.choice as usize].1, count, &thread.marks)?, None))
            }
            Roster::Objects(objects) => {
                let layout = &objects.choices[thread.choice as usize].layout;
                if thread.pending == FormId::EVERY {
                    return self.object(layout, thread, count);
                }
                let Table { min, max, .. } = *layout.table;
                let count = if max == UNBOUNDED { count.min(min) } else { count };
                let key = (Arc::as_ptr(layout).addr(), thread.clone(), count);
                if let Some(&rest) = self.known.rests.get(&key) {
                    return Ok(rest);
                }
                let rest = self.object(layout, thread, count)?;
                self.known.rests.insert(key, rest);
                Ok(rest)
            }
        }
    }

    /// What is left of an array of `count` items, its bracket included.
    pub fn array(&mut self, rule: &ArrayRule, count: u32, counts: &[u32]) -> Outcome<Size> {
        let (comma, mut size) = (Size::of(self.separator()), Size::of(1));
        let alike = (rule.prefix.len() as u32).clamp(count, rule.min.max(count));
        for index in count..alike {
            size = size.plus(self.size(rule.item(index))?).plus(comma);
        }
        if rule.min > alike {
            size = size.plus(self.size(rule.rest)?.plus(comma).times(rule.min - alike));
        }
        if rule.unique && rule.min > count.max(1) {
            // The smallest value is there only once.
            let widest = self.widest_item(rule)?.unwrap_or(GROWTH);
            size.spare = size.spare.saturating_add(widest.saturating_mul(rule.min - count));
        }
        let mut barred = ShapeId::ALWAYS;
        for (contains, &found) in rule.contains.iter().zip(counts) {
            if found >= contains.max && contains.from <= count {
                let other = self.shapes.not(contains.shape);
                barred = self.shapes.both(barred, other);
            }
        }
        for (contains, &found) in
            rule.contains.iter().zip(counts).filter(|(contains, found)| **found < contains.min)
        {
            let mut item = Size::ENDLESS;
            for index in contains.from.max(count.min(rule.horizon()))..=rule.horizon() {
                let wanted = self.shapes.and([rule.item(index), contains.shape, barred]);
                item = item.min(self.size(wanted)?);
            }
            size = size.plus(item.plus(Size::of(NEED)).times(contains.min - found));
        }
        Ok(size)
    }

    /// What is left of an object of `count` members, and the slot that must come next if one must.
    pub fn object(
        &mut self,
        layout: &Layout,
        thread: &Thread,
        count: u32,
    ) -> Outcome<(Size, Option<u32>)> {
        let is_spent = |slot: usize| bits::contains(&thread.marks, slot as u32);
        let completion = match thread.pending {
            FormId::EVERY => None,
            pending
                if self.shapes.is_satisfied(pending)?
                    && layout.table.min <= count
                    && layout.required().all(is_spent) =>
            {
                None
            }
            pending => {
                self.shapes.completion(Shapes::remainder(layout, count, is_spent), pending)?
            }
        };
        self.shapes.meter.spend(layout.slots.len())?;
        let (mut size, mut first, mut taken) = (Size::of(1), None, 0);
        for &(at, member) in &*self.required(layout, completion.as_deref(), &thread.marks)? {
            if !is_spent(at as usize) {
                (size, first, taken) = (size.plus(member), first.or(Some(at)), taken + 1);
            }
        }
        for (table, want) in
            completion.iter().flat_map(|table| table.wants.iter().map(move |want| (table, want)))
        {
            let mut cheapest = Size::ENDLESS;
            for (key, value) in self.shapes.takers(table, layout, want)? {
                cheapest = cheapest.min(self.member(layout, key, value)?);
            }
            size = size.plus(cheapest).plus(Size::of(NEED));
        }
        let missing = completion
            .map_or(layout.table.min.saturating_sub(count), |table| table.min)
            .saturating_sub(taken);
        if missing > 0 {
            let mut filler = Size::ENDLESS;
            for key in
                layout.keys().filter(|&key| !matches!(key, Key::Slot(at) if is_spent(at as usize)))
            {
                filler = filler.min(self.member(layout, key, layout.value(key))?);
            }
            // A required slot could pass over those that are to make up the number.
            (size, first) = (size.plus(filler.times(missing)), None);
        }
        Ok((size, first))
    }

    /// The slots that an object needs, each with its size. Some may be `spent`.
    fn required(
        &mut self,
        layout: &Layout,
        completion: Option<&Table>,
        spent: &[u32],
    ) -> Outcome<Arc<[(u32, Size)]>> {
        let is_fixed = completion.is_none() && self.known.open.is_empty();
        let key = std::ptr::from_ref(layout).addr();
        if let Some(required) = self.known.required.get(&key).filter(|_| is_fixed) {
            return Ok(required.clone());
        }
        let mut required = Vec::new();
        for (at, slot) in
            (0..).zip(&layout.slots).filter(|&(at, _)| is_fixed || !bits::contains(spent, at))
        {
            let property = completion.and_then(|table| table.property(slot.name));
            if slot.required || property.is_some_and(|property| property.required) {
                let value = property.map_or(slot.value, |property| property.value);
                required.push((at, self.member(layout, Key::Slot(at), value)?));
            }
        }
        let required: Arc<[_]> = required.into();
        self.known.required.extend(is_fixed.then(|| (key, required.clone())));
        Ok(required)
    }

    fn member(&mut self, layout: &Layout, key: Key, value: ShapeId) -> Outcome<Size> {
        let name = match key {
            Key::Slot(at) => {
                let slot = &layout.slots[at as usize];
                let known = self.known.names.get(&slot.name).copied();
                let tokens = known.unwrap_or_else(|| {
                    self.count(&self.quoted(layout.words.get(slot.word as usize)))
                });
                *self.known.names.entry(slot.name).or_insert(tokens)
            }
            Key::Region(at) => layout.regions[at as usize]
                .languages
                .iter()
                .map(|language| self.string(language).0)
                .min()
                .unwrap_or(0),
        };
        Ok(self.size(value)?.plus(Size::of(name.saturating_add(2 * self.separator()))))
    }
}

/// All of `among` if they are few, and otherwise the shortest and the longest.
pub(super) fn extremes(words: &Words, among: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut among: Vec<usize> = among.collect();
    if among.len() > FEW_WORDS {
        among.sort_by_key(|&word| words.bytes_of(word).len());
        among.drain(FEW_WORDS / 2..among.len() - FEW_WORDS / 2);
    }
    among
}
