//! From the sums of terms to the mean, the interval and the decision.
//!
//! `predict` sums the members in single precision and SQL in double. Every comparison here leaves room for the difference, on the
//! side of doubt.

use super::dialect::{Dialect, Step, case, number};
use crate::ensemble::{Additive, Certified, DecisionRule, Mean, Measure, Policy, Quantiles};
use crate::family::Link;
use crate::lanes::{EXP_LIMIT, Lanes};
use crate::model::{Model, Term};
use crate::order::Side;
use crate::predict::{Decider, Decision};

pub(super) struct Verdict<'a> {
    model: &'a Model,
    policy: &'a Policy,
    dialect: Dialect,
    /// What rounding can add to a member's sum.
    rounding: f64,
}

impl<'a> Verdict<'a> {
    pub(crate) fn new(model: &'a Model, policy: &'a Policy, dialect: Dialect) -> Self {
        let largest = |term: &Term| Lanes::unpack(&term.table, usize::MAX).map(f32::abs).fold(0.0, f32::max);
        // Each addition errs by up to half a unit in the last place of the greatest sum, and independently.
        let error = model.terms().iter().map(largest).sum::<f32>() * f32::EPSILON / 2.0;
        let rounding = (f64::from(error) * (model.terms().len() as f64).sqrt()).max(4e-6);
        let singles = [
            model.boosted().map(|own| own.forest.largest()),
            model
                .champion()
                .filter(|trees| trees.is_single)
                .map(|trees| trees.largest() * (trees.trees.len() as f64).sqrt() / model.output().link_unit()),
        ];
        let rounding = rounding + singles.into_iter().flatten().sum::<f64>() * f64::from(f32::EPSILON) / 2.0;
        Self { model, policy, dialect, rounding }
    }

    /// The steps from the array `sums`, any sum of the `central` model, its `boost` or a `champion`, and the flags `readable` and `covered`, to `mean`, `variance`,
    /// `confident`, `low` and `high`.
    pub(crate) fn steps(&self, constants: &mut Step) -> [Step; 3] {
        let (dialect, members) = (self.dialect, self.model.members());
        let mut each = Step::new("members", "Each member's prediction, and the sums in order for the interval.");
        each.add("predictions", dialect.for_each_member(members, &self.prediction("sums[member]")));
        let mut moments = Step::new("moments", "A row with a cell that cannot be read has none.");
        let mut moment = |name: &str, value: String| moments.add(name, case([("readable".into(), value)], "NULL"));
        let average = dialect.aggregate("avg", "predictions");
        let mean = match self.model.mean() {
            Mean::Central if self.model.champion().is_some() => {
                let (unit, origin) = (self.model.output().link_unit(), self.model.output().sum_of_linked(0.0));
                moment("mean", self.prediction(&format!("(champion / {} + {})", number(unit), number(origin))))
            }
            Mean::Central => moment("mean", self.prediction(&self.boosted("central".into()))),
            Mean::Average => moment("mean", average.clone()),
        };
        let variance = moment("variance", dialect.aggregate("var_samp", "predictions"));
        let deviation = match self.policy.measure {
            Measure::Variance => {
                format!("sqrt({variance}) + {} * {}", number(self.rounding), self.fixed_slope().map_or(average, number))
            }
            Measure::LogitVariance => {
                format!(
                    "sqrt({}) + {}",
                    moment("link_variance", dialect.aggregate("var_samp", "sums")),
                    number(self.rounding)
                )
            }
        };

        let mut answer = Step::new("answer", "Confidence, with room for rounding, and the row's own interval.");
        answer.add(
            "confident",
            format!("coalesce(covered AND {deviation} < {}, FALSE)", number(self.policy.epsilon.sqrt())),
        );
        let [low, high] = match self.policy.rule {
            DecisionRule::Paper => [mean.clone(), mean],
            DecisionRule::Interval => {
                let Quantiles { rank, fraction, margin, offsets } = self.model.quantiles(self.policy);
                constants.add("offsets", dialect.array(offsets.iter().map(|offset| format!("{offset:e}"))));
                each.add("ranked", dialect.sorted(&dialect.for_each_member(members, "sums[member] + offsets[member]")));
                let end = |outer: usize, inner: usize, margin: f64| {
                    let [own, next] = [1.0 - fraction, fraction].map(|share| number(share.into()));
                    let end = format!("({own} * ranked[{outer}] + {next} * ranked[{inner}] + {})", number(margin));
                    self.prediction(&self.boosted(end))
                };
                let (low, high) = (end(rank + 1, rank + 2, -margin), end(members - rank, members - rank - 1, margin));
                [format!("least({mean}, {low})"), format!("greatest({mean}, {high})")]
            }
        };
        answer.add("low", low);
        answer.add("high", high);
        [each, moments, answer]
    }

    /// A band takes a row whose mean and bounds clear its edges by more than rounding.
    pub(crate) fn decision(&self) -> String {
        let (Some(thresholds), Some(decider)) = (self.policy.thresholds, self.policy.decider(self.model)) else {
            return "CAST(NULL AS TEXT)".into();
        };
        let branch = |&band: &Decision| {
            let of_side = |&side: &Side| {
                let (threshold, limit) = (thresholds.ends()[Decider::edge(band, side)?], decider.limit(band, side)?);
                let [threshold, limit] = [threshold, limit].map(|edge| number(edge + side.sign() * self.room(edge)));
                Some(match side {
                    Side::Lower => format!(" AND mean >= {threshold} AND low >= {limit}"),
                    Side::Upper => format!(" AND mean < {threshold} AND high < {limit}"),
                })
            };
            (format!("confident{}", Side::ALL.iter().filter_map(of_side).collect::<String>()), format!("'{band}'"))
        };
        case(Decision::bands(thresholds).iter().map(branch), &format!("'{}'", Decision::Refer))
    }

    /// A sum of terms, with the model's own trees.
    fn boosted(&self, sum: String) -> String {
        self.model.boosted().map(|own| format!("({} * {sum} + boost)", number(own.weight))).unwrap_or(sum)
    }

    /// What is predicted from a sum.
    fn prediction(&self, sum: &str) -> String {
        let (offset, scale) = self.model.output().offset_and_scale();
        let limited = format!("least(greatest({sum}, -{EXP_LIMIT}), {EXP_LIMIT})");
        match self.link() {
            Link::Logit => format!("1 / (1 + exp(-{limited}))"),
            Link::Identity => format!("{} + {} * {sum}", number(offset), number(scale)),
            Link::Log => format!("{} * exp({limited})", number(scale)),
        }
    }

    /// What rounding can add to a prediction of this size. A probability grows no faster with its log odds than itself.
    fn room(&self, prediction: f64) -> f64 {
        self.rounding * self.fixed_slope().unwrap_or(prediction)
    }

    fn fixed_slope(&self) -> Option<f64> {
        (self.link() == Link::Identity).then(|| self.model.output().link_unit())
    }

    fn link(&self) -> Link {
        self.model.spec().family().link_kind()
    }
}
