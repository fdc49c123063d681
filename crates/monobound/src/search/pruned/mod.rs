//! The default search, for additive ensembles: a good witness at once, then branch and bound that uses the variance
//! as well as the mean.
//!
//! Blocks too large to list are taken a region at a time, so memory stays bounded whatever the lists are.

mod branch;
mod climb;
mod evaluator;
mod knapsack;
mod leaf;
mod relax;
mod table;
mod walk;

use std::ops::ControlFlow;

use fearless_simd::{Level, dispatch};

use super::Bound;
use super::domain::{Domain, Region};
use super::state::{EVALUATION, SearchState};
use crate::Result;
use crate::encode::{Rows, Value};
use crate::ensemble::{Additive, Ensemble};
use crate::lanes::Lanes;
use crate::progress::Meter;
use evaluator::Evaluator;
use table::{BlockTable, Candidate, too_large};

pub(super) fn search<'a>(
    ensemble: &'a dyn Ensemble,
    additive: &'a dyn Additive,
    domain: &'a Domain<'a>,
    state: SearchState<'a>,
    meter: &'a Meter<'a>,
) -> Result<Bound> {
    let table = BlockTable::new(additive, domain, state.side.sign());
    let mut search =
        Search { additive, domain, table, evaluator: Evaluator::new(ensemble, additive.output(), state, meter) };
    if search.large_block(&domain.whole).is_some() {
        search.climb_large_blocks();
    }
    let exhausted = search.explore();
    search.evaluator.finish(exhausted)
}

struct Search<'a> {
    additive: &'a dyn Additive,
    domain: &'a Domain<'a>,
    table: BlockTable<'a>,
    evaluator: Evaluator<'a>,
}

impl Search<'_> {
    /// Searches the whole domain, tightest regions first, and says whether it got through.
    fn explore(&mut self) -> bool {
        let mut regions = vec![self.domain.whole.clone()];
        while let Some(region) = regions.pop() {
            if self.evaluator.is_over() {
                return false;
            }
            if !self.may_pass_cutoff(&region) {
                continue;
            }
            if let Some(features) = self.large_block(&region) {
                let longest = features.iter().copied().max_by_key(|&feature| region[feature].len()).unwrap_or(0);
                // A region can be split many times over before it yields a point, so that counts as work too.
                let work = features.len() as u64 * self.domain.line_work(features);
                self.evaluator.state.spend(work);
                self.evaluator.state.iterations += 1;
                let (positions, cut) = (region[longest].clone(), region[longest].start + region[longest].len() / 2);
                for half in [cut..positions.end, positions.start..cut] {
                    let mut region = region.clone();
                    region[longest] = half;
                    regions.extend(self.domain.tightened(region));
                }
            } else if self.list(&region, None) {
                if region == self.domain.whole && self.table.is_wide() {
                    self.climb();
                }
                if !dispatch!(Level::new(), simd => branch::search(simd, &self.table, &mut self.evaluator)) {
                    return false;
                }
            }
        }
        true
    }

    /// The mean is monotone, so no point of a region is tighter than its top corner.
    fn may_pass_cutoff(&mut self, region: &Region) -> bool {
        if self.evaluator.cutoff == f64::NEG_INFINITY {
            return true;
        }
        let (top, mut sums) = (Rows::one(&self.domain.top(region)), vec![Lanes::default(); self.table.width]);
        (0..self.additive.blocks().len()).for_each(|block| self.additive.add_block(Some(block), &top, &mut sums));
        let estimate = dispatch!(Level::new(), simd => self.evaluator.estimate(simd, &self.table.base, &sums));
        self.evaluator.sign * estimate.mean > self.evaluator.cutoff
    }

    fn large_block(&self, region: &Region) -> Option<&[usize]> {
        self.additive.blocks().iter().map(Vec::as_slice).find(|features| too_large(features, region))
    }

    fn list(&mut self, region: &Region, anchor: Option<&[Value]>) -> bool {
        let listed = self.table.list(region, anchor);
        self.evaluator.state.spend(self.table.candidate_count() as u64 * EVALUATION + self.table.line_work);
        self.evaluator.incumbent.clear();
        listed
    }

    /// Returns the candidates where the climb ended.
    fn climb(&mut self) -> Vec<Candidate> {
        dispatch!(Level::new(), simd => climb::climb(simd, &self.table, &mut self.evaluator))
    }

    /// Climbs with each large block held to the points one feature away from an anchor, then moves the anchor.
    fn climb_large_blocks(&mut self) {
        const ROUNDS: usize = 16;
        let Some(mut anchor) = self.any_point() else { return };
        for _ in 0..ROUNDS {
            if self.evaluator.is_over() || !self.list(&self.domain.whole, Some(&anchor)) {
                return;
            }
            let end = self.climb();
            let next = self
                .evaluator
                .state
                .incumbent()
                .map_or_else(|| self.table.point(&end).row(0).to_vec(), |best| best.values.clone());
            if std::mem::replace(&mut anchor, next) == anchor {
                return;
            }
        }
    }

    /// A point of the domain, among the tightest; `None` if the budget runs out first.
    fn any_point(&mut self) -> Option<Vec<Value>> {
        let (domain, evaluator) = (self.domain, &mut self.evaluator);
        let (mut found, mut point) = (domain.top(&domain.whole), domain.bottom(&domain.whole));
        for features in self.additive.blocks() {
            let (last, work) = (features[features.len() - 1], EVALUATION + domain.line_work(features));
            let walk = domain.for_each_line(features, &domain.whole, &mut point, &mut |point, open| {
                evaluator.state.spend(work);
                if open.is_empty() && !evaluator.is_over() {
                    return ControlFlow::Continue(());
                }
                features.iter().for_each(|&feature| found[feature] = point[feature]);
                found[last] = domain.value(open.start.min(domain.whole[last].end - 1));
                ControlFlow::Break(())
            });
            if walk.is_continue() || evaluator.is_over() {
                return None;
            }
        }
        Some(found)
    }
}
