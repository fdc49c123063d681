//! The target and the row weights.

use super::{Labels, Rows, read_numbers};
use crate::data::Batch;
use crate::label::{event, label_key};
use crate::spec::{Spec, Task};
use crate::{Error, Result};

/// The outcomes of a batch's rows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Target {
    /// What kind of target it is.
    pub task: Task,
    /// Each row's outcome: 1 or 0 for classification. Zero in a row of weight zero.
    pub values: Vec<f64>,
    /// Each row's weight, relative to the largest.
    pub weights: Vec<f64>,
    /// For classification, the other label and then the positive one.
    pub labels: Option<[String; 2]>,
}

impl Target {
    /// Reads the spec's target and weight columns. `labels` are a fitted model's; without them they are found here.
    ///
    /// # Errors
    /// When a weight is negative or missing, a target is missing, or the labels are not the two expected.
    pub fn read(spec: &Spec, batch: &Batch<'_>, labels: Option<&[String; 2]>) -> Result<Self> {
        if batch.rows() == 0 {
            return Err(Error::in_table("there are no rows; the data needs at least two below its header"));
        }
        let name = &spec.declared().target;
        let column = batch.column(name)?;
        let weights = read_weights(spec, batch)?;
        let (mut values, labels) = match spec.task() {
            Task::Regression => (read_numbers(name, column)?.into_owned(), None),
            Task::Classification => {
                let mut found = Labels::read(column);
                found.keep_rows(|row| weights[row] > 0.0);
                let labels = labels.cloned().map_or_else(|| two_labels(spec, &found), Ok)?;
                let keys = labels.each_ref().map(|label| label_key(label));
                let values = found.map(name, f64::NAN, |label| {
                    let class = keys.iter().position(|key| *key == label_key(label));
                    class.map(|class| class as f64).ok_or_else(|| {
                        format!(
                            "{label:?} is a third label beside {labels:?}; correct it, or set task = \"regression\""
                        )
                    })
                })?;
                (values, Some(labels))
            }
        };
        for (row, (value, &weight)) in values.iter_mut().zip(&weights).enumerate() {
            if weight == 0.0 {
                *value = 0.0;
            } else if value.is_nan() {
                return Err(Error::in_cell(row, name, "the target is missing; fill it in, or remove the row"));
            }
        }
        Ok(Self { task: spec.task(), values, weights, labels })
    }

    /// The weighted mean and variance of the outcomes.
    pub fn moments(&self) -> (f64, f64) {
        let total: f64 = self.weights.iter().sum();
        let average = |of: &dyn Fn(f64) -> f64| {
            self.values.iter().zip(&self.weights).map(|(&value, weight)| weight * of(value)).sum::<f64>() / total
        };
        let mean = average(&|value| value);
        (mean, average(&|value| (value - mean).powi(2)))
    }

    /// Refuses outcomes that do not vary, or by so little that the default ε would be zero.
    pub(crate) fn require_spread(&self, spec: &Spec) -> Result<()> {
        if self.values.iter().all(|&value| value == self.values[0]) || self.moments().1 < 1e-300 {
            let problem = "is the same in every row, so there is nothing to learn";
            return Err(Error::in_column(&spec.declared().target, problem));
        }
        Ok(())
    }

    /// Drops the rows of weight zero, here and from their features.
    pub(crate) fn drop_weightless_rows(&mut self, rows: &mut Rows) {
        if !self.weights.contains(&0.0) {
            return;
        }
        rows.retain(|row| self.weights[row] > 0.0);
        let mut weights = self.weights.iter();
        self.values.retain(|_| weights.next() != Some(&0.0));
        self.weights.retain(|&weight| weight > 0.0);
    }
}

fn read_weights(spec: &Spec, batch: &Batch<'_>) -> Result<Vec<f64>> {
    let Some(name) = &spec.declared().weight else { return Ok(vec![1.0; batch.rows()]) };
    let weights = read_numbers(name, batch.column(name)?)?;
    if let Some(row) = weights.iter().position(|weight| weight.is_nan() || *weight < 0.0) {
        let problem = if weights[row].is_nan() { "missing".into() } else { format!("negative ({})", weights[row]) };
        return Err(Error::in_cell(row, name, format!("the weight is {problem}; use 0 to leave a row out")));
    }
    let largest = weights.iter().copied().fold(0.0, f64::max);
    if largest == 0.0 {
        return Err(Error::in_column(name, "every weight is zero; give some rows a positive weight"));
    }
    Ok(weights.iter().map(|weight| weight / largest).collect())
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
