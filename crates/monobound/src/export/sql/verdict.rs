//! From the sums of terms to the mean, the interval and the decision.
//!
//! `predict` sums the members in single precision and SQL in double. Every comparison here leaves room for the
//! difference, so that a row which is too close to call is referred.

use super::dialect::{Dialect, case, number};
use super::query::Query;
use crate::ensemble::{Additive, DecisionRule, Mean, Measure, Policy, Quantiles};
use crate::family::Link;
use crate::lanes::EXP_LIMIT;
use crate::model::Model;
use crate::order::Side;
use crate::predict::{Decider, Decision};

/// However small the tables' values are, `predict` also rounds in the inverse link and in the variance. This is about
/// thirty units in the last place of single precision.
const LEAST_ROUNDING: f64 = 4e-6;

pub(super) struct Verdict<'a> {
    model: &'a Model,
    policy: &'a Policy,
    dialect: Dialect,
    /// What rounding can add to a member's sum.
    rounding: f64,
}

impl<'a> Verdict<'a> {
    pub(crate) fn new(model: &'a Model, policy: &'a Policy, dialect: Dialect) -> Self {
        // Each addition errs by up to half a unit in the last place of the greatest sum, and independently.
        let error = model.terms().iter().map(|term| model.largest_value(term)).sum::<f32>() * f32::EPSILON / 2.0;
        let rounding = (f64::from(error) * (model.terms().len() as f64).sqrt()).max(LEAST_ROUNDING);
        // The trees of its own are rounded once, and XGBoost's sum after each tree.
        let own = model.boosted().map_or(0.0, |own| own.forest.largest());
        let champion = model
            .champion()
            .filter(|forest| forest.is_single)
            .map_or(0.0, |forest| forest.largest() * (forest.trees.len() as f64).sqrt() / model.output().link_unit());
        let rounding = rounding + (own + champion) * f64::from(f32::EPSILON) / 2.0;
        Self { model, policy, dialect, rounding }
    }

    /// The steps from the array `sums`, any `central` sum, `boost` or `champion`, and the flags `readable` and `covered`, to `mean`, `variance`,
    /// `confident`, `low` and `high`.
    pub(crate) fn add_steps(&self, query: &mut Query) {
        let (dialect, members) = (self.dialect, self.model.members());
        query.step("predictions", "Each member's prediction.", dialect.map("total", "sums", &self.prediction("total")));
        let mut moment = |name: &str, value: String| {
            query.step(
                name,
                "A row with a cell that cannot be read has none.",
                case([("readable".into(), value)], "NULL"),
            )
        };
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

        query.step(
            "confident",
            "It leaves room for rounding.",
            format!("coalesce(covered AND {deviation} < {}, FALSE)", number(self.policy.epsilon.sqrt())),
        );
        let [low, high] = match self.policy.rule {
            DecisionRule::Paper => [mean.clone(), mean],
            DecisionRule::Interval => {
                let Quantiles { rank, fraction, margin, slopes, offsets } = self.model.quantiles(self.policy);
                query.doubles("slopes", slopes);
                query.doubles("offsets", offsets);
                let tilted = self.scaled("sums[member]", "slopes[member]");
                let shifted = dialect.each("member", members, &format!("{tilted} + offsets[member]"));
                query.step("ranked", "The sums in order, with the error of form.", dialect.sorted(&shifted));
                let end = |outer: usize, inner: usize, margin: f64| {
                    let [own, next] = [1.0 - fraction, fraction].map(|share| number(share.into()));
                    let end = format!("({own} * ranked[{outer}] + {next} * ranked[{inner}] + {})", number(margin));
                    self.prediction(&self.boosted(end))
                };
                let (low, high) = (end(rank + 1, rank + 2, -margin), end(members - rank, members - rank - 1, margin));
                [format!("least({mean}, {low})"), format!("greatest({mean}, {high})")]
            }
        };
        query.step("low", "The lower end of the row's own interval.", low);
        query.step("high", "Its upper end.", high);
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
        self.model.boosted().map(|own| format!("({} + boost)", self.scaled(&sum, &number(own.weight)))).unwrap_or(sum)
    }

    /// A sum of terms times a factor, which leaves an offset as it is.
    fn scaled(&self, sum: &str, factor: &str) -> String {
        match self.model.spec().offset() {
            Some(_) => format!("({sum} - known) * {factor} + known"),
            None => format!("{sum} * {factor}"),
        }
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
        let steepest = self.model.quantiles(self.policy).slopes.into_iter().fold(1.0, f64::max);
        steepest * self.rounding * self.fixed_slope().unwrap_or(prediction)
    }

    fn fixed_slope(&self) -> Option<f64> {
        (self.link() == Link::Identity).then(|| self.model.output().link_unit())
    }

    fn link(&self) -> Link {
        self.model.spec().family().link_kind()
    }
}
