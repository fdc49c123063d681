//! Single plots, and reports on ensembles and tables of unusual shapes.

use std::ops::ControlFlow;

use monobound::data::{Batch, Column};
use monobound::encode::{Encoder, Rows};
use monobound::outside::{Answers, Outside, Reference};
use monobound::simulate::LoanBook;
use monobound::{Error, FitOptions, Model, Silent};
use monobound_report::{Plot, Report, ReportOptions};

fn fitted(book: &LoanBook) -> Model {
    Model::fit(&LoanBook::spec(), &book.batch(), &FitOptions::default(), &Silent).unwrap()
}

#[test]
fn each_plot_is_an_svg_document_and_a_missing_input_is_named() {
    let book = LoanBook::simulate(1500, 0);
    let model = fitted(&book);
    let report = Report::new(&model, &book.batch(), None, &ReportOptions::default(), &Silent).unwrap();
    let plots = [
        (Plot::Curve("purpose"), "consolidation"),
        (Plot::Variance("income"), "missing"),
        (Plot::Pair("age", "purpose"), "two features"),
        (Plot::Importance, "drives the prediction"),
        (Plot::VarianceImportance, "drives the doubt"),
        (Plot::Flow, "All 1,500 rows"),
        (Plot::Thresholds, "against the threshold"),
        (Plot::Epsilons, "against ε"),
        (Plot::Calibration, "observed"),
        (Plot::Stability, "stability index"),
        (Plot::Case(4), "Row 5"),
        (Plot::Shapley(4), "its prediction"),
        (Plot::VarianceShapley(4), "its doubt"),
    ];
    for (plot, words) in plots {
        let svg = report.svg(plot).unwrap();
        assert!(svg.starts_with("<svg xmlns=") && svg.ends_with("</svg>") && svg.contains(words), "{plot:?}");
    }
    let lacking = [(Plot::Curve("wage"), "wage"), (Plot::Case(1500), "no row"), (Plot::DoubleLift, "a comparison")];
    for (plot, problem) in lacking {
        assert!(report.svg(plot).unwrap_err().to_string().contains(problem));
    }
    let compared = report.compared(|own| own.against_column("income")).unwrap();
    assert!(compared.svg(Plot::DoubleLift).unwrap().contains("Double lift"));
}

#[test]
fn a_curve_needs_no_search_and_a_page_can_be_cancelled() {
    let book = LoanBook::simulate(1500, 0);
    let (model, stop) = (fitted(&book), |_| ControlFlow::Break(()));
    let report = Report::new(&model, &book.batch(), None, &ReportOptions::default(), &stop).unwrap();
    assert!(report.svg(Plot::Curve("age")).is_ok());
    assert!(matches!(report.html(), Err(Error::Cancelled)));
}

#[test]
fn an_outside_ensemble_is_not_said_to_have_a_certificate() {
    let book = LoanBook::simulate(500, 0);
    let (reference, _) = Reference::new(&LoanBook::spec(), &book.batch()).unwrap();
    let flat = |_: &Encoder, points: &Rows| Ok(Answers { predictions: vec![0.2; 2 * points.len()], uncertainty: None });
    let (ensemble, batch) = (Outside::new(&reference, flat), book.batch());
    let page = Report::new(&ensemble, &batch, None, &ReportOptions::default(), &Silent).unwrap().html().unwrap();
    assert!(page.contains("Drift was not measured."));
    assert!(page.contains("a test, not a proof") && !page.contains("certified") && !page.contains("SHA-256"));
}

#[test]
fn constant_empty_tiny_and_huge_features_are_all_drawn() {
    let wave = |row: usize| (row as f64).sin();
    let columns: [&dyn Fn(usize) -> f64; 6] = [
        &|_| 7.0,
        &|_| f64::NAN,
        &|row| 1e-30 * wave(row),
        &|row| 1e60 * wave(row).powi(9),
        &|row| 1e9 + wave(row),
        &|row| (row % 2) as f64,
    ];
    let outcomes: Vec<f64> = (0..300).map(|row| 1e6 + 1e5 * (wave(row) + wave(7 * row))).collect();
    for column in columns {
        let values: Vec<f64> = (0..300).map(column).collect();
        let [x, y] = [&values, &outcomes].map(|numbers| Column::Numbers(numbers));
        let batch = Batch::new([("x", x), ("z", x), ("y", y)]).unwrap();
        for features in ["x = 'decreasing'", "x = 'free'", "x = 'increasing', z = 'increasing'"] {
            let spec = format!("target = 'y'\ntask = 'regression'\nfeatures = {{ {features} }}").parse().unwrap();
            let model = Model::fit(&spec, &batch, &FitOptions::default(), &Silent).unwrap();
            let options = ReportOptions { threshold: Some(1e6), rows: vec![0], ..ReportOptions::default() };
            let page = Report::new(&model, &batch, Some(&batch), &options, &Silent).unwrap().html().unwrap();
            assert!(
                !page.contains("NaN") && !page.contains("inf ") && !page.contains("inf\""),
                "{features}: {}",
                values[1]
            );
        }
    }
}

#[test]
fn the_noise_of_single_outcomes_is_not_held_against_a_regression() {
    let x: Vec<f64> = (0..400).map(|row| f64::from(row / 2 % 10)).collect();
    let y: Vec<f64> =
        x.iter().zip([1.0, -1.0, -1.0, 1.0, -1.0, 1.0].iter().cycle()).map(|(x, noise)| x + noise).collect();
    let spec = "target = 'y'\ntask = 'regression'\nfeatures = { x = 'increasing' }".parse().unwrap();
    let batch = |x, y| Batch::new([("x", Column::Numbers(x)), ("y", Column::Numbers(y))]).unwrap();
    let model = Model::fit(&spec, &batch(&x, &y), &FitOptions::default(), &Silent).unwrap();
    // Ten bands of one row each; and one row beyond the training range, whose outcome is under its lower bound.
    let few = batch(
        &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 10.0],
        &[1.0, 0.0, 3.0, 2.0, 5.0, 4.0, 7.0, 6.0, 9.0, 8.0],
    );
    let mut options = ReportOptions { threshold: Some(5.0), ..ReportOptions::default() };
    options.predict.search.epsilon = Some(1.0);
    let page = Report::new(&model, &few, None, &options, &Silent).unwrap().html().unwrap();
    assert!(
        page.contains("Too few rows to judge the calibration.") && page.contains("Decided above, by a lower bound")
    );
    assert!(page.contains("No warnings"));
}

#[test]
fn a_report_refuses_an_outside_bound_that_passes_its_rows_mean() {
    // Declared to rise with the load, but it falls at the heaviest, where the members also disagree.
    let members = |_: &Encoder, points: &Rows| {
        let predict = |load: f64, at_heaviest: f64| if load < 3.0 { load } else { at_heaviest };
        let member = |at_heaviest| points.iter().map(move |point| predict(point[0].height(), at_heaviest));
        Ok(Answers { predictions: [-5.0, 5.0].into_iter().flat_map(member).collect(), uncertainty: None })
    };
    let spec = "target = 'wear'\ntask = 'regression'\nfeatures = { load = 'increasing' }".parse().unwrap();
    let loads = Batch::new([("load", Column::Numbers(&[0.0, 1.0, 2.0, 3.0]))]).unwrap();
    let (reference, _) = Reference::without_target(&spec, &loads, members).unwrap();
    let ensemble = Outside::new(&reference, members);
    let error = Report::new(&ensemble, &loads, None, &ReportOptions::default(), &Silent).unwrap().html().unwrap_err();
    assert!(error.to_string().contains("not monotone as declared"), "{error}");
}
