//! A row's reason codes: those of `predict`, or where there are none, Shapley values against the baseline.

use indexmap::IndexMap;
use serde::Serialize;

use super::{MOST_LISTED, chief};
use crate::encode::{Decoded, Profile, Value};
use crate::ensemble::{Ensemble, Policy};
use crate::reasons::{Reason, Reasons};
use crate::review::{Attribution, ShapleyOptions};

/// One reason for a row's prediction.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ReasonCode<'a> {
    /// The feature's [code](crate::spec::Feature::code).
    pub code: String,
    /// The wording for an applicant.
    pub text: &'a str,
    /// The feature's name; of several with one code, that with the largest effect.
    pub feature: &'a str,
    /// Its value in the row.
    pub value: Decoded<'a>,
    /// Its median among the rows that this one is measured against, or its value in the baseline.
    pub baseline: Decoded<'a>,
    /// Its effect: against those rows on the scale of the link, and against the baseline on that of the mean.
    pub effect: f64,
    #[serde(skip)]
    pub(super) profile: &'a Profile,
}

pub(super) struct Row<'a, 'b> {
    pub ensemble: &'a dyn Ensemble,
    pub own: &'b [Value],
    pub as_written: &'b IndexMap<&'a str, Decoded<'a>>,
    pub mean: f64,
}

impl<'a> Row<'a, '_> {
    /// The reasons, and the range of predictions of the rows that they are measured against, if they are.
    pub(crate) fn reasons(
        &self,
        policy: &Policy,
        options: &ShapleyOptions,
        shapley: &Attribution<'a>,
    ) -> (Vec<ReasonCode<'a>>, Option<[f64; 2]>) {
        let Some(Ok(reasons)) = options.baseline.is_empty().then(|| Reasons::new(self.ensemble, policy.thresholds))
        else {
            return (self.against_baseline(policy, shapley), None);
        };
        let (cohort, encoder) = (reasons.cohort(self.mean), self.ensemble.encoder());
        let code =
            |Reason { feature, effect }| self.code(feature, encoder.decode(feature, cohort.typical(feature)), effect);
        (
            reasons.of_row(self.own, self.mean).into_iter().take(MOST_LISTED).map(code).collect(),
            Some(cohort.predictions),
        )
    }

    /// The features that most move the prediction to its side of the threshold, or else of the baseline.
    fn against_baseline(&self, policy: &Policy, shapley: &Attribution<'a>) -> Vec<ReasonCode<'a>> {
        let sign =
            if self.mean >= policy.thresholds.map_or(shapley.baseline_mean, |at| at.ends()[0]) { 1.0 } else { -1.0 };
        let (features, parts) = (self.ensemble.encoder().spec().features(), &shapley.features);
        // The largest of a code's features takes the effect of them all.
        let pooled = |position: usize| {
            let alike = || (0..parts.len()).filter(|&other| features[other].code == features[position].code);
            let largest = alike().min_by(|&a, &b| (sign * parts[b].mean).total_cmp(&(sign * parts[a].mean)));
            if largest == Some(position) { alike().map(|other| sign * parts[other].mean).sum() } else { 0.0 }
        };
        let code = |position: usize| self.code(position, parts[position].baseline, sign * pooled(position));
        chief((0..parts.len()).map(pooled).collect()).map(code).collect()
    }

    fn code(&self, position: usize, baseline: Decoded<'a>, effect: f64) -> ReasonCode<'a> {
        let (encoder, value) = (self.ensemble.encoder(), self.as_written[position]);
        let (feature, profile) = (&encoder.spec().features()[position], &encoder.profiles()[position]);
        let (code, text) = (feature.code.clone(), encoder.spec().wording(feature));
        ReasonCode { code, text, feature: &feature.name, value, baseline, effect, profile }
    }
}
