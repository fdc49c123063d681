//! The engine of a shape-constrained generalised additive model (GAM), which the default recipe and the test of
//! directions share.
//!
//! The unknowns θ are the cells of the terms' tables. With xᵢ row i's interpolation weights, ℓ half the unit deviance
//! and φ the dispersion, the objective is convex:
//!
//! ```text
//! Σᵢ wᵢ ℓ(yᵢ, xᵢ·θ) / φ  +  ½ Σₖ λₖ θᵀSₖθ    subject to no fall along a monotone axis.
//! ```
//!
//! As in mgcv, a term is its [margins](Margin) and penalties, and a few passes over the discretised rows drive the fit.

mod component;
mod design;
mod likelihood;
mod line;
mod margin;
mod matrix;
mod monotone;
mod multipliers;
mod prior;
mod roughness;
mod shrinkage;

pub(super) use component::Component;
pub(super) use design::{CHUNK, Design, Smooth};
pub(super) use likelihood::{Expansion, Likelihood};
pub(super) use margin::Margin;
pub(super) use matrix::Matrix;
pub(super) use monotone::Tables;
pub(super) use multipliers::Projection;
pub(super) use prior::{Sampler, VAGUE};

pub(super) fn dot(first: &[f64], second: &[f64]) -> f64 {
    first.iter().zip(second).map(|(a, b)| a * b).sum()
}
