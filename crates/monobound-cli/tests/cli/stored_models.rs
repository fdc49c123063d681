//! A model file of each released format still opens, and still gives the answers that it gave when it was saved.
//!
//! The fixtures are simulated loan books, and are never regenerated.

use std::fs;
use std::path::Path;

use crate::support::{Scratch, column};

fn gives_its_stored_predictions(model: &str, expected: &str, threshold: f64) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1");
    let [model, rows, expected] =
        [model, "rows.csv", expected].map(|name| fs::read_to_string(folder.join(name)).unwrap());
    let scratch = Scratch::new();
    scratch.write("model.json", &model);
    let scored = scratch.expect(0, &format!("predict model.json - --threshold {threshold}"), &rows).out;
    for name in ["mean", "variance", "confident", "lower_exact", "upper_exact", "decision", "reason"] {
        assert_eq!(column(&scored, name), column(&expected, name), "{name}");
    }
    // Another search may settle on another of two witnesses that are tied to rounding.
    for name in ["lower", "upper"] {
        let bounds = |csv| column(csv, name).into_iter().map(|cell| cell.parse().unwrap_or(-1.0_f64));
        assert!(bounds(&scored).zip(bounds(&expected)).all(|(now, then)| (now - then).abs() < 1e-6), "{name}");
    }
}

#[test]
fn a_format_1_classifier_with_every_kind_of_feature_list_and_term() {
    gives_its_stored_predictions("model.json", "expected.csv", 0.3);
}

#[test]
fn a_format_1_regression() {
    gives_its_stored_predictions("regression.json", "regression.csv", 0.4);
}

#[test]
fn a_format_1_model_of_the_paper_recipe() {
    gives_its_stored_predictions("paper.json", "paper.csv", 0.3);
}
