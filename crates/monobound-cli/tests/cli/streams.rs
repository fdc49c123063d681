//! `-` for standard input and output.

use std::fs::File;
use std::process::Command;

use crate::support::{Scratch, assert_holds};
use crate::tables::{FIT, csv};

fn book() -> Scratch {
    Scratch::with_table(&csv("x,y", 60, |row| format!("{row},{}", row % 2)), "features = { x = 'free' }")
}

#[test]
fn a_model_can_go_to_standard_output() {
    let scratch = book();
    scratch.run(FIT);
    assert_eq!(scratch.run(&FIT.replace("m.json", "-")).out, scratch.read("m.json"));
    assert_eq!(scratch.file_names(), ["m.json", "s.toml", "t.csv"]);
}

#[test]
fn a_file_on_standard_input_is_not_overwritten() {
    let scratch = book();
    scratch.run(FIT);
    let (before, input) = (scratch.read("t.csv"), File::open(scratch.path("t.csv")).unwrap());
    let mut command = Command::new(env!("CARGO_BIN_EXE_monobound"));
    command.current_dir(scratch.path(".")).args(["predict", "m.json", "-", "-o", "t.csv"]).stdin(input);
    assert_holds(&String::from_utf8_lossy(&command.output().unwrap().stderr), &["also an input"]);
    assert_eq!(scratch.read("t.csv"), before);
}
