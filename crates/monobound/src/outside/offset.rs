//! How a learner is trained under an offset.

use crate::encode::{Sample, Target};
use crate::family::{Family, Link};

/// What to train a learner on, so that its predictions with the [`intercept`](Self::intercept) and the offset added are
/// those of a fit under the offset. Only the logit link needs the learner to know of offsets.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Responses {
    /// Each row's target: less the offset, or under a log link over its exponential.
    pub values: Vec<f64>,
    /// What to multiply each row's weight by, so that the family's deviance stays as it was.
    pub factors: Vec<f64>,
    /// Under the logit link, the log odds that each row starts from.
    pub starts: Option<Vec<f64>>,
    /// What the learner's predictions lack beside the offset, on the scale of the link.
    pub intercept: f64,
}

impl Responses {
    /// Without an offset, these are just the sample's outcomes.
    pub fn new(Sample { target, .. }: &Sample, family: Family) -> Self {
        let (Target { values, base_rate, .. }, centre) = (target, target.mean_offset());
        let mut own = Self { values: values.clone(), factors: vec![1.0; values.len()], starts: None, intercept: 0.0 };
        let Some(offsets) = &target.offsets else { return own };
        match family.link_kind() {
            Link::Identity => own.values.iter_mut().zip(offsets).for_each(|(value, offset)| *value -= offset),
            Link::Log => {
                for ((value, factor), offset) in own.values.iter_mut().zip(&mut own.factors).zip(offsets) {
                    let multiple = libm::exp(offset - centre);
                    (*value, *factor) = (*value / multiple, multiple * multiple / family.variance(multiple));
                }
                own.intercept = -centre;
            }
            Link::Logit => {
                // A booster that is given starts fits no intercept of its own.
                own.intercept = family.link(base_rate.unwrap_or(target.moments().0)) - centre;
                own.starts = Some(offsets.iter().map(|offset| offset + own.intercept).collect());
            }
        }
        own
    }
}
