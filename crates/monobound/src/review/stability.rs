//! Drift: how far a table's features and scores have moved from a reference.

use monobound_support::words::{Table, digits};
use serde::Serialize;

use super::inference::{FALSE_ALARMS, FEWEST_CASES, g_test};
use crate::encode::{Histogram, Population};
use crate::spec::Spec;

/// The shift of the prediction and of each feature.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Stability {
    /// `the training data`, or `the reference` when one was given.
    pub reference: &'static str,
    /// The independent cases that stand for it.
    pub reference_cases: f64,
    /// The independent cases of the table.
    pub cases: f64,
    /// The shift of the mean.
    pub prediction: Shift,
    /// Each feature's, in the spec's order.
    pub features: Vec<Shift>,
}

/// How far one feature, or the prediction, has moved.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Shift {
    /// The feature's name, or `the prediction`.
    pub name: String,
    /// The population stability index.
    pub psi: f64,
    /// Of the G-test that both tables come from one distribution.
    pub p_value: f64,
    /// Whether the shift is both beyond chance and [`MODERATE`](Self::MODERATE) or more.
    pub drifted: bool,
}

impl Shift {
    /// The index that custom calls a moderate shift.
    pub const MODERATE: f64 = 0.1;
}

impl Stability {
    pub(super) fn new(spec: &Spec, reference: &'static str, [before, now]: [&Population; 2]) -> Self {
        let (cases, chance) = ([before.cases, now.cases], FALSE_ALARMS / (1 + spec.features().len()) as f64);
        let shift = |name: &str, histograms: [&Histogram; 2]| {
            let bins = counts(histograms, cases);
            let (psi, p_value) = (psi(&bins, cases), g_test(&bins));
            let drifted = psi >= Shift::MODERATE && p_value < chance && cases[0].min(cases[1]) >= FEWEST_CASES;
            Shift { name: name.to_owned(), psi, p_value, drifted }
        };
        let features = spec.features().iter().zip(before.features.iter().zip(&now.features));
        Self {
            reference,
            reference_cases: before.cases,
            cases: now.cases,
            prediction: shift("the prediction", [&before.prediction, &now.prediction]),
            features: features.map(|(feature, (before, now))| shift(&feature.name, [before, now])).collect(),
        }
    }

    /// The prediction, and then the features from the largest shift down.
    #[doc(hidden)]
    pub fn ranked(&self) -> Vec<&Shift> {
        let mut shifts: Vec<&Shift> = std::iter::once(&self.prediction).chain(&self.features).collect();
        shifts[1..].sort_by(|a, b| b.psi.total_cmp(&a.psi));
        shifts
    }

    pub(super) fn table(&self) -> Table {
        let cells = |shift: &Shift| {
            let mark = match (shift.drifted, shift.psi >= Shift::MODERATE) {
                (true, _) => "drifted",
                (false, true) => "may be chance",
                (false, false) => "",
            };
            [shift.name.clone(), format!("{:.3}", shift.psi), p_text(shift.p_value), mark.into()]
        };
        Table::new(["", "PSI", "p", ""], self.ranked().into_iter().map(cells))
    }
}

/// A p-value, with no more digits than mean anything.
pub(super) fn p_text(p_value: f64) -> String {
    match p_value {
        ..1e-4 => "<0.0001".into(),
        ..0.01 => digits(p_value, 1),
        ..=0.99 => format!("{p_value:.2}"),
        ..=0.9999 => format!("{p_value:.4}"),
        _ => ">0.9999".into(),
    }
}

/// Each side's cases in the bins that either fills.
fn counts(histograms: [&Histogram; 2], cases: [f64; 2]) -> Vec<[f64; 2]> {
    let totals = histograms.map(|histogram| histogram.weights.iter().sum::<f64>());
    let count = |side: usize, bin: usize| histograms[side].weights.get(bin).map_or(0.0, |weight| weight / totals[side]);
    let bins = 0..histograms[0].weights.len().max(histograms[1].weights.len());
    bins.map(|bin| [0, 1].map(|side| cases[side] * count(side, bin))).filter(|bin| bin[0] + bin[1] > 0.0).collect()
}

/// Σ (q − p)·ln(q / p). A bin that only one side fills counts half a case in the other.
fn psi(bins: &[[f64; 2]], cases: [f64; 2]) -> f64 {
    let term = |bin: &[f64; 2]| {
        let [before, now] = [0, 1].map(|side| if bin[side] > 0.0 { bin[side] } else { 0.5 } / cases[side]);
        (now - before) * libm::log(now / before)
    };
    bins.iter().map(term).sum()
}
