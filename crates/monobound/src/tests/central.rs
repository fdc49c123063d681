//! The central model gives the mean, and the members only the doubt.

use serde_json::json;

use crate::ensemble::Mean;
use crate::model::forest::{Forest, Tree};
use crate::review::Aims;
use crate::simulate::LoanBook;
use crate::tests::support::{Case, Table, forged, means};
use crate::train::Recipe;
use crate::{FitOptions, Model, Policy, PredictOptions, Silent};

fn fit(book: &LoanBook, recipe: Recipe) -> Model {
    let options = FitOptions { members: Some(20), recipe, ..FitOptions::default() };
    Model::fit(&LoanBook::spec(), &book.batch(), &options, &Silent).unwrap()
}

#[test]
fn only_the_default_recipe_has_one_and_a_file_keeps_that() {
    let book = LoanBook::simulate(500, 0);
    for (recipe, mean) in [(Recipe::Bootstrap, Mean::Central), (Recipe::Paper, Mean::Average)] {
        assert_eq!(Model::from_json(&fit(&book, recipe).to_json()).unwrap().mean(), mean);
    }
}

#[test]
fn moving_it_moves_the_mean_alone_and_the_interval_stretches_to_hold_that() {
    let book = LoanBook::simulate(2000, 0);
    let (model, batch) = (fit(&book, Recipe::Bootstrap), book.batch());
    let raised = forged(&model.to_json(), |file| {
        let intercept = &mut file["terms"][0]["central"][0];
        *intercept = json!(intercept.as_f64().unwrap() + 3.0);
    });
    let raised = Model::from_json(&raised).unwrap();
    let [before, after] =
        [&model, &raised].map(|model| model.predict(&batch, &PredictOptions::default(), &Silent).unwrap());
    let odds = |mean: f64| mean / (1.0 - mean);
    for (before, after) in before.iter().zip(after.iter()) {
        assert!((odds(after.score.mean) / odds(before.score.mean) / 3_f64.exp() - 1.0).abs() < 1e-9);
        assert_eq!((after.score.variance, after.doubt), (before.score.variance, before.doubt));
        if after.is_confident() {
            assert_eq!(after.own_interval, [before.own_interval[0], before.own_interval[1].max(after.score.mean)]);
        }
    }
}

#[test]
fn the_means_alone_are_those_of_full_scoring_to_the_bit_in_a_batch_of_any_size() {
    for seed in 0..30 {
        let mut case = if seed % 2 == 0 { Case::new(seed, 4, 20) } else { Case::multiplicative(seed, 3, 20) };
        let table = Table::of_rows(&(0..330).map(|_| case.row()).collect::<Vec<_>>());
        let (batch, full) = (table.batch(), means(&case.model, &table.batch()));
        for rows in [0..330, 7..8, 20..25, 100..100] {
            assert_eq!(
                crate::means(&case.model, &batch.slice(rows.clone()), &Silent).unwrap(),
                full[rows],
                "{}",
                case.text
            );
        }
    }
}

#[test]
fn a_promise_made_for_a_champion_is_not_claimed_for_our_own_fit() {
    let (model, recent) = (fit(&LoanBook::simulate(2000, 0), Recipe::Bootstrap), LoanBook::simulate(2000, 1));
    let model = model.with_trees(None, Some(Forest::new(-2.5, Vec::new(), vec![Tree::Leaf(0.0)]))).unwrap();
    let aims = Aims { promise: Some(0.3), ..Aims::default() };
    let (model, _) = model.tuned(&recent.batch(), &PredictOptions::default(), aims, &Silent).unwrap();
    let mut policy = Policy::of(&model);
    assert!(policy.promised.take().is_some());
    assert_eq!(Policy::of(&model.own_fit().unwrap()), policy);
}
