//! Asking, by the work done, whether a search is to go on.

use crate::Result;
use crate::progress::Meter;

/// The evaluations between two questions: some milliseconds of the costliest model.
pub(super) const INTERVAL: u64 = 4096;

pub(super) struct Poll<'a> {
    meter: &'a Meter<'a>,
    unpolled: u64,
}

impl<'a> Poll<'a> {
    pub(crate) fn new(meter: &'a Meter<'a>) -> Self {
        Self { meter, unpolled: 0 }
    }

    /// Counts more evaluations, and now and then asks.
    pub(crate) fn after(&mut self, evaluations: u64) -> Result<()> {
        self.unpolled += evaluations;
        if self.unpolled < INTERVAL {
            return Ok(());
        }
        self.unpolled = 0;
        self.meter.advance(0)
    }
}
