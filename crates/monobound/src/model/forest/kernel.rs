//! Scoring a run of rows without a branch.
//!
//! A tree's leaves are numbered from the left, and each row holds the number of the leftmost leaf that it can still
//! reach. Every split, parents first, moves on those of its rows that go right. That tests each row at every split, but
//! in vector lanes it is quicker than following one path for each.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u16x32, u32x16};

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
    pairs: Vec<Pair>,
}

/// Two trees, whose splits are taken side by side: each must wait for the one before it in its own tree.
#[derive(Clone, Debug)]
struct Pair {
    /// The shorter tree ends with jumps that no row takes.
    jumps: Vec<[Jump; 2]>,
    leaves: [Vec<f64>; 2],
}

/// A row that is at the leaf `from`, and in one run of positions on an axis, moves to the leaf `to`.
#[derive(Clone, Copy, Debug, Default)]
struct Jump {
    axis: u32,
    start: Twice,
    length: Twice,
    from: Twice,
    to: Twice,
}

/// A 16-bit number in both halves of a word, which a load can spread over a vector with no further work.
#[derive(Clone, Copy, Debug, Default)]
struct Twice(u32);

impl Twice {
    fn new(number: usize) -> Self {
        Self(number as u32 * 0x1_0001)
    }

    #[inline(always)]
    fn splat<S: Simd>(self, simd: S) -> u16x32<S> {
        u32x16::splat(simd, self.0).bitcast()
    }
}

impl Kernel {
    pub(crate) fn new(axes: &[Axis], trees: &[Tree]) -> Self {
        let pair = |trees: &[Tree]| {
            let (mut jumps, mut leaves) = <([Vec<Jump>; 2], [Vec<f64>; 2])>::default();
            for side in 0..2 {
                lay_out(trees.get(side).unwrap_or(&Tree::Leaf(0.0)), axes, &mut jumps[side], &mut leaves[side]);
            }
            let both = |at: usize| jumps.each_ref().map(|jumps| jumps.get(at).copied().unwrap_or_default());
            Pair { jumps: (0..jumps[0].len().max(jumps[1].len())).map(both).collect(), leaves }
        };
        Self { pairs: trees.chunks(2).map(pair).collect() }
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
        for Pair { jumps, leaves } in &self.pairs {
            // As vectors they stay in registers from one split to the next.
            let mut reached = [[u16x32::splat(simd, 0); RUN / LANES]; 2];
            for both in jumps {
                for (reached, &Jump { axis, start, length, from, to }) in reached.iter_mut().zip(both) {
                    for (leaf, positions) in reached.iter_mut().zip(positions[axis as usize].as_chunks::<LANES>().0) {
                        let along = u16x32::load_array_ref(simd, positions) - start.splat(simd);
                        let jumps = along.simd_lt(length.splat(simd)) & leaf.simd_eq(from.splat(simd));
                        *leaf = jumps.select(to.splat(simd), *leaf);
                    }
                }
            }
            let [first, second] = reached.map(|reached| reached.map(|leaves| leaves.to_array()));
            let both = first.as_flattened().iter().zip(second.as_flattened());
            let rows = sums.iter_mut().zip(both.map(|(&a, &b)| [leaves[0][usize::from(a)], leaves[1][usize::from(b)]]));
            match is_single {
                true => rows.for_each(|(sum, [a, b])| *sum = add(add(*sum, a, true), b, true)),
                false => rows.for_each(|(sum, [a, b])| *sum = *sum + a + b),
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
            let (first, from) = (jumps.len(), Twice::new(leaves.len()));
            let jump = |[start, end]: [usize; 2]| Jump {
                axis: *axis as u32,
                start: Twice::new(start),
                length: Twice::new(end - start),
                from,
                to: from,
            };
            jumps.extend(set.runs(axes[*axis].size()).map(jump));
            let own = first..jumps.len();
            lay_out(left, axes, jumps, leaves);
            jumps[own].iter_mut().for_each(|jump| jump.to = Twice::new(leaves.len()));
            lay_out(right, axes, jumps, leaves);
        }
    }
}
