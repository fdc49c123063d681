//! The population stability index (PSI): how far a table has drifted from a reference.

use rayon::prelude::*;
use serde::Serialize;

use super::sampling::require_rows;
use crate::Result;
use crate::encode::{Distribution, Value};
use crate::predict::Predictions;
use crate::spec::Feature;

/// Numbers fall into the reference's deciles.
const BANDS: usize = 10;
/// Categories beyond the commonest share a bin, as the noise in many small bins would pass for drift.
const LEVELS: usize = 21;

/// The PSI of the prediction and of each feature. By convention, under 0.1 is stable and over 0.25 a large shift.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Stability<'a> {
    /// The rows of the reference.
    pub reference_rows: usize,
    /// Those that are not confident.
    pub reference_unsure: usize,
    /// The PSI of the mean.
    pub prediction: f64,
    /// Each feature's name and PSI, in the spec's order.
    pub features: Vec<(&'a str, f64)>,
}

impl<'a> Predictions<'a> {
    /// Compares these rows with a reference that the same ensemble scored.
    ///
    /// # Errors
    /// [`Error::Data`](crate::Error::Data) when either has no rows.
    pub fn stability(&self, reference: &Predictions<'_>) -> Result<Stability<'a>> {
        require_rows(self.len().min(reference.len()))?;
        let encoder = self.ensemble.encoder();
        let tables = [&reference.source, &self.source];
        let of_feature = |(position, feature): (usize, &'a Feature)| {
            let unseen = encoder.profiles()[position].categories.len() + 1;
            // Bands are cut in the user's units, whichever way the feature points.
            let value = |value: Value| match value.level() {
                None => Value::from_height(feature.number(value.height())),
                Some(level) if level == unseen && unseen > LEVELS => Value::from_level(LEVELS + 1),
                Some(level) => Value::from_level(level.min(LEVELS)),
            };
            let samples = tables.each_ref().map(|table| table.column(position).iter().copied().map(value).collect());
            (feature.name.as_str(), psi(samples))
        };
        let means = |rows: &Predictions<'_>| rows.iter().map(|row| Value::from_height(row.score.mean)).collect();
        Ok(Stability {
            reference_rows: reference.len(),
            reference_unsure: reference.iter().filter(|row| !row.is_confident()).count(),
            prediction: psi([means(reference), means(self)]),
            features: encoder.spec().features().par_iter().enumerate().map(of_feature).collect(),
        })
    }
}

/// Σ (q − p)·ln(q / p) over the bins that either sample fills. A bin that only one fills counts half a row in the other.
fn psi(samples: [Vec<Value>; 2]) -> f64 {
    let reference = Distribution::new(samples[0].iter().map(|value| value.height()));
    let edges: Vec<f64> = (1..BANDS).filter_map(|band| reference.quantile(band as f64 / BANDS as f64)).collect();
    let band = |number: f64| {
        let below = edges.partition_point(|&edge| edge < number);
        // A value that spans two edges gets the empty band between them. If it shared the band below, a flag that is
        // nearly always 1 would have one band, and could never drift.
        below + usize::from(edges.get(below + 1) == Some(&number))
    };
    let mut bins = [[0_usize; 2]; BANDS + LEVELS + 2];
    for (side, sample) in samples.iter().enumerate() {
        for value in sample {
            bins[value.level().map_or_else(|| band(value.height()), |level| BANDS + level)][side] += 1;
        }
    }
    let term = |rows: &[usize; 2]| {
        let [before, now] = [0, 1].map(|side| (rows[side] as f64).max(0.5) / samples[side].len() as f64);
        (now - before) * (now / before).ln()
    };
    bins.iter().filter(|rows| **rows != [0, 0]).map(term).sum()
}
