//! The command line, run as a user runs it.

mod support;

mod bad_input;
mod demo;
mod predict;
