//! What a user should hear of a fit, although it succeeded.

use std::fmt;

use monobound_support::words::{self, count, list};

use super::Contradiction;
use super::residuals::Residuals;
use crate::data::Batch;
use crate::encode::Target;
use crate::family::Family;
use crate::resample::wild_rows;
use crate::{Model, Progress, Result};

/// Resampling fewer groups than this understates the error.
const FEW_GROUPS: usize = 30;
/// Copies are mentioned from this share of the rows.
const NOTABLE_COPIES: f64 = 0.05;
/// A champion's average is mentioned when it misses by this share of the outcomes' mean or spread, and by so many
/// standard errors.
const NOTABLE_GAP: f64 = 0.1;
const CLEAR: f64 = 3.0;
/// Wild values that are listed one by one.
const SHOWN: usize = 5;

/// Something in the data that the spec may not have meant. It displays as a sentence or two, with a remedy.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Warning {
    /// The data go against a declared direction, or the order of a list.
    Contradiction(Contradiction),
    /// A few values of a regression's target lie far from all the others.
    WildTarget {
        /// The target's name.
        target: String,
        /// Each one's row in the batch, from 0, and its value.
        values: Vec<(usize, f64)>,
    },
    /// A target that is never negative gets negative predictions.
    NegativePredictions {
        /// The target's name.
        target: String,
        /// How many rows get one.
        rows: usize,
        /// A family under which none would.
        family: Family,
    },
    /// A champion's predictions are clearly too high or too low overall.
    Miscalibrated {
        /// Their average.
        predicted: f64,
        /// That of the outcomes.
        actual: f64,
    },
    /// Rows are copies of others, and add no evidence.
    Copies {
        /// How many, not counting the originals.
        rows: usize,
    },
    /// There are too few groups to resample.
    FewGroups {
        /// How many there are.
        groups: usize,
    },
}

impl Model {
    /// All that there is to say of this model's training data, the [`contradictions`](Self::contradictions) included.
    ///
    /// # Errors
    /// Those of `contradictions`.
    pub fn warnings(&self, batch: &Batch<'_>, progress: &dyn Progress) -> Result<Vec<Warning>> {
        let (name, mut warnings) = (&self.spec().declared().target, Vec::new());
        let target = Target::read(self.spec(), batch, self.training().labels.as_ref())?;
        let values =
            Vec::from_iter(wild_rows(&target).into_iter().map(|row| (row, target.values[row] * target.exposure(row))));
        if !values.is_empty() {
            warnings.push(Warning::WildTarget { target: name.clone(), values });
        }

        let residuals = Residuals::new(self, batch, target)?;
        let rows = residuals.means.iter().filter(|&&mean| mean < 0.0).count();
        if let Some(family) = (rows > 0).then(|| residuals.target.log_link_family()).flatten() {
            warnings.push(Warning::NegativePredictions { target: name.clone(), rows, family });
        }
        warnings.extend(self.champion().and_then(|_| residuals.miscalibration()));
        let (rows, units) = (residuals.rows.len(), residuals.resampler.unit_count());
        match residuals.target.groups {
            Some(_) if units < FEW_GROUPS => warnings.push(Warning::FewGroups { groups: units }),
            None if (rows - units) as f64 >= NOTABLE_COPIES * rows as f64 => {
                warnings.push(Warning::Copies { rows: rows - units });
            }
            _ => {}
        }
        warnings.extend(residuals.contradictions(progress)?.into_iter().map(Warning::Contradiction));
        Ok(warnings)
    }
}

impl Residuals<'_> {
    fn miscalibration(&self) -> Option<Warning> {
        let Self { target, means, resampler, .. } = self;
        let average = |of: &dyn Fn(usize) -> f64| target.average_without(&[], of);
        let (predicted, actual) = (average(&|row| means[row]), average(&|row| target.values[row]));
        let [gap, total] = [predicted - actual, target.weights.iter().sum()];
        let residual = |row: usize| target.weights[row] / total * (means[row] - target.values[row] - gap);
        let is_clear = gap * gap > CLEAR * CLEAR * resampler.moments_of_sum(residual)[0];
        let is_notable = gap.abs() > NOTABLE_GAP * actual.abs().min(target.moments().1.sqrt());
        (is_clear && is_notable).then_some(Warning::Miscalibrated { predicted, actual })
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Contradiction(contradiction) => contradiction.fmt(formatter),
            Self::WildTarget { target, values } => {
                let shown = values
                    .iter()
                    .take(SHOWN)
                    .map(|(row, value)| format!("{} in row {}", words::digits(*value, 6), row + 1));
                let more = (values.len() > SHOWN).then(|| format!("as wild in {} more", values.len() - SHOWN));
                write!(
                    formatter,
                    "{target:?} is {}, far from all its other values. The intervals allow both for an error and for a \
                     true value, which makes them wide. Correct an error, or cap a true value.",
                    list(shown.chain(more))
                )
            }
            Self::NegativePredictions { target, rows, family } => write!(
                formatter,
                "{target:?} is never negative, but it gets a negative prediction in {}. With family = {:?}, effects multiply and \
                 every prediction is positive.",
                words::rows(*rows),
                family.name()
            ),
            Self::Miscalibrated { predicted, actual } => write!(
                formatter,
                "the champion predicts {} on average, where the outcomes average {}. Class weights or a starting score \
                 would do that. The intervals follow the outcomes, so many rows will be referred; refit it without those.",
                words::digits(*predicted, 3),
                words::digits(*actual, 3)
            ),
            Self::Copies { rows } => write!(
                formatter,
                "copies of other rows make up {} of the data, more than chance explains. They keep their weight, but \
                 add no evidence. If they are distinct cases, add a `count` column of ones; if they are oversampled, \
                 set `base_rate`.",
                words::rows(*rows)
            ),
            Self::FewGroups { groups } => write!(
                formatter,
                "the number of groups is {}, and with fewer than {FEW_GROUPS} the intervals may be too narrow. A \
                 column with so few values may be better as a categorical feature.",
                count(*groups)
            ),
        }
    }
}
