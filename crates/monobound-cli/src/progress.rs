//! A progress bar on standard error, drawn only when that is a terminal.

use std::ops::ControlFlow;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use monobound::Progress;

const STEPS: f64 = 1000.0;

/// Clears itself when dropped, so that an error message does not follow half a bar.
pub struct Bar(ProgressBar);

impl Bar {
    pub fn new(activity: &'static str) -> Self {
        let style = ProgressStyle::with_template("{prefix} {wide_bar} {percent:>3}% {elapsed} {msg}");
        let bar = ProgressBar::new(STEPS as u64).with_style(style.expect("the template is valid"));
        Self(bar.with_prefix(activity).with_finish(ProgressFinish::AndClear))
    }

    /// Shows a job's own progress over this part of the bar.
    pub fn between(&self, from: f64, to: f64) -> impl Progress {
        move |share: f64| {
            let position = (STEPS * (from + share * (to - from))) as u64;
            if position != self.0.position() {
                self.0.set_position(position);
            }
            ControlFlow::Continue(())
        }
    }

    pub fn say(&self, message: String) {
        self.0.set_message(message);
    }
}
