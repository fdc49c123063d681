//! For each row, the least favourable value of one feature at which it would be approved as confident.
//!
//! Approval by a row's own interval is monotone, so a bracket around its edge is narrowed: by bisection over the feature's
//! grid, and then by secants, as the model is about linear between two grid values. Confidence is not monotone, so where
//! the edge is unsure the values beyond it are tried in turn.

use std::ops::Range;

use rayon::prelude::*;

use super::Approval;
use super::ladder::{Ladder, quantity, span, written};
use crate::data::{Batch, Series};
use crate::encode::{Decoded, Doubt, Rows, Source, Value, is_beyond, series};
use crate::ensemble::Ensemble;
use crate::lanes::LANES;
use crate::order::Side;
use crate::predict::{PredictOptions, Scored, chunk_size};
use crate::progress::Meter;
use crate::search::partition_point;
use crate::spec::Feature;
use crate::{Error, Progress, Result, limits};

/// Without a step, an offer is this many times as fine as the feature's grid, at least.
const FINENESS: f64 = 1000.0;
/// Where an unsure edge has too many values beyond it to try them all, this many are tried between two grid values.
const TRIES: usize = 8;

/// An ensemble with checked options, ready to make offers for any number of batches.
pub struct Offerer<'a> {
    approval: Approval<'a>,
    at: usize,
    direction: f64,
    span: [f64; 2],
    /// The feature's own step, or else one that is fine enough.
    step: f64,
    /// The quantities of its grid, in order toward approval.
    grid: Vec<f64>,
}

/// A row's offer; or, if it has none, the doubt that no value of the feature could mend.
type Offer = std::result::Result<(f64, Scored), Option<Doubt>>;

/// What is known of where a row's approval begins.
struct Bracket<'a> {
    ladder: Ladder<'a>,
    /// From here on the row's formulas keep their directions, and approval is monotone.
    start: usize,
    /// The last position that is known to fail, and the first that is known to pass, with their margins.
    fails: Option<(usize, f64)>,
    passes: Option<(usize, f64, Scored)>,
    probes: usize,
}

impl<'a> Offerer<'a> {
    /// For an increasing or decreasing feature.
    ///
    /// # Errors
    /// [`Error::Option`] when there is no such feature, no threshold, or the adverse side is not known; and those of
    /// [`Predictor::new`](crate::Predictor::new).
    pub fn new(ensemble: &'a dyn Ensemble, feature: &str, options: &PredictOptions) -> Result<Self> {
        let (encoder, approval) = (ensemble.encoder(), Approval::new(ensemble, options)?);
        let (features, can_move) =
            (encoder.spec().features(), |of: &&Feature| of.is_monotone() && of.followed().is_none());
        let Some(at) = features.iter().position(|of| of.name == feature && can_move(&of)) else {
            let names = Vec::from_iter(features.iter().filter(can_move).map(|of| &of.name));
            return Err(Error::Option(format!(
                "an offer is of an increasing or decreasing feature, and {feature:?} is not among them: {names:?}"
            )));
        };
        let (declared, profile) = (&features[at], &encoder.profiles()[at]);
        let direction = approval.direction(declared);
        let span = span(encoder, at, direction)
            .ok_or_else(|| Error::Option(format!("training had no number of {feature:?} to offer")))?;
        let mut grid = Vec::from_iter(profile.grid.iter().copied().filter(|&number| !is_beyond(number)));
        grid.sort_by(|a, b| (direction * a).total_cmp(&(direction * b)));
        let is_whole = grid.iter().chain(&span).chain(&profile.median).all(|number| number.fract() == 0.0);
        let gaps = grid.windows(2).map(|pair| (pair[1] - pair[0]).abs());
        let size = span[0].abs().max(span[1].abs());
        let finest = (gaps.fold(size, f64::min) / FINENESS).max(size * 1e-13);
        let fine = libm::exp10(libm::log10(if is_whole { (size * 1e-13).max(1.0) } else { finest }).floor());
        let step = declared.action.and_then(|action| action.step).unwrap_or(fine);
        Ok(Self { approval, at, direction, span, step, grid })
    }

    /// The columns `offer`, and `mean`, `lower` and `upper` at the offer, on the current rayon thread pool. They are empty
    /// where there is none, and `reason` then says why. A row's answer does not depend on the other rows.
    ///
    /// # Errors
    /// Those of [`Predictor::predict`](crate::Predictor::predict).
    pub fn offers(&self, batch: &Batch<'_>, progress: &dyn Progress) -> Result<Vec<(String, Series)>> {
        let encoder = self.approval.ensemble.encoder();
        let (source, chunk) = (encoder.read(batch)?, chunk_size(self.approval.ensemble));
        let (meter, mut offers) = (Meter::new(progress, source.rows()), vec![Err(None); source.rows()]);
        offers.par_chunks_mut(chunk).enumerate().try_for_each(|(index, offers)| {
            self.offer_each(&source, index * chunk, offers, &meter)?;
            meter.advance(offers.len())
        })?;
        let feature = &encoder.spec().features()[self.at];
        let cells = offers.iter().map(|offer| offer.map_or(Decoded::Missing, |(number, _)| written(feature, number)));
        let numbers = |of: fn(Scored) -> f64| {
            Series::Numbers(offers.iter().map(|offer| offer.map_or(f64::NAN, |(_, scored)| of(scored))).collect())
        };
        let reason = |doubt: Option<Doubt>| match doubt {
            Some(doubt) => format!("no value mends this ({})", encoder.describe(doubt)),
            None => "no value was found that the model is sure of and approves".into(),
        };
        let columns = [
            ("offer", series(feature, cells)),
            ("mean", numbers(|scored| scored.score.mean)),
            ("lower", numbers(|scored| scored.interval[0])),
            ("upper", numbers(|scored| scored.interval[1])),
            ("reason", Series::texts(offers.iter().map(|offer| offer.err().map(reason)))),
        ];
        Ok(columns.map(|(name, series)| (name.to_owned(), series)).into())
    }

    /// The rows from `first` on take their steps together, so that each call to the ensemble has many points.
    fn offer_each(&self, source: &Source<'_>, first: usize, offers: &mut [Offer], meter: &Meter<'_>) -> Result<()> {
        let (mut rows, encoder) = (Rows::new(1), self.approval.ensemble.encoder());
        source.encode_into(first..first + offers.len(), &mut rows);
        let has_step = encoder.spec().features()[self.at].action.is_some_and(|action| action.step.is_some());
        let bracket = |(row, values): (usize, &[Value])| {
            let origin = quantity(encoder, source, row, self.at).filter(|_| has_step).unwrap_or(0.0);
            let ladder = Ladder::stepped(encoder, self.at, (origin, self.direction * self.step), self.span);
            let is_turned = |position: usize| !ladder.is_monotone(values, [position, ladder.len - 1]);
            let start = if ladder.len > 0 && is_turned(0) { partition_point(0..ladder.len, is_turned) } else { 0 };
            Bracket { ladder, start, fails: None, passes: None, probes: 0 }
        };
        let mut brackets = Vec::from_iter((first..).zip(&rows).map(bracket));
        let (mut probes, mut points) = (Vec::from_iter((0..offers.len()).map(|row| (row, 0))), Rows::new(rows.width));
        while !probes.is_empty() {
            meter.advance(0)?;
            points.clear();
            probes.retain_mut(|(row, position)| {
                let Some(next) = brackets[*row].probe(&self.grid, self.direction) else { return false };
                brackets[*row].ladder.place(points.push(rows.row(*row)), next);
                *position = next;
                true
            });
            for (&(row, position), scored) in probes.iter().zip(self.approval.score(&points)?) {
                let (bracket, margin) = (&mut brackets[row], self.margin(&scored));
                bracket.probes += 1;
                match self.approval.is_given_to(&scored) {
                    true => bracket.passes = Some((position, margin, scored)),
                    false => bracket.fails = Some((position, margin)),
                }
            }
        }
        for ((offer, Bracket { ladder, start, passes, .. }), row) in offers.iter_mut().zip(brackets).zip(&rows) {
            let before = if start > 0 { self.first_confident(row, &ladder, 0..start, meter)? } else { None };
            let found = match passes {
                _ if before.is_some() => before,
                Some((edge, _, scored)) if scored.doubt.is_none() && ladder.usable_from(edge) == edge => {
                    Some((edge, scored))
                }
                Some((edge, ..)) => self.first_confident(row, &ladder, edge..ladder.len, meter)?,
                None => None,
            };
            *offer = found
                .map(|(position, scored)| (ladder.number(position), scored))
                .ok_or_else(|| self.lasting_doubt(row));
        }
        Ok(())
    }

    fn lasting_doubt(&self, row: &[Value]) -> Option<Doubt> {
        self.approval.ensemble.encoder().lasting_doubt(row, |feature| feature == self.at)
    }

    /// By how much a point is approved, or if negative is not.
    fn margin(&self, scored: &Scored) -> f64 {
        let Approval { decider, decision, side, threshold, .. } = self.approval;
        let adverse = if side == Side::Lower { Side::Upper } else { Side::Lower };
        let limit = decider.limit(decision, adverse).unwrap_or(threshold);
        let of_mean = self.approval.margin(scored.score.mean, threshold);
        of_mean.min(self.approval.margin(scored.interval[adverse as usize], limit))
    }

    /// The first of the `open` positions that is approved as confident, by trying them in turn.
    fn first_confident(
        &self,
        row: &[Value],
        ladder: &Ladder<'_>,
        mut open: Range<usize>,
        meter: &Meter<'_>,
    ) -> Result<Option<(usize, Scored)>> {
        if self.lasting_doubt(row).is_some() {
            return Ok(None);
        }
        meter.advance(0)?;
        let (mut best, at_once) = (None, self.approval.ensemble.rows_at_once().max(LANES));
        // Each round looks again, and closer, at what lies between the first confident value and the last one before it.
        loop {
            let (positions, mut before) = (self.tries(ladder, open.clone()), open.start);
            let mut found = None;
            for positions in positions.chunks(at_once) {
                let mut points = Rows::new(row.len());
                positions.iter().for_each(|&position| ladder.place(points.push(row), position));
                for (&position, scored) in positions.iter().zip(self.approval.score(&points)?) {
                    if found.is_none() && scored.doubt.is_none() && self.approval.is_given_to(&scored) {
                        found = Some((position, scored));
                    }
                    before = if found.is_none() { position + 1 } else { before };
                }
                if found.is_some() {
                    break;
                }
            }
            match found {
                Some((position, _)) => (best, open) = (found, before..position),
                None if best.is_some() && before < open.end && !positions.is_empty() => open.start = before,
                None => return Ok(best),
            }
        }
    }

    /// The usable positions: all of them if they are few, or else some between each two grid values.
    fn tries(&self, ladder: &Ladder<'_>, open: Range<usize>) -> Vec<usize> {
        let is_few = ladder.len <= limits::GRID;
        let inner = self.grid.iter().map(|&number| ladder.position(number)).filter(|at| open.contains(at));
        let ends = Vec::from_iter([open.start].into_iter().chain(inner).chain([open.end]));
        let between =
            |ends: &[usize]| (ends[0]..ends[1]).step_by(if is_few { 1 } else { (ends[1] - ends[0]) / TRIES }.max(1));
        let mut positions = Vec::from_iter(ends.windows(2).flat_map(between).map(|at| ladder.usable_from(at)));
        positions.retain(|at| open.contains(at));
        positions.dedup();
        positions
    }
}

impl Bracket<'_> {
    /// The position to score next; `None` once the edge is known.
    fn probe(&self, grid: &[f64], direction: f64) -> Option<usize> {
        let end = self.passes.map_or(self.ladder.len, |(position, ..)| position);
        let Some((failed, shortfall)) = self.fails else { return (end > self.start).then_some(self.start) };
        if failed + 1 == end {
            return None;
        }
        let [from, to] = [failed + 1, end - 1].map(|position| direction * self.ladder.number(position));
        let inner = &grid[grid.partition_point(|&at| direction * at <= from)..];
        let inner = &inner[..inner.partition_point(|&at| direction * at < to)];
        let position = match (inner.get(inner.len() / 2), self.passes) {
            (Some(&number), _) => self.ladder.position(number),
            (None, None) => end - 1,
            // A secant creeps where the model has a step, so now and then the bracket is halved instead.
            (None, Some(_)) if self.probes % 4 == 1 => failed.midpoint(end),
            (None, Some((_, margin, _))) => {
                failed.saturating_add(((end - failed) as f64 * shortfall / (shortfall - margin)).ceil() as usize)
            }
        };
        Some(position.clamp(failed + 1, end - 1))
    }
}
