//! Why a tree is monotone, from its leaves.
//!
//! A move up an axis is a series of steps from one position to the next. A step changes a tree's value only from the
//! first split that parts the two positions, so it is enough to compare, under each such split, every two leaves that the
//! rest of a row can reach together. Where all the leaves on one side lie under all those on the other, which is how
//! most trainers keep the order, that takes one comparison.

use super::{Axis, Forest, Tree, Turn};
use crate::spec::Spec;

/// A step up an axis on which one tree falls. Other trees may make up for it.
pub(crate) struct Reversal<'a> {
    pub axis: usize,
    /// The step is from this position to the next.
    pub from: usize,
    /// What the row must pass on the other axes.
    pub turns: Vec<Turn<'a>>,
    pub fall: f64,
}

struct Prover<'a> {
    axes: &'a [Axis],
    path: Vec<Turn<'a>>,
    found: Vec<Reversal<'a>>,
    most: usize,
}

impl Forest {
    /// At most so many reversals in each tree. With none, the sum never falls along a monotone axis.
    pub(crate) fn reversals(&self, spec: &Spec, most: usize) -> Vec<Reversal<'_>> {
        let is_move = |axis: usize, from: usize| self.axes[axis].is_move(spec, from);
        let of_tree = |tree| {
            let mut prover = Prover { axes: &self.axes, path: Vec::new(), found: Vec::new(), most };
            prover.visit(tree, &is_move);
            prover.found
        };
        self.trees.iter().flat_map(of_tree).collect()
    }
}

impl<'a> Prover<'a> {
    fn visit(&mut self, tree: &'a Tree, is_move: &impl Fn(usize, usize) -> bool) {
        let &Tree::Split(axis, ref set, ref left, ref right) = tree else { return };
        for from in set.0.iter().filter_map(|&flip| (flip as usize).checked_sub(1)) {
            if is_move(axis, from) && self.admits(axis, from) && self.admits(axis, from + 1) {
                let pair = if set.contains(from) { [right, left] } else { [left, right] };
                self.compare(pair.map(Box::as_ref), axis, from);
            }
        }
        for (subtree, is_right) in [(left, false), (right, true)] {
            self.path.push(Turn { axis, right: set, is_right });
            if self.is_open(axis) {
                self.visit(subtree, is_move);
            }
            self.path.pop();
        }
    }

    /// Follows the row before a step down one subtree, and the row after it down the other.
    fn compare(&mut self, pair: [&'a Tree; 2], moved: usize, from: usize) {
        let fall = pair[0].range()[1] - pair[1].range()[0];
        if fall <= 0.0 || self.found.len() == self.most {
            return;
        }
        let end = usize::from(matches!(pair[0], Tree::Leaf(_)));
        let &Tree::Split(axis, ref set, ref left, ref right) = pair[end] else {
            let turns = self.path.iter().copied().filter(|turn| turn.axis != moved).collect();
            return self.found.push(Reversal { axis: moved, from, turns, fall });
        };
        for (subtree, is_right) in [(left, false), (right, true)] {
            let (turn, mut pair) = (Turn { axis, right: set, is_right }, pair);
            pair[end] = subtree;
            self.path.push(turn);
            if if axis == moved { turn.admits(from + end) } else { self.is_open(axis) } {
                self.compare(pair, moved, from);
            }
            self.path.pop();
        }
    }

    fn admits(&self, axis: usize, position: usize) -> bool {
        self.path.iter().all(|turn| turn.axis != axis || turn.admits(position))
    }

    /// Whether the path admits any position of an axis. The first that it admits is 0, or one at which a set flips.
    fn is_open(&self, axis: usize) -> bool {
        let flips = self.path.iter().filter(|turn| turn.axis == axis).flat_map(|turn| &turn.right.0);
        flips.chain(&[0]).any(|&at| (at as usize) < self.axes[axis].size() && self.admits(axis, at as usize))
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rand::rngs::ChaCha8Rng;

    use super::*;
    use crate::model::forest::Positions;
    use crate::order::Coordinate;
    use crate::tests::support::{product, random};

    fn random_tree(random: &mut ChaCha8Rng, level: f64, depth: usize) -> Tree {
        if depth == 0 || random.random_bool(0.15) {
            return Tree::Leaf(level + f64::from(random.random_range(0..3)));
        }
        let (cut, others) = (random.random_range(1..4), random.random_range(0..32_u32));
        let is_plain = random.random_bool(0.9);
        let set = Positions::of(5, |at| if is_plain && at < 4 { at >= cut } else { others >> at & 1 == 1 });
        let [left, right] = [0.0, 2.0].map(|rise| random_tree(random, level + rise, depth - 1).into());
        Tree::Split(random.random_range(0..3), set, left, right)
    }

    #[test]
    fn a_tree_has_a_reversal_just_when_brute_force_finds_a_fall() {
        let spec = "target = 'y'\nfeatures = { a = 'increasing', b = 'decreasing', c = 'free' }".parse().unwrap();
        let knots = vec![0.0, 1.0, 2.0, 3.0];
        let axis = |at| Axis { coordinate: Coordinate::Feature(at), knots: knots.clone(), binned: true, slots: 1 };
        let (cells, mut random, mut proven) = (product(&vec![Vec::from_iter(0..5); 3]), random(0), 0);
        for _ in 0..3000 {
            let forest = Forest::new(0.0, (0..3).map(axis).collect(), vec![random_tree(&mut random, 0.0, 3)]);
            let value =
                |cell: &[usize], raised: usize| forest.trees[0].value(|at| cell[at] + usize::from(at == raised));
            let falls = |cell: &Vec<usize>| (0..2).any(|axis| cell[axis] < 3 && value(cell, axis) < value(cell, 3));
            let is_proven = forest.reversals(&spec, 1).is_empty();
            assert_eq!(is_proven, !cells.iter().any(falls), "{:?}", forest.trees);
            proven += usize::from(is_proven);
        }
        assert!((500..2500).contains(&proven), "{proven}");
    }
}
