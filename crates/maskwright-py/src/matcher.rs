//! `Matcher`. One step keeps the GIL, since winning it back can take far longer than the step.

use pyo3::prelude::*;

use crate::bitmask::Bitmask;
use crate::error::OrRaise;
use crate::threads::in_parallel;
use crate::tokens::Tokens;

/// The fewest rows that are worth waking other threads for.
const PARALLEL_ROWS: usize = 128;

/// The state of one sequence. A call that fails leaves it as it was.
#[pyclass(module = "maskwright")]
pub struct Matcher {
    inner: maskwright::Matcher,
    mask_words: usize,
}

impl Matcher {
    pub fn new(inner: maskwright::Matcher, mask_words: usize) -> Self {
        Self { inner, mask_words }
    }
}

#[pymethods]
impl Matcher {
    /// Overwrites one row of `bitmask` with the mask of the next token.
    #[pyo3(signature = (bitmask, row = 0, *, budgeted = true))]
    fn fill_mask(&mut self, bitmask: &Bound<PyAny>, row: usize, budgeted: bool) -> PyResult<()> {
        let mut bitmask = Bitmask::new(bitmask)?;
        let row = bitmask.rows(row, 1)?;
        // The engine's own call also refuses a row that is too short.
        if budgeted || row.len() < self.mask_words {
            return self.inner.fill_mask(row).or_raise();
        }
        self.inner.unbudgeted_mask().map(|mask| mask.write(row)).or_raise()
    }

    /// The tokens that the mask allows, in order.
    #[pyo3(signature = (*, budgeted = true))]
    fn allowed_tokens(&mut self, budgeted: bool) -> PyResult<Vec<u32>> {
        let mask = if budgeted { self.inner.mask() } else { self.inner.unbudgeted_mask() };
        let mut tokens: Vec<_> = mask.or_raise()?.iter().collect();
        tokens.sort();
        Ok(tokens)
    }

    /// Moves past `token`.
    fn accept(&mut self, token: u32) -> PyResult<()> {
        self.inner.accept(token).or_raise()
    }

    /// Whether the text so far is a whole valid document, so that a stop token is allowed.
    fn is_accepting(&self) -> bool {
        self.inner.is_accepting()
    }

    /// Whether a stop token has been accepted.
    fn is_finished(&self) -> bool {
        self.inner.is_finished()
    }

    /// How many tokens at the start of `draft` could be accepted. None of them is.
    fn validate(&mut self, draft: Tokens) -> PyResult<usize> {
        self.inner.validate(&draft.0).or_raise()
    }

    /// Takes back the last `tokens` tokens. A stop token counts as one.
    fn rollback(&mut self, tokens: usize) -> PyResult<()> {
        self.inner.rollback(tokens).or_raise()
    }

    /// Goes back to the start of a document. A budget that was set there stays.
    fn reset(&mut self) {
        self.inner.reset();
    }

    /// The bytes that every valid document has next, up to 1,024 of them.
    fn forced_text(&mut self) -> PyResult<Vec<u8>> {
        self.inner.forced_text().or_raise()
    }

    /// The tokens of the forced text, which can be accepted without sampling. `encode` must
    /// tokenize a text with no prefix space and no special tokens.
    fn forced_tokens(&mut self, encode: &Bound<PyAny>) -> PyResult<Vec<u32>> {
        let mut failure = None;
        let tokens = self.inner.forced_tokens(|text| {
            let tokens = encode.call1((text,)).and_then(|tokens| tokens.extract());
            tokens
                .map(|Tokens(tokens)| tokens)
                .map_err(|error| failure = Some(error))
                .unwrap_or_default()
        });
        failure.map_or_else(|| tokens.or_raise(), Err)
    }

    /// Makes the document end within `tokens` more tokens, the stop token included.
    fn set_budget(&mut self, py: Python, tokens: usize) -> PyResult<()> {
        py.detach(|| self.inner.set_budget(tokens)).or_raise()
    }

    /// Whether the mask allows `token`, for much less than a budgeted mask can cost.
    fn fits_budget(&mut self, token: u32) -> PyResult<bool> {
        self.inner.fits_budget(token).or_raise()
    }

    /// The shortest way to finish that can be found, through the stop token.
    fn ending(&mut self, py: Python) -> PyResult<Vec<u32>> {
        py.detach(|| self.inner.ending()).or_raise()
    }

    /// Whether the budget removes any token from the mask.
    fn is_narrowed(&mut self) -> PyResult<bool> {
        let whole = self.inner.unbudgeted_mask().or_raise()?.count();
        Ok(self.inner.mask().or_raise()?.count() < whole)
    }

    /// An independent matcher in the same state.
    fn copy(&self) -> Self {
        Self::new(self.inner.clone(), self.mask_words)
    }

    fn __copy__(&self) -> Self {
        self.copy()
    }

    #[pyo3(signature = (_memo, /))]
    fn __deepcopy__(&self, _memo: &Bound<PyAny>) -> Self {
        self.copy()
    }

    fn __repr__(&self) -> String {
        format!("<{:?}>", self.inner)
    }
}

/// Fills the first rows of `bitmask`, one for each matcher. A large batch is filled in parallel.
#[pyfunction]
pub fn fill_masks(mut matchers: Vec<PyRefMut<Matcher>>, bitmask: &Bound<PyAny>) -> PyResult<()> {
    let (py, mut bitmask) = (bitmask.py(), Bitmask::new(bitmask)?);
    let mut matchers: Vec<_> = matchers.iter_mut().map(|matcher| &mut matcher.inner).collect();
    let width = bitmask.width();
    let rows = bitmask.rows(0, matchers.len())?;
    if matchers.len() >= PARALLEL_ROWS {
        return in_parallel(py, || maskwright::fill_masks(&mut matchers, rows))?.or_raise();
    }
    let mut pairs = matchers.into_iter().zip(rows.chunks_mut(width));
    py.detach(|| pairs.try_for_each(|(matcher, row)| matcher.fill_mask(row))).or_raise()
}
