//! Follows one sequence of tokens through a grammar.

use std::fmt;
use std::sync::Arc;

use crate::budget::{At, Budget, Estimates};
use crate::error::MatchError;
use crate::machine::{Cursor, Phase, Run, Tape};
use crate::mask::{Automaton, Mask};
use crate::meter::Outcome;
use crate::spares::{Memory, Spares};

/// The most bytes of forced text in one call.
const FORCED_BYTES: usize = 1024;

/// The state of one sequence. A call that fails leaves it as it was.
///
/// ```
/// use maskwright::{Compiler, Options, Vocabulary};
///
/// let bytes = (0..=255).map(|byte| vec![byte]);
/// let compiler = Compiler::new(Vocabulary::from_tokens(bytes.chain([vec![]]), &[256])?);
/// let mut matcher = compiler.json_schema(r#"{"enum": [7, 42]}"#, &Options::default())?.matcher();
///
/// assert_eq!(matcher.mask()?.count(), 2);
/// matcher.accept(b'4'.into())?;
/// assert_eq!(matcher.forced_text()?, b"2");
/// assert!(matcher.accept(b'7'.into()).is_err());
/// matcher.accept(b'2'.into())?;
/// assert!(matcher.is_accepting());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Matcher {
    shared: Arc<Shared>,
    cursor: Cursor,
    memory: Memory,
    budget: Option<Box<Budget>>,
}

/// All that the matchers of a grammar share.
pub(crate) struct Shared {
    pub automaton: Automaton,
    pub estimates: Estimates,
    pub spares: Arc<Spares>,
}

impl Shared {
    #[inline]
    fn at<'a>(&'a self, tape: &'a mut Tape, cursor: &'a Cursor, history: &[Cursor]) -> At<'a> {
        tape.work = 0;
        At {
            automaton: &self.automaton,
            estimates: &self.estimates,
            tape,
            cursor,
            position: history.len(),
        }
    }
}

impl Matcher {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        let (cursor, memory) = (shared.automaton.machine.begin(), shared.spares.take());
        Self { shared, cursor, memory, budget: None }
    }

    /// Overwrites `row` with the mask of the next token: token `t` is bit `t % 32` of word `t / 32`,
    /// and 1 is allowed. Bits past the vocabulary are cleared.
    ///
    /// # Errors
    ///
    /// If the row is too short for the vocabulary, or a limit is reached.
    #[inline]
    pub fn fill_mask(&mut self, row: &mut [u32]) -> Result<(), MatchError> {
        let needed = self.shared.automaton.sets.tables().mask_words();
        if row.len() < needed {
            return Err(MatchError::RowTooShort { len: row.len(), needed });
        }
        self.mask().map(|mask| mask.write(row))
    }

    /// The mask of the next token, borrowed and not copied. After the stop token it allows only stop
    /// tokens, so that a finished row of a batch can still be sampled.
    ///
    /// # Errors
    ///
    /// If a limit is reached.
    pub fn mask(&mut self) -> Result<Mask<'_>, MatchError> {
        let mut at = self.shared.at(&mut self.memory.tape, &self.cursor, &self.memory.history);
        if let Some(budget) = &mut self.budget
            && !budget.is_ample(&mut at)?
        {
            return Ok(budget.narrow(at, &mut self.memory.scratch)?);
        }
        Ok(at.automaton.mask(at.tape, at.cursor, &mut self.memory.scratch)?)
    }

    /// The mask as it would be without a budget. Sampling from it first, and from
    /// [`mask`](Self::mask) only if the token does not [fit](Self::fits_budget), tells whether the
    /// budget changed the model's choice.
    ///
    /// # Errors
    ///
    /// If a limit is reached.
    pub fn unbudgeted_mask(&mut self) -> Result<Mask<'_>, MatchError> {
        Ok(self.shared.automaton.mask(
            &mut self.memory.tape,
            &self.cursor,
            &mut self.memory.scratch,
        )?)
    }

    /// Moves past `token`.
    ///
    /// # Errors
    ///
    /// If the mask does not allow it, or a limit is reached.
    pub fn accept(&mut self, token: u32) -> Result<(), MatchError> {
        self.memory.history.push(self.cursor);
        match self.advance(token) {
            Ok(true) => Ok(()),
            refused => {
                self.rewind(self.memory.history.len() - 1);
                Err(refused.map_or_else(MatchError::from, |_| MatchError::Rejected { token }))
            }
        }
    }

    /// Moves the cursor, of which the history ends with a copy.
    #[inline]
    fn advance(&mut self, token: u32) -> Outcome<bool> {
        let Self { shared, cursor, memory: Memory { tape, history, .. }, budget } = self;
        let (Some(budget), Some((before, earlier))) = (budget, history.split_last()) else {
            return shared.automaton.advance(tape, cursor, token);
        };
        let is_ample = budget.is_ample(&mut shared.at(tape, before, earlier))?;
        let allowed = shared.automaton.advance(tape, cursor, token)?;
        if is_ample || !allowed {
            return Ok(allowed);
        }
        // Weighing the token overwrites what it put on the tape.
        let after = std::mem::replace(cursor, *before);
        Ok(budget.admits(&mut shared.at(tape, before, earlier), token, &after)?
            && shared.automaton.advance(tape, cursor, token)?)
    }

    /// Whether the text so far is a whole valid document, so that a stop token is allowed.
    pub fn is_accepting(&self) -> bool {
        self.shared.automaton.machine.is_accepting(&self.memory.tape, &self.cursor)
    }

    /// Whether a stop token has been accepted.
    pub fn is_finished(&self) -> bool {
        self.cursor.phase == Phase::Stopped
    }

    /// How many tokens at the start of `draft` could be accepted. None of them is.
    ///
    /// # Errors
    ///
    /// If a limit is reached.
    pub fn validate(&mut self, draft: &[u32]) -> Result<usize, MatchError> {
        let before = self.memory.history.len();
        let outcome = draft.iter().try_for_each(|&token| self.accept(token));
        let accepted = self.memory.history.len() - before;
        self.rewind(before);
        match outcome {
            Ok(()) | Err(MatchError::Rejected { .. }) => Ok(accepted),
            Err(error) => Err(error),
        }
    }

    /// Takes back the last `tokens` tokens. A stop token counts as one.
    ///
    /// # Errors
    ///
    /// If fewer have been accepted.
    pub fn rollback(&mut self, tokens: usize) -> Result<(), MatchError> {
        let accepted = self.memory.history.len();
        self.rewind(
            accepted
                .checked_sub(tokens)
                .ok_or(MatchError::RollbackTooFar { requested: tokens, accepted })?,
        );
        Ok(())
    }

    /// Goes back to the start of a document. A budget that was set there stays.
    pub fn reset(&mut self) {
        self.rewind(0);
    }

    fn rewind(&mut self, position: usize) {
        self.cursor = self.memory.history.get(position).copied().unwrap_or(self.cursor);
        self.memory.history.truncate(position);
        self.budget = self.budget.take().and_then(|budget| budget.rewound(position));
    }

    /// The bytes that every valid document has next, up to 1,024 of them.
    ///
    /// # Errors
    ///
    /// If a limit is reached.
    pub fn forced_text(&mut self) -> Result<Vec<u8>, MatchError> {
        let mut run = Run::new(&self.shared.automaton.machine, &mut self.memory.tape);
        let text = run.forced(self.cursor, FORCED_BYTES);
        Ok(run.checked(text)?)
    }

    /// The tokens of the forced text, as the model would have written them. They can be accepted
    /// without sampling. Those at the end that a longer token could replace are held back.
    ///
    /// `encode` must tokenize a text with no prefix space and no special tokens. If its tokens do not
    /// spell the text, there are none.
    ///
    /// # Errors
    ///
    /// If a limit is reached.
    pub fn forced_tokens(
        &mut self,
        encode: impl FnOnce(&str) -> Vec<u32>,
    ) -> Result<Vec<u32>, MatchError> {
        let forced = self.forced_text()?;
        let text = forced.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let mut tokens = if text.is_empty() { Vec::new() } else { encode(text) };
        let vocabulary = &self.shared.automaton.sets.vocabulary;
        let pieces: Option<Vec<_>> =
            tokens.iter().map(|&token| vocabulary.token_bytes(token)).collect();
        let Some(pieces) = pieces.filter(|pieces| pieces.concat() == text.as_bytes()) else {
            return Ok(Vec::new());
        };
        let mut run = Run::new(&self.shared.automaton.machine, &mut self.memory.tape);
        if let Some(end) = run.feed(&self.cursor, text.as_bytes()) {
            let (trie, mut rest) = (&vocabulary.0.inside.trie, text.as_bytes());
            let is_settled = |piece: &&&[u8]| {
                let spanned = trie
                    .find(rest)
                    .is_some_and(|node| crate::mask::goes_on(&mut run, trie, node, &end));
                rest = &rest[piece.len()..];
                !spanned
            };
            tokens.truncate(pieces.iter().take_while(is_settled).count());
        }
        run.checked(())?;
        tokens.truncate(self.validate(&tokens)?);
        Ok(tokens)
    }

    /// Makes the document end within `tokens` more tokens, the stop token included. While that is
    /// ample, masks do not change. Near the end they lose the tokens after which the document would
    /// not fit, free text first. Rolling back past this point removes the budget.
    ///
    /// # Errors
    ///
    /// If the shortest ending that can be found needs more, or a limit is reached.
    pub fn set_budget(&mut self, tokens: usize) -> Result<(), MatchError> {
        self.budget = Some(Box::new(Budget::new(
            self.shared.at(&mut self.memory.tape, &self.cursor, &self.memory.history),
            tokens,
        )?));
        Ok(())
    }

    /// The shortest way to finish that can be found, through the stop token. Empty once finished, or
    /// if the shortest document is longer than a megabyte.
    ///
    /// # Errors
    ///
    /// If a limit is reached.
    pub fn ending(&mut self) -> Result<Vec<u32>, MatchError> {
        if self.is_finished() {
            return Ok(Vec::new());
        }
        let at = self.shared.at(&mut self.memory.tape, &self.cursor, &self.memory.history);
        Ok(at.ending(self.budget.as_deref())?)
    }

    /// Whether [`mask`](Self::mask) allows `token`, for much less than a budgeted mask can cost.
    ///
    /// # Errors
    ///
    /// If a limit is reached.
    pub fn fits_budget(&mut self, token: u32) -> Result<bool, MatchError> {
        Ok(self.validate(&[token])? == 1)
    }
}

impl Clone for Matcher {
    fn clone(&self) -> Self {
        let mut memory = self.shared.spares.take();
        memory.tape.copy(&self.memory.tape, &self.cursor);
        memory.history.clone_from(&self.memory.history);
        Self {
            shared: self.shared.clone(),
            cursor: self.cursor,
            memory,
            budget: self.budget.clone(),
        }
    }
}

impl Drop for Matcher {
    fn drop(&mut self) {
        self.shared.spares.keep(std::mem::take(&mut self.memory));
    }
}

impl fmt::Debug for Matcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Matcher")
            .field("tokens", &self.memory.history.len())
            .field("accepting", &self.is_accepting())
            .finish_non_exhaustive()
    }
}
