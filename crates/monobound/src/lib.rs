//! Monotone ensembles that bound the predictions they are unsure of.
//!
//! A [`Spec`] says what is known: more late payments never lower risk, and a 90-day delay counts at least as much as
//! a 30-day one. [`Model::fit`] trains an ensemble that obeys it for every input. [`Model::predict`] flags the rows
//! where the members disagree or training gives no cover, and bounds each by its tightest *witness*: a confident point
//! that the spec proves to be no riskier, or no safer.
//!
//! ```
//! use monobound::data::{Batch, Column};
//! use monobound::order::Side;
//! use monobound::simulate::LoanBook;
//! use monobound::{Decision, FitOptions, Model, PredictOptions, Silent, Spec};
//!
//! let spec: Spec = r#"
//!     target = "default"
//!     strong = [["late_90", "late_30"]]
//!     features = { late_90 = "increasing", late_30 = "increasing" }
//! "#.parse()?;
//! let model = Model::fit(&spec, &LoanBook::simulate(20_000, 0).batch(), &FitOptions::default(), &Silent)?;
//!
//! // Nobody in the book was late forty times.
//! let applicant = Batch::new([("late_90", Column::Numbers(&[40.0])), ("late_30", Column::Numbers(&[0.0]))])?;
//! let predictions = model.predict(&applicant, &PredictOptions::default(), &Silent)?;
//! let row = predictions.row(0);
//! assert!(!row.is_confident());
//! assert!(row.bound(Side::Lower) > Some(0.3));
//! assert_eq!(row.decision(0.3), Decision::Above);
//! # Ok::<(), monobound::Error>(())
//! ```
//!
//! [`Predictor`] and everything in [`review`] know a model only as a [`search::Ensemble`], so they also serve models
//! that were trained [elsewhere](outside).

// From the lowest layer up. Each uses only those above it here, which `tests::layers` checks.

mod choice;
pub mod data;
mod error;
mod family;
mod label;
mod lanes;
pub mod limits;
mod progress;
mod text;
mod value;

pub mod spec;

pub mod order;
pub mod simulate;

pub mod encode;

mod resample;

mod ensemble;

mod model;
pub mod outside;

mod champion;
pub mod search;

mod shapley;

mod reasons;

mod predict;

pub mod recourse;

pub mod starter;
pub mod train;

pub mod export;
pub mod review;

#[cfg(test)]
mod tests;

pub use champion::Champion;
pub use ensemble::{DecisionRule, Policy, Promise, Thresholds};
pub use error::{Error, Result};
pub use family::{Family, Link};
pub use model::{Model, Recalibration};
pub use predict::{
    Answers, ColumnOptions, Decider, Decision, OnError, PredictOptions, Prediction, Predictions, Predictor,
    ScoreOptions, Scorer, Summary, Unread, means,
};
pub use progress::{Progress, Silent};
pub use resample::Resampler;
pub use spec::Spec;
pub use train::FitOptions;
