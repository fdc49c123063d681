//! Features joined by lists, and their order of importance.

use std::collections::BTreeSet;

/// How the features of a group are related.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    /// One feature, in no list.
    Alone,
    /// Values may be swapped.
    Weak,
    /// Amounts may be moved.
    Strong,
}

/// A set of a group's features: bit `i` stands for the group's `i`th.
pub(crate) type Set = u16;

/// Monotone features that lists join, directly or through each other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    features: Vec<usize>,
    relation: Relation,
    /// For each feature, all that outrank it.
    above: Vec<Set>,
    /// The sets that are closed upward in importance, less those that fall into unrelated parts, which add nothing.
    closed: Vec<Set>,
}

impl Group {
    /// `pairs` holds (more important, less important) features. Returns `None` when they form a cycle.
    pub(crate) fn new(features: Vec<usize>, relation: Relation, pairs: &BTreeSet<(usize, usize)>) -> Option<Self> {
        let count = features.len();
        let directly_above = |less| set_of((0..count).filter(|&more| pairs.contains(&(features[more], less))));
        let mut above: Vec<Set> = features.iter().map(|&less| directly_above(less)).collect();
        for middle in 0..count {
            for less in 0..count {
                if has(above[less], middle) {
                    above[less] |= above[middle];
                }
            }
        }
        if (0..count).any(|position| has(above[position], position)) {
            return None;
        }
        let mut group = Self { features, relation, above, closed: Vec::new() };
        group.closed = (1..1 << count).filter(|&set| group.is_closed(set) && group.is_connected(set)).collect();
        Some(group)
    }

    /// The features, ascending.
    pub(crate) fn features(&self) -> &[usize] {
        &self.features
    }

    /// How they are related.
    pub(crate) fn relation(&self) -> Relation {
        self.relation
    }

    /// Every (more important, less important) pair of features, implied ones included.
    pub(crate) fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        let above = |(&less, &above)| self.features_in(above).map(move |more| (more, less));
        self.features.iter().zip(&self.above).flat_map(above)
    }

    /// Whether every two features are ranked.
    pub(crate) fn is_chain(&self) -> bool {
        let count = self.features.len();
        self.above.iter().map(|set| set.count_ones() as usize).sum::<usize>() == count * (count - 1) / 2
    }

    /// The sets of features that hold, with each member, all that outrank it. For a chain these are its prefixes.
    pub(crate) fn closed_sets(&self) -> impl Iterator<Item = Vec<usize>> {
        self.closed.iter().map(|&set| self.features_in(set).collect())
    }

    /// A few of the closed sets, enough for a model: each feature with all that outrank it, and the whole group.
    pub(crate) fn principal_sets(&self) -> impl Iterator<Item = Vec<usize>> {
        let whole = (1 << self.features.len()) - 1;
        let sets = self.above.iter().enumerate().map(|(position, above)| above | 1 << position).chain([whole]);
        sets.collect::<BTreeSet<Set>>().into_iter().map(|set| self.features_in(set).collect())
    }

    pub(crate) fn closed(&self) -> &[Set] {
        &self.closed
    }

    pub(crate) fn outranks(&self, more: usize, less: usize) -> bool {
        has(self.above[less], more)
    }

    pub(crate) fn features_in(&self, set: Set) -> impl Iterator<Item = usize> {
        positions(set).map(|position| self.features[position])
    }

    fn is_closed(&self, set: Set) -> bool {
        positions(set).all(|position| self.above[position] & !set == 0)
    }

    fn is_connected(&self, set: Set) -> bool {
        let with_those_above = |position: usize| positions(self.above[position] | 1 << position).collect();
        merge_overlapping(positions(set).map(with_those_above)).len() == 1
    }
}

pub(crate) fn positions(set: Set) -> impl Iterator<Item = usize> {
    let rest = std::iter::successors(Some(set), |&set| Some(set & set.wrapping_sub(1)));
    rest.take_while(|&set| set != 0).map(|set| set.trailing_zeros() as usize)
}

pub(crate) fn set_of(positions: impl Iterator<Item = usize>) -> Set {
    positions.fold(0, |set, position| set | 1 << position)
}

fn has(set: Set, position: usize) -> bool {
    set >> position & 1 == 1
}

/// Joins sets that share a member until none do. Each result is ascending, and so is their list.
pub(crate) fn merge_overlapping(sets: impl IntoIterator<Item = Vec<usize>>) -> Vec<Vec<usize>> {
    let mut merged: Vec<Vec<usize>> = Vec::new();
    for mut set in sets {
        let overlapping: Vec<_> = merged.extract_if(.., |other| other.iter().any(|item| set.contains(item))).collect();
        set.extend(overlapping.into_iter().flatten());
        set.sort_unstable();
        set.dedup();
        merged.push(set);
    }
    merged.sort_unstable();
    merged
}
