//! Explanations, verification and the report's figures, on random specs and against plain scoring.

use std::ops::ControlFlow;

use proptest::prelude::*;

use crate::data::Series;
use crate::encode::{Decoded, Encoder, Rows};
use crate::ensemble::{Ensemble, Measure, Score};
use crate::order::Side;
use crate::predict::ColumnOptions;
use crate::review::{EvaluateOptions, Evaluator, ExplainOptions, Stability, Verifier, check_rules, explain};
use crate::search::SearchOptions;
use crate::simulate::LoanBook;
use crate::tests::frame::{Frame, event};
use crate::tests::support::{Case, Table, means, seeded};
use crate::{Decision, Error, FitOptions, Model, PredictOptions, Silent};

/// New rows, with a threshold and an ε that split them.
fn applicants(case: &mut Case) -> (Table, PredictOptions) {
    let table = Table::of_rows(&(0..40).map(|_| case.row()).collect::<Vec<_>>());
    let plain = PredictOptions { no_bounds: true, ..PredictOptions::default() };
    let scores: Vec<Score> =
        case.model.predict(&table.batch(), &plain, &Silent).unwrap().iter().map(|row| row.score).collect();
    let epsilon = Some(scores.iter().map(|score| score.variance / 60.0).sum::<f64>().max(1e-12));
    let search = SearchOptions { epsilon, ..SearchOptions::default() };
    (table, PredictOptions { thresholds: Some(scores[0].mean.into()), search, ..PredictOptions::default() })
}

/// `predict`'s numbers and flags.
fn scored(model: &Model, table: &Table, options: &PredictOptions) -> Table {
    let columns =
        model.predict(&table.batch(), options, &Silent).unwrap().columns(ColumnOptions { witness: true, stats: false });
    let numeric = |(name, series)| match series {
        Series::Numbers(numbers) => Some((name, numbers)),
        Series::Flags(flags) => Some((name, flags.into_iter().map(f64::from).collect())),
        _ => None,
    };
    Table(columns.into_iter().filter_map(numeric).collect())
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn an_explanation_gives_predicts_answer_and_changes_that_rebuild_the_witness(seed: u64, monotone in 1..5_usize) {
        let mut case = Case::new(seed, monotone, 5);
        let (table, options) = applicants(&mut case);
        let predictions = case.model.predict(&table.batch(), &options, &Silent).unwrap();
        let asked = ExplainOptions { predict: options.clone(), trace: true, ..Default::default() };
        for (row, prediction) in predictions.iter().enumerate() {
            let explanation = explain(&case.model, &table.batch(), row, &asked, &Silent).unwrap();
            assert_eq!(explanation.decision, options.thresholds.map(|threshold| prediction.decision(threshold)));
            assert!(explanation.reason_codes.len() <= 4 && !explanation.to_string().contains("NaN"));
            for (&side, bound) in Side::ALL.iter().zip([&explanation.lower, &explanation.upper]) {
                assert_eq!((bound.bound, bound.exact), (prediction.bound(side), prediction.is_exact(side)));
                let mut rebuilt = table.clone();
                for change in &bound.changes {
                    let to = match change.to {
                        Decoded::Number(number) => number,
                        Decoded::Missing => f64::NAN,
                        Decoded::Text(text) => panic!("{text} is no value of a numeric feature"),
                    };
                    rebuilt.0.iter_mut().find(|(name, _)| name == change.feature).unwrap().1[row] = to;
                    assert!(!change.rules.is_empty() && Some(change.rows_alike) >= bound.rows_alike, "{}", case.text);
                }
                assert!(bound.mean.is_none_or(|mean| mean == means(&case.model, &rebuilt.batch())[row]));
                if let Some(trace) = &bound.trace {
                    let last = trace.steps.last().filter(|step| step.confident).map(|step| step.mean);
                    assert_eq!(last.is_some(), bound.bound.is_some());
                    assert!(last.zip(bound.mean).is_none_or(|(last, mean)| (last - mean).abs() < 1e-4));
                }
            }
        }
    }

    #[test]
    fn verification_passes_what_predict_wrote_and_names_each_changed_row(seed: u64, monotone in 1..5_usize) {
        let mut case = Case::new(seed, monotone, 5);
        let (table, options) = applicants(&mut case);
        let scored = scored(&case.model, &table, &options);
        let verifier = Verifier::new(&case.model, &PredictOptions { thresholds: None, ..options }).unwrap();
        let failing = |scored: &Table| -> Vec<usize> {
            let verification = verifier.verify(&table.batch(), &scored.batch(), &Silent).unwrap();
            verification.failures().map(|failure| failure.row).collect()
        };
        assert_eq!(failing(&scored), [0; 0], "{}", case.text);
        for column in ["mean", "variance", "confident", "lower", "upper"] {
            let mut changed = scored.clone();
            let cells = &mut changed.0.iter_mut().find(|(name, _)| name == column).unwrap().1;
            cells.iter_mut().step_by(2).for_each(|cell| *cell = if cell.is_nan() { 0.5 } else { 1.000_001 * *cell + 1e-12 });
            assert_eq!(failing(&changed), (1..=40).step_by(2).collect::<Vec<_>>(), "{column}");
        }
    }

    #[test]
    fn referrals_at_another_epsilon_are_those_of_predicting_at_it(seed: u64) {
        let mut case = Case::new(seed, 3, 5);
        let (table, options) = applicants(&mut case);
        let threshold = options.thresholds.unwrap();
        let referrals = case.model.predict(&table.batch(), &options, &Silent).unwrap().referrals(&Silent).unwrap();
        for rate in referrals {
            let search = SearchOptions { epsilon: Some(rate.epsilon), ..SearchOptions::default() };
            let again = case.model.predict(&table.batch(), &PredictOptions { search, ..options.clone() }, &Silent).unwrap();
            let referred = again.iter().filter(|row| row.decision(threshold) == Decision::Refer).count();
            assert_eq!(((40.0 * rate.share).round(), rate.error), (referred as f64, 0.0));
        }
    }

    #[test]
    fn a_fitted_model_passes_every_trial_of_its_rules(seed: u64, monotone in 1..6_usize) {
        let mut case = Case::new(seed, monotone, 5);
        let (table, _) = applicants(&mut case);
        let checks = check_rules(&case.model, &case.model.encoder().read(&table.batch()).unwrap()).unwrap();
        assert!(checks.len() >= monotone && checks.iter().all(|check| check.violations == 0), "{}", case.text);
    }
}

/// An outside ensemble whose mean is a weighted sum, and whose members always agree.
struct Linear<'a>(&'a Encoder, [f64; 2]);

impl Ensemble for Linear<'_> {
    fn encoder(&self) -> &Encoder {
        self.0
    }

    fn target_variance(&self) -> f64 {
        1.0
    }

    fn score(&self, points: &Rows, _: Measure, scores: &mut Vec<Score>) -> crate::Result<()> {
        let means = points.iter().map(|point| self.1[0] * point[0].height() + self.1[1] * point[1].height());
        scores.extend(means.map(|mean| Score { mean, variance: 0.0, uncertainty: 0.0 }));
        Ok(())
    }
}

fn two_counts(rows: impl Iterator<Item = [u32; 2]>) -> Table {
    let table = Table::of_rows(&rows.map(|row| row.map(f64::from).into()).collect::<Vec<_>>());
    let outcomes = table.0[0].1.clone();
    table.with("y", outcomes)
}

fn fit_two_counts(table: &Table, list: &str) -> Model {
    table.fit(&format!("target = 'y'\ntask = 'regression'\n{list} = [['x0', 'x1']]\nfeatures = {{ x0 = 'increasing', x1 = 'increasing' }}"))
}

#[test]
fn the_trials_name_the_rule_that_an_outside_ensemble_breaks() {
    let table = two_counts((0..100).map(|row| [row % 10, row / 10]));
    for list in ["strong", "weak"] {
        let model = fit_two_counts(&table, list);
        let source = model.encoder().read(&table.batch()).unwrap();
        let broken = |weights| -> Vec<bool> {
            check_rules(&Linear(model.encoder(), weights), &source)
                .unwrap()
                .iter()
                .map(|check| check.violations > 0)
                .collect()
        };
        assert_eq!(broken([2.0, 1.0]), [false, false, false]);
        assert_eq!(broken([2.0, -1.0]), [false, true, false]);
        assert_eq!(broken([1.0, 2.0]), [false, false, true]);
    }
}

fn drift(model: &Model, reference: &Table, rows: &Table) -> Stability {
    let evaluator = Evaluator::new(model, &rows.batch(), &EvaluateOptions::default()).unwrap();
    evaluator.with_reference(&reference.batch()).unwrap().run(&Silent).unwrap().drift.unwrap()
}

#[test]
fn the_stability_index_is_that_of_its_formula() {
    let reference = two_counts((0..100).map(|row| [row % 2, row / 50]));
    let shifted = two_counts((0..100).map(|row| [u32::from(row % 5 > 0), row / 50]));
    let model = fit_two_counts(&reference, "strong");
    let stability = drift(&model, &reference, &shifted);
    let by_hand = (0.2 - 0.5) * (0.2_f64 / 0.5).ln() + (0.8 - 0.5) * (0.8_f64 / 0.5).ln();
    assert!((stability.features[0].psi - by_hand).abs() < 1e-12 && stability.features[1].psi == 0.0);
    assert!((stability.prediction.psi - by_hand).abs() < 1e-12);
}

fn loan_model(book: &LoanBook) -> Model {
    let options = FitOptions { members: Some(16), ..FitOptions::default() };
    Model::fit(&LoanBook::spec(), &book.batch(), &options, &Silent).unwrap()
}

#[test]
fn a_column_holds_what_the_encoded_rows_do() {
    let book = LoanBook::simulate(700, 0);
    let model = loan_model(&book);
    let source = model.encoder().read(&book.batch()).unwrap();
    let rows = source.encode();
    for position in 0..model.spec().features().len() {
        assert_eq!(*source.column(position), rows.iter().map(|row| row[position]).collect::<Vec<_>>());
    }
}

#[test]
fn every_review_stops_when_asked_to() {
    let mut case = Case::new(0, 3, 5);
    let (table, mut options) = applicants(&mut case);
    options.search.epsilon = Some(1e-30);
    let (scored, stop) = (scored(&case.model, &table, &options), |_| ControlFlow::Break(()));
    let asked = ExplainOptions { predict: options, ..ExplainOptions::default() };
    assert!(matches!(explain(&case.model, &table.batch(), 0, &asked, &stop), Err(Error::Cancelled)));
    let verifier = Verifier::new(&case.model, &PredictOptions::default()).unwrap();
    assert!(matches!(verifier.verify(&table.batch(), &scored.batch(), &stop), Err(Error::Cancelled)));
    let book = LoanBook::simulate(700, 0);
    assert!(matches!(loan_model(&book).contradictions(&book.batch(), &stop), Err(Error::Cancelled)));
}

#[test]
fn a_flag_drifts_as_much_when_it_is_mostly_on_as_when_it_is_mostly_off() {
    let flags = |rare: u32| two_counts((0..100).map(|row| [u32::from(row >= rare), u32::from(row < rare)]));
    let (reference, shifted) = (flags(5), flags(50));
    let model = fit_two_counts(&reference, "weak");
    let by_hand = (0.5 - 0.05) * (0.5_f64 / 0.05).ln() + (0.5 - 0.95) * (0.5_f64 / 0.95).ln();
    for crate::review::Shift { name, psi, .. } in drift(&model, &reference, &shifted).features {
        assert!((psi - by_hand).abs() < 1e-12, "{name}: {psi}");
    }
}

#[test]
fn an_unsure_rows_reason_names_the_value_that_blocks_its_decision() {
    let frame = Frame::simulate(["late", "debt", "age", "y"], 2000, 0, |random| {
        let [late, debt, age] = [4, 4, 4].map(|count| f64::from(random.random_range(0..count)));
        [if late == 3.0 { 40.0 } else { late + debt / 4.0 }, debt, age, event(random, 1.5 * late + 0.3 * debt - 3.5)]
    });
    let model = frame.fit("target = 'y'\nfeatures = { late = 'increasing', debt = 'increasing', age = 'free' }");
    let rows = Frame::of_rows(["late", "debt", "age"], &[[50.0, 1.0, 9.0], [50.0, -1.0, 1.0], [20.0, 1.0, 1.0]]);
    let mut options = ExplainOptions::default();
    options.predict.thresholds = Some(0.3.into());
    let told = [0, 1, 2].map(|row| explain(&model, &rows.batch(), row, &options, &Silent).unwrap());
    for (told, blocker) in told.iter().zip(["age", "debt"]) {
        let wanted = format!("unusual with no witness that settles it (outside the training range: {blocker})");
        assert_eq!(told.reason, Some(wanted));
    }
    let in_hole = &told[2];
    assert!(!in_hole.is_covered() && in_hole.doubts[0].share.is_none());
    assert_eq!(in_hole.cause(&in_hole.doubts[0]), "late is 20: in a gap of the training data.");
    // What is proven is the witness's prediction, and not the end of its interval.
    let finding = in_hole.finding(&in_hole.lower);
    assert!(finding.contains("the witness with the highest prediction") && !finding.contains("tightest"), "{finding}");
}
