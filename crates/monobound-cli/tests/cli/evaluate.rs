use crate::support::{Scratch, assert_holds, column};

#[test]
fn every_figure_is_given_for_each_group() {
    let scratch = Scratch::with_demo();
    let told = scratch.run("evaluate model.json applicants.csv --by PURPOSE --threshold 0.33").out;
    assert_holds(&told, &["AUC", "Gini", "KS", "log loss", "Brier", "decided above", "ratio to ", "== purpose: car"]);
    assert_eq!(told.matches("ratio to ").count(), 1);
    for title in ["Calibration", "Unsure rows, by epsilon", "by threshold"] {
        assert_eq!(told.matches(title).count(), 5, "{title}");
    }
}

#[test]
fn many_numbers_are_grouped_in_bands_with_the_missing_apart() {
    let told = Scratch::with_demo().run("evaluate model.json applicants.csv --by income").out;
    assert_eq!(told.matches("== income: ").count(), 6);
    assert_holds(&told, &["== income: (missing)"]);
}

#[test]
fn data_without_outcomes_is_evaluated_and_too_many_groups_are_refused() {
    let scratch = Scratch::with_demo();
    let header = "late_90,late_30,utilisation,income,age,purpose";
    scratch.write("new.csv", &format!("{header}\n0,0,0.2,60000,45,car\n"));
    let told = scratch.run("evaluate model.json new.csv --check --threshold 0.3").out;
    assert_holds(&told, &["Accuracy was not measured.", "Too few rows to judge drift.", "decided below"]);
    scratch.expect(1, "evaluate model.json new.csv --check --strict", "");
    let rows: String = (0..60).map(|row| format!("0,0,0.2,60000,45,car,0,id{row}\n")).collect();
    scratch.write("named.csv", &format!("{header},default,name\n{rows}"));
    scratch.refuses("evaluate model.json named.csv --by name", &["60 values", "50"]);
    assert_holds(&scratch.run("evaluate model.json named.csv --json").out, &["\"auc\": null"]);
}

#[test]
fn a_check_fails_when_there_is_a_warning() {
    let scratch = Scratch::with_demo();
    assert_holds(
        &scratch.run("evaluate model.json applicants.csv --check --strict --by purpose").out,
        &["No warnings"],
    );
    scratch.write("calm.csv", &scratch.read("applicants.csv").replace(",business,1\n", ",business,0\n"));
    let command = "evaluate model.json calm.csv --by purpose --json";
    let told = scratch.expect(1, &format!("{command} --check"), "").out;
    assert_eq!(scratch.run(command).out, told);
    let found: serde_json::Value = serde_json::from_str(&told).unwrap();
    let group = found["warnings"].as_array().unwrap().iter().find(|warning| warning["kind"] == "group").unwrap();
    assert_holds(group["text"].as_str().unwrap(), &["gap for business"]);
}

#[test]
fn a_model_is_compared_only_with_one_of_the_same_event() {
    let scratch = Scratch::with_demo();
    let told = scratch.run("evaluate model.json applicants.csv --against model.json --threshold 0.3").out;
    assert_holds(
        &told,
        &["Neither model is clearly more accurate.", "0.0% of the decisions differ.", "No curve moved."],
    );
    scratch.write("repaid.toml", "target = 'default'\npositive = '0'\nfeatures = { age = 'free' }");
    scratch.run("fit applicants.csv --spec repaid.toml -o repaid.json --members 2");
    scratch.refuses("evaluate model.json applicants.csv --against repaid.json", &["default is 1", "default is 0"]);
}

#[test]
fn a_new_model_is_decided_at_the_thresholds_of_the_one_in_use() {
    let scratch = Scratch::with_demo();
    scratch.run("policy model.json applicants.csv --threshold 0.1,0.3 -o lender.json");
    scratch.run("fit applicants.csv --spec spec.toml -o new.json --members 16");
    for command in ["evaluate", "report -o -"] {
        let told = scratch.run(&format!("{command} new.json applicants.csv --against lender.json")).out;
        assert_holds(&told, &["decided between", "below in both", "in: below by this model alone"]);
    }
}

#[test]
fn a_model_without_a_policy_takes_the_whole_of_the_others() {
    let scratch = Scratch::with_demo();
    scratch.run("policy model.json applicants.csv --threshold 0.1 --level 0.8 --tolerance 0 -o lender.json");
    for (this, other, whose) in [("model", "lender", "the other"), ("lender", "model", "this")] {
        let told = scratch.run(&format!("evaluate {this}.json applicants.csv --against {other}.json")).out;
        let (name, terms) = (format!("The other is {other}.json."), format!("Both decide by {whose} model's policy."));
        assert_holds(&told, &["0.0% of the decisions differ.", &name, &terms, "decided below, the other"]);
    }
}

#[test]
fn a_column_of_scores_must_hold_numbers() {
    let scratch = Scratch::with_demo();
    let told = scratch.run("evaluate model.json applicants.csv --against-column income").out;
    assert_holds(&told, &["income is on another scale", "Left out for lack of a score", "Double lift"]);
    scratch.refuses("evaluate model.json applicants.csv --against-column purpose", &["purpose", "number"]);
    scratch.refuses("evaluate model.json applicants.csv --against-column score", &["score"]);
}

#[test]
fn a_rise_in_the_rate_is_a_warning_unless_the_rows_are_declared_sampled() {
    let scratch = Scratch::with_demo();
    // All the events and half of the other rows, which is also what doubled odds look like.
    for file in ["loans.csv", "applicants.csv"] {
        let csv = scratch.read(file);
        let is_kept =
            column(&csv, "default").into_iter().enumerate().map(|(at, outcome)| outcome == "1" || at % 2 == 0);
        let kept = csv.split_inclusive('\n').zip([true].into_iter().chain(is_kept)).filter(|(_, is_kept)| *is_kept);
        scratch.write(file, &kept.map(|(line, _)| line).collect::<String>());
    }
    scratch.refuses("evaluate model.json applicants.csv --sampled", &["base_rate"]);
    scratch.write("spec.toml", &format!("base_rate = 0.12\n{}", scratch.read("spec.toml")));
    scratch.run("fit loans.csv --spec spec.toml --members 16 -o model.json");
    let told = scratch.expect(1, "evaluate model.json applicants.csv --check", "").out;
    assert_holds(&told, &["Predictions and outcomes differ.", "--sampled"]);
    let told = scratch.run("evaluate model.json applicants.csv --check --sampled").out;
    assert_holds(&told, &["Predictions are in line with outcomes.", "taken as sampled"]);
}
