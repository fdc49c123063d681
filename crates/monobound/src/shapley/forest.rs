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

/// The outcomes of a party's conditions, by the party and the values of its features.
pub(super) type Memo = IndexMap<(usize, Vec<Value>), Vec<Share>, RandomState>;

pub(super) struct Game<'a> {
    forest: &'a Forest,
    cohort: &'a Cohort,
    parties: Vec<Party<'a>>,
    /// Each one's value, and the conditions on its path, numbered through all the parties.
    leaves: Vec<(f32, Vec<u32>)>,
    /// For each condition, the share of the cohort that meets it.
    chances: Vec<f32>,
    nodes: Vector,
    weights: Vector,
}

/// A list, or a feature that is in none.
#[derive(Default)]
struct Party<'a> {
    features: Vec<usize>,
    axes: IndexSet<usize>,
    /// What a path asks of these features.
    conditions: IndexSet<Vec<Turn<'a>>, RandomState>,
}

impl<'a> Game<'a> {
    /// The leaves count in this `unit`.
    pub(super) fn new(forest: &'a Forest, unit: f64, spec: &Spec, cohort: &'a Cohort) -> Self {
        let mut parties: IndexMap<Vec<usize>, Party<'a>> = IndexMap::new();
        let mut party_of = Vec::new();
        for (at, axis) in forest.axes.iter().enumerate() {
            let first = axis.coordinate.features()[0];
            let features = spec.group_of(first).map_or(vec![first], |group| group.features().to_vec());
            let entry = parties.entry(features.clone());
            party_of.push(entry.index());
            entry.or_insert_with(|| Party { features, ..Party::default() }).axes.insert(at);
        }
        let (mut parties, mut leaves) = (Vec::from_iter(parties.into_values()), Vec::new());
        for tree in &forest.trees {
            tree.for_each_leaf(&mut Vec::new(), &mut |value, path| {
                let mut turns = path.to_vec();
                turns.sort_by_key(|turn| party_of[turn.axis]);
                let conditions = turns.chunk_by(|a, b| party_of[a.axis] == party_of[b.axis]).map(|turns| {
                    let party = party_of[turns[0].axis];
                    (party, parties[party].conditions.insert_full(turns.to_vec()).0)
                });
                leaves.push(((value / unit) as f32, Vec::from_iter(conditions)));
            });
        }
        let start = |party: usize| parties[..party].iter().map(|party| party.conditions.len()).sum::<usize>();
        let starts = Vec::from_iter((0..parties.len()).map(start));
        let numbered = |(party, condition): (usize, usize)| (starts[party] + condition) as u32;
        let leaves =
            leaves.into_iter().map(|(value, path)| (value, path.into_iter().map(numbered).collect())).collect();
        let (nodes, weights) = gauss_legendre();
        let mut game = Self { forest, cohort, parties, leaves, chances: Vec::new(), nodes, weights };
        let typical = cohort.typical_row();
        let chances = game.parties.iter().flat_map(|party| game.worths(party, &typical, 0));
        game.chances = chances.map(|chance| chance as f32).collect();
        game
    }

    /// Adds each feature's share in a row.
    #[inline(always)]
    pub(super) fn add(&self, row: &[Value], memo: &mut Memo, shares: &mut [Share]) {
        let positions = self.forest.locate(row);
        let conditions = self.parties.iter().flat_map(|party| &party.conditions);
        let gap = |(turns, chance): (&Vec<Turn<'_>>, &f32)| f32::from(meets(turns, &positions)) - chance;
        let gaps = Vec::from_iter(conditions.zip(&self.chances).map(gap));
        let factor = |at: u32| -> Vector {
            let (chance, gap) = (self.chances[at as usize], gaps[at as usize]);
            self.nodes.map(|joined| chance + joined * gap)
        };
        // For each condition, what the leaves behind it are worth apart from it.
        let (mut stakes, mut before) = (vec![[0.0; LANES]; gaps.len()], Vec::new());
        for (value, path) in &self.leaves {
            let (mut product, mut after) = ([*value; LANES], [1.0; LANES]);
            before.clear();
            for &at in path {
                before.push(product);
                product = times(product, factor(at));
            }
            for (&at, &before) in path.iter().zip(&before).rev() {
                let (stake, more) = (&mut stakes[at as usize], times(before, after));
                (*stake, after) = (from_fn(|lane| stake[lane] + more[lane]), times(after, factor(at)));
            }
        }

        let mut outcomes = stakes.iter().zip(&gaps);
        for (number, party) in self.parties.iter().enumerate() {
            let within = (party.features.len() > 1).then(|| self.within_list(number, row, memo));
            for (condition, (&stake, &gap)) in outcomes.by_ref().take(party.conditions.len()).enumerate() {
                let whole = [Share { effect: gap, alone: gap }];
                let parts = within.map_or(&whole[..], |parts| &parts[condition * party.features.len()..]);
                let average: f32 = times(stake, self.weights).iter().sum();
                for (&feature, part) in party.features.iter().zip(parts) {
                    shares[feature].effect += average * part.effect;
                    shares[feature].alone += stake[NODES] * part.alone;
                }
            }
        }
    }

    /// Condition by condition, each of a list's features' share in meeting it.
    fn within_list<'m>(&self, number: usize, row: &[Value], memo: &'m mut Memo) -> &'m [Share] {
        if memo.len() * self.chances.len() > MOST_REMEMBERED {
            memo.clear();
        }
        let party = &self.parties[number];
        memo.entry((number, party.features.iter().map(|&feature| row[feature]).collect())).or_insert_with(|| {
            let worths = (0..1 << party.features.len()).map(|present| (present, self.worths(party, row, present)));
            exact(party.features.len(), party.conditions.len(), worths).into_iter().map(Share::narrow).collect()
        })
    }

    /// The chance of each of a party's conditions, when its features whose bits are not `present` are drawn.
    fn worths(&self, party: &Party<'_>, row: &[Value], present: usize) -> Vec<f64> {
        let drawn = party.features.iter().enumerate().filter(|(bit, _)| present >> bit & 1 == 0).map(|(_, &at)| at);
        let draws = if drawn.clone().count() == 0 { 1 } else { (POINTS >> party.features.len()).clamp(1, SLICES) };
        let (mut point, mut positions) = (row.to_vec(), vec![0; self.forest.axes.len()]);
        let mut worths = vec![0.0; party.conditions.len()];
        for draw in 0..draws {
            self.cohort.lattice_point(drawn.clone(), draw, draws).for_each(|(feature, value)| point[feature] = value);
            party.axes.iter().for_each(|&axis| positions[axis] = self.forest.axes[axis].locate(&point).0);
            for (worth, turns) in worths.iter_mut().zip(&party.conditions) {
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
