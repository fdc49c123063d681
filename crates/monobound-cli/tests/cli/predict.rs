use serde_json::Value as Json;

use crate::support::{Scratch, assert_holds, column};

const HEADER: &str = "late_90,late_30,utilisation,income,age,purpose";

fn predict(scratch: &Scratch, rows: &str, options: &str) -> String {
    scratch.expect(0, format!("predict model.json - {options}").trim(), &format!("{HEADER}\n{rows}")).out
}

#[test]
fn the_options_choose_the_columns() {
    let scratch = Scratch::with_demo();
    let header = |options| predict(&scratch, "", options).trim().to_owned();
    assert_eq!(header("--no-bounds --keep age"), "age,mean,variance,confident,reason");
    assert_eq!(header(""), "mean,variance,confident,lower,upper,lower_exact,upper_exact,reason");
    assert_holds(
        &header("--threshold 0.3 --witness --stats"),
        &["upper_exact,decision,reason,lower:late_90,", ",upper:income,lower_iterations,lower_evaluations,upper_iter"],
    );
}

#[test]
fn an_extreme_row_is_decided_by_a_witness_that_plain_scoring_confirms() {
    let scratch = Scratch::with_demo();
    let scored = predict(&scratch, "40,0,0.9,NA,40,car\n", "--threshold 0.3 --witness");
    let cell = |name: &str| column(&scored, name)[0];
    assert_eq!([cell("confident"), cell("decision"), cell("upper"), cell("lower:income")], ["false", "above", "", ""]);
    assert_eq!(cell("reason"), "outside the training range: late_90");

    let moved = ["late_90", "late_30", "utilisation"].map(|name| cell(&format!("lower:{name}"))).join(",");
    let witness = predict(&scratch, &format!("{moved},,40,car\n"), "");
    assert_eq!([column(&witness, "lower"), column(&witness, "confident")], [[cell("lower")], ["true"]]);
}

#[test]
fn every_spelling_of_a_missing_value_scores_alike() {
    let rows = ["", "NA", "NaN", "null", "?"].map(|missing| format!("0,1,0.5,{missing},40,car\n")).concat();
    let scored = predict(&Scratch::with_demo(), &format!("{rows}0,1,0.5,0,40,car\n"), "--no-bounds");
    let means = column(&scored, "mean");
    assert!(means[..5].iter().all(|mean| *mean == means[0]) && means[5] != means[0]);
}

#[test]
fn one_and_one_point_zero_are_the_same_label_and_category() {
    let scratch = Scratch::new();
    scratch.write("spec.toml", "target = 'y'\nfeatures = { kind = 'categorical' }");
    let data = |suffix: fn(usize) -> &'static str| {
        let rows = (0..400)
            .map(|row| format!("{}{s},{}{s}\n", row % 3, u8::from(row % 3 == 1 || row % 7 == 0), s = suffix(row)));
        scratch.expect(0, "fit - --spec spec.toml -o model.json", &format!("kind,y\n{}", rows.collect::<String>()));
        scratch.expect(0, "predict model.json - --no-bounds", "kind\n1\n1.0\n2\n").out
    };
    let scored = data(|_| "");
    assert_eq!(data(|row| if row % 2 == 0 { ".0" } else { "" }), scored);
    let means: Vec<f64> = column(&scored, "mean").iter().map(|mean| mean.parse().unwrap()).collect();
    assert!(means[0] == means[1] && means[0] > 0.9 && means[2] < 0.3, "{means:?}");
}

#[test]
fn the_summary_counts_what_the_file_holds() {
    let printed = Scratch::with_demo().run("predict model.json applicants.csv --threshold 0.3");
    let rows: Vec<_> = column(&printed.out, "confident").into_iter().zip(column(&printed.out, "decision")).collect();
    let share = |holds: fn(&&(&str, &str)) -> bool| {
        let count = rows.iter().filter(holds).count();
        format!("{count} ({:.1}%)", 100.0 * count as f64 / rows.len() as f64)
    };
    let count = |holds: fn(&&(&str, &str)) -> bool| rows.iter().filter(holds).count();
    let parts = [
        share(|row| row.1 == "below") + " below",
        share(|row| row.1 == "above") + " above",
        share(|row| row.1 == "refer") + " referred",
        format!("Of the referred rows, {} ha", count(|row| **row == ("true", "refer"))),
        format!("{} are decided by a bound", count(|row| row.0 == "false" && row.1 != "refer")),
        "With 95% probability".into(),
    ];
    assert_holds(&printed.err, &parts.each_ref().map(String::as_str));
    assert!(!printed.err.contains("psilon") && !printed.err.contains("standard deviations"));
}

#[test]
fn under_the_paper_rule_the_summary_names_an_epsilon_that_suits() {
    let scratch = Scratch::with_demo();
    let run = |options: &str| scratch.run(&format!("predict model.json applicants.csv --rule paper {options}")).err;
    for (options, complaint) in
        [("--threshold 0.05 --decide-only", "too coarse"), ("--no-bounds", "Nearly every row is unsure")]
    {
        let advice = run(&format!("{options} --epsilon {}", if complaint == "too coarse" { "0.001" } else { "1e-7" }));
        assert_holds(&advice, &[complaint]);
        let suited = advice.split("An epsilon of ").nth(1).unwrap().split(' ').next().unwrap();
        assert!(!run(&format!("{options} --epsilon {suited}")).contains(complaint));
    }
}

#[test]
fn deciding_only_gives_the_same_decisions() {
    let scratch = Scratch::with_demo();
    for policy in ["0.4", "0.2,0.5", "0.4 --rule paper", "0.2,0.5 --rule paper"] {
        let [full, quick] = ["", " --decide-only"]
            .map(|only| scratch.run(&format!("predict model.json applicants.csv --threshold {policy}{only}")).out);
        assert_eq!(column(&full, "decision"), column(&quick, "decision"));
    }
}

#[test]
fn inspect_gives_each_grid_in_the_users_units() {
    let scratch = Scratch::with_demo();
    let about: Json = serde_json::from_str(&scratch.run("inspect model.json --json").out).unwrap();
    assert_eq!([&about["format"], &about["members"], &about["tolerance"]].map(Json::to_string), ["3", "96", "0.25"]);
    let incomes: Vec<f64> = serde_json::from_value(about["features"]["income"]["grid"].clone()).unwrap();
    assert!(
        incomes.len() == 32
            && incomes.is_sorted()
            && incomes.iter().all(|income| *income > 0.0 && income % 100.0 == 0.0)
    );
    assert!(about["features"]["age"]["grid"].is_null());
    assert_holds(&scratch.run("inspect model.json").out, &["late_90 outranks late_30", "never falls"]);
}
