//! For those who review a model or its answers: explanations, Shapley values, metrics and verification.

mod evaluate;
mod explain;
mod importance;
mod overview;
mod referrals;
mod rules;
mod sampling;
mod shapley;
mod stability;
mod strategy;
mod verify;

pub use evaluate::{
    AtEpsilon, AtThreshold, Band, EvaluateOptions, Evaluation, Figures, GroupFigures, Groups, Metrics, evaluate,
};
pub use explain::{Cause, Change, ExplainOptions, ExplainedBound, Explanation, ReasonCode, Step, Trace, explain};
pub use importance::Importance;
pub use overview::Overview;
pub use referrals::Referrals;
pub use rules::{RuleCheck, check_rules};
pub use shapley::{Attribution, Contribution, Shapley, ShapleyOptions};
pub use stability::Stability;
pub use strategy::{Alternative, Budget, Share, Strategy, strategy};
pub use verify::{Failure, Verification, Verifier};
