//! Runs the machine over a trie of tokens to draft a mask.

use super::Sets;
use super::bulk::Bulk;
use super::entry::{Draft, Suspicion};
use super::stay::Contents;
use crate::machine::{Cursor, Phase, Run};
use crate::number::Part;
use crate::vocabulary::{Below, Strings, Trie};

/// What a trie's items are, and where they go.
#[derive(Clone, Copy)]
pub(super) enum Items<'a> {
    /// The tokens of the trie for outside strings.
    Outside,
    Own,
    /// Tokens, of which only those that leave the document count.
    Crossing,
    /// Those of a table's leavers that have one of the contents.
    Leavers(&'a Strings, &'a Contents),
}

pub(super) struct Walk<'a, 'r> {
    pub run: &'r mut Run<'a>,
    pub sets: &'a Sets,
    pub draft: &'r mut Draft,
}

impl Walk<'_, '_> {
    /// Drafts the mask of `cursor`. With `ready` set, the tokens that stay in a string are left out.
    pub fn all(&mut self, cursor: &Cursor, ready: bool) {
        let (tables, cursor) = (self.sets.tables(), &cursor.in_phase(cursor.phase));
        let is_composed = self.run.machine.graph.entry.is_some();
        match cursor.phase {
            Phase::Text | Phase::Name if cursor.pending.is_clear() => {
                self.inside(&tables.inside, cursor, ready)
            }
            Phase::Text | Phase::Name => self.within_character(cursor),
            Phase::End | Phase::Stopped => {}
            _ if cursor.level == 0 && is_composed => self.around(cursor),
            _ => {
                if let Some(next) = self.run.feed(cursor, b"\n") {
                    self.draft.common.push(Bulk::Blanks(self.run.gap(&next) + 1).word());
                } else if self.run.feed(cursor, b" ").is_some() {
                    self.draft.own.extend(
                        tables
                            .inside
                            .trie
                            .find(b" ")
                            .into_iter()
                            .flat_map(|node| tables.inside.trie.own(node)),
                    );
                }
                self.descend(&tables.outside.trie, 0, cursor, Items::Outside);
            }
        }
        let depth = self.run.tape.level(cursor.level).depth;
        if is_composed
            && depth <= tables.outside.reach.closers
            && (depth > 0 || cursor.phase == Phase::Text)
        {
            self.crossing(cursor);
        }
        if self.run.is_accepting(cursor) {
            self.draft.own.extend_from_slice(&tables.stop_tokens);
        }
    }

    /// Takes the tokens below `node` that the machine takes.
    pub fn descend(&mut self, trie: &Trie, node: u32, cursor: &Cursor, items: Items) {
        let has_left = cursor.phase == Phase::Outer;
        if has_left && matches!(items, Items::Outside | Items::Leavers(..)) {
            return;
        }
        let items = if has_left { Items::Own } else { items };
        let starts_in_number =
            node == 0 && cursor.phase == Phase::Number && matches!(items, Items::Outside);
        let sure = if starts_in_number { self.run.outlook(cursor).sure } else { 0 };
        for (byte, child) in trie.children(node) {
            if sure > 0
                && byte.is_ascii_digit()
                && matches!(self.sets.tables().outside.below[child as usize], Below::Digits(more) if more < sure)
            {
                self.take(trie.own(child), child, cursor, items);
                self.draft.common.push(Bulk::Below(child, 0).word());
                continue;
            }
            let mut next = *cursor;
            if self.run.step(&mut next, byte).is_some() {
                self.take(trie.own(child), child, &next, items);
                if !(matches!(items, Items::Outside) && self.in_bulk(child, &next)) {
                    self.descend(trie, child, &next, items);
                }
            }
        }
    }

    /// Takes the items of `node`, after which the machine is at `cursor`.
    #[inline]
    pub fn take(&mut self, found: &[u32], node: u32, cursor: &Cursor, items: Items) {
        match items {
            _ if found.is_empty() => return,
            Items::Outside => found.iter().for_each(|&token| self.draft.common.push(token)),
            Items::Leavers(..) => self.draft.common.push(Bulk::Ending(node).word()),
            Items::Own => self.draft.own.extend_from_slice(found),
            Items::Crossing => return,
        }
        if cursor.trace.is_past_comma() {
            self.suspect(found, cursor, items);
        }
    }

    /// Notes items that went past a comma, if they may make a repeat or leave no other way.
    fn suspect(&mut self, found: &[u32], cursor: &Cursor, items: Items) {
        let trace = cursor.trace;
        let cramped = (trace.item_comma || (trace.key_comma && !self.run.has_named_key(cursor)))
            && !self.run.is_roomy(cursor);
        let suspicion = match (trace.finished + u8::from(cramped), trace.late) {
            (2.., _) if cramped || trace.late => Suspicion::Always,
            (_, false) if !cramped => return,
            (_, true) if !trace.item_comma => Suspicion::ShortKey,
            _ => Suspicion::History,
        };
        let before = self.draft.suspects.len();
        match items {
            Items::Leavers(strings, contents) => self
                .draft
                .suspects
                .extend(strings.leaving(found, |content| contents.contains(content as usize))),
            _ => self.draft.suspects.extend_from_slice(found),
        }
        let draft = &mut *self.draft;
        if draft.suspects.len() == before {
            return;
        }
        draft.suspicion = draft.suspicion.max(suspicion);
        let before_key = cursor.phase == Phase::Key
            || (cursor.phase == Phase::Name && cursor.chars == 0 && cursor.pending.is_clear());
        if before_key && trace.finished == 0 && !trace.item_comma {
            let frame = (cursor.node, self.run.tape.level(cursor.level).depth);
            let is_first = !draft.promised.contains(&frame);
            draft.promised.extend(is_first.then_some(frame));
            draft.followers.extend(draft.suspects.drain(before + usize::from(is_first)..));
        }
    }

    /// Takes all that lies below a node of the outside trie without walking it, if that can be done.
    fn in_bulk(&mut self, node: u32, cursor: &Cursor) -> bool {
        let outside = &self.sets.tables().outside;
        match outside.below[node as usize] {
            Below::Digits(0) => {}
            _ if cursor.trace.is_past_comma() => return false,
            Below::Strings(at) => self.inside(&outside.strings[at as usize], cursor, false),
            Below::Digits(most) if cursor.phase == Phase::Number => {
                match self.run.outlook(cursor) {
                    outlook if outlook.sure >= most => {
                        self.draft.common.push(Bulk::Below(node, 0).word())
                    }
                    outlook
                        if outlook.sure >= outlook.possible
                            && outlook.sure <= Bulk::DEPTH
                            && cursor.part <= Part::Whole =>
                    {
                        self.draft.common.extend(
                            (outlook.sure > 0).then(|| Bulk::Below(node, outlook.sure).word()),
                        );
                    }
                    outlook
                        if outlook.sure >= outlook.possible
                            && outlook.sure <= Bulk::DEPTH
                            && outlook.padded >= most =>
                    {
                        self.draft.common.push(Bulk::Padded(node, outlook.sure).word())
                    }
                    _ => return false,
                }
            }
            _ => return false,
        }
        true
    }
}

/// Whether some token below `node` is allowed, when the bytes up to it have led to `cursor`.
pub(crate) fn goes_on(run: &mut Run, trie: &Trie, node: u32, cursor: &Cursor) -> bool {
    trie.children(node).any(|(byte, child)| {
        run.advance(cursor, &[byte])
            .is_some_and(|next| !trie.own(child).is_empty() || goes_on(run, trie, child, &next))
    })
}
