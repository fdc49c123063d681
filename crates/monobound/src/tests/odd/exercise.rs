//! Everything that can be done with a model, and the promises that must hold whatever it was made from.

use rand::RngExt;
use rand::rngs::ChaCha8Rng;

use super::draw::pick;
use crate::data::{NO_LABEL, Series};
use crate::encode::{Rows, Value};
use crate::ensemble::{Ensemble, Measure};
use crate::lanes::Lanes;
use crate::order::{Pairs, Side, reaches};
use crate::predict::{ColumnOptions, Summary};
use crate::search::{Method, SearchOptions};
use crate::spec::Relation;
use crate::tests::frame::Frame;
use crate::{Error, Model, PredictOptions, Silent};

/// Where a model came from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    /// A fit to the table, which it must therefore be able to read.
    Fitted,
    /// An edited file, which may name other columns or labels than the table's.
    Edited,
}

#[track_caller]
fn expect_refusal(refusal: &Error, origin: Origin, reasons: &[&str]) {
    let has_reason = reasons.iter().any(|reason| refusal.to_string().contains(reason));
    assert!(origin == Origin::Edited && matches!(refusal, Error::Data { .. }) && has_reason, "{origin:?}: {refusal}");
}

pub(crate) fn exercise(model: &Model, origin: Origin, frame: &Frame, random: &mut ChaCha8Rng) {
    assert!(model.overview().to_string().contains("members"));
    let source = match model.encoder().read(&frame.batch()) {
        Ok(source) => source,
        Err(refusal) => return expect_refusal(&refusal, origin, &["is not in the data", "is not a number", "`order`"]),
    };
    let warnings = model.contradictions(&frame.batch(), &Silent).unwrap_or_else(|refusal| {
        expect_refusal(&refusal, origin, &["is not in the data", "known label", "weight", "the target"]);
        Vec::new()
    });
    for warning in warnings {
        assert!(warning.change.is_finite() && warning.z > 2.0, "{warning}");
    }
    no_move_down_raises_a_member(model, &source.encode(), random);
    witnesses_are_sound(model, frame, random);
}

/// How far rounding may take a member's sum.
fn rounding(model: &Model) -> f32 {
    let cells = model.terms().iter().flat_map(|term| Lanes::unpack(&term.table, usize::MAX));
    1e-5 * cells.fold(1.0, |largest, cell| cell.abs().max(largest))
}

fn no_move_down_raises_a_member(model: &Model, rows: &Rows, random: &mut ChaCha8Rng) {
    let (spec, mut pairs) = (model.spec(), Rows::new(model.spec().features().len()));
    for group in spec.groups().iter().cycle().take(60) {
        let mut row = rows.row(random.random_range(0..rows.len())).to_vec();
        let at = pick(random, group.features());
        let feature = &spec.features()[at];
        let mut height = || match random.random_range(0..3) {
            0 => rows.row(random.random_range(0..rows.len()))[at].height(),
            1 => feature.height(f64::from(random.random_range(-10..60)) / 10.0),
            _ => feature.height(pick(random, &[-1e100, -1e-300, 0.0, 1.0, 3.0, 1e55, 1e100])),
        };
        let (first, second) = (height(), height());
        row[at] = Value::from_height(first.max(second));
        let mut moved = row.clone();
        match group.pairs().filter(|(more, _)| *more == at).last().filter(|_| random.random()) {
            None => moved[at] = Value::from_height(first.min(second)),
            Some((_, less)) if group.relation() == Relation::Weak => moved.swap(at, less),
            Some((_, less)) => {
                // Quarters add up exactly.
                for &at in group.features() {
                    row[at] = Value::from_height(feature.height(f64::from(random.random_range(-4..24)) / 4.0));
                }
                moved.clone_from(&row);
                let shifted = |at: usize, by: f64| Value::from_height(row[at].height() + by);
                (moved[at], moved[less]) = (shifted(at, -0.25), shifted(less, 0.25));
            }
        }
        let is_valid = |at: usize| row[at] == moved[at] || feature.number(moved[at].height()) <= feature.cap;
        if (0..row.len()).all(is_valid) && reaches(spec, &row, &moved, Side::Lower, Pairs::Declared) {
            pairs.push(&row);
            pairs.push(&moved);
        }
    }
    let sums = model.member_sums(0..model.terms().len(), &pairs);
    let rounding = rounding(model);
    let width = model.members().div_ceil(16);
    for (pair, sums) in sums.chunks(2 * width).enumerate() {
        let [before, after] = [0, width].map(|start| Lanes::unpack(&sums[start..], model.members()));
        let holds = before.zip(after).all(|(before, after)| after <= before + rounding);
        assert!(holds, "{:?} to {:?} rises under {:?}", pairs.row(2 * pair), pairs.row(2 * pair + 1), spec.declared());
    }
}

fn witnesses_are_sound(model: &Model, frame: &Frame, random: &mut ChaCha8Rng) {
    let search = SearchOptions {
        epsilon: pick(random, &[None, None, Some(0.02), Some(1e300), Some(1e-300)]),
        method: pick(random, Method::ALL),
        pairs: pick(random, Pairs::ALL),
        budget: pick(random, &[1, 40, 500]),
        ..SearchOptions::default()
    };
    let options = PredictOptions {
        thresholds: Some(0.5.into()),
        decide_only: random.random_bool(0.2),
        search,
        ..Default::default()
    };
    let batch = frame.batch();
    let predictions = model.predict(&batch.slice(0..batch.rows().min(8)), &options, &Silent).unwrap();
    let mut summary = Summary::default();
    summary.add(&predictions);
    assert!(summary.to_string().starts_with(&format!("{} row", predictions.iter().count())), "{summary}");
    for (name, series) in predictions.columns(ColumnOptions { witness: true, stats: true }) {
        if let Series::Text { codes, labels } = series {
            assert!(codes.iter().all(|&code| code == NO_LABEL || (code as usize) < labels.len()), "{name}");
        }
    }
    for (index, prediction) in predictions.iter().enumerate() {
        let row = predictions.source().encode_row(index);
        for &side in Side::ALL {
            let Some(witness) = prediction.search(side).and_then(|search| search.witness.as_ref()) else { continue };
            let mut scores = Vec::new();
            model.score(&Rows::one(&witness.values), Measure::Variance, &mut scores).unwrap();
            assert!(reaches(model.spec(), row.row(0), &witness.values, side, options.search.pairs));
            assert!(scores[0].mean == witness.mean && scores[0].variance < predictions.policy().epsilon);
            let sums = |point: &[Value]| model.member_sums(0..model.terms().len(), &Rows::one(point))[0].0[0];
            let excess = side.sign() as f32 * (sums(&witness.values) - sums(row.row(0)));
            assert!(excess <= rounding(model), "{witness:?} passes {row:?} under {:?}", model.spec().declared());
            assert_eq!(model.encoder().unsupported(&witness.values), None);
        }
    }
}
