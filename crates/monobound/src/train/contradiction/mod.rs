//! Where the data clearly contradict a declared direction, or the order of a list.
//!
//! A constrained fit goes flat where the data would take it the wrong way, and leaves the difference in its residuals.
//! One unconstrained Newton step from the fit, over all features at once, shows what each curve would do if it were
//! set free with the others held fixed. A curve is reported when it then goes the wrong way by an amount that matters,
//! and by more than chance allows.

mod significance;

use std::fmt;

use serde::Serialize;

use super::residuals::Residuals;
use super::unconstrained::Curves;
use crate::data::Batch;
use crate::encode::{Decoded, Target, Value};
use crate::ensemble::{Additive, Ensemble};
use crate::family::Link;
use crate::progress::Meter;
use crate::spec::Shape;
use crate::{Model, Progress, Result};
use monobound_support::words::{digits, rounded};
use significance::{DirectionTests, Fall};

/// A stretch of a feature's range over which the data go against its declared direction, or its place in a list. It
/// displays as a warning.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Contradiction {
    /// The feature's name.
    pub feature: String,
    /// What the spec declares.
    pub shape: Shape,
    /// The feature that a list puts below it, when that is what the data contradict. The two then exchange the values
    /// `between`: that one goes from the larger to the smaller.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outranked: Option<String>,
    /// The smaller and the larger value between which the evidence is strongest, as the user would write them.
    pub between: [String; 2],
    /// The estimated change from the smaller to the larger, all else equal, on the scale of the link.
    pub change: f64,
    /// The strength of the evidence against the direction, in standard errors.
    pub z: f64,
    /// Whether the change is only for some values of the other features.
    pub is_partial: bool,
    /// What changes, as a phrase.
    #[serde(skip)]
    subject: String,
    #[serde(skip)]
    link: Link,
}

impl Model {
    /// The declared directions and lists that this data clearly contradicts, given the other features. The model obeys
    /// them all the same. `batch` is the training data, or other rows with their targets.
    ///
    /// # Errors
    /// [`Error::Data`](crate::Error::Data) when the batch does not suit the spec, and
    /// [`Error::Cancelled`](crate::Error::Cancelled) when `progress` asks to stop.
    pub fn contradictions(&self, batch: &Batch<'_>, progress: &dyn Progress) -> Result<Vec<Contradiction>> {
        let target = Target::read(self.spec(), batch, self.training().labels.as_ref())?;
        Residuals::new(self, batch, target)?.contradictions(progress)
    }

    fn contradiction(&self, Fall { feature, outranked, heights, size, is_partial, z }: Fall) -> Contradiction {
        let declared = &self.spec().features()[feature];
        let mut between = heights.map(|height| match self.encoder().decode(feature, Value::from_height(height)) {
            Decoded::Number(number) => digits(number, 4),
            grade => format!("{:?}", grade.to_string()),
        });
        if declared.shape == Shape::Decreasing {
            between.reverse();
        }
        let target = &self.spec().declared().target;
        let subject = match &self.training().labels {
            Some([_, event]) => format!("the log odds that {target} is {event}"),
            None => format!("the expected {target}"),
        };
        let change = -declared.sign() * size * self.output().link_unit();
        let (feature, shape, link) = (declared.name.clone(), declared.shape, self.spec().family().link_kind());
        let outranked = outranked.map(|less| self.spec().features()[less].name.clone());
        Contradiction { feature, shape, outranked, between, change, z, is_partial, subject, link }
    }
}

impl Residuals<'_> {
    pub(super) fn contradictions(&self, progress: &dyn Progress) -> Result<Vec<Contradiction>> {
        let Self { model, rows, .. } = self;
        if model.spec().groups().is_empty() {
            return Ok(Vec::new());
        }
        let meter = Meter::new(progress, 2);
        let (curves, at) = rayon::join(|| Curves::new(model.encoder(), rows), || self.expand());
        let at = at?;
        meter.advance(1)?;
        let Some(tests) = DirectionTests::new(self, &curves, &at, |_| true) else { return Ok(Vec::new()) };
        meter.advance(1)?;
        // The test is of the terms alone. Trees show that those miss something, which can pass for a fall of its size.
        let least = model.boosted().map_or(0.0, |_| model.training().form_error);
        let falls = tests.falls(&meter)?.into_iter().filter(|fall| fall.size > least);
        Ok(falls.map(|fall| model.contradiction(fall)).collect())
    }
}

impl fmt::Display for Contradiction {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { feature, shape, outranked, between: [from, to], change, z, is_partial, subject, link } = self;
        let movement = if *change < 0.0 { "fall" } else { "rise" };
        let (ending, size, unit) = match link {
            Link::Logit => ("", *change, ""),
            Link::Identity => ("s", *change, ""),
            Link::Log => ("s", 100.0 * change.exp_m1(), "%"),
        };
        let size = digits(rounded(size.abs(), 2), 2);
        let (claim, beside, remedy) = match outranked {
            None => {
                (format!("being {shape}"), String::new(), "direction, limit it with `within`, or make the feature free")
            }
            Some(less) => (
                format!("outranking {less:?}"),
                format!(" and {less:?} from {to} to {from}"),
                "order of the list, or take one of the two out of it",
            ),
        };
        let rows = if *is_partial { " in some rows" } else { "" };
        write!(
            formatter,
            "the data contradict {feature:?} {claim}{rows}: as it goes from {from} to {to}{beside}, all else equal, \
             {subject} {movement}{ending} by about {size}{unit} (z = {z:.1}). The model obeys the spec all the same. \
             Check the {remedy}."
        )
    }
}
