//! What the target column says of the task.

use super::words::{comment, key, sample, string};
use crate::data::{Batch, Column};
use crate::encode::{Labels, Target, read_numbers};
use crate::label::{event, label_key};
use crate::spec::{Declaration, Label, Shape, Spec, Task};
use crate::{Error, Result};

/// Labels that name the event when they stand beside any other.
const EVENTS: [&str; 9] = ["yes", "y", "t", "bad", "default", "fraud", "positive", "ja", "oui"];

pub(super) struct Outcome {
    name: String,
    /// The event, where the labels do not make it plain and it had to be guessed.
    guessed: Option<String>,
    pub target: Target,
}

impl Outcome {
    /// Two labels make a classification, and more numbers a regression. Refuses what a fit would.
    pub fn find(batch: &Batch<'_>, name: &str) -> Result<Self> {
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
        Ok(Self { name: name.to_owned(), guessed, target })
    }

    /// What a model would predict, as a phrase.
    pub fn predicted(&self) -> String {
        match &self.target.labels {
            Some([_, event]) => format!("the probability that {} is {}", key(&self.name), sample(event)),
            None => format!("the expected {}", key(&self.name)),
        }
    }

    /// The spec's lines on the target.
    pub fn declaration(&self) -> String {
        let target = format!("target = {}\n", string(&self.name));
        match (&self.target.labels, &self.guessed) {
            (None, _) => target + "task = \"regression\"\n",
            (Some([other, _]), Some(event)) => {
                let check = format!("The label that is the event. This is a guess: the other is {}.", sample(other));
                format!("{target}{}positive = {}\n", comment(&check), string(event))
            }
            (Some(_), None) => target,
        }
    }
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
