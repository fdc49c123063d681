//! What a scored table claims of each row, and the checks of it.

use std::borrow::Cow;

use foldhash::HashMap;

use super::{Verification, Verifier};
use crate::data::{Batch, Kind, Series, is_missing};
use crate::encode::{Decoded, Encoder, Labels, Rows, Source, Value, missing_flag, read_numbers};
use crate::label::label_key;
use crate::order::{Pairs, Side, reaches};
use crate::predict::unread::UNREADABLE;
use crate::predict::{Decision, Prediction, Predictions, Predictor, Scored, reason};
use crate::spec::Feature;
use crate::{Error, Result};

/// A figure may be off by this share, as when a spreadsheet keeps fewer digits. Decisions are checked against the
/// figures worked out here, so it cannot tip one.
const ROUNDING: f64 = 1e-9;

pub(super) struct Claims<'a> {
    encoder: &'a Encoder,
    predictor: &'a Predictor<'a>,
    mean: Cow<'a, [f64]>,
    variance: Cow<'a, [f64]>,
    confident: Option<Words>,
    reason: Option<Words>,
    decision: Option<Words>,
    sides: [SideClaims<'a>; 2],
}

struct SideClaims<'a> {
    side: Side,
    bound: Cow<'a, [f64]>,
    exact: Option<Words>,
    /// The rows of the data, with the witness columns in place of the monotone features.
    witnesses: Source<'a>,
    /// Each column that flags the witnesses in which a feature is missing: that feature, the name and the flags.
    missing: Vec<(usize, String, Words)>,
}

/// A column of words, each as its [`label_key`].
struct Words(Labels);

impl Words {
    fn read(scored: &Batch<'_>, name: &str) -> Option<Self> {
        let mut labels = Labels::read(scored.column(name).ok()?);
        labels.names.iter_mut().for_each(|name| *name = label_key(name));
        Some(Self(labels))
    }

    fn at(&self, row: usize) -> &str {
        self.0.names.get(self.0.codes[row] as usize).map_or("", String::as_str)
    }

    fn flag(&self, row: usize) -> Option<bool> {
        ["false", "true", "0", "1"].iter().position(|&word| word == self.at(row)).map(|position| position % 2 == 1)
    }
}

impl<'a> Claims<'a> {
    pub(crate) fn read(verifier: &'a Verifier<'_>, data: &Batch<'a>, scored: &Batch<'a>) -> Result<Self> {
        let encoder = verifier.ensemble.encoder();
        let numbers = |name: &str| read_numbers(name, scored.column(name)?);
        let side = |side: Side| {
            let column = |feature: &'a Feature| match feature.is_monotone() {
                true => Ok((feature.name.as_str(), scored.column(&format!("{side}:{}", feature.name))?)),
                false => Ok((feature.name.as_str(), data.column(&feature.name)?)),
            };
            let formulas = encoder.spec().features().iter().filter(|it| it.formula().is_some() && it.is_monotone());
            let batch = Batch::new(encoder.spec().columns().chain(formulas).map(column).collect::<Result<Vec<_>>>()?)?;
            let witnesses = encoder.read_points(&batch).map_err(|error| match error {
                Error::Data { row, column, problem } => {
                    Error::Data { row, column: column.map(|name| format!("{side}:{name}")), problem }
                }
                other => other,
            })?;
            let exact = Words::read(scored, &format!("{side}_exact"));
            let missing = encoder.spec().features().iter().enumerate().filter_map(|(at, feature)| {
                let name = missing_flag(feature, side)?;
                Words::read(scored, &name).map(|flags| (at, name, flags))
            });
            Ok::<_, Error>(SideClaims {
                side,
                bound: numbers(side.name())?,
                exact,
                witnesses,
                missing: missing.collect(),
            })
        };
        let [confident, reason, decision] = ["confident", "reason", "decision"].map(|name| Words::read(scored, name));
        let sides = [side(Side::Lower)?, side(Side::Upper)?];
        Ok(Self {
            encoder,
            predictor: verifier.scorer.predictor(),
            mean: numbers("mean")?,
            variance: numbers("variance")?,
            confident,
            reason,
            decision,
            sides,
        })
    }

    pub(crate) fn check(&self, own: &Predictions<'_>, found: &mut Verification) -> Result<()> {
        let rows = own.source().encode();
        self.check_figures(own, found);
        // The bounds that hold, by this check's own scoring.
        let mut bounds = vec![[None; 2]; rows.len()];
        for claims in &self.sides {
            let mut witnesses = claims.witnesses.encode();
            witnesses.values.chunks_exact_mut(rows.width).for_each(|witness| self.unround_formulas(witness));
            let has_witness = |&row: &usize| !own.row(row).is_confident() && !claims.bound[row].is_nan();
            let points = Rows::gather(rows.width, (0..rows.len()).filter(has_witness).map(|row| witnesses.row(row)));
            let scores = self.predictor.score_points(&points)?;
            found.witnesses += scores.len();
            let mut scores = scores.into_iter();
            for (row, (values, witness)) in rows.iter().zip(&witnesses).enumerate() {
                for (at, name, flags) in &claims.missing {
                    let due = has_witness(&row) && claims.witnesses.as_written(row, *at) == Decoded::Missing;
                    if flags.flag(row) != Some(due) {
                        found.fail(row, format!("{name} is {:?}, but should be \"{due}\"", flags.at(row)));
                    }
                }
                let checked = match has_witness(&row).then(|| scores.next()).flatten() {
                    Some(score) => self.check_witness(claims, row, values, witness, score),
                    None => self.check_absence(claims, row, own.row(row), witness),
                };
                match checked {
                    Ok(bound) => bounds[row][claims.side as usize] = bound,
                    Err(problem) => found.fail(row, problem),
                }
            }
        }
        if let (Some(decider), Some(decisions)) = (own.decider(), &self.decision) {
            found.decisions += rows.len();
            for (row, (own, &bounds)) in own.iter().zip(&bounds).enumerate() {
                let (claimed, due) = (decisions.at(row), decider.decide(own.score.mean, bounds));
                if claimed != due.name() {
                    found.fail(row, format!("the decision is {claimed:?}, but the bounds that hold give \"{due}\""));
                }
            }
        }
        self.check_confidence(own, &bounds, found);
        Ok(())
    }

    /// A formula's value that is off only by rounding is taken to be what its inputs give.
    fn unround_formulas(&self, witness: &mut [Value]) {
        for at in 0..witness.len() {
            let due = self.encoder.spec().followed_value(at, witness);
            witness[at] = if agrees(witness[at].height(), due.height()) { due } else { witness[at] };
        }
    }

    fn check_figures(&self, own: &Predictions<'_>, found: &mut Verification) {
        for (row, Prediction { score, .. }) in own.iter().enumerate() {
            let figures = [("mean", self.mean[row], score.mean), ("variance", self.variance[row], score.variance)];
            for (name, claimed, due) in figures.into_iter().filter(|&(_, claimed, due)| !agrees(claimed, due)) {
                found.fail(row, format!("the {name} is {}, but the model gives {due}", shown(claimed)));
            }
        }
    }

    fn check_confidence(&self, own: &Predictions<'_>, bounds: &[[Option<f64>; 2]], found: &mut Verification) {
        let (encoder, decider, mut keys) = (self.encoder, own.decider(), HashMap::default());
        for (row, own) in own.iter().enumerate() {
            let is_confident = own.is_confident();
            if let Some(claimed) = self.confident.as_ref().filter(|words| words.flag(row) != Some(is_confident)) {
                found.fail(row, format!("confident is {:?}, but should be \"{is_confident}\"", claimed.at(row)));
                continue;
            }
            let Some(claimed) = self.reason.as_ref().map(|words| words.at(row)) else { continue };
            // Whether a search finished cannot be checked without one, so the reason may say either.
            let referrals = [true, false].map(|exact| {
                decider.filter(|_| own.words_referrals()).and_then(|by| own.referral_with(&by, bounds[row], [exact; 2]))
            });
            let text = |referral| reason(encoder, own.doubt, referral).unwrap_or_default();
            let is_claimed = |&referral: &_| {
                *keys.entry((own.doubt, referral)).or_insert_with(|| label_key(&text(referral))) == claimed
            };
            if !referrals.iter().any(is_claimed) {
                found.fail(row, format!("the reason is {claimed:?}, but should be {:?}", text(referrals[0])));
            }
        }
    }

    /// A side with no witness to check: that of a confident row, or an empty one.
    fn check_absence(&self, claims: &SideClaims<'_>, row: usize, own: Prediction<'_>, witness: &[Value]) -> Checked {
        let (side, claimed, due) = (claims.side, claims.bound[row], own.own_interval[claims.side as usize]);
        let features = self.encoder.spec().features().iter().zip(witness);
        let is_filled =
            features.into_iter().any(|(feature, &value)| feature.is_monotone() && value != feature.missing_value());
        match own.is_confident() {
            true if !agrees(claimed, due) => {
                Err(format!("the {side} bound is {}, but this confident row's own is {due}", shown(claimed)))
            }
            true if claims.exact.as_ref().is_some_and(|exact| exact.flag(row) != Some(true)) => {
                Err(format!("{side}_exact is not true, though the row is confident"))
            }
            true if is_filled => Err(format!("the {side} witness is filled in, but a confident row has none")),
            false if is_filled => Err(format!("the {side} witness is filled in, but its bound is empty")),
            is_confident => Ok(is_confident.then_some(due)),
        }
    }

    fn check_witness(
        &self,
        claims: &SideClaims<'_>,
        row: usize,
        own: &[Value],
        witness: &[Value],
        scored: Scored,
    ) -> Checked {
        let (encoder, side) = (self.encoder, claims.side);
        let (claimed, due) = (claims.bound[row], scored.interval[side as usize]);
        if let Some(at) = (0..witness.len()).find(|&at| witness[at] != encoder.spec().followed_value(at, witness)) {
            Err(format!("the {side} witness's {} is not what its formula gives", encoder.spec().features()[at].name))
        } else if !reaches(encoder.spec(), own, witness, side, Pairs::Declared) {
            let relation = if side == Side::Lower { "below" } else { "above" };
            Err(format!("the {side} witness is not {relation} the row in the declared order"))
        } else if let Some(doubt) = scored.doubt {
            Err(format!("the {side} witness is not confident ({})", encoder.describe(doubt)))
        } else if agrees(claimed, due) {
            Ok(Some(due))
        } else {
            Err(format!("the {side} bound is {claimed}, but its witness scores {due}"))
        }
    }
}

/// Compares whichever of the `due` columns of reason codes the scored rows have.
pub(super) fn check_codes(scored: &Batch<'_>, due: &[(String, Series)], found: &mut Verification) {
    for (name, series) in due {
        let (Some(claimed), Series::Text { codes, labels }) = (Words::read(scored, name), series) else { continue };
        let keys = Vec::from_iter(labels.iter().map(|label| label_key(label)));
        for (row, &code) in codes.iter().enumerate() {
            let (due, key) = labels.get(code as usize).map_or(("", ""), |label| (label, &keys[code as usize]));
            // In a text file, a code such as NA cannot be told from an empty cell.
            if claimed.at(row) != key && !(claimed.at(row).is_empty() && is_missing(due)) {
                found.fail(row, format!("{name} is {:?}, but should be {due:?}", claimed.at(row)));
            }
        }
    }
}

/// Rows that cannot be read, for these `causes`, must be referred as such and claim nothing in any of the `columns`.
pub(super) fn check_unread<'a>(
    scored: &Batch<'_>,
    columns: &[(String, Kind)],
    causes: impl Iterator<Item = &'a String>,
    found: &mut Verification,
) {
    let columns = Vec::from_iter(columns.iter().filter_map(|(name, _)| Some((name, Words::read(scored, name)?))));
    found.unread += scored.rows();
    found.decisions += if scored.column("decision").is_ok() { scored.rows() } else { 0 };
    for (row, cause) in causes.enumerate() {
        let is_due = |(name, words): &&(&String, Words)| match name.as_str() {
            "decision" => words.at(row) == Decision::Refer.name(),
            // The cause is worded by whichever program read the row.
            "reason" => words.at(row).starts_with(UNREADABLE),
            "confident" | "lower_exact" | "upper_exact" => words.flag(row) == Some(false),
            flag if Side::ALL.iter().any(|side| flag.starts_with(&format!("{side}_missing:"))) => {
                words.flag(row) == Some(false)
            }
            _ => words.at(row).is_empty(),
        };
        if let Some((name, words)) = columns.iter().find(|column| !is_due(column)) {
            found.fail(row, format!("{name} is {:?}, but the data's row {UNREADABLE} ({cause})", words.at(row)));
        }
    }
}

/// The bound that holds on one side, if there is one; or what is wrong with the claim.
type Checked = std::result::Result<Option<f64>, String>;

fn agrees(claimed: f64, due: f64) -> bool {
    (claimed - due).abs() <= ROUNDING * due.abs()
}

fn shown(number: f64) -> String {
    if number.is_nan() { "empty".into() } else { number.to_string() }
}
