//! Stretches of a training range that hold no training value.
//!
//! A curve crosses such a stretch in a straight line on which all members agree, whatever the truth does there. Every
//! sample has gaps, though, so a gap is a hole only when it is much wider than the gaps beside it, and either spans a
//! good part of the feature's scale or would have held a good part of its values.

use super::Distribution;

/// A gap is compared with this many on each side.
const NEIGHBOURS: usize = 8;
/// A hole is at least this many times as wide as three quarters of its neighbours, which the steps of a count never are.
const WIDER: f64 = 3.0;
/// A gap is far across when its ends differ by this much in [`log_distance`](super::distribution::Scale::log_distance):
/// 0.3 interquartile ranges beside the median, and a factor of 1.25 in a long tail.
const FAR: f64 = 0.22;
/// A shorter gap is a hole when it has room for a twentieth of all distinct values, and for at least this many.
const LEAST_ROOM: usize = 20;
/// A gap of less than this share of its ends is rounding, as between 0.3 and 0.1 + 0.2.
const ROUNDING: f64 = 1e-12;
/// The most holes in one range.
const MOST: usize = 16;

/// The holes of a sample, ascending. Each is the open interval between two neighbouring values.
pub(super) fn find(sample: &Distribution) -> Vec<[f64; 2]> {
    let ends = sample.values().windows(2).map(|pair| [pair[0], pair[1]]);
    let gaps: Vec<[f64; 2]> = ends.filter(|[low, high]| high - low > ROUNDING * high.abs()).collect();
    // In an exponential tail the k-th gap from the end is 1/k as wide as the last (Rényi, 1953), so each is scaled by k.
    let scaled = |(at, [low, high]): (usize, &[f64; 2])| (high - low) * (at + 1).min(gaps.len() - at) as f64;
    let widths: Vec<f64> = gaps.iter().enumerate().map(scaled).collect();
    let is_wider = |gap: usize, times: f64| match &widths[gap.saturating_sub(NEIGHBOURS)..] {
        // Two values have no other gap to go by. Those of a flag, 0 and 1, must not make a hole.
        [only] => *only >= times,
        onward => {
            let around = &onward[..onward.len().min(gap.min(NEIGHBOURS) + 1 + NEIGHBOURS)];
            4 * around.iter().filter(|&&other| times * other <= widths[gap]).count() >= 3 * (around.len() - 1)
        }
    };
    let scale = sample.scale();
    let span = |[low, high]: [f64; 2]| scale.log_distance(high) - scale.log_distance(low);
    let room = (gaps.len() / 20).max(LEAST_ROOM) as f64;
    let is_hole = |&gap: &usize| is_wider(gap, WIDER) && (span(gaps[gap]) >= FAR || is_wider(gap, room));
    let mut holes: Vec<[f64; 2]> = (0..gaps.len()).filter(is_hole).map(|gap| gaps[gap]).collect();

    // A fresh row falls in an average gap of n rows with a chance of 1 / n, and in one of the widest with a few times
    // that. A limit on their number thus limits the share of ordinary rows in holes, even in a very long tail.
    holes.sort_by(|&a, &b| span(b).total_cmp(&span(a)));
    holes.truncate((2 + sample.size() / 1000).min(MOST));
    holes.sort_by(|a, b| a[0].total_cmp(&b[0]));
    holes
}

/// Whether a number lies in one of these holes. It has no branch, and so runs in vector lanes.
#[inline(always)]
pub(super) fn hold(holes: &[[f64; 2]], number: f64) -> bool {
    holes.iter().fold(false, |any, &[low, high]| any | (low < number) & (number < high))
}
