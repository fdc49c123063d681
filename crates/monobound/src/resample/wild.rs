//! Values of a regression's target that lie so far from the rest that they may be errors.

use crate::encode::Target;
use crate::spec::Task;

/// A wild value is at least this many times as far from the median as any that is not. Heavy tails seldom leave such a
/// gap.
const GAP: f64 = 5.0;
/// More than this many, or than one in a hundred, are part of the distribution.
const MOST: usize = 20;
/// With fewer values off the median, nothing shows what is usual.
const FEWEST_USUAL: usize = 10;

/// The rows whose target is wild, ascending.
pub(crate) fn wild_rows(target: &Target) -> Vec<usize> {
    if target.task == Task::Classification || target.values.is_empty() {
        return Vec::new();
    }
    let values = Vec::from_iter((0..target.values.len()).map(|row| target.less_offset(row)));
    let median = *values.clone().select_nth_unstable_by(values.len() / 2, f64::total_cmp).1;
    // One claim in a single day is a huge rate, but no wild total.
    let distance = |(row, value): (usize, &f64)| ((value - median).abs() * target.exposure(row), row);
    let mut distances: Vec<(f64, usize)> = values.iter().enumerate().map(distance).collect();
    distances.retain(|&(distance, row)| distance > 0.0 && target.weights[row] > 0.0);
    if distances.len() <= FEWEST_USUAL {
        return Vec::new();
    }
    let most = (distances.len() / 100).clamp(1, MOST);
    let farthest_first = |a: &(f64, usize), b: &(f64, usize)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
    distances.select_nth_unstable_by(most, farthest_first).0.sort_unstable_by(farthest_first);
    let are_few =
        |count: usize| distances[..count].iter().map(|&(_, row)| target.count(row)).sum::<f64>() <= most as f64;
    let count = (1..=most).rev().find(|&count| distances[count - 1].0 > GAP * distances[count].0 && are_few(count));
    let mut rows: Vec<usize> = distances[..count.unwrap_or(0)].iter().map(|&(_, row)| row).collect();
    rows.sort_unstable();
    rows
}
