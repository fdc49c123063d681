//! The default search, for additive ensembles: a good witness at once, then branch and bound that uses the variance
//! as well as the mean.
//!
//! A `plan` sets the effort. The climb's `walk` and the `branch` and bound both work on a `table` of each block's candidates,
//! whose vectors are kept in a `store`; `regions` cuts up the blocks that are too large for a table.

mod branch;
mod evaluator;
mod knapsack;
mod leaf;
mod plan;
mod regions;
mod relax;
mod store;
mod table;
mod walk;

use fearless_simd::{Level, dispatch};

use super::Bound;
use super::budget::EVALUATION;
use super::domain::Domain;
use super::region::{Region, combinations};
use super::state::SearchState;
use crate::Result;
use crate::encode::Encoder;
use crate::ensemble::Additive;
use crate::progress::Meter;
use branch::Tree;
use evaluator::Evaluator;
use plan::Plan;
use table::{BlockTable, Buffers, Kind};

/// What one thread keeps from one search of an ensemble to the next.
pub(super) struct Workspace {
    table: Buffers,
    tree: Tree,
}

impl Workspace {
    pub(crate) fn new(additive: &dyn Additive, features: usize) -> Self {
        Self { table: Buffers::new(additive, features), tree: Tree::new(additive.output().width()) }
    }

    pub(crate) fn search<'a>(
        &'a mut self,
        encoder: &'a Encoder,
        additive: &'a dyn Additive,
        domain: &'a Domain<'a>,
        state: SearchState<'a>,
        meter: &'a Meter<'a>,
    ) -> Result<Bound> {
        let mut search = Search {
            plan: Plan::new(domain, encoder.spec().groups(), additive, state.settings.is_thorough),
            table: BlockTable::new(additive, domain, state.side, &mut self.table),
            evaluator: Evaluator::new(additive, state, meter),
            tree: &mut self.tree,
        };
        let exhausted = search.run();
        search.evaluator.finish(exhausted)
    }
}

struct Search<'a> {
    plan: Plan,
    table: BlockTable<'a>,
    evaluator: Evaluator<'a>,
    tree: &'a mut Tree,
}

impl Search<'_> {
    /// Says whether it got through the whole domain.
    fn run(&mut self) -> bool {
        // The table's base is the first evaluation.
        self.evaluator.state.budget.spend(EVALUATION);
        if self.evaluator.is_over() {
            return false;
        }
        let (whole, most) = (&self.table.domain.whole, self.plan.climb_lists);
        let is_large = |features: &Vec<usize>| features.len() > 1 && combinations(features, whole) > most;
        let has_large_block = self.table.blocks().iter().any(is_large);
        let climbs = !self.plan.is_small && (has_large_block || !self.plan.is_narrow);
        if climbs {
            if !self.list(whole, most) {
                return true;
            }
            let can_start = if has_large_block { self.list_ends() } else { self.table.is_wide() };
            if can_start {
                let rounds = self.plan.rounds;
                dispatch!(Level::new(), simd => walk::climb(simd, &mut self.table, &mut self.evaluator, rounds));
            }
        }
        self.evaluator.aim_at_decision();
        let state = &mut self.evaluator.state;
        match self.plan.allowance {
            Some(allowance) => state.budget.give_up_after(allowance[usize::from(state.incumbent().is_some())]),
            None if climbs && !has_large_block => return self.search_table(),
            None => {}
        }
        self.search_regions()
    }

    fn list(&mut self, region: &Region, most: usize) -> bool {
        self.evaluator.incumbent.clear();
        self.table.list(region, most, &mut self.evaluator.state)
    }

    /// Gives each unlisted block a candidate for the climb to start from, and its loosest. `false` if it finds no start.
    fn list_ends(&mut self) -> bool {
        let domain = self.table.domain;
        let Some(start) = domain.point_near_row() else { return false };
        let bottom = domain.bottom(&domain.whole);
        for block in 0..self.table.blocks().len() {
            if self.table.kind(block) == Kind::Unlisted {
                self.table.list_points(block, &[&start, &bottom]);
            }
        }
        true
    }

    /// Searches a table that is listed in full, and says whether it got through.
    fn search_table(&mut self) -> bool {
        let may_give_up = !self.plan.is_small && self.table.is_wide();
        dispatch!(Level::new(), simd => self.tree.search(simd, &self.table, &mut self.evaluator, may_give_up))
    }
}
