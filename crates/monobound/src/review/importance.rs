//! Shapley values over a table, as each feature's global importance.

use std::fmt;

use monobound_support::words::{self, Table, percent, short};
use monobound_support::{mean_and_error, sample};
use rayon::prelude::*;
use serde::Serialize;

use super::{Attribution, Contribution, Shapley, require_rows};
use crate::encode::Source;
use crate::progress::Meter;
use crate::{Progress, Result};

/// The points scored for each row of a table, unless the options say otherwise.
const POINTS: usize = 2048;
/// Importance is an average over at most this many rows.
const ROWS: usize = 1000;

/// The mean absolute Shapley value of each feature. Its `Display` is a table, the most important first.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Importance<'a> {
    /// The rows of the table.
    pub rows: usize,
    /// How many of them the average is over.
    pub sampled_rows: usize,
    /// Whether each of those rows' values is exact. Sampled ones raise an average of absolute values a little.
    pub exact: bool,
    /// In the spec's order. The errors cover the sampling of both rows and orders.
    pub features: Vec<Contribution<'a>>,
}

impl<'a> Shapley<'a> {
    /// Global importance, over a seeded sample of a thousand rows when the table has more.
    ///
    /// # Errors
    /// [`Error::Data`](crate::Error::Data) when there are no rows, [`Error::Cancelled`](crate::Error::Cancelled) when
    /// `progress` asks to stop, and those of the ensemble.
    pub fn importance(&self, source: &Source<'_>, progress: &dyn Progress) -> Result<Importance<'a>> {
        let rows = require_rows(source.rows())?;
        let sampled = self.attribute_rows(source, &sample(rows, ROWS, self.options.seed), progress)?;
        let (count, unsampled) = (sampled.len() as f64, 1.0 - sampled.len() as f64 / rows as f64);
        let mut features = self.blank();
        for (position, feature) in features.iter_mut().enumerate() {
            let average = |of: fn(&Contribution<'_>) -> [f64; 2]| {
                let parts = sampled.iter().map(|row| of(&row.features[position]));
                let (mean, between_rows) = mean_and_error(parts.clone().map(|[value, _]| value.abs()));
                let within_rows = parts.map(|[_, error]| (error / count).powi(2)).sum::<f64>();
                (mean, (unsampled * between_rows.powi(2) + (1.0 - unsampled) * within_rows).sqrt())
            };
            (feature.mean, feature.mean_error) = average(|part| [part.mean, part.mean_error]);
            (feature.variance, feature.variance_error) = average(|part| [part.variance, part.variance_error]);
        }
        Ok(Importance { rows, sampled_rows: sampled.len(), exact: sampled.iter().all(|row| row.exact), features })
    }

    fn attribute_rows(
        &self,
        source: &Source<'_>,
        rows: &[usize],
        progress: &dyn Progress,
    ) -> Result<Vec<Attribution<'a>>> {
        let (meter, points) = (Meter::new(progress, rows.len()), self.options.points.unwrap_or(POINTS));
        let attribute = |&row: &usize| {
            meter.advance(1)?;
            self.attribute_within(source.encode_row(row).row(0), points)
        };
        rows.par_iter().map(attribute).collect()
    }
}

impl Importance<'_> {
    /// A sentence on how the figures were reached.
    pub fn basis(&self) -> String {
        let rows = match self.sampled_rows == self.rows {
            true => format!("all {}", words::rows(self.rows)),
            false => {
                format!("a seeded sample of {} of the {}", words::count(self.sampled_rows), words::rows(self.rows))
            }
        };
        let each = if self.exact { "exact" } else { "estimated from sampled orders of the features" };
        format!("Mean absolute Shapley values over {rows}; each row's values are {each}.")
    }
}

impl fmt::Display for Importance<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut features: Vec<_> = self.features.iter().collect();
        features.sort_by(|a, b| b.mean.total_cmp(&a.mean));
        let total = |of: fn(&Contribution<'_>) -> f64| self.features.iter().map(of).sum::<f64>().max(f64::MIN_POSITIVE);
        let (means, variances) = (total(|part| part.mean), total(|part| part.variance));
        let cells = |part: &Contribution<'_>| {
            [
                part.feature.to_owned(),
                part.baseline.to_digits(4),
                short(part.mean),
                words::digits(part.mean_error, 1),
                percent(part.mean / means),
                short(part.variance),
                words::digits(part.variance_error, 1),
                percent(part.variance / variances),
            ]
        };
        let header = ["feature", "baseline", "prediction", "std. error", "share", "variance", "std. error", "share"];
        write!(formatter, "{}\n{}", self.basis(), Table::new(header, features.into_iter().map(cells)))
    }
}
