//! The report's pictures.

mod case;
mod curve;
mod flow;
mod layout;
mod pair;
mod rankings;
mod rates;
mod variance;

use monobound::encode::{Rows, Value};
use monobound::search::Score;
use monobound::{Error, Result};

pub use layout::Layout;
pub use rankings::stability_bars;
pub use rates::{calibration, double_lift};

use crate::Report;

/// One picture. Features are named, and rows are counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Plot<'a> {
    /// The prediction as one feature varies from the baseline, with its interval and the data's density.
    Curve(&'a str),
    /// The same with the data's exposure, and its observed and predicted rates. It needs the target column.
    Observed(&'a str),
    /// The rows' variance against one feature: the paper's figures 4 and 7.
    Variance(&'a str),
    /// A heat map of the prediction as two features vary from the baseline.
    Pair(&'a str, &'a str),
    /// Global Shapley importance for the prediction: the paper's figures 5 and 6.
    Importance,
    /// Global Shapley importance for the variance.
    VarianceImportance,
    /// What becomes of the rows, and why some are referred.
    Flow,
    /// The referred share against the threshold.
    Thresholds,
    /// The unsure share, and with a threshold the referred share, against ε.
    Epsilons,
    /// Outcomes against predictions. It needs the target column.
    Calibration,
    /// Outcomes against this model's predictions and another's, by how the two differ. It needs the target column and
    /// a [comparison](Report::compared).
    DoubleLift,
    /// The PSI of the prediction and of each feature. An ensemble that kept no histograms of its training rows needs a reference.
    Stability,
    /// One row's lower and upper sets, with its witnesses.
    Case(usize),
    /// One row's Shapley values of the prediction.
    Shapley(usize),
    /// One row's Shapley values of the variance: the paper's figure 3.
    VarianceShapley(usize),
}

impl Report<'_> {
    /// One picture, as an SVG document. Only those about referrals, outcomes or the flow search the whole table.
    ///
    /// # Errors
    /// [`Error::Option`] when there is no such feature or row, or the picture needs something that was not given; and
    /// those of [`Predictor::predict`](monobound::Predictor::predict).
    pub fn svg(&self, plot: Plot<'_>) -> Result<String> {
        let lacks = |what: &str| Error::Option(format!("this plot needs {what}"));
        let layout = |name| self.position(name).map(|position| Layout::new(self, self.scored.source(), position));
        let picture = match plot {
            Plot::Curve(name) => self.curve(&layout(name)?, None)?,
            Plot::Observed(name) => {
                let layout = layout(name)?;
                let experience = self.experience(&layout).ok_or_else(|| lacks("data with the target column"))?;
                self.curve(&layout, Some(&experience))?
            }
            Plot::Variance(name) => self.variance(&layout(name)?, &self.scatter()),
            Plot::Pair(first, second) => self.heat_map(self.positions(first, second)?)?,
            Plot::Importance => self.importance_bars(false)?,
            Plot::VarianceImportance => self.importance_bars(true)?,
            Plot::Flow => self.flow()?,
            Plot::Thresholds => self.referrals_by_threshold()?,
            Plot::Epsilons => self.referrals_by_epsilon()?,
            Plot::Calibration => calibration("Calibration", &self.evaluation()?.overall)
                .ok_or_else(|| lacks("data with the target column"))?,
            Plot::DoubleLift => (self.evaluation()?.against.as_ref())
                .and_then(double_lift)
                .ok_or_else(|| lacks("a comparison, on data with the target column"))?,
            Plot::Stability => {
                stability_bars(&self.evaluator.drift(&self.scored).ok_or_else(|| lacks("reference data"))?)
            }
            Plot::Case(row) => {
                self.sets(&self.explain(row)?)?.ok_or_else(|| lacks("a row with a value that can move"))?
            }
            Plot::Shapley(row) => self.shapley_bars(&self.explain(row)?, false, usize::MAX),
            Plot::VarianceShapley(row) => self.shapley_bars(&self.explain(row)?, true, usize::MAX),
        };
        Ok(picture.into_string())
    }

    /// The [`varied`] points, and their scores.
    pub(crate) fn vary<const N: usize>(
        &self,
        point: &[Value],
        features: [usize; N],
        values: impl IntoIterator<Item = [Value; N]>,
    ) -> Result<(Rows, Vec<Score>)> {
        let (points, mut scores) = (varied(point, features, values), Vec::new());
        if !points.is_empty() {
            self.ensemble.score(&points, self.policy().measure, &mut scores)?;
        }
        Ok((points, scores))
    }

    fn is_confident(&self, point: &[Value], score: &Score) -> bool {
        score.uncertainty < self.policy().epsilon && self.encoder().unsupported(point).is_none()
    }
}

/// A point with some of its features set to each of these values in turn.
fn varied<const N: usize>(point: &[Value], features: [usize; N], values: impl IntoIterator<Item = [Value; N]>) -> Rows {
    let mut points = Rows::new(point.len());
    for values in values {
        let point = points.push(point);
        features.into_iter().zip(values).for_each(|(feature, value)| point[feature] = value);
    }
    points
}
