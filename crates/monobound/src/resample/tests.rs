use rand::RngExt;
use rand::rngs::ChaCha8Rng;

use super::{Resampler, wild_rows};
use crate::encode::{Encoder, Sample, Target};
use crate::family::Family;
use crate::lanes::{LANES, Lanes};
use crate::tests::frame::{Frame, event, normal};
use crate::tests::support::random;

/// Rows of x, y and a third column n, under a spec with these further keys. They keep their order.
fn sample(keys: &str, rows: &[[f64; 3]]) -> Sample {
    let spec = format!("target = 'y'\n{keys}\nfeatures = {{ x = 'free' }}").parse().unwrap();
    let frame = Frame::of_rows(["x", "y", "n"], rows);
    Encoder::fit_to(&spec, &frame.batch(), Target::read(&spec, &frame.batch(), None).unwrap()).unwrap().1
}

fn resampler(keys: &str, rows: &[[f64; 3]]) -> Resampler {
    let Sample { rows, target } = sample(keys, rows);
    Resampler::new(&rows, &target)
}

/// The weights of one vector's sixteen members.
fn draw(resampler: &Resampler, seed: u64, vector: usize) -> Vec<Lanes> {
    let each: [_; LANES] = std::array::from_fn(|lane| resampler.draw_member(seed, vector * LANES + lane));
    (0..each[0].len()).map(|row| Lanes(each.each_ref().map(|weights| weights[row] as f32))).collect()
}

fn simulate(count: usize, draw: impl Fn(&mut ChaCha8Rng) -> [f64; 3]) -> Vec<[f64; 3]> {
    let mut random = random(count as u64);
    (0..count).map(|_| draw(&mut random)).collect()
}

fn customer(random: &mut ChaCha8Rng) -> [f64; 3] {
    let x = normal(random);
    [x, event(random, x - 1.5), 1.0]
}

fn repeat(rows: &[[f64; 3]], times: impl Fn(&[f64; 3]) -> usize) -> Vec<[f64; 3]> {
    rows.iter().flat_map(|row| std::iter::repeat_n(*row, times(row))).collect()
}

fn mean(numbers: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = numbers.fold((0.0, 0.0), |(sum, count), number| (sum + number, count + 1.0));
    sum / count
}

#[test]
fn draws_are_exponential_and_independent_across_rows_lanes_and_vectors() {
    let resampler = resampler("", &simulate(20_000, customer));
    let [drawn, next] = [0, 1].map(|vector| draw(&resampler, 3, vector));
    let centred = |row: usize, lane: usize| f64::from(drawn[row].0[lane]) - 1.0;
    // Five standard errors.
    let bound = 5.0 / 20_000_f64.sqrt();
    for lane in 0..LANES {
        for cut in [0.1_f64, 1.0, 3.0] {
            let share = mean((0..20_000).map(|row| f64::from(centred(row, lane) + 1.0 > cut)));
            assert!((share - (-cut).exp()).abs() < bound / 2.0, "{share} lie beyond {cut}");
        }
        let with = |other: &dyn Fn(usize) -> f64| mean((1..20_000).map(|row| centred(row, lane) * other(row))).abs();
        assert!(with(&|row| centred(row - 1, lane)) < bound);
        assert!(with(&|row| f64::from(next[row].0[lane]) - 1.0) < bound);
        assert!((0..lane).all(|other| with(&|row| centred(row, other)) < bound));
    }
}

#[test]
fn the_rows_of_a_group_share_a_draw_and_a_fold() {
    let rows = simulate(600, |random| [normal(random), event(random, 0.0), f64::from(random.random_range(0..50))]);
    let resampler = resampler("group = 'n'", &rows);
    let (drawn, folds) = (draw(&resampler, 0, 0), resampler.folds(5, 0));
    assert!((resampler.evidence() - 50.0).abs() < 1e-3);
    assert!(folds.iter().all(|fold| fold.contains(&1.0)));
    for row in 0..rows.len() {
        assert_eq!(folds.iter().map(|fold| fold[row]).sum::<f32>(), 1.0);
        for other in 0..row {
            let is_same = rows[row][2] == rows[other][2];
            assert_eq!(drawn[row] == drawn[other], is_same);
            assert!(!is_same || folds.iter().all(|fold| fold[row] == fold[other]));
        }
    }
}

#[test]
fn a_counted_row_varies_and_is_dealt_out_as_its_cases_would_be() {
    let resampler = resampler("count = 'n'", &simulate(500, |random| [normal(random), event(random, 0.0), 400.0]));
    assert!((resampler.evidence() - 200_000.0).abs() < 1.0);
    let variance =
        mean(draw(&resampler, 0, 0).iter().flat_map(|lanes| lanes.0).map(|sum| f64::from(sum - 400.0).powi(2)));
    assert!((variance / 400.0 - 1.0).abs() < 0.08, "{variance}");
    let folds = resampler.folds(4, 0);
    assert!((0..500).all(|row| (folds.iter().map(|fold| fold[row]).sum::<f32>() - 1.0).abs() < 1e-6));
    for fold in folds {
        let variance = mean(fold.iter().map(|share| f64::from(share - 0.25).powi(2)));
        assert!((variance / (0.25 * 0.75 / 400.0) - 1.0).abs() < 0.25, "{variance}");
    }
}

#[test]
fn noise_is_shared_within_a_group_and_shrinks_with_the_count_of_a_row() {
    let rows = simulate(600, |random| [normal(random), event(random, 0.0), f64::from(random.random_range(0..50))]);
    let grouped = resampler("group = 'n'", &rows);
    for noise in [grouped.noise(0, &[[1.0, 0.0]; 600]), grouped.with_random_signs(0, &[1.0; 600])] {
        for (row, other) in (0..600).flat_map(|row| (0..row).map(move |other| (row, other))) {
            assert_eq!(noise[row] == noise[other], rows[row][2] == rows[other][2]);
        }
    }
    let counted = resampler("count = 'n'", &simulate(500, |random| [normal(random), event(random, 0.0), 400.0]));
    for (noise, expected) in
        [(counted.noise(0, &[[20.0, 2.0]; 500]), 5.0), (counted.with_random_signs(0, &[20.0; 500]), 1.0)]
    {
        let variance = mean(noise.into_iter().flat_map(|lanes| lanes.0).map(|noise| f64::from(noise).powi(2)));
        assert!((variance / expected - 1.0).abs() < 0.08, "{variance}");
    }
}

#[test]
fn near_copies_count_for_little_but_rows_that_merely_lie_thick_count_in_full() {
    let units = |rows: &[[f64; 3]]| {
        let spec = "target = 'y'\nfeatures = { x = 'free', n = 'free' }".parse().unwrap();
        let Sample { rows, target } = Encoder::fit(&spec, &Frame::of_rows(["x", "y", "n"], rows).batch()).unwrap().1;
        Resampler::new(&rows, &target).unit_count()
    };
    // A number far from zero, such as a year, is rounded by its spread and not by its size.
    let customers = simulate(800, |random| [normal(random), event(random, -1.0), 2000.0 + 5.0 * normal(random)]);
    let mut jitter = random(0);
    let near: Vec<_> =
        repeat(&customers, |_| 10).into_iter().map(|[x, y, n]| [x + 2e-4 * normal(&mut jitter), y, n]).collect();
    assert!((780..900).contains(&units(&near)), "{}", units(&near));

    // The outcome is all but certain, so neighbours agree as copies would.
    for (count, values) in [(3000, 1), (50_000, 1), (3000, 4), (50_000, 1000)] {
        let thick = simulate(count, |random| {
            let x = normal(random);
            [x, event(random, 30.0 * x), f64::from(random.random_range(0..values))]
        });
        assert_eq!(units(&thick), count, "{count} rows, {values} values");
    }
}

#[test]
fn copies_are_one_piece_of_evidence() {
    let customers = simulate(500, customer);
    let units = |keys, rows: &[[f64; 3]]| resampler(keys, rows).unit_count();
    assert_eq!(units("", &repeat(&customers, |_| 2)), 500);
    assert_eq!(units("", &repeat(&customers, |row| if row[1] == 1.0 { 7 } else { 1 })), 500);
    assert_eq!(units("", &repeat(&customers, |row| if row == &customers[9] { 300 } else { 1 })), 500);
    let amounts = simulate(500, |random| [normal(random), normal(random), 1.0]);
    assert_eq!(units("task = 'regression'", &repeat(&amounts, |row| 1 + usize::from(row[0] > 1.0))), 500);
}

#[test]
fn ties_of_a_discrete_feature_are_not_copies() {
    for (values, base, slope) in
        [(5, -1.0, 1.0), (300, -4.0, 2.0), (3000, 0.0, 1.0), (3000, -3.0, 3.0), (90_000, 2.0, 1.0)]
    {
        let rows = simulate(6000, |random| {
            let x = f64::from(random.random_range(0..values)) / f64::from(values);
            [x, event(random, base + slope * x), 1.0]
        });
        assert_eq!(resampler("", &rows).unit_count(), 6000, "{values} values");
    }
}

#[test]
fn the_dispersion_of_groups_follows_how_alike_their_outcomes_are() {
    let effective_rows = |is_shared: bool| {
        let mut random = random(0);
        let mut rows = Vec::new();
        for group in 0..2000 {
            let shared = event(&mut random, 0.0);
            rows.extend(
                (0..10).map(|_| [0.0, if is_shared { shared } else { event(&mut random, 0.0) }, f64::from(group)]),
            );
        }
        let resampler = resampler("group = 'n'", &rows);
        let gradient = |row: usize| f64::from(resampler.weights()[row]) * (0.5 - rows[row][1]);
        resampler.evidence() / resampler.dispersion(Family::Bernoulli, gradient, resampler.evidence() / 4.0, 1.0, 1.0)
    };
    assert!((effective_rows(true) / 2000.0 - 1.0).abs() < 0.01);
    assert!((effective_rows(false) / 20_000.0 - 1.0).abs() < 0.1);
}

#[test]
fn a_learners_weights_restore_the_base_rate() {
    let rows = simulate(20_000, customer);
    let weights = resampler("base_rate = 0.02", &rows).member_weights(0, 17);
    assert!((mean(weights.iter().copied()) - 1.0).abs() < 1e-9);
    assert!((mean(weights.iter().zip(&rows).map(|(weight, row)| weight * row[1])) / 0.02 - 1.0).abs() < 0.06);
}

#[test]
fn typing_errors_are_wild_and_heavy_tails_are_not() {
    let wild = |rows: &[[f64; 3]]| wild_rows(&sample("task = 'regression'", rows).target);
    let mut rows = simulate(3000, |random| [0.0, 10.0 + normal(random), 1.0]);
    assert!(wild(&rows).is_empty());
    (rows[5][1], rows[70][1], rows[71][1]) = (99_999.0, -100.0, 1000.0);
    assert_eq!(wild(&rows), [5, 70, 71]);
    let drawn = draw(&resampler("task = 'regression'", &rows), 0, 0);
    assert_eq!((0..LANES).filter(|&lane| [5, 70, 71].iter().all(|&row| drawn[row].0[lane] == 0.0)).count(), LANES / 2);
    assert!(wild(&simulate(3000, |random| [0.0, event(random, -3.0) * normal(random).exp(), 1.0])).is_empty());
}
