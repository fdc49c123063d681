//! Truths that a smooth additive model would get confidently wrong.

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand_distr::StandardNormal;

use super::support::{Table, means, random};
use crate::ensemble::{Additive, Ensemble};
use crate::lanes::Lanes;
use crate::order::Side;
use crate::train::Recipe;
use crate::{Family, FitOptions, Model, PredictOptions, Silent, Spec};

type Truth<'a> = &'a dyn Fn(&[f64]) -> f64;

fn normal_rows(random: &mut ChaCha8Rng, count: usize, width: usize) -> Vec<Vec<f64>> {
    (0..count).map(|_| (0..width).map(|_| random.sample(StandardNormal)).collect()).collect()
}

fn spec(keys: &str, shapes: &[&str]) -> String {
    let features = shapes.iter().enumerate().map(|(at, shape)| format!("x{at} = '{shape}'\n"));
    format!("target = 'y'\n{keys}\n[features]\n{}", features.collect::<String>())
}

fn sigmoid(eta: f64) -> f64 {
    Family::Bernoulli.inverse(eta)
}

/// `truth` gives the log odds.
fn fit(rows: &[Vec<f64>], truth: Truth<'_>, spec: &str) -> Model {
    let mut random = random(1);
    Table::of_rows(rows).with("y", rows.iter().map(|row| f64::from(random.random_bool(sigmoid(truth(row)))))).fit(spec)
}

/// The root mean square error in log odds.
fn error(model: &Model, rows: &[Vec<f64>], truth: Truth<'_>) -> f64 {
    let means = means(model, &Table::of_rows(rows).batch());
    let squares = means.iter().zip(rows).map(|(&mean, row)| (Family::Bernoulli.link(mean) - truth(row)).powi(2));
    (squares.sum::<f64>() / rows.len() as f64).sqrt()
}

/// The share of the rows whose interval holds the truth. An empty side is open.
fn coverage(model: &Model, rows: &[Vec<f64>], truth: Truth<'_>) -> f64 {
    let table = Table::of_rows(rows);
    let predictions = model.predict(&table.batch(), &PredictOptions::default(), &Silent).unwrap();
    let covered = predictions.iter().zip(rows).filter(|(found, row)| {
        (found.bound(Side::Lower).unwrap_or(0.0)..=found.bound(Side::Upper).unwrap_or(1.0))
            .contains(&sigmoid(truth(row)))
    });
    covered.count() as f64 / rows.len() as f64
}

fn both_at_once(row: &[f64]) -> f64 {
    -3.0 + 4.0 * sigmoid(3.0 * row[0]) * sigmoid(3.0 * row[1]) + 0.3 * row[2]
}

#[test]
fn a_pair_of_monotone_features_is_found_and_every_member_still_rises() {
    let rows = normal_rows(&mut random(0), 12_000, 3);
    let [paired, additive] =
        ["", "interactions = 'none'"].map(|keys| fit(&rows, &both_at_once, &spec(keys, &["increasing"; 3])));
    assert_eq!((paired.interactions(), additive.interactions()), (vec![[0, 1]], vec![]));
    assert_eq!(paired.blocks(), [vec![0, 1], vec![2]]);
    assert!(error(&paired, &rows, &both_at_once) < 0.4 * error(&additive, &rows, &both_at_once));
    assert!(additive.training().form_error > 0.25 && paired.training().form_error < 0.22);

    let raised: Vec<Vec<f64>> = rows[..600]
        .iter()
        .zip(0..)
        .map(|(row, at)| (0..3).map(|feature| row[feature] + f64::from(feature == at % 2) / 3.0).collect())
        .collect();
    let sums = |rows: &[Vec<f64>]| {
        let points = paired.encoder().read(&Table::of_rows(rows).batch()).unwrap().encode();
        Lanes::unpack(&paired.member_sums(0..paired.terms().len(), &points), usize::MAX).collect::<Vec<_>>()
    };
    assert!(sums(&rows[..600]).iter().zip(sums(&raised)).all(|(before, after)| after >= before - 5e-6));
}

#[test]
fn a_pair_is_found_though_neither_feature_has_an_effect_alone_and_scores_the_same_row_by_row() {
    let (rows, truth) =
        (normal_rows(&mut random(0), 8000, 6), |row: &[f64]| row[0] + 1.5 * row[3].tanh() * row[5].tanh());
    let model = fit(&rows, &truth, &spec("", &["free"; 6]));
    // Once one is found, the odds against another are short enough for chance to pass them now and then.
    assert!(matches!(model.interactions()[..], [[3, 5]] | [[3, 5], _]), "{:?}", model.interactions());
    assert!(coverage(&model, &rows[..1000], &truth) > 0.8);
    let alone = rows[..100].chunks(1).map(|row| means(&model, &Table::of_rows(row).batch())[0]);
    assert_eq!(alone.collect::<Vec<_>>(), means(&model, &Table::of_rows(&rows[..100]).batch()));
}

#[test]
fn additive_truths_get_no_pairs_and_a_form_error_of_about_the_fits_own_error() {
    let truth = |row: &[f64]| row[0] + row[1].tanh() + row[2].sin();
    for seed in 0..4 {
        let rows = normal_rows(&mut random(seed), 8000, 6);
        let model = fit(&rows, &truth, &spec("", &["increasing", "increasing", "free", "free", "free", "free"]));
        let (stated, actual) = (model.training().form_error, error(&model, &rows, &truth));
        assert!(model.interactions().is_empty() && stated < 1.5 * actual, "seed {seed}: {stated} for {actual}");
    }
}

#[test]
fn a_chain_of_pairs_is_found_whole_and_so_is_a_pair_with_a_missing_value() {
    let mut rows = normal_rows(&mut random(0), 20_000, 3);
    let chain = |row: &[f64]| -2.0 + 3.0 * sigmoid(3.0 * row[1]) * (sigmoid(3.0 * row[0]) + sigmoid(3.0 * row[2]));
    let model = fit(&rows, &chain, &spec("", &["increasing"; 3]));
    assert_eq!((model.interactions(), model.blocks().len()), (vec![[0, 1], [1, 2]], 1));

    rows.iter_mut().step_by(3).for_each(|row| row[2] = f64::NAN);
    let truth = |row: &[f64]| {
        -3.0 + 6.0 * sigmoid(3.0 * row[0]) * sigmoid(3.0 * row[1]) + if row[2].is_nan() { row[0] } else { row[2] }
    };
    let model = fit(&rows, &truth, &spec("", &["increasing"; 3]));
    assert_eq!(model.interactions(), [[0, 1], [0, 2]]);
}

#[test]
fn listed_pairs_are_fitted_and_no_others() {
    let rows = normal_rows(&mut random(0), 4000, 3);
    let text = spec("interactions = [['x2', 'x0'], ['x0', 'x2']]", &["increasing"; 3]);
    assert_eq!(fit(&rows, &both_at_once, &text).interactions(), [[0, 2]]);

    let (table, options) = (Table::of_rows(&rows), FitOptions { recipe: Recipe::Paper, ..FitOptions::default() });
    let refusal = Model::fit(&text.parse().unwrap(), &table.batch(), &options, &Silent).unwrap_err();
    assert!(refusal.to_string().contains("fits no `interactions`"));
    for (value, cause) in [
        ("'all'", "\"auto\", \"none\""),
        ("[['x0']]", "two different"),
        ("[['x0', 'x0']]", "two different"),
        ("[['x0', 'z']]", "\"z\""),
    ] {
        let refusal = spec(&format!("interactions = {value}"), &["free"; 2]).parse::<Spec>().unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn the_form_error_covers_what_no_pair_can_fit() {
    let truth = |row: &[f64]| -1.0 + row[0] + 0.6 * row[1..].iter().map(|value| (2.0 * value).tanh()).product::<f64>();
    let rows = normal_rows(&mut random(0), 40_000, 4);
    let model = fit(&rows, &truth, &spec("", &["increasing", "free", "free", "free"]));
    let (stated, actual) = (model.training().form_error, error(&model, &rows, &truth));
    assert!((0.7..1.5).contains(&(stated / actual)), "{stated} for {actual}");
}

#[test]
fn the_form_error_covers_many_small_steps_that_each_lie_in_a_corner() {
    let mut draw = random(5);
    let mut corner = || (normal_rows(&mut draw, 1, 3).remove(0), draw.random_range(-0.25..0.25));
    let corners: Vec<(Vec<f64>, f64)> = (0..60).map(|_| corner()).collect();
    let truth = |row: &[f64]| {
        let inside = corners.iter().filter(|(corner, _)| corner.iter().zip(row).all(|(cut, value)| value > cut));
        0.5 * row.iter().sum::<f64>() + inside.map(|(_, step)| step).sum::<f64>()
    };
    let rows = normal_rows(&mut random(0), 40_000, 3);
    let covered = coverage(&fit(&rows, &truth, &spec("", &["free"; 3])), &rows[..2000], &truth);
    assert!((0.85..0.995).contains(&covered), "{covered}");
}

#[test]
fn knots_find_a_step_and_follow_a_feature_over_many_decades() {
    let scores: Vec<Vec<f64>> =
        normal_rows(&mut random(0), 40_000, 1).iter().map(|row| vec![(500.0 + 80.0 * row[0]).round()]).collect();
    // Knots are about eight scores apart here, so some of these steps lie right at one.
    for edge in 526..538 {
        let step = |row: &[f64]| if row[0] >= f64::from(edge) { 1.0 } else { -2.0 };
        let near: Vec<Vec<f64>> = (edge - 5..edge + 5).map(|score| vec![f64::from(score)]).collect();
        assert!(error(&fit(&scores, &step, &spec("", &["increasing"])), &near, &step) < 0.15, "at {edge}");
    }

    let amounts: Vec<Vec<f64>> = (0..20_000).map(|row| vec![10_f64.powf(f64::from(row) * 7e-4)]).collect();
    let logarithm = |row: &[f64]| 0.3 * row[0].log10() - 2.0;
    assert!(error(&fit(&amounts, &logarithm, &spec("", &["increasing"])), &amounts, &logarithm) < 0.07);
}

#[test]
fn rare_levels_stay_uncertain_one_can_be_far_off_and_a_useless_column_adds_little_doubt() {
    let levels = |count: u32, rows: u32| (0..rows).map(move |row| vec![f64::from(row % count)]);
    let text = spec("", &["categorical"]);

    let rare: Vec<Vec<f64>> = levels(150, 450).map(|row| vec![row[0] + 100.0]).collect();
    let rows: Vec<Vec<f64>> = levels(30, 15_000).chain(rare.clone()).collect();
    let truth = |row: &[f64]| if row[0] < 100.0 { -1.0 } else { -1.0 + 1.4 * (7.0 * row[0]).sin() };
    assert!(coverage(&fit(&rows, &truth, &text), &rare, &truth) > 0.8);

    let rows: Vec<Vec<f64>> = levels(300, 9000).chain(vec![vec![999.0]; 20]).collect();
    let truth = |row: &[f64]| if row[0] == 999.0 { 2.0 } else { -2.0 };
    let model = fit(&rows, &truth, &text);
    assert!(means(&model, &Table::of_rows(&[vec![999.0]]).batch())[0] > 0.6);
    assert!(error(&model, &rows[..300], &truth) < 0.1);
}

#[test]
fn many_idle_monotone_features_do_not_add_up_to_a_wrong_answer() {
    let (rows, truth) = (normal_rows(&mut random(0), 3000, 40), |row: &[f64]| -1.0 + row[0] + 0.5 * row[1]);
    let model = fit(&rows, &truth, &spec("", &["increasing"; 40]));
    let (error, coverage) = (error(&model, &rows, &truth), coverage(&model, &rows[..200], &truth));
    assert!(error < 0.3 && coverage > 0.8, "{error}, {coverage}");
}
