//! The library, through its public API.

mod support;

mod fit;
mod model_file;
mod order;
mod outside;
mod paper_examples;
mod search;
mod spec;
