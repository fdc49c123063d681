//! Intervals, decisions and budgets, against plain sorting, simulation and counting.

use proptest::prelude::*;
use rand_distr::{Distribution, StandardNormal};

use crate::encode::{Encoder, Rows};
use crate::ensemble::Ensemble;
use crate::lanes::Lanes;
use crate::order::{Pairs, Side, reaches};
use crate::outside::{Answers, Outside, Reference};
use crate::review::strategy;
use crate::simulate::LoanBook;
use crate::tests::support::{Case, Table, random, seeded};
use crate::{Decision, DecisionRule, FitOptions, Model, Policy, PredictOptions, Predictor, Silent, Thresholds};

fn loan_model() -> Model {
    Model::fit(&LoanBook::spec(), &LoanBook::simulate(8000, 0).batch(), &FitOptions::default(), &Silent).unwrap()
}

fn at(thresholds: impl Into<Thresholds>) -> PredictOptions {
    PredictOptions { thresholds: Some(thresholds.into()), ..PredictOptions::default() }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn the_vector_kernel_gives_the_order_statistics_that_sorting_does(seed: u64, level in 0.05..0.999_f64) {
        let mut case = Case::new(seed, 2, 5);
        let table = Table::of_rows(&(0..37).map(|_| case.row()).collect::<Vec<_>>());
        let (model, mut scores, mut intervals) = (&case.model, Vec::new(), Vec::new());
        let options = PredictOptions { rule: Some(DecisionRule::Interval), level: Some(level), ..Default::default() };
        let policy = Predictor::new(model, &options).unwrap().policy().clone();
        let rows = model.encoder().read(&table.batch()).unwrap().encode();
        model.score_intervals(&rows, &policy, &mut scores, &mut intervals).unwrap();
        let (output, sums) = (crate::ensemble::Additive::output(model), model.member_sums(0..model.terms().len(), &rows));
        let (offset, scale) = output.offset_and_scale();
        for (sums, interval) in sums.chunks(output.width()).zip(intervals) {
            let mut members: Vec<f64> = Lanes::unpack(sums, model.members()).map(f64::from).collect();
            let sorted = model.quantiles(&policy).ends(&mut members).map(|end| offset + scale * output.family().inverse(end));
            assert!((0..2).all(|end| (sorted[end] - interval[end]).abs() < 1e-5 * scale), "{sorted:?} {interval:?}");
        }
    }

    #[test]
    fn decisions_never_go_against_the_order_and_witnesses_give_their_own_ends(seed: u64, monotone in 1..4_usize) {
        let mut case = Case::new(seed, monotone, 5);
        let rows: Vec<Vec<f64>> = (0..120).map(|_| [&case.row()[..monotone], &[1.0]].concat()).collect();
        let (table, model) = (Table::of_rows(&rows), &case.model);
        let mut means = crate::tests::support::means(model, &table.batch());
        means.sort_by(f64::total_cmp);
        let options = PredictOptions { rule: Some(DecisionRule::Interval), ..at([means[30].next_down(), means[90]]) };
        let predictor = Predictor::new(model, &options).unwrap();
        let predictions = predictor.predict(&table.batch(), &Silent).unwrap();
        let quick = model.predict(&table.batch(), &PredictOptions { decide_only: true, ..options }, &Silent).unwrap();
        let (points, decider) = (predictions.source().encode(), predictions.decider().unwrap());
        let rank = |decision| [Decision::Below, Decision::Between, Decision::Above].iter().position(|&at| at == decision);
        let rounding = 1e-5 * <dyn Ensemble>::scale(model);
        for ((row, point), quick) in predictions.iter().zip(&points).zip(quick.iter()) {
            assert_eq!(row.decided_by(&decider), quick.decided_by(&decider));
            for &side in Side::ALL {
                let Some(witness) = row.search(side).and_then(|search| search.witness.as_ref()) else { continue };
                let own = predictor.score_points(&Rows::one(&witness.values)).unwrap()[0];
                assert_eq!((own.doubt, Some(own.interval[side as usize])), (None, row.bound(side)));
            }
            let lower_set = predictions.iter().zip(&points);
            for (under, _) in lower_set.filter(|(_, under)| reaches(model.spec(), point, under, Side::Lower, Pairs::Declared)) {
                assert!((0..2).all(|end| under.own_interval[end] <= row.own_interval[end] + rounding), "{}", case.text);
                let ranks = rank(under.decided_by(&decider)).zip(rank(row.decided_by(&decider)));
                assert!(ranks.is_none_or(|(under, over)| under <= over) || under.score.mean - row.score.mean < rounding);
            }
        }
    }
}

/// The truth is zero, each point's estimate is off by a normal draw, and its members scatter around that by as much.
#[test]
fn an_interval_holds_the_truth_as_often_as_it_says_however_few_the_members() {
    const POINTS: usize = 4000;
    let spec = "target = 'y'\ntask = 'regression'\nfeatures = { x0 = 'free' }".parse().unwrap();
    let table = Table::of_rows(&(0..POINTS).map(|row| vec![row as f64]).collect::<Vec<_>>());
    let table = table.with("y", (0..POINTS).map(|row| row as f64));
    for (members, level) in [(2, 0.9), (3, 0.9), (5, 0.9), (10, 0.9), (19, 0.9), (96, 0.9), (96, 0.5), (30, 0.99)] {
        let answer = |_: &Encoder, points: &Rows| {
            let draws = |point: &[crate::encode::Value]| -> Vec<f64> {
                StandardNormal.sample_iter(random(point[0].height() as u64)).take(members + 1).collect()
            };
            let draws: Vec<Vec<f64>> = points.iter().map(draws).collect();
            let member = |member: usize| draws.iter().map(move |draws| draws[members] + draws[member]);
            Ok(Answers { predictions: (0..members).flat_map(member).collect(), uncertainty: None })
        };
        let (mut reference, sample) = Reference::new(&spec, &table.batch()).unwrap();
        reference.policy = Some(Outside::new(&reference, answer).fit_policy(DecisionRule::Interval, &sample).unwrap());
        let (ensemble, options) = (Outside::new(&reference, answer), PredictOptions { level: Some(level), ..at(0.0) });
        let predictions = ensemble.predict(&table.batch(), &options, &Silent).unwrap();
        let share = |rows: usize| rows as f64 / POINTS as f64;
        let held =
            share(predictions.iter().filter(|row| row.own_interval[0] <= 0.0 && 0.0 <= row.own_interval[1]).count());
        let error = (level * (1.0 - level) / POINTS as f64).sqrt();
        assert!((held - level).abs() < 0.005 + 3.0 * error, "{members} members hold {held}, not {level}");
        assert!((0.005..=0.01).contains(&share(predictions.iter().filter(|row| !row.is_confident()).count())));
    }
}

#[test]
fn a_tolerance_of_a_quarter_in_log_odds_reaches_from_25_to_35_percent() {
    let model = loan_model();
    let decider = |options| Predictor::new(&model, &options).unwrap().policy().decider(&model).unwrap();
    let (one, two) = (decider(at(0.3)), decider(at([0.1, 0.3])));
    let cases = [
        (0.31, [Some(0.251), Some(0.4)], Decision::Above, Decision::Above),
        (0.31, [Some(0.249), Some(0.4)], Decision::Refer, Decision::Refer),
        (0.3, [Some(0.28), None], Decision::Above, Decision::Above),
        (0.29, [Some(0.28), Some(0.354)], Decision::Below, Decision::Between),
        (0.29, [Some(0.28), Some(0.356)], Decision::Refer, Decision::Refer),
        (0.2, [None, Some(0.25)], Decision::Below, Decision::Refer),
        (0.11, [Some(0.079), Some(0.15)], Decision::Below, Decision::Refer),
        (0.09, [None, Some(0.124)], Decision::Below, Decision::Below),
    ];
    for (mean, bounds, with_one, with_two) in cases {
        assert_eq!([one, two].map(|by| by.decide(mean, bounds)), [with_one, with_two], "{mean} {bounds:?}");
    }
}

#[test]
fn a_regressions_tolerance_ignores_outliers() {
    let rows: Vec<Vec<f64>> = (0..1000).map(|row| vec![f64::from(row)]).collect();
    let tolerance = |last: f64| {
        let table = Table::of_rows(&rows).with("y", (0..999).map(f64::from).chain([last]));
        Policy::of(&table.fit("target = 'y'\ntask = 'regression'\nfeatures = { x0 = 'increasing' }")).tolerance
    };
    // A tenth of the interquartile range of 500, over the normal distribution's 1.349.
    assert_eq!([tolerance(999.0), tolerance(1e7)], [37.1; 2]);
}

#[test]
fn another_rule_or_measure_brings_its_own_defaults_and_keeps_the_thresholds() {
    let model = loan_model();
    let with = |model: &Model, options| Predictor::new(model, &options).unwrap().policy().clone();
    let (own, name) = (with(&model, at(0.3)), model.fingerprint());
    let paper = with(&model, PredictOptions { rule: Some(DecisionRule::Paper), ..at(0.3) });
    assert_eq!((paper.epsilon, paper.level, paper.tolerance), (0.001, None, 0.0));
    let stored = Model::from_json(&model.with_policy(paper.clone()).unwrap().to_json()).unwrap();
    assert_eq!((Policy::of(&stored), stored.fingerprint()), (paper, name));
    assert_eq!(with(&stored, PredictOptions { rule: Some(DecisionRule::Interval), ..Default::default() }), own);
    assert!(Predictor::new(&stored, &PredictOptions { tolerance: Some(0.1), ..Default::default() }).is_err());
}

#[test]
fn a_budget_is_met_on_its_own_rows_and_about_met_on_fresh_ones() {
    let (model, recent, fresh) = (loan_model(), LoanBook::simulate(6000, 1), LoanBook::simulate(6000, 2));
    let referred = |model: &Model, book: &LoanBook| {
        let options = PredictOptions { decide_only: true, ..Default::default() };
        let predictions = model.predict(&book.batch(), &options, &Silent).unwrap();
        let decider = predictions.decider().unwrap();
        predictions.iter().filter(|row| row.decided_by(&decider) == Decision::Refer).count()
    };
    // At 0.43 there are too few rows for any tolerance to refer as many, so the level rises.
    for (thresholds, raises_level) in [(Thresholds::Two(0.05, 0.2), false), (Thresholds::One(0.43), true)] {
        let found = strategy(&model, &recent.batch(), &at(thresholds), Some(0.05), &Silent).unwrap();
        assert_eq!((found.within_budget, found.policy.level > Some(0.9)), (true, raises_level));
        let fitted = model.clone().with_policy(found.policy).unwrap();
        assert_eq!(referred(&fitted, &recent), found.bands.last().unwrap().rows);
        let [own, other] = [&recent, &fresh].map(|book| referred(&fitted, book));
        assert!((295..=300).contains(&own) && (240..=360).contains(&other), "{thresholds}: {own} and {other}");
    }
}
