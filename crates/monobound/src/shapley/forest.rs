//! A forest's Shapley values against a cohort.
//!
//! The game is that of a [term](super::term). A leaf is worth its value times, for each feature on its path, 1 or 0 if
//! the feature is the row's own and the cohort's share if it is drawn. By Owen's multilinear extension, a feature's
//! Shapley value in such a product is an integral over the chance that each other feature has joined. That is a
//! polynomial, so quadrature gives it exactly.
//!
//! A list's sums mix its features, so they join together, in any order among themselves: their Owen values.

use std::array::from_fn;
use std::f64::consts::PI;

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};

use super::term::POINTS;
use super::{Share, exact};
use crate::encode::Value;
use crate::lanes::LANES;
use crate::model::cohorts::{Cohort, SLICES};
use crate::model::forest::{Forest, Turn};
use crate::spec::Spec;

/// The quadrature's nodes, exact for a path that reads 30 features. In the last lane every other feature has joined.
const NODES: usize = LANES - 1;
/// The shares that one [`Memo`] may hold.
const MOST_REMEMBERED: usize = 1 << 20;

type Vector = [f32; LANES];

/// Each feature's share in meeting a union's conditions, by the union and the values of its features.
pub(super) type Memo = IndexMap<(usize, Vec<Value>), Vec<Share>, RandomState>;

pub(super) struct ForestGame<'a> {
    forest: &'a Forest,
    cohort: &'a Cohort,
    unions: Vec<Union<'a>>,
    /// Each one's value, and the conditions on its path, numbered through all the unions.
    leaves: Vec<(f32, Vec<u32>)>,
    /// For each condition, the share of the cohort that meets it.
    chances: Vec<f32>,
    nodes: Vector,
    weights: Vector,
}

/// Features that join a coalition together, which Owen calls a union: a list, or a feature that is in none.
#[derive(Default)]
struct Union<'a> {
    features: Vec<usize>,
    axes: IndexSet<usize>,
    /// What a path asks of these features.
    conditions: IndexSet<Vec<Turn<'a>>, RandomState>,
}

impl<'a> ForestGame<'a> {
    /// The leaves count in this `unit`.
    pub(super) fn new(forest: &'a Forest, unit: f64, spec: &Spec, cohort: &'a Cohort) -> Self {
        let mut unions: IndexMap<Vec<usize>, Union<'a>> = IndexMap::new();
        let mut union_of = Vec::new();
        for (at, axis) in forest.axes.iter().enumerate() {
            let first = axis.coordinate.features()[0];
            let features = spec.group_of(first).map_or(vec![first], |group| group.features().to_vec());
            let entry = unions.entry(features.clone());
            union_of.push(entry.index());
            entry.or_insert_with(|| Union { features, ..Union::default() }).axes.insert(at);
        }
        let (mut unions, mut leaves) = (Vec::from_iter(unions.into_values()), Vec::new());
        for tree in &forest.trees {
            tree.for_each_leaf(&mut Vec::new(), &mut |value, path| {
                let mut turns = path.to_vec();
                turns.sort_by_key(|turn| union_of[turn.axis]);
                let conditions = turns.chunk_by(|a, b| union_of[a.axis] == union_of[b.axis]).map(|turns| {
                    let union = union_of[turns[0].axis];
                    (union, unions[union].conditions.insert_full(turns.to_vec()).0)
                });
                leaves.push(((value / unit) as f32, Vec::from_iter(conditions)));
            });
        }
        let start = |union: usize| unions[..union].iter().map(|union| union.conditions.len()).sum::<usize>();
        let starts = Vec::from_iter((0..unions.len()).map(start));
        let numbered = |(union, condition): (usize, usize)| (starts[union] + condition) as u32;
        let leaves =
            leaves.into_iter().map(|(value, path)| (value, path.into_iter().map(numbered).collect())).collect();
        let (nodes, weights) = gauss_legendre();
        let mut game = Self { forest, cohort, unions, leaves, chances: Vec::new(), nodes, weights };
        let typical = cohort.typical_row();
        let chances = game.unions.iter().flat_map(|union| game.worths(union, &typical, 0));
        game.chances = chances.map(|chance| chance as f32).collect();
        game
    }

    /// Adds each feature's share in a row.
    #[inline(always)]
    pub(super) fn add(&self, row: &[Value], memo: &mut Memo, shares: &mut [Share]) {
        let positions = self.forest.locate(row);
        let conditions = self.unions.iter().flat_map(|union| &union.conditions);
        let gap = |(turns, chance): (&Vec<Turn<'_>>, &f32)| f32::from(meets(turns, &positions)) - chance;
        let gaps = Vec::from_iter(conditions.zip(&self.chances).map(gap));
        let factor = |at: u32| -> Vector {
            let (chance, gap) = (self.chances[at as usize], gaps[at as usize]);
            self.nodes.map(|joined| chance + joined * gap)
        };
        // For each condition, the sum over its leaves of their value times their other conditions' factors.
        let (mut cofactors, mut before) = (vec![[0.0; LANES]; gaps.len()], Vec::new());
        for (value, path) in &self.leaves {
            let (mut product, mut after) = ([*value; LANES], [1.0; LANES]);
            before.clear();
            for &at in path {
                before.push(product);
                product = times(product, factor(at));
            }
            for (&at, &before) in path.iter().zip(&before).rev() {
                let (cofactor, more) = (&mut cofactors[at as usize], times(before, after));
                (*cofactor, after) = (from_fn(|lane| cofactor[lane] + more[lane]), times(after, factor(at)));
            }
        }

        let mut outcomes = cofactors.iter().zip(&gaps);
        for (number, union) in self.unions.iter().enumerate() {
            let within = (union.features.len() > 1).then(|| self.within_list(number, row, memo));
            for (condition, (&cofactor, &gap)) in outcomes.by_ref().take(union.conditions.len()).enumerate() {
                let whole = [Share { effect: gap, alone: gap }];
                let parts = within.map_or(&whole[..], |parts| &parts[condition * union.features.len()..]);
                let average: f32 = times(cofactor, self.weights).iter().sum();
                for (&feature, part) in union.features.iter().zip(parts) {
                    shares[feature].effect += average * part.effect;
                    shares[feature].alone += cofactor[NODES] * part.alone;
                }
            }
        }
    }

    /// Condition by condition, each of a list's features' share in meeting it.
    fn within_list<'m>(&self, number: usize, row: &[Value], memo: &'m mut Memo) -> &'m [Share] {
        if memo.len() * self.chances.len() > MOST_REMEMBERED {
            memo.clear();
        }
        let union = &self.unions[number];
        memo.entry((number, union.features.iter().map(|&feature| row[feature]).collect())).or_insert_with(|| {
            let worths = (0..1 << union.features.len()).map(|present| (present, self.worths(union, row, present)));
            exact(union.features.len(), union.conditions.len(), worths).into_iter().map(Share::narrow).collect()
        })
    }

    /// The chance of each of a union's conditions, when its features whose bits are not `present` are drawn.
    fn worths(&self, union: &Union<'_>, row: &[Value], present: usize) -> Vec<f64> {
        let drawn = union.features.iter().enumerate().filter(|(bit, _)| present >> bit & 1 == 0).map(|(_, &at)| at);
        let draws = if drawn.clone().count() == 0 { 1 } else { (POINTS >> union.features.len()).clamp(1, SLICES) };
        let (mut point, mut positions) = (row.to_vec(), vec![0; self.forest.axes.len()]);
        let mut worths = vec![0.0; union.conditions.len()];
        for draw in 0..draws {
            self.cohort.lattice_point(drawn.clone(), draw, draws).for_each(|(feature, value)| point[feature] = value);
            union.axes.iter().for_each(|&axis| positions[axis] = self.forest.axes[axis].locate(&point).0);
            for (worth, turns) in worths.iter_mut().zip(&union.conditions) {
                *worth += f64::from(meets(turns, &positions)) / draws as f64;
            }
        }
        worths
    }
}

fn meets(turns: &[Turn<'_>], positions: &[usize]) -> bool {
    turns.iter().all(|turn| turn.admits(positions[turn.axis]))
}

#[inline(always)]
fn times(first: Vector, second: Vector) -> Vector {
    from_fn(|lane| first[lane] * second[lane])
}

/// The nodes and weights on 0 to 1, by Newton's method on the Legendre polynomial.
fn gauss_legendre() -> (Vector, Vector) {
    let (mut nodes, mut weights, count) = ([1.0; LANES], [0.0; LANES], NODES as f64);
    for at in 0..NODES {
        let (mut root, mut slope) = (libm::cos(PI * (at as f64 + 0.75) / (count + 0.5)), 1.0);
        for _ in 0..6 {
            let raise = |(value, last): (f64, f64), degree: usize| {
                let degree = degree as f64;
                (((2.0 * degree - 1.0) * root * value - (degree - 1.0) * last) / degree, value)
            };
            let (value, last) = (1..=NODES).fold((1.0, 0.0), raise);
            slope = count * (root * value - last) / (root * root - 1.0);
            root -= value / slope;
        }
        (nodes[at], weights[at]) = (root.midpoint(1.0) as f32, ((1.0 - root * root) * slope * slope).recip() as f32);
    }
    (nodes, weights)
}
