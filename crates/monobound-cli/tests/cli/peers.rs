//! What the users of other monotone learners have reported, each as a claim about this one.

use monobound::train::Recipe;

use crate::support::{Scratch, assert_holds};
use crate::tables::{FIT, chance, csv};

/// The target falls in `x`, rises in `z`, and depends on the category `c`. It is high where `m` is missing or −9.
fn table(rows: usize) -> String {
    csv("c,x,z,m,w,y", rows, |row| {
        let (c, x, z) = (row % 3, (10.0 * chance(row, 1)).floor(), (10.0 * chance(row, 2)).floor());
        let (m, lift) = [("", 0.3), ("-9", 0.15), ("1", 0.0), ("2", 0.0)][row / 3 % 4];
        let risk = 0.3 - 0.03 * x + 0.03 * z + 0.05 * c as f64 + lift;
        format!("{},{x},{z},{m},{},{}", ["u", "v", "w"][c], row % 5, u8::from(chance(row, 3) < risk))
    })
}

fn along(name: &str) -> String {
    let (x, z) = (f64::from(name == "x"), f64::from(name == "z"));
    csv("c,x,z,m", 60, |step| format!("u,{},{},1", x * (step as f64 / 4.0 - 3.0), z * (step as f64 / 4.0 - 3.0)))
}

fn never_falls(means: &[f64]) -> bool {
    means.windows(2).all(|pair| pair[1] >= pair[0] - 1e-6)
}

const FEATURES: &str =
    "features = { c = 'categorical', x = 'increasing', z = 'increasing', m = 'free' }\nspecial = [-9]";

#[test]
fn no_option_loss_or_size_of_data_switches_a_constraint_off() {
    for (rows, keys) in
        [(12, ""), (900, "weight = 'w'"), (900, "task = 'regression'"), (900, "groves = [['x', 'c']]"), (70_000, "")]
    {
        let scratch = Scratch::with_table(&table(rows), &format!("{keys}\n{FEATURES}"));
        for recipe in Recipe::ALL.iter().take(if rows > 1000 { 1 } else { usize::MAX }) {
            scratch.run(&format!("fit t.csv --spec s.toml -o m.json --members 3 --seed {rows} --recipe {recipe}"));
            assert!(never_falls(&scratch.means(&along("x"))), "{rows} rows, {keys}, {recipe}");
        }
    }
}

#[test]
fn a_categorical_column_does_not_shift_constraints_onto_other_features() {
    let scratch = Scratch::with_table(&table(4000), "features = { c = 'categorical', x = 'free', z = 'decreasing' }");
    scratch.run(FIT);
    let (x, mut z) = (scratch.means(&along("x")), scratch.means(&along("z")));
    z.reverse();
    assert!(x[0] - x[59] > 0.15 && never_falls(&z), "{x:?} {z:?}");
}

#[test]
fn reordered_columns_change_neither_the_model_nor_its_predictions() {
    let reversed =
        |text: &str| text.lines().map(|line| line.rsplit(',').collect::<Vec<_>>().join(",") + "\n").collect::<String>();
    let [scratch, other] = [table(500), reversed(&table(500))].map(|table| Scratch::with_table(&table, FEATURES));
    scratch.run(FIT);
    other.run(FIT);
    assert_eq!(scratch.read("m.json"), other.read("m.json"));
    assert_eq!(scratch.run("predict m.json t.csv").out, other.run("predict m.json t.csv").out);
}

#[test]
fn missing_values_and_codes_mean_the_same_in_fitting_and_scoring_with_or_without_weights() {
    for weight in ["", "weight = 'w'"] {
        let scratch = Scratch::with_table(
            &table(12_000),
            &format!("{weight}\nfeatures.m = {{ shape = 'increasing', special = [-9] }}"),
        );
        scratch.run(FIT);
        let means = scratch.means("m,other\n,0\nNA,0\n-9.0,0\n1,0\n");
        let truth = [0.65, 0.65, 0.5, 0.35];
        assert!(means.iter().zip(truth).all(|(mean, truth)| (mean - truth).abs() < 0.03), "{weight}: {means:?}");
    }
}

#[test]
fn the_thread_count_changes_neither_the_model_nor_its_warnings_nor_its_bounds() {
    let scratch = Scratch::with_table(&table(20_000), &format!("groves = [['x', 'z']]\n{FEATURES}"));
    let run = |threads: usize| {
        let said = scratch.run(&format!("fit t.csv --spec s.toml -o m.json --members 40 --threads {threads}")).err;
        let scored = scratch.expect(0, &format!("predict m.json - --witness --threads {threads}"), &along("z")).out;
        (said, scratch.read("m.json"), scored)
    };
    assert!(run(1) == run(5));
}

#[test]
fn a_stored_model_loads_however_it_was_copied_and_a_newer_one_asks_for_an_upgrade() {
    let scratch = Scratch::with_table(&table(300), FEATURES);
    scratch.run(FIT);
    let (file, means) = (scratch.read("m.json"), scratch.means(&along("z")));
    let indented = serde_json::to_string_pretty(&file.parse::<serde_json::Value>().unwrap()).unwrap();
    let marked = format!("\u{feff}{}", indented.replace('\n', "\r\n"));
    for bytes in [marked.encode_utf16().flat_map(u16::to_le_bytes).collect(), marked.into_bytes()] {
        std::fs::write(scratch.path("m.json"), bytes).unwrap();
        assert_eq!(scratch.means(&along("z")), means);
    }
    scratch.write("m.json", &file.replacen("\"format\": 3", "\"format\": 99", 1));
    scratch.refuses("inspect m.json", &["format 99", "upgrade"]);
}

#[test]
fn increasing_speaks_of_the_positive_label_and_a_mistake_gets_a_warning() {
    let fit = |positive: u8| {
        let scratch = Scratch::with_table(&table(4000), &format!("positive = {positive}\nfeatures.z = 'increasing'"));
        (scratch.run(FIT).err, scratch.run("inspect m.json").out)
    };
    let ((right, about), (wrong, _)) = (fit(1), fit(0));
    assert!(!right.contains("warning"), "{right}");
    assert_holds(&about, &["the probability that y is 1 never falls as the feature grows"]);
    assert_holds(&wrong, &["warning: the data contradict \"z\" being increasing", "the log odds that y is 0 fall"]);
}

#[test]
fn the_report_says_what_a_plotted_band_means() {
    let scratch = Scratch::with_table(&table(900), FEATURES);
    scratch.run(FIT);
    scratch.run("report m.json t.csv -o report.html");
    assert_holds(&scratch.read("report.html"), &["90% interval", "not a range for outcomes"]);
}
