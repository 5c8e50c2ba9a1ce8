//! The tokens that stay in a string and leave about the same closing, so that one can stand for all.

use super::At;
use super::scalars::{CHARACTER, longest_string};
use crate::bits;
use crate::machine::{Cursor, Phase, Run};
use crate::mask::spell;
use crate::meter::Outcome;
use crate::pattern::UNBOUNDED;
use crate::vocabulary::Trie;

impl At<'_> {
    /// Takes such tokens out of `words`. Returns one of them, and how much more than it the others
    /// can cost, which is nothing unless a `rough` answer will do.
    pub(super) fn take_stayers(
        &mut self,
        words: &mut [u32],
        rough: bool,
    ) -> Outcome<Option<(u32, u32)>> {
        let (machine, tables) = (&self.automaton.machine, self.automaton.sets.tables());
        let cursor = self.cursor;
        if !matches!(cursor.phase, Phase::Text | Phase::Name) || !cursor.pending.is_clear() {
            return Ok(None);
        }
        let menu = machine.menu(cursor);
        let mut alive = machine.alive(menu, cursor);
        let (Some((_, language, state)), None) = (alive.next(), alive.next()) else {
            return Ok(None);
        };
        if !(rough || language.dfa.state(state).universal && cursor.chars + 1 >= language.min) {
            return Ok(None);
        }
        let mut stayers = words.to_vec();
        let mut except =
            |found: &[u32]| found.iter().for_each(|&token| bits::remove(&mut stayers, token));
        spell(tables, &tables.inside.trie, 0, menu, cursor.span, false, &mut except);
        let mut run = Run::new(machine, self.tape);
        if run.is_hot(cursor) {
            hot(&mut run, &tables.inside.trie, 0, cursor, &mut except);
        }
        run.checked(())?;
        // An escape may spell a word too.
        let plain_only = !rough || !(cursor.span.is_empty() || menu.plain && !menu.escaped);
        let kinds = if plain_only {
            &tables.classes.verbatim[..]
        } else {
            tables.classes.surely_within(UNBOUNDED)
        };
        stayers.iter_mut().zip(kinds).for_each(|(word, kind)| *word &= kind);
        let is_single = |&token: &u32| {
            matches!(tables.bytes(token), [b' '..0x7F]) && tables.bytes(token) != b"\\"
        };
        let single = bits::ones(&stayers).find(is_single);
        let Some(sample) = single.or_else(|| bits::ones(&stayers).next()) else { return Ok(None) };
        words.iter_mut().zip(&stayers).for_each(|(word, stayer)| *word &= !stayer);

        let spread = match () {
            () if !rough => 0,
            // No token leaves more to write than that one, apart from an unfinished character.
            () if single.is_some() && language.dfa.state(state).universal => 2 * CHARACTER,
            () => longest_string(language, &tables.escapes).saturating_add(1),
        };
        Ok(Some((sample, spread)))
    }
}

/// Calls `found` with the tokens below `node` that leave a string hot.
fn hot(run: &mut Run, trie: &Trie, node: u32, cursor: &Cursor, found: &mut impl FnMut(&[u32])) {
    for (byte, child) in
        trie.children(node).filter(|&(byte, _)| byte != b'"' || !cursor.pending.is_clear())
    {
        if let Some(next) = run.feed(cursor, &[byte]).filter(|next| run.is_hot(next)) {
            found(trie.own(child));
            hot(run, trie, child, &next, found);
        }
    }
}
