//! A model predicts the total of its training outcomes, and a fit that does not is refused.

use monobound_support::words::digits;

use super::residuals::Residuals;
use crate::encode::Target;
use crate::ensemble::{Additive, Mean, Output};
use crate::family::Link;
use crate::model::Term;
use crate::{Error, Result};

/// A balanced model's total is off by far less than this share of the outcomes' sizes.
const IMBALANCE: f64 = 0.01;
/// A model may be a little worse than a constant, as when the spec is wrong or nothing helps, but not so many times.
const WORST_LOSS: f64 = 2.0;
/// Under a log link, a fit that follows noise can carry a few rows off the scale of the data at little cost in deviance. A
/// rare event leaves most outcomes at zero, but not every one this many times below a prediction.
const FARTHEST: f64 = 30.0;
/// The largest shift, in units of a sum. It keeps the intercept within what a table may hold.
const LARGEST_SHIFT: f64 = 1e5;
/// The shift is sought until a step is this small, in log odds.
const SMALL_STEP: f64 = 1e-6;
const MOST_STEPS: usize = 200;

/// Shifts the `intercept` of a model whose central sums are `etas`, so that it predicts the total without the `wild` rows.
/// The intercept has this `weight` in the sums.
///
/// Every other member is shifted to the total with them, as an actuary spreads a large loss over the book. So the interval
/// holds the truth whether they are errors or not.
pub(super) fn balance(
    intercept: &mut Term,
    weight: f64,
    etas: &[f32],
    target: &Target,
    wild: &[usize],
    output: &Output,
) {
    let shift_without = |left_out: &[usize]| {
        let actual = output.constant_sum(target.average_without(left_out, |row| target.values[row]));
        let gap = |shift: f64| {
            actual
                - output.constant_sum(
                    target.average_without(left_out, |row| output.prediction(f64::from(etas[row]) + shift)),
                )
        };
        // Only under the logit link does one step fall short: by more, the sharper the predictions are.
        let mut shift = 0.0;
        for _ in 0..if output.family().link_kind() == Link::Logit { MOST_STEPS } else { 1 } {
            let step = gap(shift);
            shift += step;
            if step.abs() < SMALL_STEP {
                break;
            }
        }
        shift.clamp(-LARGEST_SHIFT, LARGEST_SHIFT)
    };
    let shift = shift_without(wild);
    intercept.shift(shift / weight, output);
    if !wild.is_empty() {
        let loading = ((shift_without(&[]) - shift) / weight) as f32;
        let members = intercept.table.iter_mut().flat_map(|members| &mut members.0).take(output.members());
        members.skip(1).step_by(2).for_each(|member| *member += loading);
    }
}

impl Residuals<'_> {
    /// Refuses a model whose own predictions for its training rows are not credible.
    pub(super) fn check(&self, wild: &[usize]) -> Result<()> {
        let (Self { model, target, means, .. }, family) = (self, self.model.spec().family());
        // The paper's recipe is not balanced, and a champion is taken as it is.
        let is_balanced = model.output().mean() == Mean::Central && model.champion().is_none();
        let average = |of: &dyn Fn(usize) -> f64| target.average_without(wild, of);
        let (actual, predicted) = (average(&|row| target.values[row]), average(&|row| means[row]));
        let size = average(&|row| target.values[row].abs());
        // A probability that rounds to 0 or 1 would lose infinitely much.
        let inside = |mean: f64| if family.link_kind() == Link::Logit { mean.clamp(1e-15, 1.0 - 1e-15) } else { mean };
        let loss = average(&|row| family.deviance(inside(means[row]), target.values[row]))
            / average(&|row| family.deviance(actual, target.values[row]));
        let highest = |all: &[f64]| all.iter().copied().fold(0.0, f64::max);
        let (top, top_outcome) = (highest(means), highest(&target.values));
        let problem = if !predicted.is_finite() || is_balanced && (predicted - actual).abs() > IMBALANCE * size {
            format!("it predicts {} on average, where the outcomes average {}", digits(predicted, 4), digits(actual, 4))
        } else if loss > WORST_LOSS {
            format!("its deviance is {} times that of a constant", digits(loss, 3))
        } else if is_balanced && family.link_kind() == Link::Log && top > FARTHEST * top_outcome {
            format!(
                "it predicts {} for one of them, where no outcome is above {}",
                digits(top, 4),
                digits(top_outcome, 4)
            )
        } else {
            return Ok(());
        };
        if model.champion().is_some() {
            return Err(Error::Option(format!(
                "the champion fails on this table: {problem}; check that it predicts this target and this event, from the \
                 same units, and was fitted without class weights"
            )));
        }
        let remedy = match model.spec().offset() {
            Some(_) => {
                "check that the `offset` is on the scale of the link: log odds, a logarithm, or the target's own units"
            }
            None if target.counts.is_some() => {
                "if a row's outcome is the average of its cases, declare their number as `weight` and not as `count`"
            }
            None => "look for extreme values or weights, or try another `family`",
        };
        Err(Error::in_column(
            &model.spec().declared().target,
            format!("the fitted model fails on its own training rows: {problem}; {remedy}"),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::encode::Encoder;
    use crate::tests::frame::Frame;

    #[test]
    fn a_model_that_misses_the_total_or_loses_to_a_constant_is_refused() {
        let frame = |outcome: fn(f64) -> f64| {
            Frame::of_rows(["x", "y"], &Vec::from_iter((0..200).map(f64::from).map(|x| [x, outcome(x)])))
        };
        let model = frame(|x| x).fit("target = 'y'\ntask = 'regression'\nfeatures = { x = 'free' }");
        let against = |outcome| {
            Residuals::of_sample(&model, Encoder::fit(model.spec(), &frame(outcome).batch()).unwrap().1)?.check(&[])
        };
        assert!(against(|x| x).is_ok());
        assert!(against(|x| 1.05 * x).unwrap_err().to_string().contains("the outcomes average 104.5"));
        assert!(against(|x| 199.0 - x).unwrap_err().to_string().contains("times that of a constant"));
    }

    #[test]
    fn a_model_that_puts_the_total_on_one_row_is_refused() {
        let frame = Frame::of_rows(["x", "y"], &Vec::from_iter((0..400).map(|x| [x, x % 3].map(f64::from))));
        let model = frame.fit("target = 'y'\ntask = 'regression'\nfamily = 'poisson'\nfeatures = { x = 'free' }");
        let mut residuals =
            Residuals::of_sample(&model, Encoder::fit(model.spec(), &frame.batch()).unwrap().1).unwrap();
        assert!(residuals.check(&[]).is_ok());
        residuals.means.iter_mut().for_each(|mean| *mean *= 0.8);
        residuals.means[0] += 80.0;
        assert!(residuals.check(&[]).unwrap_err().to_string().contains("no outcome is above 2"));
    }
}
