//! Second derivatives over the unknowns, and their inverse.

use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::{Accum, ColRef, Mat, MatMut, MatRef, Par, Side};
use rayon::prelude::*;

use super::Column;
use crate::lanes::LANES;

/// A symmetric positive definite matrix: full over the first unknowns, and diagonal over the rest.
#[derive(Clone)]
pub(super) struct Precision {
    /// Only the lower triangle is kept.
    full: Mat<f64>,
    diagonal: Vec<f64>,
}

/// The inverse of a [`Precision`].
pub(super) struct Covariance {
    full: Mat<f64>,
    diagonal: Vec<f64>,
}

impl Precision {
    pub(crate) fn zeros(coupled: usize, unknowns: usize) -> Self {
        Self { full: Mat::zeros(coupled, coupled), diagonal: vec![0.0; unknowns - coupled] }
    }

    pub(crate) fn dense(full: Mat<f64>) -> Self {
        Self { full, diagonal: Vec::new() }
    }

    /// Entries above the diagonal are ignored, as their mirror images stand for them.
    pub(crate) fn add(&mut self, row: usize, column: usize, value: f64) {
        match row.checked_sub(self.full.nrows()) {
            None if row >= column => self.full[(row, column)] += value,
            Some(uncoupled) if row == column => self.diagonal[uncoupled] += value,
            _ => {}
        }
    }

    /// The part over some of the first unknowns.
    pub(crate) fn block(&self, first: usize, size: usize) -> Self {
        Self::dense(self.full.submatrix(first, first, size, size).to_owned())
    }

    /// For the matrix A over the first unknowns and a vector θ of as many: θᵀAθ, and ln det A.
    pub(crate) fn square_and_log_determinant(&self, vector: &[f64]) -> Option<(f64, f64)> {
        let factors = self.full.llt(Side::Lower).ok()?;
        Some(((factors.L().transpose() * ColRef::from_slice(vector)).squared_norm_l2(), log_determinant(factors.L())))
    }

    pub(crate) fn scaled(&self, factor: f64) -> Self {
        Self { full: &self.full * factor, diagonal: self.diagonal.iter().map(|value| value * factor).collect() }
    }

    /// `None` when rounding has left the matrix short of positive definite.
    pub(crate) fn invert(&self) -> Option<Covariance> {
        let full = inverse(self.full.llt(Side::Lower).ok()?.L());
        Some(Covariance { full, diagonal: self.diagonal.iter().map(|value| value.recip()).collect() })
    }
}

/// The logarithm of the determinant of L × Lᵀ.
pub(super) fn log_determinant(lower: MatRef<'_, f64>) -> f64 {
    2.0 * lower.diagonal().column_vector().iter().map(|&entry| libm::log(entry)).sum::<f64>()
}

/// The inverse of L × Lᵀ, in strips of columns that are the same at any number of threads. From its diagonal down, a
/// strip depends only on the part of L that lies below and to the right.
fn inverse(lower: MatRef<'_, f64>) -> Mat<f64> {
    const STRIP: usize = 48;
    let size = lower.nrows();
    let strip = |strip: usize| {
        let corner = lower.get(strip * STRIP.., strip * STRIP..);
        let mut columns = Mat::identity(corner.nrows(), corner.nrows().min(STRIP));
        solve_lower_triangular_in_place(corner, columns.as_mut(), Par::Seq);
        solve_upper_triangular_in_place(corner.transpose(), columns.as_mut(), Par::Seq);
        columns
    };
    let strips: Vec<Mat<f64>> = (0..size.div_ceil(STRIP)).into_par_iter().with_max_len(1).map(strip).collect();
    let mut inverse = Mat::zeros(size, size);
    for (strip, start) in strips.iter().zip((0..).step_by(STRIP)) {
        inverse.get_mut(start..start + strip.ncols(), start..).copy_from(strip.transpose());
        inverse.get_mut(start.., start..start + strip.ncols()).copy_from(strip);
    }
    inverse
}

impl Covariance {
    pub(crate) fn get(&self, row: usize, column: usize) -> f64 {
        let coupled = self.full.nrows();
        match row.max(column).checked_sub(coupled) {
            None => self.full[(row, column)],
            Some(uncoupled) if row == column => self.diagonal[uncoupled],
            Some(_) => 0.0,
        }
    }

    /// This matrix times each lane of `vector`.
    pub(crate) fn times(&self, vector: &[Column]) -> Vec<Column> {
        let coupled = self.full.nrows();
        let mut product = times(&self.full, &vector[..coupled]);
        product.extend(vector[coupled..].iter().zip(&self.diagonal).map(|(column, factor)| column.map(|x| x * factor)));
        product
    }
}

/// A symmetric matrix times each lane of `vector`.
pub(super) fn times(matrix: &Mat<f64>, vector: &[Column]) -> Vec<Column> {
    let mut product = vec![[0.0; LANES]; vector.len()];
    faer::linalg::matmul::matmul(
        MatMut::from_column_major_slice_mut(product.as_flattened_mut(), LANES, vector.len()),
        Accum::Replace,
        MatRef::from_column_major_slice(vector.as_flattened(), LANES, vector.len()),
        matrix,
        1.0,
        Par::Seq,
    );
    product
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_inverse_in_strips_undoes_the_matrix() {
        for size in [0, 1, 48, 49, 130] {
            let entry = |row: usize, column: usize| ((row * 7 + column) as f64).sin() / 9.0 + f64::from(row == column);
            let lower = Mat::from_fn(size, size, |row, column| if row < column { 0.0 } else { entry(row, column) });
            let product = &lower * lower.transpose() * inverse(lower.as_ref());
            assert!((product - Mat::<f64>::identity(size, size)).norm_max() < 1e-9, "{size}");
        }
    }
}
