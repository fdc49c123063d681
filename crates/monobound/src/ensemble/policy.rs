//! How scores become intervals and decisions.

use std::fmt;

use monobound_support::sample;
use monobound_support::words::{digits, rounded};
use serde::{Deserialize, Serialize};

use super::{Ensemble, Measure, Outcomes, Promise, Thresholds};
use crate::choice::choice;
use crate::encode::{Distribution, Rows, Sample, Target};
use crate::family::{Family, Link};
use crate::{Error, Result};

/// The most rows that ε is fitted to. A hundred of them then lie beyond it.
const FITTED_ROWS: usize = 10_000;
/// The widest interval that may be asked for.
const HIGHEST_LEVEL: f64 = 0.999_999;

choice! {
    /// What a confident row's bounds are, and how near they must come to a threshold.
    DecisionRule, "rule" {
        /// ε is fitted to the data, a confident row has an interval, and a decision has a tolerance.
        Interval = "interval",
        /// The source paper's: a fixed ε, a confident row's mean as both of its bounds, and no tolerance.
        Paper = "paper",
    }
}

/// Which rows are confident, how wide their intervals are, and how rows are decided. A model file holds one, and
/// [`PredictOptions`](crate::PredictOptions) override its parts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Policy {
    /// The rule.
    pub rule: DecisionRule,
    /// What is compared with ε.
    pub measure: Measure,
    /// A row that training covers is confident when its uncertainty is below this.
    pub epsilon: f64,
    /// The probability that a confident row's interval holds its expected outcome. `None` under the paper's rule.
    pub level: Option<f64>,
    /// How far a bound may fall short of a threshold and still decide its row, on the scale of the link.
    pub tolerance: f64,
    /// Where the decision changes.
    #[serde(rename = "threshold")]
    pub thresholds: Option<Thresholds>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fitted: Option<Fitted>,
    /// What outcomes showed of these very settings. A change to any of them loses it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub promised: Option<Promise>,
}

/// What the interval rule takes from the training data. Every policy keeps it, so that rule and measure can change.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Fitted {
    epsilon: f64,
    logit_epsilon: f64,
    tolerance: f64,
    /// The members' root mean square deviation, on the scale of the link.
    spread: f64,
}

/// The part of the training data that a policy is fitted to.
pub(crate) struct PolicySample {
    rows: Rows,
    target_spread: Option<f64>,
}

impl PolicySample {
    pub(crate) fn new(Sample { rows, target }: &Sample) -> Self {
        let chosen = target.sample_cases(FITTED_ROWS).into_iter().map(|row| rows.row(row));
        Self { rows: Rows::gather(rows.width, chosen), target_spread: robust_spread(target) }
    }

    pub(crate) fn without_target(rows: &Rows) -> Self {
        let chosen = sample(rows.len(), FITTED_ROWS, 0).into_iter().map(|row| rows.row(row));
        Self { rows: Rows::gather(rows.width, chosen), target_spread: None }
    }
}

/// The standard deviation of a normal distribution with the same quartiles; or with the same outer quantiles, where most
/// outcomes are equal.
fn robust_spread(target: &Target) -> Option<f64> {
    let outcomes = Distribution::new(target.sample_cases(1 << 16).into_iter().map(|row| target.values[row]));
    let spread = |tail: f64| {
        let width = outcomes.quantile(1.0 - tail)? - outcomes.quantile(tail)?;
        (width > 0.0).then(|| width / (2.0 * super::interval::normal_quantile(1.0 - tail)))
    };
    [0.25, 0.1, 0.01].into_iter().find_map(spread)
}

impl Fitted {
    /// For an ensemble that has seen no training rows here: as if each were as uncertain as the paper's ε allows.
    fn assumed(outcomes: Outcomes) -> Self {
        let [epsilon, logit_epsilon] = [Measure::Variance, Measure::LogitVariance].map(|by| outcomes.fixed_epsilon(by));
        let tolerance = default_tolerance(outcomes.link, outcomes.variance.sqrt());
        Self { epsilon, logit_epsilon, tolerance, spread: logit_epsilon.sqrt() }
    }

    fn new(ensemble: &dyn Ensemble, sample: &PolicySample) -> Result<Self> {
        let uncertainties = |measure| {
            let mut scores = Vec::new();
            ensemble.score(&sample.rows, measure, &mut scores)?;
            Ok::<Vec<f64>, Error>(scores.iter().map(|score| score.uncertainty).collect())
        };
        let (plain, linked) =
            rayon::join(|| uncertainties(Measure::Variance), || uncertainties(Measure::LogitVariance));
        let (plain, linked) = (plain?, linked?);
        // Rounded up, so that rows that tie at the quantile are all confident.
        let epsilon = |uncertainties: &[f64]| {
            let quantile = Distribution::new(uncertainties.iter().copied()).quantile(1.0 - Policy::UNSURE_SHARE);
            rounded(1.01 * quantile.unwrap_or(0.0), 3).clamp(1e-300, 1e300)
        };
        let logit_epsilon = epsilon(&linked);
        let spread = linked.iter().map(|variance| variance.min(logit_epsilon)).sum::<f64>() / linked.len() as f64;
        let target_spread = sample.target_spread.unwrap_or(ensemble.target_variance().sqrt());
        let tolerance = default_tolerance(ensemble.family().link_kind(), target_spread);
        Ok(Self { epsilon: epsilon(&plain), logit_epsilon, tolerance, spread: rounded(spread.sqrt(), 3) })
    }
}

/// A miss of this size hardly changes what a decision is worth: 0.25 to 0.35 around a probability of 0.3.
fn default_tolerance(link: Link, target_spread: f64) -> f64 {
    match link {
        Link::Logit => 0.25,
        Link::Log => 0.1,
        Link::Identity => rounded(0.1 * target_spread, 3),
    }
}

impl Policy {
    /// The share of the training rows that a fitted ε leaves unsure.
    pub(crate) const UNSURE_SHARE: f64 = 0.01;
    /// The default level.
    pub(crate) const LEVEL: f64 = 0.9;

    /// The ensemble's own policy; the paper's if it has none.
    pub fn of(ensemble: &dyn Ensemble) -> Self {
        ensemble.policy().cloned().unwrap_or_else(|| Self::paper(ensemble.outcomes()))
    }

    pub(crate) fn paper(outcomes: Outcomes) -> Self {
        Self::new(outcomes, DecisionRule::Paper, Measure::Variance, None)
    }

    /// The rule's defaults, with ε and the tolerance taken from the training data.
    ///
    /// Under a log link the variance grows with the prediction, and would flag the dearest risks, for which no dearer
    /// witness exists. So the interval rule measures doubt on the scale of the link there.
    pub(crate) fn fit(ensemble: &dyn Ensemble, rule: DecisionRule, sample: &PolicySample) -> Result<Self> {
        let is_linked = rule == DecisionRule::Interval && ensemble.family().link_kind() == Link::Log;
        let measure = if is_linked { Measure::LogitVariance } else { Measure::Variance };
        Ok(Self::new(ensemble.outcomes(), rule, measure, Some(Fitted::new(ensemble, sample)?)))
    }

    /// The same policy, with the interval rule's defaults taken from other rows.
    pub(crate) fn fitted_to(self, ensemble: &dyn Ensemble, sample: &PolicySample) -> Result<Self> {
        Ok(Self { fitted: Some(Fitted::new(ensemble, sample)?), ..self })
    }

    fn new(outcomes: Outcomes, rule: DecisionRule, measure: Measure, fitted: Option<Fitted>) -> Self {
        let defaults = fitted.unwrap_or_else(|| Fitted::assumed(outcomes));
        let (epsilon, level, tolerance) = match (rule, measure) {
            (DecisionRule::Paper, _) => (outcomes.fixed_epsilon(measure), None, 0.0),
            (DecisionRule::Interval, Measure::Variance) => (defaults.epsilon, Some(Self::LEVEL), defaults.tolerance),
            (DecisionRule::Interval, Measure::LogitVariance) => {
                (defaults.logit_epsilon, Some(Self::LEVEL), defaults.tolerance)
            }
        };
        Self { rule, measure, epsilon, level, tolerance, thresholds: None, fitted, promised: None }
    }

    /// The interval rule's defaults for this measure, whatever the ensemble's own policy makes of them.
    pub(crate) fn usual(ensemble: &dyn Ensemble, measure: Measure) -> Self {
        Self::new(ensemble.outcomes(), DecisionRule::Interval, measure, ensemble.policy().and_then(|own| own.fitted))
    }

    /// For a model whose level has moved, and its variances with it by this factor. The paper's ε stays fixed.
    pub(crate) fn with_variances_scaled(self, factor: f64) -> Self {
        let scaled = |epsilon: f64| rounded(factor * epsilon, 3).clamp(1e-300, 1e300);
        let follows = self.rule == DecisionRule::Interval && self.measure == Measure::Variance;
        Self {
            epsilon: if follows { scaled(self.epsilon) } else { self.epsilon },
            fitted: self.fitted.map(|fitted| Fitted { epsilon: scaled(fitted.epsilon), ..fitted }),
            promised: None,
            ..self
        }
    }

    /// Under this rule and measure. What belonged to another takes its default.
    pub(crate) fn switched(self, ensemble: &dyn Ensemble, rule: DecisionRule, measure: Measure) -> Self {
        let defaults = Self::new(ensemble.outcomes(), rule, measure, self.fitted);
        match (rule == self.rule, measure == self.measure) {
            (true, true) => self,
            (true, false) => Self { measure, epsilon: defaults.epsilon, ..self },
            (false, _) => Self { thresholds: self.thresholds, ..defaults },
        }
    }

    /// With another measure or ε, where one is given; checked.
    pub(crate) fn with_confidence(
        self,
        ensemble: &dyn Ensemble,
        measure: Option<Measure>,
        epsilon: Option<f64>,
    ) -> Result<Self> {
        let (rule, measure) = (self.rule, measure.unwrap_or(self.measure));
        let policy = self.switched(ensemble, rule, measure);
        Self { epsilon: epsilon.unwrap_or(policy.epsilon), ..policy }.checked(ensemble.family())
    }

    /// Whether the interval rule's defaults come from data.
    pub(crate) fn is_fitted(&self) -> bool {
        self.fitted.is_some()
    }

    /// The members' usual standard deviation, on the scale of the link.
    pub(super) fn spread(&self, ensemble: &dyn Ensemble) -> f64 {
        self.fitted.unwrap_or_else(|| Fitted::assumed(ensemble.outcomes())).spread
    }

    /// Refuses a part that is out of range, or does not suit the family or the rule. Drops a promise that was made for
    /// other settings.
    pub(crate) fn checked(mut self, family: Family) -> Result<Self> {
        self.promised = self.promised.take().filter(|promise| promise.tested == self.fingerprint());
        let Self { rule, measure, epsilon, level, tolerance, .. } = self;
        let problem = if measure == Measure::LogitVariance && family == Family::Normal {
            "logit-variance is for classification and the log link; a normal regression takes variance".into()
        } else if !(epsilon > 0.0 && epsilon.is_finite()) {
            format!("epsilon must be a positive number; got {epsilon}")
        } else if rule == DecisionRule::Paper && (level.is_some() || tolerance != 0.0) {
            "the paper rule has no level and no tolerance; leave them out, or choose the interval rule".into()
        } else if rule == DecisionRule::Interval && !level.is_some_and(|level| level > 0.0 && level <= HIGHEST_LEVEL) {
            format!(
                "level is a probability above 0 and up to {HIGHEST_LEVEL}, such as 0.9; got {}",
                level.unwrap_or(0.0)
            )
        } else if !(tolerance >= 0.0 && tolerance.is_finite()) {
            format!("tolerance must be zero or more; got {tolerance}")
        } else {
            self.thresholds.iter().try_for_each(|thresholds| thresholds.check(family))?;
            return Ok(self);
        };
        Err(Error::Option(problem))
    }

    /// A name for it, apart from the model's: the start of the SHA-256 of its JSON.
    pub fn fingerprint(&self) -> String {
        super::sha256(&serde_json::to_vec(self).expect("a policy has only text keys"))[..16].to_owned()
    }
}

/// A probability as a percentage, with all its digits.
pub(crate) fn percentage(probability: f64) -> String {
    format!("{}%", digits(100.0 * probability, 9))
}

impl fmt::Display for Policy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} rule, {} below {}", self.rule, self.measure, digits(self.epsilon, 6))?;
        if let Some(level) = self.level {
            write!(formatter, ", {} intervals, tolerance {}", percentage(level), digits(self.tolerance, 6))?;
        }
        self.thresholds.iter().try_for_each(|thresholds| write!(formatter, ", threshold {thresholds}"))
    }
}
