//! Chooses the next piece of a closing: the cheapest member, value or end of a string.

use super::around::{self, Piece};
use super::scalars;
use super::sizes::{Size, extremes};
use super::writer::Writer;
use crate::machine::{Frame, Member, NONE, Phase, Run};
use crate::meter::Outcome;
use crate::number::{Part, Typed};

/// Orders the ways to go on, best first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Merit {
    /// Whether it leaves the tag that its container aims at.
    astray: bool,
    idle: bool,
    size: Size,
}

impl Merit {
    const WORST: Self = Self { astray: true, idle: true, size: Size::ENDLESS };
}

impl Writer<'_> {
    /// A verdict that has been begun keeps its room until it says something. Otherwise a tight
    /// budget would favour beginning it, with a minus sign for one.
    pub fn reserve_for_verdict(&mut self) -> Outcome<()> {
        let machine = self.run.machine;
        if self.cursor.phase == Phase::Number && self.cursor.part == Part::Minus {
            let numbers = machine.start(self.cursor.node).numbers.iter();
            self.spare = self
                .sizing(|sizer| {
                    Ok(numbers.map(|(_, numerals)| sizer.longest_number(numerals)).max())
                })?
                .unwrap_or(0);
        }
        if self.cursor.phase == Phase::Text
            && machine.alive(machine.menu(&self.cursor), &self.cursor).next().is_none()
        {
            self.spare = self
                .sizing(|sizer| {
                    Ok(sizer.longest_rest(machine.menu(&self.cursor), self.cursor.span))
                })?
                .unwrap_or(0);
        }
        Ok(())
    }

    /// The tag that the innermost container aims at, if it has one.
    pub fn aim(&mut self) -> Option<u32> {
        let depth = self.run.tape.level(self.cursor.level).depth;
        self.aims.truncate(self.aims.partition_point(|aim| aim.0 <= depth));
        self.aims.last().filter(|aim| aim.0 == depth).map(|aim| aim.1)
    }

    pub fn next_piece(&mut self) -> Outcome<Piece> {
        let machine = self.run.machine;
        let (Some(outer), Some(ceiling)) =
            (machine.around(self.run.tape, &self.cursor), self.estimates.ceiling.get())
        else {
            return self.next_json().map(Piece::Text);
        };
        let next = self.sizing(|sizer| around::next(sizer, machine, outer, &ceiling.distances))?;
        let (piece, spare, aim) = next.unwrap_or((Piece::Text(Vec::new()), 0, None));
        (self.spare, self.aims) =
            (self.spare.saturating_add(spare), aim.map(|tag| (1, tag)).into_iter().collect());
        Ok(match piece {
            // The first space of the output is not part of it.
            Piece::Text(text)
                if self.cursor.phase == Phase::Outer
                    && self.cursor.run == 1
                    && text.starts_with(b" ") =>
            {
                Piece::Text(b" ".into())
            }
            piece => piece,
        })
    }

    fn next_json(&mut self) -> Outcome<Vec<u8>> {
        let (machine, cursor) = (self.run.machine, self.cursor);
        Ok(match cursor.phase {
            _ if self.run.owes_space(&cursor) => b" ".into(),
            Phase::Begin | Phase::Value => {
                self.value(cursor.node, self.run.tape.level(cursor.level).member, 0)?
            }
            Phase::Open | Phase::After | Phase::Key => {
                self.between_members(machine.frame(cursor.node))?
            }
            Phase::Number => {
                let typed = self.run.tape.text(&cursor);
                let alive = machine
                    .start(cursor.node)
                    .numbers
                    .iter()
                    .filter(|(_, numerals)| numerals.allows(&Typed::new(typed)));
                let rest = alive
                    .map(|(_, numerals)| scalars::number(numerals, typed))
                    .min_by_key(Vec::len)
                    .unwrap_or_default();
                if rest.is_empty() { self.after_number()? } else { rest }
            }
            Phase::Name if cursor.chars == 0 && cursor.pending.is_clear() => self.key()?,
            Phase::Text | Phase::Name if cursor.pending.is_clear() => self.rest_of_string()?,
            Phase::Colon | Phase::Word => self.run.candidates(&cursor).to_vec(),
            _ => Vec::new(),
        })
    }

    /// A number ends only with the byte after it.
    fn after_number(&mut self) -> Outcome<Vec<u8>> {
        let mut ended = self.cursor;
        match self.run.end_number(&mut ended) {
            Some(()) if ended.phase == Phase::After => {
                self.between_members(self.run.machine.frame(ended.node))
            }
            _ => Ok(Vec::new()),
        }
    }

    /// The best way through a member that makes `count`, and the tag of its value. If the closing
    /// has a `free` choice of member, it takes none that would have to be followed by another like it.
    fn way(&mut self, member: &Member, count: u32, free: bool) -> Outcome<(Merit, u32)> {
        let (machine, aim) = (self.run.machine, self.aim());
        let (roster, start) = (machine.roster(member.roster), machine.start(member.start));
        self.sizing(|sizer| {
            member.ways.iter().try_fold((Merit::WORST, 0), |best, way| {
                let rest = sizer.rest(roster, &way.thread, count)?.0;
                let merit = Merit {
                    astray: aim.is_some_and(|aim| aim != roster.tag(&way.thread)),
                    idle: free && way.idle && rest.least > 1,
                    size: sizer.smallest(start.shapes[way.tag as usize])?.size.plus(rest),
                };
                Ok(best.min((merit, way.tag)))
            })
        })
    }

    /// The smallest value for `member`, which is `ahead` of the count of the stack's top.
    fn value(&mut self, start: u32, member: u32, ahead: u32) -> Outcome<Vec<u8>> {
        let (machine, level) = (self.run.machine, *self.run.tape.level(self.cursor.level));
        let shapes = &machine.start(start).shapes;
        let tag = if member == NONE || shapes.len() == 1 {
            0
        } else {
            self.way(machine.member(member), level.count + ahead, true)?.1
        };
        let (smallest, among) = self.sizing(|sizer| {
            let smallest = sizer.smallest(shapes[tag as usize])?;
            // A choice among branches, such as a discriminator, is a verdict too.
            let among = (shapes.len() > 1).then(|| {
                sizer
                    .longest_rest(&machine.start(start).menu, machine.start(start).menu.all_words())
            });
            Ok((smallest, among.flatten()))
        })?;
        self.spare = self.spare.saturating_add(smallest.verdict.max(among).unwrap_or(0));
        self.owed = self.owed.max(smallest.size.least);
        let has_few_fractions = || {
            let start = machine.start(start);
            start.numbers.iter().any(|(_, numerals)| !numerals.is_bare())
                && !start.has_many_numbers()
        };
        if (shapes.len() > 1 || *smallest.text == *b"[" || has_few_fractions())
            && member != NONE
            && machine.member(member).guarded
            && level.count + ahead > 1
            && let Some(text) = self.unused_value(shapes[tag as usize])?
        {
            return Ok(text);
        }
        let text = smallest.text;
        self.aim();
        self.aims.extend(matches!(&*text, b"[" | b"{").then_some((level.depth + 1, tag)));
        Ok(text.to_vec())
    }

    fn between_members(&mut self, frame: &Frame) -> Outcome<Vec<u8>> {
        let (machine, phase, aim) = (self.run.machine, self.cursor.phase, self.aim());
        if phase != Phase::Key
            && frame.closed.iter().any(|&tag| aim.is_none_or(|aim| aim == tag) || !frame.goes_on)
        {
            return Ok(if frame.is_object { b"}" } else { b"]" }.into());
        }
        let count = self.run.tape.level(self.cursor.level).count;
        let fewest = frame.threads.iter().map(|thread| machine.roster(frame.roster).min(thread));
        self.owed = self.owed.max(fewest.min().unwrap_or(0).saturating_sub(count));
        match phase {
            Phase::After | Phase::Number => Ok(b",".into()),
            _ if frame.is_object => Ok(b"\"".into()),
            _ => self.value(machine.member(frame.item).start, frame.item, 1),
        }
    }

    /// A whole key after its opening quote: the one that the cheapest thread needs next, if any.
    fn key(&mut self) -> Outcome<Vec<u8>> {
        let (frame, aim) = (self.run.machine.frame(self.cursor.node), self.aim());
        let roster = self.run.machine.roster(frame.roster);
        let count = self.run.tape.level(self.cursor.level).count;
        let needed = self.sizing(|sizer| {
            let mut best = ((true, Size::of(u32::MAX)), None);
            for thread in &frame.threads {
                let (size, slot) = sizer.rest(roster, thread, count)?;
                best = best.min((
                    (aim.is_some_and(|aim| aim != roster.tag(thread)), size),
                    slot.and_then(|slot| roster.word(thread, slot)),
                ));
            }
            Ok(best.1.map(|word| sizer.quoted(frame.menu.words.get(word as usize)).split_off(1)))
        })?;
        needed.map_or_else(|| self.rest_of_string(), Ok)
    }

    /// The cheapest end of a string, counting for a key what its member leads to.
    fn rest_of_string(&mut self) -> Outcome<Vec<u8>> {
        let (machine, cursor, tables) =
            (self.run.machine, self.cursor, self.automaton.sets.tables());
        let menu = machine.menu(&cursor);
        let words =
            extremes(&menu.words, cursor.span.range().filter(|&word| menu.offered.contains(word)));
        let words = words
            .into_iter()
            .map(|word| menu.words.get(word)[cursor.span.len as usize..].to_owned());
        let others = machine.alive(menu, &cursor).map(|(_, language, state)| {
            let from =
                |least| scalars::string(language, state, cursor.chars, least, &tables.escapes);
            // A listed word does not stand for the other strings of its language.
            let is_listed = |text: &str| {
                !cursor.span.is_empty()
                    && menu.whole(menu.narrowed(cursor.span, text.as_bytes())).is_some()
            };
            let shortest = from(0);
            let mut text = shortest.clone();
            while language.is_endless() && is_listed(&text) {
                text = from(cursor.chars + text.chars().count() as u32 + 1);
            }
            [shortest, text]
        });
        let mut texts: Vec<String> = words.chain(others.flatten()).collect();
        texts.dedup();
        let mut best = None;
        for text in texts {
            let mut rest = Vec::new();
            tables.escapes.write(&text, &mut rest);
            rest.push(b'"');
            // Blind, so that a key which must grow to be new is still weighed.
            let after =
                Run { blind: true, ..Run::new(machine, self.run.tape) }.feed(&cursor, &rest);
            let level = after
                .filter(|_| cursor.phase == Phase::Name)
                .map(|after| *self.run.tape.level(after.level));
            let mut merit = match level {
                Some(level) => {
                    self.way(machine.member(level.member), level.count, cursor.chars == 0)?.0
                }
                None if after.is_none() => Merit::WORST,
                None => Merit::default(),
            };
            merit.size = Size::of(
                merit.size.least.saturating_add(scalars::tokens(tables, &rest).len() as u32),
            );
            best = best.into_iter().chain([(merit, rest)]).min();
        }
        Ok(best.map(|(_, rest)| rest).unwrap_or_default())
    }
}
