//! How the target moves with one column, taken alone.

use super::words::{comment, short, short_within};
use crate::encode::Target;
use crate::spec::Task;

const BANDS: usize = 5;
/// Standard errors by which two bands must differ to make a trend.
const CLEAR: f64 = 3.0;

/// The rows whose values lie in one range.
struct TrendBand {
    ends: [f64; 2],
    rows: f64,
    mean: f64,
}

/// Comment lines on the trend of these (value, outcome) pairs.
pub(super) fn describe(mut pairs: Vec<[f64; 2]>, target: &Target) -> String {
    pairs.sort_unstable_by(|a, b| a[0].total_cmp(&b[0]));
    let (bands, variance) = (bands(&pairs), target.moments().1);
    let moves = |sign: f64, among: &[TrendBand]| {
        let differs = |from: &TrendBand, to: &TrendBand| {
            sign * (to.mean - from.mean) > CLEAR * (variance * (from.rows.recip() + to.rows.recip())).sqrt()
        };
        among.iter().enumerate().any(|(at, from)| among[at + 1..].iter().any(|to| differs(from, to)))
    };
    let turns = |sign: f64| (1..bands.len()).any(|at| moves(sign, &bands[..=at]) && moves(-sign, &bands[at..]));
    let (trend, hint) = match (moves(1.0, &bands), moves(-1.0, &bands)) {
        (false, false) => return comment("No clear trend."),
        (true, false) => ("rises", " Perhaps \"increasing\"."),
        (false, true) => ("falls", " Perhaps \"decreasing\"."),
        _ if !turns(-1.0) => ("rises, then falls", " A direction would need `within`."),
        _ if !turns(1.0) => ("falls, then rises", " A direction would need `within`."),
        _ => ("goes up and down", ""),
    };
    let is_rate = target.task == Task::Classification;
    let measure = if is_rate { "rate" } else { "mean" };
    let mut lines = ["value", measure].map(|title| format!("#   {title:<5}"));
    let range = [pairs[0][0], pairs[pairs.len() - 1][0]];
    for &TrendBand { ends, mean, .. } in &bands {
        let [low, high] = ends.map(|end| short_within(end, range));
        let values = if ends[0] < ends[1] { format!("{low} to {high}") } else { low };
        let cells = [values, if is_rate { format!("{:.1}%", 100.0 * mean) } else { short(mean) }];
        let width = cells[0].len().max(cells[1].len());
        lines.iter_mut().zip(cells).for_each(|(line, cell)| *line += &format!(" | {cell:>width$}"));
    }
    comment(&format!("The {measure} {trend}.{hint}")) + &lines.join("\n") + "\n"
}

/// Bands of about equal size that split no value. A value that most rows share takes one, and the rest share the others.
fn bands(mut sorted: &[[f64; 2]]) -> Vec<TrendBand> {
    let mut bands = Vec::new();
    while !sorted.is_empty() {
        let last = sorted[sorted.len().div_ceil(BANDS - bands.len()) - 1][0];
        let (before, through) =
            (sorted.partition_point(|pair| pair[0] < last), sorted.partition_point(|pair| pair[0] <= last));
        // A large run of one value would swallow the few rows below it.
        let is_own_band = before > 0 && through - before > sorted.len() / 2 && bands.len() + 1 < BANDS;
        let runs = || sorted.chunk_by(|a, b| a[0] == b[0]).map(<[_]>::len);
        let end = match runs().next() {
            Some(first) if runs().nth(BANDS - bands.len()).is_none() => first,
            _ if is_own_band => before,
            _ => through,
        };
        let (band, rest) = sorted.split_at(end);
        let rows = band.len() as f64;
        let mean = band.iter().map(|pair| pair[1]).sum::<f64>() / rows;
        bands.push(TrendBand { ends: [band[0][0], band[band.len() - 1][0]], rows, mean });
        sorted = rest;
    }
    bands
}
