//! A sample of numbers by rank: the scale on which grids and knots are spread.

use std::borrow::Cow;

use crate::value::{BEYOND, is_beyond};

/// The [`log_distance`](Scale::log_distance) from the last quantity to a value beyond it: far enough for that value to
/// have an effect of its own, and near enough for a few rows of it to lean on the rest of the curve.
const STEP_BEYOND: f64 = 2.5;

/// The distinct values of a sample, ascending, and how many values lie below each.
#[derive(Clone, Debug)]
pub(crate) struct Distribution {
    values: Vec<f64>,
    /// One entry longer than `values`: the last is the sample's size.
    below: Vec<usize>,
}

/// Where values sit for the purpose of smoothing them and spreading points over them: the sum of a part for their
/// ranks and a part for their size.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scale {
    size: usize,
    median: f64,
    width: f64,
    /// The least and greatest quantity.
    ends: [f64; 2],
}

impl Scale {
    /// From about −¼ to ¼, for the values from rank `from` up to rank `to`.
    ///
    /// With p the middle rank as a share of all rows, it is (p − ½) / 4 + 0.15 (p^¼ − (1 − p)^¼). Plain ranks would
    /// leave little room for the tails, where the unsure rows are; the second part widens them, as normal scores do.
    pub(crate) fn of_ranks(&self, from: usize, to: usize) -> f64 {
        let share = (from + to) as f64 / (2 * self.size) as f64;
        0.25 * (share - 0.5) + 0.15 * (share.sqrt().sqrt() - (1.0 - share).sqrt().sqrt())
    }

    /// Grows with the logarithm of the distance from the median. Values far apart may differ in their effect however
    /// few rows lie between them, and by ranks alone the members would agree across such a gap.
    pub(crate) fn of_size(&self, value: f64) -> f64 {
        0.2 * self.log_distance(value)
    }

    /// ln(1 + d) with the sign of d, where d is the distance from the median in interquartile ranges.
    pub(crate) fn log_distance(&self, value: f64) -> f64 {
        if is_beyond(value) {
            return self.log_distance(self.ends[usize::from(value > 0.0)]) + STEP_BEYOND.copysign(value);
        }
        let distance = (value - self.median) / self.width;
        (1.0 + distance.abs()).ln().copysign(distance)
    }
}

impl Distribution {
    /// NaNs are left out.
    pub(crate) fn new(sample: impl Iterator<Item = f64>) -> Self {
        let mut keys: Vec<i64> = sample.filter(|number| !number.is_nan()).map(sort_key).collect();
        keys.sort_unstable();
        Self::of_runs(keys.chunk_by(|a, b| a == b).map(|run| (run[0], run.len())))
    }

    /// A sample in which each number stands for a count of cases. NaNs and counts of zero are left out.
    pub(crate) fn counted(sample: impl Iterator<Item = (f64, usize)>) -> Self {
        let cases = sample.filter(|&(number, count)| !number.is_nan() && count > 0);
        let mut keys: Vec<(i64, usize)> = cases.map(|(number, count)| (sort_key(number), count)).collect();
        keys.sort_unstable_by_key(|&(key, _)| key);
        Self::of_runs(keys.chunk_by(|a, b| a.0 == b.0).map(|run| (run[0].0, run.iter().map(|case| case.1).sum())))
    }

    /// From the ascending sort keys of the distinct values, each with its count.
    fn of_runs(runs: impl Iterator<Item = (i64, usize)>) -> Self {
        let (mut values, mut below) = (Vec::new(), vec![0]);
        for (key, count) in runs {
            values.push(f64::from_bits(flip_negative(key) as u64));
            below.push(below[below.len() - 1] + count);
        }
        Self { values, below }
    }

    /// The part of the sample between two ends, both included.
    pub(crate) fn between(&self, [low, high]: [f64; 2]) -> Self {
        let from = self.values.partition_point(|&value| value < low);
        let to = self.values.partition_point(|&value| value <= high);
        let below = self.below[from..=to].iter().map(|below| below - self.below[from]).collect();
        Self { values: self.values[from..to].to_vec(), below }
    }

    /// The sample without the missing values and codes that lie beyond its ends.
    pub(crate) fn quantities(&self) -> Cow<'_, Self> {
        match self.beyond().next() {
            None => Cow::Borrowed(self),
            Some(_) => Cow::Owned(self.between([-BEYOND / 2.0, BEYOND / 2.0])),
        }
    }

    /// Those of its values that lie beyond an end, ascending.
    pub(crate) fn beyond(&self) -> impl Iterator<Item = f64> {
        let is_held = |end: &f64| self.values.first() == Some(end) || self.values.last() == Some(end);
        [-BEYOND, BEYOND].into_iter().filter(is_held)
    }

    pub(crate) fn values(&self) -> &[f64] {
        &self.values
    }

    pub(crate) fn size(&self) -> usize {
        self.below[self.values.len()]
    }

    pub(crate) fn range(&self) -> Option<[f64; 2]> {
        Some([*self.values.first()?, *self.values.last()?])
    }

    pub(crate) fn quantile(&self, share: f64) -> Option<f64> {
        self.at_rank((share * self.size() as f64) as usize)
    }

    pub(super) fn at_rank(&self, rank: usize) -> Option<f64> {
        let position = self.below.partition_point(|&below| below <= rank) - 1;
        self.values.get(position).or(self.values.last()).copied()
    }

    /// How many values lie below `value`.
    pub(crate) fn count_below(&self, value: f64) -> usize {
        self.below[self.values.partition_point(|&other| other < value)]
    }

    /// The scale on which the sample is about even.
    pub(crate) fn scale(&self) -> Scale {
        if let Cow::Owned(quantities) = self.quantities() {
            return Scale { size: self.size(), ..quantities.scale() };
        }
        let median = self.quantile(0.5).unwrap_or(0.0);
        // The quartiles, less the rows that share the median, which may be nearly all of them.
        let ranks = [self.count_below(median) / 2, (self.count_below(median.next_up()) + self.size()) / 2];
        let [low, high] = ranks.map(|rank| self.at_rank(rank).unwrap_or(0.0));
        Scale {
            size: self.size().max(1),
            median,
            width: (high - low).max(1e-100),
            ends: self.range().unwrap_or_default(),
        }
    }

    /// `count` of the distinct values, evenly spread over the scale, with both ends; or all, if there are no more.
    /// The values beyond the ends are among them, and so are the least and greatest quantity.
    pub(crate) fn spread(&self, count: usize) -> Vec<f64> {
        if self.values.len() <= count {
            return self.values.clone();
        }
        if let Cow::Owned(quantities) = self.quantities() {
            let mut picked = quantities.spread(count.saturating_sub(self.beyond().count()).max(2));
            picked.extend(self.beyond());
            picked.sort_by(f64::total_cmp);
            return picked;
        }
        let scale = self.scale();
        let position = |(ranks, &value): (&[usize], _)| scale.of_ranks(ranks[0], ranks[1]) + scale.of_size(value);
        let positions: Vec<f64> = self.below.windows(2).zip(&self.values).map(position).collect();
        let gaps: Vec<f64> = positions.windows(2).map(|pair| pair[1] - pair[0]).collect();
        // A value that many rows share has wide gaps beside it, but can be picked only once. So a gap counts for at most
        // one step, and a few rounds find the step at which the gaps then add up to `count` values.
        let mut step = (positions[gaps.len()] - positions[0]) / (count - 1) as f64;
        for _ in 0..6 {
            let (wide, rest) = gaps
                .iter()
                .fold((0, 0.0), |(wide, rest), &gap| if gap > step { (wide + 1, rest) } else { (wide, rest + gap) });
            step = rest / (count - 1).saturating_sub(wide).max(1) as f64;
        }
        let mut picked = vec![self.values[0]];
        let mut travelled = 0.0;
        for (position, gap) in gaps.iter().enumerate().take(gaps.len() - 1) {
            travelled += gap.min(step);
            let (wanted, left) = (count - 1 - picked.len(), gaps.len() - 1 - position);
            if wanted > 0 && (travelled >= (picked.len() as f64 - 1e-6) * step || left <= wanted) {
                picked.push(self.values[position + 1]);
            }
        }
        picked.push(self.values[gaps.len()]);
        picked
    }
}

/// An integer that is ordered as the number is. Integers sort much faster than floats.
pub(crate) fn sort_key(number: f64) -> i64 {
    flip_negative((number + 0.0).to_bits() as i64)
}

fn flip_negative(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}
