//! Scoring a run of rows without a branch.
//!
//! A tree's leaves are numbered from the left, and each row holds the number of the leftmost leaf that it can still
//! reach. Every split, parents first, moves on those of its rows that go right. That tests each row at every split, but
//! in vector lanes it is quicker than following one path for each.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u16x32};

use super::{Axis, RUN, Tree};
use crate::encode::Rows;

/// For each axis, the position of each row of a run.
pub(crate) type Located = Vec<[u16; RUN]>;

/// For `count` rows from `first` on.
pub(crate) fn locate_run(level: Level, axes: &[Axis], rows: &Rows, first: usize, count: usize) -> Located {
    let locate =
        |axis: &Axis| dispatch!(level, simd => axis.locate_run(simd, rows, first, count).0.map(|at| at as u16));
    axes.iter().map(locate).collect()
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Kernel {
    trees: Vec<(Vec<Jump>, Vec<f64>)>,
}

/// A row that is at the leaf `from`, and in one run of positions on an axis, moves to the leaf `to`.
#[derive(Clone, Copy, Debug)]
struct Jump {
    axis: u32,
    start: u16,
    length: u16,
    from: u16,
    to: u16,
}

impl Kernel {
    pub(crate) fn new(axes: &[Axis], trees: &[Tree]) -> Self {
        let flatten = |tree| {
            let (mut jumps, mut leaves) = (Vec::new(), Vec::new());
            lay_out(tree, axes, &mut jumps, &mut leaves);
            (jumps, leaves)
        };
        Self { trees: trees.iter().map(flatten).collect() }
    }

    /// The `base` plus every tree, for each row of a run.
    pub(crate) fn sums(&self, level: Level, positions: &Located, base: f64, is_single: bool) -> [f64; RUN] {
        let mut sums = [base; RUN];
        dispatch!(level, simd => self.add(simd, positions, is_single, &mut sums));
        sums
    }

    #[inline(always)]
    fn add<S: Simd>(&self, simd: S, positions: &[[u16; RUN]], is_single: bool, sums: &mut [f64; RUN]) {
        const LANES: usize = 32;
        for (jumps, leaves) in &self.trees {
            // As vectors they stay in registers from one split to the next.
            let mut reached = [u16x32::splat(simd, 0); RUN / LANES];
            for &Jump { axis, start, length, from, to } in jumps {
                for (leaf, positions) in reached.iter_mut().zip(positions[axis as usize].as_chunks::<LANES>().0) {
                    let goes_right = (u16x32::load_array_ref(simd, positions) - start).simd_lt(length);
                    *leaf = (goes_right & leaf.simd_eq(from)).select(u16x32::splat(simd, to), *leaf);
                }
            }
            let reached = reached.map(|leaves| leaves.to_array());
            let both = sums.iter_mut().zip(reached.as_flattened());
            match is_single {
                true => both.for_each(|(sum, &leaf)| *sum = add(*sum, leaves[usize::from(leaf)], true)),
                false => both.for_each(|(sum, &leaf)| *sum += leaves[usize::from(leaf)]),
            }
        }
    }
}

#[inline(always)]
pub(super) fn add(sum: f64, value: f64, is_single: bool) -> f64 {
    if is_single { f64::from((sum + value) as f32) } else { sum + value }
}

fn lay_out(tree: &Tree, axes: &[Axis], jumps: &mut Vec<Jump>, leaves: &mut Vec<f64>) {
    match tree {
        Tree::Leaf(value) => leaves.push(*value),
        Tree::Split(axis, set, left, right) => {
            let (first, from) = (jumps.len(), leaves.len() as u16);
            let jump = |[start, end]: [usize; 2]| Jump {
                axis: *axis as u32,
                start: start as u16,
                length: (end - start) as u16,
                from,
                to: 0,
            };
            jumps.extend(set.runs(axes[*axis].size()).map(jump));
            let own = first..jumps.len();
            lay_out(left, axes, jumps, leaves);
            jumps[own].iter_mut().for_each(|jump| jump.to = leaves.len() as u16);
            lay_out(right, axes, jumps, leaves);
        }
    }
}
