use std::collections::BTreeSet;
use std::ops::ControlFlow;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::Silent;
use crate::data::Column;
use crate::encode::{Rows, Value};
use crate::ensemble::Ensemble;
use crate::lanes::Lanes;
use crate::order::{Pairs, Side, reaches};
use crate::simulate::LoanBook;

/// Counts `a` to `d` from 0 to 4, where `d` has missing values and the code 9; uniform `x` and `z`; and a weight `w`
/// that is small when `z` is large.
struct Data(Vec<(&'static str, Vec<f64>)>);

impl Data {
    /// The target `y` is `truth` of (a, b, c, x, z) plus noise, and `event` says whether that passed 1.
    fn new(truth: impl Fn([f64; 5]) -> f64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let mut columns = ["a", "b", "c", "d", "x", "z", "w", "y", "event"].map(|name| (name, Vec::new()));
        for _ in 0..1500 {
            let [a, b, c] = [(); 3].map(|()| f64::from(random.random_range(0..5)));
            let d = [0.0, 1.0, 2.0, 3.0, 4.0, 9.0, f64::NAN][random.random_range(0..7)];
            let [x, z, noise] = [(); 3].map(|()| random.random_range(0.0..1.0));
            let y = truth([a, b, c, x, z]) + f64::from(d == 9.0) + noise - 0.5;
            let row = [a, b, c, d, x, z, if z > 0.5 { 1e-3 } else { 1.0 }, y, f64::from(y > 1.0)];
            columns.iter_mut().zip(row).for_each(|((_, column), value)| column.push(value));
        }
        Self(columns.into())
    }

    /// A truth that breaks every constraint that the tests declare.
    fn contrary() -> Self {
        Self::new(|[a, b, c, x, z]| 0.1 * a + 0.4 * b - 0.2 * (c - 2.0).abs() + (6.0 * x).sin() * z)
    }

    fn batch(&self) -> Batch<'_> {
        Batch::new(self.0.iter().map(|(name, values)| (*name, Column::Numbers(values)))).unwrap()
    }

    fn fit(&self, spec: &str) -> Result<(Model, History)> {
        fit(&spec.parse().unwrap(), &self.batch(), &options(3), &Silent)
    }

    fn rows(&self, model: &Model) -> Rows {
        model.encoder().read(&self.batch()).unwrap().encode()
    }
}

fn options(members: usize) -> FitOptions {
    FitOptions { members: Some(members), seed: 0, recipe: Recipe::Paper, champion: None }
}

fn sums(model: &Model, rows: &Rows) -> Vec<Lanes> {
    model.member_sums(0..model.terms().len(), rows)
}

fn means(model: &Model, batch: &Batch<'_>) -> Vec<f64> {
    let options = crate::PredictOptions { no_bounds: true, ..Default::default() };
    model.predict(batch, &options, &Silent).unwrap().iter().map(|row| row.score.mean).collect()
}

const REGRESSION: &str = "target = 'y'\ntask = 'regression'\n";

/// Between them these use every key of a spec.
const SPECS: [&str; 7] = [
    "strong = [['a', 'b', 'd']]\nspecial = [9]
     features = { a = 'increasing', b = 'increasing', d = 'increasing', c = 'categorical', x = 'increasing' }",
    "strong = [['x', 'z']]\nweight = 'w'\nfeatures = { x = 'decreasing', z = 'decreasing', b = 'free' }",
    "weak = [['a', 'c'], ['a', 'd'], ['b', 'c']]\nspecial = [9]
     features = { a = 'increasing', b = 'increasing', c = 'increasing', d = 'increasing' }",
    "weak = [['a', 'b'], ['c', 'b']]\nfeatures.a = { shape = 'increasing', within = [1, 3] }
     features.b = { shape = 'increasing', within = [1, 3] }\nfeatures.c = { shape = 'increasing', within = [1, 3] }",
    "weak = [['x', 'z']]\nfeatures.x = { shape = 'decreasing', bins = [0.2, 0.5, 0.7] }
     features.z = { shape = 'decreasing', bins = [0.2, 0.5, 0.7] }\nfeatures.b = { shape = 'increasing', cap = 3 }
     features.c = { shape = 'increasing', order = ['4', '3', '2', '1', '0'] }",
    "strong = [['a', 'b']]\ngroves = [['a', 'd', 'x']]
     features = { a = 'increasing', b = 'increasing', d = 'categorical', x = 'increasing' }",
    "weak = [['a', 'b']]\ngroves = [['b', 'z']]\nfeatures = { a = 'increasing', b = 'increasing', z = 'free' }",
];

#[test]
fn every_kind_of_spec_gives_monotone_tables_that_stay_close_to_the_networks() {
    let (data, mut random) = (Data::contrary(), ChaCha8Rng::seed_from_u64(0));
    for (spec, head) in SPECS.iter().zip(["target = 'event'\n", REGRESSION].iter().cycle()) {
        let (model, history) = data.fit(&format!("{head}{spec}")).unwrap();
        let rows = data.rows(&model);
        for (row, sums) in rows.iter().zip(sums(&model, &rows)) {
            for (member, sum) in history.members.iter().zip(sums.0) {
                let gap = member.penalised.sum(&history.networks, row) - f64::from(sum);
                assert!(gap.abs() < 0.02, "{spec}: a table is {gap} from its network at {row:?}");
            }
        }

        let (mut highs, mut lows) = (Rows::new(rows.row(0).len()), Rows::new(rows.row(0).len()));
        let features = model.spec().features().len();
        for row in rows.iter().cycle().take(20_000) {
            let (mut low, amount) = (row.to_vec(), random.random_range(0.0..2.0_f64).powi(3));
            let [first, second] = [(); 2].map(|()| random.random_range(0..features));
            let shifted = |feature: usize, by: f64| Value::from_height(row[feature].height() + by);
            match random.random_range(0..3) {
                0 => low.swap(first, second),
                1 => low[first] = shifted(first, -amount),
                _ => (low[first], low[second]) = (shifted(first, -amount), shifted(second, amount)),
            }
            if low != row && reaches(model.spec(), row, &low, Side::Lower, Pairs::Declared) {
                highs.push(row);
                lows.push(&low);
            }
        }
        assert!(lows.len() > 1000, "{spec}: only {} moves were tried", lows.len());
        for (high, low) in sums(&model, &highs).iter().zip(sums(&model, &lows)) {
            assert!(high.0.iter().zip(low.0).all(|(&high, low)| low <= high + 1e-5), "{spec}: {low:?} > {high:?}");
        }
    }
}

#[test]
fn the_penalties_remove_what_pretraining_learned_against_the_spec() {
    let (model, history) = Data::contrary()
        .fit(&format!("{REGRESSION}strong = [['a', 'b']]\nfeatures = {{ a = 'increasing', b = 'increasing' }}"))
        .unwrap();
    assert_eq!(model.training().recipe, Recipe::Paper);
    for member in &history.members {
        let at = |smooth: &Smooth, point: [f64; 2]| smooth.sum(&history.networks, &point.map(Value::from_height));
        assert!(at(&member.pretrained, [0.0, 3.0]) > at(&member.pretrained, [3.0, 0.0]) + 0.5);
        assert!(at(&member.penalised, [0.0, 3.0]) < at(&member.penalised, [3.0, 0.0]) + 0.01);
    }
}

#[test]
fn the_gradient_matches_differences_of_the_plain_loss() {
    let data = Data::contrary();
    for head in ["target = 'event'\n", REGRESSION] {
        let spec: Spec = format!("{head}weight = 'w'\n{}", SPECS[5]).parse().unwrap();
        let (encoder, sample) = Encoder::fit(&spec, &data.batch()).unwrap();
        let link = &Output::new(encoder.spec().family(), (0.0, 1.0), LANES, Recipe::Paper.mean());
        let plan = Plan::new(&encoder, &sample.rows).unwrap();
        let problem = Problem::new(&plan, sample.clone(), link).unwrap();
        let weights = Descent::new(&problem, 0, 0..2).weights;
        let loss = |weight: usize, by: f32| {
            let mut weights = weights.clone();
            weights[weight].0[1] += by;
            let smooth = Smooth::new(&plan, &weights, 1);
            let rows = sample.rows.iter().zip(sample.target.values.iter().zip(&sample.target.weights));
            let losses = rows.map(|(row, (target, weight))| {
                let sum = smooth.sum(&plan.networks, row);
                weight * if head == REGRESSION { (sum - target).powi(2) } else { sum.exp().ln_1p() - target * sum }
            });
            losses.sum::<f64>() / sample.target.weights.iter().sum::<f64>()
        };
        for (weight, slope) in problem.full_gradient(&weights).iter().enumerate() {
            let difference = (loss(weight, 0.01) - loss(weight, -0.01)) / 0.02;
            assert!((f64::from(slope.0[1]) - difference).abs() < 1e-4, "weight {weight}: {slope:?}, {difference}");
        }
    }
}

#[test]
fn cells_that_no_row_can_have_do_not_distort_the_others() {
    let spec = "target = 'event'\nstrong = [['a', 'b', 'c']]
                features = { a = 'increasing', b = 'increasing', c = 'increasing' }";
    let (encoder, sample) = Encoder::fit(&spec.parse().unwrap(), &Data::contrary().batch()).unwrap();
    let plan = Plan::new(&encoder, &sample.rows).unwrap();
    let axes = plan.networks[0].axes();
    let sums = |cell| [0, 1, 2].map(|axis| axes[axis].knots[constraints::position(&axes, cell, axis)] as i32);
    let possible: BTreeSet<_> =
        (0..125).map(|at| [at / 25, at / 5 % 5, at % 5]).map(|[a, b, c]| [a, a + b, a + b + c]).collect();
    let value = |cell| match sums(cell) {
        sums if possible.contains(&sums) => sums.iter().sum::<i32>() as f32,
        _ => [100.0, -100.0][cell % 2],
    };
    let mut cells: Vec<_> = (0..5 * 9 * 13).map(|cell| Lanes([value(cell); LANES])).collect();
    assert_eq!(Tables::new(&encoder, &plan).project(encoder.spec(), &mut cells), [0.0; LANES]);
    for (cell, projected) in cells.iter().enumerate() {
        assert!((0.0..=24.0).contains(&projected.0[0]));
        assert!(!possible.contains(&sums(cell)) || projected.0[0] == value(cell));
    }
}

#[test]
fn it_learns_the_true_risk_of_a_loan_book() {
    let (book, fresh) = (LoanBook::simulate(20_000, 0), LoanBook::simulate(2000, 1));
    let options = FitOptions { recipe: Recipe::Paper, ..FitOptions::default() };
    let model = Model::fit(&LoanBook::spec(), &book.batch(), &options, &Silent).unwrap();
    assert_eq!(model.members(), 10);
    let errors = means(&model, &fresh.batch()).into_iter().zip(&fresh.truth).map(|(mean, truth)| (mean - truth).abs());
    let error = errors.sum::<f64>() / 2000.0;
    assert!(error < 0.015, "{error}");
}

#[test]
fn weights_and_groves_change_what_is_learned() {
    let predict = |data: &Data, keys: &str| {
        let (model, _) = data.fit(&format!("{REGRESSION}{keys}")).unwrap();
        let (x, z) = ([0.1, 0.9, 0.1, 0.9], [0.1, 0.1, 0.9, 0.9]);
        means(&model, &Batch::new([("x", Column::Numbers(&x)), ("z", Column::Numbers(&z))]).unwrap())
    };
    let product = Data::new(|[.., x, z]| 4.0 * x * z);
    // The slope in x is 4z, and the weights keep only the rows where z is below a half.
    let rise = |keys: &str| predict(&product, keys)[1] - predict(&product, keys)[0];
    assert!((rise("features.x = 'increasing'") - 1.6).abs() < 0.3);
    assert!((rise("weight = 'w'\nfeatures.x = 'increasing'") - 0.8).abs() < 0.3);
    let corners = predict(&product, "groves = [['x', 'z']]\nfeatures = { x = 'free', z = 'free' }");
    let interaction = corners[3] - corners[2] - corners[1] + corners[0];
    assert!((interaction - 2.56).abs() < 0.5, "{corners:?}");
}

#[test]
fn the_model_file_depends_on_the_seed_and_not_on_the_threads() {
    let book = LoanBook::simulate(3000, 0);
    let file = |threads: usize, seed: u64| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let options = FitOptions { seed, ..options(18) };
        pool.install(|| Model::fit(&LoanBook::spec(), &book.batch(), &options, &Silent)).unwrap()
    };
    let model = file(1, 0);
    assert_eq!(model.to_json(), file(3, 0).to_json());
    assert_ne!(model.terms(), file(1, 1).terms());
    assert_eq!(Model::from_json(&model.to_json()).unwrap().terms(), model.terms());
}

#[test]
fn what_it_cannot_tabulate_is_refused_with_the_reason() {
    let data = Data::contrary();
    let grove = "groves = [['a', 'b', 'c', 'd', 'x', 'z', 'y']]
        features = { a = 'free', b = 'free', c = 'free', d = 'free', x = 'free', z = 'free', y = 'free' }";
    let categories = "features = { x = 'categorical', z = 'categorical' }";
    for (keys, reason) in [(grove, "would pass 10000 cells"), (categories, "at most 2000 categories")] {
        let refusal = data.fit(&format!("target = 'event'\n{keys}")).unwrap_err().to_string();
        assert!(refusal.contains(reason) && refusal.contains("use the default recipe"), "{refusal}");
    }
}

#[test]
fn progress_runs_to_its_end_and_can_cancel() {
    let (book, last) = (LoanBook::simulate(500, 0), std::sync::Mutex::new(0.0));
    let run = |until: f64| {
        let progress = |share: f64| {
            *last.lock().unwrap() = share;
            if share > until { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        Model::fit(&LoanBook::spec(), &book.batch(), &options(2), &progress)
    };
    assert!(run(1.0).is_ok());
    assert_eq!(*last.lock().unwrap(), 1.0);
    assert!(matches!(run(0.01), Err(Error::Cancelled)));
}
