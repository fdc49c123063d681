//! Moving a fitted model's level, which leaves every difference between rows as it was.

use std::fmt;

use monobound_support::words::{self, digits};
use serde::{Deserialize, Serialize};

use super::Model;
use crate::{Error, Result};

/// How a model's level was moved after its fit. Its `Display` is a sentence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Recalibration {
    /// The fingerprint of the model that was moved.
    pub from: String,
    /// What was added to its predictions, on the scale of the link.
    pub shift: f64,
    /// The rows whose outcomes set the level.
    pub rows: usize,
}

impl Model {
    /// The last recalibration, if there was one.
    pub fn recalibration(&self) -> Option<&Recalibration> {
        self.recalibration.as_ref()
    }

    /// The model with a constant added to the central model and every member. Its summaries of the training rows'
    /// predictions move with it, and its policy is left as it is.
    pub(crate) fn shifted(&self, recalibration: Recalibration) -> Result<Self> {
        let (mut model, family, shift) = (self.clone(), self.spec().family(), recalibration.shift);
        let intercept = model.terms.iter_mut().find(|term| term.axes.is_empty());
        let intercept = intercept.ok_or_else(|| Error::Option("the model has no intercept to move".into()))?;
        intercept.shift(shift / self.output.link_unit(), &self.output);
        intercept.certify(&self.encoder, self.output.width()).map_err(|_| {
            Error::in_table("the outcomes are too far from the predictions to recalibrate; check their units")
        })?;
        model.shift_trees(shift);
        model.cohorts.iter_mut().for_each(|cohorts| cohorts.map_predictions(|mean| family.shifted(mean, shift)));
        model.population.iter_mut().for_each(|rows| rows.prediction.map_edges(|mean| family.shifted(mean, shift)));
        Ok(Self { recalibration: Some(recalibration), ..model })
    }
}

impl fmt::Display for Recalibration {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (shift, rows) = (digits(self.shift, 3), words::rows(self.rows));
        write!(
            formatter,
            "Recalibrated to {rows}: {shift} was added, on the scale of the link, to model {}.",
            self.from
        )
    }
}
