//! Growing one monotone tree from histograms of the rows' gradients (Chen and Guestrin, 2016; Ke and others, 2017).
//!
//! A split along a monotone axis must rise, and hands the midpoint of its two values down as a bound on each side.

use super::inputs::{Inputs, SHARED_ROWS};
use crate::model::forest::{Positions, Tree};

/// No leaf's Newton step is longer: every family's curvature changes at most e-fold over it.
const LONGEST_STEP: f32 = 2.0;

/// Sums of some rows' gradients and curvatures.
#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    pub gradient: f32,
    pub curvature: f32,
}

impl Totals {
    #[inline(always)]
    fn plus(self, sign: f32, other: Self) -> Self {
        Self { gradient: self.gradient + sign * other.gradient, curvature: self.curvature + sign * other.curvature }
    }
}

pub(super) struct Grower<'a> {
    pub inputs: &'a Inputs,
    /// Those that this tree may split on.
    pub chosen: Vec<usize>,
    /// For every row.
    pub derivatives: &'a [Totals],
    /// The curvature that a leaf needs. It is also the precision of a prior on the leaf's step.
    pub least: f32,
}

/// The rows that go right, and the values of both sides.
struct Split {
    gain: f32,
    input: usize,
    test: Test,
    right: Totals,
    values: [f32; 2],
}

enum Test {
    /// The numbers from this position up, and all the levels or none.
    From(usize, bool),
    /// These levels.
    Among(Vec<usize>),
}

impl Grower<'_> {
    /// The tree of Newton steps for these rows, which are left in any order.
    pub(super) fn grow(&self, rows: &mut [u32], depth: usize) -> Tree {
        let histogram = self.histogram(rows);
        let totals =
            histogram[self.inputs.cells(self.chosen[0])].iter().fold(Totals::default(), |a, &b| a.plus(1.0, b));
        self.node(rows, histogram, totals, [-LONGEST_STEP, LONGEST_STEP], depth)
    }

    fn node(&self, rows: &mut [u32], mut histogram: Vec<Totals>, all: Totals, bounds: [f32; 2], depth: usize) -> Tree {
        let split = (depth > 0 && all.curvature >= 2.0 * self.least).then(|| self.best_split(&histogram, all, bounds));
        let Some(Split { input, test, right, values, .. }) = split.flatten() else {
            return Tree::Leaf(self.step(all, bounds).0.into());
        };
        let (axis, rises) = (&self.inputs.axes[input], &self.inputs.rises[input]);
        let goes_right = |position: usize| match &test {
            Test::From(cut, levels) => {
                if position < axis.knots.len() {
                    position >= *cut
                } else {
                    *levels
                }
            }
            Test::Among(levels) => levels.contains(&position),
        };
        let (set, middle) = (Positions::of(axis.size(), goes_right), values[0].midpoint(values[1]));
        let bounds = match test {
            Test::From(cut, _) if rises[cut] => [[bounds[0], middle], [middle, bounds[1]]],
            _ => [bounds; 2],
        };

        let (mut sides, mut smaller) = ([&mut [][..], &mut []], Vec::new());
        if depth > 1 {
            let is_right = Vec::from_iter((0..axis.size()).map(goes_right));
            // Both sides keep their order, so that a node's rows are read in that of memory.
            let (mut left, mut others) = (0, vec![0; rows.len()]);
            for at in 0..rows.len() {
                let row = rows[at];
                (rows[left], others[at - left]) = (row, row);
                left += usize::from(!is_right[usize::from(self.inputs.row(row as usize)[input])]);
            }
            let on_right = rows.len() - left;
            rows[left..].copy_from_slice(&others[..on_right]);
            sides = rows.split_at_mut(left).into();
            // The larger side's histogram is what the smaller leaves of the parent's.
            smaller = self.histogram(if sides[0].len() <= sides[1].len() { sides[0] } else { sides[1] });
            histogram.iter_mut().zip(&smaller).for_each(|(cell, &part)| *cell = cell.plus(-1.0, part));
        }
        let [on_left, on_right] = sides;
        let (of_left, of_right) =
            if on_left.len() <= on_right.len() { (smaller, histogram) } else { (histogram, smaller) };
        let is_shared = on_left.len().min(on_right.len()) >= SHARED_ROWS / 2;
        let left = || self.node(on_left, of_left, all.plus(-1.0, right), bounds[0], depth - 1);
        let right = || self.node(on_right, of_right, right, bounds[1], depth - 1);
        let (left, right) = if is_shared { rayon::join(left, right) } else { (left(), right()) };
        Tree::Split(input, set, left.into(), right.into())
    }

    fn histogram(&self, rows: &[u32]) -> Vec<Totals> {
        let mut histogram = vec![Totals::default(); self.inputs.cell_count()];
        let starts = Vec::from_iter(self.chosen.iter().map(|&input| (input, self.inputs.cells(input).start)));
        for &row in rows {
            let (own, positions) = (self.derivatives[row as usize], self.inputs.row(row as usize));
            for &(input, start) in &starts {
                let cell = &mut histogram[start + usize::from(positions[input])];
                *cell = cell.plus(1.0, own);
            }
        }
        histogram
    }

    /// The best step within the bounds, and twice what it takes off the objective.
    #[inline(always)]
    fn step(&self, Totals { gradient, curvature }: Totals, [low, high]: [f32; 2]) -> (f32, f32) {
        let step = (-gradient / (curvature + self.least)).max(low).min(high);
        (step, -step * (2.0 * gradient + (curvature + self.least) * step))
    }

    fn best_split(&self, histogram: &[Totals], all: Totals, bounds: [f32; 2]) -> Option<Split> {
        let (mut best, unsplit) = (None::<Split>, self.step(all, bounds).1);
        for &input in &self.chosen {
            let (axis, rises) = (&self.inputs.axes[input], &self.inputs.rises[input]);
            let mut offer = |right: Totals, must_rise: bool, test: &dyn Fn() -> Test| {
                let left = all.plus(-1.0, right);
                if left.curvature.min(right.curvature) >= self.least {
                    let ((low, on_left), (high, on_right)) = (self.step(left, bounds), self.step(right, bounds));
                    let gain = on_left + on_right;
                    if gain > best.as_ref().map_or(unsplit, |best| best.gain)
                        && (low < high || low > high && !must_rise)
                    {
                        best = Some(Split { gain, input, test: test(), right, values: [low, high] });
                    }
                }
            };
            let cells = &histogram[self.inputs.cells(input)];
            let (numbers, levels) = cells.split_at(axis.knots.len());
            let of_levels = levels.iter().fold(Totals::default(), |sum, &level| sum.plus(1.0, level));
            let mut above = Totals::default();
            for (cut, &cell) in numbers.iter().enumerate().skip(1).rev().filter(|(_, cell)| cell.curvature > 0.0) {
                above = above.plus(1.0, cell);
                if of_levels.curvature > 0.0 {
                    offer(above, rises[cut], &|| Test::From(cut, false));
                    offer(above.plus(1.0, of_levels), rises[cut], &|| Test::From(cut, true));
                } else {
                    offer(above, rises[cut], &|| Test::From(cut, 2.0 * above.curvature > all.curvature));
                }
            }
            // The best set of levels is a run from one end, in the order of their own steps (Fisher, 1958). Those with too
            // few rows for a leaf stay with the rest, as unseen ones do.
            let mut ranked =
                Vec::from_iter((numbers.len()..cells.len()).filter(|&at| cells[at].curvature >= self.least));
            let slope = |at: usize| cells[at].gradient / (cells[at].curvature + self.least);
            ranked.sort_by(|&a, &b| slope(a).total_cmp(&slope(b)));
            for _ in 0..2 {
                let mut among = Totals::default();
                for count in 1..=ranked.len().div_ceil(2) {
                    among = among.plus(1.0, cells[ranked[count - 1]]);
                    offer(among, false, &|| Test::Among(ranked[..count].to_vec()));
                }
                ranked.reverse();
            }
        }
        best
    }
}
