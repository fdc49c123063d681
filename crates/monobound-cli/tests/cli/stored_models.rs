//! A model file of each released format still opens, and still gives the answers that it gave when it was saved.

use crate::support::{Scratch, column};

/// The fixture is a simulated loan book with every kind of feature, list and term, and is never regenerated.
#[test]
fn format_1_gives_its_stored_predictions() {
    let scratch = Scratch::new();
    scratch.write("model.json", include_str!("../fixtures/format-1/model.json"));
    let rows = include_str!("../fixtures/format-1/rows.csv");
    let scored = scratch.expect(0, "predict model.json - --threshold 0.3", rows).out;
    let expected = include_str!("../fixtures/format-1/expected.csv");
    for name in ["mean", "variance", "confident", "lower_exact", "upper_exact", "decision"] {
        assert_eq!(column(&scored, name), column(expected, name), "{name}");
    }
    // Another search may settle on another of two witnesses that are tied to rounding.
    for name in ["lower", "upper"] {
        let bounds = |csv| column(csv, name).into_iter().map(|cell| cell.parse().unwrap_or(-1.0_f64));
        assert!(bounds(&scored).zip(bounds(expected)).all(|(now, then)| (now - then).abs() < 1e-6), "{name}");
    }
}
