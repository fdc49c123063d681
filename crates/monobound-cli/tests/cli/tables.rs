//! Made-up tables as CSV text.

use std::fmt::Write;

use crate::support::{Scratch, column};

pub const FIT: &str = "fit t.csv --spec s.toml -o m.json --members 8";

/// A header, and a line for each row number.
pub fn csv(header: &str, rows: usize, line: impl Fn(usize) -> String) -> String {
    (0..rows).fold(format!("{header}\n"), |mut text, row| {
        writeln!(text, "{}", line(row)).unwrap();
        text
    })
}

/// A number from 0 to 1 that looks random, for a row and a purpose.
pub fn chance(row: usize, purpose: u64) -> f64 {
    let mix = |bits: u64| (bits ^ bits >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mix(mix(mix(row as u64 + (purpose << 32)))) >> 11) as f64 / (1_u64 << 53) as f64
}

impl Scratch {
    /// With the `t.csv` and `s.toml` of [`FIT`]. The target is `y`.
    pub fn with_table(table: &str, spec: &str) -> Self {
        let scratch = Self::new();
        scratch.write("t.csv", table);
        scratch.write("s.toml", &format!("target = 'y'\n{spec}"));
        scratch
    }

    /// What `m.json` predicts for these rows.
    pub fn means(&self, table: &str) -> Vec<f64> {
        let scored = self.expect(0, "predict m.json - --no-bounds", table).out;
        column(&scored, "mean").iter().map(|mean| mean.parse().unwrap()).collect()
    }

    pub fn file_names(&self) -> Vec<std::ffi::OsString> {
        let mut names: Vec<_> = self.path(".").read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
        names.sort();
        names
    }
}
