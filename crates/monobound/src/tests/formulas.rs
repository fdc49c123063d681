//! Features that are worked out from other columns.

use proptest::prelude::*;
use rand::RngExt;
use rand::rngs::ChaCha8Rng;

use super::frame::{Frame, event};
use super::support::{CODE, Table, means, product, random, seeded};
use crate::data::Series;
use crate::encode::{Rows, Value};
use crate::order::{Pairs, Side, reaches};
use crate::recourse::Planner;
use crate::search::{Ensemble, Measure, Method, SearchOptions, Searcher, Stop};
use crate::{Decision, FitOptions, Model, PredictOptions, Silent, Spec};

type Arithmetic = fn(&[f64]) -> f64;

/// Each rises with x0 and falls with x1 where all columns are positive and any difference is too.
const FORMULAS: [(&str, Arithmetic); 7] = [
    ("x0 / x1", |x| x[0] / x[1]),
    ("(x0 + x3) / (12 * x1)", |x| (x[0] + x[3]) / (12.0 * x[1])),
    ("x0 / (x0 + x1)", |x| x[0] / (x[0] + x[1])),
    ("x0 / (x1 - x3 / 4)", |x| x[0] / (x[1] - x[3] / 4.0)),
    ("x0 * x3 - x1", |x| x[0] * x[3] - x[1]),
    ("-(x1 - x0) / x1", |x| -(x[1] - x[0]) / x[1]),
    ("x2 / x1 + 1e-1", |x| x[2] / x[1] + 0.1),
];

fn cell(random: &mut ChaCha8Rng) -> f64 {
    match random.random_range(0..40) {
        0 => f64::NAN,
        1 => CODE,
        2..5 => f64::from(random.random_range(-2..=0)),
        _ => f64::from(random.random_range(1..7)),
    }
}

/// A model of two formulas over x0 to x2, which are monotone, and x3, which is no feature.
fn case(seed: u64) -> (Model, [Arithmetic; 2], ChaCha8Rng) {
    let mut random = random(seed);
    let chosen = [0; 2].map(|_| FORMULAS[random.random_range(0..FORMULAS.len())]);
    let mut keys = |choices: &[&'static str]| choices[random.random_range(0..choices.len())];
    let mut own = || keys(&["", "", "cap = 4,", "floor = 2,", "missing = 'largest',", "bins = [2, 4],"]);
    let [x0, x1, first, second] = [own(), own(), own(), own()];
    let pairs = ["'none'", "[['f', 'x2']]", "[['f', 'g'], ['x0', 'g']]"][random.random_range(0..3)];
    let text = format!(
        "target = 'y'\nspecial = [{CODE}]\ninteractions = {pairs}\n[features]\nx0 = {{ {x0} shape = 'increasing' }}\n\
         f = {{ {first} shape = 'increasing', formula = '{}' }}\nx1 = {{ {x1} shape = 'decreasing' }}\nx2 = 'increasing'\n\
         g = {{ {second} shape = 'increasing', formula = '{}' }}",
        chosen[0].0, chosen[1].0
    );
    let rows = Vec::from_iter((0..400).map(|_| Vec::from_iter((0..4).map(|_| cell(&mut random)))));
    let outcome = |row: &Vec<f64>| f64::from(chosen[0].1(row).clamp(-3.0, 3.0) + random.random_range(-3.0..3.0) > 1.0);
    let table = Table::of_rows(&rows).with("y", Vec::from_iter(rows.iter().map(outcome)));
    let options = FitOptions { members: Some(16), ..FitOptions::default() };
    (Model::fit(&text.parse().unwrap(), &table.batch(), &options, &Silent).unwrap(), chosen.map(|it| it.1), random)
}

fn encoded(model: &Model, rows: &[Vec<f64>]) -> Rows {
    model.encoder().read(&Table::of_rows(rows).batch()).unwrap().encode()
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn a_formula_is_its_arithmetic_on_the_raw_columns(seed: u64) {
        let (model, formulas, mut random) = case(seed);
        for _ in 0..200 {
            let row = Vec::from_iter((0..4).map(|_| cell(&mut random)));
            let quantities = Vec::from_iter(row.iter().map(|&cell| if cell == CODE { f64::NAN } else { cell }));
            for (at, formula) in [1, 4].into_iter().zip(formulas) {
                let due = Some(formula(&quantities)).filter(|due| due.is_finite()).unwrap_or(f64::NAN);
                prop_assert_eq!(encoded(&model, std::slice::from_ref(&row)).row(0)[at], model.spec().features()[at].value(due));
            }
        }
    }

    #[test]
    fn no_move_of_an_input_breaks_a_direction_through_a_formula(seed: u64) {
        let (model, _, mut random) = case(seed);
        let mut ordered = 0;
        for _ in 0..400 {
            let row = Vec::from_iter((0..4).map(|_| cell(&mut random)));
            let mut step = || if random.random_bool(0.5) { random.random_range(0.0..3.0) } else { 0.0 };
            let rows = [row.clone(), vec![row[0] - step(), row[1] + step(), row[2] - step(), row[3]]];
            let points = encoded(&model, &rows);
            let is_ordered = reaches(model.spec(), points.row(0), points.row(1), Side::Lower, Pairs::Declared);
            // Plainly positive rows, with room for the one difference in a divisor, are all in the order.
            let is_plain = |row: &Vec<f64>| row.iter().all(|cell| (0.01..20.0).contains(cell)) && 4.0 * row[1] > row[3];
            prop_assert!(is_ordered || !rows.iter().all(is_plain), "{:?}", rows);
            let means = means(&model, &Table::of_rows(&rows).batch());
            prop_assert!(!is_ordered || means[1] <= means[0] + 1e-6, "{:?}", rows);
            ordered += usize::from(is_ordered);
        }
        prop_assert!(ordered > 100);
    }

    #[test]
    fn every_search_finds_the_best_witness_that_satisfies_its_formulas(seed: u64) {
        let (model, _, mut random) = case(seed);
        let (encoder, spec) = (model.encoder(), model.spec());
        for _ in 0..12 {
            let row = Vec::from_iter((0..4).map(|_| cell(&mut random) + 0.5 * f64::from(random.random_bool(0.2))));
            let own = encoded(&model, std::slice::from_ref(&row));
            // Every point is made from raw columns, so it satisfies the formulas.
            let values = |(at, cell): (usize, f64)| {
                let feature = &spec.features()[at];
                let moves = |number: &f64| number.abs() < 1e9 && feature.value(*number) != own.row(0)[at];
                Vec::from_iter(encoder.profiles()[at].grid.iter().copied().filter(moves).chain([cell]))
            };
            let mut axes = Vec::from_iter([0, 2, 3].into_iter().zip(row.clone()).map(values).chain([vec![row[3]]]));
            axes.iter_mut().take(2).filter(|axis| !axis.iter().any(|cell| cell.is_nan())).for_each(|axis| axis.push(f64::NAN));
            let (points, mut scores) = (encoded(&model, &product(&axes)), Vec::new());
            model.score(&points, Measure::Variance, &mut scores).unwrap();
            let epsilon = scores[random.random_range(0..scores.len())].variance * 1.01;
            for &side in Side::ALL {
                let is_witness = |point: &[Value]| encoder.unsupported(point).is_none() && reaches(spec, own.row(0), point, side, Pairs::Declared);
                let witnesses = || points.iter().zip(&scores).filter(|(point, score)| score.variance < epsilon && is_witness(point));
                let best = witnesses().map(|(_, score)| side.sign() * score.mean).reduce(f64::max);
                for &method in Method::ALL {
                    let options = SearchOptions { epsilon: Some(epsilon), method, budget: 1_000_000, ..SearchOptions::default() };
                    let bound = Searcher::new(&model, &options).unwrap().bound(own.row(0), side).unwrap();
                    prop_assert_eq!((bound.stop, bound.witness.is_some()), (Stop::Proven, best.is_some()), "{:?} {} {}", row, side, method);
                    if let Some((witness, best)) = bound.witness.zip(best) {
                        prop_assert!((side.sign() * witness.mean - best).abs() < 1e-6, "{:?} {} {}", row, side, method);
                        prop_assert!(witnesses().any(|(point, _)| point[..5] == witness.values[..5]));
                    }
                }
            }
        }
    }
}

fn refusal(features: &str) -> String {
    format!("target = 'y'\n{features}").parse::<Spec>().unwrap_err().to_string()
}

#[test]
fn a_formula_that_cannot_be_read_is_refused_with_the_place() {
    let (long, deep) = ("a + ".repeat(200) + "a", "(".repeat(17) + "a" + &")".repeat(17));
    let wide = Vec::from_iter((0..12).map(|at| format!("(a + b{at})"))).join(" * ");
    for (formula, words) in [
        ("a /", "a column, a number or an opening bracket at its end"),
        ("a b", "one of + - * / at \"b\""),
        ("log(a)", "at \"(a)\""),
        ("a ** 2", "at \"* 2\""),
        ("(a", "a closing bracket"),
        ("`a", "two backticks"),
        ("2a", "a number"),
        ("a * 1e999", "a number up to"),
        ("1 / 2", "reads no column"),
        ("a / y", "is the target"),
        ("f + 1", "is a formula's feature"),
        ("a / kind", "holds labels"),
        (&long, "at most 500 characters"),
        (&deep, "at most 16 deep"),
        (&wide, "over 1000 products"),
    ] {
        let found = refusal(&format!(
            "features = {{ a = 'increasing', kind = 'categorical', f = {{ shape = 'increasing', formula = '{formula}' }} }}"
        ));
        assert!(found.contains("feature \"f\"") && found.contains(words), "{formula}: {found}");
    }
}

#[test]
fn a_direction_that_contradicts_an_inputs_is_refused_in_words() {
    for (top, keys, words) in [
        ("", "shape = 'decreasing', formula = 'a / b'", "it is decreasing and rises as \"a\" grows"),
        (
            "",
            "shape = 'increasing', formula = 'a / c'",
            "falls as \"c\" grows, which contradicts \"c\" being increasing",
        ),
        (
            "",
            "shape = 'increasing', formula = 'a * b'",
            "rises as \"b\" grows, which contradicts \"b\" being decreasing",
        ),
        ("", "shape = 'free', formula = 'd / a'", "make it decreasing, or make \"a\" free"),
        ("", "shape = 'increasing', formula = 'a / b', within = [0, 1]", "`within` does not apply"),
        ("weak = [['a', 'c']]", "shape = 'increasing', formula = 'a / b'", "reads \"a\", which is in a list"),
        ("weak = [['f', 'c']]", "shape = 'increasing', formula = 'a / b'", "a list does not apply"),
    ] {
        let found = refusal(&format!(
            "{top}\nfeatures = {{ a = 'increasing', b = 'decreasing', c = 'increasing', f = {{ {keys} }} }}"
        ));
        assert!(found.contains(words), "{keys}: {found}");
    }
}

#[test]
fn a_contradiction_that_rests_on_a_sign_is_refused_by_the_fit() {
    let rows = Vec::from_iter((0..50).map(|row| vec![f64::from(row), 9.0, f64::from(row % 4)]));
    let spec =
        "target = 'y'\nfeatures = { x0 = 'increasing', f = { shape = 'decreasing', formula = 'x0 / (x1 - x2)' } }";
    let table = Table::of_rows(&rows).with("y", (0..50).map(|row| f64::from(row % 2)));
    let error = Model::fit(&spec.parse().unwrap(), &table.batch(), &FitOptions::default(), &Silent).unwrap_err();
    assert!(error.to_string().contains("in most rows contradicts its input \"x0\""), "{error}");
}

#[test]
fn a_plan_changes_a_capped_input_once_and_is_the_first_step_that_is_approved() {
    let book = Frame::simulate(["loan", "income", "y"], 4000, 0, |random| {
        let [loan, income] = [1..=20, 5..=10].map(|range| f64::from(random.random_range(range)));
        [loan, income, event(random, 1.5 * loan / income - 3.0)]
    });
    let model = book.fit(
        "target = 'y'\n[features]\nloan = { shape = 'increasing', cap = 15, action = { step = 1 } }\n\
         ratio = { shape = 'increasing', formula = 'loan / income' }",
    );
    // A plan has to clear the threshold without any tolerance.
    let options = PredictOptions { thresholds: Some(0.3.into()), tolerance: Some(0.0), ..PredictOptions::default() };
    let applicant = |loan: f64| Frame::of_rows(["loan", "income"], &[[loan, 7.0]]);
    let is_approved = |&loan: &f64| {
        model.predict(&applicant(loan).batch(), &options, &Silent).unwrap().row(0).decision(0.3) == Decision::Below
    };
    let due = (1..18).rev().map(f64::from).find(is_approved).unwrap();

    let (planner, declined) = (Planner::new(&model, &options).unwrap(), applicant(18.0));
    let mut columns = planner.plans(&declined.batch(), 1, &Silent).unwrap().columns(0);
    columns.retain(|(name, _)| name.starts_with("to:"));
    assert_eq!(columns, [("to:loan".to_owned(), Series::Numbers(vec![due]))]);
}
