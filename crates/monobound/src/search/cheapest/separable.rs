//! A problem in which each axis adds its own part to every member's sum.
//!
//! Sums built up here round differently from plain scoring's, so they only ever rule points out, and with room to spare.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::Verdict;
use super::knapsacks::{Knapsacks, Limit};
use crate::ensemble::{Mean, Measure, Output, Policy, Quantiles, Vertices};
use crate::lanes::{EXP_LIMIT, LANES, Lanes, add_scaled};
use crate::order::Side;

/// More than the rounding of a sum of terms, for each unit of its size.
const ROUNDING: f32 = 1e-4;
/// What a spare lane holds, so that it is under any limit.
const NO_MEMBER: f32 = -1e30;

pub(crate) struct Separable<'a> {
    output: &'a Output,
    policy: &'a Policy,
    /// What no axis changes; and for each axis, what each of its positions adds.
    base: Vertices,
    axes: Vec<Vertices>,
    sign: f32,
    /// A member's sum times its signed slope, plus its signed offset, is its *load*: the less, the nearer to approval.
    slopes: Vec<Lanes>,
    offsets: Vec<Lanes>,
    limit: Limit,
    /// An interval holds the central model too, whose sum times the sign must not pass this.
    central_limit: f64,
    rounding: f32,
    /// Working space.
    sums: Vec<Lanes>,
    loads: Vec<Lanes>,
    simd: Level,
}

impl<'a> Separable<'a> {
    /// For intervals that must lie on this `side` of a `threshold`. `None` if that is where the inverse link is flat.
    pub(crate) fn new(
        (output, quantiles, policy): (&'a Output, &Quantiles, &'a Policy),
        (side, threshold): (Side, f64),
        base: Vertices,
        axes: Vec<Vertices>,
    ) -> Option<Self> {
        let (sign, (offset, _)) = (side.sign(), output.offset_and_scale());
        // An end is rounded again as a prediction, which near a probability of 1 is much on the scale of the link.
        let sum = output.constant_sum(threshold + sign * 8.0 * f64::from(f32::EPSILON) * (threshold - offset).abs());
        let largest = |of: &Vertices| {
            let ends = [&of.members[..output.width()], &of.members[of.members.len() - output.width()..]];
            ends.into_iter().flatten().flat_map(|lanes| lanes.0).fold(0.0, |most: f32, sum| most.max(sum.abs()))
        };
        let rounding = ROUNDING * (1.0 + largest(&base) + axes.iter().map(largest).sum::<f32>());
        let slopes = Vec::from_iter(quantiles.slopes.iter().map(|slope| (sign * slope) as f32));
        let steepest = slopes.iter().fold(1.0, |most: f32, slope| most.max(slope.abs()));
        let most = (sign * sum - quantiles.margin) as f32 + steepest * rounding;
        let mut offsets = Vec::from_iter(quantiles.offsets.iter().map(|offset| (sign * offset) as f32));
        offsets.resize(output.width() * LANES, NO_MEMBER);
        (sum.abs() < f64::from(EXP_LIMIT)).then(|| Self {
            output,
            policy,
            sums: base.members.clone(),
            loads: base.members.clone(),
            base,
            axes,
            sign: sign as f32,
            slopes: Lanes::pack(&slopes).collect(),
            offsets: Lanes::pack(&offsets).collect(),
            limit: Limit { most, rank: quantiles.rank, fraction: quantiles.fraction },
            central_limit: match output.mean() {
                Mean::Central => sign * sum + f64::from(rounding),
                Mean::Average => f64::INFINITY,
            },
            rounding,
            simd: Level::new(),
        })
    }

    /// For each axis, every position with its merit.
    pub(super) fn effects(&self) -> Vec<Vec<(usize, f64)>> {
        let merits = |axis: &Vertices| axis.central.iter().map(|sum| -f64::from(self.sign) * sum).enumerate().collect();
        self.axes.iter().map(merits).collect()
    }

    /// [`Verdict::Passes`] says only that the point may pass.
    pub(super) fn estimate(&mut self, point: &[usize]) -> Verdict {
        dispatch!(self.simd, simd => {
            let central = self.add_up(simd, point);
            if self.limit.is_broken(simd, &self.loads) || f64::from(self.sign) * central > self.central_limit {
                return Verdict::Short;
            }
            let (score, (offset, scale)) =
                (self.output.score(simd, central, &mut self.sums, self.policy.measure), self.output.offset_and_scale());
            let unit = match self.policy.measure {
                Measure::Variance => scale.max((score.mean - offset).abs()),
                Measure::LogitVariance => self.output.link_unit(),
            };
            let is_unsure = score.uncertainty.sqrt() > self.policy.epsilon.sqrt() + f64::from(self.rounding) * unit;
            if is_unsure { Verdict::Unsure } else { Verdict::Passes }
        })
    }

    /// The knapsacks of the sixteen members with the greatest loads at a point.
    pub(super) fn hardest(&mut self, point: &[usize], cost: impl Fn(usize, usize) -> f64) -> Knapsacks {
        dispatch!(self.simd, simd => self.add_up(simd, point));
        let of = |vectors: &[Lanes], member: usize| vectors[member / LANES].0[member % LANES];
        let mut members = Vec::from_iter(0..self.loads.len() * LANES);
        members.select_nth_unstable_by(LANES - 1, |&a, &b| of(&self.loads, b).total_cmp(&of(&self.loads, a)));
        let gather = |sums: &[Lanes]| {
            Lanes(std::array::from_fn(|lane| of(&self.slopes, members[lane]) * of(sums, members[lane])))
        };
        let mut base = gather(&self.base.members);
        base.0.iter_mut().zip(&members).for_each(|(load, &member)| *load += of(&self.offsets, member));
        let loads = self.axes.iter().map(|axis| axis.members.chunks(self.output.width()).map(gather).collect());
        Knapsacks::new(base, loads.collect(), cost, self.limit)
    }

    /// Sets `sums` and `loads`, and returns the central model's sum.
    #[inline(always)]
    fn add_up<S: Simd>(&mut self, simd: S, point: &[usize]) -> f64 {
        let (mut central, width) = (self.base.central[0], self.sums.len());
        self.sums.copy_from_slice(&self.base.members);
        for (axis, &position) in self.axes.iter().zip(point) {
            central += axis.central[position];
            add_scaled(simd, &mut self.sums, &axis.members[position * width..], 1.0);
        }
        for (((load, sum), slope), offset) in self.loads.iter_mut().zip(&self.sums).zip(&self.slopes).zip(&self.offsets)
        {
            load.store(sum.load(simd) * slope.load(simd) + offset.load(simd));
        }
        central
    }
}
