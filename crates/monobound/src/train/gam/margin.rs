//! One input of a term, with the rows discretised along it.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use crate::encode::Rows;
use crate::model::{Axis, RUN};
use crate::train::layout::Layout;

/// An axis, and where each row lies on it. Terms over the same input share one.
pub(in crate::train) struct Margin {
    pub layout: Layout,
    /// Each row's position on the axis, and how far it is toward the next.
    pub cells: Vec<u16>,
    pub fractions: Vec<f32>,
}

impl Margin {
    pub(crate) fn new(layout: Layout, rows: &Rows) -> Self {
        let (mut cells, mut fractions) = (vec![0; rows.len()], vec![0.0; rows.len()]);
        for (run, (cells, fractions)) in cells.chunks_mut(RUN).zip(fractions.chunks_mut(RUN)).enumerate() {
            let located = dispatch!(Level::new(), simd => layout.axis.locate_run(simd, rows, run * RUN, cells.len()));
            cells.iter_mut().zip(located.0).for_each(|(cell, located)| *cell = located as u16);
            fractions.copy_from_slice(&located.1[..fractions.len()]);
        }
        Self { layout, cells, fractions }
    }

    pub(crate) fn axis(&self) -> &Axis {
        &self.layout.axis
    }

    /// The position and the fraction of each of some rows.
    #[inline(always)]
    pub(crate) fn rows(&self, rows: Range<usize>) -> impl Iterator<Item = (u32, f32)> {
        self.cells[rows.clone()].iter().zip(&self.fractions[rows]).map(|(&cell, &fraction)| (cell.into(), fraction))
    }
}
