use crate::support::{Scratch, assert_holds};

#[test]
fn every_figure_is_given_for_each_group() {
    let scratch = Scratch::with_demo();
    let told = scratch.run("evaluate model.json applicants.csv --by PURPOSE --threshold 0.33").out;
    assert_holds(&told, &["AUC", "Gini", "KS", "log loss", "Brier", "above 0.33", "== purpose: car"]);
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
fn data_without_outcomes_or_with_too_many_groups_is_refused() {
    let scratch = Scratch::with_demo();
    let header = "late_90,late_30,utilisation,income,age,purpose";
    scratch.write("new.csv", &format!("{header}\n0,0,0.2,60000,45,car\n"));
    scratch.refuses("evaluate model.json new.csv", &["no column \"default\""]);
    let rows: String = (0..60).map(|row| format!("0,0,0.2,60000,45,car,0,id{row}\n")).collect();
    scratch.write("named.csv", &format!("{header},default,name\n{rows}"));
    scratch.refuses("evaluate model.json named.csv --by name", &["60 values", "50"]);
    assert_holds(&scratch.run("evaluate model.json named.csv --json").out, &["\"auc\": null"]);
}
