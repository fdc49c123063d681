//! The declared order on rows: which rows are provably no riskier than which.
//!
//! Three moves take a row down: lower a monotone feature's height; move an amount from a more to a less important
//! feature of a strong list; swap two values of a weak list when the more important is the higher. Formulas follow
//! their inputs. The moves are the definition. A `Cone` tests whether they reach a point, and `Coordinate`s embed the order for a learner.

mod cone;
mod embedding;
mod rule;

pub(crate) use cone::Cone;
pub(crate) use embedding::Coordinate;
pub use rule::Rule;

use crate::choice::choice;
use crate::spec::{Group, Role, Spec};
use crate::value::Value;

choice! {
    /// Which kinds of pairwise monotonicity a search may use.
    Pairs, "pairs" {
        /// All that the spec declares.
        Declared = "declared",
        /// Strong lists count only as weak ones.
        Weak = "weak",
        /// Individual monotonicity alone.
        None = "none",
    }
}

choice! {
    /// Which way from a row.
    Side, "side" {
        /// Points whose prediction is no higher.
        Lower = "lower",
        /// Points whose prediction is no lower.
        Upper = "upper",
    }
}

impl Side {
    /// 1 or −1. Heights and means times this sign make either side a lower one, where greater is tighter.
    pub(crate) fn sign(self) -> f64 {
        match self {
            Self::Lower => 1.0,
            Self::Upper => -1.0,
        }
    }

    /// Whether a bound on this side decides a row: a lower one at or above the threshold, or an upper one below it.
    pub(crate) fn settles(self, bound: f64, threshold: f64) -> bool {
        match self {
            Self::Lower => bound >= threshold,
            Self::Upper => bound < threshold,
        }
    }
}

/// Whether the declared moves take `row` to `point`, on this side.
pub fn reaches(spec: &Spec, row: &[Value], point: &[Value], side: Side, pairs: Pairs) -> bool {
    let kept_or_moved = spec.features().iter().zip(row.iter().zip(point)).all(|(feature, (from, to))| {
        from == to || (feature.can_move(from.height()) && feature.can_move(to.height())) || feature.role == Role::Raw
    });
    let has_followed = (0..point.len()).all(|at| point[at] == spec.followed_value(at, point));
    let in_cone = |group: &Group| match *group.features() {
        ref features if features.iter().all(|&at| row[at] == point[at]) => true,
        [alone] => side.sign() * point[alone].height() <= side.sign() * row[alone].height(),
        _ => Cone::new(group, spec.features(), row, side, pairs).contains(point),
    };
    kept_or_moved && has_followed && spec.keeps_directions(row, point) && spec.groups().iter().all(in_cone)
}
