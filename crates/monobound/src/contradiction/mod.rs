//! Where the data clearly contradict a declared direction.
//!
//! A constrained fit goes flat where the data would take it the wrong way, and leaves the difference in its residuals.
//! One unconstrained Newton step from the fit, over all features at once, shows what each curve would do if it were
//! set free with the others held fixed. A curve is reported when it then goes the wrong way by an amount that matters,
//! and by more than chance allows.

mod basis;
mod release;

use std::fmt;

use serde::Serialize;

use crate::data::Batch;
use crate::digits::short;
use crate::encode::{Decoded, Rows, Target, Value};
use crate::search::Ensemble;
use crate::spec::{Shape, Task};
use crate::{Model, Result};
use basis::Basis;
use release::Release;

/// A bound on the chance of any report when every declared direction is true.
const FALSE_ALARMS: f64 = 0.01;
/// Rows over which the model's own effect of a feature is averaged.
const BACKGROUND: usize = 64;

/// A stretch of a feature's range over which the data go against its declared direction. It displays as a warning.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Contradiction {
    /// The feature's name.
    pub feature: String,
    /// What the spec declares.
    pub shape: Shape,
    /// The smaller and the larger value between which the evidence is strongest, as the user would write them.
    pub between: [String; 2],
    /// The estimated change from the smaller to the larger, all else equal: in log odds, or in the target's units.
    pub change: f64,
    /// The size of that change in standard errors.
    pub z: f64,
    /// What changes, as a phrase.
    #[serde(skip)]
    subject: String,
    #[serde(skip)]
    task: Task,
}

impl Model {
    /// The declared directions that this data clearly contradicts, given the other features. The model obeys them all
    /// the same. `batch` is the training data, or other rows with their targets.
    ///
    /// # Errors
    /// [`Error::Data`](crate::Error::Data) when the batch does not suit the spec.
    pub fn contradictions(&self, batch: &Batch<'_>) -> Result<Vec<Contradiction>> {
        if self.spec().groups().is_empty() {
            return Ok(Vec::new());
        }
        let mut target = Target::read(self.spec(), batch, self.training().labels.as_ref())?;
        let mut rows = self.encoder().read(batch)?.encode();
        target.drop_weightless_rows(&mut rows);
        let basis = Basis::new(self.encoder(), &rows);
        let Some(release) = Release::new(self, &basis, &rows, &target)? else { return Ok(Vec::new()) };
        let monotone = || (0..self.spec().features().len()).filter(|&at| self.spec().features()[at].is_monotone());
        // Every pair of knots is a test, and a normal tail beyond z holds less than exp(−z²/2)/2.
        let tests: usize = monotone().map(|feature| basis.pairs(feature).count()).sum();
        let clear = (2.0 * (tests.max(1) as f64 / (2.0 * FALSE_ALARMS)).ln()).sqrt();
        Ok(monotone().filter_map(|feature| self.contradiction(feature, &basis, &release, &rows, clear)).collect())
    }

    fn contradiction(
        &self,
        feature: usize,
        basis: &Basis<'_>,
        release: &Release<'_>,
        rows: &Rows,
        clear: f64,
    ) -> Option<Contradiction> {
        let (task, knots) = (self.spec().task(), basis.knots(feature));
        let unknowns = |pair: [usize; 2]| pair.map(|knot| basis.unknown(feature, knot));
        // The model's own rise only takes away from a fall, so most features are cleared without it.
        let is_suspect = |pair: &[usize; 2]| release.fall(unknowns(*pair)) > clear * release.error(unknowns(*pair));
        basis.pairs(feature).find(is_suspect)?;
        let own = self.average_sums(feature, knots, rows);
        let fall = |pair: [usize; 2]| release.fall(unknowns(pair)) - (own[pair[1]] - own[pair[0]]);
        // With millions of rows any wrinkle is significant. These are a tenth of the odds, or a twentieth of the
        // target's standard deviation.
        let matters = if task == Task::Classification { 0.1 } else { 0.05 };
        let tested = basis.pairs(feature).filter(|&pair| fall(pair) > matters);
        let mut tested: Vec<_> = tested.map(|pair| (fall(pair) / release.error(unknowns(pair)), pair)).collect();
        tested.retain(|(z, _)| *z > clear);
        tested.sort_by(|a, b| b.0.total_cmp(&a.0));
        let robust =
            tested.into_iter().map(|(z, pair)| (z.min(fall(pair) / release.robust_error(unknowns(pair))), pair));
        let (z, pair) = robust.take(4).find(|(z, _)| *z > clear)?;

        let declared = &self.spec().features()[feature];
        let mut between = pair.map(|knot| match self.encoder().decode(feature, Value::from_height(knots[knot])) {
            Decoded::Number(number) => short(number),
            grade => format!("{:?}", grade.to_string()),
        });
        if declared.shape == Shape::Decreasing {
            between.reverse();
        }
        let target = &self.spec().declared().target;
        let (subject, unit) = match &self.training().labels {
            Some([_, event]) => (format!("the odds that {target} is {event}"), 1.0),
            None => (format!("the expected {target}"), self.training().target_variance.sqrt()),
        };
        let change = -declared.sign() * fall(pair) * unit;
        Some(Contradiction { feature: declared.name.clone(), shape: declared.shape, between, change, z, subject, task })
    }

    /// The members' mean sum of the terms that read a feature, with the feature at each of these heights in some rows.
    fn average_sums(&self, feature: usize, heights: &[f64], rows: &Rows) -> Vec<f64> {
        let terms = || (0..self.terms().len()).filter(|&term| self.terms()[term].features().any(|at| at == feature));
        let at_height = |&height: &f64| {
            let mut points = Rows::new(self.spec().features().len());
            for row in rows.iter().step_by(rows.len().div_ceil(BACKGROUND)) {
                points.push(row)[feature] = Value::from_height(height);
            }
            let total: f64 = self.member_sums(terms(), &points).iter().flat_map(|sums| sums.0).map(f64::from).sum();
            total / (points.len() * self.members()) as f64
        };
        heights.iter().map(at_height).collect()
    }
}

impl fmt::Display for Contradiction {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { feature, shape, between: [from, to], change, z, subject, task } = self;
        let movement = match (task, *change < 0.0) {
            (Task::Classification, true) => "fall",
            (Task::Classification, false) => "rise",
            (Task::Regression, true) => "falls",
            (Task::Regression, false) => "rises",
        };
        let (size, unit) = (
            short(format!("{:.1e}", change.abs()).parse().unwrap_or(*change)),
            match task {
                Task::Classification => " in log odds",
                Task::Regression => "",
            },
        );
        write!(
            formatter,
            "the data contradict {feature:?} being {shape}: as it goes from {from} to {to}, all else equal, {subject} \
             {movement} (by about {size}{unit}, or {z:.1} standard errors). The model obeys the spec all the same. Check \
             the direction, limit it with `within`, or make the feature free."
        )
    }
}
