//! What the figures that average over rows share.

use crate::{Error, Result};

pub(super) fn require_rows(rows: usize) -> Result<usize> {
    if rows == 0 { Err(Error::in_table("there are no rows below the header")) } else { Ok(rows) }
}

/// The mean of independent draws, and its standard error.
pub(super) fn mean_and_error(draws: impl ExactSizeIterator<Item = f64> + Clone) -> (f64, f64) {
    let count = draws.len() as f64;
    let mean = draws.clone().sum::<f64>() / count;
    let squares: f64 = draws.map(|draw| (draw - mean).powi(2)).sum();
    (mean, (squares / (count * (count - 1.0).max(1.0))).sqrt())
}
