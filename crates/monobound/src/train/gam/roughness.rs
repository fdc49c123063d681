//! The quadratic forms that penalties are made of, over the positions of one margin.

use faer::Mat;

use crate::train::layout::Layout;

/// Knots that lie closer than this are smoothed as if they were so far apart, or rounding would swamp a penalty.
const LEAST_GAP: f64 = 2e-3;

impl Layout {
    /// Over the knots: the integrals of f′² and of f″², and the sum of the squared jumps at the steps.
    pub(super) fn roughness(&self) -> [Mat<f64>; 3] {
        let knots = self.positions.len();
        let [mut slopes, mut bends, mut jumps] = [(); 3].map(|()| Mat::zeros(knots, knots));
        let gaps: Vec<f64> = self.positions.windows(2).map(|pair| (pair[1] - pair[0]).max(LEAST_GAP)).collect();
        for (knot, &gap) in gaps.iter().enumerate() {
            if self.is_step(knot) {
                add_square(&mut jumps, knot, &[-1.0, 1.0], 1.0);
                continue;
            }
            add_square(&mut slopes, knot, &[-1.0, 1.0], gap.recip());
            if let Some(next) = gaps.get(knot + 1).filter(|_| !self.is_step(knot + 1)) {
                let [before, after] = [gap.recip(), next.recip()];
                add_square(&mut bends, knot, &[before, -before - after, after], 2.0 / (gap + next));
            }
        }
        [slopes, bends, jumps]
    }

    /// The square of a line's mean: that over its knots, or without any over its levels.
    pub(super) fn mean_square(&self) -> Mat<f64> {
        let mean = self.mean();
        &mean * mean.transpose()
    }

    /// The roughness of a line of a surface: its slopes, and its bends and its levels' distances from its mean with these
    /// weights. Unless it `is_smooth`, its knots count as levels.
    pub(super) fn line_roughness(&self, is_smooth: bool, of_bends: f64, of_levels: f64) -> Mat<f64> {
        let (size, mean, knots) = (self.axis.size(), self.mean(), if is_smooth { self.axis.knots.len() } else { 0 });
        let levels = Mat::from_fn(size, size - knots, |at, own| f64::from(at == knots + own) - mean[(at, 0)]);
        let (mut form, [slopes, bends, _]) = (&levels * levels.transpose() * of_levels, self.roughness());
        let mut of_knots = form.submatrix_mut(0, 0, knots, knots);
        of_knots += (slopes + bends * of_bends).submatrix(0, 0, knots, knots);
        form
    }

    fn mean(&self) -> Mat<f64> {
        let count = if self.axis.knots.is_empty() { self.axis.slots } else { self.axis.knots.len() };
        Mat::from_fn(self.axis.size(), 1, |at, _| f64::from(at < count) / count as f64)
    }
}

/// Adds the form of weight × (Σ factor × cell)², over the cells from `first` on.
fn add_square(form: &mut Mat<f64>, first: usize, factors: &[f64], weight: f64) {
    for (row, down) in (first..).zip(factors) {
        (first..).zip(factors).for_each(|(column, across)| form[(row, column)] += weight * down * across);
    }
}
