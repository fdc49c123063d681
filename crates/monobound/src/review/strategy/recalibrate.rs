//! Recalibration in the large: the one shift at which a model predicts the total of some outcomes.

use crate::encode::{Distribution, Rows};
use crate::ensemble::{Ensemble, Measure, Policy};
use crate::family::{Family, Link};
use crate::model::Recalibration;
use crate::review::evidence::{Case, Evidence, average};
use crate::{Error, Model, Result};

/// Each round leaves a small part of the last one's error. Only an average of probabilities needs more than one.
const ROUNDS: usize = 8;

impl Model {
    /// The model whose mean prediction for these rows is their mean outcome. Its policy loses any promise.
    pub(super) fn recalibrated(&self, rows: &Rows, evidence: &Evidence) -> Result<Self> {
        let (family, all) = (self.spec().family(), Vec::from_iter(0..rows.len()));
        let (from, mut model, mut shift) = (self.fingerprint(), self.clone(), 0.0);
        for _ in 0..ROUNDS {
            let means = model.means(rows)?;
            let cases = evidence.cases(&all, |row| Some(means[row]));
            let step = balancing_shift(family, &cases)?;
            shift += step;
            model = self.shifted(Recalibration { from: from.clone(), shift, rows: cases.len() })?;
            if family.link_kind() != Link::Logit || step.abs() < 1e-6 {
                break;
            }
        }
        // The variance of a prediction grows with its level, and ε must follow or it would flag other rows.
        let [before, after] = [self, &model].map(|model| usual_variance(model, rows));
        let policy = Policy::of(self).with_variances_scaled(after? / before?);
        model.with_policy(policy)
    }
}

/// The variance at the rank where a fitted ε lies. Rows that training does not cover are unsure under any ε, and a few
/// of them would sway it.
fn usual_variance(model: &Model, rows: &Rows) -> Result<f64> {
    let mut scores = Vec::new();
    model.score(rows, Measure::Variance, &mut scores)?;
    let covered = scores.iter().zip(rows).filter(|(_, row)| model.encoder().unsupported(row).is_none());
    let variances = Distribution::new(covered.map(|(score, _)| score.variance));
    Ok(variances.quantile(1.0 - Policy::UNSURE_SHARE).unwrap_or(0.0).max(f64::MIN_POSITIVE))
}

fn balancing_shift(family: Family, cases: &[Case]) -> Result<f64> {
    let observed = average(cases, |case| case.outcome);
    let mean_at = |shift: f64| average(cases, |case| family.shifted(case.predicted, shift));
    let shift = family.link(observed) - family.link(mean_at(0.0));
    if !shift.is_finite() {
        return Err(Error::in_table(format!("every outcome is {observed}, which sets no level; give more rows")));
    }
    if family.link_kind() != Link::Logit {
        return Ok(shift);
    }
    // Bisection, from log odds beyond which a probability is 0 or 1.
    let [low, high] = (0..48).fold([-40.0, 40.0], |[low, high]: [f64; 2], _| {
        let middle = low.midpoint(high);
        if mean_at(middle) < observed { [middle, high] } else { [low, middle] }
    });
    Ok(low.midpoint(high))
}
