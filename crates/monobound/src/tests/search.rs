//! Every search against brute force, on random models and orders.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};

use proptest::prelude::*;
use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::encode::{Doubt, Encoder, Rows, Value};
use crate::ensemble::{DecisionRule, Ensemble, Measure, Score};
use crate::order::{Pairs, Side, reaches};
use crate::search::{Bound, DEFAULT_BUDGET, Method, SearchOptions, Searcher, Stop};
use crate::simulate::LoanBook;
use crate::spec::Relation;
use crate::tests::support::{Case, Table, lists, product, random, seeded};
use crate::{Error, FitOptions, Link, Model, PredictOptions, Predictor, Silent};

/// A model that hides its additive form, as an outside one would, and counts the calls to it.
struct Opaque<'a>(&'a Model, AtomicUsize);

impl Ensemble for Opaque<'_> {
    fn encoder(&self) -> &Encoder {
        self.0.encoder()
    }

    fn target_variance(&self) -> f64 {
        self.0.target_variance()
    }

    fn score(&self, points: &Rows, measure: Measure, scores: &mut Vec<Score>) -> crate::Result<()> {
        self.1.fetch_add(1, Ordering::Relaxed);
        self.0.score(points, measure, scores)
    }

    fn rows_at_once(&self) -> usize {
        4096
    }
}

fn score(model: &Model, points: &Rows, measure: Measure) -> Vec<Score> {
    let mut scores = Vec::new();
    model.score(points, measure, &mut scores).unwrap();
    scores
}

/// The supported points of a row's search domain, straight from its definition.
fn domain(model: &Model, row: &[Value], side: Side, pairs: Pairs) -> Rows {
    let (spec, encoder) = (model.spec(), model.encoder());
    let axis = |(at, feature): (usize, &crate::spec::Feature)| {
        let weak = spec.group_of(at).filter(|group| group.relation() == Relation::Weak);
        let grid = encoder.profiles()[at].grid.iter().map(|&number| Value::of_number(feature, number));
        let mut values = vec![row[at]];
        for value in grid.chain(weak.into_iter().flat_map(|group| group.features()).map(|&other| row[other])) {
            values.extend((!values.contains(&value)).then_some(value));
        }
        values
    };
    let mut points = Rows::new(row.len());
    for point in product(&spec.features().iter().enumerate().map(axis).collect::<Vec<_>>()) {
        if encoder.unsupported(&point).is_none() && reaches(spec, row, &point, side, pairs) {
            points.push(&point);
        }
    }
    points
}

/// One side of one random row, with an ε that only some of its domain meets.
struct Problem<'a> {
    model: &'a Model,
    row: Vec<Value>,
    side: Side,
    options: SearchOptions,
    points: Rows,
    best: Option<f64>,
    tolerance: f64,
}

impl<'a> Problem<'a> {
    fn new(case: &'a mut Case) -> Self {
        let table = Table::of_rows(&[case.row()]);
        let Case { model, random, .. } = case;
        let row = model.encoder().read(&table.batch()).unwrap().encode().row(0).to_vec();
        let link = model.spec().family().link_kind();
        let measure = if link == Link::Identity { Measure::Variance } else { *Measure::ALL.choose(random).unwrap() };
        let side = *Side::ALL.choose(random).unwrap();
        let pairs = if random.random_bool(0.6) { Pairs::Declared } else { *Pairs::ALL.choose(random).unwrap() };
        let points = domain(model, &row, side, pairs);
        let mut scores = score(model, &points, measure);
        scores.sort_by(|a, b| a.uncertainty.total_cmp(&b.uncertainty));
        // ε is one point's own uncertainty, or the next number: witnesses sit right at it.
        let chosen = scores.get((scores.len() as f64 * random.random::<f64>().powi(4)) as usize);
        let epsilon = chosen.map_or(1.0, |score| score.uncertainty.max(1e-30));
        let epsilon = if random.random_bool(0.5) { epsilon.next_up() } else { epsilon };
        let confident = scores.iter().filter(|score| score.uncertainty < epsilon).map(|score| score.mean);
        let best = confident.max_by(|a, b| (side.sign() * a).total_cmp(&(side.sign() * b)));
        let options = SearchOptions {
            epsilon: Some(epsilon),
            measure: Some(measure),
            pairs,
            budget: 10_000_000,
            ..SearchOptions::default()
        };
        let tolerance = match link {
            Link::Logit => 1e-6,
            Link::Identity => 1e-6 * model.target_variance().sqrt(),
            Link::Log => 4e-6 * best.unwrap_or(0.0),
        };
        Self { model, row, side, options, points, best, tolerance }
    }

    /// Runs the three methods, and the default one without the additive form.
    fn search_every_way(&self, budget: u64, settle: Option<f64>) -> Vec<Bound> {
        let opaque = Opaque(self.model, AtomicUsize::new(0));
        let ways = Method::ALL.iter().map(|&method| (self.model as &dyn Ensemble, method));
        let search = |(ensemble, method)| {
            let searcher = Searcher::new(ensemble, &SearchOptions { method, budget, ..self.options.clone() }).unwrap();
            let searcher = if let Some(threshold) = settle { searcher.settling(threshold) } else { searcher };
            let bound = searcher.bound(&self.row, self.side).unwrap();
            self.assert_sound(&bound, method);
            bound
        };
        ways.chain([(&opaque as &dyn Ensemble, Method::Pruned)]).map(search).collect()
    }

    fn assert_sound(&self, bound: &Bound, method: Method) {
        if let Some(witness) = &bound.witness {
            assert!(
                self.points.iter().any(|point| point == witness.values),
                "{method}: {witness:?} is outside the domain"
            );
            let score = score(self.model, &Rows::one(&witness.values), self.options.measure.unwrap())[0];
            assert!(
                score.mean == witness.mean && Some(score.uncertainty) < self.options.epsilon,
                "{method}: {score:?}"
            );
        }
        let found = bound.witness.as_ref().map(|witness| witness.mean);
        let is_best =
            found.zip(self.best).map_or(found == self.best, |(found, best)| (found - best).abs() <= self.tolerance);
        assert!(
            is_best || !bound.is_exact(),
            "{method}: {found:?} is called exact, but brute force gives {:?}",
            self.best
        );
    }
}

fn check_against_brute_force(mut case: Case, rows: usize) {
    println!("{}", case.text);
    for _ in 0..rows {
        let problem = Problem::new(&mut case);
        assert!(problem.search_every_way(problem.options.budget, None).iter().all(Bound::is_exact));
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn every_search_agrees_with_brute_force_over_trees(seed: u64, monotone in 1..=4_usize) {
        let mut case = Case::with_trees(seed, monotone, 5);
        prop_assume!(case.model.trees().is_some());
        for budget in [1, 20, 300, DEFAULT_BUDGET] {
            Problem::new(&mut case).search_every_way(budget, None);
        }
        check_against_brute_force(case, 6);
    }
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn every_search_agrees_with_brute_force(seed: u64, monotone in 1..=4_usize, levels in 3..8_u32) {
        check_against_brute_force(Case::new(seed, monotone, levels), 12);
    }

    #[test]
    fn every_search_agrees_with_brute_force_under_a_log_link(seed: u64, monotone in 1..=5_usize, levels in 3..7_u32) {
        check_against_brute_force(Case::multiplicative(seed, monotone, levels), 8);
    }

    #[test]
    fn a_search_that_is_cut_short_is_still_sound(seed: u64, monotone in 2..=5_usize) {
        let mut case = Case::new(seed, monotone, 4);
        for budget in [1, 3, 20, 70, 300] {
            Problem::new(&mut case).search_every_way(budget, None);
        }
    }

    #[test]
    fn stopping_at_the_decision_settles_all_that_the_best_bound_does(seed: u64, monotone in 1..=5_usize) {
        let mut case = Case::new(seed, monotone, 4);
        for shift in [0.0, 0.0, 1e-4, -1e-4, 0.05, -0.05] {
            let problem = Problem::new(&mut case);
            let (side, threshold) = (problem.side, problem.best.unwrap_or(0.5) + shift);
            let settles = |mean: f64| side.settles(mean, threshold);
            // Where the mean is flat, rounding decides which of two equal points a march meets first.
            let bounds = problem.search_every_way(problem.options.budget, Some(threshold));
            for bound in &bounds[..if shift == 0.0 { 1 } else { bounds.len() }] {
                prop_assert_eq!(bound.witness.as_ref().is_some_and(|at| settles(at.mean)), problem.best.is_some_and(settles));
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn every_search_agrees_with_brute_force_on_wide_tables_and_long_lists(seed: u64, monotone in 5..=7_usize) {
        check_against_brute_force(Case::new(seed, monotone, 11 - monotone as u32), 6);
    }

    /// Their lists and groves are too large to list, and so are bounded term by term.
    #[test]
    fn every_search_agrees_with_brute_force_on_fine_grids(seed: u64) {
        check_against_brute_force(Case::new(seed, 3, 24), 4);
    }

    /// These domains are too large for brute force, and are searched by the climb.
    #[test]
    fn on_large_domains_witnesses_are_sound_and_owe_nothing_to_earlier_rows(seed: u64, monotone in 4..=7_usize) {
        let mut case = Case::new(seed, monotone, 30);
        let table = Table::of_rows(&(0..8).map(|_| case.row()).collect::<Vec<_>>());
        let (model, rows) = (&case.model, case.model.encoder().read(&table.batch()).unwrap().encode());
        let epsilon = score(model, &rows, Measure::Variance).iter().map(|score| score.variance).fold(1e9, f64::min);
        let searcher = |budget| {
            let options = SearchOptions { epsilon: Some(epsilon.max(1e-30)), budget, ..SearchOptions::default() };
            Searcher::new(model, &options).unwrap().under(DecisionRule::Interval)
        };
        let (used, thorough) = (searcher(DEFAULT_BUDGET / 5), searcher(DEFAULT_BUDGET + 1));
        for (row, &side) in rows.iter().zip(Side::ALL.iter().cycle()) {
            let bounds = [used.bound(row, side).unwrap(), thorough.bound(row, side).unwrap()];
            prop_assert_eq!(&bounds[0], &searcher(DEFAULT_BUDGET / 5).bound(row, side).unwrap());
            for witness in bounds.iter().filter_map(|bound| bound.witness.as_ref()) {
                let score = score(model, &Rows::one(&witness.values), Measure::Variance)[0];
                prop_assert!(score.mean == witness.mean && score.variance < epsilon.max(1e-30));
                prop_assert!(model.encoder().unsupported(&witness.values).is_none());
                prop_assert!(reaches(model.spec(), row, &witness.values, side, Pairs::Declared));
            }
            let gain = |bound: &Bound| bound.witness.as_ref().map_or(-1e9, |witness| side.sign() * witness.mean);
            let tightest = gain(&bounds[0]).max(gain(&bounds[1])) - 1e-6 * model.target_variance().sqrt().max(1.0);
            prop_assert!(bounds.iter().all(|bound| !bound.is_exact() || gain(bound) >= tightest), "{bounds:?}");
        }
    }
}

/// A strong list over these columns, each drawn by `draw`, with a risk that rises in their weighted total.
fn long_list(count: usize, draw: fn(f64) -> f64) -> Model {
    let mut random = random(0);
    let rows: Vec<Vec<f64>> = (0..4000).map(|_| (0..count).map(|_| draw(random.random())).collect()).collect();
    let total =
        |row: &Vec<f64>| row.iter().zip((1..=count).rev()).map(|(value, weight)| value * weight as f64).sum::<f64>();
    let outcomes = rows.iter().map(|row| f64::from(random.random_bool(total(row) / (total(row) + 4.0 * draw(0.0)))));
    let names: Vec<String> = (0..count).map(|at| format!("x{at}")).collect();
    let features: String = names.iter().map(|name| format!("{name} = 'increasing'\n")).collect();
    Table::of_rows(&rows)
        .with("y", outcomes)
        .fit(&format!("target = 'y'\nstrong = [{names:?}]\n[features]\n{features}"))
}

/// The domains hold millions of points and more, so a search that listed them would not finish.
#[test]
fn long_strong_lists_get_good_witnesses_within_the_budget() {
    let count: fn(f64) -> f64 = |share| (-3.0 * share.max(1e-3).ln()).floor();
    let amount: fn(f64) -> f64 = |share| -1000.0 * share.max(1e-3).ln();
    for (features, draw) in [(6, count), (3, amount), (8, amount), (12, amount)] {
        let model = long_list(features, draw);
        let row = vec![Value::from_height(draw(0.0) * 0.9); features];
        let typical = score(&model, &Rows::one(&vec![Value::from_height(draw(0.2)); features]), Measure::Variance)[0];
        assert!(typical.variance < 1e-3 && model.encoder().unsupported(&row).is_some());

        let options = SearchOptions::default();
        let bound = Searcher::new(&model, &options).unwrap().bound(&row, Side::Lower).unwrap();
        let witness = bound.witness.unwrap();
        assert!(reaches(model.spec(), &row, &witness.values, Side::Lower, Pairs::Declared));
        assert!(witness.mean > typical.mean && bound.evaluations < options.budget * 11 / 10, "{features}: {witness:?}");
    }
}

/// Features that `interactions` chains into one block, and a row that lies past the training range in the first.
fn chain(features: usize, levels: u32, seed: u64) -> (Model, Vec<Value>) {
    let mut random = random(seed);
    let mut draw = || (f64::from(levels) * random.random::<f64>().powi(2)).floor();
    let rows: Vec<Vec<f64>> = (0..1500).map(|_| (0..features).map(|_| draw()).collect()).collect();
    let risk = |row: &Vec<f64>| row.windows(2).map(|pair| pair[0] * (1.0 + pair[1])).sum::<f64>();
    let outcomes: Vec<f64> = rows.iter().map(|row| risk(row) / f64::from(levels) + draw()).collect();
    let pairs = lists(&Vec::from_iter((1..features).map(|at| (at - 1, at))));
    let shapes: String = (0..features).map(|at| format!("x{at} = 'increasing'\n")).collect();
    let spec = format!("target = 'y'\ntask = 'regression'\ninteractions = {pairs}\n[features]\n{shapes}");
    let mut row = vec![Value::from_height(f64::from(levels - 1)); features];
    row[0] = Value::from_height(f64::from(3 * levels));
    (Table::of_rows(&rows).with("y", outcomes).fit(&spec), row)
}

#[test]
fn in_one_block_of_many_features_the_climb_beats_nearly_every_confident_point_and_a_proof_all() {
    let mut beaten = Vec::new();
    for (model, row) in (0..4).map(|seed| chain(7, 5, seed)) {
        let mut scores = score(&model, &domain(&model, &row, Side::Lower, Pairs::Declared), Measure::Variance);
        scores.sort_by(|a, b| a.variance.total_cmp(&b.variance));
        for confident in [scores.len() / 100, scores.len() / 10, scores.len() / 2] {
            let tighter_points = |budget| {
                let options = SearchOptions { epsilon: Some(scores[confident].variance), budget, ..Default::default() };
                let found = Searcher::new(&model, &options).unwrap().bound(&row, Side::Lower).unwrap().witness.unwrap();
                scores[..confident].iter().filter(|score| score.mean > found.mean + 1e-5).count()
            };
            assert_eq!(tighter_points(100 * DEFAULT_BUDGET), 0);
            beaten.push(tighter_points(DEFAULT_BUDGET) as f64 / confident as f64);
        }
    }
    assert!(beaten.iter().sum::<f64>() < 0.05 * beaten.len() as f64, "{beaten:?}");
}

#[test]
fn a_block_of_thirty_features_gets_a_witness_for_a_fraction_of_the_budget() {
    let (model, row) = chain(30, 6, 0);
    let bound = Searcher::new(&model, &SearchOptions::default()).unwrap().bound(&row, Side::Lower).unwrap();
    let witness = bound.witness.unwrap();
    let score = score(&model, &Rows::one(&witness.values), Measure::Variance)[0];
    assert!(score.mean == witness.mean && score.variance < model.policy().unwrap().epsilon);
    assert!(reaches(model.spec(), &row, &witness.values, Side::Lower, Pairs::Declared));
    assert!(witness.mean > model.training().target_mean && bound.evaluations < DEFAULT_BUDGET / 5, "{witness:?}");
}

#[test]
fn every_search_of_a_long_list_hears_a_cancellation_long_before_its_budget_is_spent() {
    let model = long_list(12, |share| -1000.0 * share.max(1e-3).ln());
    let table = Table::of_rows(&[vec![3000.0; 12]]);
    for &method in Method::ALL {
        let search = SearchOptions { method, epsilon: Some(1e-5), budget: 1_000_000_000, ..SearchOptions::default() };
        // The first report comes from scoring, and the others from the search before it has finished any row.
        let reports = AtomicUsize::new(0);
        let cancel = |share: f64| {
            assert_eq!(share, 0.0, "{method}");
            if reports.fetch_add(1, Ordering::Relaxed) < 3 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let outcome = model.predict(&table.batch(), &PredictOptions { search, ..PredictOptions::default() }, &cancel);
        assert!(matches!(outcome, Err(Error::Cancelled)), "{method}");
    }
}

#[test]
fn on_a_wide_table_the_default_budget_comes_close_to_what_a_large_one_proves() {
    let mut random = random(0);
    let rows: Vec<Vec<f64>> = (0..4000).map(|_| (0..8).map(|_| -random.random::<f64>().ln()).collect()).collect();
    let outcomes =
        rows.iter().map(|row| f64::from(random.random_bool((row.iter().sum::<f64>() / 16.0).powi(2).min(0.95))));
    let features: String = (0..8).map(|at| format!("x{at} = 'increasing'\n")).collect();
    let model = Table::of_rows(&rows).with("y", outcomes).fit(&format!("target = 'y'\n[features]\n{features}"));
    let table = Table::of_rows(&rows[..1500]);
    let predict = |budget| {
        let search = SearchOptions { budget, ..SearchOptions::default() };
        model.predict(&table.batch(), &PredictOptions { search, ..PredictOptions::default() }, &Silent).unwrap()
    };
    let (quick, thorough) = (predict(DEFAULT_BUDGET), predict(1000 * DEFAULT_BUDGET));
    let mut shortfalls = Vec::new();
    for (quick, thorough) in quick.iter().zip(thorough.iter()) {
        for &side in Side::ALL.iter().filter(|&&side| !quick.is_exact(side)) {
            let (quick, thorough) = (quick.search(side).unwrap(), thorough.search(side).unwrap());
            assert_eq!((quick.stop, thorough.stop), (Stop::ProofGivenUp, Stop::Proven));
            let mean = |bound: &Bound| bound.witness.as_ref().map(|witness| side.sign() * witness.mean);
            shortfalls.extend(mean(thorough).map(|best| best - mean(quick).unwrap()));
        }
    }
    assert!(shortfalls.len() >= 10 && shortfalls.iter().all(|&shortfall| shortfall > -1e-6), "{shortfalls:?}");
    assert!(shortfalls.iter().sum::<f64>() < 0.005 * shortfalls.len() as f64, "{shortfalls:?}");

    // The same climb, over scores alone.
    let opaque = Opaque(&model, AtomicUsize::new(0));
    let options = SearchOptions { epsilon: Some(quick.policy().epsilon), budget: 10_000, ..SearchOptions::default() };
    let (searcher, mut shortfalls) = (Searcher::new(&opaque, &options).unwrap(), Vec::new());
    for (row, thorough) in thorough.source().encode().iter().zip(thorough.iter()) {
        for &side in Side::ALL {
            if let Some(best) = thorough.search(side).and_then(|search| search.witness.as_ref()) {
                let found = searcher.bound(row, side).unwrap().witness.unwrap();
                shortfalls.push(side.sign() * (best.mean - found.mean));
            }
        }
    }
    assert!(shortfalls.iter().sum::<f64>() < 0.02 * shortfalls.len() as f64, "{shortfalls:?}");
}

#[test]
fn a_point_has_the_same_score_and_support_alone_and_among_others() {
    for seed in 0..25 {
        let mut case = Case::new(seed, 4, 30);
        let table = Table::of_rows(&(0..150).map(|_| case.row()).collect::<Vec<_>>());
        let points = case.model.encoder().read(&table.batch()).unwrap().encode();
        let alone = points.iter().flat_map(|point| score(&case.model, &Rows::one(point), Measure::Variance));
        let options = PredictOptions { no_bounds: true, ..PredictOptions::default() };
        let predictions = case.model.predict(&table.batch(), &options, &Silent).unwrap();
        for (point, prediction) in points.iter().zip(predictions.iter()) {
            let gap = prediction.doubt.filter(|&doubt| doubt != Doubt::Disagreement);
            assert_eq!(gap, case.model.encoder().unsupported(point));
        }
        assert_eq!(alone.collect::<Vec<_>>(), score(&case.model, &points, Measure::Variance), "{}", case.text);
    }
}

#[test]
fn an_outside_ensemble_is_called_for_many_rows_at_once() {
    let book = LoanBook::simulate(3000, 0);
    let model = Model::fit(&LoanBook::spec(), &book.batch(), &FitOptions::default(), &Silent).unwrap();
    let opaque = Opaque(&model, AtomicUsize::new(0));
    // The opaque model has no policy of its own, and so has the paper's.
    let mut options = PredictOptions { rule: Some(DecisionRule::Paper), ..PredictOptions::default() };
    (options.rule, options.search.budget) = (Some(crate::DecisionRule::Paper), 10_000);
    let outside = Predictor::new(&opaque, &options).unwrap().predict(&book.batch(), &Silent).unwrap();
    let native = model.predict(&book.batch(), &options, &Silent).unwrap();
    let mut evaluations = 0;
    for (outside, native) in outside.iter().zip(native.iter()) {
        for &side in Side::ALL.iter().filter(|&&side| outside.is_exact(side)) {
            assert!((outside.bound(side).unwrap_or(-1.0) - native.bound(side).unwrap_or(-1.0)).abs() < 1e-6);
            evaluations += outside.search(side).map_or(0, |search| search.evaluations);
        }
    }
    let calls = opaque.1.into_inner();
    assert!(evaluations > 100_000 && calls < 200, "{calls} calls for {evaluations} points");
}
