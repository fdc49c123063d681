//! Bounds for models that were trained elsewhere.
//!
//! The search needs only a monotone mean and some measure of uncertainty. A [`Reference`] supplies the grids and the
//! training ranges, and [`Outside`] makes an [`Ensemble`] of any function from points to its members' predictions.
//! Nothing certifies such a function, so [`Outside::probe`] tests it. To train members that are sure to pass, give a
//! learner with plain monotone constraints the [`Inputs`], and each copy its own weights from a
//! [`Resampler`](crate::Resampler).
//!
//! ```
//! use monobound::data::{Batch, Column};
//! use monobound::encode::{Encoder, Rows};
//! use monobound::order::Side;
//! use monobound::outside::{Answers, Outside, Reference};
//! use monobound::{PredictOptions, Silent, Spec};
//!
//! // Three members, which drift apart as the load grows.
//! let members = |_: &Encoder, points: &Rows| {
//!     let member = |slope: f64| points.iter().map(move |point| slope * point[0].height());
//!     Ok(Answers { predictions: [0.9, 1.0, 1.1].into_iter().flat_map(member).collect(), uncertainty: None })
//! };
//! let spec: Spec = "target = 'wear'\ntask = 'regression'\nfeatures = { load = 'increasing' }".parse()?;
//! let loads = Batch::new([("load", Column::Numbers(&[0.0, 1.0, 2.0, 3.0, 4.0]))])?;
//! let (reference, sample) = Reference::without_target(&spec, &loads, members)?;
//! let ensemble = Outside::new(&reference, members);
//! ensemble.probe(&sample.rows, &Silent)?;
//!
//! let mut options = PredictOptions::default();
//! options.search.epsilon = Some(0.05);
//! assert_eq!(ensemble.predict(&loads, &options, &Silent)?.row(4).bound(Side::Lower), Some(2.0));
//! # Ok::<(), monobound::Error>(())
//! ```

mod answers;
mod inputs;
mod offset;
mod probe;
mod reference;

use std::borrow::Cow;

pub use answers::Answers;
pub use inputs::{Input, Inputs};
pub use offset::Responses;
pub use reference::Reference;

use crate::Result;
use crate::data::Batch;
use crate::encode::{Encoder, Rows, Sample, Value};
pub use crate::ensemble::Violation;
use crate::ensemble::{DecisionRule, Ensemble, Measure, Policy, PolicySample, Score};
use crate::family::Link;

/// A budget that suits a model whose every evaluation is costly.
pub const DEFAULT_BUDGET: u64 = 10_000;
/// The most points in one call to the function.
const CALL: usize = 1 << 16;
/// Rows whose searches share each call. Each march remembers its points, so more would take gigabytes on a wide table.
const ROWS_AT_ONCE: usize = 400;

/// A function from encoded points to what each member predicts for them. The encoder says what the points mean.
///
/// It predicts without the spec's offset, which is added to its answers.
pub trait Members: Fn(&Encoder, &Rows) -> Result<Answers> + Sync {}

impl<F: Fn(&Encoder, &Rows) -> Result<Answers> + Sync> Members for F {}

/// An ensemble that is known only by its predictions.
pub struct Outside<'a, F> {
    encoder: Cow<'a, Encoder>,
    reference: &'a Reference,
    members: F,
}

impl<'a, F: Members> Outside<'a, F> {
    /// The function is called with many points at a time, from any thread of the current rayon pool.
    pub fn new(reference: &'a Reference, members: F) -> Self {
        Self { encoder: Cow::Borrowed(&reference.encoder), reference, members }
    }

    /// Lets the function see this batch's own categories, where the reference data lacks them: its members may well
    /// know them. Such rows are still never confident.
    ///
    /// # Errors
    /// [`Error::Data`](crate::Error::Data) when the batch lacks a categorical feature.
    pub fn with_categories_of(self, batch: &Batch<'_>) -> Result<Self> {
        Ok(Self { encoder: Cow::Owned(self.encoder.with_categories_of(batch)?), ..self })
    }

    /// A rule's defaults, with the interval rule's ε and tolerance taken from this sample, for [`Reference::policy`].
    /// Intervals are honest only if the members vary as estimates from other samples would, as bootstrapped ones do.
    ///
    /// # Errors
    /// Those of the members.
    pub fn fit_policy(&self, rule: DecisionRule, sample: &Sample) -> Result<Policy> {
        Policy::fit(self, rule, &PolicySample::new(sample))
    }

    /// Hands `each` the answers to one call after another, with its number of points.
    fn for_each_call(&self, points: &Rows, mut each: impl FnMut(Answers, usize) -> Result<()>) -> Result<()> {
        (0..points.len()).step_by(CALL).try_for_each(|first| {
            let part = match points.len() <= CALL {
                true => Cow::Borrowed(points),
                false => Cow::Owned(self.rows(points.iter().skip(first).take(CALL))),
            };
            each(self.ask(&part)?, part.len())
        })
    }

    fn ask(&self, points: &Rows) -> Result<Answers> {
        let spec = self.encoder.spec();
        let answers = (self.members)(&self.encoder, points)?.checked(points.len(), spec.family())?;
        // Far beyond any offset that training covers, and short of one that would overflow.
        let most = if spec.family().link_kind() == Link::Log { 200.0 } else { f64::INFINITY };
        Ok(match spec.offset() {
            Some(at) => answers.shifted(spec.family(), points.iter().map(|point| point[at].height().min(most))),
            None => answers,
        })
    }
}

impl<F: Members> Ensemble for Outside<'_, F> {
    fn encoder(&self) -> &Encoder {
        &self.encoder
    }

    fn target_mean(&self) -> Option<f64> {
        self.reference.target_mean
    }

    fn target_variance(&self) -> f64 {
        self.reference.target_variance
    }

    fn labels(&self) -> Option<&[String; 2]> {
        self.reference.labels.as_ref()
    }

    fn score(&self, points: &Rows, measure: Measure, scores: &mut Vec<Score>) -> Result<()> {
        self.for_each_call(points, |answers, count| {
            answers.score(count, self.encoder.spec().family(), measure, scores);
            Ok(())
        })
    }

    fn score_intervals(
        &self,
        points: &Rows,
        policy: &Policy,
        scores: &mut Vec<Score>,
        intervals: &mut Vec<[f64; 2]>,
    ) -> Result<()> {
        self.for_each_call(points, |answers, count| {
            answers.score(count, self.encoder.spec().family(), policy.measure, scores);
            answers.intervals(count, self, policy, intervals)
        })
    }

    fn policy(&self) -> Option<&Policy> {
        self.reference.policy.as_ref()
    }

    fn rows_at_once(&self) -> usize {
        ROWS_AT_ONCE
    }
}

impl<F> Outside<'_, F> {
    fn rows<'b>(&self, points: impl IntoIterator<Item = &'b [Value]>) -> Rows {
        Rows::gather(self.encoder.spec().features().len(), points)
    }
}
