//! Plans and offers against brute force, which knows only the spec's text and plain `predict`.

use rand::RngExt;
use rand::rngs::ChaCha8Rng;

use super::support::{Table, product, random};
use crate::data::Series;
use crate::order::Side;
use crate::recourse::{Offerer, Plan, Planner, Status};
use crate::{Decision, Model, PredictOptions, Predictions, Silent, Spec, Thresholds};

const CODE: f64 = 4.0;
/// Whether each feature is increasing. The first three can be changed.
const RISES: [bool; 4] = [true, true, false, true];

struct Book {
    model: Model,
    training: Vec<Vec<f64>>,
    options: PredictOptions,
    /// −1 where a high prediction is adverse.
    toward: f64,
    terms: Vec<Terms>,
}

#[derive(Clone, Copy)]
struct Terms {
    limit: Option<f64>,
    step: Option<f64>,
    cost: Option<f64>,
}

/// Whole numbers that thin out upward. x1 has a code within its range, x2 a hole and missing values.
fn applicant(random: &mut ChaCha8Rng) -> Vec<f64> {
    let mut row = Vec::from_iter([9.0, 9.0, 8.0, 6.0].map(|top: f64| (top * random.random::<f64>().powf(1.5)).floor()));
    row[2] += if row[2] > 3.0 { 12.0 } else { 0.0 };
    row[2] = if random.random_bool(0.05) { f64::NAN } else { row[2] };
    row
}

impl Book {
    fn new(seed: u64) -> Self {
        let mut random = random(seed);
        let training = Vec::from_iter((0..2500).map(|_| applicant(&mut random)));
        let outcomes = Vec::from_iter(training.iter().map(|row| {
            let sum =
                0.3 * row[0] + 0.04 * row[1] * row[0] + row[1].sqrt() / 2.0 - row[2].max(0.0) / 12.0 + row[3] / 3.0;
            f64::from(random.random_bool(1.0 / (1.0 + (2.5 - sum).exp())))
        }));
        let toward = if seed.is_multiple_of(3) { 1.0 } else { -1.0 };
        let mut draw = |values: &[f64]| random.random_bool(0.5).then(|| values[random.random_range(0..values.len())]);
        let terms = Vec::from_iter((0..3).map(|_| Terms {
            limit: draw(&[1.0, 2.0, 7.0]),
            step: draw(&[0.5, 1.0, 2.0, 3.0]),
            cost: draw(&[1.0, 7.0, 20.0]),
        }));
        let [x0, x1, x2] = [0, 1, 2].map(|at| {
            let Terms { limit, step, cost } = terms[at];
            let keys = [("limit", limit), ("step", step), ("cost", cost)];
            Vec::from_iter(keys.iter().filter_map(|(key, value)| Some(format!("{key} = {}", (*value)?)))).join(", ")
        });
        let spec = format!(
            "target = 'y'\nadverse = '{}'\n{}\n[features]\n\
             x0 = {{ shape = 'increasing', {}action = {{ {x0} }} }}\n\
             x1 = {{ shape = 'increasing', special = [{CODE}], action = {{ {x1} }} }}\n\
             x2 = {{ shape = 'decreasing', action = {{ {x2} }} }}\n\
             x3 = 'increasing'",
            if toward > 0.0 { "low" } else { "high" },
            ["", "interactions = [['x0', 'x1']]", "strong = [['x3', 'x0']]"][(seed / 2 % 3) as usize],
            if seed / 2 % 3 == 2 { "" } else { "cap = 7, " },
        );
        let model = Table::of_rows(&training).with("y", outcomes).fit(&spec);
        let thresholds = if seed.is_multiple_of(2) { Thresholds::One(0.35) } else { Thresholds::Two(0.2, 0.6) };
        let mut options = PredictOptions { thresholds: Some(thresholds), ..PredictOptions::default() };
        // So that many points near the threshold are unsure.
        options.search.epsilon = (seed % 4 == 1).then_some(6e-4);
        Self { model, training, options, toward, terms }
    }

    fn predict<T>(&self, rows: &[Vec<f64>], of: impl Fn(&Predictions<'_>, usize) -> T) -> Vec<T> {
        let (table, options) = (Table::of_rows(rows), PredictOptions { decide_only: true, ..self.options.clone() });
        let predictions = self.model.predict(&table.batch(), &options, &Silent).unwrap();
        (0..rows.len()).map(|row| of(&predictions, row)).collect()
    }

    fn decisions(&self, rows: &[Vec<f64>]) -> Vec<(Decision, bool)> {
        self.predict(rows, |all, row| (all.row(row).decided_by(&all.decider().unwrap()), all.row(row).is_confident()))
    }

    fn approval(&self) -> Decision {
        if self.toward > 0.0 { Decision::Above } else { Decision::Below }
    }

    fn clear(&self, rows: &[Vec<f64>]) -> Vec<bool> {
        let [low, high] = self.options.thresholds.unwrap().ends();
        self.predict(rows, |all, row| {
            let (row, is_high) = (all.row(row), self.toward > 0.0);
            row.is_confident()
                && if is_high { row.bound(Side::Lower) >= Some(high) } else { row.bound(Side::Upper) < Some(low) }
        })
    }

    fn direction(&self, feature: usize) -> f64 {
        if RISES[feature] { self.toward } else { -self.toward }
    }

    /// As the model reads them.
    fn numbers(&self, feature: usize) -> impl Iterator<Item = f64> {
        let cap = self.model.spec().features()[feature].cap;
        let all = self.training.iter().map(move |row| row[feature]);
        all.filter(move |&number| is_quantity(feature, number)).map(move |number| number.min(cap))
    }

    /// Every value that a feature may take from `own` on, with its cost.
    fn choices(&self, feature: usize, own: f64) -> Vec<(f64, f64)> {
        let (Terms { limit, step, cost }, direction) = (self.terms[feature], self.direction(feature));
        let mut seen = Vec::from_iter(self.numbers(feature));
        seen.sort_by(f64::total_cmp);
        let rank = |number: f64| seen.partition_point(|&at| at < number) + seen.partition_point(|&at| at <= number);
        let percentile = |number: f64| {
            let below = seen[seen.partition_point(|&at| at <= number).max(1) - 1];
            let above = seen[seen.partition_point(|&at| at < number).min(seen.len() - 1)];
            let share = if above > below { (number - below) / (above - below) } else { 0.0 };
            50.0 * ((1.0 - share) * rank(below) as f64 + share * rank(above) as f64) / seen.len() as f64
        };
        let mut values = match step {
            Some(step) => Vec::from_iter((1..50).map(|steps| own + direction * step * f64::from(steps))),
            None => seen.iter().copied().chain(limit).collect(),
        };
        values.dedup();
        values.retain(|&to| {
            let is_allowed = direction * (to - own) > 0.0 && limit.is_none_or(|limit| direction * (to - limit) <= 0.0);
            is_allowed && is_quantity(feature, own) && is_quantity(feature, to) && (-1.0..22.0).contains(&to)
        });
        let cost =
            |to: f64| cost.map_or_else(|| (percentile(to) - percentile(own)).abs(), |cost| cost * (to - own).abs());
        [(own, 0.0)].into_iter().chain(values.into_iter().map(|to| (to, cost(to)))).collect()
    }

    /// Each plan's cost and the features that it changes, the cheapest first.
    fn all_plans(&self, row: &[f64]) -> Vec<(f64, Vec<usize>)> {
        let choices = product(&Vec::from_iter((0..3).map(|feature| self.choices(feature, row[feature]))));
        let rows = Vec::from_iter(choices.iter().map(|choice| choice.iter().map(|to| to.0).chain([row[3]]).collect()));
        let plan = |choice: &Vec<(f64, f64)>| {
            let changed = (0..3).filter(|&feature| choice[feature].0.total_cmp(&row[feature]).is_ne());
            (choice.iter().map(|to| to.1).sum::<f64>(), changed.collect())
        };
        let mut plans = Vec::from_iter(choices.iter().zip(self.clear(&rows)).filter(|of| of.1).map(|of| plan(of.0)));
        plans.sort_by(|a, b| a.0.total_cmp(&b.0));
        plans
    }
}

fn is_quantity(feature: usize, number: f64) -> bool {
    !(number.is_nan() || feature == 1 && number == CODE)
}

fn applicants(seed: u64, count: usize) -> Vec<Vec<f64>> {
    let mut random = random(1000 + seed);
    let mut rows = Vec::from_iter((0..count).map(|_| applicant(&mut random)));
    // Past a range that can be mended, in a hole, and past one that cannot.
    (rows[0][1], rows[1][2], rows[2][3]) = (12.0, 9.0, 30.0);
    rows
}

#[test]
fn every_plan_is_the_cheapest_and_approved_and_every_none_is_true() {
    let mut counts = [0; 5];
    for seed in 0..12 {
        let (book, rows) = (Book::new(seed), applicants(seed, 25));
        let (table, planner) = (Table::of_rows(&rows), Planner::new(&book.model, &book.options).unwrap());
        let plans = planner.plans(&table.batch(), 3, &Silent).unwrap();
        let by_row = plans.lines().chunk_by(|a, b| a.row == b.row);
        for ((row, lines), (decision, _)) in rows.iter().zip(by_row).zip(book.decisions(&rows)) {
            counts[lines[0].status as usize] += 1;
            assert_eq!(lines[0].status == Status::Approved, decision == book.approval());
            if decision == book.approval() {
                continue;
            }
            let mut left = book.all_plans(row);
            for Plan { changes, cost, exact, rank, .. } in lines.iter().filter(|line| line.status == Status::Found) {
                counts[4] += usize::from(*rank > 0);
                assert!(
                    *exact && (cost.unwrap() - left[0].0).abs() < 1e-9,
                    "seed {seed}, {row:?}: {lines:?} for {left:?}"
                );
                left.retain(|(_, changed)| !changes.iter().all(|(feature, _)| changed.contains(feature)));
                let mut changed = row.clone();
                changes.iter().for_each(|&(feature, to)| changed[feature] = to);
                let beyond = |feature: usize| {
                    let mut beyond = changed.clone();
                    beyond[feature] += 5.0 * book.direction(feature) * f64::from(is_quantity(feature, beyond[feature]));
                    Some(beyond).filter(|beyond| beyond[1] != CODE || changed[1] == CODE)
                };
                let decisions = book.decisions(&Vec::from_iter((0..4).filter_map(beyond).chain([changed.clone()])));
                assert_eq!(decisions.last(), Some(&(book.approval(), true)));
                assert!(decisions.iter().all(|(decision, _)| [book.approval(), Decision::Refer].contains(decision)));
            }
            assert!(lines[0].exact && (lines.len() == 3 || left.is_empty()), "seed {seed}, {row:?}: {lines:?}");
        }
    }
    assert!(counts[..3].iter().all(|&count| count > 25) && counts[4] > 25, "{counts:?}");
}

/// With no pairs and no trees, each member's knapsack bounds the search.
#[test]
fn plans_over_additive_terms_are_the_cheapest_under_every_link_and_on_either_side() {
    const COSTS: [f64; 4] = [1.0, 1.3, 0.7, 1.1];
    let families = ["", "task = 'regression'", "task = 'regression'\nfamily = 'poisson'"];
    for (seed, (family, adverse)) in (0..).zip(families.into_iter().flat_map(|of| [(of, "high"), (of, "low")])) {
        let mut random = random(seed);
        let rows = Vec::from_iter((0..3000).map(|_| Vec::from_iter((0..4).map(|_| random.random_range(0..8).into()))));
        let outcome = |row: &Vec<f64>| {
            let risk = 1.0 / (1.0 + (3.0 - 0.2 * (row[0] + row[1] + row[2]) - 0.5 * row[3].sqrt()).exp());
            (0..if family.is_empty() { 1 } else { 5 }).filter(|_| random.random_bool(risk)).count() as f64
        };
        let feature =
            |at| format!("x{at} = {{ shape = 'increasing', action = {{ step = 1, cost = {} }} }}\n", COSTS[at]);
        let model = Table::of_rows(&rows).with("y", rows.iter().map(outcome)).fit(&format!(
            "target = 'y'\n{family}\nadverse = '{adverse}'\ninteractions = 'none'\ntrees = 'none'\n[features]\n{}",
            String::from_iter((0..4).map(feature))
        ));
        let (threshold, toward) = (model.training().target_mean, if adverse == "high" { -1.0 } else { 1.0 });
        let options = PredictOptions { thresholds: Some(threshold.into()), decide_only: true, ..Default::default() };
        let grid = product(&vec![Vec::from_iter((0..8).map(f64::from)); 4]);
        let (table, end) = (Table::of_rows(&grid), if toward > 0.0 { Side::Lower } else { Side::Upper });
        let scored = model.predict(&table.batch(), &options, &Silent).unwrap();
        let clears = scored.iter().map(|at| at.is_confident() && toward * (at.bound(end).unwrap() - threshold) > 0.0);
        let cleared = Vec::from_iter(grid.iter().zip(clears).filter_map(|(point, clears)| clears.then_some(point)));

        let table = Table::of_rows(&rows[..100]);
        let plans = Planner::new(&model, &options).unwrap().plans(&table.batch(), 1, &Silent).unwrap();
        let plans = Vec::from_iter(plans.lines().iter().filter(|plan| plan.status != Status::Approved));
        for plan in &plans {
            let cost = |point: &&Vec<f64>| {
                let changes = point.iter().zip(&rows[plan.row]).map(|(to, from)| toward * (to - from));
                changes.zip(COSTS).map(|(change, cost)| (change >= 0.0).then_some(change * cost)).sum::<Option<f64>>()
            };
            let least = cleared.iter().filter_map(cost).reduce(f64::min);
            let is_least = (plan.cost.unwrap_or(-1.0) - least.unwrap_or(-1.0)).abs() < 1e-9;
            assert!(plan.exact && is_least, "seed {seed}: {plan:?}, where brute force gives {least:?}");
        }
        assert!(plans.iter().filter(|plan| plan.changes.len() > 1).count() > 5, "seed {seed}");
    }
}

#[test]
fn a_search_that_runs_out_of_budget_claims_no_proof() {
    let (book, rows) = (Book::new(4), applicants(4, 200));
    let (table, mut options) = (Table::of_rows(&rows), book.options.clone());
    let best = Planner::new(&book.model, &options).unwrap().plans(&table.batch(), 1, &Silent).unwrap().lines().to_vec();
    options.search.budget = 1;
    let hasty =
        Planner::new(&book.model, &options).unwrap().plans(&table.batch(), 1, &Silent).unwrap().lines().to_vec();
    let found = || hasty.iter().zip(&best).filter(|(_, best)| best.status == Status::Found);
    assert!(found().all(|(hasty, best)| hasty.status != Status::None && (!hasty.exact || hasty.cost == best.cost)));
    assert!(found().any(|(hasty, _)| !hasty.exact));
}

fn offers(model: &Model, options: &PredictOptions, rows: &[Vec<f64>], feature: usize) -> Vec<f64> {
    let offerer = Offerer::new(model, &format!("x{feature}"), options).unwrap();
    match offerer.offers(&Table::of_rows(rows).batch(), &Silent).unwrap().remove(0) {
        (_, Series::Numbers(offers)) => offers,
        other => panic!("{other:?}"),
    }
}

#[test]
fn an_offer_is_the_least_favourable_value_that_is_approved_as_confident() {
    let mut counts = [0; 2];
    for (seed, feature) in (0..12).flat_map(|seed| [(seed, 1), (seed, 2 + seed as usize % 2)]) {
        let (book, rows) = (Book::new(seed), applicants(seed, 30));
        for (row, offer) in rows.iter().zip(offers(&book.model, &book.options, &rows, feature)) {
            let step = book.terms.get(feature).and_then(|terms| terms.step);
            let origin = if step.is_some() && is_quantity(feature, row[feature]) { row[feature] } else { 0.0 };
            let values =
                (-50..50).map(|steps| origin + book.direction(feature) * step.unwrap_or(1.0) * f64::from(steps));
            let values =
                Vec::from_iter(values.filter(|&value| is_quantity(feature, value) && (-1.0..22.0).contains(&value)));
            let tried =
                Vec::from_iter(values.iter().map(|&value| [&row[..feature], &[value], &row[feature + 1..]].concat()));
            let first = book.decisions(&tried).iter().position(|&found| found == (book.approval(), true));
            assert_eq!(first.map(|at| values[at]), Some(offer).filter(|offer| !offer.is_nan()), "seed {seed}, {row:?}");
            counts[usize::from(first.is_some())] += 1;
        }
    }
    assert!(counts.iter().all(|&count| count > 100), "{counts:?}");
}

#[test]
fn an_offer_of_an_amount_is_approved_and_a_little_more_is_not() {
    let mut random = random(0);
    let rows = Vec::from_iter((0..6000).map(|_| vec![(3.0 * random.random::<f64>()).exp(), random.random()]));
    let outcomes = Vec::from_iter(rows.iter().map(|row| f64::from(random.random_bool(row[0] * (0.2 + row[1]) / 40.0))));
    let model =
        Table::of_rows(&rows).with("y", outcomes).fit("target = 'y'\nfeatures = { x0 = 'increasing', x1 = 'free' }");
    let options = PredictOptions { thresholds: Some(0.12.into()), ..PredictOptions::default() };
    let offers = offers(&model, &options, &rows[..300], 0);
    let approved = |more: f64| {
        let table = Table::of_rows(&rows[..300]);
        let table = Table(table.0[1..].to_vec()).with("x0", offers.iter().map(|offer| offer + more));
        let predictions = model.predict(&table.batch(), &options, &Silent).unwrap();
        predictions.iter().filter(|row| row.is_confident() && row.decision(0.12) == Decision::Below).count()
    };
    let made = offers.iter().filter(|offer| !offer.is_nan()).count();
    assert!(made > 280);
    assert_eq!([approved(0.0), approved(1e-3)], [made, 0]);
}

#[test]
fn an_action_that_makes_no_sense_is_refused_by_name() {
    for (keys, cause) in [
        ("shape = 'free', action = true", "`action` does not apply to a free feature"),
        ("shape = 'increasing', action = { step = 0 }", "`step` must be above 0"),
        ("shape = 'increasing', action = { cost = -1 }", "`cost` must be above 0"),
        ("shape = 'increasing', action = { limit = nan }", "`limit` takes finite numbers"),
        ("shape = 'increasing', action = { limit = 'A' }", "`limit` must be a number"),
        ("shape = 'increasing', action = { stride = 1 }", "action must be true, or a table"),
        ("shape = 'increasing', order = ['A', 'B'], action = { limit = 'C' }", "is not a grade"),
        ("shape = 'increasing', order = ['A', 'B'], action = { step = 0.5 }", "whole number of grades"),
    ] {
        let refusal = format!("target = 'y'\nfeatures.x = {{ {keys} }}").parse::<Spec>().unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
}
