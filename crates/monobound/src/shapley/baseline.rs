//! Baseline Shapley values (the paper's appendix G) of the mean and of the variance.
//!
//! A coalition's worth is the score of the baseline with the coalition's features set to the row's. A feature that
//! already equals the baseline changes no worth, so only the others play.

use std::cmp::Reverse;

use monobound_support::mean_and_error;
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use serde::Serialize;

use super::exact;
use crate::encode::{Decoded, Rows, Value};
use crate::ensemble::{Ensemble, Measure, Score};
use crate::model::Model;
use crate::model::cohorts::Cohorts;
use crate::spec::Feature;
use crate::{Error, Result};

/// The most points that may be scored for one row.
const MOST_POINTS: usize = 1 << 20;
/// Fewer pairs of orders would not give a usable standard error.
const LEAST_PAIRS: usize = 8;

/// What a row is compared with, and how much work each row may take.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ShapleyOptions {
    /// Features' names with values, as text, that replace those of the training baseline: each feature's median, or its
    /// commonest category.
    pub baseline: Vec<(String, String)>,
    /// Points to score for each row. Values are exact when 2 to the number of features that differ from the baseline
    /// is no more. `None` is 65,536 for one row, and 2,048 for a table.
    pub points: Option<usize>,
    /// Fixes what is sampled.
    pub seed: u64,
}

/// Works out Shapley values for rows of one ensemble.
pub struct Shapley<'a> {
    pub(crate) ensemble: &'a dyn Ensemble,
    pub(crate) options: ShapleyOptions,
    measure: Measure,
    baseline: Vec<Value>,
}

/// How one row's mean and variance differ from the baseline's, feature by feature.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Attribution<'a> {
    /// The baseline's mean.
    pub baseline_mean: f64,
    /// The baseline's variance: that of the log odds under [`Measure::LogitVariance`], as everywhere here.
    pub baseline_variance: f64,
    /// Whether every coalition was scored. Otherwise the values come from sampled orders of the features.
    pub exact: bool,
    /// In the spec's order. Exact or not, they sum to the row's difference from the baseline.
    pub features: Vec<Contribution<'a>>,
}

/// One feature's part of a mean and of a variance.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Contribution<'a> {
    /// The feature's name.
    pub feature: &'a str,
    /// Its value in the baseline.
    pub baseline: Decoded<'a>,
    /// Its part of the mean.
    pub mean: f64,
    /// Its part of the variance.
    pub variance: f64,
    /// The standard error of `mean`; zero when nothing was sampled.
    pub mean_error: f64,
    /// The standard error of `variance`.
    pub variance_error: f64,
}

/// A mean and a variance.
type Worth = [f64; 2];

fn worth(score: &Score) -> Worth {
    [score.mean, score.uncertainty]
}

impl<'a> Shapley<'a> {
    /// Checks the options against the ensemble. `measure` says which variance is shared out.
    ///
    /// # Errors
    /// [`Error::Option`] when the baseline names no feature or holds a value that does not suit it, or `points` is
    /// out of range.
    pub fn new(ensemble: &'a dyn Ensemble, measure: Measure, options: &ShapleyOptions) -> Result<Self> {
        if let Some(points) = options.points.filter(|points| !(1..=MOST_POINTS).contains(points)) {
            return Err(Error::Option(format!("points must be from 1 to {MOST_POINTS}; got {points}")));
        }
        let encoder = ensemble.encoder();
        let mut baseline = typical_row(ensemble);
        for (name, text) in &options.baseline {
            let (position, value) = encoder
                .read_setting(name, text)
                .map_err(|problem| Error::Option(format!("the baseline's {name:?}: {problem}")))?;
            baseline[position] = value;
        }
        Ok(Self { ensemble, options: options.clone(), measure, baseline })
    }

    /// The point that rows are compared with.
    pub fn baseline(&self) -> &[Value] {
        &self.baseline
    }

    /// The values for one row. They depend on nothing but the row and the options.
    ///
    /// # Errors
    /// Those of [`Ensemble::score`].
    pub(crate) fn attribute(&self, row: &[Value]) -> Result<Attribution<'a>> {
        self.attribute_within(row, self.options.points.unwrap_or(1 << 16))
    }

    pub(crate) fn attribute_within(&self, row: &[Value], points: usize) -> Result<Attribution<'a>> {
        let predictors = self.ensemble.encoder().spec().predictors().len();
        let players: Vec<usize> = (0..predictors).filter(|&at| row[at] != self.baseline[at]).collect();
        let pairs = (points / (2 * players.len().max(1))).max(LEAST_PAIRS);
        let is_exact = players.len() <= points.max(2 * pairs * players.len()).ilog2() as usize;
        let mut features = self.blank();
        let [baseline_mean, baseline_variance] = match is_exact {
            true => self.enumerate(row, &players, &mut features)?,
            false => self.sample(row, &players, pairs, &mut features)?,
        };
        Ok(Attribution { baseline_mean, baseline_variance, exact: is_exact, features })
    }

    /// A contribution of nothing from each feature.
    pub(crate) fn blank(&self) -> Vec<Contribution<'a>> {
        let encoder = self.ensemble.encoder();
        let blank = |(position, feature): (usize, &'a Feature)| Contribution {
            feature: &feature.name,
            baseline: encoder.decode(position, self.baseline[position]),
            mean: 0.0,
            variance: 0.0,
            mean_error: 0.0,
            variance_error: 0.0,
        };
        encoder.spec().predictors().iter().enumerate().map(blank).collect()
    }

    fn worths(&self, points: &Rows) -> Result<Vec<Worth>> {
        let mut scores = Vec::with_capacity(points.len());
        self.ensemble.score(points, self.measure, &mut scores)?;
        Ok(scores.iter().map(worth).collect())
    }

    /// Scores every coalition, each numbered by its bits. Returns the baseline's worth.
    fn enumerate(&self, row: &[Value], players: &[usize], features: &mut [Contribution<'_>]) -> Result<Worth> {
        let count = players.len();
        let mut points = Rows::new(row.len());
        for coalition in 0..1_usize << count {
            let point = points.push(&self.baseline);
            for (bit, &player) in players.iter().enumerate() {
                point[player] = if coalition >> bit & 1 == 1 { row[player] } else { point[player] };
            }
        }
        let worths = self.worths(&points)?;
        let shares = exact(count, 2, worths.iter().enumerate());
        for (bit, &player) in players.iter().enumerate() {
            (features[player].mean, features[player].variance) = (shares[bit].effect, shares[count + bit].effect);
        }
        Ok(worths[0])
    }

    /// Averages over random orders, each paired with its reverse, which cancels every two-way interaction's noise.
    fn sample(
        &self,
        row: &[Value],
        players: &[usize],
        pairs: usize,
        features: &mut [Contribution<'_>],
    ) -> Result<Worth> {
        let mut random = ChaCha8Rng::seed_from_u64(self.options.seed);
        // Each row has its own stream, so that errors average out over a table.
        let mix =
            |hash: u64, value: &Value| (hash.rotate_left(23) ^ value.height().to_bits()).wrapping_mul(0x9e37_79b9);
        random.set_stream(row.iter().fold(0, mix));
        let (mut points, mut entrants, mut order) = (Rows::one(&self.baseline), Vec::<usize>::new(), players.to_vec());
        for walk in 0..2 * pairs {
            if walk % 2 == 0 {
                order.shuffle(&mut random)
            } else {
                order.reverse()
            }
            let mut point = self.baseline.clone();
            for &player in &order {
                point[player] = row[player];
                points.push(&point);
            }
            entrants.extend(&order);
        }
        let worths = self.worths(&points)?;
        let mut gains = vec![vec![[0.0; 2]; pairs]; row.len()];
        for (step, &player) in entrants.iter().enumerate() {
            let (before, after) = (worths[if step % players.len() == 0 { 0 } else { step }], worths[step + 1]);
            let gain: &mut Worth = &mut gains[player][step / (2 * players.len())];
            *gain = [0, 1].map(|part| gain[part] + (after[part] - before[part]) / 2.0);
        }
        for (feature, gains) in features.iter_mut().zip(&gains) {
            (feature.mean, feature.mean_error) = mean_and_error(gains.iter().map(|gain| gain[0]));
            (feature.variance, feature.variance_error) = mean_and_error(gains.iter().map(|gain| gain[1]));
        }
        Ok(worths[0])
    }
}

/// Each feature's median in training, or its commonest level where it has no numbers.
pub(crate) fn typical_row(ensemble: &dyn Ensemble) -> Vec<Value> {
    let cohort = ensemble.certified().and_then(Model::cohorts).map(Cohorts::all);
    let features = ensemble.encoder().spec().features().iter().zip(ensemble.encoder().profiles());
    // A profile's median is that of the feature's whole list, and an older one has only the mean of a free feature.
    let typical = features.enumerate().map(|(at, (feature, profile))| match profile.median.or(profile.mean) {
        Some(number) => cohort.map_or(Value::from_height(feature.height(number)), |cohort| cohort.typical(at)),
        None => {
            let commonest = (0..profile.level_rows.len()).min_by_key(|&level| Reverse(profile.level_rows[level]));
            Value::from_level(commonest.unwrap_or(0))
        }
    });
    typical.collect()
}
