//! A test of the declared constraints that needs only scores.

use monobound_support::sample;
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rayon::prelude::*;
use serde::Serialize;

use crate::Result;
use crate::encode::{Rows, Source};
use crate::ensemble::Ensemble;
use crate::order::Rule;

/// Rows of the data from which each rule is tried.
const TRIALS: usize = 1000;
/// A fall in the mean of less than this share of its scale is rounding.
const ROUNDING: f64 = 1e-5;

/// What came of trying a rule's move on rows of the data.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RuleCheck<'a> {
    /// The rule.
    pub rule: Rule<'a>,
    /// The user's reason for it.
    pub why: Option<&'a str>,
    /// The position of its feature, or of the more important of a pair.
    pub feature: usize,
    /// The moves tried.
    pub trials: usize,
    /// Those that took the mean the wrong way.
    pub violations: usize,
}

/// Tries every declared constraint on a seeded sample of rows, with values drawn from the feature's grid. This
/// tests the ensemble's mean from outside, whatever certificate it has.
///
/// # Errors
/// Those of [`Ensemble::means`].
pub fn check_rules<'a>(ensemble: &'a dyn Ensemble, source: &Source<'_>) -> Result<Vec<RuleCheck<'a>>> {
    let (encoder, spec) = (ensemble.encoder(), ensemble.encoder().spec());
    let scale = ensemble.scale();
    let rows: Vec<Rows> = sample(source.rows(), TRIALS, 0).into_iter().map(|row| source.encode_row(row)).collect();
    let check = |(stream, rule): (usize, Rule<'a>)| {
        let mut random = ChaCha8Rng::seed_from_u64(0);
        random.set_stream(stream as u64);
        let (feature, grid) = (&spec.features()[rule.feature], &encoder.profiles()[rule.feature].grid);
        let mut points = Rows::new(spec.features().len());
        for row in rows.iter().cycle().take(TRIALS) {
            let Some([first, second]) = grid.sample_array(&mut random) else { break };
            let (mut under, mut over) = (row.row(0).to_vec(), row.row(0).to_vec());
            let [first, second] = [first, second].map(|number| feature.height(number));
            if rule.stage([first.min(second), first.max(second)], &mut under, &mut over) {
                points.push(&under);
                points.push(&over);
            }
        }
        let means = if points.is_empty() { Vec::new() } else { ensemble.means(&points)? };
        let violations = means.chunks(2).filter(|pair| pair[0] > pair[1] + ROUNDING * scale).count();
        let why = rule.why().filter(|_| rule.outranked.is_none());
        Ok(RuleCheck { rule, why, feature: rule.feature, trials: means.len() / 2, violations })
    };
    Rule::all(spec).collect::<Vec<_>>().into_par_iter().enumerate().map(check).collect()
}
