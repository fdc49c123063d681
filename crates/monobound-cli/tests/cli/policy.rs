use serde_json::Value as Json;

use crate::support::{Scratch, assert_holds, column};

fn json(scratch: &Scratch, arguments: &str) -> Json {
    serde_json::from_str(&scratch.run(&format!("{arguments} --json")).out).unwrap()
}

#[test]
fn every_command_reads_a_stored_policy_and_the_model_keeps_its_name() {
    let scratch = Scratch::with_demo();
    let found = json(&scratch, "policy model.json applicants.csv --threshold 0.05,0.2 --refer 5% -o lender.json");
    let scored = scratch.run("predict lender.json applicants.csv --witness").out;
    let (decisions, data) = (column(&scored, "decision"), scratch.read("applicants.csv"));
    for band in found["bands"].as_array().unwrap() {
        let outcomes = column(&data, "default").into_iter().zip(&decisions).filter(|(_, at)| band["decision"] == **at);
        let (rows, events) = (outcomes.clone().count(), outcomes.filter(|(outcome, _)| *outcome == "1").count());
        assert_eq!((&band["rows"], &band["observed"]), (&rows.into(), &(events as f64 / rows as f64).into()));
    }
    assert!((245..=250).contains(&decisions.iter().filter(|decision| **decision == "refer").count()));

    scratch.write("scored.csv", &scored);
    assert_holds(&scratch.run("verify lender.json applicants.csv scored.csv").out, &["5,000 decisions"]);
    let between = decisions.iter().position(|decision| *decision == "between").unwrap() + 1;
    let told = scratch.run(&format!("explain lender.json applicants.csv --row {between}")).out;
    assert_holds(&told, &["Decision: between. The lower bound", "The upper bound"]);
    let [before, after] = ["model.json", "lender.json"].map(|model| json(&scratch, &format!("inspect {model}")));
    assert!(
        before["fingerprint"] == after["fingerprint"] && before["policy_fingerprint"] != after["policy_fingerprint"]
    );
    assert_eq!(after["tolerance"], found["policy"]["tolerance"]);
}

#[test]
fn a_budget_needs_no_outcomes_and_is_refused_when_too_many_rows_lack_a_witness() {
    let scratch = Scratch::with_demo();
    let rows = ["0,0,0.5,30000,40,car\n".repeat(8), "0,0,0.5,30000,40,yacht\n".repeat(2)].concat();
    scratch.write("new.csv", &format!("late_90,late_30,utilisation,income,age,purpose\n{rows}"));
    let met = scratch.run("policy model.json new.csv --threshold 0.3 --refer 20%").out;
    assert!(met.contains("refers 20.0%") && met.contains("expected") && !met.contains("observed"), "{met}");
    let refused = scratch.expect(1, "policy model.json new.csv --threshold 0.3 --refer 5% -o out.json", "").out;
    assert_holds(&refused, &["5.0% cannot be reached: 20.0% of these rows"]);
    assert!(!scratch.path("out.json").exists());
}

#[test]
fn a_budget_buys_no_level_that_the_members_do_not_reach() {
    let scratch = Scratch::with_demo();
    scratch.run("fit loans.csv --spec spec.toml --members 24 -o few.json");
    for (model, level) in [("model.json", 0.975), ("few.json", 0.9)] {
        let command = format!("policy {model} applicants.csv --threshold 0.3 --refer 20%");
        assert_eq!(json(&scratch, &command)["policy"]["level"], level);
        assert_holds(&scratch.run(&command).out, &["The budget of 20.0% is not used up"]);
    }
}

#[test]
fn a_promise_that_no_threshold_keeps_writes_nothing() {
    let scratch = Scratch::with_demo();
    let told = scratch.expect(1, "policy model.json applicants.csv --promise 0.1% -o out.json", "").out;
    assert_holds(&told, &["No threshold can keep a promise of 0.1% with 90% confidence"]);
    assert!(!scratch.path("out.json").exists());
    scratch.refuses("policy model.json loans.csv --promise 10%", &["training table"]);
    scratch.write("part.csv", &Vec::from_iter(scratch.read("loans.csv").lines().step_by(2)).join("\n"));
    scratch.refuses("policy model.json part.csv --promise 10%", &["of these rows are from the training table"]);
}

#[test]
fn a_budget_that_empties_the_promise_says_so() {
    let scratch = Scratch::with_demo();
    scratch.write("few.csv", &scratch.read("loans.csv").split_inclusive('\n').take(300).collect::<String>());
    scratch.run("fit few.csv --spec spec.toml -o few.json");
    for (model, is_emptied) in [("few.json", true), ("model.json", false)] {
        let told = scratch.run(&format!("policy {model} few.csv --threshold 0.05 --refer 5%")).out;
        assert_eq!(told.contains("The budget has emptied that promise"), is_emptied, "{told}");
    }
}

#[test]
fn a_format_1_model_takes_the_interval_rule_with_an_epsilon_from_the_rows() {
    let scratch = Scratch::with_demo();
    scratch.write("old.json", include_str!("../fixtures/format-1/paper.json"));
    let stored: Json = serde_json::from_str(&scratch.read("old.json")).unwrap();
    scratch.run("policy old.json applicants.csv --threshold 0.3 --rule interval -o new.json");
    let [old, new] = ["old.json", "new.json"].map(|model| json(&scratch, &format!("inspect {model}")));
    assert_eq!([&old["fingerprint"], &new["fingerprint"]], [&stored["fingerprint"]; 2]);
    assert_eq!([&old["policy"]["rule"], &new["policy"]["rule"]], ["paper", "interval"]);
    let scored = scratch.run("predict new.json applicants.csv").out;
    let disputed = column(&scored, "reason").iter().filter(|reason| reason.contains("disagree")).count();
    assert!((1..=50).contains(&disputed), "{disputed}");
}

#[test]
fn the_reason_says_why_a_row_is_referred() {
    let scratch = Scratch::with_demo();
    let header = "late_90,late_30,utilisation,income,age,purpose";
    let reason = |row: &str, options: &str| {
        let scored = scratch.expect(0, &format!("predict model.json - {options}"), &format!("{header}\n{row}\n")).out;
        assert_eq!(column(&scored, "decision"), ["refer"]);
        column(&scored, "reason")[0].to_owned()
    };
    let ordinary = "0,1,0.5,30000,40,car";
    let scored = scratch.expect(0, "predict model.json -", &format!("{header}\n{ordinary}\n")).out;
    let at_its_mean = format!("--threshold {} --tolerance 0", column(&scored, "mean")[0]);
    assert_eq!(reason(ordinary, &at_its_mean), "too close to the cut-off");
    assert_eq!(
        reason("0,0,0.5,30000,40,yacht", "--threshold 0.3"),
        "unusual with no witness that settles it (value not seen in training: purpose)"
    );
    assert_eq!(
        reason("40,0,0.5,30000,40,car", "--threshold 0.3 --budget 1 --search march --epsilon 1e-9"),
        "unusual and the search stopped early (outside the training range: late_90)"
    );
}

#[test]
fn a_policy_that_makes_no_sense_is_refused_and_an_edited_one_does_not_open() {
    let scratch = Scratch::with_demo();
    let faults = [
        ("predict", "--threshold 0.3,0.1", "the first must be the lower"),
        ("predict", "--threshold 0.1,0.2,0.3", "LOW,HIGH"),
        ("predict", "--level 90", "such as 0.9"),
        ("predict", "--tolerance -1", "zero or more"),
        ("predict", "--rule paper --level 0.8", "the paper rule has no level"),
        ("policy", "--refer 5%", "needs a threshold"),
        ("policy", "--threshold 0.3 --refer 5", "as 5% or as 0.05"),
    ];
    for (command, options, problem) in faults {
        scratch.refuses(&format!("{command} model.json applicants.csv {options}"), &[problem]);
    }
    scratch.write("model.json", &scratch.read("model.json").replace(r#""level":0.9"#, r#""level":0.5"#));
    scratch.refuses("inspect model.json", &["edited or damaged"]);
}

#[test]
fn the_model_is_not_written_over() {
    let scratch = Scratch::new();
    scratch.write("model.json", "a model");
    scratch.refuses("policy model.json rows.csv --threshold 0.3 -o ./model.json", &["is also an input"]);
    assert_eq!(scratch.read("model.json"), "a model");
}
