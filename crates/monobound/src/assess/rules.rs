//! The declared constraints in words, and a test of them that needs only scores.

use std::fmt;

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rayon::prelude::*;
use serde::Serialize;

use super::sample;
use crate::Result;
use crate::encode::{Rows, Source, Value};
use crate::order::Relation;
use crate::search::{Ensemble, Measure};
use crate::spec::{Shape, Spec, Task};

/// Rows of the data from which each rule is tried.
const TRIALS: usize = 1000;
/// A fall in the mean of less than this share of its scale is rounding.
const ROUNDING: f64 = 1e-5;

/// One declared constraint. Its `Display` is a sentence.
#[derive(Clone, Copy, Debug)]
pub struct Rule<'a> {
    spec: &'a Spec,
    pub(crate) feature: usize,
    /// For a pair, the less important feature.
    outranked: Option<usize>,
}

/// What came of trying a rule's move on rows of the data.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RuleCheck<'a> {
    /// The rule.
    pub rule: Rule<'a>,
    /// The user's reason for it.
    pub why: Option<&'a str>,
    /// The moves tried.
    pub trials: usize,
    /// Those that took the mean the wrong way.
    pub violations: usize,
}

impl<'a> Rule<'a> {
    /// Each monotone feature's rule, and then each pair's.
    pub(crate) fn all(spec: &'a Spec) -> impl Iterator<Item = Self> {
        let monotone = (0..spec.features().len()).filter(|&at| spec.features()[at].is_monotone());
        let pairs = spec.groups().iter().flat_map(|group| group.pairs()).map(|pair| Self::pair(spec, pair));
        monotone.map(|feature| Self::alone(spec, feature)).chain(pairs)
    }

    pub(super) fn alone(spec: &'a Spec, feature: usize) -> Self {
        Self { spec, feature, outranked: None }
    }

    pub(super) fn pair(spec: &'a Spec, (more, less): (usize, usize)) -> Self {
        Self { spec, feature: more, outranked: Some(less) }
    }

    /// The reason that the spec gives for the feature, or for the more important of a pair.
    pub fn why(&self) -> Option<&'a str> {
        self.spec.features()[self.feature].why.as_deref()
    }

    fn is_strong(&self) -> bool {
        self.spec.group_of(self.feature).is_some_and(|group| group.relation() == Relation::Strong)
    }

    /// Sets two copies of a row so that the rule puts the first no higher. `low` is less than `high`. Returns whether
    /// the move exists: none ends on a special code.
    #[must_use]
    pub(crate) fn stage(&self, [low, high]: [f64; 2], under: &mut [Value], over: &mut [Value]) -> bool {
        [under[self.feature], over[self.feature]] = [low, high].map(Value::from_height);
        let Some(less) = self.outranked else { return true };
        // A weak pair is swapped. A strong one moves that amount from wherever the less important stands.
        let start = if self.is_strong() { over[less].height_or(low) } else { low };
        let end = if self.is_strong() { start + (high - low) } else { high };
        [under[less], over[less]] = [end, start].map(Value::from_height);
        let feature = &self.spec.features()[less];
        !feature.special.contains(&feature.number(end))
    }
}

impl fmt::Display for Rule<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let feature = &self.spec.features()[self.feature];
        let (name, never) = (&feature.name, if feature.shape == Shape::Decreasing { "raises" } else { "lowers" });
        let Some(less) = self.outranked.map(|less| &self.spec.features()[less].name) else {
            let range = match feature.within {
                [low, high] if low.is_finite() && high.is_finite() => format!(", from {low} to {high}"),
                [low, _] if low.is_finite() => format!(", from {low} up"),
                [_, high] if high.is_finite() => format!(", up to {high}"),
                _ => String::new(),
            };
            return match &feature.order[..] {
                [first, .., last] => write!(formatter, "Moving {name} from {first} toward {last}"),
                _ => write!(formatter, "A higher {name}"),
            }
            .and_then(|()| write!(formatter, " never {never} the prediction{range}."));
        };
        let action = if self.is_strong() { "moving an amount" } else { "swapping so that the larger value goes" };
        write!(formatter, "{name} outranks {less}: {action} from the second to the first never {never} the prediction.")
    }
}

impl Serialize for Rule<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Tries every declared constraint on a seeded sample of rows, with values drawn from the feature's grid. This
/// tests the ensemble's mean from outside, whatever certificate it has.
///
/// # Errors
/// Those of [`Ensemble::score`].
pub fn check_rules<'a>(ensemble: &'a dyn Ensemble, source: &Source<'_>) -> Result<Vec<RuleCheck<'a>>> {
    let (encoder, spec) = (ensemble.encoder(), ensemble.encoder().spec());
    let scale = if spec.task() == Task::Regression { ensemble.target_variance().sqrt() } else { 1.0 };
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
        let mut scores = Vec::new();
        if !points.is_empty() {
            ensemble.score(&points, Measure::Variance, &mut scores)?;
        }
        let violations = scores.chunks(2).filter(|pair| pair[0].mean > pair[1].mean + ROUNDING * scale).count();
        let why = rule.why().filter(|_| rule.outranked.is_none());
        Ok(RuleCheck { rule, why, trials: scores.len() / 2, violations })
    };
    Rule::all(spec).collect::<Vec<_>>().into_par_iter().enumerate().map(check).collect()
}
