//! The form error: an allowance for misspecification, which all members share and so cannot show.
//!
//! A fit that spends d effective degrees of freedom on rows with information I has an estimation variance of d / I. When
//! the truth lies outside its family, a well-tuned smoother has a squared bias of the same order (Stone, 1982), most of
//! which no test could find. When the truth is a GLM it has none. Where a monotone curve is held flat, the fit and every
//! member can err on one side only, which is a bias of that order too. So the form error's square is
//!
//! ```text
//! (P(not a GLM | data) + the share that constraints take) × d / I  +  what a lack-of-fit test clearly finds.
//! ```

use super::lack_of_fit;
use super::members::{HEADROOM, Perturber};
use super::pooled::Pooled;
use crate::Result;
use crate::ensemble::Leverage;
use crate::family::Link;
use crate::model::Boosted;

/// What the pooled fit shows of its own misspecification. Squares are on the scale of its sums.
pub(super) struct Misspecification {
    /// d / I.
    variance: f64,
    /// The posterior probability that the truth is not a GLM.
    probability: f64,
    /// The share of the curves' freedom that the constraints take.
    share_held: f64,
    /// What the lack-of-fit test finds.
    found: f64,
    /// The mean square of the residuals, which the error cannot exceed.
    residual: f64,
    leverage: Leverage,
    /// Under a log link: the greatest sum, counted as the centre is, and how far it lies below what a member may predict.
    top: Option<[f64; 2]>,
}

impl Misspecification {
    pub(super) fn new(pooled: &Pooled<'_>, perturber: &Perturber<'_>) -> Result<Self> {
        let (information, curves) = (pooled.at.information().max(1e-100), &pooled.components[0]);
        let has_pairs = pooled.components.iter().any(|component| component.design.is_surface());
        let log_odds = if has_pairs { f64::INFINITY } else { curves.evidence_of_curvature() };
        let noise = pooled.likelihood.resampler.evidence() / information;
        let is_log = pooled.likelihood.family.link_kind() == Link::Log;
        Ok(Self {
            variance: pooled.spent() / information,
            probability: (1.0 + libm::exp(-log_odds)).recip(),
            share_held: curves.share_held(),
            found: lack_of_fit::mean_square(pooled, perturber)?,
            // That is their variance as a share of the prediction, which in logarithms is far less when it is large.
            residual: if is_log { libm::log1p(noise) } else { noise },
            leverage: leverage(pooled, information),
            top: is_log.then(|| top(pooled)),
        })
    }

    /// The form error of a model with these `trees`, and where it grows.
    ///
    /// Trees keep only a share of the terms, and so of the members' spread. Nothing resamples the trees, so the form error
    /// makes up for the rest. They also test the fit, and are taken to leave as much error as they remove.
    pub(super) fn allowance(&self, trees: Option<&Boosted>) -> (f64, Leverage) {
        let (share, weight) = trees.map_or((self.probability + self.share_held, 1.0), |trees| (1.0, trees.weight));
        let found = self.found.max(trees.map_or(0.0, |trees| trees.gain * self.residual));
        let bias = (share * self.variance + found).min(self.residual);
        let error = (bias + (1.0 - weight * weight) * self.variance).sqrt();
        // A fit that finds next to nothing does not know how its true sums are spread, beyond its errors.
        let least = self.variance.sqrt().hypot(error / weight);
        let placed = |Leverage { centre, spread }: Leverage| {
            let spread = spread.hypot(least).max(1e-30);
            match self.top {
                // The tilt would carry the dearest risks off the scale of the data, so it turns about them instead.
                Some([top, room]) if error * (top - centre).hypot(spread) > room * spread => {
                    Leverage { centre: top, spread: spread.hypot(top - centre) }
                }
                _ => Leverage { centre, spread },
            }
        };
        (error, placed(self.leverage))
    }
}

fn top(Pooled { at, tables, likelihood, .. }: &Pooled<'_>) -> [f64; 2] {
    let greatest = |all: &[f32]| f64::from(all.iter().copied().fold(f32::NEG_INFINITY, f32::max));
    let shortfall = libm::log(greatest(&likelihood.targets)) - greatest(&at.etas);
    [greatest(&likelihood.learned(&at.etas)) - tables.0[0][0], shortfall.max(0.0) + libm::log(HEADROOM.into())]
}

fn leverage(Pooled { at, tables, likelihood, .. }: &Pooled<'_>, information: f64) -> Leverage {
    let sums = likelihood.learned(&at.etas);
    let average = |of: &dyn Fn(f64) -> f64| {
        let rows = sums.iter().zip(&at.curvatures);
        rows.map(|(&sum, &curvature)| f64::from(curvature) * of(sum.into())).sum::<f64>() / information
    };
    let centre = average(&|sum| sum);
    Leverage { centre: centre - tables.0[0][0], spread: average(&|sum| (sum - centre).powi(2)).sqrt() }
}
