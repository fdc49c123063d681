//! What the columns say of the task, the family and the rows' evidence.

use super::group::GroupKey;
use super::words::{comment, count, key, sample, string};
use crate::data::{Batch, Column};
use crate::encode::{Labels, Target, read_numbers};
use crate::family::Family;
use crate::label::{event, label_key};
use crate::resample::wild_rows;
use crate::spec::{Declaration, Label, Shape, Spec, Task};
use crate::{Error, Result};

/// Labels that name the event when they stand beside any other.
const EVENTS: [&str; 9] = ["yes", "y", "t", "bad", "default", "fraud", "positive", "ja", "oui"];

/// From this standard deviation, as a share of the mean, effects that add are apt to give negative predictions.
const WIDE_SPREAD: f64 = 0.6;
/// A target with this skewness has a long upper tail.
const SKEWED: f64 = 1.0;
/// Values that fill less than this share of the rows, beside two others, may be slips in a column of two labels.
const STRAY: f64 = 0.01;

pub(super) struct Outcome {
    name: String,
    /// The event, where the labels do not make it plain and it had to be guessed.
    guessed: Option<String>,
    pub target: Target,
    /// The family that the target calls for, if not the default.
    family: Option<Family>,
    /// Comment lines on a regression that may be a mistake, or has a catch.
    caution: String,
    exposure: Option<String>,
    group: Option<GroupKey>,
}

impl Outcome {
    /// Two labels make a classification, and more numbers a regression. Refuses what a fit would.
    pub(crate) fn find(columns: &[(&str, Column<'_>)], name: &str) -> Result<Self> {
        let batch = &Batch::new(columns.iter().copied())?;
        let column = batch.column(name)?;
        let labels = Labels::read(column);
        let is_numbers = matches!(column, Column::Numbers(_)) || read_numbers(name, column).is_ok();
        let task = if labels.names.len() > 2 && is_numbers { Task::Regression } else { Task::Classification };
        let guessed = guess_event(&labels).filter(|_| task == Task::Classification);
        if labels.names.len() > 2 && !is_numbers {
            let examples: Vec<_> = labels.names[..3].iter().map(|label| sample(label)).collect();
            let (count, examples) = (labels.names.len(), examples.join(", "));
            let problem = format!(
                "holds {count} labels, such as {examples}, but a target has two labels or only numbers; merge or \
                 correct them"
            );
            return Err(Error::in_column(name, problem));
        }
        let spec = Spec::new(Declaration {
            target: name.to_owned(),
            task,
            positive: guessed.clone().map(Label),
            features: [(format!("not {name}"), Shape::Free.into())].into(),
            ..Declaration::default()
        })?;
        let target = Target::read(&spec, batch, None)?;
        target.require_spread(&spec)?;
        let others = || columns.iter().filter(|(other, _)| *other != name);
        let is_share = task == Task::Regression && target.values.iter().all(|value| (0.0..=1.0).contains(value));
        let needs_log_link = task == Task::Regression && is_skewed(&target);
        let family =
            is_share.then_some(Family::Fractional).or(needs_log_link.then(|| target.log_link_family()).flatten());
        let caution = strays(&labels).map(|note| comment(&note)).unwrap_or_default();
        let is_exposure = |other: &&str| {
            let with = |family: Family| {
                let (family, exposure) = (family.name().parse().ok(), Some((*other).to_owned()));
                Target::read(&Spec::new(Declaration { family, exposure, ..spec.declared().clone() })?, batch, None)
            };
            other.eq_ignore_ascii_case("exposure") && family.is_some_and(|family| with(family).is_ok())
        };
        let exposure = others().map(|(other, _)| *other).find(is_exposure).map(str::to_owned);
        Ok(Self { name: name.to_owned(), guessed, target, family, caution, exposure, group: GroupKey::find(others()) })
    }

    /// The key that takes this column, which is then no feature.
    pub(crate) fn key_of(&self, column: &str) -> Option<&'static str> {
        let is_group = self.group.as_ref().is_some_and(|group| group.is_used && group.name == column);
        is_group.then_some("group").or((self.exposure.as_deref() == Some(column)).then_some("exposure"))
    }

    /// What a model would predict, as a phrase.
    pub(crate) fn predicted(&self) -> String {
        match &self.target.labels {
            Some([_, event]) => format!("the probability that {} is {}", key(&self.name), sample(event)),
            None => format!("the expected {}", key(&self.name)),
        }
    }

    /// The spec's lines on the target.
    pub(crate) fn declaration(&self) -> String {
        let target = format!("target = {}\n", string(&self.name));
        let lines = match (&self.target.labels, &self.guessed) {
            (None, _) => target + &self.caution + "task = \"regression\"\n" + &self.family_lines(),
            (Some([other, _]), Some(event)) => {
                let check = format!("The label that is the event. This is a guess: the other is {}.", sample(other));
                format!("{target}{}positive = {}\n", comment(&check), string(event))
            }
            (Some(_), None) => target,
        };
        lines + &self.adverse_lines() + &self.group.as_ref().map(GroupKey::declaration).unwrap_or_default()
    }

    /// The side is the user's knowledge, so it is never switched on.
    fn adverse_lines(&self) -> String {
        let need = match self.target.task == Task::Regression || self.target.moments().0 < 0.5 {
            true => "Reason codes take it to be \"high\" unless you say.",
            false => "The event is not the rarer outcome, so reason codes need this key.",
        };
        let about = format!("The side of the prediction that is bad for the person, \"high\" or \"low\". {need}");
        comment(&about) + "# adverse = \"high\"\n"
    }

    fn family_lines(&self) -> String {
        let Some(family) = self.family else { return String::new() };
        if family == Family::Fractional {
            let why = "The target looks like a share. With this family, predictions stay between 0 and 1.";
            return format!("{}family = {}\n", comment(why), string(family.name()));
        }
        let why =
            "The target is skewed and never negative. With this family effects multiply, and predictions are positive.";
        let total =
            "A column over which the target is a total, such as years of cover. Predictions are for one unit of it.";
        let exposure = self
            .exposure
            .as_ref()
            .map_or("# exposure = \"years\"".into(), |name| format!("exposure = {}", string(name)));
        format!("{}family = {}\n{}{exposure}\n", comment(why), string(family.name()), comment(total))
    }
}

/// A note on a target that has two labels but for a few rows.
fn strays(labels: &Labels) -> Option<String> {
    let [first, second, third, ..] = labels.by_weight(|_| 1.0)[..] else { return None };
    let is_stray = |code: &&u32| labels.names.get(**code as usize).is_some_and(|name| name != first && name != second);
    let strays = labels.codes.iter().filter(is_stray).count();
    (strays == 1 || (strays as f64) < STRAY * labels.codes.len() as f64).then(|| {
        format!(
            "The target is {} or {} in all but {}, with values such as {}. If those are slips, correct them and draft \
             the spec again: two labels make a classification.",
            sample(first),
            sample(second),
            count(strays, "row"),
            sample(third)
        )
    })
}

/// Whether the outcomes, but for wild ones, are spread widely for their mean and have a long upper tail.
fn is_skewed(target: &Target) -> bool {
    let wild = wild_rows(target);
    let usual = || target.values.iter().enumerate().filter(|(row, _)| !wild.contains(row)).map(|(_, value)| value);
    let count = usual().count() as f64;
    let mean = usual().sum::<f64>() / count;
    let moment = |power: i32| usual().map(|value| (value / mean - 1.0).powi(power)).sum::<f64>() / count;
    moment(2).sqrt() > WIDE_SPREAD && moment(3) > SKEWED * moment(2).sqrt().powi(3)
}

/// A label that sounds like an event, or else the rarer; none where the labels speak for themselves.
fn guess_event(labels: &Labels) -> Option<String> {
    if matches!(&labels.names[..], [first, second] if event([first, second], None).is_some()) {
        return None;
    }
    let rarest_first = || labels.by_weight(|_| 1.0).into_iter().rev();
    let named = rarest_first().find(|label| EVENTS.contains(&label_key(label).as_str()));
    named.or_else(|| rarest_first().next()).map(str::to_owned)
}
