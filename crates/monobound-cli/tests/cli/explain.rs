use serde_json::Value;

use crate::support::{Scratch, assert_holds, column};

const UNUSUAL: &str = "late_90,late_30,utilisation,income,age,purpose
40,0,0.5,30000,40,car
0,0,0.5,30000,40,yacht
0,0,0.2,60000,45,car
";

fn with_unusual_rows() -> Scratch {
    let scratch = Scratch::with_demo();
    scratch.write("unusual.csv", &format!("{UNUSUAL}{}", "2,2,0.5,30000,40,car\n".repeat(3)));
    scratch
}

#[test]
fn a_witness_is_told_as_changed_fields_with_their_rules_and_reasons() {
    let scratch = with_unusual_rows();
    let told = scratch.run("explain model.json unusual.csv --row 1 --threshold 0.3 --trace").out;
    let parts = [
        "outside the training range: late_90",
        "Decision: above. The lower bound",
        "instead of 40",
        "A higher late_90 never lowers the prediction. Why: A late payment never lowers risk.",
        "with a like value",
        "Upper bound: none. No witness exists",
        "- late_90 is 40 (baseline",
        "x1 = late_90",
        "It ends at the first confident point.",
    ];
    assert_holds(&told, &parts);
}

#[test]
fn a_referral_names_its_cause_and_says_whether_the_search_finished() {
    let scratch = with_unusual_rows();
    let told = scratch.run("explain model.json unusual.csv --row 2 --threshold 0.3").out;
    assert_holds(
        &told,
        &["Decision: refer", "The search proved", "purpose is yacht: beyond what training covers. No rule"],
    );
    let told = scratch
        .run("explain model.json unusual.csv --row 1 --threshold 0.3 --budget 1 --search march --epsilon 1e-9")
        .out;
    assert_holds(&told, &["Decision: refer", "The search spent its budget"]);
}

#[test]
fn the_json_has_predicts_figures_and_counts_the_rows_like_a_witness() {
    let scratch = Scratch::with_demo();
    let (data, scored) =
        (scratch.read("applicants.csv"), scratch.run("predict model.json applicants.csv --witness").out);
    let (own, moved) = (column(&data, "late_30"), column(&scored, "lower:late_30"));
    let row = (0..own.len()).find(|&row| !moved[row].is_empty() && moved[row] != own[row]).unwrap();
    let json = scratch.run(&format!("explain model.json applicants.csv --row {} --json", row + 1)).out;
    let found: Value = serde_json::from_str(&json).unwrap();
    assert_eq!(found["lower"]["bound"].as_f64(), column(&scored, "lower")[row].parse().ok());
    let change = found["lower"]["changes"].as_array().unwrap().iter().find(|change| change["feature"] == "late_30");
    assert_eq!(change.unwrap()["rows_alike"], own.iter().filter(|cell| **cell == moved[row]).count());
}

#[test]
fn reason_codes_against_a_given_baseline_are_on_the_adverse_side() {
    let scratch = with_unusual_rows();
    let explain = |options: &str| scratch.run(&format!("explain model.json unusual.csv --row 3 {options}")).out;
    assert_holds(
        &explain("--threshold 0.3 --baseline utilisation=0.01"),
        &[
            "It is confident",
            "Decision: below",
            "A high prediction is",
            "- utilisation is 0.2 (baseline 0.01), which raises",
        ],
    );
    assert!(!explain("--threshold 0.3 --baseline utilisation=0.2").contains("- utilisation"));
    assert_holds(
        &scratch.run("explain model.json applicants.csv --importance").out,
        &["1,000 of the 5,000", "late_90"],
    );
}

#[test]
fn a_row_or_baseline_that_does_not_exist_is_refused() {
    let scratch = with_unusual_rows();
    scratch.refuses("explain model.json unusual.csv --row 0", &["counted from 1"]);
    scratch.refuses("explain model.json unusual.csv --row 7", &["no row 7", "6 rows"]);
    scratch.refuses("explain model.json unusual.csv --row 1 --baseline wage=1", &["wage", "income"]);
}
