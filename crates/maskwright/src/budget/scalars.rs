//! Short ways to finish a string or a number, and the fewest tokens for a text.

use crate::escape::Escapes;
use crate::number::{Numerals, Part, Typed};
use crate::pattern::{ALL_CODES, DEAD, Language};
use crate::vocabulary::Tables;

/// The most bytes of one character: a pair of escapes.
pub(super) const CHARACTER: u32 = 12;
/// No closing text is made longer than this.
pub(super) const LONGEST: usize = 1 << 20;

/// How many characters or digits a value may need to differ from the earlier ones, where each can
/// be any of at least [`MANY`].
pub(super) const GROWTH: u32 = 8;
const MANY: u32 = 8;

/// The fewest tokens that spell `text`, last first. Each of its bytes must have a token.
pub(super) fn tokens(tables: &Tables, text: &[u8]) -> Vec<u32> {
    let trie = &tables.inside.trie;
    // For each prefix: its fewest tokens, and the last of them.
    let mut best = vec![(u32::MAX, 0); text.len() + 1];
    best[0].0 = 0;
    for start in 0..text.len() {
        let (count, mut node) = (best[start].0.saturating_add(1), 0);
        for (end, &byte) in (start + 1..).zip(&text[start..]) {
            let Some(child) = trie.child(node, byte) else { break };
            node = child;
            if let Some(&token) = trie.own(node).first().filter(|_| count < best[end].0) {
                best[end] = (count, token);
            }
        }
    }
    let ends = std::iter::successors(Some(text.len()), |&end| {
        end.checked_sub(tables.bytes(best[end].1).len().max(1))
    });
    ends.take_while(|&end| end > 0).map(|end| best[end].1).collect()
}

/// The cheapest character among `codes`, and what it costs.
fn cheapest(codes: &std::ops::RangeInclusive<u32>, escapes: &Escapes) -> (u8, char) {
    let likely =
        [u32::from('a'), 'A'.into(), '0'.into(), '#'.into(), ']'.into(), 0x80, *codes.start()];
    let chars = likely.into_iter().filter(|code| codes.contains(code)).filter_map(char::from_u32);
    let cost = |c: char| {
        if escapes.is_raw(c.encode_utf8(&mut [0; 4]).as_bytes()[0]) {
            c.len_utf8() as u8
        } else {
            CHARACTER as u8
        }
    };
    chars.map(|c| (cost(c), c)).min_by_key(|&(cost, _)| cost).unwrap_or((u8::MAX, '\0'))
}

/// A short completion of a string of `chars` characters that is in `state`, to at least `least`
/// of them. Only an endless language can be asked for more than its minimum.
pub(super) fn string(
    language: &Language,
    mut state: u32,
    mut chars: u32,
    least: u32,
    escapes: &Escapes,
) -> String {
    let (mut text, least) = (String::new(), least.max(language.min));
    while !(language.dfa.accepts(state) && chars >= least) && text.len() <= LONGEST {
        chars += 1;
        let owed = |to| language.dfa.state(to).shortest.max(least.saturating_sub(chars));
        let best = |codes| {
            let edges =
                language.dfa.edges(state, codes).filter(|&(_, to)| language.alive(to, chars));
            edges
                .map(|(codes, to)| (owed(to), cheapest(&codes, escapes), to))
                .min_by_key(|edge| (edge.0, edge.1.0))
        };
        // Unicode classes have thousands of runs, which cannot beat a plain step along a shortest way.
        let fewest =
            language.dfa.state(state).shortest.saturating_sub(1).max(least.saturating_sub(chars));
        let plain = best(0..=127).filter(|&(owed, (cost, _), _)| owed == fewest && cost == 1);
        let Some((_, (_, c), to)) = plain.or_else(|| best(ALL_CODES)) else { break };
        text.push(c);
        state = to;
    }
    text
}

/// No [`string`] of the language is longer, from any state.
pub(super) fn longest_string(language: &Language, escapes: &Escapes) -> u32 {
    let dfa = &language.dfa;
    let mut cheap = vec![false; dfa.row(0).len()];
    dfa.runs(0..=127).for_each(|(codes, class)| cheap[class] |= cheapest(&codes, escapes).0 == 1);
    let is_cheap = |state| {
        let edges = || dfa.row(state).iter().zip(&cheap);
        edges().all(|(&to, &cheap)| {
            to == DEAD || cheap || edges().any(|(&other, &cheap)| cheap && other == to)
        })
    };
    let chars = if language.min == 0 {
        dfa.farthest
    } else {
        language.min.saturating_add(dfa.len() as u32 + dfa.farthest)
    };
    chars
        .saturating_mul(if (0..dfa.len() as u32).all(is_cheap) { 1 } else { CHARACTER })
        .saturating_add(CHARACTER)
}

/// How much longer than [`string`] makes it a string may have to be, to be a new one.
pub(super) fn growth(language: &Language) -> u32 {
    let dfa = &language.dfa;
    let is_narrow = |state| {
        let [low, high] = dfa.state(state).ascii;
        low.count_ones() + high.count_ones() < MANY && !dfa.state(state).wide
    };
    // The states that begin a run of `run` narrow ones.
    let mut starts: Vec<bool> = (0..dfa.len() as u32).map(is_narrow).collect();
    for run in 0..32 {
        if !starts.contains(&true) {
            return GROWTH * (1 + run);
        }
        let goes_on = |state| dfa.row(state).iter().any(|&to| to != DEAD && starts[to as usize]);
        starts =
            (0..dfa.len() as u32).map(|state| starts[state as usize] && goes_on(state)).collect();
    }
    // Such a run may repeat as often as the earlier strings did.
    language.max.min(dfa.state(0).longest)
}

/// Few bytes that make a member of `typed`, which must be the start of one.
pub(super) fn number(numerals: &Numerals, typed: &[u8]) -> Vec<u8> {
    fn next(
        numerals: &Numerals,
        text: &mut Vec<u8>,
        mut wanted: impl FnMut(&mut Vec<u8>) -> bool,
    ) -> bool {
        let part: Part = Typed::new(text).part;
        // Where an exponent can make the digits so far valid, more digits would only be longer.
        b"e0123456789.-".iter().filter(|&&byte| part.next(byte).is_some()).any(|&byte| {
            text.push(byte);
            (numerals.allows(&Typed::new(text)) && wanted(text)) || text.pop().is_none()
        })
    }
    fn ends(numerals: &Numerals, text: &mut Vec<u8>, within: u8) -> bool {
        match within {
            0 => !text.is_empty() && numerals.accepts(&Typed::new(text)),
            _ => next(numerals, text, |text| ends(numerals, text, within - 1)),
        }
    }
    let mut text = typed.to_vec();
    if !ends(numerals, &mut text, 0)
        && let Some(rest) = numerals.sparse_rest(&Typed::new(typed))
    {
        return rest;
    }
    let mut ahead = 2;
    while !(0..=ahead).any(|within| ends(numerals, &mut text, within))
        && next(numerals, &mut text, |_| true)
    {
        ahead = if text.len() < typed.len() + 2 { 2 } else { 1 };
    }
    text.split_off(typed.len())
}
