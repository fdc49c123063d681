//! The values that one feature may take, in order toward approval.

use crate::encode::{Decoded, Encoder, Source, Value};
use crate::search::partition_point;
use crate::spec::Feature;

/// Positions are counted in doubles, which are exact well beyond this.
const MOST_RUNGS: f64 = 1e15;
/// A sum of steps is rounded to this many digits, so that three steps of 0.1 make 0.3.
const DIGITS: f64 = 13.0;

pub(super) struct Ladder<'a> {
    encoder: &'a Encoder,
    pub at: usize,
    /// 1 if its numbers grow, and otherwise −1.
    direction: f64,
    rungs: Rungs,
    pub len: usize,
}

enum Rungs {
    Listed(Vec<f64>),
    /// origin + (first + position) × step, rounded to a multiple of 1 / scale. The step has the direction's sign.
    Stepped {
        origin: f64,
        step: f64,
        first: f64,
        scale: f64,
    },
}

/// A row's number as its table has it, or its grade's position. `None` for a missing value or a code.
pub(super) fn quantity(encoder: &Encoder, source: &Source<'_>, row: usize, at: usize) -> Option<f64> {
    let (feature, value) = (&encoder.spec().features()[at], source.value(row, at));
    value.is_quantity().then(|| match source.as_written(row, at) {
        Decoded::Number(number) if feature.order.is_empty() => number,
        _ => feature.number(value.height()),
    })
}

/// A number or a grade's position as the user would write it.
pub(super) fn written(feature: &Feature, number: f64) -> Decoded<'_> {
    feature.order.get(number as usize).map_or(Decoded::Number(number), |grade| Decoded::Text(grade))
}

/// The part of its supported range over which a feature is monotone, from the end that is furthest from approval.
pub(super) fn span(encoder: &Encoder, at: usize, direction: f64) -> Option<[f64; 2]> {
    let profile = &encoder.profiles()[at];
    let ([low, high], [least, most]) = (profile.reach.or(profile.range)?, encoder.spec().features()[at].within);
    let (low, high) = (low.max(least), high.min(most));
    (low <= high).then_some(if direction > 0.0 { [low, high] } else { [high, low] })
}

impl<'a> Ladder<'a> {
    pub(super) fn listed(encoder: &'a Encoder, at: usize, direction: f64, numbers: Vec<f64>) -> Self {
        Self { encoder, at, direction, len: numbers.len(), rungs: Rungs::Listed(numbers) }
    }

    /// The numbers between two ends that differ from `origin` by a whole number of steps.
    pub(super) fn stepped(encoder: &'a Encoder, at: usize, (origin, step): (f64, f64), [from, to]: [f64; 2]) -> Self {
        let size = [origin, from, to, step].into_iter().fold(0.0, |size, number| number.abs().max(size));
        let scale = libm::exp10(DIGITS - libm::log10(size).ceil());
        // A step that is itself as fine as the rounding is left as it is.
        let scale = if step.abs() * scale >= 1e3 && (1.0..=1e22).contains(&scale) { scale } else { 0.0 };
        let [first, last] = [from, to].map(|end| ((end - origin) / step).round());
        let rungs = |first| Rungs::Stepped { origin, step, first, scale };
        let mut ladder = Self { encoder, at, direction: step.signum(), rungs: rungs(0.0), len: 0 };
        // The rung nearest to an end may lie outside it.
        let first = first + f64::from(ladder.direction * (from - ladder.rungs.number(first)) > 0.0);
        let last = last - f64::from(ladder.direction * (ladder.rungs.number(last) - to) > 0.0);
        (ladder.rungs, ladder.len) = (rungs(first), (last - first + 1.0).min(MOST_RUNGS) as usize);
        ladder
    }

    fn feature(&self) -> &'a Feature {
        &self.encoder.spec().features()[self.at]
    }

    /// In the user's units.
    pub(super) fn number(&self, position: usize) -> f64 {
        self.rungs.number(position as f64)
    }

    /// Moves a row to a position. Even a code is taken as a quantity, so that the prediction is monotone along the ladder.
    pub(super) fn place(&self, row: &mut [Value], position: usize) {
        self.encoder.spec().change(row, self.at, self.number(position));
    }

    /// Whether every formula keeps its direction between two positions of a row.
    pub(super) fn is_monotone(&self, row: &[Value], ends: [usize; 2]) -> bool {
        let at = |position: usize| {
            let mut point = row.to_vec();
            self.place(&mut point, position);
            point
        };
        self.encoder.spec().linked().is_empty() || self.encoder.spec().keeps_directions(&at(ends[0]), &at(ends[1]))
    }

    /// The first position whose number is this one, or lies beyond it.
    pub(super) fn position(&self, number: f64) -> usize {
        let around = match self.rungs {
            Rungs::Stepped { origin, step, first, .. } => {
                let near = ((number - origin) / step - first) as usize;
                near.saturating_sub(1).min(self.len)..near.saturating_add(2).min(self.len)
            }
            Rungs::Listed(_) => 0..self.len,
        };
        partition_point(around, |at| self.direction * (number - self.number(at)) > 0.0)
    }

    /// The first position from this one on whose number training covers, and would be read as a quantity.
    pub(super) fn usable_from(&self, mut position: usize) -> usize {
        let feature = self.feature();
        while position < self.len {
            let number = self.number(position);
            let is_symbol = feature.is_code(number) || self.encoder.notation().missing_numbers().any(|of| of == number);
            if self.encoder.unsupported_value(self.at, feature.value(number)).is_some() {
                let profile = &self.encoder.profiles()[self.at];
                let ends = profile.reach.iter().chain(&profile.range).chain(&profile.holes).flatten();
                let next = ends.filter(|&&end| self.direction * (end - number) > 0.0).map(|&end| self.position(end));
                position = next.min().unwrap_or(self.len).max(position + 1);
            } else if is_symbol && feature.order.is_empty() {
                position += 1;
            } else {
                break;
            }
        }
        position
    }
}

impl Rungs {
    fn number(&self, position: f64) -> f64 {
        match *self {
            Self::Listed(ref numbers) => numbers[position as usize],
            Self::Stepped { origin, first, .. } if first + position == 0.0 => origin,
            Self::Stepped { origin, step, first, scale } => {
                let number = origin + (first + position) * step;
                if scale > 0.0 { (number * scale).round() / scale + 0.0 } else { number }
            }
        }
    }
}
