//! For those who review a model or its answers: explanations, Shapley values, metrics and verification.

mod evaluate;
mod evidence;
mod explain;
mod importance;
mod inference;
mod overview;
mod referrals;
mod rules;
mod stability;
mod strategy;
mod verify;

pub use crate::reasons::ReasonCode;
pub use crate::shapley::{Attribution, Contribution, Shapley, ShapleyOptions};
#[doc(hidden)]
pub use evaluate::predicted;
pub use evaluate::{
    Approvals, AtEpsilon, AtThreshold, Band, Comparison, Coverage, DecisionBand, Difference, EvaluateOptions,
    Evaluation, Evaluator, Experience, Figures, Finding, Gap, GroupFigures, GroupRecourse, Lift, Metrics, Movement,
    Ranking, Status, Topic, Totals, Transition, evaluate,
};
pub use explain::{Cause, Change, ExplainOptions, ExplainedBound, Explanation, Step, Trace, explain};
pub use importance::Importance;
pub use overview::Overview;
#[doc(hidden)]
pub use overview::relevance;
pub use referrals::Referrals;
pub use rules::{RuleCheck, check_rules};
pub use stability::{Shift, Stability};
pub use strategy::{Aims, Alternative, Budget, Share, Strategy, strategy};
pub use verify::{Failure, Verification, Verifier};

use crate::{Error, Result};

/// Most figures average over rows, and so need some.
fn require_rows(rows: usize) -> Result<usize> {
    if rows == 0 { Err(Error::in_table("there are no rows below the header")) } else { Ok(rows) }
}
