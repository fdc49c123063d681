//! What monobound's crates share and its users do not need. It has no stable API.

mod sample;
mod staged;
pub mod words;

pub use sample::sample;
pub use staged::StagedFile;
