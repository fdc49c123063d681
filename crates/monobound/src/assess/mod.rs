//! What the scores and bounds mean for a table: decisions, the output columns and a summary.

mod columns;
mod predict;
mod summary;

pub use columns::ColumnOptions;
pub use predict::{Decision, PredictOptions, Prediction, Predictions, Predictor};
pub use summary::Summary;
