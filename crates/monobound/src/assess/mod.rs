//! What the scores and bounds mean for a table: decisions, the output columns and a summary; and for those who review
//! them, explanations, Shapley values, metrics and verification.

mod columns;
mod evaluate;
mod explain;
mod importance;
mod predict;
mod rules;
mod shapley;
mod summary;
mod verify;
pub mod words;

pub use columns::ColumnOptions;
pub use evaluate::{
    AtEpsilon, AtThreshold, Band, EvaluateOptions, Evaluation, Figures, GroupFigures, Groups, Metrics, evaluate,
};
pub use explain::{Cause, Change, ExplainOptions, ExplainedBound, Explanation, ReasonCode, Step, Trace, explain};
pub use importance::{Importance, sample};
pub use predict::{Decision, PredictOptions, Prediction, Predictions, Predictor};
pub use rules::{Rule, RuleCheck, check_rules};
pub use shapley::{Attribution, Contribution, Shapley, ShapleyOptions};
pub use summary::Summary;
pub use verify::{Failure, Verification, Verifier, VerifyOptions};
