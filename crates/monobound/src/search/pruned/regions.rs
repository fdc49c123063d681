//! Branch and bound over boxes of the domain, down to those whose blocks are small enough to list.
//!
//! So memory stays bounded whatever the lists are, and most of a large block is never listed.

use fearless_simd::{Level, dispatch};

use super::Search;
use super::table::Kind;
use crate::encode::Value;
use crate::search::region::{Region, combinations, halves};

impl Search<'_> {
    /// Searches the whole domain, tightest regions first, and says whether it got through.
    pub(super) fn search_regions(&mut self) -> bool {
        let (domain, most) = (self.table.domain, self.plan.proof_lists);
        let mut regions = vec![domain.whole.clone()];
        while let Some(region) = regions.pop() {
            if !self.may_pass_cutoff(&region) {
                continue;
            }
            if self.evaluator.is_over() {
                return false;
            }
            if !self.list(&region, most) {
                continue;
            }
            let blocks = self.table.blocks().iter().enumerate();
            let unlisted = blocks.filter(|&(block, _)| self.table.kind(block) == Kind::Unlisted);
            match unlisted.max_by_key(|(_, features)| combinations(features, &region)) {
                Some((_, features)) if self.may_hold_witness(&region) => regions.extend(self.split(&region, features)),
                Some(_) => {}
                None if self.search_table() => {}
                None => return false,
            }
        }
        true
    }

    /// The mean is monotone, so no point of a region is tighter than its top corner.
    fn may_pass_cutoff(&mut self, region: &Region) -> bool {
        self.evaluator.cutoff == f64::NEG_INFINITY
            || self.gain_at(&self.table.domain.top(region)) > self.evaluator.cutoff
    }

    fn gain_at(&mut self, point: &[Value]) -> f64 {
        let (central, sums) = self.table.sums_at(point);
        self.evaluator.sign * dispatch!(Level::new(), simd => self.evaluator.estimate_sums(simd, central, &sums)).mean
    }

    /// Bounds a region whose large blocks are unlisted, term by term.
    fn may_hold_witness(&mut self, region: &Region) -> bool {
        self.evaluator.state.iterations += 1;
        !self.table.relax_unlisted(region, &mut self.evaluator.state)
            || dispatch!(Level::new(), simd => self.tree.root_is_open(simd, &self.table, &mut self.evaluator))
    }

    /// The halves of a region along the one of these features that moves the mean most; the looser half first.
    fn split(&mut self, region: &Region, features: &[usize]) -> Vec<Region> {
        let domain = self.table.domain;
        self.evaluator.state.budget.spend(features.len() as u64 * domain.line_work(features));
        let (mut point, mut best) = (domain.bottom(region), (features[0], f64::NEG_INFINITY));
        for &feature in features.iter().filter(|&&feature| region[feature].len() > 1) {
            let loosest = std::mem::replace(&mut point[feature], domain.value(region[feature].start));
            let gain = self.gain_at(&point);
            point[feature] = loosest;
            best = if gain > best.1 { (feature, gain) } else { best };
        }
        let (widest, _) = best;
        let cut = region[widest].start + region[widest].len() / 2;
        halves(region.clone(), widest, cut).into_iter().filter_map(|half| domain.tightened(half)).collect()
    }
}
