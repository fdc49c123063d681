//! What the training rows look like at each level of the prediction. Reasons are measured against these.
//!
//! A cohort keeps quantiles of each feature alone, and so holds no row of the data.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::encode::{Profile, Rows, Sample, Value};
use crate::spec::Adverse;

/// The values that stand for a feature in a cohort: the middles of this many equal slices of its rows.
pub(crate) const SLICES: usize = 32;
/// The generator of a Korobov lattice of [`SLICES`] points. It is odd, so every feature takes each of its slices once.
const LATTICE: usize = 13;
/// The cases that are drawn from the training data.
const SAMPLE: usize = 1 << 15;
/// Bands end at the quantiles 1 / (1 + exp(−STEP × k)), from about 3% to 99.7%. They are narrowest in the tails, where
/// cut-offs mostly lie.
const STEP: f64 = 0.3;
const STEPS: std::ops::RangeInclusive<i32> = -12..=19;
/// A narrow band is widened downward until it has this many rows, or an eighth of a small table, so that each of its
/// slices stands for several rows.
const LEAST_ROWS: usize = 200;

/// All the training rows, and narrow bands of them by their prediction.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Cohorts {
    all: Cohort,
    /// Ascending.
    bands: Vec<Cohort>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Cohort {
    /// The least and greatest prediction.
    pub predictions: [f64; 2],
    features: Vec<Slices>,
}

/// Heights and levels, ascending, each with the number of slices that it stands for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Slices {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    heights: Vec<(f64, u8)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    levels: Vec<(u32, u8)>,
}

impl Cohorts {
    /// The rows to make them from.
    pub(crate) fn sample(Sample { rows, target }: &Sample) -> Rows {
        Rows::gather(rows.width, target.sample_cases(SAMPLE).into_iter().map(|row| rows.row(row)))
    }

    /// For at least one row, with the prediction of each.
    pub(crate) fn new(rows: &Rows, predictions: impl Iterator<Item = f64>) -> Self {
        let mut ranked: Vec<(f64, &[Value])> = predictions.zip(rows).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        let least = LEAST_ROWS.min(ranked.len().div_ceil(8));
        let rank = |step: i32| (ranked.len() as f64 / (1.0 + libm::exp(-STEP * f64::from(step)))) as usize;
        let mut ends: Vec<usize> = [0].into_iter().chain(STEPS.map(|step| rank(step).max(least))).collect();
        ends.dedup();
        let bands = ends.par_windows(2).map(|ends| Cohort::new(&ranked[ends[0].min(ends[1] - least)..ends[1]]));
        let (bands, all) = rayon::join(|| bands.collect(), || Cohort::new(&ranked));
        Self { bands, all }
    }

    pub(crate) fn all(&self) -> &Cohort {
        &self.all
    }

    /// The nearest band that lies wholly on the favourable side of a threshold, or else the most favourable one.
    pub(crate) fn just_passed(&self, threshold: f64, adverse: Adverse) -> &Cohort {
        let under = |end: usize| self.bands.partition_point(|band| band.predictions[end] < threshold);
        let nearest = if adverse == Adverse::High { under(1).saturating_sub(1) } else { under(0) };
        self.bands.get(nearest).or(self.bands.last()).unwrap_or(&self.all)
    }

    /// Applies an increasing function to every prediction.
    pub(crate) fn map_predictions(&mut self, change: impl Fn(f64) -> f64) {
        for cohort in self.bands.iter_mut().chain([&mut self.all]) {
            cohort.predictions = cohort.predictions.map(&change);
        }
    }

    /// Whether every cohort has its slices of each feature.
    pub(crate) fn suit(&self, profiles: &[Profile]) -> bool {
        self.bands.iter().chain([&self.all]).all(|cohort| {
            let fits = |(feature, profile): (usize, &Profile)| {
                let is_known =
                    |(value, _): (Value, usize)| value.level().is_none_or(|level| level < profile.level_rows.len());
                cohort.values(feature).map(|(_, slices)| slices).sum::<usize>() == SLICES
                    && cohort.values(feature).all(is_known)
            };
            cohort.features.len() == profiles.len() && profiles.iter().enumerate().all(fits)
        })
    }
}

impl Cohort {
    /// Of rows with their predictions, ascending.
    pub(crate) fn new(ranked: &[(f64, &[Value])]) -> Self {
        let slices = |feature: usize| {
            let mut values: Vec<Value> = ranked.iter().map(|(_, row)| row[feature]).collect();
            // In this order the levels follow the heights.
            values.sort_unstable_by(|a, b| a.height().total_cmp(&b.height()));
            let middles: [Value; SLICES] =
                std::array::from_fn(|slice| values[(2 * slice + 1) * values.len() / (2 * SLICES)]);
            let mut slices = Slices::default();
            for run in middles.chunk_by(|a, b| a == b) {
                match run[0].level() {
                    None => slices.heights.push((run[0].height(), run.len() as u8)),
                    Some(level) => slices.levels.push((level as u32, run.len() as u8)),
                }
            }
            slices
        };
        let features = (0..ranked[0].1.len()).into_par_iter().map(slices).collect();
        Self { predictions: [ranked[0].0, ranked[ranked.len() - 1].0], features }
    }

    /// A feature's distinct values, each with its number of slices.
    pub(crate) fn values(&self, feature: usize) -> impl Iterator<Item = (Value, usize)> {
        let Slices { heights, levels } = &self.features[feature];
        let heights = heights.iter().map(|&(height, slices)| (Value::from_height(height), slices.into()));
        heights.chain(levels.iter().map(|&(level, slices)| (Value::from_level(level as usize), slices.into())))
    }

    /// A feature's value in each slice.
    pub(crate) fn slices(&self, feature: usize) -> impl Iterator<Item = Value> {
        self.values(feature).flat_map(|(value, slices)| std::iter::repeat_n(value, slices))
    }

    /// One of so many `draws` of these features, which together cover the combinations of their slices evenly.
    pub(crate) fn lattice_point(
        &self,
        features: impl Iterator<Item = usize>,
        draw: usize,
        draws: usize,
    ) -> impl Iterator<Item = (usize, Value)> {
        let places = std::iter::successors(Some(draw), move |place| Some((place * LATTICE + 1) % draws));
        features.zip(places).map(move |(feature, place)| {
            let slice = (2 * place + 1) * SLICES / (2 * draws);
            (feature, self.slices(feature).nth(slice).expect("a cohort has every slice"))
        })
    }

    /// The share of the slices in which a feature has this value.
    pub(crate) fn share(&self, feature: usize, value: Value) -> f64 {
        self.slices(feature).filter(|&other| other == value).count() as f64 / SLICES as f64
    }

    pub(crate) fn typical_row(&self) -> Vec<Value> {
        (0..self.features.len()).map(|feature| self.typical(feature)).collect()
    }

    /// The median of a feature's quantities, or its commonest value where it has none.
    pub(crate) fn typical(&self, feature: usize) -> Value {
        let quantities: Vec<Value> = self.slices(feature).filter(|value| value.is_quantity()).collect();
        let commonest =
            || self.values(feature).max_by_key(|&(_, slices)| slices).map_or(Value::MISSING, |(value, _)| value);
        quantities.get(quantities.len() / 2).copied().unwrap_or_else(commonest)
    }
}
