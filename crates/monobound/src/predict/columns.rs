//! Predictions as the columns that every interface returns.

use indexmap::IndexSet;

use super::{Decision, Prediction, Predictions, reason};
use crate::data::{NO_LABEL, Series};
use crate::ensemble::Thresholds;
use crate::order::Side;
use crate::search::Bound;

/// Which optional columns to add.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct ColumnOptions {
    /// Each witness's value of each monotone feature.
    pub witness: bool,
    /// Each side's iterations and evaluations.
    pub stats: bool,
}

impl Predictions<'_> {
    /// The named columns, with one entry for each row.
    pub fn columns(&self, options: ColumnOptions) -> Vec<(String, Series)> {
        let numbers = |of: &dyn Fn(Prediction<'_>) -> f64| Series::Numbers(self.iter().map(of).collect());
        let flags = |of: &dyn Fn(Prediction<'_>) -> bool| Series::Flags(self.iter().map(of).collect());
        let mut columns = vec![
            ("mean".to_owned(), Series::Numbers(self.iter().map(|row| row.score.mean).collect())),
            ("variance".to_owned(), Series::Numbers(self.iter().map(|row| row.score.variance).collect())),
            ("confident".to_owned(), Series::Flags(self.iter().map(|row| row.is_confident()).collect())),
        ];
        let sides = if self.options.no_bounds { &[] } else { Side::ALL };
        columns
            .extend(sides.iter().map(|&side| (side.to_string(), numbers(&|row| row.bound(side).unwrap_or(f64::NAN)))));
        columns.extend(sides.iter().map(|&side| (format!("{side}_exact"), flags(&|row| row.is_exact(side)))));
        if let Some(decider) = self.decider() {
            let codes = self.iter().map(|row| row.decided_by(&decider) as u32).collect();
            let is_used = |&&decision: &&Decision| {
                decision != Decision::Between || matches!(self.policy.thresholds, Some(Thresholds::Two(..)))
            };
            let labels = Decision::ALL.iter().filter(is_used).map(Decision::to_string).collect();
            columns.push(("decision".to_owned(), Series::Text { codes, labels }));
        }
        columns.push(("reason".to_owned(), self.reasons()));
        for &side in sides.iter().filter(|_| options.witness) {
            let encoder = self.ensemble.encoder();
            for (position, _) in encoder.spec().features().iter().enumerate().filter(|(_, own)| own.is_monotone()) {
                let values = self.iter().map(|row| Some(row.search(side)?.witness.as_ref()?.values[position]));
                columns.extend(encoder.witness_columns(&self.source, side, position, values));
            }
        }
        for &side in sides.iter().filter(|_| options.stats) {
            let counts =
                |of: fn(&Bound) -> u64| Series::Counts(self.iter().map(|row| row.search(side).map_or(0, of)).collect());
            columns.push((format!("{side}_iterations"), counts(|search| search.iterations)));
            columns.push((format!("{side}_evaluations"), counts(|search| search.evaluations)));
        }
        columns
    }

    fn reasons(&self) -> Series {
        let (decider, mut causes) = (self.decider(), IndexSet::<_, foldhash::fast::FixedState>::default());
        let code = |row: Prediction<'_>| match (
            row.doubt,
            decider.filter(|_| row.words_referrals()).and_then(|decider| row.referral(&decider)),
        ) {
            (None, None) => NO_LABEL,
            cause => causes.insert_full(cause).0 as u32,
        };
        let codes = self.iter().map(code).collect();
        let text = |(doubt, referral)| reason(self.ensemble.encoder(), doubt, referral).unwrap_or_default();
        Series::Text { codes, labels: causes.into_iter().map(text).collect() }
    }
}
