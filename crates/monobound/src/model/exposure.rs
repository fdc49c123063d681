//! How much of the training data's exposure lies in each cell of each term, which a rate table shows.

use rayon::prelude::*;

use super::term::for_each_tap;
use super::{Model, Term};
use crate::encode::Sample;

impl Model {
    /// For each term, each cell's exposure; empty unless the model was fitted under a log link.
    pub(crate) fn exposures(&self) -> &[Vec<f64>] {
        &self.exposures
    }

    /// A row between knots is shared among them as its effect is, so every term holds the whole exposure. Without an
    /// `exposure` column, each case has one unit.
    pub(crate) fn with_exposures_of(self, Sample { rows, target }: &Sample) -> Self {
        let of_term = |term: &Term| {
            let mut cells = vec![0.0; term.central.len() + 1];
            for (row, values) in rows.iter().enumerate() {
                for_each_tap(&term.axes, values, |tap| {
                    for (cell, weight) in cells[tap.cell as usize..].iter_mut().zip(tap.weights) {
                        *cell += f64::from(weight) * target.count(row) * target.exposure(row);
                    }
                });
            }
            cells.pop();
            cells
        };
        Self { exposures: self.terms.par_iter().map(of_term).collect(), ..self }
    }

    pub(super) fn with_exposures(self, exposures: Vec<Vec<f64>>) -> Result<Self, &'static str> {
        let fit = exposures.iter().map(Vec::len).eq(self.terms.iter().map(|term| term.central.len()));
        if fit || exposures.is_empty() {
            Ok(Self { exposures, ..self })
        } else {
            Err("its exposures do not fit its terms")
        }
    }
}
