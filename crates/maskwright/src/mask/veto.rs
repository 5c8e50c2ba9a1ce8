//! Finds the tokens of a blind mask that would repeat a key or an item, or leave no way not to.

use super::{Mask, Sets};
use crate::machine::{Cursor, PLENTY, Phase, Run};

use crate::vocabulary::{Below, Strings, Trie};

/// What a trie's items are.
#[derive(Clone, Copy)]
enum Items<'a> {
    Outside,
    Tokens,
    /// Tokens, of which those that leave the string are looked at elsewhere.
    Staying,
    Contents(&'a Strings),
    /// Leavers, of which only those with this content count.
    Leavers(&'a Strings, u32),
}

struct Veto<'a, 'r> {
    run: &'r mut Run<'a>,
    sets: &'a Sets,
    mask: Mask<'r>,
    /// The tokens of the mask that are in doubt.
    doubts: &'r mut Vec<u32>,
}

/// Adds to `doubts` all the tokens of `mask` that a hot cursor may not take, suspects apart.
pub(super) fn doubts<'a>(
    run: &mut Run<'a>,
    sets: &'a Sets,
    cursor: &Cursor,
    mask: Mask,
    doubts: &mut Vec<u32>,
) {
    let (tables, mut veto) = (sets.tables(), Veto { run, sets, mask, doubts });
    match cursor.phase {
        Phase::Text | Phase::Name if cursor.pending.is_clear() => {
            veto.inside(&tables.inside, cursor)
        }
        Phase::Text | Phase::Name => veto.descend(&tables.inside.trie, 0, cursor, Items::Tokens),
        _ => veto.descend(&tables.outside.trie, 0, cursor, Items::Outside),
    };
    // Whitespace ends a number.
    if cursor.phase == Phase::Number && veto.run.advance(cursor, b" ").is_none() {
        veto.doubt(tables.outside.blanks(crate::escape::LONGEST_GAP), Items::Tokens);
    }
}

impl Veto<'_, '_> {
    fn doubt(&mut self, found: &[u32], items: Items) {
        let mask = self.mask;
        let mut push = |token: u32| self.doubts.extend(mask.contains(token).then_some(token));
        match items {
            Items::Outside | Items::Tokens | Items::Staying => found.iter().copied().for_each(push),
            Items::Contents(strings) => strings
                .leavers
                .iter()
                .filter(|(_, content)| found.contains(content))
                .for_each(|&(token, _)| push(token)),
            Items::Leavers(strings, wanted) => {
                strings.leaving(found, |content| content == wanted).for_each(push)
            }
        }
    }

    /// Looks below `node` for as long as the cursor stays hot. True if that shows it to be viable.
    fn descend(&mut self, trie: &Trie, node: u32, cursor: &Cursor, items: Items) -> bool {
        let in_text =
            matches!(cursor.phase, Phase::Text | Phase::Name) && cursor.pending.is_clear();
        let (mut viable, possible) = (false, in_text.then(|| self.run.text_bytes(cursor)));
        for (byte, child) in trie.children(node).filter(|&(byte, _)| {
            possible.is_none_or(|bytes| crate::bits::contains(&bytes, byte.into()))
        }) {
            let is_known = match byte {
                _ if !in_text => false,
                b'"' => matches!(items, Items::Staying),
                b'\\' => false,
                _ => viable && !self.run.is_hot_with(cursor, Some(byte)),
            };
            if is_known {
                continue;
            }
            self.run.repeated = false;
            let next = self.run.feed(cursor, &[byte]);
            match next {
                _ if self.run.repeated => self.doubt(trie.subtree(child), items),
                Some(next) => {
                    viable |= !self.run.is_hot(&next) || self.visit(trie, child, &next, items)
                }
                None => {}
            }
        }
        viable
    }

    /// Judges a node at which the cursor is hot, and all below it. False may be mistaken.
    fn visit(&mut self, trie: &Trie, node: u32, cursor: &Cursor, items: Items) -> bool {
        let (outside, own) = (&self.sets.tables().outside, trie.own(node));
        let viable = match (items, own) {
            (Items::Contents(strings), &[content]) => {
                return self.visit(&strings.endings, 0, cursor, Items::Leavers(strings, content));
            }
            (Items::Outside, _) => match outside.below[node as usize] {
                Below::Strings(at) => self.inside(&outside.strings[at as usize], cursor),
                Below::Digits(most) if self.run.has_digits_to_spare(cursor, most) => true,
                _ => self.descend(trie, node, cursor, items),
            },
            _ => self.descend(trie, node, cursor, items),
        };
        let viable = viable || (!own.is_empty() && self.run.is_viable(cursor));
        if !viable {
            self.doubt(own, items);
        }
        viable
    }

    fn inside(&mut self, strings: &Strings, cursor: &Cursor) -> bool {
        let menu = self.run.machine.menu(cursor);
        let mut alive = self.run.machine.alive(menu, cursor);
        let endless = !menu.offers(cursor.span)
            && alive.clone().all(|(_, language, _)| language.is_endless());
        // Where staying always leaves room, only leaving can go wrong.
        let spacious = endless
            || alive.any(|(_, language, state)| {
                language.dfa.state(state).universal
                    && language.max - cursor.chars > strings.longest + PLENTY
            });
        let stays = spacious || self.descend(&strings.trie, 0, cursor, Items::Staying);
        self.descend(&strings.by_bytes, 0, cursor, Items::Contents(strings)) || stays
    }
}
