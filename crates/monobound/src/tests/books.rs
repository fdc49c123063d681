//! Ordinary books with few events, heavy tails or huge counts: the fit is balanced, and stays on the scale of the data.

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand_distr::Poisson;

use super::frame::{Frame, event, normal};
use super::support::random;
use crate::order::Side;
use crate::{FitOptions, Model, PredictOptions, Silent};

/// Rows of an increasing x, a category k and the outcome.
fn book(rows: usize, seed: u64, row: impl Fn(usize, &mut ChaCha8Rng) -> [f64; 3]) -> Vec<[f64; 3]> {
    let mut random = random(seed);
    (0..rows).map(|at| row(at, &mut random)).collect()
}

fn frame(rows: &[[f64; 3]]) -> Frame {
    Frame::of_rows(["x", "k", "y"], rows)
}

fn spec(family: &str) -> String {
    let task = if family.is_empty() { "" } else { &format!("task = 'regression'\nfamily = '{family}'") };
    format!("target = 'y'\n{task}\nfeatures = {{ x = 'increasing', k = 'categorical' }}")
}

fn fit(rows: &[[f64; 3]], family: &str) -> Model {
    frame(rows).fit(&spec(family))
}

fn claims(random: &mut ChaCha8Rng, mean: f64) -> f64 {
    random.sample(Poisson::new(mean).unwrap())
}

/// Each row's lower and upper end, where it has them.
fn intervals(model: &Model, rows: &[[f64; 3]]) -> Vec<[Option<f64>; 2]> {
    let frame = frame(rows);
    let predictions = model.predict(&frame.batch(), &PredictOptions::default(), &Silent).unwrap();
    predictions.iter().map(|row| [Side::Lower, Side::Upper].map(|side| row.bound(side))).collect()
}

#[track_caller]
fn assert_balanced_and_in_scale(rows: &[[f64; 3]], family: &str) {
    let (model, outcomes) = (fit(rows, family), rows.iter().map(|row| row[2]));
    let total = frame(rows).means(&model).iter().sum::<f64>() / outcomes.clone().sum::<f64>();
    let highest = intervals(&model, rows).iter().filter_map(|[_, upper]| *upper).fold(0.0, f64::max);
    let reach = highest / outcomes.fold(0.0, f64::max);
    assert!((total - 1.0).abs() < 1e-4 && reach < 30.0, "{family}: a total of {total}, a reach of {reach}");
}

#[test]
fn a_classifier_with_a_dozen_events_predicts_a_dozen() {
    for seed in 0..4 {
        let applicant = |at: usize, random: &mut ChaCha8Rng| {
            let x = normal(random);
            [x, (at % 9) as f64, event(random, x - 4.3)]
        };
        assert_balanced_and_in_scale(&book(600, seed, applicant), "");
    }
}

#[test]
fn heavy_tails_leave_every_family_balanced_and_in_scale() {
    for (family, seed) in ["poisson", "gamma", "tweedie"].into_iter().flat_map(|family| [(family, 0), (family, 1)]) {
        let policy = |at: usize, random: &mut ChaCha8Rng| {
            let x = normal(random);
            // Beyond a few times the usual top, a value would be left out as wild.
            let amount = (x + 1.5 * normal(random)).exp().min(300.0);
            [x.exp(), (at % 40) as f64, if family == "gamma" { amount } else { amount.floor() }]
        };
        assert_balanced_and_in_scale(&book(1500, seed, policy), family);
    }
}

#[test]
fn counts_of_any_size_converge_to_their_rate() {
    for scale in [1e-2, 1.0, 1e4, 1e9] {
        let cell = |at: usize, random: &mut ChaCha8Rng| {
            let x = random.random_range(-1.0..1.0_f64);
            [x, (at % 3) as f64, claims(random, scale * (2.0 * x).exp())]
        };
        let found = frame(&[[0.5, 0.0, 0.0]]).means(&fit(&book(20_000, 0, cell), "poisson"))[0] / scale;
        assert!((found.ln() - 1.0).abs() < 0.01 + 0.03 / scale.sqrt(), "{found} at {scale}");
    }
}

#[test]
fn a_few_frequent_claimants_do_not_drag_the_rest_of_the_book() {
    let policy = |at: usize, random: &mut ChaCha8Rng| {
        let x = if at < 12 { 2.5 + normal(random).abs() } else { normal(random) };
        [x.exp(), (at % 4) as f64, claims(random, if at < 12 { 120.0 } else { 0.4 * (0.5 * x).exp() })]
    };
    let rows = book(3000, 0, policy);
    let ordinary = Vec::from_iter(rows.iter().copied().filter(|row| row[0] < 2.0));
    let predicted: f64 = frame(&ordinary).means(&fit(&rows, "poisson")).iter().sum();
    let ratio = predicted / ordinary.iter().map(|row| row[2]).sum::<f64>();
    assert!((0.85..1.15).contains(&ratio), "{ratio}");
}

#[test]
fn a_new_label_gets_an_ordinary_mean_and_no_interval() {
    let policy = |at: usize, random: &mut ChaCha8Rng| {
        let x = normal(random);
        [x, (at % 8) as f64, claims(random, 0.25 * (0.5 * x).exp())]
    };
    let (model, probes) = (fit(&book(10_000, 0, policy), "poisson"), [[0.0, 99.0, 0.0], [f64::NAN, 0.0, 0.0]]);
    assert!(frame(&probes).means(&model).iter().all(|mean| (0.2..0.31).contains(mean)));
    assert_eq!(intervals(&model, &probes), [[None; 2]; 2]);
}

#[test]
fn the_interval_of_a_segment_with_hardly_a_claim_mostly_holds_its_rate() {
    const RATE: f64 = 0.001;
    let holds = |&seed: &u64| {
        let policy = |at: usize, random: &mut ChaCha8Rng| {
            let (x, k) = (random.random::<f64>(), at % 4);
            [x, k as f64, claims(random, if k == 0 { RATE } else { 0.3 } * (x - 0.5).exp())]
        };
        let [lower, upper] = intervals(&fit(&book(4000, seed, policy), "poisson"), &[[0.5, 0.0, 0.0]])[0];
        (lower.unwrap_or(0.0)..upper.unwrap_or(f64::INFINITY)).contains(&RATE)
    };
    let held = (0..30).filter(holds).count();
    assert!(held >= 22, "{held} of 30");
}

#[test]
fn a_segment_without_a_claim_has_about_the_exact_upper_bound() {
    // Jeffreys' 95% bound on the expected count, when none was seen.
    const EXACT: f64 = 1.92;
    let upper = |slope: f64, seed: u64| {
        let policy = |at: usize, random: &mut ChaCha8Rng| {
            let (x, k) = (random.random::<f64>(), at % 4);
            [x, k as f64, if k == 0 { 0.0 } else { claims(random, 0.3 * (slope * (x - 0.5)).exp()) }]
        };
        // Fewer members than the default would widen the interval.
        let (spec, rows) = (spec("poisson").parse().unwrap(), frame(&book(4000, seed, policy)));
        let model = Model::fit(&spec, &rows.batch(), &FitOptions::default(), &Silent).unwrap();
        1000.0 * intervals(&model, &[[0.5, 0.0, 0.0]])[0][1].unwrap()
    };
    let usual = |slope: f64| ((0..40).map(|seed| upper(slope, seed).ln()).sum::<f64>() / 40.0).exp() / EXACT;
    let (sloped, flat) = (usual(1.0), usual(0.0));
    assert!((0.8..1.4).contains(&sloped), "{sloped}");
    // Where the rest of the book has one rate, nothing fixes the form error's tilt, and the bound errs high.
    assert!(flat > 0.8, "{flat}");
}
