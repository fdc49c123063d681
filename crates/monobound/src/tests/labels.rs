//! When two spellings are one category, and when they are two.

use rand::RngExt;

use super::frame::{Frame, normal};
use super::support::random;
use crate::Model;
use crate::data::{Batch, Column};
use crate::encode::{Doubt, Encoder, Target};
use crate::ensemble::Ensemble;

fn spec(keys: &str) -> String {
    format!("target = 'y'\n[features]\nx = {{ shape = 'categorical'{keys} }}")
}

/// For each label, this many rows with this event rate.
fn table(labels: &[(&str, usize, f64)], seed: u64) -> Frame {
    let mut random = random(seed);
    let rows = || labels.iter().flat_map(|&(label, rows, rate)| std::iter::repeat_n((label, rate), rows));
    let outcomes = rows().map(|(_, rate)| f64::from(random.random_bool(rate)));
    Frame::default().texts("x", rows().map(|(label, _)| label)).numbers("y", outcomes)
}

/// The categories that a fit finds when the labels come from a CSV file, in alphabetical order.
fn categories(frame: &Frame, spec: &str) -> Vec<String> {
    let untyped = frame.columns().into_iter().map(|(name, column)| match column {
        Column::Text { codes, labels } => (name, Column::Cells { codes, labels }),
        _ => (name, column),
    });
    let (encoder, _) = Encoder::fit(&spec.parse().unwrap(), &Batch::new(untyped).unwrap()).unwrap();
    let mut categories = encoder.profiles()[0].categories.clone();
    categories.sort();
    categories
}

fn doubt(model: &Model, label: &str) -> Option<Doubt> {
    let rows = model.encoder().read(&Frame::default().texts("x", [label]).batch()).unwrap().encode();
    model.encoder().unsupported(rows.row(0))
}

#[test]
fn spellings_whose_outcomes_plainly_differ_are_kept_apart() {
    for [low, high] in [["038", "38"], ["250.1", "250.10"], ["mW", "MW"]] {
        let frame = table(&[(low, 300, 0.1), (high, 300, 0.7), ("EU", 300, 0.4), ("eu", 30, 0.4)], 0);
        let model = Model::from_json(&frame.fit(&spec("")).to_json()).unwrap();
        let means = Frame::default().texts("x", [low, &format!(" {high} "), "EU", "Eu"]).means(&model);
        assert!(means[0] < 0.17 && means[1] > 0.6 && means[2] == means[3], "{low}: {means:?}");
    }
}

#[test]
fn a_third_spelling_of_labels_that_were_kept_apart_is_unsure() {
    let model = table(&[("038", 300, 0.1), ("38", 300, 0.7)], 0).fit(&spec(""));
    assert_eq!(["038", "38", "38.0"].map(|label| doubt(&model, label)), [None, None, Some(Doubt::Unseen(0))]);
}

#[test]
fn a_word_for_missing_is_a_category_when_its_outcomes_differ_from_those_of_empty_cells() {
    let with = |rate| table(&[("NA", 300, rate), ("", 300, 0.7), ("EU", 300, 0.4)], 0);
    assert_eq!(categories(&with(0.1), &spec("")), ["EU", "NA"]);
    assert_eq!(categories(&with(0.7), &spec("")), ["EU"]);
    assert_eq!(categories(&with(0.1), &spec(", labels = 'loose'")), ["EU"]);
}

#[test]
fn mere_variations_in_typing_stay_one_label() {
    for (seed, rate) in (0..150).zip([0.005, 0.1, 0.5].into_iter().cycle()) {
        let spellings =
            [("car", 1000), ("Car", 1), ("CAR", 3), ("cAR", 40), ("1", 300), ("1.0", 300), ("", 50), ("?", 2)];
        let frame = table(&spellings.map(|(label, rows)| (label, rows, rate)), seed);
        assert_eq!(categories(&frame, &spec("")), ["1", "car"], "seed {seed}");
    }
}

#[test]
fn curly_quotes_and_dashes_are_variations_in_typing() {
    let frame = table(&[("O'Neil", 50, 0.3), ("O’Neil", 50, 0.3), ("1-2", 50, 0.3), ("1–2", 50, 0.3)], 0);
    assert_eq!(categories(&frame, &spec("")), ["1-2", "O'Neil"]);
}

#[test]
fn a_counted_table_gives_the_encoder_of_the_expanded_one() {
    let cells = [("038", 0.0, 0.0, 90), ("038", 1.0, 1.0, 10), ("38", 2.0, 0.0, 30), ("38", 40.0, 1.0, 71)];
    let encoder = |cells: Vec<(&str, f64, f64, usize)>, key: &str| {
        let frame = Frame::default()
            .texts("x", cells.iter().map(|cell| cell.0))
            .numbers("z", cells.iter().map(|cell| cell.1))
            .numbers("y", cells.iter().map(|cell| cell.2))
            .numbers("n", cells.iter().map(|cell| cell.3 as f64));
        let spec = format!("{key}\n{}\nz = 'increasing'", spec("")).parse().unwrap();
        let mut profiles = Encoder::fit(&spec, &frame.batch()).unwrap().0.profiles().to_vec();
        profiles[1].mean = profiles[1].mean.map(|mean| mean.round());
        profiles
    };
    let counted = encoder(cells.into(), "count = 'n'");
    assert_eq!(counted, encoder(cells.iter().flat_map(|&cell| std::iter::repeat_n(cell, cell.3)).collect(), ""));
    assert_eq!((counted[0].categories.len(), counted[1].holes.len()), (2, 1));
}

#[test]
fn an_unknown_label_of_the_target_is_named_with_the_nearest_known_one() {
    let known = ["<=50K".to_owned(), ">50K".to_owned()];
    for (unknown, nearest) in [("<=50K.", "<=50K"), (">50K.", ">50K"), ("<50K", "<=50K")] {
        let frame = Frame::default().texts("y", [unknown]);
        let refusal = Target::read(&spec("").parse().unwrap(), &frame.batch(), Some(&known)).unwrap_err().to_string();
        assert!(
            refusal.contains(&format!("{unknown:?}")) && refusal.contains(&format!("nearest is {nearest:?}")),
            "{refusal}"
        );
        assert!(!refusal.contains("regression"), "{refusal}");
    }
}

#[test]
fn a_regression_is_judged_by_its_usual_outcomes_and_not_by_one_wild_one() {
    let found = |shift: f64, wild: f64| {
        let mut random = random(0);
        let outcomes =
            (0..400).map(|row| normal(&mut random) + if row == 1 { wild } else { shift * f64::from(row % 2) });
        let frame = Frame::default().texts("x", ["a", "A"].repeat(200)).numbers("y", outcomes);
        categories(&frame, &format!("task = 'regression'\n{}", spec(""))).len()
    };
    assert_eq!([found(0.0, 1e6), found(1.5, 0.0)], [1, 2]);
}

#[test]
fn the_labels_key_overrides_the_outcomes() {
    let alike = table(&[("a", 300, 0.3), ("A", 300, 0.3), (" b", 9, 0.3), ("b", 9, 0.3)], 0);
    assert_eq!(categories(&alike, &spec(", labels = 'exact'")), ["A", "a", "b"]);
    assert_eq!(doubt(&alike.fit(&spec(", labels = 'exact'")), "B"), Some(Doubt::Unseen(0)));
    assert_eq!(categories(&table(&[("a", 300, 0.1), ("A", 300, 0.7)], 0), &spec(", labels = 'loose'")), ["a"]);

    let grades = "target = 'y'\n[features]\nx = { shape = 'increasing', order = ['a', 'A'], labels = 'exact' }";
    let means =
        Frame::default().texts("x", ["a", "A"]).means(&table(&[("a", 300, 0.1), ("A", 300, 0.7)], 0).fit(grades));
    assert!(means[1] - means[0] > 0.4, "{means:?}");
}

#[test]
fn words_in_a_monotone_feature_point_to_order() {
    let frame = table(&[("Low", 5, 0.0), ("High", 5, 1.0)], 0);
    let spec = "target = 'y'\n[features]\nx = 'increasing'".parse().unwrap();
    let refusal = Encoder::fit(&spec, &frame.batch()).unwrap_err().to_string();
    assert!(refusal.contains("\"Low\" is not a number") && refusal.contains("`order`"), "{refusal}");
}

const SPELLINGS: [[&str; 6]; 2] = [["False", "0", "0.0", "f", "no", "N"], ["TRUE", "1", "1.0", "t", "Yes", "y"]];

#[test]
fn yes_and_no_are_the_same_in_every_spelling() {
    let mixed = table(&[("no", 150, 0.2), ("F", 150, 0.2), ("1", 150, 0.6), ("true", 150, 0.6)], 0);
    assert_eq!(categories(&mixed, &spec("")), ["1", "no"]);
    let plain = table(&[("N", 300, 0.2), ("Y", 300, 0.6)], 0);
    let graded = "target = 'y'\nfeatures = { x = { shape = 'increasing', order = ['N', 'Y'] } }";
    for model in [mixed.fit(&spec("")), plain.fit(&spec("")), plain.fit(graded)] {
        let [no, yes] = SPELLINGS.map(|spellings| Frame::default().texts("x", spellings).means(&model));
        assert!(no == [no[0]; 6] && yes == [yes[0]; 6] && no[0] < 0.3 && yes[0] > 0.5, "{no:?} {yes:?}");
        assert_eq!(Frame::default().numbers("x", [0.0, 1.0]).means(&model), [no[0], yes[0]]);
    }
    let model = table(&[("no", 300, 0.2), ("True", 300, 0.6)], 0).fit("target = 'y'\nfeatures = { x = 'increasing' }");
    let worded = Frame::default().texts("x", ["False", "f", "NO", "t", "yes"]);
    assert_eq!(worded.means(&model), Frame::default().numbers("x", [0.0, 0.0, 0.0, 1.0, 1.0]).means(&model));
    assert!(model.encoder().read(&Frame::default().texts("x", ["F"]).batch()).is_err());
}

#[test]
fn other_columns_are_not_yes_or_no() {
    let fit = |labels: &[(&str, f64)], keys: &str| {
        table(&Vec::from_iter(labels.iter().map(|&(label, rate)| (label, 300, rate))), 0).fit(&spec(keys))
    };
    let models = [
        fit(&[("f", 0.2), ("t", 0.4), ("g", 0.6)], ""),
        fit(&[("0", 0.2), ("1", 0.4), ("2", 0.6)], ""),
        fit(&[("f", 0.2), ("t", 0.6)], ", labels = 'exact'"),
        // As in a stored model that kept two spellings of no apart.
        fit(&[("f", 0.1), ("n", 0.6), ("t", 0.4)], ""),
    ];
    for model in &models {
        assert_eq!(["no", "true"].map(|label| doubt(model, label)), [Some(Doubt::Unseen(0)); 2]);
    }
    let means = Frame::default().texts("x", ["F", "n"]).means(&models[3]);
    assert!(means[0] < 0.2 && means[1] > 0.5, "{means:?}");
}

#[test]
fn a_target_may_spell_yes_and_no_in_any_way() {
    let frame = Frame::default().texts("x", ["a"; 6]).texts("y", ["no", "0", "False", "t", "no", "Yes"]);
    for (keys, labels) in [("", None), ("positive = true", None), ("", Some(["0".to_owned(), "1".to_owned()]))] {
        let target = Target::read(&format!("{keys}\n{}", spec("")).parse().unwrap(), &frame.batch(), labels.as_ref());
        assert_eq!(target.unwrap().values, [0.0, 0.0, 0.0, 1.0, 0.0, 1.0]);
    }
}
