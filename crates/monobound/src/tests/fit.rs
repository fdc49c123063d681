//! What a fitted model promises.

use std::ops::ControlFlow;

use proptest::prelude::*;
use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::data::{Batch, Column};
use crate::encode::{Doubt, Rows, Value};
use crate::ensemble::Ensemble;
use crate::lanes::Lanes;
use crate::order::Side;
use crate::simulate::LoanBook;
use crate::spec::Relation;
use crate::tests::support::{Case, Table, means, random, seeded};
use crate::{Error, FitOptions, Model, PredictOptions, Silent};

fn fit(book: &LoanBook, options: &FitOptions) -> Model {
    Model::fit(&LoanBook::spec(), &book.batch(), options, &Silent).unwrap()
}

/// A random row, and the same row after one random downward move of any size.
pub(super) fn downward_move(case: &mut Case) -> Option<Rows> {
    let numbers = case.row();
    let (spec, random) = (case.model.spec(), &mut case.random);
    let row: Vec<_> =
        spec.features().iter().zip(numbers).map(|(feature, number)| Value::of_number(feature, number)).collect();
    let group = spec.groups().choose(random)?;
    let amount = 10_f64.powf(random.random_range(-3.0..2.0));
    let pair = group.pairs().collect::<Vec<_>>().choose(random).copied().filter(|_| random.random_bool(0.7));
    let height = |at: usize| row[at].height();
    let changes = match (pair, *group.features().choose(random)?) {
        (Some((more, less)), _) if group.relation() == Relation::Strong => {
            vec![(more, height(more) - amount), (less, height(less) + amount)]
        }
        (Some((more, less)), _) if height(more) > height(less) => vec![(more, height(less)), (less, height(more))],
        (_, at) => vec![(at, height(at) - amount)],
    };
    let mut both = Rows::one(&row);
    let moved = both.push(&row);
    for (at, to) in changes {
        let feature = &spec.features()[at];
        (feature.can_move(height(at)) && feature.can_move(to) && feature.number(to) <= feature.cap).then_some(())?;
        moved[at] = Value::from_height(to);
    }
    Some(both)
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn no_downward_move_raises_the_central_model_or_any_member(seed: u64, monotone in 1..=5_usize, levels in 3..60_u32) {
        let mut case = Case::new(seed, monotone, levels);
        let moves: Vec<Rows> = (0..300).filter_map(|_| downward_move(&mut case)).collect();
        for both in moves {
            let sums = case.model.member_sums(0..case.model.terms().len(), &both);
            let central = case.model.central_sums(0..case.model.terms().len(), &both);
            prop_assert!(central[1] <= central[0] + 1e-6, "{:?}\n{}", both, case.text);
            let (before, after) = sums.split_at(sums.len() / 2);
            let mut members = Lanes::unpack(before, case.model.members()).zip(Lanes::unpack(after, case.model.members()));
            prop_assert!(members.all(|(before, after)| after <= before + 5e-6), "{:?}\n{}", both, case.text);
        }
    }
}

#[test]
fn the_model_file_depends_on_the_seed_and_not_on_the_threads() {
    let book = LoanBook::simulate(12_000, 0);
    let with = |threads, seed| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| fit(&book, &FitOptions { seed, ..FitOptions::default() }).to_json())
    };
    assert!(with(1, 7) == with(2, 7) && with(1, 7) == with(5, 7));
    assert!(with(1, 7) != with(1, 8));
}

#[test]
fn the_spread_covers_a_known_truth_and_shrinks_with_more_rows() {
    let test = LoanBook::simulate(2000, 99);
    let [few, many] = [2_000, 32_000].map(|rows| {
        let (mut covered, mut spread) = (0.0, 0.0);
        for seed in 0..6 {
            let model = fit(&LoanBook::simulate(rows, seed), &FitOptions::default());
            let options = PredictOptions { no_bounds: true, ..PredictOptions::default() };
            for (row, truth) in model.predict(&test.batch(), &options, &Silent).unwrap().iter().zip(&test.truth) {
                covered += f64::from((row.score.mean - truth).abs() <= 2.0 * row.score.variance.sqrt()) / 12_000.0;
                spread += row.score.variance.sqrt();
            }
        }
        assert!((0.88..0.995).contains(&covered), "{rows} rows: {covered}");
        spread
    });
    assert!((2.5..5.0).contains(&(few / many)), "sixteen times the rows cut the spread by {}", few / many);
}

#[test]
fn a_regression_recovers_a_noiseless_curve_in_the_targets_units() {
    let rows: Vec<Vec<f64>> = (0..2000).map(|row| vec![f64::from(row % 50), f64::from(row / 50)]).collect();
    let truth: Vec<f64> = rows.iter().map(|row| 1e6 - 900.0 * row[0].sqrt() + 500.0 * (row[1] / 12.0).sin()).collect();
    let table = Table::of_rows(&rows).with("y", truth.clone());
    let model = table.fit("target = 'y'\ntask = 'regression'\nfeatures = { x0 = 'decreasing', x1 = 'free' }");
    let worst =
        means(&model, &table.batch()).iter().zip(&truth).map(|(mean, truth)| (mean - truth).abs()).fold(0.0, f64::max);
    assert!(worst < 100.0, "{worst}");
}

#[test]
fn a_regression_follows_diminishing_returns_in_a_strong_list_whose_weights_are_uneven() {
    const SPEC: &str = "target = 'y'\ntask = 'regression'\nstrong = [['x0', 'x1', 'x2']]\n\
                        features = { x0 = 'increasing', x1 = 'increasing', x2 = 'increasing' }";
    let mut random = random(0);
    let mut count = || (-2.0 * random.random::<f64>().ln()).floor();
    let rows: Vec<Vec<f64>> = (0..5000).map(|_| vec![count(), count(), count()]).collect();
    for [a, b, c] in [[2.0, 1.0, 1.0], [2.0, 2.0, 1.0]] {
        let truth: Vec<f64> = rows.iter().map(|row| (a * row[0] + b * row[1] + c * row[2]).ln_1p()).collect();
        let table = Table::of_rows(&rows).with("y", truth.clone());
        let means = means(&table.fit(SPEC), &table.batch());
        let worst = means.iter().zip(&truth).map(|(mean, truth)| (mean - truth).abs()).fold(0.0, f64::max);
        assert!(worst < 0.1, "weights {a}, {b}, {c}: {worst}");
    }
}

#[test]
fn weights_are_relative_and_rows_of_weight_zero_leave_no_trace() {
    const SPEC: &str = "target = 'y'\nweight = 'w'\nfeatures = { x0 = 'increasing', x1 = 'categorical' }";
    let mut random = random(0);
    let mut rows: Vec<Vec<f64>> = (0..3000).map(|row| vec![f64::from(row % 7), f64::from(row % 3)]).collect();
    let mut outcomes: Vec<f64> = rows.iter().map(|_| f64::from(random.random_bool(0.5))).collect();
    let table = |rows: &[Vec<f64>], outcomes: &[f64], unit: f64| {
        let weights = outcomes.iter().map(|&outcome| unit * if outcome <= 1.0 { 1.0 + 3.0 * outcome } else { 0.0 });
        Table::of_rows(rows).with("y", outcomes.to_vec()).with("w", weights)
    };
    let plain = table(&rows, &outcomes, 1.0);
    let model = plain.fit(SPEC);
    assert!(means(&model, &plain.batch()).iter().all(|mean| (mean - 0.8).abs() < 0.04));

    rows.splice(0..0, [vec![1e9, 77.0], vec![f64::NAN, 2.0]]);
    outcomes.splice(0..0, [5.0, f64::NAN]);
    assert!(table(&rows, &outcomes, 1024.0).fit(SPEC).to_json() == model.to_json());
}

#[test]
fn an_unsupported_row_is_never_confident_and_is_bounded_only_if_the_value_can_move() {
    let model = fit(&LoanBook::simulate(20_000, 1), &FitOptions::default());
    let most = |feature: usize| model.encoder().profiles()[feature].reach.unwrap()[1];
    let purposes = ["car".to_owned(), "yacht".to_owned()];
    let batch = [
        ("late_90", Column::Numbers(&[0.0, 40.0, most(0), 0.0, 0.0, f64::NAN])),
        ("late_30", Column::Numbers(&[0.0, 0.0, most(1), 0.0, 0.0, 0.0])),
        ("utilisation", Column::Numbers(&[0.5; 6])),
        ("income", Column::Numbers(&[40_000.0; 6])),
        ("age", Column::Numbers(&[40.0, 40.0, 40.0, 200.0, 40.0, 40.0])),
        ("purpose", Column::Text { codes: &[0, 0, 0, 0, 1, 0], labels: &purposes }),
    ];
    let mut options = PredictOptions::default();
    options.search.epsilon = Some(1.0);
    let predictions = model.predict(&Batch::new(batch).unwrap(), &options, &Silent).unwrap();
    let doubts =
        [Doubt::OutOfRange(0), Doubt::SumOutOfRange(0), Doubt::OutOfRange(4), Doubt::Unseen(5), Doubt::NeverMissing(0)];
    assert!(predictions.row(0).is_confident());
    for (index, (row, doubt)) in predictions.iter().skip(1).zip(doubts).enumerate() {
        assert_eq!(row.doubt, Some(doubt));
        assert_eq!((row.bound(Side::Lower).is_some(), row.bound(Side::Upper)), (index < 2, None), "{doubt:?}");
        assert!(row.is_exact(Side::Lower) && row.is_exact(Side::Upper) && row.score.mean.is_finite());
    }
}

#[test]
fn the_progress_callback_reaches_the_end_and_can_cancel() {
    let book = LoanBook::simulate(2000, 0);
    let stop_at_end = |share: f64| if share < 1.0 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
    let fitted = Model::fit(&LoanBook::spec(), &book.batch(), &FitOptions::default(), &stop_at_end);
    assert!(matches!(fitted, Err(Error::Cancelled)));
    let model = fit(&book, &FitOptions::default());
    assert!(matches!(model.predict(&book.batch(), &PredictOptions::default(), &stop_at_end), Err(Error::Cancelled)));
}
