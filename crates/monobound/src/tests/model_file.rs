//! The model file: what opens, and what is refused.

use serde_json::{Value as Json, json};

use crate::simulate::LoanBook;
use crate::tests::support::{Case, Table, forged, means};
use crate::{Error, FitOptions, Model, Silent};

fn file() -> String {
    let options = FitOptions { members: Some(3), ..FitOptions::default() };
    Model::fit(&LoanBook::spec(), &LoanBook::simulate(3000, 0).batch(), &options, &Silent).unwrap().to_json()
}

#[track_caller]
fn assert_refused(text: &str, reason: &str) {
    match Model::from_json(text) {
        Err(Error::ModelFile(message)) => assert!(message.contains(reason), "{message}"),
        other => panic!("expected {reason:?}, got {:?}", other.map(|_| "a model")),
    }
}

#[test]
fn a_saved_model_opens_with_the_same_predictions_to_the_bit() {
    for seed in 0..25 {
        let mut case = Case::new(seed, 3, 6);
        let opened = Model::from_json(&case.model.to_json()).unwrap();
        let table = Table::of_rows(&(0..50).map(|_| case.row()).collect::<Vec<_>>());
        assert_eq!(means(&opened, &table.batch()), means(&case.model, &table.batch()));
        assert_eq!(opened.fingerprint(), case.model.fingerprint());
    }
}

#[test]
fn indentation_and_line_endings_are_not_edits() {
    let text = file();
    let pretty = serde_json::to_string_pretty(&serde_json::from_str::<Json>(&text).unwrap()).unwrap();
    assert_eq!(Model::from_json(&pretty.replace('\n', "\r\n")).unwrap().to_json(), text);
}

#[test]
fn a_file_opens_from_disk_with_or_without_a_byte_order_mark() {
    let (text, saved) = (file(), tempfile::NamedTempFile::new().unwrap());
    Model::from_json(&text).unwrap().save(saved.path()).unwrap();
    let marked = format!("\u{feff}{text}");
    let utf16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [std::fs::read(saved.path()).unwrap(), marked.into_bytes(), utf16] {
        std::fs::write(saved.path(), bytes).unwrap();
        assert_eq!(Model::load(saved.path()).unwrap().to_json(), text);
    }
}

#[test]
fn a_truncated_edited_or_newer_file_is_refused() {
    let text = file();
    assert_refused(&text[..text.len() / 2], "cut short");
    assert_refused("target = 'y'", "not a model file");
    assert_refused("{}", "not a model file");
    assert_refused(&text.replace("\"seed\": 0", "\"seed\": 1"), "edited");
    assert_refused(&text.replacen("\"central\":[", "\"central\":[0.5,", 1), "edited");
    assert_refused(&text.replacen("\"table\":[", "\"table\":[[0.5,0.5,0.5],", 1), "edited");
    assert_refused(&text.replace("\"format\": 3", "\"format\": 4"), "upgrade");
}

#[test]
fn a_forged_file_never_gives_a_model_that_is_not_monotone() {
    let text = file();
    assert!(Model::from_json(&forged(&text, |file| file["seed"] = json!(1))).is_ok());
    // Term 1 is the curve of late_90, and term 2 that of late_90 + late_30.
    let edits = [
        ("/terms/1/table/1/2", json!(-50), "not monotone"),
        ("/terms/1/central/1", json!(-50.0), "not monotone"),
        ("/terms/1/central/1", json!(1e7), "too large"),
        ("/terms/1/central", json!([0.0]), "does not fit"),
        ("/terms/2/axes/0/coordinate/sum/features", json!([1]), "not monotone"),
        ("/terms/3/axes/0/coordinate/blend/weights", json!([1, 2]), "not monotone"),
        ("/terms/3/axes/0/coordinate/blend/weights", json!([2]), "not monotone"),
        ("/terms/3/axes/0/coordinate/blend/features", json!([1, 0]), "not monotone"),
        ("/spec/features/age/shape", json!("increasing"), "not monotone"),
        ("/spec/strong", json!([["late_30", "late_90"]]), "not monotone"),
        ("/terms/1/axes/0/knots/0", json!(1e9), "out of order"),
        ("/terms/1/table", json!([[0, 0, 0]]), "does not fit"),
        ("/members", json!(4), "one value for each member"),
        ("/link", json!({"linear": {"offset": 0, "scale": -1}}), "link"),
    ];
    assert_refused(
        &forged(&text, |file| _ = file["terms"][1].as_object_mut().unwrap().shift_remove("central")),
        "does not fit",
    );
    for (pointer, value, reason) in edits {
        assert_refused(&forged(&text, |file| *file.pointer_mut(pointer).expect(pointer) = value), reason);
    }
}
