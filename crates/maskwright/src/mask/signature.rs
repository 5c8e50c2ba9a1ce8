//! The part of a state that a token can reach. States with one signature have one blind mask.

use super::inside::finishing;
use super::{Bitset, Sets};
use crate::machine::{Cursor, Machine, NONE, Phase, Signature, Span, Tape};
use crate::number::Typed;
use crate::pattern::UNBOUNDED;
use crate::vocabulary::Reach;

/// Up to how many words are checked for whether they make a difference in a string that is free.
const FEW_WORDS: usize = 8;

/// Writes the signature of `cursor`. If that leaves out how much room a string has, returns the
/// tokens that stay in it.
#[inline]
pub(super) fn sign<'a>(
    machine: &Machine,
    sets: &'a Sets,
    tape: &Tape,
    cursor: &Cursor,
    key: &mut Signature,
) -> Option<&'a Bitset> {
    let reach = &sets.tables().outside.reach;
    key.extend_from_slice(&[cursor.phase as u32 | u32::from(cursor.run) << 8, cursor.node]);
    let mut level = tape.level(cursor.level);
    // A frame says all that its level could.
    let in_frame = matches!(cursor.phase, Phase::Open | Phase::After | Phase::Key | Phase::Name);
    for depth in 0..=reach.closers {
        if depth > 0 || !in_frame {
            key.push(level.member);
            if level.member == NONE {
                key.push(cursor.outer);
                break;
            }
        }
        level = tape.level(level.parent);
    }
    match cursor.phase {
        Phase::Text | Phase::Name => return sign_text(machine, sets, cursor, key),
        Phase::Number => sign_number(machine, reach, tape.text(cursor), cursor, key),
        Phase::Word => key.push(cursor.states),
        _ => {}
    }
    None
}

/// Adds to a signature what only the rest of the document can feel.
pub(super) fn complete(
    machine: &Machine,
    sets: &Sets,
    tape: &Tape,
    cursor: &Cursor,
    key: &mut Signature,
) {
    key.extend([key.len() as u32, cursor.outer]);
    if matches!(cursor.phase, Phase::Text | Phase::Name) {
        key.extend_from_slice(&[cursor.span.start, cursor.span.end, cursor.span.len]);
        for (_, language, _) in machine.alive(machine.menu(cursor), cursor) {
            key.extend_from_slice(&[
                language.min.saturating_sub(cursor.chars),
                language.window(cursor.chars, sets.tables().inside.longest).room,
            ]);
        }
    }
    for level in tape.stack(cursor) {
        key.extend_from_slice(&machine.progress(level));
    }
}

#[inline]
fn sign_text<'a>(
    machine: &Machine,
    sets: &'a Sets,
    cursor: &Cursor,
    key: &mut Signature,
) -> Option<&'a Bitset> {
    let (menu, strings) = (machine.menu(cursor), &sets.tables().inside);
    let (mut span, mut pending, mut ready) = (cursor.span, cursor.pending, None);
    let (mut free, mut universal) = (false, true);
    key.push(cursor.states);
    for (_, language, state) in machine.alive(menu, cursor) {
        let mut window = language.window(cursor.chars, strings.longest);
        if !language.dfa.state(state).universal {
            universal = false;
        } else if window.room == UNBOUNDED {
            free = true;
        } else if menu.languages.len() == 1 && !menu.plain && span.is_empty() && pending.is_clear()
        {
            ready = sets.by_room(window.room);
        }
        if ready.is_some() {
            (window.need, window.room) = (
                window.need.min(strings.longest_content + 1),
                window.room.min(strings.longest_content),
            );
            key[0] |= 1 << 16;
        }
        key.extend_from_slice(&[window.need, window.room]);
    }
    if !span.is_empty() && free && pending.is_clear() && span.range().len() <= FEW_WORDS {
        let mut matters = false;
        finishing(menu, span, &strings.by_text, 0, &mut |_| matters = true);
        span = if matters { span } else { Span::default() };
    }
    if !pending.is_clear() && universal && span.is_empty() && !(menu.plain && pending.is_escape()) {
        pending = pending.blurred();
    }
    if !(span.is_empty() && pending.is_clear()) {
        key[0] |= 1 << 17;
        key.extend_from_slice(&[pending.bits(), span.start, span.end, span.len]);
    }
    ready
}

fn sign_number(
    machine: &Machine,
    reach: &Reach,
    text: &[u8],
    cursor: &Cursor,
    key: &mut Signature,
) {
    let (typed, len) = (Typed::new(text), key.len());
    let numbers = &machine.start(cursor.node).numbers;
    // Where the digits no longer matter, how many more may come does.
    let settled = !reach.exponents
        && (cursor.level > 0 || cursor.outer == NONE)
        && numbers.iter().all(|(_, numerals)| {
            let more = numerals.settled(&typed);
            let clamp = |digits: u32| digits.min(reach.digits + 1);
            key.push(more.map_or(NONE, |[all, free]| clamp(all) << 16 | clamp(free)));
            more.is_some() || !numerals.allows(&typed)
        });
    if settled {
        key[0] |= (cursor.part as u32) << 16;
    } else {
        key.truncate(len);
        key.extend(
            text.chunks(4)
                .map(|chunk| chunk.iter().fold(0, |word, &byte| word << 8 | u32::from(byte))),
        );
    }
}
