//! Features ranked by a figure: importance, one row's Shapley values, and drift.

use maud::Markup;
use monobound::Result;
use monobound::review::{Contribution, Explanation, Shift, Stability};
use monobound_support::words::percent;

use crate::Report;
use crate::draw::{BLUE, Bar, GREY, Key, ORANGE, RED, TEAL, bars};

/// The most features in a ranking.
const SHOWN: usize = 25;

fn part(contribution: &Contribution<'_>, of_variance: bool) -> f64 {
    if of_variance { contribution.variance } else { contribution.mean }
}

/// Each feature's position and its share of the absolute values, the largest first.
fn shares(contributions: &[Contribution<'_>], of_variance: bool) -> Vec<(usize, f64)> {
    let parts = contributions.iter().map(|contribution| part(contribution, of_variance));
    let total = parts.clone().map(f64::abs).sum::<f64>().max(f64::MIN_POSITIVE);
    let mut shares: Vec<_> = parts.map(|part| part / total).enumerate().collect();
    shares.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    shares
}

/// Bars of shares, the smallest of them summed in one.
fn ranking<'a>(shares: &[(usize, f64)], most: usize, bar: impl Fn(usize, f64) -> (String, &'a str)) -> Vec<Bar<'a>> {
    let (shown, rest) = shares.split_at(if shares.len() > most.saturating_add(1) { most } else { shares.len() });
    let others = (format!("{} others", rest.len()), GREY);
    let others = (!rest.is_empty()).then(|| (others, rest.iter().map(|(_, share)| share).sum()));
    let named = shown.iter().map(|&(position, share)| (bar(position, share), share)).chain(others);
    let sign = |share: f64| if share <= -5e-4 { "−" } else { "" };
    named
        .map(|((name, colour), length)| Bar {
            name,
            length,
            label: format!("{}{}", sign(length), percent(length.abs())),
            colour,
        })
        .collect()
}

impl Report<'_> {
    /// The features' positions, the most important first.
    pub(crate) fn by_importance(&self, of_variance: bool) -> Result<Vec<usize>> {
        Ok(shares(&self.importance()?.features, of_variance).into_iter().map(|(position, _)| position).collect())
    }

    pub(crate) fn importance_bars(&self, of_variance: bool) -> Result<Markup> {
        let features = &self.importance()?.features;
        let (title, colour) =
            if of_variance { ("What drives the doubt", ORANGE) } else { ("What drives the prediction", BLUE) };
        let ranking = ranking(&shares(features, of_variance), SHOWN, |at, _| (features[at].feature.to_owned(), colour));
        Ok(bars(title, &ranking, 0.0, &[]))
    }

    pub(crate) fn shapley_bars(&self, case: &Explanation<'_>, of_variance: bool, most: usize) -> Markup {
        let (title, raising) = if of_variance { ("doubt", ORANGE) } else { ("prediction", BLUE) };
        let bar = |at: usize, share: f64| {
            let (name, value) = (case.shapley.features[at].feature, case.values[at].to_digits(4));
            (format!("{name} = {value}"), if share > 0.0 { raising } else { TEAL })
        };
        let ranking = ranking(&shares(&case.shapley.features, of_variance), most.min(SHOWN), bar);
        let keys = [Key::Patch(raising, "raises it"), Key::Patch(TEAL, "lowers it")];
        bars(&format!("Row {}: what drives its {title}", case.row), &ranking, 0.0, &keys)
    }
}

pub fn stability_bars(stability: &Stability) -> Markup {
    let bar = |shift: &Shift| {
        let colour = match (shift.drifted, shift.psi >= Shift::MODERATE) {
            (true, _) => RED,
            (false, true) => GREY,
            (false, false) => TEAL,
        };
        Bar { name: shift.name.clone(), length: shift.psi, label: format!("{:.3}", shift.psi), colour }
    };
    // Every feature that drifted is shown, and of the others the first few.
    let ranked = stability.ranked().into_iter().enumerate();
    let shown: Vec<_> = ranked.filter(|(at, shift)| shift.drifted || *at <= 8).map(|(_, shift)| bar(shift)).collect();
    let keys = [Key::Patch(TEAL, "under 0.1"), Key::Patch(GREY, "may be chance"), Key::Patch(RED, "drifted")];
    bars("Population stability index", &shown, Shift::LARGE, &keys)
}
