//! Second derivatives over the unknowns, and their inverse.

use faer::linalg::solvers::DenseSolveCore;
use faer::{Accum, Mat, MatMut, MatRef, Par, Side};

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
    pub fn zeros(coupled: usize, unknowns: usize) -> Self {
        Self { full: Mat::zeros(coupled, coupled), diagonal: vec![0.0; unknowns - coupled] }
    }

    /// Entries above the diagonal are ignored, as their mirror images stand for them.
    pub fn add(&mut self, row: usize, column: usize, value: f64) {
        match row.checked_sub(self.full.nrows()) {
            None if row >= column => self.full[(row, column)] += value,
            Some(uncoupled) if row == column => self.diagonal[uncoupled] += value,
            _ => {}
        }
    }

    pub fn scaled(&self, factor: f64) -> Self {
        Self { full: &self.full * factor, diagonal: self.diagonal.iter().map(|value| value * factor).collect() }
    }

    /// `None` when rounding has left the matrix short of positive definite.
    pub fn invert(&self) -> Option<Covariance> {
        let full = self.full.llt(Side::Lower).ok()?.inverse();
        Some(Covariance { full, diagonal: self.diagonal.iter().map(|value| value.recip()).collect() })
    }
}

impl Covariance {
    pub fn get(&self, row: usize, column: usize) -> f64 {
        let coupled = self.full.nrows();
        match row.max(column).checked_sub(coupled) {
            None => self.full[(row, column)],
            Some(uncoupled) if row == column => self.diagonal[uncoupled],
            Some(_) => 0.0,
        }
    }

    /// This matrix times each lane of `vector`.
    pub fn times(&self, vector: &[Column]) -> Vec<Column> {
        let coupled = self.full.nrows();
        let mut product = vec![[0.0; LANES]; coupled];
        faer::linalg::matmul::matmul(
            MatMut::from_column_major_slice_mut(product.as_flattened_mut(), LANES, coupled),
            Accum::Replace,
            MatRef::from_column_major_slice(vector[..coupled].as_flattened(), LANES, coupled),
            &self.full,
            1.0,
            Par::Seq,
        );
        product.extend(vector[coupled..].iter().zip(&self.diagonal).map(|(column, factor)| column.map(|x| x * factor)));
        product
    }
}
