//! What older model files lack, and what stands in for it. No other code knows of their formats.
//!
//! Neither format 1 nor 2 has a central model. A term may leave that out in format 3 too, so the tables need no change,
//! the mean stays the members' average, and the model keeps its fingerprint. Format 1 also has no policy, no cohorts
//! and no population. The last two cannot be made up without the training rows, and stay absent.

use crate::model::Model;

/// Whether a file of this format holds a policy. A model without one keeps the paper's, which every model starts with.
pub(super) fn has_policy(format: u64) -> bool {
    format > 1
}

/// Gives a model the behaviour that it had when it was fitted.
pub(super) fn migrate(mut model: Model) -> Model {
    // Only a model that was first saved in format 1 has none, whatever it was saved in since.
    if model.cohorts.is_none() {
        model.encoder.set_reason_codes((1..).map(|place| format!("R{place}")));
    }
    model
}
