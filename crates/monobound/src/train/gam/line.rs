//! The straight part of a curve.
//!
//! A curve is θ = βx + g: a straight line in the feature's own units, as in a GLM, and a smooth rest. Only the rest is
//! charged for its slopes and bends, so where the truth is a GLM the fit comes close to one. β has a λ of its own, and is
//! integrated out, so it needs no unknown.

use faer::{Col, ColRef, Mat};

use crate::model::Axis;
use crate::value::is_beyond;

#[derive(Clone)]
pub(super) struct Line {
    /// x at each knot: zero at the middle one, and rising by one over the quantities.
    values: Col<f64>,
    /// The number of β's penalty.
    pub number: usize,
    /// Given θ, the mean of β is this times θ, …
    reader: Col<f64>,
    /// … and this is its variance.
    pub variance: f64,
}

impl Line {
    /// `None` for bins, and where the curve can be nothing but a line.
    pub(super) fn new(
        Axis { knots, binned, .. }: &Axis,
        middle: usize,
        number: impl FnOnce() -> usize,
    ) -> Option<Self> {
        let quantities = Vec::from_iter(knots.iter().copied().filter(|&knot| !is_beyond(knot) && !binned));
        let &[least, _, .., most] = &quantities[..] else { return None };
        let rise = |at: usize| (knots[at].clamp(least, most) - knots[middle].clamp(least, most)) / (most - least);
        let (values, reader) = (Col::from_fn(knots.len(), rise), Col::zeros(knots.len()));
        Some(Self { values, number: number(), reader, variance: 0.0 })
    }

    /// For β's λ, and the precision of the rest.
    pub(super) fn follow(&mut self, lambda: f64, of_rest: &Mat<f64>) {
        let along = of_rest * &self.values;
        self.variance = (lambda + self.values.transpose() * &along).recip();
        self.reader = along * self.variance;
    }

    /// β², as a quadratic form of θ.
    pub(super) fn square(&self) -> Mat<f64> {
        &self.reader * self.reader.transpose()
    }

    /// A quadratic form of the rest, as one of θ.
    pub(super) fn of_rest(&self, form: &Mat<f64>) -> Mat<f64> {
        sandwich(form, &self.values, &self.reader)
    }

    /// What such a form gains, on average, because θ does not settle β.
    pub(super) fn unknown_part(&self, form: &Mat<f64>) -> f64 {
        self.variance * (self.values.transpose() * form * &self.values)
    }

    /// The mean and the covariance of the rest, from those of θ.
    pub(super) fn rest(&self, cells: ColRef<'_, f64>, covariance: &Mat<f64>) -> (Col<f64>, Mat<f64>) {
        let of_slope = &self.values * self.values.transpose() * self.variance;
        (
            cells - &self.values * (self.reader.transpose() * cells),
            sandwich(covariance, &self.reader, &self.values) + of_slope,
        )
    }
}

/// (I − v uᵀ) A (I − u vᵀ), for a symmetric A.
fn sandwich(matrix: &Mat<f64>, u: &Col<f64>, v: &Col<f64>) -> Mat<f64> {
    let along = matrix * u;
    let own = u.transpose() * &along;
    Mat::from_fn(matrix.nrows(), matrix.ncols(), |row, column| {
        matrix[(row, column)] - v[row] * along[column] - (along[row] - own * v[row]) * v[column]
    })
}
