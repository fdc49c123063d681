//! The command line, run as a user runs it.

mod support;

mod bad_input;
mod demo;
mod evaluate;
mod explain;
mod init;
mod limits;
mod notation;
mod odd_input;
mod peers;
mod policy;
mod predict;
mod production;
mod report;
mod stored_models;
mod streams;
mod tables;
mod verify;
