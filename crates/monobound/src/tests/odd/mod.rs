//! No spec, table or model file makes the library panic or hang, or gives a model that is not monotone.
//!
//! Each case is drawn from its number. `ODD_CASES` multiplies how many are run.

mod draw;
mod exercise;
mod mutate;

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::{Error, FitOptions, Model, Silent, Spec};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use exercise::{Origin, exercise};

/// Runs the cases, each of which says whether it got as far as a model. Enough must, or the test shows nothing.
fn run(cases: u64, least_share: f64, case: impl Fn(&mut ChaCha8Rng) -> bool) {
    let cases = cases * std::env::var("ODD_CASES").map_or(1, |factor| factor.parse().unwrap());
    let outcome = |number| catch_unwind(AssertUnwindSafe(|| case(&mut ChaCha8Rng::seed_from_u64(number)))).ok();
    let outcomes: Vec<_> = (0..cases).map(outcome).collect();
    let failed: Vec<_> = (0..outcomes.len()).filter(|&number| outcomes[number].is_none()).collect();
    assert!(failed.is_empty(), "cases {failed:?} failed");
    let models = outcomes.iter().filter(|&&outcome| outcome == Some(true)).count();
    assert!(models as f64 >= least_share * cases as f64, "only {models} of {cases} cases gave a model");
}

fn fit(spec: &str, frame: &crate::tests::frame::Frame, random: &mut ChaCha8Rng) -> Option<Model> {
    let options = FitOptions { members: Some(random.random_range(2..6)), ..FitOptions::default() };
    match spec.parse::<Spec>().and_then(|spec| Model::fit(&spec, &frame.batch(), &options, &Silent)) {
        Ok(model) => Some(model),
        Err(error @ (Error::Spec(_) | Error::Data { .. })) => {
            assert!(!error.to_string().contains("the fit "), "{error}\n{spec}");
            None
        }
        Err(other) => panic!("{other}"),
    }
}

#[test]
fn any_spec_and_table_give_a_sound_model_or_a_refusal() {
    run(300, 0.4, |random| {
        let (spec, frame) = draw::problem(random);
        let Some(model) = fit(&spec, &frame, random) else { return false };
        assert_eq!(Model::from_json(&model.to_json()).unwrap().to_json(), model.to_json());
        assert!(frame.means(&model).iter().all(|mean| mean.is_finite()), "{spec}");
        exercise(&model, Origin::Fitted, &frame, random);
        true
    });
}

#[test]
fn any_table_gives_a_starter_spec_that_fits_or_a_refusal() {
    run(100, 0.4, |random| {
        let (_, frame) = draw::problem(random);
        let spec = match crate::starter::draft(&frame.columns(), "y") {
            Ok(spec) => spec,
            Err(Error::Data { .. }) => return false,
            Err(other) => panic!("{other}"),
        };
        frame.fit(&spec);
        true
    });
}

#[test]
fn a_garbled_spec_gives_a_sound_model_or_a_refusal() {
    run(600, 0.03, |random| {
        let (spec, frame) = draw::problem(random);
        let model = fit(&mutate::text(&spec, random), &frame, random);
        model.map(|model| exercise(&model, Origin::Fitted, &frame, random)).is_some()
    });
}

#[test]
fn an_edited_model_file_with_a_fresh_fingerprint_is_refused_or_still_monotone() {
    run(100, 0.4, |random| {
        let (spec, frame) = draw::problem(random);
        let Some(file) = fit(&spec, &frame, random).map(|model| model.to_json()) else { return false };
        let loads = |_: &u32| match Model::from_json(&mutate::model_file(&file, random)) {
            Ok(model) => {
                exercise(&model, Origin::Edited, &frame, random);
                true
            }
            Err(Error::ModelFile(_)) => false,
            Err(other) => panic!("{other}"),
        };
        (0..40).filter(loads).count() > 0
    });
}
