//! The target, and the columns that say how much each row counts.

mod factors;

use std::borrow::Cow;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::{Labels, read_numbers};
use crate::data::Batch;
use crate::family::{Family, Link};
use crate::label::{event, label_key, nearest, target_key, yes_no_key};
use crate::spec::{Spec, Task};
use crate::{Error, Result, limits};
use factors::{read_factor, read_groups, relative_product};

/// The outcomes of a batch's rows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Target {
    /// What kind of target it is.
    pub task: Task,
    /// Each row's outcome: 1 or 0 for classification, and otherwise for one unit of exposure. Zero in a row of weight
    /// zero.
    pub values: Vec<f64>,
    /// Each row's weight × count × exposure, relative to the largest.
    pub weights: Vec<f64>,
    /// For classification, the other label and then the positive one.
    pub labels: Option<[String; 2]>,
    /// Whether the rows were sampled by outcome, and the weights take them back to the population.
    pub is_reweighted: bool,
    pub(crate) counts: Option<Vec<f64>>,
    pub(crate) exposures: Option<Vec<f64>>,
    /// Each row's offset, on the scale of the link.
    pub(crate) offsets: Option<Vec<f64>>,
    /// A number for each row's group.
    pub(crate) groups: Option<Vec<u32>>,
    pub(crate) base_rate: Option<f64>,
    link: Link,
}

impl Target {
    /// Reads the spec's target, weight, count, exposure and group. `labels` are a fitted model's; without them they are
    /// found here.
    ///
    /// # Errors
    /// When a value is missing or out of its range, or the labels are not the two expected.
    pub(crate) fn read(spec: &Spec, batch: &Batch<'_>, labels: Option<&[String; 2]>) -> Result<Self> {
        Self::read_given(spec, batch, labels, [&spec.declared().count, &spec.declared().group])
    }

    /// As [`read`](Self::read), for judging a model: the count and the group may be absent.
    ///
    /// # Errors
    /// Those of `read`.
    pub(crate) fn for_review(spec: &Spec, batch: &Batch<'_>, labels: Option<&[String; 2]>) -> Result<Self> {
        let present = |name: &Option<String>| name.clone().filter(|name| batch.column(name).is_ok());
        Self::read_given(spec, batch, labels, [&present(&spec.declared().count), &present(&spec.declared().group)])
    }

    /// Whether the event's share is nearer to the `sampled_rate` of the training rows than to the `base_rate`. A real
    /// change in the rate looks the same.
    pub(crate) fn looks_sampled(&self, sampled_rate: Option<f64>) -> bool {
        self.base_rate.zip(sampled_rate).is_some_and(|(base_rate, sampled_rate)| {
            let [own, base, sampled] =
                [self.moments().0, base_rate, sampled_rate].map(|rate| Family::Bernoulli.link(rate));
            (own - sampled).abs() < (own - base).abs()
        })
    }

    /// For rows that were sampled as the training rows were, whose share of events was `sampled_rate`. They get the
    /// training rows' correction rather than one of their own, so that a change in the event's rate still shows.
    ///
    /// # Errors
    /// [`Error::Option`] without a `base_rate`.
    pub(crate) fn weight_to_population(&mut self, sampled_rate: Option<f64>) -> Result<()> {
        let Some((base_rate, sampled_rate)) = self.base_rate.zip(sampled_rate) else {
            return Err(Error::Option(
                "`sampled` is for a model that was fitted with a `base_rate`; leave it out".into(),
            ));
        };
        let factors = self.odds_factors(Family::Bernoulli.link(base_rate) - Family::Bernoulli.link(sampled_rate));
        self.weights.iter_mut().zip(factors).for_each(|(weight, factor)| *weight *= factor);
        self.is_reweighted = true;
        Ok(())
    }

    /// Whether a batch has the spec's target column, and any value in it.
    pub(crate) fn is_in(spec: &Spec, batch: &Batch<'_>) -> bool {
        batch.column(&spec.declared().target).is_ok_and(|column| !Labels::read(column).names.is_empty())
    }

    fn read_given(
        spec: &Spec,
        batch: &Batch<'_>,
        labels: Option<&[String; 2]>,
        [count, group]: [&Option<String>; 2],
    ) -> Result<Self> {
        if batch.rows() == 0 {
            return Err(Error::in_table("there are no rows; the data needs at least two below its header"));
        }
        let name = &spec.declared().target;
        let column = batch.column(name)?;
        let (declared, family) = (spec.declared(), spec.family());
        let factor =
            |key: &str, name: &Option<String>| name.as_ref().map(|name| read_factor(key, name, batch)).transpose();
        let factors =
            [factor("weight", &declared.weight)?, factor("count", count)?, factor("exposure", &declared.exposure)?];
        let weights = relative_product(batch.rows(), &factors)?;
        let groups = group.as_ref().map(|name| read_groups(name, batch, &weights)).transpose()?;
        let (mut values, labels) = match spec.task() {
            Task::Regression => (read_numbers(name, column)?.into_owned(), None),
            Task::Classification => {
                let mut found = Labels::read(column);
                if found.names.len() > 2 && found.all_say_yes_or_no() {
                    found = Labels::read_keyed(column, yes_no_key);
                }
                found.keep_rows(|row| weights[row] > 0.0);
                let is_fitted = labels.is_some();
                let labels = labels.cloned().map_or_else(|| two_labels(spec, &found), Ok)?;
                let key = target_key(labels.each_ref().map(String::as_str));
                let values = found.map(name, f64::NAN, |label| {
                    let class = labels.iter().position(|known| key(known) == key(label));
                    class.map(|class| class as f64).ok_or_else(|| unknown_label(label, &labels, is_fitted))
                })?;
                (values, Some(labels))
            }
        };
        for (row, (value, &weight)) in values.iter_mut().zip(&weights).enumerate() {
            let [importance, count, exposure] = factors.each_ref().map(|all| all.as_ref().map_or(1.0, |all| all[row]));
            let problem = if weight == 0.0 {
                // Leaving this row out would lose its claims without a word.
                let is_lost = *value > 0.0 && exposure == 0.0 && importance * count > 0.0;
                is_lost.then(|| format!("the target is {value}, but the exposure is 0; correct one, or remove the row"))
            } else if value.is_nan() {
                Some("the target is missing; fill it in, or remove the row".into())
            } else if (*value / exposure).abs() > limits::MAGNITUDE {
                Some(format!("{value:e} over an exposure of {exposure:e} is too large a rate; correct one"))
            } else {
                family
                    .refuse(*value)
                    .map(|why| format!("the target is {value}, but the {} family {why}", family.name()))
            };
            problem.map_or(Ok(()), |problem| Err(Error::in_cell(row, name, problem)))?;
            *value = if weight == 0.0 { 0.0 } else { *value / exposure };
        }
        let [_, counts, exposures] = factors;
        let offsets = declared.offset.as_ref().map(|name| read_numbers(name, batch.column(name)?)).transpose()?;
        Ok(Self {
            task: spec.task(),
            values,
            weights,
            labels,
            is_reweighted: false,
            counts,
            exposures,
            offsets: offsets.map(Cow::into_owned),
            groups,
            base_rate: declared.base_rate,
            link: family.link_kind(),
        })
    }

    /// Stands in for the target of a batch that has none, with its counts and groups if it has those.
    pub(crate) fn without_outcomes(spec: &Spec, batch: &Batch<'_>) -> Result<Self> {
        let [count, group] = [&spec.declared().count, &spec.declared().group]
            .map(|name| name.as_ref().filter(|name| batch.column(name).is_ok()));
        let counts = count.map(|name| read_factor("count", name, batch)).transpose()?;
        let weights = relative_product(batch.rows(), std::slice::from_ref(&counts))?;
        let groups = group.map(|name| read_groups(name, batch, &weights)).transpose()?;
        Ok(Self { weights, counts, groups, ..Self::absent(spec.task(), batch.rows()) })
    }

    /// Stands in for a target that is not given: every row is one case, of outcome zero.
    pub(crate) fn absent(task: Task, rows: usize) -> Self {
        let (values, weights) = (vec![0.0; rows], vec![1.0; rows]);
        Self {
            task,
            values,
            weights,
            labels: None,
            is_reweighted: false,
            counts: None,
            exposures: None,
            offsets: None,
            groups: None,
            base_rate: None,
            link: Link::Identity,
        }
    }

    /// How many cases a row stands for.
    pub(crate) fn count(&self, row: usize) -> f64 {
        self.counts.as_ref().map_or(1.0, |counts| counts[row])
    }

    /// The exposure of each of a row's cases.
    pub(crate) fn exposure(&self, row: usize) -> f64 {
        self.exposures.as_ref().map_or(1.0, |exposures| exposures[row])
    }

    /// A row's offset; zero when there is none.
    pub(crate) fn offset(&self, row: usize) -> f64 {
        self.offsets.as_ref().map_or(0.0, |offsets| offsets[row])
    }

    /// The offset of an average row. With it taken from every offset, the outcomes' mean is about the right intercept.
    pub(crate) fn mean_offset(&self) -> f64 {
        let Some(offsets) = &self.offsets else { return 0.0 };
        if self.link != Link::Log {
            return self.average_without(&[], |row| offsets[row]);
        }
        let most = offsets.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        most + libm::log(self.average_without(&[], |row| libm::exp(offsets[row] - most)))
    }

    /// What is left of a row's outcome for the features to explain, where an offset is in the outcome's own units.
    pub(crate) fn less_offset(&self, row: usize) -> f64 {
        self.values[row] - if self.link == Link::Identity { self.offset(row) } else { 0.0 }
    }

    /// The rows of at most `most` cases, drawn at random and ascending. A counted row may come many times.
    pub(crate) fn sample_cases(&self, most: usize) -> Vec<usize> {
        let Some(counts) = &self.counts else { return monobound_support::sample(self.values.len(), most, 0) };
        let ends = Vec::from_iter(counts.iter().scan(0.0, |sum, count| {
            *sum += count;
            Some(*sum)
        }));
        let cases = ends.last().map_or(0, |&cases| cases as usize);
        // One from each of equal runs of cases, so that none comes twice.
        let (drawn, mut random) = (most.min(cases), ChaCha8Rng::seed_from_u64(0));
        let start = |run: usize| (run as u128 * cases as u128 / drawn as u128) as u64;
        let case = |run: usize| random.random_range(start(run)..start(run + 1));
        (0..drawn).map(case).map(|case| ends.partition_point(|&end| end <= case as f64)).collect()
    }

    /// What to add to log odds that were fitted to these rows, so that they suit the population of the `base_rate`.
    /// Sampling by outcome multiplies every row's odds by one factor (Prentice and Pyke, 1979).
    pub(crate) fn shift_to_population(&self) -> f64 {
        let link = |share: f64| Family::Bernoulli.link(share);
        self.base_rate.map_or(0.0, |rate| link(rate) - link(self.moments().0))
    }

    /// For each row, the factor on its weight that shifts the event's log odds by this much.
    pub(crate) fn odds_factors(&self, shift: f64) -> Vec<f64> {
        let factors = [libm::exp(-shift.max(0.0)), libm::exp(shift.min(0.0))];
        self.values.iter().map(|&value| factors[usize::from(value > 0.0)]).collect()
    }

    /// The weighted mean and variance of the outcomes.
    pub(crate) fn moments(&self) -> (f64, f64) {
        self.moments_without(&[])
    }

    /// The same, but for the rows that are `left_out`.
    pub(crate) fn moments_without(&self, left_out: &[usize]) -> (f64, f64) {
        let mean = self.average_without(left_out, |row| self.values[row]);
        (mean, self.average_without(left_out, |row| (self.values[row] - mean).powi(2)))
    }

    /// The mean and variance by which the outcomes are standardised. The variance is of what an offset leaves, down to
    /// a share of the whole that single precision can still resolve.
    pub(crate) fn standard_moments(&self, left_out: &[usize]) -> (f64, f64) {
        const LEAST_SHARE: f64 = 1e-4;
        let (mean, variance) = self.moments_without(left_out);
        let rest = self.average_without(left_out, |row| self.less_offset(row));
        let left = self.average_without(left_out, |row| (self.less_offset(row) - rest).powi(2));
        (mean, left.max(LEAST_SHARE * variance))
    }

    /// The weighted mean of a number of each row, but for those that are `left_out`, which ascend.
    pub(crate) fn average_without(&self, left_out: &[usize], of: impl Fn(usize) -> f64) -> f64 {
        let kept = self.weights.iter().enumerate().filter(|(row, _)| left_out.binary_search(row).is_err());
        let (sum, total) =
            kept.fold((0.0, 0.0), |(sum, total), (row, weight)| (sum + weight * of(row), total + weight));
        sum / total
    }

    /// The family under the log link that suits a regression's outcomes, unless some are negative.
    pub(crate) fn log_link_family(&self) -> Option<Family> {
        // Whole numbers that average more than this are amounts, rounded to a unit of money, say.
        const LARGEST_MEAN_COUNT: f64 = 20.0;
        if self.values.iter().any(|&value| value < 0.0) {
            None
        } else if self.values.iter().all(|value| value.fract() == 0.0) && self.positive_mean() < LARGEST_MEAN_COUNT {
            Some(Family::Poisson)
        } else if self.values.contains(&0.0) {
            Some(Family::Tweedie { power: Family::TWEEDIE_POWER })
        } else {
            Some(Family::Gamma)
        }
    }

    fn positive_mean(&self) -> f64 {
        self.values.iter().sum::<f64>() / self.values.iter().filter(|&&value| value > 0.0).count() as f64
    }

    /// Refuses outcomes that do not vary, or by so little that the default ε would be zero; and a single group.
    pub(crate) fn require_spread(&self, spec: &Spec) -> Result<()> {
        if self.values.iter().all(|&value| value == self.values[0]) || self.moments().1 < 1e-300 {
            let problem = "is the same in every row, so there is nothing to learn";
            return Err(Error::in_column(&spec.declared().target, problem));
        }
        // A balanced model would have to be certain of one label, however few cases stand behind it.
        if self.task == Task::Classification && self.moments().1 < f64::EPSILON {
            let problem = "is the same in every row that has any weight to speak of; look for extreme weights";
            return Err(Error::in_column(&spec.declared().target, problem));
        }
        match (&spec.declared().group, &self.groups) {
            (Some(name), Some(groups)) if groups.iter().all(|&group| group == groups[0]) => {
                Err(Error::in_column(name, "puts every row in one group, which cannot be resampled; remove `group`"))
            }
            _ => Ok(()),
        }
    }

    /// The target of these rows.
    pub(super) fn select(&self, rows: &[usize]) -> Self {
        let pick = |all: &Vec<f64>| Vec::from_iter(rows.iter().map(|&row| all[row]));
        Self {
            values: pick(&self.values),
            weights: pick(&self.weights),
            labels: self.labels.clone(),
            counts: self.counts.as_ref().map(pick),
            exposures: self.exposures.as_ref().map(pick),
            offsets: self.offsets.as_ref().map(pick),
            groups: self.groups.as_ref().map(|groups| rows.iter().map(|&row| groups[row]).collect()),
            ..*self
        }
    }
}

fn unknown_label(label: &str, known: &[String; 2], is_fitted: bool) -> String {
    match is_fitted {
        true => format!(
            "{label:?} is not a known label: of {known:?}, the nearest is {:?}; correct it",
            nearest(label, known)
        ),
        false => format!("{label:?} is a third label beside {known:?}; correct it, or set task = \"regression\""),
    }
}

/// The two commonest labels, the positive one last. Any other is then reported as the stray that it most likely is.
fn two_labels(spec: &Spec, found: &Labels) -> Result<[String; 2]> {
    let name = &spec.declared().target;
    let mut labels = match &found.by_weight(|_| 1.0)[..] {
        [] => return Err(Error::in_column(name, "the target is missing in every row; fill it in")),
        [only] => {
            let problem = format!("holds one class only, {only:?}; a classifier needs rows of both labels");
            return Err(Error::in_column(name, problem));
        }
        [first, second, ..] => [(*first).to_owned(), (*second).to_owned()],
    };
    let positive = spec.declared().positive.as_ref().map(|positive| positive.0.as_str());
    match (event(labels.each_ref().map(String::as_str), positive), positive) {
        (Some(0), _) => labels.reverse(),
        (Some(_), _) => {}
        (None, _) if found.names.len() > 2 => {
            let problem = format!(
                "holds {} labels, such as {:?}, and classification takes two; merge them, or set task = \"regression\"",
                found.names.len(),
                &found.names[..3]
            );
            return Err(Error::in_column(name, problem));
        }
        (None, Some(positive)) => {
            let problem = format!("`positive` is {positive:?}, but the labels are {labels:?}; name one of them");
            return Err(Error::in_column(name, problem));
        }
        (None, None) => {
            let problem =
                format!("the labels are {labels:?}; name the event in the spec, as positive = {:?}", labels[1]);
            return Err(Error::in_column(name, problem));
        }
    }
    // 1.0 and 1, or TRUE and true, must give one model file.
    let keys = labels.each_ref().map(|label| label_key(label));
    Ok(if positive.is_none() && matches!(keys[1].as_str(), "1" | "true") { keys } else { labels })
}
