//! Counts over any number of batches, and what they say about ε.

use std::collections::BTreeMap;
use std::fmt;

use monobound_support::words::rounded;

use super::{Decision, PredictOptions, Predictions};
use crate::encode::Doubt;
use crate::ensemble::Measure;
use crate::order::Side;
use crate::spec::Task;

/// With more than this share of the rows in doubt, ε is called too fine.
const NEARLY_ALL: f64 = 0.8;

/// How a table's rows fared. Its `Display` is a few lines in plain words.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// All rows.
    pub rows: usize,
    /// Rows that are confident.
    pub confident: usize,
    /// Unsure rows that training does not cover.
    pub unsupported: usize,
    /// Unsure rows with a witness on at least one side.
    pub bounded: usize,
    /// Unsure rows that a bound decided.
    pub decided_by_bound: usize,
    /// Decisions whose bound lies within two of its standard deviations of the threshold.
    pub close_calls: usize,
    /// Unsure rows for which a search stopped before its proof.
    pub unproven: usize,
    options: PredictOptions,
    epsilon: f64,
    task: Task,
    /// How many of the rows where the members disagree would be confident from each [`round_epsilon`] on.
    doubts: BTreeMap<i32, usize>,
}

impl Summary {
    /// Counts one more batch.
    pub fn add(&mut self, predictions: &Predictions<'_>) {
        self.options = predictions.options.clone();
        self.epsilon = predictions.epsilon;
        self.task = predictions.ensemble.encoder().spec().task();
        self.rows += predictions.len();
        for row in predictions.iter() {
            match row.doubt {
                None => self.confident += 1,
                Some(Doubt::Disagreement) => *self.doubts.entry(rung_above(row.score.uncertainty)).or_default() += 1,
                Some(_) => self.unsupported += 1,
            }
            let searches = || Side::ALL.iter().filter_map(|&side| row.search(side));
            self.bounded += usize::from(searches().any(|search| search.witness.is_some()));
            self.unproven += usize::from(searches().any(|search| !search.exact));
            let Some(threshold) = self.options.threshold else { continue };
            let side = match row.decision(threshold) {
                Decision::Above => Side::Lower,
                Decision::Below => Side::Upper,
                Decision::Refer => continue,
            };
            let witness = row.search(side).and_then(|search| search.witness.as_ref());
            let (bound, variance) = witness.map_or((row.score.mean, row.score.variance), |at| (at.mean, at.variance));
            self.decided_by_bound += usize::from(witness.is_some());
            self.close_calls += usize::from((bound - threshold).abs() < 2.0 * variance.sqrt());
        }
    }

    /// Rows that are not confident.
    pub fn unsure(&self) -> usize {
        self.rows - self.confident
    }

    /// Rows that need a person, when there is a threshold.
    pub fn referred(&self) -> usize {
        self.unsure() - self.decided_by_bound
    }

    /// Sentences on an ε that does not suit the threshold or the data, each naming one that would.
    pub fn advice(&self) -> Vec<String> {
        let mut advice = Vec::new();
        let is_probability = self.task == Task::Classification && self.options.search.measure == Measure::Variance;
        if let Some(threshold) = self.options.threshold.filter(|_| is_probability) {
            // Two standard deviations should not span more than two thirds of the way to 0 or 1.
            let suited = (threshold.min(1.0 - threshold) / 3.0).powi(2);
            if suited > 0.0 && self.epsilon > suited {
                advice.push(format!(
                    "Epsilon {} is too coarse for a threshold of {threshold}: a confident row may be off by {:.3}. \
                     An epsilon of {} would suit, or the logit-variance measure.",
                    rounded(self.epsilon, 3),
                    2.0 * self.epsilon.sqrt(),
                    round_epsilon(rung_above(suited) - 1),
                ));
            }
        }
        let disagreeing = self.unsure() - self.unsupported;
        if disagreeing as f64 > NEARLY_ALL * self.rows as f64 && self.rows >= 20 {
            let mut confident = self.confident;
            let enough = self.doubts.iter().find(|(_, rows)| {
                confident += **rows;
                2 * confident >= self.rows
            });
            let suited = enough.map_or(self.epsilon, |(&rung, _)| round_epsilon(rung));
            advice.push(format!(
                "Nearly every row is unsure: the training data cannot give the precision that epsilon {} asks for. \
                 An epsilon of {suited} would make {} of them confident, each then good to about ±{} in {}.",
                rounded(self.epsilon, 3),
                self.share(confident),
                rounded(2.0 * suited.sqrt(), 3),
                if self.options.search.measure == Measure::Variance { "the prediction" } else { "the log odds" },
            ));
        }
        advice
    }

    fn share(&self, rows: usize) -> String {
        format!("{:.1}%", 100.0 * rows as f64 / self.rows.max(1) as f64)
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = |rows: usize| format!("{rows} ({})", self.share(rows));
        let noun = if self.rows == 1 { "row" } else { "rows" };
        write!(formatter, "{} {noun}: {} confident, ", self.rows, count(self.confident))?;
        match self.options.threshold {
            _ if self.options.no_bounds => write!(formatter, "{} unsure.", count(self.unsure()))?,
            None => write!(formatter, "{} unsure, of which {} have a bound.", count(self.unsure()), self.bounded)?,
            Some(threshold) => write!(
                formatter,
                "{} decided by a bound, {} referred.\n{} of the decisions lie within two standard deviations of the threshold, {threshold}.",
                count(self.decided_by_bound),
                count(self.referred()),
                self.close_calls,
            )?,
        }
        if self.unsupported > 0 {
            write!(
                formatter,
                "\n{} of the unsure rows have values that the training data does not cover.",
                self.unsupported
            )?;
        }
        if self.unproven > 0 && !self.options.decide_only {
            write!(
                formatter,
                "\nFor {} of the unsure rows the search stopped early: their bounds hold, but may not be the tightest.",
                self.unproven
            )?;
        }
        self.advice().iter().try_for_each(|advice| write!(formatter, "\n{advice}"))
    }
}

/// The ladder …, 0.5, 1, 2, 5, 10, …, with 1 at rung 0.
fn round_epsilon(rung: i32) -> f64 {
    rounded([1.0, 2.0, 5.0][rung.rem_euclid(3) as usize] * 10_f64.powi(rung.div_euclid(3)), 1)
}

fn rung_above(uncertainty: f64) -> i32 {
    let decade = uncertainty.log10().floor();
    let leading = uncertainty / 10_f64.powf(decade);
    3 * decade.clamp(-300.0, 300.0) as i32 + 1 + i32::from(leading >= 2.0) + i32::from(leading >= 5.0)
}
