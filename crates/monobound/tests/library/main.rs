//! The library, through its public API.

mod support;

mod contradictions;
mod fit;
mod frame;
mod knowledge;
mod model_file;
mod odd;
mod order;
mod outside;
mod paper_examples;
mod review;
mod search;
mod shapley;
mod spec;
mod starter;
