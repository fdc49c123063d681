//! The pooled fit against a plain solver that shares no code with it, and its choice of shrinkage.

use faer::linalg::solvers::Solve;
use faer::{Col, ColRef, Mat};
use rand::RngExt;

use super::*;
use crate::ensemble::Mean;
use crate::lanes::LANES;
use crate::tests::frame::{Frame, event, normal};
use crate::tests::support::random;
use crate::train::gam::{Component, Smooth};
use crate::{Silent, Spec};

/// Hands `check` the first fit of a table.
fn with_first_fit(spec: &str, frame: &Frame, check: impl FnOnce(&mut Pooled<'_>)) {
    let spec: Spec = spec.parse().unwrap();
    let (encoder, Sample { rows, target }) = Encoder::fit(&spec, &frame.batch()).unwrap();
    let (mean, variance) = target.moments();
    let output = Output::new(spec.family(), spec.family().standardise(mean, variance), LANES, Mean::Central);
    let (resampler, meter) = (Resampler::new(&rows, &target), Meter::new(&Silent, 1));
    let layouts = layout::curves(&encoder, &rows, &target, resampler.evidence());
    let likelihood = Likelihood::new(&target, &resampler, &output);
    check(&mut Pooled::new(&encoder, &rows, layouts, likelihood, &meter).unwrap());
}

/// Hands `check` a small problem of each family, solved far more closely than a fit needs. The outcome falls over part of
/// feature a.
fn for_each_problem(keys: &str, shape: &str, check: impl Fn(&Pooled<'_>)) {
    for family in ["bernoulli", "normal", "poisson", "gamma", "tweedie"] {
        let mut random = random(0);
        let row = |row: usize| {
            let [a, b, k, noise] = [6, 12, 3, 100].map(|values| f64::from(random.random_range(0..values)));
            let sum = (1.3 * a).sin() + 0.2 * a + a * b / 40.0 - 0.5 * k + noise / 25.0 - 2.0;
            let y = match family {
                "bernoulli" => f64::from(sum > 0.0),
                "normal" => sum,
                "gamma" => sum.exp(),
                _ => sum.exp().floor(),
            };
            [a, b, k, y, [1.0, 2.0][row % 2]]
        };
        let frame = Frame::of_rows(["a", "b", "k", "y", "w"], &Vec::from_iter((0..600).map(row)));
        let task = if family == "bernoulli" { "" } else { &format!("task = 'regression'\nfamily = '{family}'") };
        let features = format!("{{ a = '{shape}', b = 'free', k = 'categorical' }}");
        let spec = format!("target = 'y'\nweight = 'w'\n{task}\n{keys}\nfeatures = {features}");
        with_first_fit(&spec, &frame, |pooled| {
            pooled.learn().unwrap();
            pooled.add_pairs().unwrap();
            (0..300).for_each(|_| pooled.sweep(false, true).unwrap());
            check(pooled);
        });
    }
}

/// The weight of a term's cell in a row: the product of its interpolation weights along each margin.
fn weight(smooth: &Smooth, mut cell: usize, row: usize) -> f64 {
    let along = smooth.margins.iter().rev().map(|margin| {
        let (size, place) = (margin.axis().size(), f64::from(margin.cells[row]) + f64::from(margin.fractions[row]));
        let knot = cell % size;
        cell /= size;
        (1.0 - (place - knot as f64).abs()).max(0.0)
    });
    along.product()
}

/// The objective as `gam` states it, with dense matrices, and with the loss differentiated numerically.
struct Dense<'a> {
    pooled: &'a Pooled<'a>,
    design: Mat<f64>,
    penalty: Mat<f64>,
}

impl<'a> Dense<'a> {
    fn new(pooled: &'a Pooled<'a>) -> Self {
        let cells_of = |smooth: &'a Smooth| (0..smooth.cells.len()).map(move |cell| (smooth, cell));
        let cells = Vec::from_iter(pooled.components.iter().flat_map(|of| &of.design.smooths).flat_map(cells_of));
        let design = Mat::from_fn(pooled.rows.len(), cells.len(), |row, at| weight(cells[at].0, cells[at].1, row));
        let (mut penalty, mut first) = (Mat::zeros(cells.len(), cells.len()), 0);
        for component in &pooled.components {
            let size = component.cells.len();
            for at in 0..size {
                let column = component.penalty_gradient(&Vec::from_iter((0..size).map(|own| f64::from(own == at))));
                penalty.col_as_slice_mut(first + at)[first..first + size].copy_from_slice(&column);
            }
            first += size;
        }
        Self { pooled, design, penalty }
    }

    fn loss(&self, row: usize, eta: f64) -> f64 {
        let Likelihood { family, weights, targets, dispersion, .. } = &self.pooled.likelihood;
        f64::from(weights[row]) * family.deviance(family.inverse(eta), targets[row].into()) / (2.0 * dispersion)
    }

    fn objective(&self, cells: &Col<f64>) -> f64 {
        let losses: f64 = (&self.design * cells).iter().enumerate().map(|(row, &eta)| self.loss(row, eta)).sum();
        losses + cells.transpose() * &self.penalty * cells / 2.0
    }

    /// Newton's method, with a steep penalty on the rises that are `held` at zero.
    fn minimum(&self, held: impl Iterator<Item = [usize; 2]>) -> Col<f64> {
        const BY: f64 = 1e-3;
        let mut penalty = self.penalty.clone();
        for [low, high] in held {
            for (row, column, sign) in [(low, low, 1.0), (high, high, 1.0), (low, high, -1.0), (high, low, -1.0)] {
                penalty[(row, column)] += 1e8 * sign;
            }
        }
        let start = Col::from_fn(penalty.nrows(), |at| f64::from(at == 0) * self.pooled.likelihood.constant);
        (0..12).fold(start, |cells, _| {
            let etas = &self.design * &cells;
            let differences = |factors: [f64; 3]| {
                let around = |row: usize| [-BY, 0.0, BY].map(|by| self.loss(row, etas[row] + by));
                Col::from_fn(etas.nrows(), |row| {
                    around(row).iter().zip(factors).map(|(loss, by)| loss * by).sum::<f64>()
                })
            };
            let gradient = self.design.transpose() * differences([-0.5, 0.0, 0.5]) / BY + &penalty * &cells;
            let curvatures = differences([1.0, -2.0, 1.0]) / (BY * BY);
            let hessian = self.design.transpose() * curvatures.as_diagonal() * &self.design + &penalty;
            let step = hessian.partial_piv_lu().solve(gradient);
            let longest = (&self.design * &step).norm_max();
            cells - step / (longest / 2.0).max(1.0)
        })
    }

    #[track_caller]
    fn assert_fit_is(&self, best: &Col<f64>) {
        let ours = self.pooled.tables.0.concat();
        let gap = (&self.design * (ColRef::from_slice(&ours) - best)).norm_max();
        assert!(gap < 3e-3, "{:?}: a row's sum is off by {gap}", self.pooled.likelihood.family);
    }
}

/// Every set of binding constraints is tried, and the best feasible answer is the optimum.
#[test]
fn monotone_curves_are_those_of_an_exhaustive_active_set_solver() {
    for_each_problem("interactions = 'none'", "increasing", |pooled| {
        let (dense, Component { constraints, multipliers, .. }) = (Dense::new(pooled), &pooled.components[0]);
        assert!(multipliers.iter().any(|&multiplier| multiplier > 1.0), "no constraint binds");
        let rising = &constraints.rising;
        let held = |set: usize| (0..rising.len()).filter(move |at| set >> at & 1 == 1).map(|at| rising[at]);
        let feasible = (0..1 << rising.len())
            .map(|set| dense.minimum(held(set)))
            .filter(|cells| rising.iter().all(|&[low, high]| cells[high] - cells[low] > -1e-5));
        dense.assert_fit_is(&feasible.min_by(|a, b| dense.objective(a).total_cmp(&dense.objective(b))).unwrap());
    });
}

#[test]
fn backfitting_a_surface_reaches_the_joint_minimum() {
    for_each_problem("interactions = [['a', 'b']]", "free", |pooled| {
        assert!(pooled.components[1].design.is_surface());
        let dense = Dense::new(pooled);
        dense.assert_fit_is(&dense.minimum(std::iter::empty()));
    });
}

/// Without relaxation, the degrees of freedom swing tenfold from each update to the next.
#[test]
fn the_shrinkage_of_many_correlated_curves_settles() {
    const WIDTH: usize = 60;
    let names: [String; WIDTH + 1] = std::array::from_fn(|at| format!("x{at}"));
    let features: String = names[1..].iter().map(|name| format!("{name} = 'increasing'\n")).collect();
    for seed in 0..3 {
        let frame = Frame::simulate(names.each_ref().map(String::as_str), 1000, seed, |random| {
            let shared = normal(random);
            let mut row = [(); WIDTH + 1].map(|()| shared / 2.0 + normal(random));
            row[0] = event(random, (1..=WIDTH).map(|at| row[at].tanh() / (1.0 + at as f64 / 5.0)).sum());
            row
        });
        with_first_fit(&format!("target = 'x0'\n[features]\n{features}"), &frame, |pooled| {
            let spent = [(); 12].map(|()| pooled.learn_once().map(|()| pooled.spent()).unwrap());
            assert!(spent[8..].windows(2).all(|pair| (pair[1] / pair[0] - 1.0).abs() < 0.2), "{spent:?}");
        });
    }
}
