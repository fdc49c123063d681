//! A scratch folder in which to run the command.

use std::fs;
use std::path::PathBuf;

use assert_cmd::Command;
use tempfile::TempDir;

pub struct Scratch(TempDir);

/// What a run printed.
pub struct Printed {
    pub out: String,
    pub err: String,
}

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With the demo's `loans.csv`, `applicants.csv`, `spec.toml` and `model.json`.
    pub fn with_demo() -> Self {
        let scratch = Self::new();
        scratch.run("demo --out .");
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Runs arguments split at spaces, and expects this exit status.
    pub fn expect(&self, status: i32, arguments: &str, input: &str) -> Printed {
        let mut command = Command::new(env!("CARGO_BIN_EXE_monobound"));
        let done = command.current_dir(&self.0).args(arguments.split(' ')).write_stdin(input).assert().code(status);
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Printed { out: text(&done.get_output().stdout), err: text(&done.get_output().stderr) }
    }

    pub fn run(&self, arguments: &str) -> Printed {
        self.expect(0, arguments, "")
    }

    /// Expects exit status 2, and a message that holds each of these parts.
    #[track_caller]
    pub fn refuses(&self, arguments: &str, parts: &[&str]) {
        assert_holds(&self.expect(2, arguments, "").err, parts);
    }
}

#[track_caller]
pub fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// The cells of one column of a CSV that has no quoted commas.
#[track_caller]
pub fn column<'a>(csv: &'a str, name: &str) -> Vec<&'a str> {
    let position = csv.lines().next().unwrap().split(',').position(|header| header == name).expect(name);
    csv.lines().skip(1).map(|line| line.split(',').nth(position).unwrap()).collect()
}
