//! The default recipe: a monotone piecewise-linear additive model with pairs, whose members' spread tracks the
//! estimation error.
//!
//! The unknowns θ are the cells of the terms' tables. With xᵢ row i's interpolation weights, ℓ half the unit deviance
//! and φ the dispersion, the *pooled* fit minimises the convex objective
//!
//! ```text
//! Σᵢ wᵢ ℓ(yᵢ, xᵢ·θ) / φ  +  ½ Σₖ λₖ ‖Cₖθ‖²    subject to no fall along a monotone axis,
//! ```
//!
//! where the contrasts Cₖ are slopes, bends and levels, and the data chooses each λₖ by its marginal likelihood. The
//! [`curves`] are solved together by Newton's method, and the [`pairs`] one at a time around them. Each of the
//! [`members`] is then a random perturbation of the pooled fit, and [`form`] estimates the error that they all share.

mod curves;
mod descent;
mod design;
mod form;
mod levels;
mod likelihood;
mod members;
mod metric;
mod pairs;
mod passes;
mod precision;
mod prior;
mod steps;
#[cfg(test)]
mod tests;

use rayon::prelude::*;

use crate::encode::{Encoder, Sample};
use crate::ensemble::Output;
use crate::lanes::LANES;
use crate::model::Term;
use crate::progress::Meter;
use crate::resample::Resampler;
use crate::{Error, Progress, Result};
use curves::Curves;
use likelihood::Likelihood;
use members::Pooled;
use pairs::Pairs;

/// One unknown, in each lane.
type Column = [f64; LANES];

/// The stages of the pooled fit that report progress.
const STAGES: usize = 4;
/// Vectors of members are fitted side by side only while they have at most this many unknowns in all, to bound memory.
const UNKNOWNS_AT_ONCE: usize = 1 << 19;

/// The terms, with the intercept first, and the form error.
pub(super) fn fit(
    encoder: &Encoder,
    Sample { rows, target }: Sample,
    output: &Output,
    seed: u64,
    progress: &dyn Progress,
) -> Result<(Vec<Term>, f64)> {
    let meter = Meter::new(progress, STAGES + output.width());
    let resampler = Resampler::new(&rows, &target);
    let likelihood = Likelihood::new(&target, &resampler, output);

    let mut curves =
        Curves::start(encoder, &rows, &target, likelihood, output.constant_sum(target.moments().0), &meter)?;
    meter.advance(1)?;
    curves.add_steps(encoder, &rows)?;
    curves.choose_smoothness()?;
    meter.advance(1)?;
    let mut pairs = Pairs::fit(encoder, &rows, &mut curves, seed)?;
    meter.advance(1)?;
    curves.finish()?;
    pairs.sweep(&mut curves)?;
    meter.advance(1)?;

    let pooled = Pooled::new(&curves, &pairs, &target);
    let all_members = || {
        let vectors: Vec<usize> = (0..output.width()).collect();
        let mut terms = pooled.empty_terms(output.width());
        for vectors in vectors.chunks((UNKNOWNS_AT_ONCE / curves.design.unknowns).max(1)) {
            let fitted = vectors.par_iter().with_max_len(1).map(|&vector| pooled.members(seed, vector));
            for (&vector, tables) in vectors.iter().zip(fitted.collect::<Result<Vec<_>>>()?) {
                members::fill(&mut terms, tables, vector, output);
            }
        }
        for term in &mut terms {
            *term = Term::new(term.axes.clone(), term.averages(output), std::mem::take(&mut term.table));
            term.level_up(encoder.spec());
        }
        Ok::<_, Error>(terms)
    };
    let (terms, form_error) = rayon::join(all_members, || form::error(encoder, &pooled));
    Ok((terms?, form_error?))
}

/// Lane by lane.
fn dot(first: &[Column], second: &[Column]) -> Column {
    first.iter().zip(second).fold([0.0; LANES], |sum, (a, b)| std::array::from_fn(|lane| sum[lane] + a[lane] * b[lane]))
}

/// Adds `addend` to `sum`, entry by entry.
fn add(sum: &mut [Column], addend: &[Column]) {
    sum.as_flattened_mut().iter_mut().zip(addend.as_flattened()).for_each(|(sum, addend)| *sum += addend);
}

fn lost_precision() -> Error {
    Error::in_table("the fit lost its precision; look for extreme values or weights")
}
