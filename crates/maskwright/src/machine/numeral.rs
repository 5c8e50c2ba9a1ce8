//! Moves a cursor through a number.

use super::{Cursor, Machine, Phase, Run, Tags, Tape};
use crate::escape::is_space;
use crate::number::{Outlook, Part, Typed};

impl Machine {
    /// The tags that the number satisfies if it ends here.
    pub(super) fn number_tags(&self, tape: &Tape, cursor: &Cursor) -> Tags {
        let (typed, mut tags) = (Typed::new(tape.text(cursor)), Tags::new());
        for (tag, numerals) in &self.start(cursor.node).numbers {
            if tags.last() != Some(tag) && numerals.accepts(&typed) {
                tags.push(*tag);
            }
        }
        tags
    }
}

impl Run<'_> {
    pub(super) fn numeral(&mut self, cursor: &mut Cursor, byte: u8) -> Option<()> {
        if let Some(part) = cursor.part.next(byte) {
            self.tape.record(cursor, &[byte]);
            let typed = Typed::new(self.tape.text(cursor));
            if self
                .machine
                .start(cursor.node)
                .numbers
                .iter()
                .any(|(_, numerals)| numerals.allows(&typed))
            {
                cursor.part = part;
                return Some(());
            }
            cursor.text -= 1;
        }
        // Any byte of the text around it can end a number that is a whole document.
        if !(cursor.part.is_final()
            && (is_space(byte) || matches!(byte, b',' | b']' | b'}') || cursor.level == 0))
        {
            return None;
        }
        self.end_number(cursor)?;
        self.step(cursor, byte)
    }

    /// Ends the number, if it is whole.
    pub fn end_number(&mut self, cursor: &mut Cursor) -> Option<()> {
        let tags =
            Some(self.machine.number_tags(self.tape, cursor)).filter(|tags| !tags.is_empty())?;
        self.finish(cursor, &tags, Self::note_number)
    }

    /// Whether the cursor is in a fraction that may end, and has more digits than a double holds.
    pub(super) fn is_saturated(&self, cursor: &Cursor) -> bool {
        cursor.phase == Phase::Number
            && cursor.part == Part::Fraction
            && Typed::new(self.tape.text(cursor)).digit_count() > 17
            && !self.machine.number_tags(self.tape, cursor).is_empty()
    }

    /// What digits can follow the number so far.
    pub fn outlook(&self, cursor: &Cursor) -> Outlook {
        let (typed, numbers) =
            (Typed::new(self.tape.text(cursor)), &self.machine.start(cursor.node).numbers);
        let alive =
            numbers.iter().filter(|(_, numerals)| numbers.len() == 1 || numerals.allows(&typed));
        let either = |a: Outlook, b: Outlook| Outlook {
            sure: a.sure.max(b.sure),
            possible: a.possible.max(b.possible),
            padded: a.padded.min(b.padded),
        };
        alive.map(|(_, numerals)| numerals.outlook(&typed)).reduce(either).unwrap_or_default()
    }
}
