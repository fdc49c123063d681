//! What the data tells of an outside model's features.

use monobound_support::sample;
use serde::{Deserialize, Serialize};

use super::answers::moments;
use super::{Members, Outside};
use crate::data::Batch;
use crate::encode::{Encoder, Sample, Target};
use crate::ensemble::{Ensemble, Measure, Policy};
use crate::spec::{Spec, Task};
use crate::{Error, Result};

/// Rows whose predictions stand in for an absent target.
const SPREAD_ROWS: usize = 10_000;

/// The grids and training ranges of an outside model, from data like that which it was trained on.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reference {
    /// The spec, grids and ranges.
    pub encoder: Encoder,
    /// For classification with a target, the other label and then the positive one.
    pub labels: Option<[String; 2]>,
    /// The target's mean, if there was a target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_mean: Option<f64>,
    /// It sets the default ε of a regression.
    pub target_variance: f64,
    /// The policy that predictions start from. `None` is the paper's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<Policy>,
}

impl Reference {
    /// Learns from a batch that holds the spec's target, and encodes it.
    ///
    /// # Errors
    /// When the table does not suit the spec.
    pub fn new(spec: &Spec, batch: &Batch<'_>) -> Result<(Self, Sample)> {
        let (encoder, sample) = Encoder::fit_to(spec, batch, Target::read(spec, batch, None)?)?;
        let (labels, (mean, target_variance)) = (sample.target.labels.clone(), sample.target.moments());
        Ok((Self { encoder, labels, target_mean: Some(mean), target_variance, policy: None }, sample))
    }

    /// Learns from features alone. For regression, the variance of the predictions stands in for the target's.
    ///
    /// # Errors
    /// When the table does not suit the spec, or a member fails.
    pub fn without_target(spec: &Spec, batch: &Batch<'_>, members: impl Members) -> Result<(Self, Sample)> {
        let rows = batch.rows();
        if rows == 0 {
            return Err(Error::in_table("the reference data has no rows"));
        }

        let (encoder, encoded) = Encoder::fit_to(spec, batch, Target::absent(spec.task(), rows))?;
        let mut reference = Self { encoder, labels: None, target_mean: None, target_variance: 0.0, policy: None };
        if spec.task() == Task::Regression {
            let (ensemble, mut scores) = (Outside::new(&reference, members), Vec::new());
            let points = ensemble.rows(sample(rows, SPREAD_ROWS, 0).into_iter().map(|row| encoded.rows.row(row)));
            ensemble.score(&points, Measure::Variance, &mut scores)?;
            reference.target_variance = moments(scores.iter().map(|score| score.mean)).1;
        }
        Ok((reference, encoded))
    }
}
