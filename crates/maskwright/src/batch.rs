//! Fills the masks of many sequences at once.

use std::borrow::BorrowMut;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::error::MatchError;
use crate::intern::lock;
use crate::matcher::Matcher;

/// Rows that a thread takes at a time, and for how many it pays to wake one.
const RUN: usize = 4;
const PER_THREAD: usize = 32;
/// How often the caller looks whether the last runs are done, before it sleeps until they are.
const SPINS: usize = 400;

/// Fills one row of `rows` for each matcher, on the caller's thread and those of rayon's current
/// pool. The rows are equally long.
///
/// # Errors
///
/// If `rows` does not divide into rows that are long enough, or a limit is reached.
pub fn fill_masks<M: BorrowMut<Matcher> + Send>(
    matchers: &mut [M],
    rows: &mut [u32],
) -> Result<(), MatchError> {
    let width = match rows.len().checked_div(matchers.len()) {
        None if rows.is_empty() => return Ok(()),
        Some(width @ 1..) if width * matchers.len() == rows.len() => width,
        _ => return Err(MatchError::UnevenRows { words: rows.len(), rows: matchers.len() }),
    };
    let helpers = match matchers.len() / PER_THREAD {
        0 | 1 => 0,
        threads => threads.min(rayon::current_num_threads()) - 1,
    };
    let runs = Mutex::new(matchers.chunks_mut(RUN).zip(rows.chunks_mut(RUN * width)));
    let (outcome, busy) = (Mutex::new(Ok(())), AtomicUsize::new(helpers));
    // Working from both ends gives a row to the same core each time, which has it in its cache.
    let next = |from_end| if from_end { lock(&runs).next_back() } else { lock(&runs).next() };
    let work = |from_end: bool| {
        while let Some((matchers, rows)) = next(from_end) {
            for (matcher, row) in matchers.iter_mut().zip(rows.chunks_mut(width)) {
                if let Err(error) = matcher.borrow_mut().fill_mask(row) {
                    *lock(&outcome) = Err(error);
                }
            }
        }
    };
    // A whole batch takes little longer than waking a thread, so the caller works and does not wait.
    if helpers == 0 {
        work(false);
    } else {
        rayon::in_place_scope(|scope| {
            for _ in 0..helpers {
                scope.spawn(|_| {
                    work(true);
                    busy.fetch_sub(1, Ordering::Relaxed);
                });
            }
            work(false);
            (0..SPINS)
                .take_while(|_| busy.load(Ordering::Relaxed) > 0)
                .for_each(|_| std::hint::spin_loop());
            (0..8).for_each(|_| std::hint::spin_loop());
        });
    }
    std::mem::replace(&mut lock(&outcome), Ok(()))
}
