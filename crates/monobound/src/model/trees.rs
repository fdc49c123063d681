//! How trees enter a model.
//!
//! Its own are added to a share of the sum of its terms, for the central model and both ends of the interval alike. A
//! champion's take the central model's place. Neither touches the members' variance, so which points are confident is
//! still a matter of the terms alone.

use serde::{Deserialize, Serialize};

use super::certificate::LARGEST_VALUE;
use super::{Forest, Model, RUN};
use crate::encode::Rows;
use crate::ensemble::{Mean, Trees};
use crate::limits;

/// Trees that were boosted on top of the terms.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Boosted {
    /// The shrinkage factor of the terms' sum. Monotone trees can only steepen a curve, so without it they could not
    /// make the prediction flatter in one region.
    pub weight: f64,
    /// The share of the held-out loss that they took off.
    pub gain: f64,
    pub forest: Forest,
}

impl Boosted {
    /// Follows a shift of the terms' intercept, so that the whole sum moves by as much.
    pub(crate) fn follow(&mut self, shift: f64) {
        self.forest.base += (1.0 - self.weight) * shift;
    }
}

impl Model {
    /// The same model with these trees of its own, and with a champion's, whose sum is on the scale of the link.
    pub(crate) fn with_trees(self, mut boosted: Option<Boosted>, mut champion: Option<Forest>) -> Result<Self, String> {
        if self.output.mean() != Mean::Central && (boosted.is_some() || champion.is_some()) {
            return Err("it has trees, but no central model".into());
        }
        if let Some(Boosted { weight, forest, .. }) = &mut boosted {
            if !(0.01..=1.0).contains(weight) {
                return Err("the weight of its terms is out of range".into());
            }
            forest.certify(self.spec(), LARGEST_VALUE).map_err(|problem| format!("its trees: {problem}"))?;
        }
        if let Some(forest) = &mut champion {
            forest.certify(self.spec(), limits::MAGNITUDE).map_err(|problem| format!("its champion: {problem}"))?;
        }
        Ok(Self { boosted, champion, ..self })
    }

    /// For a model with a champion, the fit of our own that its members belong to. It has the same policy, but no
    /// promise: that was tested on the champion's decisions.
    pub fn own_fit(&self) -> Option<Self> {
        self.champion.as_ref()?;
        let mut own = Self { champion: None, ..self.clone() };
        own.policy.promised = None;
        Some(own)
    }

    /// Its terms alone.
    pub(crate) fn without_trees(&self) -> Self {
        Self { boosted: None, champion: None, ..self.clone() }
    }

    pub(crate) fn boosted(&self) -> Option<&Boosted> {
        self.boosted.as_ref()
    }

    pub(crate) fn champion(&self) -> Option<&Forest> {
        self.champion.as_ref()
    }

    /// What trees it has, if any.
    pub fn trees(&self) -> Option<Trees> {
        let (champion, boosted) = (self.champion(), self.boosted());
        (champion.is_some() || boosted.is_some()).then(|| Trees {
            champion: champion.map(|forest| forest.trees.len()),
            own: boosted.map_or(0, |own| own.forest.trees.len()),
            gain: boosted.map(|own| own.gain),
        })
    }

    /// The share of the terms' sum that the interval is made from.
    pub(crate) fn weight_of_terms(&self) -> f64 {
        self.boosted().map_or(1.0, |own| own.weight)
    }

    /// What its own trees add to a run of points, with the part of an offset that the weight takes off.
    pub(super) fn boosts(&self, points: &Rows, first: usize, count: usize) -> Option<[f64; RUN]> {
        let Boosted { weight, forest, .. } = self.boosted()?;
        let (boosts, known) = (forest.sums(self.simd, points, first, count), self.known_sums(points, first, count));
        Some(std::array::from_fn(|at| boosts[at] + (1.0 - weight) * known[at]))
    }

    /// Turns the terms' `sums` for a run of points into those that the model predicts from. Its own trees' `boosts` are
    /// worked out here unless they are given.
    pub(super) fn add_trees(&self, points: &Rows, first: usize, boosts: Option<[f64; RUN]>, sums: &mut [f64]) {
        if let Some(champion) = &self.champion {
            let linked = champion.sums(self.simd, points, first, sums.len());
            sums.iter_mut().zip(linked).for_each(|(sum, linked)| *sum = self.output.sum_of_linked(linked));
        } else if let Some(boosts) = boosts.or_else(|| self.boosts(points, first, sums.len())) {
            sums.iter_mut().zip(boosts).for_each(|(sum, boost)| *sum = self.weight_of_terms() * *sum + boost);
        }
    }

    /// Lets the trees follow a shift of the terms' intercept, on the scale of the link.
    pub(super) fn shift_trees(&mut self, shift: f64) {
        let unit = self.output.link_unit();
        self.boosted.iter_mut().for_each(|own| own.follow(shift / unit));
        self.champion.iter_mut().for_each(|forest| forest.base += shift);
    }
}
