//! Second derivatives over the unknowns, and their inverse.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::{Accum, ColRef, Mat, MatMut, MatRef, Par};
use rayon::prelude::*;

use crate::{Error, Result};

/// The diagonal is raised by this share before it is factorised, to outweigh rounding.
const JITTER: f64 = 1e-12;
/// Columns that one thread takes at a time.
const STRIP: usize = 48;
/// Columns that are factorised at a time, before the threads take them out of the rest.
const BLOCK: usize = 6 * STRIP;

/// A symmetric positive definite matrix.
#[derive(Clone)]
pub(in crate::train) enum Matrix {
    /// Until it is inverted, only the lower triangle is kept.
    Dense(Mat<f64>),
    Diagonal(Vec<f64>),
}

impl Matrix {
    pub(crate) fn zeros(size: usize) -> Self {
        Self::Dense(Mat::zeros(size, size))
    }

    pub(crate) fn get(&self, row: usize, column: usize) -> f64 {
        match self {
            Self::Dense(matrix) => matrix[(row, column)],
            Self::Diagonal(diagonal) => diagonal[row] * f64::from(row == column),
        }
    }

    /// Entries above the diagonal are ignored, as their mirror images stand for them.
    pub(crate) fn add(&mut self, row: usize, column: usize, value: f64) {
        match self {
            Self::Dense(matrix) if row >= column => matrix[(row, column)] += value,
            Self::Diagonal(diagonal) if row == column => diagonal[row] += value,
            _ => {}
        }
    }

    pub(crate) fn invert(self) -> Result<Self> {
        Ok(match self {
            Self::Dense(matrix) => Self::Dense(inverse(cholesky(matrix)?.as_ref())),
            Self::Diagonal(diagonal) => Self::Diagonal(diagonal.into_iter().map(f64::recip).collect()),
        })
    }

    pub(crate) fn scaled(mut self, factor: f64) -> Self {
        match &mut self {
            _ if factor == 1.0 => {}
            Self::Dense(matrix) => *matrix *= factor,
            Self::Diagonal(diagonal) => diagonal.iter_mut().for_each(|value| *value *= factor),
        }
        self
    }

    /// For this matrix A, vᵀA⁻¹v − ln det A. That is twice the log of a Gaussian integral, less a constant.
    pub(crate) fn log_integral(self, vector: &[f64]) -> Result<f64> {
        let lower = cholesky(match self {
            Self::Dense(matrix) => matrix,
            Self::Diagonal(diagonal) => {
                Mat::from_fn(vector.len(), vector.len(), |row, column| diagonal[row] * f64::from(row == column))
            }
        })?;
        let mut whitened = ColRef::from_slice(vector).as_mat().to_owned();
        solve_lower_triangular_in_place(lower.as_ref(), whitened.as_mut(), Par::Seq);
        Ok(whitened.squared_norm_l2()
            - 2.0 * lower.diagonal().column_vector().iter().copied().map(libm::log).sum::<f64>())
    }

    /// Adds a symmetric block along the diagonal, from `first` on.
    pub(crate) fn add_block(&mut self, first: usize, block: &Mat<f64>) {
        if let Self::Dense(matrix) = self {
            let mut part = matrix.submatrix_mut(first, first, block.nrows(), block.nrows());
            part += block;
        }
    }

    /// The trace of an inverse's product with such a block.
    pub(crate) fn trace_with(&self, first: usize, block: &Mat<f64>) -> f64 {
        let Self::Dense(matrix) = self else { return 0.0 };
        (0..block.ncols()).map(|at| super::dot(block.col_as_slice(at), &matrix.col_as_slice(first + at)[first..])).sum()
    }

    /// The product of an inverse with each column.
    pub(crate) fn times_each(&self, columns: MatRef<'_, f64>) -> Mat<f64> {
        match self {
            Self::Dense(matrix) => matrix * columns,
            Self::Diagonal(diagonal) => ColRef::from_slice(diagonal).as_diagonal() * columns,
        }
    }

    pub(crate) fn times(&self, vector: &[f64]) -> Vec<f64> {
        self.times_each(ColRef::from_slice(vector).as_mat()).col_as_slice(0).to_vec()
    }
}

/// The lower triangular L for which L × Lᵀ is the matrix.
pub(super) fn cholesky(mut matrix: Mat<f64>) -> Result<Mat<f64>> {
    matrix.diagonal_mut().column_vector_mut().iter_mut().for_each(|entry| *entry *= 1.0 + JITTER);
    let mut memory = MemBuffer::new(cholesky_in_place_scratch::<f64>(matrix.nrows(), Par::Seq, Default::default()));
    for start in (0..matrix.nrows()).step_by(BLOCK) {
        let width = BLOCK.min(matrix.nrows() - start);
        let (mut block, _, mut below, rest) = matrix.get_mut(start.., start..).split_at_mut(width, width);
        cholesky_in_place(block.as_mut(), Default::default(), Par::Seq, MemStack::new(&mut memory), Default::default())
            .map_err(|_| Error::in_table("the fit lost its precision; look for extreme values or weights"))?;
        solve_lower_triangular_in_place(block.as_ref(), below.as_mut().transpose_mut(), Par::Seq);
        strips(rest).for_each(|strip| {
            let factor = below.as_ref().get(below.nrows() - strip.nrows().., ..);
            let top = factor.get(..strip.ncols(), ..).transpose();
            matmul(strip, Accum::Add, factor, top, -1.0, Par::Seq);
        });
    }
    (1..matrix.ncols()).for_each(|column| matrix.col_as_slice_mut(column)[..column].fill(0.0));
    Ok(matrix)
}

/// The inverse of L × Lᵀ. From its diagonal down, a strip depends only on the part of L below it and to the right.
fn inverse(lower: MatRef<'_, f64>) -> Mat<f64> {
    let size = lower.nrows();
    let mut inverse = Mat::identity(size, size);
    strips(inverse.as_mut()).for_each(|mut strip| {
        let corner = lower.get(size - strip.nrows().., size - strip.nrows()..);
        solve_lower_triangular_in_place(corner, strip.as_mut(), Par::Seq);
        solve_upper_triangular_in_place(corner.transpose(), strip, Par::Seq);
    });
    for start in (STRIP..size).step_by(STRIP) {
        let (_, above, beside, _) = inverse.as_mut().split_at_mut(start, start);
        let width = STRIP.min(size - start);
        above.subcols_mut(0, width).copy_from(beside.subrows_mut(0, width).transpose());
    }
    inverse
}

/// The columns of a square matrix from its diagonal down, in strips that are the same at any number of threads.
fn strips(mut rest: MatMut<'_, f64>) -> impl ParallelIterator<Item = MatMut<'_, f64>> {
    let mut strips = Vec::new();
    while rest.ncols() > 0 {
        let width = STRIP.min(rest.ncols());
        let (strip, right) = rest.split_at_col_mut(width);
        strips.push(strip);
        rest = right.get_mut(width.., ..);
    }
    strips.into_par_iter().with_max_len(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_inverse_in_strips_undoes_the_matrix() {
        for size in [0, 1, 48, 49, 130, 300, 600] {
            let entry = |row: usize, column: usize| ((row * 7 + column) as f64).sin() / 90.0 + f64::from(row == column);
            let lower = Mat::from_fn(size, size, |row, column| if row < column { 0.0 } else { entry(row, column) });
            let matrix = &lower * lower.transpose();
            let product = &matrix * inverse(cholesky(matrix.clone()).unwrap().as_ref());
            assert!((product - Mat::<f64>::identity(size, size)).norm_max() < 1e-9, "{size}");
        }
    }
}
