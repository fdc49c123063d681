//! How far support reaches from the training values: a little past each end of their range, and by rounding.
//!
//! A fresh sample passes each end of a range once in n rows, so on a wide table many ordinary rows pass some end.

use std::hint::select_unpredictable;

use super::Distribution;

/// Support reaches as far past the most extreme value as that lies past the one of this rank, as in Robson and
/// Whitlock's (1964) estimate of an endpoint. In an exponential tail, one in so many of the values that pass the end
/// pass that too.
const RANK: usize = 4;
/// The relative error of a number that has been through single precision.
const SINGLE: f64 = f32::EPSILON as f64;
/// That of one that was written with six digits.
const SIX_DIGITS: f64 = 1e-5;

/// The range of a sample of quantities, and as much more as a fresh sample usually passes it by. Nothing across one of
/// its `holes` counts, so a stray value adds nothing. It stops at an end that rows share, which is likely a limit, and at
/// zero, past which lie codes such as −1.
pub(crate) fn reach(sample: &Distribution, holes: &[[f64; 2]]) -> Option<[f64; 2]> {
    let [least, most] = sample.range()?;
    let inner = holes.iter().filter(|&&[low, high]| least <= low && high <= most);
    let rank = |end: f64| if sample.count_below(end.next_up()) - sample.count_below(end) > 1 { 1 } else { RANK };
    let above_least = inner.clone().map(|hole| hole[0]).fold(sample.at_rank(rank(least) - 1)?, f64::min);
    let below_most = sample.at_rank(sample.size().saturating_sub(rank(most)))?;
    let below_most = inner.map(|hole| hole[1]).fold(below_most, f64::max);
    let [low, high] = [least - (above_least - least), most + (most - below_most)];
    Some([if least >= 0.0 { low.max(0.0) } else { low }, if most <= 0.0 { high.min(0.0) } else { high }])
}

/// A `reach`, or where that adds nothing to the `range`, what rounding to single precision may add.
pub(super) fn widened(range: [f64; 2], reach: [f64; 2]) -> [f64; 2] {
    let [low, high] = range.map(|end| error(SINGLE, end, range));
    [reach[0].min(range[0] - low), reach[1].max(range[1] + high)]
}

/// The holes of a `range`, less what rounding to single precision may put just inside them.
pub(super) fn narrowed(holes: &[[f64; 2]], range: [f64; 2]) -> Vec<[f64; 2]> {
    let narrow = |&[low, high]: &[f64; 2]| [low + error(SINGLE, low, range), high - error(SINGLE, high, range)];
    holes.iter().map(narrow).filter(|[low, high]| low < high).collect()
}

/// The one of these ascending numbers that `number` is but for rounding, or else `number` itself.
pub(crate) fn unrounded(number: f64, known: &[f64]) -> f64 {
    let (Some(&first), Some(&last)) = (known.first(), known.last()) else { return number };
    let next = known.partition_point(|&known| known < number);
    let (below, above) = (known[next.saturating_sub(1)], known[next.min(known.len() - 1)]);
    let nearest = select_unpredictable(number - below <= above - number, below, above);
    select_unpredictable((nearest - number).abs() <= error(SIX_DIGITS, number, [first, last]), nearest, number)
}

/// What a `relative` error makes of a number from this range. Numbers that differ only in their last digits, as times of
/// day may, have not been rounded.
fn error(relative: f64, number: f64, [least, most]: [f64; 2]) -> f64 {
    (relative * number.abs()).min(if most > least { (most - least) / 1000.0 } else { f64::INFINITY })
}
