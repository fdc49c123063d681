use crate::support::{Scratch, assert_holds};

const HEADER: &str = "late_90,late_30,utilisation,income,age,purpose";

#[test]
fn the_report_has_every_part_and_does_not_depend_on_the_threads() {
    let scratch = Scratch::with_demo();
    let command = "report model.json applicants.csv -o - --threshold 0.3 --by purpose --reference loans.csv --row 7";
    let page = scratch.run(command).out;
    let parts = [
        "The rules hold.",
        "Reason: More income never raises risk.",
        "90% interval for the expected outcome",
        "No rule covers income = missing.",
        "Its interval spans the cut-off",
        "The prediction over two features",
        "What becomes of the rows",
        "Referrals against the threshold",
        "Referrals against ε",
        "Variance against each feature",
        "What drives the prediction",
        "its lower and upper sets",
        "Asked for: row 7",
        "Calibration and bounds by purpose",
        "The data is like the reference.",
        "not a real case",
    ];
    assert_holds(&page, &parts);
    let inspected: serde_json::Value = serde_json::from_str(&scratch.run("inspect model.json --json").out).unwrap();
    assert_holds(&page, &[inspected["fingerprint"].as_str().unwrap()]);
    assert!(scratch.run(&format!("{command} --threads 1")).out == page);
}

#[test]
fn data_without_outcomes_gets_a_report_even_with_one_row() {
    let scratch = Scratch::with_demo();
    for text in [format!("{HEADER}\n40,0,0.5,,40,yacht\n"), format!("{HEADER},default\n0,0,0.5,1000,40,car,\n")] {
        let page = scratch.expect(0, "report model.json - -o - --threshold 0.3 --reference loans.csv", &text).out;
        assert_holds(&page, &["Accuracy was not measured.", "Too few rows to judge drift."]);
        assert!(!page.contains("NaN"));
    }
}

#[test]
fn the_summary_warns_of_training_data_and_of_outcomes_that_contradict_the_model() {
    let scratch = Scratch::with_demo();
    assert_holds(&scratch.run("report model.json loans.csv -o -").out, &["This looks like the training data."]);
    scratch.write("calm.csv", &scratch.read("applicants.csv").replace(",1\n", ",0\n"));
    let page = scratch.run("report model.json calm.csv -o - --threshold 0.3").out;
    assert_holds(
        &page,
        &["Predictions and outcomes differ.", "Outcomes fall outside the intervals.", "class=\"marked\""],
    );
    let page = scratch.run("report model.json calm.csv -o - --threshold 0.1,0.3 --rule paper").out;
    assert_holds(&page, &["Outcomes fall outside the bounds.", "decided between", "spread of the ensemble's members"]);
    assert!(!page.contains("tolerance") && !page.contains("interval spans"));
}

#[test]
fn bad_input_names_its_file_and_loses_nothing() {
    let scratch = Scratch::with_demo();
    let before = scratch.read("report.html");
    scratch.write("empty.csv", &format!("{HEADER}\n"));
    scratch.write("bad.csv", &format!("{HEADER}\n0,0,high,1000,40,car\n"));
    scratch.refuses("report model.json empty.csv -o report.html", &["empty.csv", "no rows"]);
    scratch.refuses("report model.json applicants.csv -o report.html --reference bad.csv", &["bad.csv", "high"]);
    scratch.refuses("report model.json applicants.csv -o report.html --pair age,wage", &["wage"]);
    scratch.refuses("report model.json applicants.csv -o report.html --row 5001", &["no row 5001"]);
    scratch.refuses("report model.json applicants.csv -o loans.csv --reference loans.csv", &["would be lost"]);
    assert!(scratch.read("report.html") == before);
}
