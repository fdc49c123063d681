//! Where the data clearly contradict a declared direction.
//!
//! A constrained fit goes flat where the data would take it the wrong way, and leaves the difference in its residuals.
//! One unconstrained Newton step from the fit, over all features at once, shows what each curve would do if it were
//! set free with the others held fixed. A curve is reported when it then goes the wrong way by an amount that matters,
//! and by more than chance allows.

mod basis;
mod judge;
mod release;

use std::fmt;

use serde::Serialize;

use crate::data::Batch;
use crate::encode::{Decoded, Target, Value};
use crate::ensemble::Ensemble;
use crate::spec::{Shape, Task};
use crate::{Model, Progress, Result};
use basis::Basis;
use judge::{Fall, Judge};
use monobound_support::words::{digits, rounded};
use release::Release;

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
    /// The strength of the evidence against the direction, in standard errors.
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
    /// [`Error::Data`](crate::Error::Data) when the batch does not suit the spec, and
    /// [`Error::Cancelled`](crate::Error::Cancelled) when `progress` asks to stop.
    pub fn contradictions(&self, batch: &Batch<'_>, progress: &dyn Progress) -> Result<Vec<Contradiction>> {
        if self.spec().groups().is_empty() {
            return Ok(Vec::new());
        }
        let mut target = Target::read(self.spec(), batch, self.training().labels.as_ref())?;
        let mut rows = self.encoder().read(batch)?.encode();
        target.drop_weightless_rows(&mut rows);
        let basis = Basis::new(self.encoder(), &rows);
        let Some(release) = Release::new(self, &basis, &rows, &target, progress)? else { return Ok(Vec::new()) };
        let judge = Judge { model: self, basis: &basis, release: &release, rows: &rows };
        Ok(judge.falls().into_iter().map(|fall| self.contradiction(fall)).collect())
    }

    fn contradiction(&self, Fall { feature, heights, size, z }: Fall) -> Contradiction {
        let declared = &self.spec().features()[feature];
        let mut between = heights.map(|height| match self.encoder().decode(feature, Value::from_height(height)) {
            Decoded::Number(number) => digits(number, 4),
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
        let change = -declared.sign() * size * unit;
        let (feature, shape, task) = (declared.name.clone(), declared.shape, self.spec().task());
        Contradiction { feature, shape, between, change, z, subject, task }
    }
}

impl fmt::Display for Contradiction {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { feature, shape, between: [from, to], change, z, subject, task } = self;
        let movement = if *change < 0.0 { "fall" } else { "rise" };
        let (ending, unit) = if *task == Task::Classification { ("", " in log odds") } else { ("s", "") };
        let size = digits(rounded(change.abs(), 2), 2);
        write!(
            formatter,
            "the data contradict {feature:?} being {shape}: as it goes from {from} to {to}, all else equal, {subject} \
             {movement}{ending} by about {size}{unit} (z = {z:.1}). The model obeys the spec all the same. Check \
             the direction, limit it with `within`, or make the feature free."
        )
    }
}
