//! The predictions alone, without their doubt.

use rayon::prelude::*;

use super::chunk_size;
use crate::data::Batch;
use crate::encode::Rows;
use crate::ensemble::Ensemble;
use crate::progress::Meter;
use crate::{Progress, Result};

/// Each row's mean, on the current rayon thread pool. It is that of [`Predictor::predict`](super::Predictor::predict) to
/// the bit, but a model that has a central model does not read its members.
///
/// # Errors
/// [`Error::Data`](crate::Error::Data) when the batch does not suit the spec,
/// [`Error::Cancelled`](crate::Error::Cancelled) when `progress` asks to stop, and those of [`Ensemble::means`].
pub fn means(ensemble: &dyn Ensemble, batch: &Batch<'_>, progress: &dyn Progress) -> Result<Vec<f64>> {
    let source = ensemble.encoder().read(batch)?;
    let (meter, chunk) = (Meter::new(progress, source.rows()), chunk_size(ensemble));
    let (mut means, buffer) = (vec![0.0; source.rows()], || Rows::new(1));
    means.par_chunks_mut(chunk).enumerate().try_for_each_init(buffer, |rows, (index, means)| {
        source.encode_into(index * chunk..index * chunk + means.len(), rows);
        means.copy_from_slice(&ensemble.means(rows)?);
        meter.advance(means.len())
    })?;
    Ok(means)
}
