//! Families, exposure, counts, groups, base rates and wild values, through a whole fit.

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand_distr::{Gamma, Poisson};

use crate::encode::Target;
use crate::ensemble::Ensemble;
use crate::order::Side;
use crate::tests::frame::{Frame, event, normal};
use crate::train::{Recipe, Warning};
use crate::{Family, FitOptions, Model, PredictOptions, Result, Silent, Spec, starter};

const LOG_FAMILIES: [&str; 3] = ["poisson", "gamma", "tweedie"];
const NAMES: [&str; 3] = ["x", "y", "n"];

fn spec(keys: &str) -> String {
    format!("target = 'y'\n{keys}\nfeatures = {{ x = 'increasing' }}")
}

fn regression(family: &str, keys: &str) -> String {
    spec(&format!("task = 'regression'\nfamily = '{family}'\n{keys}"))
}

fn try_fit(frame: &Frame, spec: &str) -> Result<Model> {
    Model::fit(&spec.parse()?, &frame.batch(), &FitOptions::default(), &Silent)
}

fn fit(frame: &Frame, spec: &str) -> Model {
    try_fit(frame, spec).unwrap()
}

/// The lower end, the mean and the upper end at this x.
fn interval(model: &Model, x: f64) -> [f64; 3] {
    let frame = Frame::default().numbers("x", [x]);
    let predictions = model.predict(&frame.batch(), &PredictOptions::default(), &Silent).unwrap();
    let row = predictions.row(0);
    [row.bound(Side::Lower).unwrap_or(f64::MIN), row.score.mean, row.bound(Side::Upper).unwrap_or(f64::MAX)]
}

/// The interval's width on the scale of the link, averaged over the middle of a standard normal x.
fn width(model: &Model) -> f64 {
    let ends = [-1.0, 0.0, 1.0].map(|x| interval(model, x).map(|end| model.spec().family().link(end)));
    ends.iter().map(|[lower, _, upper]| upper - lower).sum::<f64>() / 3.0
}

#[track_caller]
fn assert_ratio(first: f64, second: f64, within: f64) {
    assert!((first / second).ln().abs() < within, "{first} against {second}");
}

/// An outcome with this mean for each unit of exposure, as a total.
fn total(random: &mut ChaCha8Rng, family: &str, mean: f64, exposure: f64) -> f64 {
    let amount = |random: &mut ChaCha8Rng, shape, scale| Gamma::new(shape, scale).map_or(0.0, |law| random.sample(law));
    match family {
        "poisson" => random.sample(Poisson::new(mean * exposure).unwrap()),
        "gamma" => amount(random, exposure, mean),
        _ => {
            let claims = random.sample(Poisson::new(mean.sqrt() * exposure).unwrap());
            amount(random, claims, mean.sqrt())
        }
    }
}

fn claims(family: &str, slope: f64) -> Frame {
    Frame::simulate(NAMES, 8000, 0, |random| {
        let (x, exposure) = (normal(random), random.random_range(0.5..4.0));
        [x, total(random, family, (slope * x - 1.0).exp(), exposure), exposure]
    })
}

fn loans(rows: usize, seed: u64) -> Vec<[f64; 3]> {
    let mut random = crate::tests::support::random(seed);
    let loan = |row: usize| {
        let x = normal(&mut random);
        [x, event(&mut random, x - 2.0), row as f64]
    };
    (0..rows).map(loan).collect()
}

#[test]
fn each_family_finds_the_rate_for_one_unit_of_exposure_and_keeps_it_in_a_file() {
    for family in LOG_FAMILIES {
        let frame = claims(family, 0.8);
        let model = fit(&frame, &regression(family, "exposure = 'n'"));
        for x in [-1.0, 0.0, 1.5] {
            let [lower, mean, upper] = interval(&model, x);
            assert_ratio(mean, (0.8 * x - 1.0).exp(), 0.1);
            assert!(lower < mean && mean < upper && upper < 1.3 * lower, "{family}: {lower} to {upper}");
        }
        let opened = Model::from_json(&model.to_json()).unwrap();
        assert_eq!((opened.spec().family().name(), interval(&opened, 0.3)), (family, interval(&model, 0.3)));
        assert_eq!(model.warnings(&frame.batch(), &Silent).unwrap(), []);
    }
}

#[test]
fn overdispersion_widens_an_interval_as_its_square_root() {
    // Events that come nine at a time have nine times the variance.
    let widths = [1.0, 9.0].map(|size| {
        let frame = Frame::simulate(NAMES, 8000, 1, |random| {
            let x = normal(random);
            [x, size * total(random, "poisson", (0.5 * x + 1.0).exp() / size, 1.0), 1.0]
        });
        width(&fit(&frame, &regression("poisson", "")))
    });
    assert_ratio(widths[1], 3.0 * widths[0], 0.4);
}

#[test]
fn a_reversed_direction_under_a_log_link_is_reported_as_a_percentage() {
    for family in LOG_FAMILIES {
        let frame = claims(family, -0.3);
        let found = fit(&frame, &regression(family, "exposure = 'n'")).contradictions(&frame.batch(), &Silent).unwrap();
        let [from, to] = found[0].between.each_ref().map(|end| end.parse::<f64>().unwrap());
        // One Newton step gives only a rough size.
        assert_ratio(found[0].change, -0.3 * (to - from), 0.7);
        assert!(
            found[0].to_string().contains("the expected y falls by about") && found[0].to_string().contains("% (z")
        );
    }
}

#[test]
fn a_counted_table_gives_the_model_of_the_expanded_one() {
    let mut expanded = loans(30_000, 0);
    expanded.iter_mut().for_each(|row| *row = [(2.0 * row[0]).round() / 2.0, row[1], 1.0]);
    expanded.sort_by(|a, b| a.partial_cmp(b).unwrap());
    let counted = Vec::from_iter(expanded.chunk_by(|a, b| a == b).map(|run| [run[0][0], run[0][1], run.len() as f64]));
    let expanded = fit(&Frame::of_rows(NAMES, &expanded), &spec(""));
    let counted = fit(&Frame::of_rows(NAMES, &counted), &spec("count = 'n'"));
    for x in [-1.0, 0.0, 2.0] {
        // Under a standard error.
        let [lower, mean, upper] = interval(&expanded, x);
        assert_ratio(interval(&counted, x)[1], mean, (upper / lower).ln() / 4.0);
    }
    assert_ratio(width(&counted), width(&expanded), 0.25);
    assert_ratio(counted.policy().unwrap().epsilon, expanded.policy().unwrap().epsilon, 0.8);
}

#[test]
fn groups_and_copies_give_the_intervals_of_their_units() {
    let once = loans(2000, 0);
    let repeated = |drift: f64| {
        let months = once.iter().flat_map(|&[x, y, n]| (0..9).map(move |month| [x + drift * f64::from(month), y, n]));
        Frame::of_rows(NAMES, &months.collect::<Vec<_>>())
    };
    let expected = width(&fit(&Frame::of_rows(NAMES, &once), &spec("")));
    assert_ratio(width(&fit(&repeated(1e-4), &spec("group = 'n'"))), expected, 0.3);
    let copied = fit(&repeated(0.0), &spec(""));
    assert_ratio(width(&copied), expected, 0.3);
    assert_eq!(copied.warnings(&repeated(0.0).batch(), &Silent).unwrap(), [Warning::Copies { rows: 16_000 }]);
}

#[test]
fn a_base_rate_calibrates_rows_sampled_by_outcome() {
    let sampled = |all: &[[f64; 3]]| {
        let kept = all.iter().copied().filter(|[_, y, n]| *y == 1.0 || n % 5.0 == 0.0);
        Frame::of_rows(NAMES, &kept.collect::<Vec<_>>())
    };
    let (all, later) = (loans(40_000, 0), loans(20_000, 1));
    let rate = all.iter().map(|row| row[1]).sum::<f64>() / 40_000.0;
    let model = fit(&sampled(&all), &spec(&format!("base_rate = {rate}")));
    let predicted = Frame::of_rows(NAMES, &later).means(&model);
    for range in [-9.0..0.0, 0.0..1.0, 1.0..9.0] {
        let band = || later.iter().zip(&predicted).filter(|(row, _)| range.contains(&row[0]));
        let truth = band().map(|(row, _)| Family::Bernoulli.inverse(row[0] - 2.0)).sum();
        assert_ratio(band().map(|(_, mean)| mean).sum(), truth, 0.1);
    }
    assert_ratio(width(&model), width(&fit(&sampled(&all), &spec(""))), 0.01);
    assert_eq!(model.warnings(&sampled(&all).batch(), &Silent).unwrap(), []);
    for (frame, is_sampled) in [(sampled(&later), true), (Frame::of_rows(NAMES, &later), false)] {
        let mut target = Target::for_review(model.spec(), &frame.batch(), model.labels()).unwrap();
        assert_eq!(target.looks_sampled(model.target_mean()), is_sampled);
        if is_sampled {
            target.weight_to_population(model.target_mean()).unwrap();
        }
        assert_ratio(target.moments().0, rate, 0.06);
    }
}

#[test]
fn a_wild_target_is_named_and_leaves_the_truth_in_the_interval() {
    for wild in [99_999.0, -400.0] {
        let mut rows = loans(3000, 0);
        let mut random = crate::tests::support::random(1);
        rows.iter_mut().for_each(|row| row[1] = 10.0 + row[0] + normal(&mut random));
        rows[41][1] = wild;
        let frame = Frame::of_rows(NAMES, &rows);
        let model = fit(&frame, &regression("normal", ""));
        let held = (-15..=15).map(|step| f64::from(step) / 10.0).filter(|&x| {
            let [lower, _, upper] = interval(&model, x);
            (lower..upper).contains(&(10.0 + x))
        });
        assert!(held.count() >= 26);
        let warning = model.warnings(&frame.batch(), &Silent).unwrap()[0].to_string();
        assert!(warning.starts_with("\"y\" is ") && warning.contains(" in row 42,"), "{warning}");
    }
}

#[test]
fn negative_predictions_of_a_target_that_is_never_negative_are_named() {
    let frame = Frame::simulate(["x", "z", "y"], 3000, 0, |random| {
        let (x, z) = (normal(random), normal(random));
        [x, z, total(random, "poisson", (x + z - 2.0).exp(), 1.0)]
    });
    let model = fit(&frame, "target = 'y'\ntask = 'regression'\nfeatures = { x = 'increasing', z = 'increasing' }");
    let warnings = model.warnings(&frame.batch(), &Silent).unwrap();
    let negative = frame.means(&model).iter().filter(|&&mean| mean < 0.0).count();
    assert!(warnings.contains(&Warning::NegativePredictions {
        target: "y".into(),
        rows: negative,
        family: Family::Poisson
    }));
}

#[test]
fn keys_and_values_that_make_no_sense_are_refused_by_name() {
    let frame = |y: f64, n: f64| Frame::of_rows(NAMES, &[[0.0, 1.0, 1.0], [1.0, y, n], [2.0, 2.0, 1.0]]);
    for (y, n, spec, cause) in [
        (1.0, 1.0, spec("family = 'poisson'"), "`family` applies to regression"),
        (1.0, 1.0, spec("base_rate = 5"), "between 0 and 1"),
        (1.0, 1.0, spec("count = 'n'\nweight = 'n'"), "would count twice"),
        (1.0, 1.0, spec("group = 'y'"), "`group` names the target"),
        (1.0, 1.0, regression("normal", "exposure = 'n'"), "`exposure` needs"),
        (1.0, 1.0, regression("normal", "base_rate = 0.1"), "does not apply to regression"),
        (1.0, 1.0, regression("gamma", "power = 1.5"), "`power` needs"),
        (1.0, 1.0, regression("tweedie", "power = 2"), "between 1 and 2"),
        (1.0, 1.0, regression("normal", "group = 'absent'"), "\"absent\": is not in the data"),
        (1.0, 1.0, regression("normal", "group = 'n'"), "one group"),
        (-1.0, 1.0, regression("poisson", ""), "row 2, column \"y\": the target is -1, but the poisson family"),
        (0.0, 1.0, regression("gamma", ""), "positive amounts only"),
        (3.0, 0.0, regression("poisson", "exposure = 'n'"), "the exposure is 0"),
        (1.0, -1.0, regression("poisson", "exposure = 'n'"), "the exposure is negative"),
        (1.0, 0.5, regression("normal", "count = 'n'"), "a whole number"),
        (1.0, f64::NAN, regression("normal", "group = 'n'"), "the group is missing"),
    ] {
        let error = try_fit(&frame(y, n), &spec).unwrap_err().to_string();
        assert!(error.contains(cause), "{spec}: {error}");
    }
    // A policy without claims has no severity, and is left out.
    assert_eq!(fit(&frame(0.0, 0.0), &regression("gamma", "exposure = 'n'")).training().rows, 2);
    let options = FitOptions { recipe: Recipe::Paper, ..FitOptions::default() };
    let error = Model::fit(&regression("gamma", "").parse().unwrap(), &frame(1.0, 1.0).batch(), &options, &Silent);
    assert!(error.unwrap_err().to_string().contains("the paper recipe has no gamma family"));
}

#[test]
fn a_starter_spec_suggests_a_family_an_exposure_and_a_group() {
    let draft = |frame: &Frame| starter::draft(&frame.columns(), "y").unwrap().parse::<Spec>().unwrap();
    for family in LOG_FAMILIES {
        let mut frame = claims(family, 0.8);
        frame.0[2].0 = "Exposure".into();
        let spec = draft(&frame);
        assert_eq!((spec.family().name(), spec.declared().exposure.as_deref()), (family, Some("Exposure")));
        assert_eq!(spec.features().len(), 1);
    }
    let heights = Frame::simulate(["x", "y"], 900, 0, |random| [normal(random), 170.0 + 9.0 * normal(random)]);
    assert_eq!(draft(&heights).family(), Family::Normal);
    let group =
        |name: &str, each: u32| draft(&heights.clone().numbers(name, (0..900).map(|row| f64::from(row / each))));
    assert_eq!(group("customer_id", 6).declared().group.as_deref(), Some("customer_id"));
    assert_eq!(group("customer_id", 6).features().len(), 1);
    for (name, each) in [("customer_id", 1), ("branch_id", 100), ("age", 6)] {
        assert_eq!(group(name, each).declared().group, None);
    }
}
