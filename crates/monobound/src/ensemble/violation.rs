//! Two rows that an ensemble without a certificate puts in the wrong order.

use monobound_support::words;

use super::Ensemble;
use crate::data::Series;
use crate::encode::{Encoder, Rows, Value};
use crate::order::Side;
use crate::spec::Feature;
use crate::{Error, Result};

/// A difference of less than this share of a prediction's size is rounding: many models work in single precision.
const ROUNDING: f64 = 1e-6;

/// Two rows that a model orders against its spec.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{description}")]
#[non_exhaustive]
pub struct Violation {
    /// Each feature's two values. The spec puts the first row no higher than the second.
    pub rows: Vec<Series>,
    /// The predictions for the two, of which the first is the higher.
    pub predictions: [f64; 2],
    /// The member that made them; `None` for the mean, or a champion.
    pub member: Option<usize>,
    description: String,
}

impl dyn Ensemble + '_ {
    /// Refuses a witness whose mean passes that of its row. Each comes with its mean.
    pub(crate) fn check_witness(&self, side: Side, witness: (&[Value], f64), row: (&[Value], f64)) -> Result<()> {
        let (under, over) = if side == Side::Lower { (witness, row) } else { (row, witness) };
        if self.certified().is_some() || !self.exceeds(under.1, over.1) {
            return Ok(());
        }
        let heading = "the members' mean is not monotone as declared.".into();
        Err(Violation::error(self.encoder(), heading, [under.0, over.0], [under.1, over.1], None))
    }

    pub(crate) fn exceeds(&self, high: f64, low: f64) -> bool {
        high - low > ROUNDING * self.scale().max(high.abs())
    }
}

impl Violation {
    pub(crate) fn error(
        encoder: &Encoder,
        heading: String,
        pair: [&[Value]; 2],
        predictions: [f64; 2],
        member: Option<usize>,
    ) -> Error {
        let line = |(at, feature): (usize, &Feature)| {
            let [first, second] = pair.map(|point| encoder.decode(at, point[at]).to_string());
            [feature.name.clone(), first, second]
        };
        let [high, low] = predictions;
        let last = ["prediction".into(), words::apart(high, Some(low)), words::apart(low, Some(high))];
        let lines = encoder.spec().declared_features().iter().enumerate().map(line).chain([last]);
        let description = format!(
            "{heading} The first row below must not be predicted above the second, but it is:\n{}\n\
             Train the model under that constraint, or do not declare it.",
            words::Table::new(["", "first", "second"], lines).to_string().trim_end(),
        );
        let rows = encoder.columns(&Rows::gather(pair[0].len(), pair));
        Error::Ensemble(Box::new(Self { rows, predictions, member, description }))
    }
}
