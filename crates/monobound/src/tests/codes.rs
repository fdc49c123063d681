//! Missing values and codes that lie beyond an end of their feature, and codes that are text.

use rand::RngExt;

use super::frame::{Frame, event};
use super::support::random;
use crate::data::{NO_LABEL, Series};
use crate::encode::{Decoded, Doubt, Value};
use crate::ensemble::{Ensemble, Recipe};
use crate::order::Side;
use crate::outside::Inputs;
use crate::predict::ColumnOptions;
use crate::{FitOptions, Model, PredictOptions, Silent, Spec};

const NAN: f64 = f64::NAN;

fn spec(keys: &str) -> String {
    format!("target = 'y'\n[features]\nx = {{ {keys} }}\n")
}

/// The log odds fall from 0 to −2 as x goes from 0 to 50. Most rows are missing, with log odds of their own.
fn months(log_odds_if_missing: f64) -> Frame {
    Frame::simulate(["x", "y"], 8000, 0, |random| match f64::from(random.random_range(0..=50)) {
        _ if random.random_bool(0.6) => [NAN, event(random, log_odds_if_missing)],
        x => [x, event(random, -x / 25.0)],
    })
}

fn log_odds(model: &Model, numbers: impl IntoIterator<Item = f64>) -> Vec<f64> {
    Frame::default().numbers("x", numbers).means(model).iter().map(|mean| (mean / (1.0 - mean)).ln()).collect()
}

fn doubts(model: &Model, frame: &Frame) -> Vec<Option<Doubt>> {
    let rows = model.encoder().read(&frame.batch()).unwrap().encode();
    rows.iter().map(|row| model.encoder().unsupported(row)).collect()
}

/// Only support decides which rows are confident.
fn lenient() -> PredictOptions {
    let mut options = PredictOptions::default();
    options.search.epsilon = Some(1.0);
    options
}

fn column(model: &Model, frame: &Frame, name: &str) -> Series {
    let batch = frame.batch();
    let options = ColumnOptions { witness: true, ..ColumnOptions::default() };
    let columns = model.predict(&batch, &lenient(), &Silent).unwrap().columns(options);
    columns.into_iter().find(|(own, _)| own == name).unwrap().1
}

fn texts(series: Series) -> Vec<String> {
    let Series::Text { codes, labels } = series else { panic!("{series:?}") };
    codes.iter().map(|&code| if code == NO_LABEL { String::new() } else { labels[code as usize].clone() }).collect()
}

const OTHER_KEYS: [&str; 5] =
    ["", ", cap = 40", ", bins = [10, 25, 40]", ", bins = { method = 'woe', count = 5 }", ", within = [5, inf]"];

#[test]
fn an_ordered_missing_value_obeys_the_direction_though_the_data_do_not() {
    let data = months(-0.5);
    for keys in OTHER_KEYS {
        let model = data.fit(&spec(&format!("shape = 'decreasing', missing = 'largest'{keys}")));
        let path = log_odds(&model, [5.0, 20.0, 50.0, 1e100, NAN]);
        assert!(path.is_sorted_by(|a, b| *a >= b - 1e-6), "{keys}: {path:?}");
        assert_eq!(model.encoder().uncovered().count(), 0);
    }
    let apart = data.fit(&spec("shape = 'decreasing'"));
    assert!(log_odds(&apart, [50.0, NAN]).is_sorted());
    assert_eq!(Vec::from_iter(apart.encoder().uncovered()), [(0, Value::MISSING)]);
}

#[test]
fn an_ordered_missing_value_has_an_effect_of_its_own_and_leaves_the_curve_alone() {
    for (end, truth) in [("largest", -4.0), ("smallest", 2.0)] {
        let data = months(truth);
        for keys in &OTHER_KEYS[..4] {
            let model = data.fit(&spec(&format!("shape = 'decreasing', missing = '{end}'{keys}")));
            let model = Model::from_json(&model.to_json()).unwrap();
            let found = log_odds(&model, [NAN, 3.0, 45.0, 50.0, 1e100]);
            let is_near = found.iter().zip([truth, -0.12, -1.8]).all(|(found, truth)| (found - truth).abs() < 0.35);
            assert!(is_near && found[3] == found[4], "{end}{keys}: {found:?}");
        }
    }
}

#[test]
fn the_paper_recipe_fits_an_ordered_missing_value() {
    let options = FitOptions { recipe: Recipe::Paper, members: Some(2), ..FitOptions::default() };
    let spec = spec("shape = 'decreasing', missing = 'largest', cap = 40").parse().unwrap();
    let model = Model::fit(&spec, &months(-3.0).batch().slice(0..3000), &options, &Silent).unwrap();
    let found = log_odds(&model, [0.0, 40.0, NAN]);
    assert!(found[0] > found[1] + 0.8 && found[1] > found[2], "{found:?}");
}

#[test]
fn a_search_moves_to_an_ordered_missing_value_and_flags_it() {
    let model = months(-4.0).fit(&spec("shape = 'decreasing', missing = 'largest'"));
    let rows = Frame::default().numbers("x", [80.0, 20.0, NAN]);
    assert_eq!(doubts(&model, &rows), [Some(Doubt::OutOfRange(0)), None, None]);
    let Series::Numbers(lower) = column(&model, &rows, "lower:x") else { panic!() };
    assert!(lower.iter().all(|cell| cell.is_nan()));
    assert_eq!(column(&model, &rows, "lower_missing:x"), Series::Flags(vec![true, false, false]));
    assert_eq!(column(&model, &rows, "upper_missing:x"), Series::Flags(vec![false; 3]));
}

#[test]
fn an_ordered_value_that_training_never_saw_is_unsure_and_bounded_on_one_side() {
    let data = Frame::simulate(["x", "y"], 500, 0, |random| [random.random(), event(random, 0.0)]);
    let model = data.fit(&spec("shape = 'increasing', missing = 'smallest', special = { 99 = 'largest' }"));
    let rows = Frame::default().numbers("x", [NAN, 99.0]);
    assert_eq!(doubts(&model, &rows), [Some(Doubt::NeverMissing(0)), Some(Doubt::Unseen(0))]);
    let batch = rows.batch();
    let predictions = model.predict(&batch, &lenient(), &Silent).unwrap();
    let sides = |row| [Side::Lower, Side::Upper].map(|side| predictions.row(row).bound(side).is_some());
    assert_eq!([sides(0), sides(1)], [[false, true], [true, false]]);
}

#[test]
fn codes_may_be_words_among_numbers_or_grades() {
    let mut random = random(0);
    let truths = [-1.0, 0.0, 1.0, 2.5, -2.0, 0.5];
    let outcomes: Vec<f64> = (0..6000).map(|row| event(&mut random, truths[row % 6])).collect();
    for (cells, order, beyond_all) in [
        (["1", "2", "3", "never", "unknown", "-1"], "", "7"),
        (["a", "b", "c", "never", "unknown", "-1"], ", order = ['a', 'b', 'c', 'd']", "d"),
    ] {
        let data = Frame::default().texts("x", cells.iter().cycle().take(6000)).numbers("y", outcomes.clone());
        let codes = "special = { unknown = 'apart', never = 'largest', -1 = 'apart' }";
        let model =
            Model::from_json(&data.fit(&spec(&format!("shape = 'increasing', {codes}{order}"))).to_json()).unwrap();
        let means = Frame::default().texts("x", cells.map(str::to_uppercase)).means(&model);
        for (mean, truth) in means.iter().zip(truths) {
            assert!(((mean / (1.0 - mean)).ln() - truth).abs() < 0.3, "{cells:?}: {means:?}");
        }
        let rows = Frame::default().texts("x", [beyond_all, "unknown"]);
        assert_eq!(texts(column(&model, &rows, "lower:x")), [cells[2], ""]);
        assert_eq!(texts(column(&model, &rows, "upper:x")), ["never", ""]);
        let uncovered = model.encoder().uncovered().map(|(at, value)| model.encoder().decode(at, value).to_string());
        assert_eq!(uncovered.collect::<std::collections::BTreeSet<_>>(), ["-1".into(), "unknown".into()].into());
        let refusal = model.encoder().read(&Frame::default().texts("x", ["nevr"]).batch()).unwrap_err().to_string();
        assert!(refusal.contains("\"nevr\"") && refusal.contains("`order`"), "{refusal}");
    }
}

#[test]
fn values_at_one_end_are_one_value_but_keep_their_spelling() {
    let keys = "shape = 'decreasing', missing = 'largest', special = { -8 = 'largest', -7 = 'largest' }";
    let model = months(-4.0).fit(&spec(keys));
    let rows = Frame::default().numbers("x", [NAN, -8.0, -7.0]);
    assert!(rows.means(&model).windows(2).all(|pair| pair[0] == pair[1]));
    let source = model.encoder().read(&rows.batch()).unwrap();
    assert_eq!([0, 2].map(|row| source.as_written(row, 0)), [Decoded::Missing, Decoded::Number(-7.0)]);
}

#[test]
fn an_outside_learner_gets_an_ordered_value_as_a_number_just_past_the_others() {
    let model = months(-4.0).fit(&spec("shape = 'decreasing', missing = 'largest', special = { -1 = 'smallest' }"));
    let rows = Frame::default().numbers("x", [NAN, 1e100, 50.0, 0.0, -1e100, -1.0]);
    let points = model.encoder().read(&rows.batch()).unwrap().encode();
    assert_eq!(Inputs::new(model.encoder(), 9).matrix(&points), [-62.5, -50.0, -50.0, 0.0, 0.0, 12.5]);
}

#[test]
fn an_ordered_value_is_refused_where_no_rule_could_cover_it() {
    let pair = |list: &str, second: &str| {
        let first = spec("shape = 'increasing', missing = 'largest'");
        format!("{list} = [['x', 'z']]\n{first}z = {{ shape = 'increasing', missing = '{second}' }}")
    };
    let cases = [
        (spec("shape = 'free', missing = 'largest'"), "needs a direction"),
        (spec("shape = 'categorical', missing = 'largest'"), "does not apply"),
        (spec("shape = 'increasing', special = { 9 = 'largest' }, within = [0, 5]"), "outside `within`"),
        (spec("shape = 'increasing', special = { 9 = 'largest', '9.0' = 'apart' }"), "two ways"),
        (spec("shape = 'increasing', special = { 9 = 'last' }"), "special must be"),
        (spec("shape = 'increasing', special = ['b'], order = ['a', 'B']"), "both `order` and `special`"),
        (pair("strong", "largest"), "make the list weak"),
        (pair("weak", "apart"), "the same `missing`"),
    ];
    for (text, reason) in cases {
        let refusal = text.parse::<Spec>().unwrap_err().to_string();
        assert!(refusal.contains(reason), "{refusal}");
    }
    assert!(pair("weak", "largest").parse::<Spec>().is_ok());
}
