//! The tree term: a sum of decision trees, each of which obeys the spec by itself.
//!
//! A row's values become positions on binned [axes](Axis) once, and every split is a set of positions. So thresholds,
//! missing values, codes and categories are all one thing to the scoring, the proof, the reasons and SQL.

mod kernel;
mod proof;

use fearless_simd::Level;
use serde::{Deserialize, Serialize};

use super::certificate::certify_axis;
use super::{Axis, RUN};
use crate::encode::{Rows, Value};
use crate::limits;
use crate::spec::Spec;
pub(crate) use kernel::{Kernel, Located, locate_run};
pub(crate) use proof::Reversal;

/// Up to this many rows are quicker walked down the trees one by one.
const FEW_ROWS: usize = 1;

/// A constant and some trees.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Forest {
    pub base: f64,
    /// Whether the sum is rounded to single precision after each tree, as XGBoost's is.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_single: bool,
    pub axes: Vec<Axis>,
    pub trees: Vec<Tree>,
    /// Made when it is certified.
    #[serde(skip)]
    kernel: Kernel,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Tree {
    Leaf(f64),
    /// An axis, the positions on it that go right, and the left and right subtree.
    Split(usize, Positions, Box<Tree>, Box<Tree>),
}

/// A set of positions on an axis, as the ascending places at which it starts and stops in turn.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Positions(Vec<u32>);

/// One side of a split.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Turn<'a> {
    pub axis: usize,
    pub right: &'a Positions,
    pub is_right: bool,
}

impl Positions {
    /// Those below `size` that pass a test.
    pub(crate) fn of(size: usize, holds: impl Fn(usize) -> bool) -> Self {
        let mut flips = Vec::new();
        for position in 0..size {
            if holds(position) != (flips.len() % 2 == 1) {
                flips.push(position as u32);
            }
        }
        Self(flips)
    }

    pub(crate) fn contains(&self, position: usize) -> bool {
        self.0.partition_point(|&flip| flip as usize <= position) % 2 == 1
    }

    /// Each unbroken run: its first position, and the one past its last, on an axis of this `size`.
    pub(crate) fn runs(&self, size: usize) -> impl Iterator<Item = [usize; 2]> {
        self.0.chunks(2).map(move |ends| [ends[0] as usize, ends.get(1).map_or(size, |&end| end as usize)])
    }
}

impl Turn<'_> {
    pub(crate) fn admits(&self, position: usize) -> bool {
        self.right.contains(position) == self.is_right
    }
}

impl Tree {
    /// Its value for a row with this position on each axis.
    pub(crate) fn value(&self, position: impl Fn(usize) -> usize) -> f64 {
        let mut node = self;
        loop {
            match node {
                Self::Leaf(value) => return *value,
                Self::Split(axis, set, left, right) => node = if set.contains(position(*axis)) { right } else { left },
            }
        }
    }

    /// Hands `each` every leaf from left to right, with the turns that lead to it.
    pub(crate) fn for_each_leaf<'a>(&'a self, path: &mut Vec<Turn<'a>>, each: &mut impl FnMut(f64, &[Turn<'a>])) {
        match self {
            Self::Leaf(value) => each(*value, path),
            Self::Split(axis, set, left, right) => {
                for (subtree, is_right) in [(left, false), (right, true)] {
                    path.push(Turn { axis: *axis, right: set, is_right });
                    subtree.for_each_leaf(path, each);
                    path.pop();
                }
            }
        }
    }

    /// Its lowest and highest leaf.
    pub(crate) fn range(&self) -> [f64; 2] {
        match self {
            Self::Leaf(value) => [*value; 2],
            Self::Split(_, _, left, right) => {
                let (left, right) = (left.range(), right.range());
                [left[0].min(right[0]), left[1].max(right[1])]
            }
        }
    }

    /// Multiplies every leaf. A positive factor keeps their order.
    pub(crate) fn scale(&mut self, factor: f64) {
        match self {
            Self::Leaf(value) => *value *= factor,
            Self::Split(_, _, left, right) => [left, right].into_iter().for_each(|subtree| subtree.scale(factor)),
        }
    }

    /// The number of its leaves, if it is at most so deep and its splits lie on these axes.
    fn leaves_if_sound(&self, axes: &[Axis], depth: usize) -> Option<usize> {
        let Self::Split(axis, Positions(flips), left, right) = self else { return Some(1) };
        let (size, depth) = (axes.get(*axis)?.size(), depth.checked_sub(1)?);
        (flips.is_sorted_by(|a, b| a < b) && flips.iter().all(|&flip| (flip as usize) < size)).then_some(())?;
        Some(left.leaves_if_sound(axes, depth)? + right.leaves_if_sound(axes, depth)?)
    }
}

impl Forest {
    pub(crate) fn new(base: f64, axes: Vec<Axis>, trees: Vec<Tree>) -> Self {
        Self { base, is_single: false, axes, trees, kernel: Kernel::default() }
    }

    /// Checks that it is well formed, and makes it ready to score.
    pub(crate) fn compile(&mut self) -> Result<(), &'static str> {
        let is_sound = |tree: &Tree| {
            tree.leaves_if_sound(&self.axes, limits::TREE_DEPTH).is_some_and(|leaves| leaves <= limits::TREE_LEAVES)
        };
        if !self.axes.iter().all(|axis| axis.binned && axis.size() <= limits::TREE_POSITIONS) {
            return Err("an axis is not binned, or is too long");
        }
        if !self.trees.iter().all(is_sound) {
            return Err("a tree is too large, or does not fit its axes");
        }
        self.kernel = Kernel::new(&self.axes, &self.trees);
        Ok(())
    }

    /// As [`compile`](Self::compile), and proves that it obeys every constraint for every input. No sum may be further
    /// from zero than the `limit`.
    pub(crate) fn certify(&mut self, spec: &Spec, limit: f64) -> Result<(), &'static str> {
        self.axes.iter().try_for_each(|axis| certify_axis(spec, axis))?;
        self.compile()?;
        if self.largest().is_nan() || self.largest() > limit {
            return Err("a leaf is too large");
        }
        if self.reversals(spec, 1).is_empty() { Ok(()) } else { Err("a tree is not monotone") }
    }

    /// No sum is further from zero.
    pub(crate) fn largest(&self) -> f64 {
        self.trees.iter().map(Tree::range).fold(self.base.abs(), |sum, [low, high]| sum + low.abs().max(high.abs()))
    }

    /// A row's position on each axis.
    pub(crate) fn locate(&self, row: &[Value]) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.locate(row).0).collect()
    }

    /// Its sum for each of `count` rows from `first` on, which is at most [`RUN`].
    pub(crate) fn sums(&self, level: Level, rows: &Rows, first: usize, count: usize) -> [f64; RUN] {
        if count > FEW_ROWS {
            return self.kernel.sums(
                level,
                &locate_run(level, &self.axes, rows, first, count),
                self.base,
                self.is_single,
            );
        }
        let mut sums = [0.0; RUN];
        for (sum, row) in sums[..count].iter_mut().zip(first..) {
            let positions = self.locate(rows.row(row));
            let values = self.trees.iter().map(|tree| tree.value(|axis| positions[axis]));
            *sum = values.fold(self.base, |sum, value| kernel::add(sum, value, self.is_single));
        }
        sums
    }
}
