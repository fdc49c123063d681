//! Shapley values against their definition.

use proptest::prelude::*;
use rand::RngExt;

use crate::encode::{Decoded, Rows, Value};
use crate::ensemble::{Ensemble, Measure, Score};
use crate::review::{Attribution, Shapley, ShapleyOptions};
use crate::simulate::LoanBook;
use crate::tests::support::{Case, Table, product, random, seeded};
use crate::{FitOptions, Model, Silent};

fn score(model: &Model, point: &[Value]) -> Score {
    let mut scores = Vec::new();
    model.score(&Rows::one(point), Measure::Variance, &mut scores).unwrap();
    scores[0]
}

/// Each feature's gain in mean and variance as it joins, averaged over every order of all the features.
fn by_definition(model: &Model, baseline: &[Value], row: &[Value]) -> Vec<[f64; 2]> {
    let mut orders = product(&vec![(0..row.len()).collect(); row.len()]);
    orders.retain(|order| (0..row.len()).all(|feature| order.contains(&feature)));
    let mut gains = vec![[0.0; 2]; row.len()];
    for order in &orders {
        let mut point = baseline.to_vec();
        for &feature in order {
            let before = score(model, &point);
            point[feature] = row[feature];
            let after = score(model, &point);
            gains[feature][0] += (after.mean - before.mean) / orders.len() as f64;
            gains[feature][1] += (after.variance - before.variance) / orders.len() as f64;
        }
    }
    gains
}

#[track_caller]
fn assert_close(found: f64, expected: f64) {
    assert!((found - expected).abs() <= 1e-11 * (1.0 + expected.abs()), "{found} is not {expected}");
}

#[track_caller]
fn assert_sums_to_the_difference(model: &Model, shapley: &Shapley<'_>, row: &[Value], found: &Attribution<'_>) {
    let (own, baseline) = (score(model, row), score(model, shapley.baseline()));
    assert_eq!((found.baseline_mean, found.baseline_variance), (baseline.mean, baseline.variance));
    assert_close(found.features.iter().map(|part| part.mean).sum(), own.mean - baseline.mean);
    assert_close(found.features.iter().map(|part| part.variance).sum(), own.variance - baseline.variance);
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn exact_values_match_the_definition_and_sum_to_the_difference(seed: u64, monotone in 1..5_usize) {
        let mut case = Case::new(seed, monotone, 5);
        let table = Table::of_rows(&[case.row(), case.row(), case.row()]);
        // Some rows then equal the baseline in a feature, which must get nothing.
        let options = ShapleyOptions { baseline: vec![("x0".into(), "1".into())], ..ShapleyOptions::default() };
        let shapley = Shapley::new(&case.model, Measure::Variance, &options).unwrap();
        for row in &case.model.encoder().read(&table.batch()).unwrap().encode() {
            let found = shapley.attribute(row).unwrap();
            assert!(found.exact);
            for (part, [mean, variance]) in found.features.iter().zip(by_definition(&case.model, shapley.baseline(), row)) {
                assert_close(part.mean, mean);
                assert_close(part.variance, variance);
            }
            assert_sums_to_the_difference(&case.model, &shapley, row, &found);
        }
    }
}

#[test]
fn sampled_values_are_seeded_sum_to_the_difference_and_lie_within_their_stated_errors() {
    let mut random = random(0);
    let rows: Vec<Vec<f64>> = (0..1500).map(|_| (0..12).map(|_| random.random_range(-1.0..1.0)).collect()).collect();
    let outcomes = rows.iter().map(|row| f64::from(row.iter().sum::<f64>() > random.random_range(-2.0..4.0)));
    let features: String = (0..12).map(|at| format!("x{at} = 'increasing'\n")).collect();
    let model = Table::of_rows(&rows).with("y", outcomes).fit(&format!("target = 'y'\n[features]\n{features}"));
    let shapley = |points, seed| {
        Shapley::new(&model, Measure::Variance, &ShapleyOptions { points, seed, baseline: Vec::new() }).unwrap()
    };
    let (exact, sampler, other_seed) = (shapley(None, 0), shapley(Some(2048), 0), shapley(Some(2048), 1));
    let mut misses = Vec::new();
    // A training row may share a median with the baseline, and would then have fewer players.
    let fresh: Vec<Vec<f64>> = rows[..40].iter().map(|row| row.iter().map(|value| 0.99 * value).collect()).collect();
    for row in &model.encoder().read(&Table::of_rows(&fresh).batch()).unwrap().encode() {
        let (truth, found) = (exact.attribute(row).unwrap(), sampler.attribute(row).unwrap());
        assert!(truth.exact && !found.exact);
        assert_sums_to_the_difference(&model, &sampler, row, &found);
        assert_eq!(found.features[0].mean, sampler.attribute(row).unwrap().features[0].mean);
        assert_ne!(found.features[0].mean, other_seed.attribute(row).unwrap().features[0].mean);
        for (truth, part) in truth.features.iter().zip(&found.features) {
            misses.push((part.mean - truth.mean) / part.mean_error);
            misses.push((part.variance - truth.variance) / part.variance_error);
        }
    }
    // In units of an honest standard error, the misses have a standard deviation of one.
    let spread = (misses.iter().map(|miss| miss * miss).sum::<f64>() / misses.len() as f64).sqrt();
    assert!((0.85..1.2).contains(&spread), "{spread}");
}

#[test]
fn the_baseline_is_the_training_median_or_commonest_category_and_can_be_set() {
    let book = LoanBook::simulate(1000, 0);
    let fitted = Model::fit(&LoanBook::spec(), &book.batch(), &FitOptions::default(), &Silent).unwrap();
    let model = Model::from_json(&fitted.to_json()).unwrap();
    let source = model.encoder().read(&book.batch()).unwrap();
    let importance = |settings: &[(&str, &str)]| {
        let baseline = settings.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let shapley = Shapley::new(&model, Measure::Variance, &ShapleyOptions { baseline, ..Default::default() })?;
        let rows = source.encode().iter().map(|row| shapley.attribute(row)).collect::<crate::Result<Vec<_>>>()?;
        Ok::<_, crate::Error>((shapley.importance(&source, &Silent)?, rows))
    };

    let (default, rows) = importance(&[]).unwrap();
    let mut incomes: Vec<f64> =
        source.column(3).iter().map(|income| -income.height()).filter(|income| !income.is_nan()).collect();
    let Decoded::Number(income) = default.features[3].baseline else { panic!("income is a number") };
    incomes.sort_by(f64::total_cmp);
    assert!((incomes[incomes.len() * 46 / 100]..=incomes[incomes.len() * 54 / 100]).contains(&income), "{income}");
    let purposes: Vec<_> = source.encode().iter().map(|row| model.encoder().decode(5, row[5])).collect();
    let commonest = purposes.iter().max_by_key(|purpose| purposes.iter().filter(|other| other == purpose).count());
    assert_eq!(Some(&default.features[5].baseline), commonest);
    assert_close(default.features[0].mean, rows.iter().map(|row| row.features[0].mean.abs() / 1000.0).sum());

    let (set, _) = importance(&[("income", "NA"), ("purpose", "CAR")]).unwrap();
    assert_eq!([set.features[3].baseline, set.features[5].baseline], [Decoded::Missing, Decoded::Text("car")]);
    for (name, value, problem) in
        [("wage", "1", "no such"), ("age", "old", "not a number"), ("purpose", "yacht", "not seen")]
    {
        assert!(importance(&[(name, value)]).unwrap_err().to_string().contains(problem));
    }
}
