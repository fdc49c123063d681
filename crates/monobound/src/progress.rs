//! Reporting on long work, and stopping it.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{Error, Result};

/// Hears what share of a job is done, from any of its threads, and may stop it.
///
/// Closures from a share to a [`ControlFlow`] implement it.
pub trait Progress: Sync {
    /// `share` runs from 0 to 1. On `Break` the job returns [`Error::Cancelled`].
    fn report(&self, share: f64) -> ControlFlow<()>;
}

impl<F: Fn(f64) -> ControlFlow<()> + Sync> Progress for F {
    fn report(&self, share: f64) -> ControlFlow<()> {
        self(share)
    }
}

/// Listens to nothing and never cancels.
#[derive(Clone, Copy, Debug)]
pub struct Silent;

impl Progress for Silent {
    fn report(&self, _: f64) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

/// Counts the steps of a job across threads.
pub(crate) struct Meter<'a> {
    progress: &'a dyn Progress,
    done: AtomicUsize,
    total: usize,
}

impl<'a> Meter<'a> {
    pub(crate) fn new(progress: &'a dyn Progress, total: usize) -> Self {
        Self { progress, done: AtomicUsize::new(0), total: total.max(1) }
    }

    /// With zero steps, this only asks whether to go on.
    pub(crate) fn advance(&self, steps: usize) -> Result<()> {
        let done = self.done.fetch_add(steps, Ordering::Relaxed) + steps;
        match self.progress.report(done as f64 / self.total as f64) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(Error::Cancelled),
        }
    }
}
