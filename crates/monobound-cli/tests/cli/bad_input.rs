//! Bad input ends with exit status 2, a message that names the place and the remedy, and no output.

use crate::support::Scratch;

const SPEC: &str = "target = \"y\"\nweight = \"w\"\n\n[features]\nincome = \"decreasing\"\n";
const DATA: &str = "income,w,y\n10,1,1\n20,1,0\n30,2,0\n";
const FIT: &str = "fit data.csv --spec spec.toml -o model.json";

#[track_caller]
fn fit_refuses(spec: &str, data: &str, parts: &[&str]) {
    let scratch = Scratch::new();
    scratch.write("spec.toml", spec);
    scratch.write("data.csv", data);
    scratch.refuses(FIT, parts);
    assert_eq!(std::fs::read_dir(scratch.path(".")).unwrap().count(), 2);
}

#[test]
fn an_unknown_column() {
    fit_refuses(&SPEC.replace("income", "incme"), DATA, &["data.csv", "line 1", "\"incme\"", "\"income\""]);
}

#[test]
fn an_unknown_key() {
    fit_refuses(&SPEC.replace("weight", "wieght"), DATA, &["spec.toml", "line 2, column 1", "`wieght`", "`weight`"]);
    let spec = SPEC.replace("\"decreasing\"", "{ shape = \"decreasing\", cpa = 4 }");
    fit_refuses(&spec, DATA, &["spec.toml", "line 5", "`cpa`", "`cap`"]);
}

#[test]
fn text_in_a_numeric_column() {
    fit_refuses(SPEC, &DATA.replace("20", "twenty"), &["data.csv, line 3, column \"income\"", "\"twenty\"", "; "]);
}

#[test]
fn one_class_only() {
    fit_refuses(SPEC, &DATA.replace(",1\n", ",0\n"), &["data.csv", "column \"y\"", "one class only", "both labels"]);
}

#[test]
fn a_stray_or_missing_label() {
    fit_refuses(SPEC, &format!("{DATA}5,1,1\n5,1,2\n"), &["line 6, column \"y\"", "third label"]);
    fit_refuses(SPEC, &format!("{DATA}5,1,NA\n"), &["line 5, column \"y\"", "missing"]);
    fit_refuses(SPEC, &DATA.replace(",1\n", ",bad\n"), &["column \"y\"", "positive = \"bad\""]);
}

#[test]
fn an_empty_file() {
    fit_refuses(SPEC, "", &["data.csv", "empty"]);
    fit_refuses(SPEC, "income,w,y\n", &["data.csv", "no rows"]);
}

#[test]
fn a_negative_weight() {
    fit_refuses(SPEC, &DATA.replace("30,2", "30,-2"), &["data.csv, line 4, column \"w\"", "negative", "use 0"]);
}

#[test]
fn a_bad_row_far_down_leaves_the_old_output_whole() {
    let scratch = Scratch::new();
    scratch.write("spec.toml", SPEC);
    scratch.write("data.csv", DATA);
    scratch.run(FIT);
    scratch.write("long.csv", &format!("income\n{}many\n", "15.000000000000\n".repeat(600_000)));
    scratch.write("scored.csv", "old");
    scratch.refuses("predict model.json long.csv --no-bounds -o scored.csv", &["line 600002"]);
    assert_eq!(scratch.read("scored.csv"), "old");
}

#[test]
fn options_out_of_range_and_outputs_that_are_inputs() {
    let scratch = Scratch::with_demo();
    let cases = [
        ("--threshold 30", "from 0 to 1; got 30"),
        ("--epsilon -1", "positive"),
        ("--budget 0", "from 1 to"),
        ("--decide-only", "needs a threshold"),
        ("-o ./applicants.csv", "also an input"),
    ];
    for (options, reason) in cases {
        scratch.refuses(&format!("predict model.json applicants.csv {options}"), &[reason]);
    }
    scratch.refuses("fit loans.csv --spec spec.toml -o m.json --members 1", &["from 2 to"]);
    scratch.refuses("predict spec.toml applicants.csv", &["spec.toml", "not a model file"]);
    scratch.refuses("inspect absent.json", &["absent.json"]);
}
