//! The solver against a numerical gradient, the KKT conditions and a plain solver that shares no code with it.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::descent::{Descent, Effort, Stop};
use super::metric::Metric;
use super::*;
use crate::data::{Batch, Column as Values};
use crate::{Family, Silent, Spec};

const TIGHT: Effort = Effort { steps: 500, tolerance: 1e-7 };

/// Hands `check` a small problem of each family, at its pooled fit. The outcome falls over part of the increasing
/// feature, so some constraints bind.
fn for_each_problem(check: impl Fn(&Curves<'_>, Descent, &Metric)) {
    for task in ["classification", "regression"] {
        let mut random = ChaCha8Rng::seed_from_u64(0);
        let mut column = |values: u32| (0..600).map(|_| f64::from(random.random_range(0..values))).collect::<Vec<_>>();
        let (a, b, k, noise) = (column(6), column(40), column(3), column(100));
        let outcome = |row: usize| {
            let sum = (1.3 * a[row]).sin() + 0.2 * a[row] + b[row] / 40.0 - 0.5 * k[row] + noise[row] / 25.0 - 2.0;
            if task == "regression" { sum } else { f64::from(sum > 0.0) }
        };
        let y: Vec<f64> = (0..600).map(outcome).collect();
        let w: Vec<f64> = (0..600).map(|row| [1.0, 2.0][row % 2]).collect();
        let features = "{ a = 'increasing', b = 'free', k = 'categorical' }";
        let spec: Spec = format!("target = 'y'\nweight = 'w'\ntask = '{task}'\nfeatures = {features}").parse().unwrap();
        let columns = [("a", &a), ("b", &b), ("k", &k), ("y", &y), ("w", &w)]
            .map(|(name, values)| (name, Values::Numbers(values)));
        let (encoder, sample) = Encoder::fit(&spec, &Batch::new(columns).unwrap()).unwrap();
        let (mean, variance) = sample.target.moments();
        let output = Output::new(
            spec.family(),
            spec.family().standardise(mean, variance),
            LANES,
            crate::ensemble::Mean::Central,
        );
        let (resampler, meter) = (Resampler::new(&sample.rows, &sample.target), Meter::new(&Silent, 1));
        let likelihood = Likelihood::new(&sample.target, &resampler, &output);
        let mut curves = Curves::start(&encoder, &sample.rows, &sample.target, likelihood, 0.0, &meter).unwrap();
        curves.choose_smoothness().unwrap();
        curves.offsets = (0..600).map(|row| [-0.2, 0.0, 0.2][row % 3]).collect();
        check(&curves, curves.fit.clone(), &curves.metric);
    }
}

/// The objective as the module states it, in double precision.
fn objective(problem: &Curves<'_>, cells: &[f64]) -> f64 {
    let design = &problem.design;
    let cell = |at: u32| cells.get(at as usize).copied().unwrap_or(0.0);
    let loss = |(row, taps): (usize, &[crate::model::term::Tap])| {
        let parts =
            taps.iter().flat_map(|tap| [0, 1].map(|next| f64::from(tap.weights[next]) * cell(tap.cell + next as u32)));
        let (eta, y) =
            (parts.sum::<f64>() + f64::from(problem.offsets[row]), f64::from(problem.likelihood.targets[row]));
        let loss = if problem.likelihood.family == Family::Bernoulli {
            eta.exp().ln_1p() - y * eta
        } else {
            (eta - y).powi(2) / 2.0
        };
        f64::from(problem.likelihood.resampler.weights()[row]) * loss
    };
    let losses: f64 = design.taps.chunks(design.taps_per_row).enumerate().map(loss).sum();
    losses / problem.likelihood.dispersion + problem.prior.penalty(cells)
}

fn numerical_gradient(of: impl Fn(&[f64]) -> f64, at: &[f64]) -> Vec<f64> {
    let moved = |cell: usize, by: f64| {
        let mut cells = at.to_vec();
        cells[cell] += by;
        of(&cells)
    };
    (0..at.len()).map(|cell| (moved(cell, 1e-5) - moved(cell, -1e-5)) / 2e-5).collect()
}

fn lane(point: &[Column], lane: usize) -> Vec<f64> {
    point.iter().map(|column| column[lane]).collect()
}

fn solve(problem: &Curves<'_>, mut descent: Descent, metric: &Metric) -> Descent {
    assert_eq!(descent.run(metric, TIGHT, |point| problem.gradient(point)).unwrap(), Stop::Converged);
    descent
}

#[test]
fn the_gradient_is_that_of_the_stated_objective() {
    for_each_problem(|problem, descent, _| {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let point: Vec<Column> =
            descent.point.iter().map(|at| [at[0] + random.random_range(-0.3..0.3); LANES]).collect();
        let ours = problem.gradient(&point).unwrap();
        for at in [0, 7, 15] {
            let numerical = numerical_gradient(|cells| objective(problem, cells), &lane(&point, at));
            for (ours, numerical) in lane(&ours, at).iter().zip(numerical) {
                assert!((ours - numerical).abs() < 1e-3 + 1e-5 * numerical.abs(), "{ours} is not {numerical}");
            }
        }
    });
}

#[test]
fn the_solution_meets_the_kkt_conditions() {
    for_each_problem(|problem, descent, metric| {
        let descent = solve(problem, descent, metric);
        let (cells, multipliers) = (lane(&descent.point, 0), lane(&descent.multipliers, 0));
        let mut stationarity = numerical_gradient(|cells| objective(problem, cells), &cells);
        for (&[low, high], &multiplier) in problem.design.rising.iter().zip(&multipliers) {
            let rise = cells[high] - cells[low];
            assert!(rise > -1e-3 && multiplier >= 0.0 && (rise * multiplier).abs() < 0.02, "{rise}, {multiplier}");
            stationarity[low] += multiplier;
            stationarity[high] -= multiplier;
        }
        assert!(multipliers.iter().any(|&multiplier| multiplier > 1.0), "no constraint binds");
        assert!(stationarity.iter().all(|slope| slope.abs() < 0.02), "{stationarity:?}");
    });
}

/// Every set of binding constraints is tried, by Newton's method on differences of the objective with a steep penalty
/// on those rises. The best feasible answer is the optimum.
#[test]
fn the_solution_is_that_of_an_exhaustive_active_set_solver() {
    use faer::linalg::solvers::Solve;
    for_each_problem(|problem, descent, metric| {
        let rising = &problem.design.rising;
        let ours = lane(&solve(problem, descent, metric).point, 0);
        let size = ours.len();
        let slopes = |cells: &[f64]| numerical_gradient(|cells| objective(problem, cells), cells);
        let (origin, at_origin) = (vec![0.0; size], slopes(&vec![0.0; size]));
        let moved = |cell| slopes(&(0..size).map(|at| if at == cell { 0.01 } else { 0.0 }).collect::<Vec<_>>());
        let moved: Vec<_> = (0..size).map(moved).collect();
        let solve_with = |binding: usize| {
            let mut steep = faer::Mat::<f64>::zeros(size, size);
            for (_, &[low, high]) in rising.iter().enumerate().filter(|(at, _)| binding >> at & 1 == 1) {
                for (row, column, sign) in [(low, low, 1.0), (high, high, 1.0), (low, high, -1.0), (high, low, -1.0)] {
                    steep[(row, column)] += 1e8 * sign;
                }
            }
            let hessian = faer::Mat::from_fn(size, size, |row, column| (moved[column][row] - at_origin[row]) / 0.01);
            let factors = (hessian + &steep).partial_piv_lu();
            (0..12).fold(origin.clone(), |cells, _| {
                let (cells, slopes) = (faer::ColRef::from_slice(&cells), slopes(&cells));
                (cells - factors.solve(faer::ColRef::from_slice(&slopes) + &steep * cells)).iter().copied().collect()
            })
        };
        let feasible = (0..1 << rising.len())
            .map(solve_with)
            .filter(|cells: &Vec<f64>| rising.iter().all(|&[low, high]| cells[high] - cells[low] > -1e-5));
        let best = feasible.min_by(|a, b| objective(problem, a).total_cmp(&objective(problem, b))).unwrap();
        assert!(ours.iter().zip(&best).all(|(ours, best)| (ours - best).abs() < 3e-3), "{ours:?}\n{best:?}");
    });
}

#[test]
fn a_descent_that_runs_out_of_steps_says_so() {
    for_each_problem(|problem, pooled, metric| {
        let mut descent = Descent::new(pooled.point.len(), pooled.multipliers.len());
        let stop = descent.run(metric, Effort { steps: 1, ..TIGHT }, |point| problem.gradient(point));
        assert_eq!(stop.unwrap(), Stop::StepLimit);
    });
}
