//! From a row's mean and bounds to its decision, and why it is referred.

use monobound_support::words::{count, fixed};

use crate::choice::choice;
use crate::encode::{Doubt, Encoder};
use crate::ensemble::{Ensemble, Policy, Thresholds, percentage};
use crate::family::Family;
use crate::order::Side;
use crate::spec::Adverse;

choice! {
    /// Where a row is shown to lie, give or take the policy's tolerance.
    Decision, "decision" {
        /// Nowhere for certain: a person should look at it.
        Refer = "refer",
        /// At or above the threshold, or the higher of two.
        Above = "above",
        /// Below the threshold, or the lower of two.
        Below = "below",
        /// Between two thresholds.
        Between = "between",
    }
}

impl Decision {
    /// The one that is an approval.
    pub fn favourable(adverse: Adverse) -> Self {
        if adverse == Adverse::High { Self::Below } else { Self::Above }
    }

    /// The bands that these thresholds make, from the lowest up.
    pub(crate) fn bands(thresholds: Thresholds) -> &'static [Self] {
        match thresholds {
            Thresholds::One(_) => &[Self::Below, Self::Above],
            Thresholds::Two(..) => &[Self::Below, Self::Between, Self::Above],
        }
    }
}

/// Why a row is referred.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Referral {
    /// It is confident, and its interval reaches too far across a threshold.
    TooClose,
    /// It is unsure, and a longer search would not change the decision.
    NoWitness,
    /// It is unsure, and a longer search might.
    SearchStopped,
}

/// The text of the `reason` column.
pub(crate) fn reason(encoder: &Encoder, doubt: Option<Doubt>, referral: Option<Referral>) -> Option<String> {
    let doubt = doubt.map(|doubt| encoder.describe(doubt));
    match referral {
        None => doubt,
        Some(Referral::TooClose) => Some("too close to the cut-off".into()),
        Some(Referral::NoWitness) => Some(format!("unusual with no witness that settles it ({})", doubt?)),
        Some(Referral::SearchStopped) => Some(format!("unusual and the search stopped early ({})", doubt?)),
    }
}

/// Thresholds with a tolerance. A row's mean picks its band, and its bounds must stay within that band's limits.
#[derive(Clone, Copy, Debug)]
pub struct Decider {
    family: Family,
    thresholds: [f64; 2],
    /// For each side, each threshold moved outward by the tolerance.
    limits: [[f64; 2]; 2],
}

impl Decider {
    pub(crate) fn new(family: Family, tolerance: f64, thresholds: Thresholds) -> Self {
        let thresholds = thresholds.ends();
        let limits = [-tolerance, tolerance].map(|by| thresholds.map(|at| family.shifted(at, by)));
        Self { family, thresholds, limits }
    }

    /// The band that a mean lies in.
    pub(crate) fn band(&self, mean: f64) -> Decision {
        match self.thresholds {
            [_, high] if mean >= high => Decision::Above,
            [low, _] if mean < low => Decision::Below,
            _ => Decision::Between,
        }
    }

    /// Which threshold closes a band on this side, if one does.
    pub(crate) fn edge(band: Decision, side: Side) -> Option<usize> {
        match (band, side) {
            (Decision::Between, Side::Lower) | (Decision::Below, Side::Upper) => Some(0),
            (Decision::Above, Side::Lower) | (Decision::Between, Side::Upper) => Some(1),
            _ => None,
        }
    }

    /// What a band's lower bound must reach, or its upper bound stay under. `None` when that side does not matter.
    pub(crate) fn limit(&self, band: Decision, side: Side) -> Option<f64> {
        Self::edge(band, side).map(|edge| self.limits[side as usize][edge])
    }

    /// Whether this bound, or its absence, keeps a row with this mean from being decided.
    pub(crate) fn fails(&self, mean: f64, side: Side, bound: Option<f64>) -> bool {
        self.limit(self.band(mean), side).is_some_and(|limit| !bound.is_some_and(|bound| side.settles(bound, limit)))
    }

    /// The decision for a mean with a lower and an upper bound.
    pub(crate) fn decide(&self, mean: f64, [lower, upper]: [Option<f64>; 2]) -> Decision {
        let fails = self.fails(mean, Side::Lower, lower) || self.fails(mean, Side::Upper, upper);
        if fails { Decision::Refer } else { self.band(mean) }
    }

    /// The tolerance beyond which such a row is decided: negative when its bounds clear the thresholds, and infinite
    /// when one that it needs is absent.
    pub(crate) fn shortfall(&self, mean: f64, bounds: [Option<f64>; 2]) -> f64 {
        let of_side = |(&side, bound): (&Side, Option<f64>)| {
            let threshold = self.family.link(self.thresholds[Self::edge(self.band(mean), side)?]);
            Some(bound.map_or(f64::INFINITY, |bound| side.sign() * (threshold - self.family.link(bound))))
        };
        Side::ALL.iter().zip(bounds).filter_map(of_side).fold(f64::NEG_INFINITY, f64::max)
    }
}

impl Policy {
    /// How it decides an ensemble's rows, if it has thresholds.
    pub(crate) fn decider(&self, ensemble: &dyn Ensemble) -> Option<Decider> {
        Some(Decider::new(ensemble.family(), self.tolerance, self.thresholds?))
    }

    /// What a decision promises, as a sentence. The paper's rule promises nothing.
    pub(crate) fn promise(&self, ensemble: &dyn Ensemble) -> Option<String> {
        let (decider, level) = (self.decider(ensemble)?, self.level?);
        let limit = |band, side| decider.limit(band, side).map(|limit| fixed(limit, ensemble.unit()));
        let (ceiling, floor) = (limit(Decision::Below, Side::Upper)?, limit(Decision::Above, Side::Lower)?);
        let between = match self.thresholds? {
            Thresholds::One(_) => String::new(),
            Thresholds::Two(..) => {
                let [from, to] = [Side::Lower, Side::Upper].map(|side| limit(Decision::Between, side));
                format!(" One decided between is at least {} and under {}, each with that probability.", from?, to?)
            }
        };
        let asked = (1.0 + level) / 2.0;
        // Rounded down, to a tenth of a point.
        let reached = Self::reached_level(ensemble).map(|level| ((1.0 + level) * 500.0).floor() / 1000.0);
        let caveat = match reached {
            Some(reached) if reached < asked => " The members are too few to show a higher probability.".into(),
            None if level > Self::LEVEL => {
                format!(" That takes at least {} members.", count((asked / (1.0 - asked)).round() as usize))
            }
            _ => String::new(),
        };
        Some(format!(
            "With {} probability, the expected outcome of a row decided below is under {ceiling}, and that of a row \
             decided above is at least {floor}.{between}{caveat}",
            percentage(reached.map_or(asked, |reached| reached.min(asked)))
        ))
    }

    /// One more draw lies between the lowest and the highest of M members with probability (M − 1) / (M + 1). A higher
    /// level rests on a guess at their tails. Only a native model says how many members it has.
    pub(crate) fn reached_level(ensemble: &dyn Ensemble) -> Option<f64> {
        ensemble.certified().map(|model| (model.members() - 1) as f64 / (model.members() + 1) as f64)
    }
}
