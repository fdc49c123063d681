//! The command line, run as a user runs it.

mod support;

mod bad_input;
mod demo;
mod init;
mod limits;
mod odd_input;
mod peers;
mod predict;
mod tables;
