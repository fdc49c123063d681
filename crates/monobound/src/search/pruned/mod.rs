//! The default search, for additive ensembles: a good witness at once, then branch and bound that uses the variance
//! as well as the mean.
//!
//! Blocks too large to list are taken a region at a time, so memory stays bounded whatever the lists are.

mod board;
mod branch;
mod climb;
mod judge;
mod knapsack;
mod leaf;
mod relax;
mod walk;

use std::ops::ControlFlow;

use fearless_simd::{Level, dispatch};

use super::Bound;
use super::domain::{Domain, Region};
use super::quest::{EVALUATION, Quest};
use crate::Result;
use crate::encode::{Rows, Value};
use crate::ensemble::{Additive, Ensemble};
use crate::lanes::Lanes;
use crate::progress::Meter;
use board::{Board, Choice, too_large};
use judge::Judge;

pub(super) fn search<'a>(
    ensemble: &'a dyn Ensemble,
    additive: &'a dyn Additive,
    domain: &'a Domain<'a>,
    quest: Quest<'a>,
    meter: &'a Meter<'a>,
) -> Result<Bound> {
    let board = Board::new(additive, domain, quest.side.sign());
    let mut search = Search { additive, domain, board, judge: Judge::new(ensemble, additive.output(), quest, meter) };
    if search.large_block(&domain.whole).is_some() {
        search.climb_large_blocks();
    }
    let exhausted = search.explore();
    search.judge.finish(exhausted)
}

struct Search<'a> {
    additive: &'a dyn Additive,
    domain: &'a Domain<'a>,
    board: Board<'a>,
    judge: Judge<'a>,
}

impl Search<'_> {
    /// Searches the whole domain, tightest regions first, and says whether it got through.
    fn explore(&mut self) -> bool {
        let mut regions = vec![self.domain.whole.clone()];
        while let Some(region) = regions.pop() {
            if self.judge.is_over() {
                return false;
            }
            if !self.may_clear_bar(&region) {
                continue;
            }
            if let Some(features) = self.large_block(&region) {
                let longest = features.iter().copied().max_by_key(|&feature| region[feature].len()).unwrap_or(0);
                // A region can be split many times over before it yields a point, so that counts as work too.
                let work = features.len() as u64 * self.domain.line_work(features);
                self.judge.quest.spend(work);
                self.judge.iterate();
                let (positions, cut) = (region[longest].clone(), region[longest].start + region[longest].len() / 2);
                for half in [cut..positions.end, positions.start..cut] {
                    let mut region = region.clone();
                    region[longest] = half;
                    regions.extend(self.domain.tightened(region));
                }
            } else if self.list(&region, None) {
                if region == self.domain.whole && self.board.is_wide() {
                    self.climb();
                }
                if !dispatch!(Level::new(), simd => branch::search(simd, &self.board, &mut self.judge)) {
                    return false;
                }
            }
        }
        true
    }

    /// The mean is monotone, so no point of a region is tighter than its top corner.
    fn may_clear_bar(&mut self, region: &Region) -> bool {
        if self.judge.bar == f64::NEG_INFINITY {
            return true;
        }
        let (top, mut sums) = (Rows::one(&self.domain.top(region)), vec![Lanes::default(); self.board.width]);
        (0..self.additive.blocks().len()).for_each(|block| self.additive.add_block(Some(block), &top, &mut sums));
        let estimate = dispatch!(Level::new(), simd => self.judge.estimate(simd, &self.board.base, &sums));
        self.judge.sign * estimate.mean > self.judge.bar
    }

    fn large_block(&self, region: &Region) -> Option<&[usize]> {
        self.additive.blocks().iter().map(Vec::as_slice).find(|features| too_large(features, region))
    }

    fn list(&mut self, region: &Region, anchor: Option<&[Value]>) -> bool {
        let listed = self.board.list(region, anchor);
        self.judge.quest.spend(self.board.choice_count() as u64 * EVALUATION + self.board.line_work);
        self.judge.best.clear();
        listed
    }

    /// Returns the choices where the climb ended.
    fn climb(&mut self) -> Vec<Choice> {
        dispatch!(Level::new(), simd => climb::climb(simd, &self.board, &mut self.judge))
    }

    /// Climbs with each large block held to the points one feature away from an anchor, then moves the anchor.
    fn climb_large_blocks(&mut self) {
        const ROUNDS: usize = 16;
        let Some(mut anchor) = self.any_point() else { return };
        for _ in 0..ROUNDS {
            if self.judge.is_over() || !self.list(&self.domain.whole, Some(&anchor)) {
                return;
            }
            let end = self.climb();
            let next = self
                .judge
                .quest
                .best()
                .map_or_else(|| self.board.point(&end).row(0).to_vec(), |best| best.values.clone());
            if std::mem::replace(&mut anchor, next) == anchor {
                return;
            }
        }
    }

    /// A point of the domain, among the tightest; `None` if the budget runs out first.
    fn any_point(&mut self) -> Option<Vec<Value>> {
        let (domain, quest) = (self.domain, &mut self.judge.quest);
        let (mut found, mut point) = (domain.top(&domain.whole), domain.bottom(&domain.whole));
        for features in self.additive.blocks() {
            let (last, work) = (features[features.len() - 1], EVALUATION + domain.line_work(features));
            let walk = domain.for_each_line(features, &domain.whole, &mut point, &mut |point, open| {
                quest.spend(work);
                if open.is_empty() && !quest.is_over() {
                    return ControlFlow::Continue(());
                }
                features.iter().for_each(|&feature| found[feature] = point[feature]);
                found[last] = domain.value(open.start.min(domain.whole[last].end - 1));
                ControlFlow::Break(())
            });
            if walk.is_continue() || quest.is_over() {
                return None;
            }
        }
        Some(found)
    }
}
