//! A row's reason codes: those of `predict`, or where there are none, Shapley values against the baseline.

use std::fmt;

use indexmap::IndexMap;
use monobound_support::words::digits;
use serde::Serialize;

use super::{Ranker, Reason, Reasons};
use crate::Result;
use crate::encode::{Decoded, Profile, Value};
use crate::ensemble::{Ensemble, Thresholds};
use crate::model::cohorts::Cohort;
use crate::shapley::{Attribution, Shapley};
use crate::spec::Text;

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
    /// The share of those rows that have the same value, to a thirty-second. It is given where the baseline says
    /// little: for a category, a code or a missing value, and for the median itself.
    pub share: Option<f64>,
    /// Its effect on the scale of the link; for another library's model, on that of the mean.
    pub effect: f64,
    #[serde(skip)]
    profile: &'a Profile,
}

/// What a row's reasons are measured against.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Basis {
    /// The training rows whose predictions lie in this range.
    Cohort([f64; 2]),
    /// The baseline, term by term.
    Baseline,
    /// The baseline, by the Shapley values of the mean.
    Attribution,
}

/// One row, with its prediction.
pub(crate) struct RowToExplain<'a, 'b> {
    pub ensemble: &'a dyn Ensemble,
    pub own: &'b [Value],
    pub as_written: &'b IndexMap<&'a str, Decoded<'a>>,
    pub mean: f64,
}

impl<'a> RowToExplain<'a, '_> {
    /// At `most` so many reasons, the chief first, and what they are measured against.
    ///
    /// # Errors
    /// That of [`Ensemble::adverse`].
    pub(crate) fn reasons(
        &self,
        most: usize,
        thresholds: Option<Thresholds>,
        shapley: &Shapley<'_>,
        attribution: &Attribution<'_>,
    ) -> Result<(Vec<ReasonCode<'a>>, Basis)> {
        let (ensemble, adverse) = (self.ensemble, self.ensemble.adverse()?);
        let baseline = Cohort::new(&[(attribution.baseline_mean, shapley.baseline())]);
        let of_predict = shapley.options.baseline.is_empty().then(|| Reasons::new(ensemble, thresholds).ok()).flatten();
        let (reasons, cohort, basis) = if let Some(reasons) = of_predict {
            let cohort = reasons.cohort(self.mean);
            (reasons.of_row(self.own, self.mean), cohort, Basis::Cohort(cohort.predictions))
        } else if let Some(Ok(reasons)) = ensemble.certified().map(|model| Reasons::against(model, &baseline)) {
            (reasons.of_row(self.own, self.mean), &baseline, Basis::Baseline)
        } else {
            let (ranker, effects) = (Ranker::new(ensemble.encoder(), adverse), attribution.features.iter());
            let reasons = ranker.of_effects(self.own, effects.map(|part| part.mean), ensemble.unit());
            (reasons, &baseline, Basis::Attribution)
        };
        let code = |reason| self.code(reason, cohort, basis);
        Ok((reasons.into_iter().take(most).map(code).collect(), basis))
    }

    fn code(&self, Reason { feature: position, effect }: Reason, cohort: &Cohort, basis: Basis) -> ReasonCode<'a> {
        let (encoder, own, typical) = (self.ensemble.encoder(), self.own[position], cohort.typical(position));
        let feature = &encoder.spec().features()[position];
        let has_share = matches!(basis, Basis::Cohort(_)) && (!own.is_quantity() || own == typical);
        ReasonCode {
            code: feature.code.clone(),
            text: self.text_for_value(position, typical).unwrap_or_else(|| encoder.spec().wording(feature)),
            feature: &feature.name,
            value: self.as_written[position],
            baseline: encoder.decode(position, typical),
            share: has_share.then(|| cohort.share(position, own)),
            effect,
            profile: &encoder.profiles()[position],
        }
    }

    /// What a feature's table of wordings has for the row's label or code, or else for its side of the typical value.
    fn text_for_value(&self, position: usize, typical: Value) -> Option<&'a str> {
        let (encoder, own, written) =
            (self.ensemble.encoder(), self.own[position], self.as_written[position].to_string());
        let feature = &encoder.spec().features()[position];
        let Some(Text::Table(table)) = &feature.text else { return None };
        let by_label = table.iter().find(|(key, _)| encoder.are_alike(position, [key, &written]));
        let [own, typical] = [own, typical].map(|value| feature.number(value.height()));
        let by_side = own.partial_cmp(&typical).and_then(|order| table.get(Text::SIDES[usize::from(order.is_ge())]));
        by_label.map(|(_, text)| text).or(by_side).map(String::as_str)
    }
}

impl fmt::Display for ReasonCode<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { code, text, feature, value, baseline, share, effect, .. } = self;
        let (value, verb) = (value.to_digits(self.profile.digits(6)), if *effect > 0.0 { "raises" } else { "lowers" });
        let code = if code == feature { String::new() } else { format!("{code}: ") };
        let text = if text == feature { String::new() } else { format!(" “{text}”") };
        let against = match share {
            None => format!("baseline {}", baseline.to_digits(self.profile.digits(4))),
            Some(0.0) => "as in hardly any of those rows".into(),
            Some(1.0) => "as in nearly all of those rows".into(),
            Some(share) => format!("as in about {:.0}% of those rows", 100.0 * share),
        };
        write!(
            formatter,
            "{code}{feature} is {value} ({against}), which {verb} it by {}.{text}",
            digits(effect.abs(), 2)
        )
    }
}
