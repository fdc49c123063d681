use proptest::prelude::*;
use rand::RngExt;

use crate::Spec;
use crate::spec::{Code, Shape, Task};
use crate::starter::draft;
use crate::tests::frame::{Frame, event, normal};
use crate::tests::support::seeded;

fn names(spec: &Spec) -> Vec<&str> {
    spec.features().iter().map(|feature| feature.name.as_str()).collect()
}

/// The comment above a column's line, on one line.
fn note(text: &str, name: &str) -> String {
    let mut blocks = text.split_once("[features]").unwrap().1.split("\n\n");
    blocks.find(|block| block.contains(&format!("{name} = "))).unwrap().replace("\n#", "")
}

#[test]
fn columns_are_told_apart() {
    let rows = || 0..200_u32;
    let frame = Frame::default()
        .numbers("row", rows().map(f64::from))
        .texts("reference", rows().map(|row| format!("L-{row}")))
        .texts("opened", rows().map(|row| format!("2024-01-{:02}", 1 + row % 28)))
        .numbers("constant", rows().map(|_| 7.0))
        .numbers("nothing", rows().map(|_| f64::NAN))
        .texts("dirty", rows().map(|row| if row == 5 { "unknown".into() } else { (row % 40).to_string() }))
        .numbers("paid", rows().map(|row| f64::from(row * 7919 % 10_007)))
        .numbers("BranchID", rows().map(|row| f64::from(row % 9)))
        .texts("purpose", rows().map(|row| ["car", "home", ""][row as usize % 3]))
        .texts("y", rows().map(|row| ["Bad", "Bad", "Good"][row as usize % 7 % 3]));
    let text = draft(&frame.columns(), "y").unwrap();
    let spec: Spec = text.parse().unwrap();
    assert_eq!(names(&spec), ["paid", "BranchID", "purpose"]);
    let shapes: Vec<_> = spec.features().iter().map(|feature| feature.shape).collect();
    assert_eq!(shapes, [Shape::Free, Shape::Categorical, Shape::Categorical]);
    assert_eq!(spec.declared().positive.as_ref().unwrap().0, "Bad");
    let reasons = ["identifier", "identifier", "dates", "7 in every row", "missing in every row", "\"unknown\""];
    for ((name, _), reason) in frame.0.iter().zip(reasons) {
        assert!(note(&text, name).contains(reason), "{name}:\n{text}");
    }
}

#[test]
fn codes_are_found_but_the_ends_of_a_scale_are_not() {
    let special = |values: Vec<i32>| {
        let x = values.iter().cycle().take(600).map(|&value| f64::from(value));
        let frame = Frame::default().numbers("x", x).numbers("y", (0..600).map(|row| f64::from(row % 7)));
        let spec: Spec = draft(&frame.columns(), "y").unwrap().parse().unwrap();
        spec.features()[0].special.iter().filter_map(Code::number).collect::<Vec<_>>()
    };
    assert_eq!(special((0..14).chain([96, 98]).collect()), [96.0, 98.0]);
    assert_eq!(special((0..80).chain([-9, -8, -7, 9999]).collect()), [-9.0, -8.0, -7.0, 9999.0]);
    assert_eq!(special((-1..50).collect()), [-1.0]);
    assert_eq!(special((-20..35).chain([-999]).collect()), [-999.0]);
    assert_eq!(special((1..81).map(|day| -200 * day).chain([365_243; 20]).collect()), [365_243.0]);
    assert_eq!(special((0..598).map(|row| row % 90).chain([365_243; 2]).collect()), [0.0; 0]);
    for scale in [-2..9, 18..100, -9..10, -1..2] {
        assert_eq!(special(scale.clone().collect()), [0.0; 0], "{scale:?}");
    }
}

#[test]
fn a_few_quantities_with_one_stray_cell_are_left_out_but_a_few_labels_are_not() {
    let column = |cells: [&'static str; 4]| (0..200).map(move |row| cells[if row == 7 { 3 } else { row % 3 }]);
    let frame = Frame::default()
        .texts("rate", column(["0.5", "1.25", "2.75", "#####"]))
        .texts("term", column(["12", "24", "36", "#####"]))
        .texts("children", column(["0", "1", "2", "3+"]))
        .numbers("y", (0..200).map(|row| f64::from(row % 2)));
    let text = draft(&frame.columns(), "y").unwrap();
    assert_eq!(names(&text.parse().unwrap()), ["children"]);
    assert!(note(&text, "rate").contains("mostly numbers, but also holds \"#####\""), "{text}");
}

#[test]
fn numbers_that_share_their_first_digits_are_told_apart() {
    let frame = Frame::simulate(["x", "y"], 2000, 0, |random| {
        let step = f64::from(random.random_range(0..=100));
        [1e6 + step / 1e4, event(random, step / 20.0 - 2.5)]
    });
    let note = note(&draft(&frame.columns(), "y").unwrap(), "x");
    assert!(note.contains("From 1000000 to 1000000.01.") && note.contains("| 1000000 to 1000000.00"), "{note}");
}

#[test]
fn a_trend_is_noted_and_never_switched_on() {
    let frame = Frame::simulate(["up", "down", "valley", "noise", "y"], 5000, 0, |random| {
        let [up, down, valley, noise] =
            [f64::from(random.random_bool(0.1)), normal(random), normal(random), normal(random)];
        [up, down, valley, noise, event(random, 2.0 * up - down + valley * valley - 2.0)]
    });
    let text = draft(&frame.columns(), "y").unwrap();
    let spec: Spec = text.parse().unwrap();
    assert!(spec.groups().is_empty() && spec.task() == Task::Classification);
    for ((name, _), words) in
        frame.0.iter().zip(["\"increasing\"", "\"decreasing\"", "falls, then rises", "No clear trend"])
    {
        assert!(note(&text, name).contains(words), "{name}:\n{text}");
    }
}

#[test]
fn columns_past_the_limit_on_features_are_commented_out() {
    let column = |frame: Frame, at: usize| frame.numbers(&format!("x{at}"), [0.0, 1.0, 2.0]);
    let text = draft(&(0..=502).fold(Frame::default(), column).columns(), "x0").unwrap();
    assert_eq!(text.parse::<Spec>().unwrap().features().len(), crate::limits::FEATURES);
    assert!(text.contains("# x502 = \"free\""));
}

#[test]
fn a_share_gets_its_own_family_and_a_stray_label_gets_a_note() {
    let draft_for = |y: fn(u32) -> f64| {
        let frame = Frame::default().numbers("x", (0..400).map(|row| f64::from(row % 7))).numbers("y", (0..400).map(y));
        draft(&frame.columns(), "y").unwrap().replace("\n#", "")
    };
    let share = draft_for(|row| (f64::from(row + 1) / 400.0).powi(4));
    assert!(share.contains("family = \"fractional\"") && !share.contains("exposure"), "{share}");
    let amount = draft_for(|row| 9.0 * (f64::from(row + 1) / 400.0).powi(4));
    assert!(amount.contains("family = \"gamma\"") && !amount.contains("0 to 1"), "{amount}");
    let slip = draft_for(|row| if row == 9 { 0.0 } else { f64::from(1 + row % 2) });
    assert!(slip.contains("in all but 1 row, with values such as \"0\""), "{slip}");
    assert!(!draft_for(|row| f64::from(row % 3)).contains("slips"));
}

#[test]
fn a_repeating_policy_number_is_the_group_and_typed_digits_are_labels() {
    for name in ["policy_number", "PolicyNr", "policynumber", "policy"] {
        let frame = Frame::default()
            .numbers(name, (0..400).map(|row| f64::from(1_000_000 + row / 4 * 7919)))
            .numbers("number_of_loans", (0..400).map(|row| f64::from(row % 50)))
            .texts("region", (0..400).map(|row| 11 * (row % 5)))
            .numbers("y", (0..400).map(|row| f64::from(row % 2)));
        let spec: Spec = draft(&frame.columns(), "y").unwrap().parse().unwrap();
        assert_eq!(spec.declared().group.as_deref(), Some(name));
        assert_eq!(
            Vec::from_iter(spec.features().iter().map(|feature| feature.shape)),
            [Shape::Free, Shape::Categorical]
        );
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn any_names_and_labels_give_a_spec_that_fits(words in prop::collection::hash_set("[a.#\"'\\\\=\\[ \n\r\0\x7f\u{85}\u{2028}é😀]{0,6}", 4)) {
        let [target, number, category, constant] = &Vec::from_iter(words)[..] else { unreachable!() };
        let labels = |period: usize| (0..12).map(move |row| format!("{}{category}{}", ["p", "q"][row / period % 2], row / period % 2));
        let frame = Frame::default()
            .numbers(number, (0..12).map(f64::from))
            .texts(category, labels(1))
            .texts(constant, labels(12))
            .texts(target, labels(3));
        let model = frame.fit(&draft(&frame.columns(), target).unwrap());
        prop_assert_eq!(names(model.spec()), [number, category]);
    }
}
