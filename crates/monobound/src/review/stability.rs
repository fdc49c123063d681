//! Drift: how far a table's features and scores have moved from a reference.

use monobound_support::words::{Table, digits, percent};
use serde::Serialize;

use super::inference::{FALSE_ALARMS, FEWEST_CASES, g_test};
use crate::encode::{Histogram, Population};
use crate::spec::Spec;

/// The G-test wants about five cases in each of the ten sets that a bin is split into.
const FEWEST_INSIDE: f64 = 50.0;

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
    /// The shifts inside a feature's lowest band, its highest band and its rare labels, where both tables have enough
    /// rows there.
    pub inside: Vec<Shift>,
    /// A rise in the share of unsure rows, unless the share to expect is not known.
    pub unsure: Option<Shift>,
}

/// How far one feature, or the prediction, has moved.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Shift {
    /// The feature's name, or words such as `the prediction`.
    pub name: String,
    /// The population stability index.
    pub psi: f64,
    /// Of the G-test that both tables come from one distribution.
    pub p_value: f64,
    /// Whether the shift is both beyond chance and [`MODERATE`](Self::MODERATE) or more; inside a bin,
    /// [`LARGE`](Self::LARGE).
    pub drifted: bool,
}

impl Shift {
    /// The usual rule of thumb for a moderate shift.
    pub const MODERATE: f64 = 0.1;
    /// That for a large one.
    pub const LARGE: f64 = 0.25;
}

impl Stability {
    /// `unsure` is the share of unsure rows that the reference leads one to expect, and the table's own.
    pub(super) fn new(
        spec: &Spec,
        reference: &'static str,
        [before, now]: [&Population; 2],
        unsure: Option<[f64; 2]>,
    ) -> Self {
        let cases = [before.cases, now.cases];
        let features = || spec.predictors().iter().zip(before.features.iter().zip(&now.features));
        let mut inside = Vec::new();
        for (feature, (before, now)) in features() {
            for (part, parts) in Histogram::OPEN_BINS.iter().zip(before.inside.iter().zip(&now.inside)) {
                let cases = [cases[0] * parts.0.total() / before.total(), cases[1] * parts.1.total() / now.total()];
                if cases[0].min(cases[1]) >= FEWEST_INSIDE {
                    inside.push((format!("{}, among its {part}", feature.name), [parts.0, parts.1], cases));
                }
            }
        }
        let chance = FALSE_ALARMS / (2 + spec.predictors().len() + inside.len()) as f64;
        let shift = |name: String, weights: [&[f64]; 2], cases: [f64; 2], least: f64| {
            let bins = counts(weights, cases);
            let (psi, p_value) = (psi(&bins, cases), g_test(&bins));
            let drifted = psi >= least && p_value < chance && cases[0].min(cases[1]) >= FEWEST_CASES;
            Shift { name, psi, p_value, drifted }
        };
        let whole = |name: &str, [before, now]: [&Histogram; 2]| {
            shift(name.to_owned(), [&before.weights, &now.weights], cases, Shift::MODERATE)
        };
        let part = |(name, [before, now], cases): (String, [&Histogram; 2], [f64; 2])| {
            shift(name, [&before.weights, &now.weights], cases, Shift::LARGE)
        };
        let rise = |[expected, share]: [f64; 2]| {
            let [before, now] = [expected.min(share), share].map(|share| [share, 1.0 - share]);
            let name = format!("the share of unsure rows, {} for {}", percent(share), percent(expected));
            shift(name, [&before, &now], cases, Shift::MODERATE)
        };
        Self {
            reference,
            reference_cases: before.cases,
            cases: now.cases,
            prediction: whole("the prediction", [&before.prediction, &now.prediction]),
            features: features().map(|(feature, (before, now))| whole(&feature.name, [before, now])).collect(),
            inside: inside.into_iter().map(part).collect(),
            unsure: unsure.map(rise),
        }
    }

    /// The prediction, and then the features and whatever else has drifted, from the largest shift down.
    #[doc(hidden)]
    pub fn ranked(&self) -> Vec<&Shift> {
        let others = self.inside.iter().chain(&self.unsure).filter(|shift| shift.drifted);
        let mut shifts: Vec<&Shift> = std::iter::once(&self.prediction).chain(&self.features).chain(others).collect();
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
fn counts(weights: [&[f64]; 2], cases: [f64; 2]) -> Vec<[f64; 2]> {
    let totals = weights.map(|weights| weights.iter().sum::<f64>());
    let count = |side: usize, bin: usize| weights[side].get(bin).map_or(0.0, |weight| weight / totals[side]);
    let bins = 0..weights[0].len().max(weights[1].len());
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
