//! What the scores and bounds mean for a table: decisions, the output columns and a summary; and for those who review
//! them, explanations, Shapley values, metrics and verification.

mod columns;
mod evaluate;
mod explain;
mod importance;
mod predict;
mod referrals;
mod rules;
mod sampling;
mod shapley;
mod stability;
mod summary;
mod verify;
pub mod words;

pub use columns::ColumnOptions;
pub use evaluate::{
    AtEpsilon, AtThreshold, Band, EvaluateOptions, Evaluation, Figures, GroupFigures, Groups, Metrics, evaluate,
};
pub use explain::{Cause, Change, ExplainOptions, ExplainedBound, Explanation, ReasonCode, Step, Trace, explain};
pub use importance::Importance;
pub use predict::{Decision, PredictOptions, Prediction, Predictions, Predictor};
pub use referrals::Referrals;
pub use rules::{Rule, RuleCheck, check_rules};
pub use sampling::{sample, spread};
pub use shapley::{Attribution, Contribution, Shapley, ShapleyOptions};
pub use stability::Stability;
pub use summary::Summary;
pub use verify::{Failure, Verification, Verifier, VerifyOptions};
