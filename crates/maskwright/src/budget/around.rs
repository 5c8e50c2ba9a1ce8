//! The shortest way through the text around the documents of a composed grammar.

use super::scalars;
use super::sizes::{Size, Sizer, extremes};
use crate::compose::{Graph, Node};
use crate::machine::{Machine, Outer, Strand};
use crate::meter::Outcome;

/// What to write next.
pub(super) enum Piece {
    Text(Vec<u8>),
    Token(u32),
}

/// The tokens from the beginning of each node to the end, and the most from anywhere outside a document.
pub(super) fn distances(sizer: &mut Sizer, graph: &Graph) -> Outcome<(Vec<Size>, u32)> {
    let mut own = Vec::new();
    for node in &graph.nodes {
        own.push(match node {
            Node::End | Node::Fork(_) => (Size::default(), 0),
            Node::Token(..) => (Size::of(1), 1),
            &Node::Schema(shape, _) => {
                sizer.smallest(shape).map(|smallest| (smallest.size, smallest.size.total()))?
            }
            Node::Words(menu, _) => {
                let counts = extremes(&menu.words, 0..menu.words.len())
                    .into_iter()
                    .map(|word| sizer.count(menu.words.bytes_of(word)));
                let (least, most) = counts.fold((u32::MAX, 0), |(least, most), count| {
                    (least.min(count), most.max(count))
                });
                let longest = menu.words.iter().map(str::len).max().unwrap_or(0) as u32;
                (Size { least, spare: if menu.words.len() > 1 { most } else { 0 } }, 2 * longest)
            }
            Node::Language(language, _) => {
                let escapes = &sizer.tables.escapes;
                (
                    Size::of(sizer.count(scalars::string(language, 0, 0, 0, escapes).as_bytes())),
                    scalars::longest_string(language, escapes),
                )
            }
        });
    }
    // The shortest way on from any node is through one that was made before it.
    let (mut sizes, mut most): (Vec<Size>, u32) = (Vec::new(), 0);
    for (node, (size, worst)) in graph.nodes.iter().zip(own) {
        let after = match node {
            Node::End => Size::default(),
            Node::Fork(nexts) => nexts
                .iter()
                .filter_map(|&next| sizes.get(next as usize))
                .copied()
                .min()
                .unwrap_or_default(),
            Node::Words(_, next)
            | Node::Language(_, next)
            | Node::Token(_, next)
            | Node::Schema(_, next) => sizes[*next as usize],
        };
        most = most.max(after.total().saturating_add(worst));
        sizes.push(size.plus(after));
    }
    Ok((sizes, most))
}

/// The piece that finishes the cheapest strand, what to keep spare for it, and for a document the
/// tag that it aims at.
pub(super) fn next(
    sizer: &mut Sizer,
    machine: &Machine,
    outer: &Outer,
    sizes: &[Size],
) -> Outcome<Option<(Piece, u32, Option<u32>)>> {
    let (mut best, mut tags) = (None, 0..);
    for strand in &outer.strands {
        let text = |sizer: &Sizer, bytes: Vec<u8>| (sizer.count(&bytes), Piece::Text(bytes));
        let ((tokens, piece), spare, tag, next) = match machine.node(strand) {
            Node::Token(token, next) => ((1, Piece::Token(*token)), 0, None, next),
            Node::Schema(shape, next) => {
                let smallest = sizer.smallest(*shape)?;
                (
                    (smallest.size.least, Piece::Text(smallest.text.to_vec())),
                    smallest.verdict.unwrap_or(0),
                    tags.next(),
                    next,
                )
            }
            Node::Words(menu, next) => {
                let words = extremes(&menu.words, strand.span.range()).into_iter();
                let rests: Vec<_> = words
                    .map(|word| {
                        text(sizer, menu.words.bytes_of(word)[strand.span.len as usize..].to_vec())
                    })
                    .collect();
                let spare =
                    rests.iter().map(|rest| rest.0).max().filter(|_| rests.len() > 1).unwrap_or(0);
                let Some(shortest) = rests.into_iter().min_by_key(|rest| rest.0) else { continue };
                (shortest, spare, None, next)
            }
            Node::Language(language, next) => {
                (text(sizer, rest_of(sizer, language, strand)), 0, None, next)
            }
            Node::End | Node::Fork(_) => continue,
        };
        let cost = tokens.saturating_add(sizes[*next as usize].least);
        // What follows a strand that may end here is among the other strands.
        if tokens > 0 && best.as_ref().is_none_or(|(least, _)| cost < *least) {
            best = Some((cost, (piece, spare, tag)));
        }
    }
    Ok(best.map(|(_, choice)| choice))
}

/// Within a character this is nothing, which leaves the next byte to be improvised.
fn rest_of(sizer: &Sizer, language: &crate::pattern::Language, strand: &Strand) -> Vec<u8> {
    if strand.pending.is_clear() {
        scalars::string(language, strand.state, strand.chars, 0, &sizer.tables.escapes).into()
    } else {
        Vec::new()
    }
}
