//! Support with holes: which gaps count, and what becomes of the rows in them.

use rand::RngExt;
use rand::rngs::ChaCha8Rng;

use super::frame::{Frame, event, normal};
use super::support::random;
use crate::encode::{Doubt, Encoder};
use crate::ensemble::{Ensemble, Recipe};
use crate::order::Side;
use crate::{FitOptions, Model, PredictOptions, Silent};

type Draw = fn(&mut ChaCha8Rng) -> f64;

fn encoder(numbers: impl IntoIterator<Item = f64>, keys: &str) -> Encoder {
    let numbers = Vec::from_iter(numbers);
    let frame = Frame::default().numbers("y", (0..numbers.len()).map(|row| (row % 2) as f64)).numbers("x", numbers);
    Encoder::fit(&format!("target = 'y'\n[features]\nx = {keys}").parse().unwrap(), &frame.batch()).unwrap().0
}

fn draws(draw: Draw, count: usize, seed: u64) -> Vec<f64> {
    let mut random = random(seed);
    (0..count).map(|_| draw(&mut random)).collect()
}

fn doubts(encoder: &Encoder, numbers: impl IntoIterator<Item = f64>) -> Vec<Option<Doubt>> {
    let rows = encoder.read(&Frame::default().numbers("x", numbers).batch()).unwrap().encode();
    let mut screened = vec![None; rows.len()];
    encoder.for_each_unsupported(&rows, |row, doubt| screened[row] = Some(doubt));
    assert!(rows.iter().map(|row| encoder.unsupported(row)).eq(screened.iter().copied()));
    screened
}

#[test]
fn a_value_far_from_every_training_value_is_in_a_hole() {
    let cases: [(&str, Draw, f64); 8] = [
        ("two clusters", |random| random.random::<f64>() + 6.0 * f64::from(random.random_bool(0.5)), 3.0),
        ("a small cluster", |random| normal(random) + 30.0 * f64::from(random.random_bool(0.01)), 15.0),
        ("five clusters", |random| random.random::<f64>() + 3.0 * f64::from(random.random_range(0..5)), 11.0),
        ("a band cut out", |random| Some(normal(random)).map_or(0.0, |x| if x > 0.5 { x + 0.4 } else { x }), 0.7),
        ("counts", |random| f64::from(random.random_range(0..4) + 10 * random.random_range(0..2)), 6.0),
        ("zero or a year", |random| f64::from(random.random_range(1950..2020) * random.random_range(0..2)), 1000.0),
        ("two terms", |random| f64::from(36 + 24 * random.random_range(0..2)), 48.0),
        ("decades", |random| 1e-4_f64.powf(random.random::<f64>() + 2.0 * f64::from(random.random_bool(0.3))), 1e-6),
    ];
    for (name, draw, far) in cases {
        for keys in ["'increasing'", "'decreasing'", "'free'", "{ shape = 'free', bins = [0.5] }"] {
            let training = draws(draw, 3000, 1);
            let encoder = encoder(training.clone(), keys);
            assert_eq!(doubts(&encoder, [far]), [Some(Doubt::InHole(0))], "{name}, {keys}");
            assert!(doubts(&encoder, training).iter().all(Option::is_none), "{name}, {keys}");
        }
    }
}

#[test]
fn one_stray_value_does_not_stretch_the_support() {
    let bulks: [Draw; 3] = [|random| random.random(), normal, |random| f64::from(random.random_range(0..4))];
    for (bulk, rows) in bulks.into_iter().flat_map(|bulk| [(bulk, 50), (bulk, 20_000)]) {
        let encoder = encoder(draws(bulk, rows, 2).into_iter().chain([-1000.0, 20.0]), "'increasing'");
        assert_eq!(doubts(&encoder, [-500.0, 10.0]), [Some(Doubt::InHole(0)); 2], "{rows} rows");
    }
}

#[test]
fn ordinary_rows_are_seldom_in_holes() {
    let cases: [(&str, Draw); 6] = [
        ("normal", normal),
        ("log-normal", |random| (2.0 * normal(random)).exp()),
        ("Pareto", |random| random.random::<f64>().recip()),
        ("sixteen decades", |random| 1e-16_f64.powf(random.random())),
        ("counts", |random| (1.5 * normal(random)).exp().floor()),
        ("mostly zero", |random| if random.random_bool(0.9) { 0.0 } else { normal(random).exp() }),
    ];
    for ((name, draw), (rows, most)) in
        cases.into_iter().flat_map(|case| [(case, (1000, 0.01)), (case, (20_000, 0.003))])
    {
        let in_holes = |seed| {
            let doubts = doubts(&encoder(draws(draw, rows, seed), "'free'"), draws(draw, 10_000, seed + 100));
            doubts.into_iter().filter(|&doubt| doubt == Some(Doubt::InHole(0))).count()
        };
        let share = (0..4).map(in_holes).sum::<usize>() as f64 / 40_000.0;
        assert!(share <= most, "{name}, {rows} rows: {share}");
    }
}

#[test]
fn flags_counts_and_even_steps_have_no_holes() {
    for (step, count) in [(1.0, 2), (1.0, 9), (0.1, 30), (12.0, 5)] {
        // Sums of steps differ from multiples by rounding.
        let numbers = (0..900).map(|row| f64::from(row % count / 2) * step + f64::from((row % count + 1) / 2) * step);
        let multiples = (0..900).map(|row| f64::from(row % count) * step);
        assert_eq!(encoder(numbers.chain(multiples), "'increasing'").profiles()[0].holes, [[0.0; 2]; 0], "{step}");
    }
}

#[test]
fn most_fresh_values_that_pass_an_end_are_supported_and_none_that_pass_it_far() {
    let tails: [Draw; 3] = [normal, |random| random.random::<f64>() + 5.0, |random| -random.random::<f64>().ln() + 1.0];
    for (draw, keys) in tails.into_iter().zip(["'free'", "'increasing'", "'decreasing'"]) {
        let (mut passing, mut supported) = (0, 0);
        for seed in 0..40 {
            let encoder = encoder(draws(draw, 300, seed), keys);
            let [low, high] = encoder.profiles()[0].range.unwrap();
            let past = draws(draw, 3000, seed + 100).into_iter().filter(|number| !(low..=high).contains(number));
            let found = doubts(&encoder, past);
            (passing, supported) = (passing + found.len(), supported + found.iter().filter(|it| it.is_none()).count());
            assert_eq!(doubts(&encoder, [2.0 * low - high, 2.0 * high - low]), [Some(Doubt::OutOfRange(0)); 2]);
        }
        assert!((0.6..0.9).contains(&(supported as f64 / passing as f64)), "{keys}: {supported} of {passing}");
    }
}

#[test]
fn support_stops_at_a_stray_value_at_an_end_that_rows_share_and_at_zero() {
    let past =
        |numbers: Vec<f64>, number: f64| doubts(&encoder(numbers, "'free'"), [number]) == [Some(Doubt::OutOfRange(0))];
    let hundred = || (1..=100).map(f64::from);
    assert!(!past(hundred().collect(), 102.0) && past(hundred().collect(), 104.0));
    assert!(past(hundred().chain([1000.0]).collect(), 1001.0));
    assert!(past(hundred().chain([100.0]).collect(), 101.0));
    assert!(past(hundred().collect(), -1.0));
}

#[test]
fn a_training_value_is_supported_after_rounding_to_single_precision_either_way() {
    let single = |number: f64| f64::from(number as f32);
    for seed in 0..20 {
        // Each value is shared, so that only rounding is allowed for, at both ends and on both sides of a hole.
        let values = draws(|random| random.random::<f64>() + 9.0 * f64::from(random.random_bool(0.5)), 100, seed);
        let rounded = Vec::from_iter(values.iter().copied().map(single));
        for (trained, scored) in [(&values, &rounded), (&rounded, &values)] {
            let encoder = encoder(trained.repeat(2), "'decreasing'");
            assert!(!encoder.profiles()[0].holes.is_empty());
            assert!(doubts(&encoder, scored.clone()).iter().all(Option::is_none), "seed {seed}");
        }
    }
}

#[test]
fn a_curve_goes_on_as_far_as_support_does() {
    let line = Frame::simulate(["x", "y"], 400, 0, |random| {
        let x = normal(random);
        [x, x + 0.01 * normal(random)]
    });
    let model = line.fit("target = 'y'\ntask = 'regression'\n[features]\nx = 'increasing'");
    let (profile, unit) = (&model.encoder().profiles()[0], 0.01);
    for (end, reach) in profile.range.unwrap().into_iter().zip(profile.reach.unwrap()) {
        let mean = Frame::default().numbers("x", [reach]).means(&model)[0];
        assert!((reach - end).abs() > 5.0 * unit && (mean - reach).abs() < 2.0 * unit, "{mean} at {reach}, past {end}");
    }
}

fn two_clusters() -> Frame {
    Frame::simulate(["x", "y"], 4000, 3, |random| {
        let is_high = random.random_bool(0.5);
        [random.random::<f64>() + 8.0 * f64::from(is_high), event(random, if is_high { 0.5 } else { -3.0 })]
    })
}

#[test]
fn a_row_in_a_hole_is_bounded_by_witnesses_at_its_ends() {
    let model = two_clusters().fit("target = 'y'\n[features]\nx = 'increasing'");
    let model = Model::from_json(&model.to_json()).unwrap();
    let profile = &model.encoder().profiles()[0];
    let &[[low, high]] = &profile.holes[..] else { panic!("{:?}", profile.holes) };
    assert!((0.99..1.0).contains(&low) && (8.0..8.01).contains(&high));
    assert!(profile.grid.contains(&low) && profile.grid.contains(&high));

    let rows = Frame::default().numbers("x", [1.5, 4.0, 7.5]);
    let mut options = PredictOptions::default();
    options.search.epsilon = Some(1.0);
    for row in model.predict(&rows.batch(), &options, &Silent).unwrap().iter() {
        let witness = |side| row.search(side).unwrap().witness.as_ref().unwrap().values[0].height();
        assert_eq!(row.doubt, Some(Doubt::InHole(0)));
        assert!(witness(Side::Lower) <= low && witness(Side::Upper) >= high);
        assert!(row.bound(Side::Lower).unwrap() < 0.08 && row.bound(Side::Upper).unwrap() > 0.55);
    }
}

#[test]
fn a_jump_across_a_hole_does_not_bend_the_curve_beside_it() {
    let model = two_clusters().fit("target = 'y'\n[features]\nx = 'increasing'");
    let means = Frame::default().numbers("x", [0.5, 0.99, 8.01, 8.5]).means(&model);
    assert!(means[1] - means[0] < 0.01 && means[3] - means[2] < 0.03, "{means:?}");
}

#[test]
fn the_paper_recipe_keeps_one_range() {
    let options = FitOptions { recipe: Recipe::Paper, members: Some(2), ..FitOptions::default() };
    let spec = "target = 'y'\n[features]\nx = 'increasing'".parse().unwrap();
    let model = Model::fit(&spec, &two_clusters().batch().slice(0..300), &options, &Silent).unwrap();
    assert_eq!(doubts(model.encoder(), [4.0]), [None]);
}

#[test]
fn a_sum_in_a_hole_is_unsure_and_no_search_ends_there() {
    // The two features are low together or high together, so only their sum shows that a mixed row is new.
    let data = Frame::simulate(["a", "b", "y"], 2000, 0, |random| {
        let is_high = random.random_bool(0.5);
        let [a, b] = [(); 2].map(|()| f64::from(random.random_range(0..3) + 20 * u8::from(is_high)));
        [a, b, event(random, if is_high { 1.0 } else { -2.0 })]
    });
    let model = data.fit("target = 'y'\nstrong = [['a', 'b']]\n[features]\na = 'increasing'\nb = 'increasing'");
    let holes = model.encoder().sum_ranges()[0].holes.iter().map(|hole| hole.map(f64::round));
    assert_eq!(Vec::from_iter(holes), [[4.0, 40.0]]);
    let rows = Frame::of_rows(["a", "b"], &[[21.0, 1.0], [1.0, 21.0]]);
    for &method in crate::search::Method::ALL {
        let mut options = PredictOptions::default();
        (options.search.epsilon, options.search.method) = (Some(1.0), method);
        for row in model.predict(&rows.batch(), &options, &Silent).unwrap().iter() {
            let sum = |side| {
                row.search(side)
                    .unwrap()
                    .witness
                    .as_ref()
                    .unwrap()
                    .values
                    .iter()
                    .map(|value| value.height())
                    .sum::<f64>()
            };
            assert_eq!(row.doubt, Some(Doubt::SumInHole(0)));
            assert!(sum(Side::Lower) <= 4.0 && sum(Side::Upper) >= 40.0, "{method}");
        }
    }
}
