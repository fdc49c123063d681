//! What the intervals allow for, and what they must not depend on.

use rand::seq::SliceRandom;

use super::frame::{Frame, event, normal};
use super::support::random;
use crate::ensemble::Measure;
use crate::order::Side;
use crate::{Family, FitOptions, Model, Policy, PredictOptions, Silent};

fn fit(table: &Frame, spec: &str) -> Model {
    Model::fit(&spec.parse().unwrap(), &table.batch(), &FitOptions::default(), &Silent).unwrap()
}

/// Each row's own interval, however unsure the members are.
fn intervals(model: &Model, rows: &Frame) -> Vec<[f64; 2]> {
    let mut options = PredictOptions::default();
    options.search.epsilon = Some(1e100);
    let predictions = model.predict(&rows.batch(), &options, &Silent).unwrap();
    predictions.iter().map(|row| [Side::Lower, Side::Upper].map(|side| row.bound(side).unwrap())).collect()
}

#[test]
fn the_order_of_the_rows_changes_neither_the_model_nor_its_intervals() {
    let mut draw = random(0);
    let mut rows = Vec::from_iter((0..8000).map(|row| {
        let [a, b, c] = [(); 3].map(|()| normal(&mut draw));
        // The labels are equally common, so that their order too could follow the rows'.
        [
            a,
            b,
            c,
            f64::from(row % 4),
            event(
                &mut draw,
                3.0 * f64::from(a > 0.0 && b > 0.0) + 4.0 * f64::from(a > 0.5 && b > -0.5 && c.abs() < 0.7) - 3.0,
            ),
        ]
    }));
    let spec = "target = 'y'\nfeatures = { a = 'increasing', b = 'increasing', c = 'free', k = 'categorical' }";
    let table = |rows: &[[f64; 5]]| Frame::of_rows(["a", "b", "c", "k", "y"], rows);
    let first = fit(&table(&rows), spec);
    assert!(first.trees().is_some() && !first.interactions().is_empty());
    rows.shuffle(&mut draw);
    assert_eq!(fit(&table(&rows), spec).fingerprint(), first.fingerprint());
}

#[test]
fn where_a_linear_model_is_the_truth_the_intervals_are_not_much_wider_than_its_own() {
    const ROWS: usize = 6000;
    let spec = "target = 'y'\ntask = 'regression'\nfeatures = { a = 'increasing', b = 'decreasing', c = 'free' }";
    let (mut covered, mut widths) = (0, 0.0);
    for seed in 0..12 {
        let table = Frame::simulate(["a", "b", "c", "y"], ROWS, seed, |random| {
            let [a, b, c] = [(); 3].map(|()| normal(random));
            [a, b, c, a - 0.5 * b + 0.3 * c + normal(random)]
        });
        let mut draw = random(100 + seed);
        let rows = Vec::from_iter((0..200).map(|_| [(); 3].map(|()| normal(&mut draw).clamp(-3.0, 3.0))));
        let found = intervals(&fit(&table, spec), &Frame::of_rows(["a", "b", "c"], &rows));
        for ([a, b, c], [low, high]) in rows.into_iter().zip(found) {
            covered += usize::from((low..=high).contains(&(a - 0.5 * b + 0.3 * c)));
            // That of least squares, for independent standard normal features and noise.
            widths += (high - low) / (2.0 * 1.645 * ((1.0 + a * a + b * b + c * c) / ROWS as f64).sqrt());
        }
    }
    let (covered, width) = (covered as f64 / 2400.0, widths / 2400.0);
    assert!((0.85..0.98).contains(&covered) && (1.0..1.6).contains(&width), "{covered}, {width}");
}

#[test]
fn the_form_error_grows_away_from_the_information_and_both_ends_still_rise() {
    let table = Frame::simulate(["a", "b", "y"], 20_000, 0, |random| {
        let [a, b] = [(); 2].map(|()| normal(random));
        [a, b, event(random, -2.0 + 1.5 * a + (2.0 * b).sin() + a * b.tanh() / 2.0)]
    });
    let model = fit(&table, "target = 'y'\ninteractions = 'none'\nfeatures = { a = 'increasing', b = 'free' }");
    let model = Model::from_json(&model.to_json()).unwrap();
    let along = Vec::from_iter((-250..250).map(|step| [f64::from(step) / 100.0, 0.0]));
    let found = intervals(&model, &Frame::of_rows(["a", "b"], &along));
    assert!(found.windows(2).all(|pair| pair[0][0] <= pair[1][0] && pair[0][1] <= pair[1][1]));

    // The form error is most of the width here.
    let deviation = |at: usize| (Family::Bernoulli.link(found[at][1]) - Family::Bernoulli.link(found[at][0])) / 3.29;
    let (stated, central, outer) = (model.training().form_error, deviation(320), deviation(50));
    assert!(central < stated && outer > 1.5 * stated, "{central} and {outer} for {stated}");
}

#[test]
fn under_a_log_link_the_dearest_risks_are_not_flagged_for_being_dear() {
    let table = Frame::simulate(["a", "b", "y"], 5000, 0, |random| {
        let [a, b] = [(); 2].map(|()| normal(random).tanh());
        [a, b, (2.0 * a + 2.0 * b + 0.5 * normal(random)).exp()]
    });
    let spec = "target = 'y'\ntask = 'regression'\nfamily = 'gamma'\nfeatures = { a = 'increasing', b = 'increasing' }";
    let model = fit(&table, spec);
    assert_eq!(Policy::of(&model).measure, Measure::LogitVariance);
    let without_upper = |measure| {
        let mut options = PredictOptions::default();
        options.search.measure = measure;
        let predictions = model.predict(&table.batch(), &options, &Silent).unwrap();
        predictions.iter().filter(|row| row.bound(Side::Upper).is_none()).count()
    };
    assert!(without_upper(None) < without_upper(Some(Measure::Variance)));
}
