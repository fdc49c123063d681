//! What monobound's crates share and its users do not need. It has no stable API.

mod sample;
mod staged;
pub mod words;

pub use sample::{mean_and_error, sample};
pub use staged::StagedFile;
