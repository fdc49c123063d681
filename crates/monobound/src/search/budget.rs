//! The work that one search may do.

use super::Stop;

/// Work is counted in ticks, and scoring a point takes this many. A bounding step takes one for each value it looks at.
pub(super) const EVALUATION: u64 = 4;

pub(super) struct Budget {
    /// In evaluations.
    pub total: u64,
    /// The evaluations at which the search stops: the total, or fewer if it is to give up its proof.
    limit: u64,
    ticks: u64,
}

impl Budget {
    pub(crate) fn new(total: u64) -> Self {
        Self { total, limit: total, ticks: 0 }
    }

    pub(crate) fn spend(&mut self, ticks: u64) {
        self.ticks += ticks;
    }

    /// In evaluations.
    pub(crate) fn spent(&self) -> u64 {
        self.ticks.div_ceil(EVALUATION)
    }

    /// In evaluations.
    pub(crate) fn left(&self) -> u64 {
        self.limit.saturating_sub(self.spent())
    }

    pub(crate) fn give_up_after(&mut self, evaluations: u64) {
        self.limit = self.limit.min(self.spent() + evaluations);
    }

    /// Why a search ended before its proof.
    pub(crate) fn stop(&self) -> Stop {
        if self.limit < self.total { Stop::ProofGivenUp } else { Stop::BudgetSpent }
    }
}
