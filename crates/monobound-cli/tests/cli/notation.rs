//! A model keeps the `--missing` and `--percent-points` of its fit.

use crate::support::{Scratch, assert_holds};

/// The demo's table, with utilisation as `55%` and a missing income as -999.
fn rewritten(csv: &str) -> String {
    let names: Vec<&str> = csv.lines().next().unwrap().split(',').collect();
    let cell = |(name, cell): (&&str, &str)| match (*name, cell.parse::<f64>()) {
        ("utilisation", Ok(share)) => format!("{:.1}%", 100.0 * share),
        ("income", _) if cell.is_empty() => "-999".into(),
        _ => cell.into(),
    };
    csv.lines().map(|line| names.iter().zip(line.split(',')).map(cell).collect::<Vec<_>>().join(",") + "\n").collect()
}

#[test]
fn every_command_reads_a_table_as_the_fit_did() {
    const FLAGS: &str = "--percent-points --missing -999";
    let scratch = Scratch::with_demo();
    scratch.write("train.csv", &rewritten(&scratch.read("loans.csv")));
    let rows = rewritten(&scratch.read("applicants.csv").split_inclusive('\n').take(500).collect::<String>());
    assert!(rows.contains(",-999,"));
    scratch.write("new.csv", &rows);
    scratch.run(&format!("fit train.csv --spec spec.toml --members 16 -o fitted.json {FLAGS}"));
    assert_holds(&scratch.run("inspect fitted.json").out, &["missing: -999", "12% is read as 12", "form error of"]);

    scratch.run("policy fitted.json new.csv --threshold 0.3 -o points.json");
    scratch.run(&format!("predict points.json new.csv --witness -o scored.csv {FLAGS}"));
    let commands = [
        "predict points.json new.csv",
        "verify points.json new.csv scored.csv",
        "explain points.json new.csv --row 1",
        "policy points.json new.csv",
        "evaluate points.json new.csv --reference train.csv",
    ];
    for command in commands {
        assert_eq!(scratch.run(command).out, scratch.run(&format!("{command} {FLAGS}")).out, "{command}");
    }

    // The demo's own model takes 55% as 0.55, so the two agree only if each reads the table in its own way.
    for (own, other) in [("points.json", "model.json"), ("model.json", "points.json")] {
        let command = format!("evaluate {own} new.csv --against {other} --threshold 0.3 --missing -999 --check");
        scratch.run(&command);
        assert_holds(&scratch.expect(2, &command.replace("new.csv", "-"), "").err, &["give it as a file"]);
    }
}
