//! Monotone ensembles that bound the predictions they are unsure of.

pub mod data;
mod error;
pub mod staged;

pub use error::{Error, Result};
