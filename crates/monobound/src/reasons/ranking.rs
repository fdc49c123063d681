//! From the features' shares in a row's prediction to its reasons, the chief first.

use indexmap::IndexMap;

use crate::data::NO_LABEL;
use crate::encode::{Encoder, Value};
use crate::shapley::Share;
use crate::spec::{Adverse, Placement};

/// A smaller effect on the sum of terms, such as the log odds, is no reason.
pub(crate) const LEAST_EFFECT: f32 = 1e-3;
/// A smaller effect is rounding in single precision, and its sign means nothing.
const ROUNDING: f32 = LEAST_EFFECT / 100.0;
/// An effect is significant, at about the 5% level, when it is this many of the members' standard deviations from zero.
pub(crate) const SIGNIFICANT_Z: f32 = 2.0;
/// An effect of this share of the largest is a principal reason. A notice must give those however unsure the model is
/// of them, as they are what the decision rests on.
pub(crate) const PRINCIPAL: f32 = 0.25;

pub(crate) struct Ranker<'a> {
    pub adverse: Adverse,
    /// Each code with the features that have it.
    pub codes: IndexMap<&'a str, Vec<usize>>,
    /// For each feature, its most favourable height, times the adverse side's sign.
    pub best: Vec<f64>,
}

/// One reason of a row.
pub(super) struct Reason {
    /// Of the features with its code, the one with the largest effect.
    pub feature: usize,
    /// The effect of them all on the prediction.
    pub effect: f64,
}

/// What decides whether an effect is large enough to be given as a reason.
pub(super) struct Significance<F> {
    /// Whether the row is on the adverse side of the cut-off, and so has principal reasons.
    pub is_adverse: bool,
    /// The members' standard deviation of a feature's effect.
    pub spread: F,
}

impl<'a> Ranker<'a> {
    pub(crate) fn new(encoder: &'a Encoder, adverse: Adverse) -> Self {
        let (features, mut codes) = (encoder.spec().predictors(), IndexMap::<_, Vec<_>>::new());
        features.iter().enumerate().for_each(|(at, feature)| codes.entry(feature.code.as_str()).or_default().push(at));
        Self { adverse, codes, best: (0..features.len()).map(|at| best(encoder, at, adverse)).collect() }
    }

    pub(super) fn codes(&self) -> impl ExactSizeIterator<Item = &'a str> {
        self.codes.keys().copied()
    }

    /// The reasons of a row whose `effects`, in this `unit`, are all that is known: those of another library's model.
    pub(super) fn of_effects(&self, row: &[Value], effects: impl Iterator<Item = f64>, unit: f64) -> Vec<Reason> {
        let shares = effects.map(|effect| Share { effect: (effect / unit) as f32, alone: 0.0 }).collect();
        self.of_shares(row, shares, unit, &Significance { is_adverse: true, spread: |_| 0.0 })
    }

    pub(super) fn of_shares(
        &self,
        row: &[Value],
        mut shares: Vec<Share>,
        unit: f64,
        significance: &Significance<impl Fn(usize) -> f32>,
    ) -> Vec<Reason> {
        let (mut effects, mut codes) = (vec![0.0; self.codes.len()], vec![NO_LABEL; self.codes.len()]);
        self.rank(row, &mut shares, significance, &mut effects, &mut codes);
        let reason = |code: u32| {
            let features = self.codes.get_index(code as usize)?.1.iter().copied();
            let feature = features.min_by(|&a, &b| shares[b].effect.total_cmp(&shares[a].effect))?;
            Some(Reason { feature, effect: self.adverse.sign() * unit * f64::from(effects[code as usize]) })
        };
        codes.into_iter().map_while(reason).collect()
    }

    /// Fills the start of `codes`, which come empty, with those of the largest effects. Ties go to the earlier feature.
    /// `shares` and `effects` are left with each feature's and each code's effect toward the adverse side.
    pub(super) fn rank(
        &self,
        row: &[Value],
        shares: &mut [Share],
        significance: &Significance<impl Fn(usize) -> f32>,
        effects: &mut [f32],
        codes: &mut [u32],
    ) {
        let sign = self.adverse.sign();
        for ((share, value), &best) in shares.iter_mut().zip(row).zip(&self.best) {
            // An interaction, or the cohort's missing values, can give an adverse Shapley value to a feature that is at
            // its most favourable value, or that by itself helps the row. Neither is a reason.
            let is_blameless = sign * value.height() <= best || sign as f32 * share.alone < -ROUNDING;
            share.effect = (sign as f32 * share.effect).min(if is_blameless { 0.0 } else { f32::INFINITY });
        }
        for (effect, features) in effects.iter_mut().zip(self.codes.values()) {
            *effect = features.iter().map(|&feature| shares[feature].effect).sum();
        }
        let largest = effects.iter().copied().fold(0.0, f32::max);
        let is_given = |code: usize| {
            let variance =
                || self.codes[code].iter().map(|&feature| (significance.spread)(feature).powi(2)).sum::<f32>();
            significance.is_adverse && effects[code] >= PRINCIPAL * largest
                || effects[code] >= SIGNIFICANT_Z * variance().sqrt()
        };
        for (code, &effect) in effects.iter().enumerate().filter(|(_, effect)| **effect >= LEAST_EFFECT) {
            let is_smaller = |&other: &u32| effects.get(other as usize).is_none_or(|&other| other < effect);
            if let Some(place) = codes.iter().position(is_smaller).filter(|_| is_given(code)) {
                codes.copy_within(place..codes.len() - 1, place + 1);
                codes[place] = code as u32;
            }
        }
    }
}

/// The most favourable height that training saw, times the adverse side's sign, if the feature is monotone up to it and
/// beyond; otherwise NaN.
fn best(encoder: &Encoder, position: usize, adverse: Adverse) -> f64 {
    let (feature, sign) = (&encoder.spec().features()[position], adverse.sign());
    let ends = Placement::ENDS.into_iter().filter_map(|end| feature.placed(end));
    let ends = ends.filter(|&end| encoder.unsupported_value(position, end).is_none()).map(Value::height);
    let range = encoder.profiles()[position].range.into_iter().flat_map(|range| feature.heights(range));
    let best = ends.chain(range).map(|height| sign * height).fold(f64::NAN, f64::min);
    if feature.can_move(sign * best) { best } else { f64::NAN }
}
