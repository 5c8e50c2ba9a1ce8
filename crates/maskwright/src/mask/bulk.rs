//! Names for groups of tokens that the vocabulary already lists, so that a draft stays short and is
//! cheap to recognise. In a list of tokens, a name is a word with one of its top bits set.

use super::Sets;
use crate::bits;
use crate::vocabulary::Trie;

const KIND: u32 = 28;

#[derive(Clone, Copy)]
pub(super) enum Bulk {
    /// The whitespace tokens of up to this many bytes.
    Blanks(u8),
    /// The tokens down to a depth below a node of the outside trie; with depth 0, all of them.
    Below(u32, u32),
    /// The tokens below such a node that have only zeros past a depth.
    Padded(u32, u32),
    /// What stays in a string that allows anything, by table, and whether escapes must be plain.
    Staying(u32, bool),
    /// Picks a table of strings, and is followed by the words of a set of its contents.
    Contents(u32),
    /// The leavers with those contents at a node of that table's endings.
    Ending(u32),
}

impl Bulk {
    /// The deepest [`Below`](Self::Below) with a depth.
    pub const DEPTH: u32 = 15;

    #[inline]
    pub fn word(self) -> u32 {
        match self {
            Self::Blanks(len) => 1 << KIND | u32::from(len),
            Self::Below(node, depth) => 2 << KIND | node << 4 | depth,
            Self::Staying(strings, plain) => 3 << KIND | strings << 1 | u32::from(plain),
            Self::Contents(strings) => 4 << KIND | strings,
            Self::Ending(node) => 5 << KIND | node,
            Self::Padded(node, depth) => 6 << KIND | node << 4 | depth,
        }
    }

    fn of(word: u32) -> Option<Self> {
        let rest = word & ((1 << KIND) - 1);
        Some(match word >> KIND {
            0 => return None,
            1 => Self::Blanks(rest as u8),
            2 => Self::Below(rest >> 4, rest & Self::DEPTH),
            3 => Self::Staying(rest >> 1, rest & 1 == 1),
            4 => Self::Contents(rest),
            5 => Self::Ending(rest),
            _ => Self::Padded(rest >> 4, rest & Self::DEPTH),
        })
    }
}

/// The tokens of a list of tokens and names.
pub(super) fn expanded(sets: &Sets, mut words: &[u32]) -> Vec<u32> {
    let (tables, mut tokens) = (sets.tables(), Vec::new());
    let (trie, mut strings, mut contents) = (&tables.outside.trie, &tables.inside, &[][..]);
    while let Some(&word) = words.split_off_first() {
        match Bulk::of(word) {
            None => tokens.push(word),
            Some(Bulk::Blanks(len)) => tokens.extend(tables.outside.blanks(len)),
            Some(Bulk::Below(node, 0)) => {
                tokens.extend(&trie.subtree(node)[trie.own(node).len()..])
            }
            Some(Bulk::Below(node, depth)) => below(trie, node, depth, false, &mut tokens),
            Some(Bulk::Padded(node, depth)) => below(trie, node, depth, true, &mut tokens),
            Some(Bulk::Staying(id, plain)) => tokens.extend(&sets.free(id, plain).tokens.listed),
            Some(Bulk::Contents(id)) => {
                strings = tables.strings(id);
                (contents, words) = words.split_at(strings.contents.len().div_ceil(32));
            }
            Some(Bulk::Ending(node)) => {
                tokens.extend(strings.leaving(strings.endings.own(node), |content| {
                    bits::contains(contents, content)
                }))
            }
        }
    }
    tokens
}

fn below(trie: &Trie, node: u32, depth: u32, padded: bool, tokens: &mut Vec<u32>) {
    for (_, child) in trie.children(node).filter(|&(byte, _)| depth > 0 || (padded && byte == b'0'))
    {
        tokens.extend(trie.own(child));
        below(trie, child, depth.saturating_sub(1), padded, tokens);
    }
}
