//! The library as a whole: its promises, against brute force and the paper.

pub(crate) mod support;

mod books;
mod central;
mod codes;
mod contradictions;
mod fit;
mod formulas;
pub(crate) mod frame;
mod holes;
mod intervals;
mod knowledge;
mod labels;
mod layers;
mod model_file;
mod odd;
mod order;
mod outside;
mod paper_examples;
mod policy;
mod recourse;
mod review;
mod search;
mod shapley;
mod spec;
mod starter;
mod targets;
mod trees;
mod truths;
