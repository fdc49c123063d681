//! The command line, run as a user runs it.

mod support;

mod demo;
