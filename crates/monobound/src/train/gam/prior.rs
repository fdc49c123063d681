//! What the terms look like before the data speak: a Gaussian prior, which is a sum of quadratic penalties.
//!
//! Spreads are standard deviations on the link's scale, which under the identity link is the target's own.

use std::collections::BTreeMap;
use std::ops::Range;

use faer::{Mat, unzip, zip};
use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand_distr::StandardNormal;

use super::design::{Design, Smooth};
use super::dot;
use super::matrix::{Matrix, cholesky};
use super::shrinkage::{Evidence, Shrinkage};
use crate::Result;
use crate::encode::Encoder;
use crate::lanes::LANES;
use crate::train::layout::Layout;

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
#[derive(Default)]
pub(super) struct Prior {
    patches: Vec<Patch>,
    /// Each level's unknown, and the number of its penalty, which is its square.
    levels: Vec<(usize, usize)>,
    shrinkage: Shrinkage,
}

/// The penalties on the intercept, on a curve's knots, or on a surface.
struct Patch {
    cells: Range<usize>,
    /// It only settles what the others leave open, so its λ is not learned.
    fixed: Mat<f64>,
    penalties: Vec<Penalty>,
    /// The sum of them all, each by its λ.
    precision: Mat<f64>,
}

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
        let pools = [USUAL, USUAL_BEND].map(|usual| prior.shrinkage.add_pool(usual, 1.0));
        for Smooth { margins, cells, .. } in &design.smooths {
            match &margins[..] {
                [] => prior.add_patch(cells.start, Mat::full(1, 1, VAGUE.powi(-2)), Vec::new()),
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

    fn add_patch(&mut self, first: usize, fixed: Mat<f64>, penalties: Vec<Penalty>) {
        let mut patch = Patch { cells: first..first + fixed.nrows(), precision: Mat::new(), fixed, penalties };
        patch.follow(&self.shrinkage.lambdas);
        self.patches.push(patch);
    }

    fn add_curve(&mut self, first: usize, layout: &Layout, is_monotone: bool, pools: [usize; 2]) {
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
        self.add_patch(first, fixed, penalties);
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
        self.add_patch(first, Mat::zeros(size, size), penalties);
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
        for Patch { cells: own, penalties, precision, .. } in &self.patches {
            let prior = penalties
                .iter()
                .any(|penalty| penalty.rank.is_none())
                .then(|| Matrix::Dense(precision.clone()).invert())
                .transpose()?;
            for Penalty { form, number, rank, credit, .. } in penalties {
                let before = prior
                    .as_ref()
                    .map_or(rank.unwrap_or(0) as f64, |prior| lambdas[*number] * prior.trace_with(0, form));
                let learned = before - lambdas[*number] * posterior.trace_with(own.start, form);
                let cells = &cells[own.clone()];
                let squares: f64 =
                    cells.iter().enumerate().map(|(at, cell)| cell * dot(form.col_as_slice(at), cells)).sum();
                evidence[*number] = Evidence::new(learned, credit * squares, own.len());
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

    pub(super) fn sampler(&self, unknowns: usize) -> Result<Sampler<'_>> {
        // What is not drawn stays in faintly, to make the form definite.
        let root = |patch: &Patch| cholesky(patch.sum(&self.shrinkage.lambdas, RIGID.recip()));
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

    fn follow(&mut self, lambdas: &[f64]) {
        self.precision = self.sum(lambdas, 1.0);
    }
}
