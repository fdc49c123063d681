//! A witness as the fields that changed, each with the rule that allows it; and the march that leads there.

use indexmap::IndexMap;
use rayon::prelude::*;
use serde::Serialize;

use crate::encode::{Decoded, Encoder, Profile, Source, Value};
use crate::order::{Rule, Side};
use crate::predict::Prediction;
use crate::search::{Bound, Stop, Visit};

/// One side of a row.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ExplainedBound<'a> {
    /// Which side.
    #[serde(skip)]
    pub side: Side,
    /// That end of a confident row's own interval; otherwise of the witness's, if one was found.
    pub bound: Option<f64>,
    /// Whether it is proven that the search domain holds no tighter witness, or none at all.
    pub exact: bool,
    /// Why the search ended.
    #[serde(skip)]
    pub stop: Stop,
    /// The witness, encoded.
    #[serde(skip)]
    pub witness: Option<Vec<Value>>,
    /// The witness's mean.
    pub mean: Option<f64>,
    /// The witness's variance.
    pub variance: Option<f64>,
    /// The fields in which the witness differs from the row.
    pub changes: Vec<Change<'a>>,
    /// The rows of the data that are like the witness in all those fields at once.
    pub rows_alike: Option<usize>,
    /// The march, if it was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<Trace<'a>>,
}

/// A field in which a witness differs from its row.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Change<'a> {
    /// The feature's name.
    pub feature: &'a str,
    /// The row's value.
    pub from: Decoded<'a>,
    /// The witness's value.
    pub to: Decoded<'a>,
    /// The declared rules that allow the change.
    pub rules: Vec<Rule<'a>>,
    /// The spec's reason for the feature's constraint.
    pub why: Option<&'a str>,
    /// The rows of the data with a value like the witness's: in the same bin, or else nearest to the same grid value.
    pub rows_alike: usize,
    #[serde(skip)]
    pub(super) profile: &'a Profile,
}

/// The points that the paper's march visits on one side of a row.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Trace<'a> {
    /// The monotone features' names.
    pub features: Vec<&'a str>,
    /// The points, tightest first.
    pub steps: Vec<Step<'a>>,
    /// Whether the march ran to its end within the budget.
    pub finished: bool,
    #[serde(skip)]
    pub(super) profiles: Vec<&'a Profile>,
}

/// One point of a march.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Step<'a> {
    /// Its value of each monotone feature.
    pub values: Vec<Decoded<'a>>,
    /// Its mean.
    pub mean: f64,
    /// What the measure gives.
    pub uncertainty: f64,
    /// Whether that is below ε, which ends the march.
    pub confident: bool,
}

/// A row with its answer, and the table in which values like its witnesses' are counted.
pub(super) struct PredictedRow<'a, 'b> {
    pub encoder: &'a Encoder,
    pub data: &'b Source<'b>,
    pub own: &'b [Value],
    pub as_written: &'b IndexMap<&'a str, Decoded<'a>>,
    pub prediction: Prediction<'b>,
}

impl<'a> PredictedRow<'a, '_> {
    pub(crate) fn bound(&self, side: Side, trace: Option<Trace<'a>>) -> ExplainedBound<'a> {
        let Self { encoder, own, prediction, .. } = *self;
        let witness = prediction.search(side).and_then(|search| search.witness.as_ref());
        let moved = witness.map_or(own, |witness| &witness.values);
        let mut alike_in_all = vec![true; self.data.rows()];
        let change = |position: usize| {
            let feature = &encoder.spec().features()[position];
            let rules = rules(encoder, own, moved, position, side);
            Change {
                feature: &feature.name,
                from: self.as_written[position],
                to: encoder.decode(position, moved[position]),
                profile: &encoder.profiles()[position],
                // It is the reason for the direction, and says nothing of a pair.
                why: feature.why.as_deref().filter(|_| rules.iter().any(|rule| rule.outranked.is_none())),
                rules,
                rows_alike: self.count_alike(position, moved[position], &mut alike_in_all),
            }
        };
        let changes = (0..own.len()).filter(|&position| moved[position] != own[position]).map(change).collect();
        ExplainedBound {
            side,
            bound: prediction.bound(side),
            exact: prediction.is_exact(side),
            stop: prediction.search(side).map_or(Stop::NotSearched, |search| search.stop),
            witness: witness.map(|witness| witness.values.clone()),
            mean: witness.map(|witness| witness.mean),
            variance: witness.map(|witness| witness.variance),
            changes,
            rows_alike: witness.map(|_| alike_in_all.iter().filter(|&&is_alike| is_alike).count()),
            trace,
        }
    }

    /// Counts the rows with a value like this one, and strikes the others from `alike_in_all`.
    fn count_alike(&self, position: usize, value: Value, alike_in_all: &mut [bool]) -> usize {
        let (encoder, column) = (self.encoder, self.data.column(position));
        let own_cell = cell(encoder, position, value);
        let count = |(&value, in_all): (&Value, &mut bool)| {
            let is_alike = cell(encoder, position, value) == own_cell;
            *in_all &= is_alike;
            usize::from(is_alike)
        };
        column.par_iter().zip(alike_in_all).with_min_len(4096).map(count).sum()
    }
}

/// A feature that moved against its own direction was paid for by more important ones that moved with theirs.
fn rules<'a>(encoder: &'a Encoder, own: &[Value], moved: &[Value], position: usize, side: Side) -> Vec<Rule<'a>> {
    let spec = encoder.spec();
    let gave_way = |at: usize| side.sign() * (own[at].height() - moved[at].height()) > 0.0;
    if gave_way(position) {
        return vec![Rule::alone(spec, position)];
    }
    let pairs = spec.group_of(position).into_iter().flat_map(|group| group.pairs());
    pairs.filter(|&(more, less)| less == position && gave_way(more)).map(|pair| Rule::pair(spec, pair)).collect()
}

/// Values are alike when this is the same: their bin, or else their nearest grid value.
fn cell(encoder: &Encoder, position: usize, value: Value) -> Option<usize> {
    let (feature, profile) = (&encoder.spec().features()[position], &encoder.profiles()[position]);
    if !feature.can_move(value.height()) || encoder.unsupported_value(position, value).is_some() {
        return None;
    }
    let number = feature.number(value.height());
    if feature.bins.is_some() {
        return Some(profile.edges.partition_point(|&edge| edge <= number));
    }
    let above = profile.grid.partition_point(|&value| value < number);
    let distance = |at: &usize| profile.grid.get(*at).map_or(f64::INFINITY, |value| (value - number).abs());
    [above.saturating_sub(1), above].into_iter().min_by(|a, b| distance(a).total_cmp(&distance(b)))
}

impl<'a> Trace<'a> {
    pub(super) fn new(encoder: &'a Encoder, (bound, visits): (Bound, Vec<Visit>), epsilon: f64) -> Self {
        let monotone = || encoder.spec().features().iter().enumerate().filter(|(_, feature)| feature.is_monotone());
        let step = |Visit { values, score }| Step {
            values: monotone().map(|(position, _)| encoder.decode(position, values[position])).collect(),
            mean: score.mean,
            uncertainty: score.uncertainty,
            confident: score.uncertainty < epsilon,
        };
        Self {
            features: monotone().map(|(_, feature)| feature.name.as_str()).collect(),
            profiles: monotone().map(|(position, _)| &encoder.profiles()[position]).collect(),
            steps: visits.into_iter().map(step).collect(),
            finished: bound.is_exact(),
        }
    }
}
