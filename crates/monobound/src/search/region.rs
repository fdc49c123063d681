//! Boxes of positions, which every branch and bound cuts up.

use std::ops::Range;

/// For each feature or axis, the positions that it may take.
pub(crate) type Region = Vec<Range<usize>>;

/// How many ways there are to set these features in a region, whatever the order.
pub(super) fn combinations(features: &[usize], region: &Region) -> usize {
    features.iter().fold(1, |count, &feature| count.saturating_mul(region[feature].len()))
}

/// The part of a region from the `cut` on, and then the part before it, which a stack gives back first.
pub(super) fn halves(mut region: Region, axis: usize, cut: usize) -> [Region; 2] {
    let mut further = region.clone();
    (region[axis].end, further[axis].start) = (cut, cut);
    [further, region]
}

/// The first position at which a test fails, if it holds for all before that and for none after.
pub(crate) fn partition_point(mut positions: Range<usize>, holds: impl Fn(usize) -> bool) -> usize {
    while !positions.is_empty() {
        let middle = positions.start + positions.len() / 2;
        if holds(middle) { positions.start = middle + 1 } else { positions.end = middle }
    }
    positions.start
}
