//! A model with trees keeps every promise, and a table that needs none gets none.

use proptest::prelude::*;
use rand::RngExt;

use super::fit::downward_move;
use super::support::{Case, Table, forged, means, random, seeded};
use crate::encode::Rows;
use crate::ensemble::{Ensemble, Policy};
use crate::{Model, PredictOptions, Recalibration};

const FEATURES: &str = "features = { x0 = 'increasing', x1 = 'increasing', x2 = 'free', x3 = 'categorical' }";

/// The mean and both ends of the interval of each point.
fn answers(model: &Model, points: &Rows) -> Vec<[f64; 3]> {
    let (mut scores, mut intervals) = (Vec::new(), Vec::new());
    model.score_intervals(points, &Policy::of(model), &mut scores, &mut intervals).unwrap();
    scores.iter().zip(intervals).map(|(score, [lower, upper])| [score.mean, lower, upper]).collect()
}

proptest! {
    #![proptest_config(seeded(30))]

    #[test]
    fn no_downward_move_raises_the_mean_or_the_interval(seed: u64, monotone in 1..=5_usize, levels in 3..30_u32) {
        let mut case = Case::with_trees(seed, monotone, levels);
        prop_assume!(case.model.trees().is_some());
        let moves: Vec<Rows> = (0..300).filter_map(|_| downward_move(&mut case)).collect();
        let points = Rows::gather(monotone + 1, moves.iter().flatten());
        let together = answers(&Model::from_json(&case.model.to_json()).unwrap(), &points);
        prop_assert_eq!(case.model.means(&points).unwrap(), Vec::from_iter(together.iter().map(|answer| answer[0])));
        for (both, together) in moves.iter().zip(together.chunks(2)) {
            // A few rows are walked down the trees, and many go through in lanes.
            prop_assert_eq!(&answers(&case.model, both), together);
            let holds = |at: usize| together[1][at] <= together[0][at] + 1e-5 * together[0][at].abs();
            prop_assert!((0..3).all(holds), "{:?}\n{}", both, case.text);
        }
    }
}

/// Rows whose expected outcome, from 0.1 to 0.9, is high only when four things hold at once; and that expectation.
fn deep(rows: usize, seed: u64, outcome: fn(f64, f64) -> f64) -> (Table, Vec<f64>) {
    let mut random = random(seed);
    let row = |_| vec![random.random(), random.random(), random.random(), f64::from(random.random_range(0..3))];
    let rows: Vec<Vec<f64>> = (0..rows).map(row).collect();
    let truth =
        |row: &Vec<f64>| 0.1 + 0.8 * f64::from(row[0] > 0.3 && row[1] > 0.3 && (row[2] > 0.5) == (row[3] == 1.0));
    let truths = Vec::from_iter(rows.iter().map(truth));
    (Table::of_rows(&rows).with("y", truths.iter().map(|&truth| outcome(truth, random.random()))), truths)
}

#[test]
fn trees_learn_a_deep_interaction_and_stay_balanced_in_every_family() {
    let event: fn(f64, f64) -> f64 = |truth, chance| f64::from(chance < truth);
    let amount: fn(f64, f64) -> f64 = |truth, chance| truth * (0.5 + chance);
    let regression = |family| (format!("task = 'regression'\nfamily = '{family}'"), amount);
    for (keys, outcome) in [(String::new(), event), regression("normal"), regression("poisson"), regression("gamma")] {
        let ((table, _), (fresh, truths)) = (deep(3000, 0, outcome), deep(2000, 1, outcome));
        let [with, without] =
            ["auto", "none"].map(|trees| table.fit(&format!("target = 'y'\n{keys}\ntrees = '{trees}'\n{FEATURES}")));
        let deviance = |(mean, truth): (&f64, &f64)| with.spec().family().deviance(*mean, *truth);
        let error = |model| means(model, &fresh.batch()).iter().zip(&truths).map(deviance).sum::<f64>();
        assert!(without.trees().is_none() && error(&with) < 0.85 * error(&without), "{keys}");
        let totals = [&means(&with, &table.batch()), &table.0[4].1].map(|values| values.iter().sum::<f64>());
        assert!((totals[0] / totals[1] - 1.0).abs() < 1e-4, "{keys}: {totals:?}");
    }
}

#[test]
fn an_additive_truth_gets_no_trees_and_nor_does_a_spec_that_fixes_its_pairs() {
    for seed in 0..5 {
        let mut random = random(seed);
        let rows: Vec<Vec<f64>> =
            Vec::from_iter((0..2000).map(|_| vec![random.random(), random.random(), random.random(), 0.0]));
        let outcomes = rows.iter().map(|row| row[0] + row[1] * row[1] + (5.0 * row[2]).sin() + random.random::<f64>());
        let model =
            Table::of_rows(&rows).with("y", outcomes).fit(&format!("target = 'y'\ntask = 'regression'\n{FEATURES}"));
        assert_eq!(model.trees(), None);
    }
    let table = deep(2000, 0, |truth, chance| f64::from(chance < truth)).0;
    assert_eq!(table.fit(&format!("target = 'y'\ninteractions = 'none'\n{FEATURES}")).trees(), None);
}

#[test]
fn trees_follow_a_shift_of_the_level_and_are_certified_on_opening() {
    let table = deep(2000, 0, |truth, chance| f64::from(chance < truth)).0;
    let fit = |keys: &str, threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| table.fit(&format!("target = 'y'\n{keys}\n{FEATURES}")))
    };
    let model = fit("", 1);
    assert!(model.trees().is_some() && model.to_json() == fit("", 3).to_json());

    let (family, points) = (model.spec().family(), model.encoder().read(&table.batch()).unwrap().encode());
    let shifted = model.shifted(Recalibration { from: String::new(), shift: -1.0, rows: 1 }).unwrap();
    let of_rate = family.link(0.02) - family.link(model.training().target_mean);
    for (other, shift) in [(shifted, -1.0), (fit("base_rate = 0.02", 1), of_rate)] {
        let both = answers(&model, &points).into_iter().flatten().zip(answers(&other, &points).into_iter().flatten());
        assert!(both.map(|(a, b)| (family.link(b) - family.link(a) - shift).abs()).fold(0.0, f64::max) < 1e-3);
    }

    let open = |tree: serde_json::Value| {
        Model::from_json(&forged(&model.to_json(), |file| file["boosted"]["forest"]["trees"][0] = tree))
    };
    assert!(open(serde_json::json!([0, [5], 0.0, 1.0])).is_ok());
    assert!(open(serde_json::json!([0, [5], 1.0, 0.0])).unwrap_err().to_string().contains("not monotone"));
    for unsound in [serde_json::json!([9, [5], 0.0, 1.0]), serde_json::json!([0, [7, 5], 0.0, 0.0]), 1e300.into()] {
        assert!(open(unsound).is_err());
    }
    let refusal = crate::export::scorecard(&model, &PredictOptions::default(), Default::default(), &[]).unwrap_err();
    assert!(refusal.to_string().contains("trees = \"none\""));
}
