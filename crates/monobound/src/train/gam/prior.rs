//! What the terms look like before the data speak: a Gaussian prior, which is a sum of quadratic penalties.
//!
//! Spreads are standard deviations on the link's scale, which under the identity link is the target's own.

use std::collections::BTreeMap;
use std::ops::Range;

use faer::{ColRef, Mat, unzip, zip};
use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand_distr::StandardNormal;

use super::design::{Design, Smooth};
use super::dot;
use super::line::Line;
use super::matrix::{Matrix, cholesky};
use super::shrinkage::{Evidence, Shrinkage};
use crate::encode::Encoder;
use crate::lanes::LANES;
use crate::train::layout::Layout;
use crate::{Error, Result};

/// The usual spread of a slope over a feature's range, and of a surface.
const USUAL: f64 = 1.0;
/// That of a bend: one period of a sine, for the usual slope.
const USUAL_BEND: f64 = std::f64::consts::TAU * USUAL;
/// That of a level, which is a part of a feature's effect.
const USUAL_LEVEL: f64 = 0.3;
/// That of a level in a surface, as a share of the spread of a slope there.
const SURFACE_LEVEL: f64 = 0.5;
/// The spread of what the data alone decide: the intercept, and the jump at a step.
pub(in crate::train) const VAGUE: f64 = 10.0;
/// Levels have the tails that are usual in robust fits. Terms have Cauchy's, as many do nothing at all.
const LEVEL_FREEDOM: f64 = 4.0;
/// Levels share a pool when their numbers of rows have as many digits in this base. So rare levels can stay uncertain
/// beside common ones that are alike.
const POOL_BASE: usize = 8;
/// A surface is fitted to what the others leave, so it is charged in full for degrees of freedom that it shares with them,
/// and would be shrunk too hard. Its squares count this many times.
const OVERLAP: f64 = 2.0;
/// A λ that leaves nothing of what it penalises, short of one whose rounding would swamp the rest.
pub(super) const RIGID: f64 = 1e8;

/// Gives sixteen gradients of the penalties, as they would be if each were centred on a draw from the prior.
pub(in crate::train) type Sampler<'a> = Box<dyn Fn(&mut ChaCha8Rng) -> Mat<f64> + Sync + Send + 'a>;

/// The penalties of a component.
#[derive(Clone, Default)]
pub(super) struct Prior {
    patches: Vec<Patch>,
    /// Each level's unknown, and the number of its penalty, which is its square.
    levels: Vec<(usize, usize)>,
    shrinkage: Shrinkage,
}

/// The penalties on the intercept, on a curve's knots, or on a surface.
#[derive(Clone)]
struct Patch {
    cells: Range<usize>,
    /// It only settles what the others leave open, so its λ is not learned.
    fixed: Mat<f64>,
    penalties: Vec<Penalty>,
    line: Option<Line>,
    /// The sum of them all, each by its λ.
    precision: Mat<f64>,
}

#[derive(Clone)]
struct Penalty {
    form: Mat<f64>,
    /// Its place in the [`Shrinkage`].
    number: usize,
    /// Its rank, unless it overlaps another.
    rank: Option<usize>,
    /// The factor on its squares when its λ is learned.
    credit: f64,
    /// Whether the members draw from it.
    is_drawn: bool,
}

impl Prior {
    pub(super) fn new(encoder: &Encoder, design: &Design) -> Self {
        let mut prior = Self::default();
        let pools = [USUAL, USUAL_BEND, USUAL].map(|usual| prior.shrinkage.add_pool(usual, 1.0));
        pools[..2].iter().for_each(|&pool| prior.shrinkage.let_vanish(pool));
        for Smooth { margins, cells, .. } in &design.smooths {
            match &margins[..] {
                [] => prior.add_patch(cells.start, Mat::full(1, 1, VAGUE.powi(-2)), Vec::new(), None),
                [along] => {
                    let feature = along.axis().coordinate.features()[0];
                    prior.add_curve(
                        cells.start,
                        &along.layout,
                        encoder.spec().features()[feature].is_monotone(),
                        pools,
                    );
                    prior.add_levels(
                        cells.start + along.axis().knots.len()..cells.end,
                        &encoder.profiles()[feature].level_rows,
                    );
                }
                [down, across, ..] => prior.add_surface(cells.start, [&down.layout, &across.layout]),
            }
        }
        prior
    }

    fn penalty(&mut self, form: Mat<f64>, pool: usize, rank: Option<usize>) -> Penalty {
        Penalty { form, number: self.shrinkage.add_penalty(pool), rank, credit: 1.0, is_drawn: true }
    }

    fn add_patch(&mut self, first: usize, fixed: Mat<f64>, penalties: Vec<Penalty>, line: Option<Line>) {
        let mut patch = Patch { cells: first..first + fixed.nrows(), precision: Mat::new(), fixed, penalties, line };
        patch.follow(&self.shrinkage.lambdas);
        self.patches.push(patch);
    }

    fn add_curve(&mut self, first: usize, layout: &Layout, is_monotone: bool, pools: [usize; 3]) {
        let distance = |knot: &usize| layout.positions[*knot].abs();
        let Some(middle) = (0..layout.axis.knots.len()).min_by(|a, b| distance(a).total_cmp(&distance(b))) else {
            return;
        };
        let [slopes, bends, jumps] = layout.roughness();
        let mut fixed = jumps * VAGUE.powi(-2);
        // A curve is pinned at its middle, so that its levels are measured from a typical value.
        fixed[(middle, middle)] += RIGID;
        // A monotone curve can follow random bends only by rising, so where the truth is flat all members would drift up
        // together.
        let bends = Penalty { is_drawn: !is_monotone, ..self.penalty(bends, pools[1], None) };
        let penalties = vec![self.penalty(slopes, pools[0], None), bends];
        let line = Line::new(&layout.axis, middle, || self.shrinkage.add_penalty(pools[2]));
        self.add_patch(first, fixed, penalties, line);
    }

    fn add_levels(&mut self, unknowns: Range<usize>, level_rows: &[usize]) {
        let mut pools = BTreeMap::new();
        for (unknown, rows) in unknowns.zip(level_rows) {
            let digits = rows.max(&1).ilog(POOL_BASE);
            let pool = *pools.entry(digits).or_insert_with(|| self.shrinkage.add_pool(USUAL_LEVEL, LEVEL_FREEDOM));
            self.levels.push((unknown, self.shrinkage.add_penalty(pool)));
        }
    }

    /// With Q the roughness along each margin, the first penalty is Q₁⊗Q₂. It is zero for a sum of two curves, so it
    /// shrinks toward the additive fit. The second is on that sum, by which the surface can take over what the curves
    /// fitted in its place.
    fn add_surface(&mut self, first: usize, layouts: [&Layout; 2]) {
        let level = SURFACE_LEVEL.powi(-2);
        let [down, across] = layouts.map(|layout| layout.line_roughness(!layout.is_rough, 0.0, level));
        let [down_line, across_line] = layouts.map(|layout| layout.line_roughness(true, USUAL_BEND.powi(-2), level));
        let [down_mean, across_mean] = layouts.map(Layout::mean_square);
        let additive = down_line.kron(&across_mean) + down_mean.kron(across_line + across_mean);
        let (size, rank) = (additive.nrows(), (down.nrows() - 1) * (across.nrows() - 1));
        let pools = [(); 2].map(|()| self.shrinkage.add_pool(USUAL, 1.0));
        let interaction = Penalty { credit: OVERLAP, ..self.penalty(down.kron(across), pools[0], Some(rank)) };
        let penalties = vec![interaction, self.penalty(additive, pools[1], Some(size - rank))];
        self.add_patch(first, Mat::zeros(size, size), penalties, None);
    }

    /// Gives a surface's interaction this λ, and returns the part of the log determinant of its precision that depends on it.
    pub(super) fn set_lambda(&mut self, lambda: f64) -> f64 {
        self.shrinkage.restart(lambda);
        self.patches[0].follow(&self.shrinkage.lambdas);
        self.patches[0].penalties[0].rank.unwrap_or(0) as f64 * libm::log(lambda)
    }

    /// Each level's unknown, with its λ.
    pub(super) fn levels(&self) -> impl Iterator<Item = (usize, f64)> {
        self.levels.iter().map(|&(unknown, at)| (unknown, self.shrinkage.lambdas[at]))
    }

    /// The objective's curvature, given the likelihood's.
    pub(super) fn added_to(&self, mut curvature: Matrix) -> Matrix {
        self.patches.iter().for_each(|patch| curvature.add_block(patch.cells.start, &patch.precision));
        self.levels().for_each(|(unknown, lambda)| curvature.add(unknown, unknown, lambda));
        curvature
    }

    /// How many unknowns it determines, rather than the data.
    pub(super) fn determined(&self, posterior: &Matrix) -> f64 {
        let of_patches = self.patches.iter().map(|patch| posterior.trace_with(patch.cells.start, &patch.precision));
        of_patches.chain(self.levels().map(|(unknown, lambda)| lambda * posterior.get(unknown, unknown))).sum()
    }

    /// The gradient of the penalties.
    pub(super) fn gradient(&self, cells: &[f64]) -> Vec<f64> {
        let mut gradient = vec![0.0; cells.len()];
        for Patch { cells: own, precision, .. } in &self.patches {
            own.clone().for_each(|at| gradient[at] = dot(precision.col_as_slice(at - own.start), &cells[own.clone()]));
        }
        self.levels().for_each(|(unknown, lambda)| gradient[unknown] = lambda * cells[unknown]);
        gradient
    }

    /// Moves each λ toward the one that makes the data likeliest, given the fit and its covariance.
    pub(super) fn adapt(&mut self, cells: &[f64], posterior: &Matrix) -> Result<()> {
        let lambdas = &self.shrinkage.lambdas;
        let mut evidence = vec![Evidence::default(); lambdas.len()];
        for patch @ Patch { cells: own, penalties, line, .. } in &self.patches {
            let cells = ColRef::from_slice(&cells[own.clone()]);
            // The posterior variance of a form's square root, summed over its directions, and its value at the fit.
            let moments = |form: &Mat<f64>| (posterior.trace_with(own.start, form), cells.transpose() * form * cells);
            let prior = penalties
                .iter()
                .any(|penalty| penalty.rank.is_none())
                .then(|| Matrix::Dense(patch.sum(lambdas, 1.0)).invert())
                .transpose()?;
            for Penalty { form, number, rank, credit, .. } in penalties {
                let before = prior
                    .as_ref()
                    .map_or(rank.unwrap_or(0) as f64, |prior| lambdas[*number] * prior.trace_with(0, form));
                let (variance, squares) = line.as_ref().map_or_else(
                    || moments(form),
                    |line| {
                        let (variance, squares) = moments(&line.of_rest(form));
                        (variance + line.unknown_part(form), squares)
                    },
                );
                evidence[*number] = Evidence::new(before - lambdas[*number] * variance, credit * squares, own.len());
            }
            if let Some(line) = line {
                let (variance, square) = moments(&line.square());
                evidence[line.number] =
                    Evidence::new(1.0 - lambdas[line.number] * (variance + line.variance), square, 1);
            }
        }
        for &(unknown, at) in &self.levels {
            evidence[at] =
                Evidence::new(1.0 - lambdas[at] * posterior.get(unknown, unknown), cells[unknown].powi(2), 1);
        }
        self.shrinkage.update(&evidence);
        self.patches.iter_mut().for_each(|patch| patch.follow(&self.shrinkage.lambdas));
        Ok(())
    }

    /// The log Bayes factor against every curve being a straight line, when each is as likely to be one as not. A curve's
    /// own is the density of a rest of zero under the prior, over that under the posterior (the Savage–Dickey ratio).
    /// The spreads of the slopes and of the bends were chosen to suit the data, and are charged one each (Akaike, 1974).
    pub(super) fn evidence_of_curvature(&self, cells: &[f64], posterior: &Matrix) -> f64 {
        let log_factor = |patch: &Patch| {
            let (own, zeros) = (ColRef::from_slice(&cells[patch.cells.clone()]), vec![0.0; patch.cells.len()]);
            let (first, size) = (patch.cells.start, patch.cells.len());
            let covariance = Mat::from_fn(size, size, |row, column| posterior.get(first + row, first + column));
            let (rest, covariance) = match &patch.line {
                Some(line) => line.rest(own, &covariance),
                None => (own.to_owned(), covariance),
            };
            let log_determinant = |matrix| Matrix::Dense(matrix).log_integral(&zeros).map(|integral| -integral);
            let of_covariance = log_determinant(covariance.clone())?;
            let distance =
                Matrix::Dense(covariance).log_integral(&Vec::from_iter(rest.iter().copied()))? + of_covariance;
            Ok::<_, Error>((distance + of_covariance + log_determinant(patch.sum(&self.shrinkage.lambdas, 1.0))?) / 2.0)
        };
        // A curve whose covariance has lost its precision says nothing.
        let factors = self.patches.iter().filter(|patch| patch.cells.len() > 2).flat_map(log_factor);
        factors.map(|log| libm::log(1.0_f64.midpoint(libm::exp(log)))).sum::<f64>() - 2.0
    }

    pub(super) fn sampler(&self, unknowns: usize) -> Result<Sampler<'_>> {
        // What is not drawn stays in faintly, to make the form definite.
        let root = |patch: &Patch| cholesky(patch.total(&self.shrinkage.lambdas, RIGID.recip()));
        let roots = self.patches.iter().map(root).collect::<Result<Vec<_>>>()?;
        Ok(Box::new(move |random: &mut ChaCha8Rng| {
            let mut gradients = Mat::<f64>::from_fn(unknowns, LANES, |_, _| random.sample(StandardNormal));
            for (patch, root) in self.patches.iter().zip(&roots) {
                let drawn = root * gradients.get(patch.cells.clone(), ..);
                gradients.get_mut(patch.cells.clone(), ..).copy_from(drawn);
            }
            for (unknown, lambda) in self.levels() {
                gradients.as_mut().row_mut(unknown).iter_mut().for_each(|gradient| *gradient *= lambda.sqrt());
            }
            gradients
        }))
    }
}

impl Patch {
    /// The sum of its penalties, with this factor on those that the members do not draw from.
    fn sum(&self, lambdas: &[f64], undrawn: f64) -> Mat<f64> {
        let mut sum = &self.fixed * undrawn;
        for Penalty { form, number, is_drawn, .. } in &self.penalties {
            let weight = lambdas[*number] * if *is_drawn { 1.0 } else { undrawn };
            zip!(&mut sum, form).for_each(|unzip!(sum, entry)| *sum += weight * entry);
        }
        sum
    }

    /// The same with its line.
    fn total(&self, lambdas: &[f64], undrawn: f64) -> Mat<f64> {
        let sum = self.sum(lambdas, undrawn);
        match &self.line {
            Some(line) => line.of_rest(&sum) + line.square() * lambdas[line.number],
            None => sum,
        }
    }

    fn follow(&mut self, lambdas: &[f64]) {
        let of_rest = self.sum(lambdas, 1.0);
        self.line.iter_mut().for_each(|line| line.follow(lambdas[line.number], &of_rest));
        self.precision = self.total(lambdas, 1.0);
    }
}
