//! A model file of each released format still opens, and still gives the answers that it gave when it was saved.
//!
//! The fixtures are simulated loan books, and are never regenerated.

use std::fs;
use std::path::Path;

use monobound::Model;
use serde_json::Value as Json;

use crate::support::{Scratch, column};

/// Checks the file itself, and a copy that this release saves. Every stored column is compared but the reason codes,
/// which have since lost the minor effects that may be noise. Of those, only the chief reason of a decline is.
fn gives_its_stored_predictions(format: u32, [model, expected]: [&str; 2], options: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/format-{format}"));
    let [text, rows, expected] =
        [model, "rows.csv", expected].map(|name| fs::read_to_string(folder.join(name)).unwrap());
    let stored: Json = serde_json::from_str(&text).unwrap();
    let scratch = Scratch::new();
    for text in [Model::from_json(&text).unwrap().to_json(), text] {
        scratch.write("model.json", &text);
        let about: Json = serde_json::from_str(&scratch.run("inspect model.json --json").out).unwrap();
        assert_eq!(about["fingerprint"], stored["fingerprint"]);
        assert!(stored.get("policy_fingerprint").is_none_or(|named| *named == about["policy_fingerprint"]));

        let scored = scratch.expect(0, &format!("predict model.json - {options}"), &rows).out;
        for name in expected.lines().next().unwrap().split(',') {
            if ["lower", "upper"].contains(&name) {
                // Another search may settle on another of two witnesses that are tied to rounding.
                let bounds = |csv| column(csv, name).into_iter().map(|cell| cell.parse().unwrap_or(-1.0_f64));
                assert!(bounds(&scored).zip(bounds(&expected)).all(|(now, then)| (now - then).abs() < 1e-6), "{name}");
            } else if name == "reason_1" {
                let of_declines = |csv| {
                    let rows = column(csv, "decision").into_iter().zip(column(csv, name));
                    Vec::from_iter(rows.filter(|&(decision, _)| decision == "above"))
                };
                assert_eq!(of_declines(&scored), of_declines(&expected));
            } else if !name.starts_with("reason_") {
                assert_eq!(column(&scored, name), column(&expected, name), "{name}");
            }
        }
    }
}

#[test]
fn a_format_1_classifier_with_every_kind_of_feature_list_and_term() {
    gives_its_stored_predictions(1, ["model.json", "expected.csv"], "--threshold 0.3");
}

#[test]
fn a_format_1_regression() {
    gives_its_stored_predictions(1, ["regression.json", "regression.csv"], "--threshold 0.4");
}

#[test]
fn a_format_1_model_of_the_paper_recipe() {
    gives_its_stored_predictions(1, ["paper.json", "paper.csv"], "--threshold 0.3");
}

#[test]
fn a_format_2_classifier_with_pairs() {
    gives_its_stored_predictions(2, ["pairs.json", "pairs.csv"], "--threshold 0.3 --witness --reasons 3");
}

#[test]
fn a_format_2_model_with_a_log_link() {
    let options = "--threshold 0.6 --measure logit-variance --witness --reasons 3";
    gives_its_stored_predictions(2, ["log-link.json", "log-link.csv"], options);
}

#[test]
fn a_format_2_regression_with_a_policy_of_its_own() {
    gives_its_stored_predictions(2, ["policy.json", "policy.csv"], "--witness --reasons 3");
}
