//! One term's Shapley values against a cohort.
//!
//! A set of features is worth the term's expected value when they are the row's own, and each of the others is drawn
//! from the cohort by itself. A term is linear between its knots, and so its Shapley values are too: they are tables
//! over the same axes. Only a list's sums and ranks mix features, so for those a table is made for the row's values.

use std::array::from_fn;

use fearless_simd::Simd;

use super::{Share, exact};
use crate::encode::{Rows, Value};
use crate::model::cohorts::{Cohort, SLICES};
use crate::model::term::{cell_count, for_each_tap, lines_along};
use crate::model::{Axis, RUN, Term};
use crate::order::Coordinate;

/// The most features in one term. The work doubles with each.
pub(super) const MOST_PLAYERS: usize = 16;
/// The points at which a term is read for one table, unless it has more coalitions.
pub(super) const POINTS: usize = 1024;

pub(super) struct TermGame<'a> {
    cohort: &'a Cohort,
    /// The axes that read lists, and then the others, which each read a feature of their own.
    list_axes: Vec<Axis>,
    lone_axes: Vec<Axis>,
    /// The features of the list axes, and then of the lone ones.
    players: Vec<usize>,
    /// The central model's value in each cell, with the axes in that order.
    table: Vec<f64>,
    /// For each lone axis, the cohort's weight on each position.
    weights: Vec<Vec<f64>>,
}

/// A term's table, averaged over the cohort along some of its lone axes; and the coalitions that read it.
pub(crate) struct Part<'a, C> {
    /// Each with whether the table still varies along it.
    pub axes: Vec<(&'a Axis, bool)>,
    pub table: Vec<f64>,
    pub coalitions: C,
}

/// A set of players. Its worth is the average of a table's values at several draws.
pub(crate) struct Coalition {
    /// The chance of each, and the values that stand in for the row's own.
    pub draws: Vec<(f64, Vec<(usize, Value)>)>,
    /// What a worth of 1 adds to each player's share.
    pub shares: Vec<(usize, Share<f64>)>,
}

/// Hands `each` the cells that a row reads, with their weights.
fn for_each_cell(axes: &[Axis], row: &[Value], mut each: impl FnMut(usize, f32)) {
    for_each_tap(axes, row, |tap| {
        each(tap.cell as usize, tap.weights[0]);
        if tap.weights[1] > 0.0 {
            each(tap.cell as usize + 1, tap.weights[1]);
        }
    });
}

impl<'a> TermGame<'a> {
    pub(crate) fn new(term: &Term, cohort: &'a Cohort) -> Self {
        let is_lone = |&axis: &usize| match term.axes[axis].coordinate {
            Coordinate::Feature(feature) => term.features().filter(|&other| other == feature).count() == 1,
            _ => false,
        };
        let (lone, listed): (Vec<usize>, Vec<usize>) = (0..term.axes.len()).partition(is_lone);
        let (mut cells, mut players) = (vec![0], indexmap::IndexSet::new());
        for &axis in listed.iter().chain(&lone) {
            let (size, stride) = (term.axes[axis].size(), cell_count(&term.axes[axis + 1..]));
            cells = cells.iter().flat_map(|cell| (0..size).map(move |position| cell + position * stride)).collect();
            players.extend(term.axes[axis].coordinate.features().iter().copied());
        }
        let [list_axes, lone_axes] =
            [listed, lone].map(|axes| axes.iter().map(|&at| term.axes[at].clone()).collect::<Vec<_>>());
        let weights = |axis: &Axis| {
            let (feature, mut weights) = (axis.coordinate.features()[0], vec![0.0; axis.size()]);
            let alone = [Axis { coordinate: Coordinate::Feature(0), ..axis.clone() }];
            for value in cohort.slices(feature) {
                for_each_cell(&alone, &[value], |position, weight| {
                    weights[position] += f64::from(weight) / SLICES as f64
                });
            }
            weights
        };
        let (table, weights) =
            (cells.iter().map(|&cell| term.central[cell]).collect(), lone_axes.iter().map(weights).collect());
        Self { cohort, list_axes, lone_axes, players: players.into_iter().collect(), table, weights }
    }

    pub(crate) fn players(&self) -> &[usize] {
        &self.players
    }

    /// The features that a table is made for.
    pub(crate) fn listed(&self) -> &[usize] {
        &self.players[..self.players.len() - self.lone_axes.len()]
    }

    /// For each cell of the lone axes, each player's share in a row with these values of the listed features.
    pub(crate) fn tabulate(&self, row: &[Value]) -> Vec<Share> {
        let (count, listed, cells) = (self.players.len(), self.listed().len(), cell_count(&self.lone_axes));
        let mut point = row.to_vec();
        let worths = (0..1 << listed).flat_map(|present| {
            let given_lists = self.over_lists(row, present, &mut point);
            let worth = move |lone: usize| (present | lone << listed, self.over_lone(given_lists.clone(), lone));
            (0..1 << self.lone_axes.len()).map(worth)
        });
        exact(count, cells, worths).into_iter().map(Share::narrow).collect()
    }

    /// Adds to `shares` those of the rows from `first` on. There are at most [`RUN`], each with its own of the `tables`.
    #[inline(always)]
    pub(crate) fn add<S: Simd>(&self, simd: S, tables: &[&[Share]], rows: &Rows, first: usize, shares: &mut [Share]) {
        // For each corner around the rows, each row's cell and weight.
        let mut corners = Vec::with_capacity(1 << self.lone_axes.len());
        corners.push(([0; RUN], [1.0; RUN]));
        for axis in &self.lone_axes {
            let (positions, fractions) = axis.locate_run(simd, rows, first, tables.len());
            let (size, is_between) = (axis.size() as u32, fractions.iter().any(|&fraction| fraction > 0.0));
            for corner in 0..corners.len() {
                let (cells, weights): ([u32; RUN], [f32; RUN]) = corners[corner];
                let near: [u32; RUN] = from_fn(|at| cells[at] * size + positions[at]);
                corners[corner] = (near, from_fn(|at| weights[at] * (1.0 - fractions[at])));
                // A corner of weight zero adds nothing, so no row's bits depend on whether the others need it.
                if is_between {
                    corners.push((
                        from_fn(|at| near[at] + u32::from(fractions[at] > 0.0)),
                        from_fn(|at| weights[at] * fractions[at]),
                    ));
                }
            }
        }
        let count = self.players.len();
        for (cells, weights) in &corners {
            for (place, &player) in self.players.iter().enumerate() {
                let each_row = shares.chunks_exact_mut(rows.width).zip(tables).zip(cells.iter().zip(weights));
                for ((shares, table), (&cell, weight)) in each_row {
                    let (sum, share) = (&mut shares[player], table[cell as usize * count + place]);
                    *sum =
                        Share { effect: sum.effect + weight * share.effect, alone: sum.alone + weight * share.alone };
                }
            }
        }
    }

    /// The game as a weighted sum of tables' values, which holds for any row.
    pub(crate) fn parts(&self) -> impl Iterator<Item = Part<'_, impl Iterator<Item = Coalition>>> {
        (0..1_usize << self.lone_axes.len()).map(move |lone| {
            let lone_axes = self.lone_axes.iter().enumerate().map(|(bit, axis)| (axis, lone >> bit & 1 == 1));
            let lines = self.table.chunks(cell_count(&self.lone_axes));
            let coalition = move |present: usize| {
                let (mut draws, players) = (Vec::new(), present | lone << self.listed().len());
                self.for_each_draw(present, |chance, drawn| draws.push((chance, drawn.to_vec())));
                let shares = exact(self.players.len(), 1, [(players, [1.0])].into_iter());
                Coalition { draws, shares: self.players.iter().copied().zip(shares).collect() }
            };
            Part {
                axes: self.list_axes.iter().map(|axis| (axis, true)).chain(lone_axes).collect(),
                table: lines.flat_map(|line| self.over_lone(line.to_vec(), lone)).collect(),
                coalitions: (0..1 << self.listed().len()).map(coalition),
            }
        })
    }

    /// The expected table over the lone axes, when the listed features whose bits are not `present` are drawn.
    fn over_lists(&self, row: &[Value], present: usize, point: &mut [Value]) -> Vec<f64> {
        let cells = cell_count(&self.lone_axes);
        let mut worths = vec![0.0; cells];
        self.listed().iter().for_each(|&feature| point[feature] = row[feature]);
        self.for_each_draw(present, |chance, drawn| {
            drawn.iter().for_each(|&(feature, value)| point[feature] = value);
            for_each_cell(&self.list_axes, point, |cell, weight| {
                let line = &self.table[cell * cells..];
                worths.iter_mut().zip(line).for_each(|(worth, value)| *worth += chance * f64::from(weight) * value);
            });
        });
        worths
    }

    /// Hands `each` the chance and the values of every draw of those features. Where their values have too many
    /// combinations, a lattice of the slices stands for them all.
    fn for_each_draw(&self, present: usize, mut each: impl FnMut(f64, &[(usize, Value)])) {
        let most = (POINTS >> self.listed().len()).max(1);
        let absent = self.listed().iter().enumerate().filter(|(bit, _)| present >> bit & 1 == 0);
        let (absent, mut drawn) = (absent.map(|(_, &feature)| feature), Vec::new());
        let count = |feature: usize| self.cohort.values(feature).count();
        let combinations = absent.clone().map(count).fold(1, usize::saturating_mul);
        if combinations > most {
            let draws = most.min(SLICES);
            for draw in 0..draws {
                drawn.clear();
                drawn.extend(self.cohort.lattice_point(absent.clone(), draw, draws));
                each(1.0 / draws as f64, &drawn);
            }
            return;
        }
        for combination in 0..combinations {
            let (mut rest, mut chance) = (combination, 1.0);
            drawn.clear();
            for feature in absent.clone() {
                let (value, slices) =
                    self.cohort.values(feature).nth(rest % count(feature)).expect("it is below the count");
                (chance, rest) = (chance * slices as f64 / SLICES as f64, rest / count(feature));
                drawn.push((feature, value));
            }
            each(chance, &drawn);
        }
    }

    /// The same table, averaged along each lone axis whose bit is not `present`.
    fn over_lone(&self, mut worths: Vec<f64>, present: usize) -> Vec<f64> {
        for (axis, weights) in self.weights.iter().enumerate().filter(|(axis, _)| present >> axis & 1 == 0) {
            let (lines, stride) = lines_along(&self.lone_axes, axis);
            for line in lines {
                let mean: f64 =
                    worths[line..].iter().step_by(stride).zip(weights).map(|(worth, weight)| worth * weight).sum();
                worths[line..].iter_mut().step_by(stride).take(weights.len()).for_each(|worth| *worth = mean);
            }
        }
        worths
    }
}
