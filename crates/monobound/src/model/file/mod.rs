//! The model file: JSON with a format number and a checksum, certified again whenever it is opened.

mod migrate;
mod stored;

use std::fmt::Display;
use std::io::BufReader;
use std::path::Path;

use monobound_support::StagedFile;
use serde::{Deserialize, Serialize};
use serde_json::de::{IoRead, StrRead};
use serde_json::error::Category;
use serde_json::{Value as Json, json};

use super::{Boosted, Cohorts, Forest, Model, Recalibration, Term};
use crate::encode::{Encoder, Population};
use crate::ensemble::{Mean, Output, Policy, Training};
use crate::family::Family;
use crate::{Error, Result, limits};
use stored::{StoredModel, StoredTable, StoredTerm, UNSIGNED};

/// The format that this release writes, and the newest that it reads.
pub const FORMAT: u64 = 3;

/// The keys that come before the terms.
#[derive(Serialize, Deserialize)]
struct Head {
    format: u64,
    #[serde(flatten)]
    training: Training,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    recalibration: Option<Recalibration>,
    members: usize,
    link: StoredLink,
    #[serde(flatten)]
    encoder: Encoder,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cohorts: Option<Cohorts>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    population: Option<Population>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    boosted: Option<Boosted>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    champion: Option<Forest>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    exposures: Vec<Vec<f64>>,
}

/// How a sum of terms becomes a prediction.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum StoredLink {
    Logistic,
    Linear { offset: f64, scale: f64 },
    Exponential { scale: f64 },
}

impl StoredLink {
    fn of(output: &Output) -> Self {
        let (offset, scale) = output.offset_and_scale();
        match output.family() {
            Family::Bernoulli | Family::Fractional => Self::Logistic,
            Family::Normal => Self::Linear { offset, scale },
            Family::Poisson | Family::Gamma | Family::Tweedie { .. } => Self::Exponential { scale },
        }
    }

    fn output(self, family: Family, members: usize, mean: Mean) -> std::result::Result<Output, String> {
        if !(2..=limits::MEMBERS).contains(&members) {
            return Err(format!("it has {members} members"));
        }
        match (family, self) {
            (Family::Bernoulli | Family::Fractional, Self::Logistic) => {
                Ok(Output::new(family, (0.0, 1.0), members, mean))
            }
            (Family::Normal, Self::Linear { offset, scale }) if scale > 0.0 => {
                Ok(Output::new(family, (offset, scale), members, mean))
            }
            (Family::Poisson | Family::Gamma | Family::Tweedie { .. }, Self::Exponential { scale }) if scale > 0.0 => {
                Ok(Output::new(family, (0.0, scale), members, mean))
            }
            _ => Err("its link does not suit its task".into()),
        }
    }
}

impl Model {
    /// The model file's text.
    pub fn to_json(&self) -> String {
        let mut text = Vec::new();
        self.signed().write(&mut text).expect("memory takes any bytes");
        String::from_utf8(text).expect("JSON is text")
    }

    /// The SHA-256 that names the fitted model, whatever its policy. The model file carries it.
    pub fn fingerprint(&self) -> String {
        self.stored().fingerprint()
    }

    /// Reads a model file's text.
    ///
    /// # Errors
    /// [`Error::ModelFile`] when it is cut short, was edited, is from a newer release or is not monotone.
    pub fn from_json(text: &str) -> Result<Self> {
        Self::read(StrRead::new(text))
    }

    /// Writes the model file, whole or not at all.
    ///
    /// # Errors
    /// [`Error::Io`] when the file cannot be written. An existing file is then untouched.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut file = StagedFile::create(path.as_ref())?;
        self.signed().write(&mut file)?;
        Ok(file.commit()?)
    }

    /// Opens a model file.
    ///
    /// # Errors
    /// [`Error::Io`] when it cannot be read, and those of [`from_json`](Self::from_json).
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::read(IoRead::new(BufReader::with_capacity(1 << 16, crate::text::open(path.as_ref())?)))
    }

    /// The keys that the fingerprint covers.
    fn stored(&self) -> StoredModel<'_> {
        let head = Head {
            format: FORMAT,
            training: self.training.clone(),
            recalibration: self.recalibration.clone(),
            members: self.members(),
            link: StoredLink::of(&self.output),
            encoder: self.encoder.clone(),
            cohorts: self.cohorts.clone(),
            population: self.population.clone(),
            boosted: self.boosted.clone(),
            champion: self.champion.clone(),
            exposures: self.exposures.clone(),
        };
        let Json::Object(keys) = json!(head) else { unreachable!("a struct is an object") };
        let terms = self.terms.iter().map(|term| StoredTerm {
            axes: json!(term.axes),
            central: (self.output.mean() == Mean::Central).then(|| (&term.central).into()),
            table: StoredTable { members: self.members(), vectors: (&term.table).into() },
        });
        StoredModel { keys, terms: terms.collect() }
    }

    /// The whole file.
    fn signed(&self) -> StoredModel<'_> {
        let mut stored = self.stored();
        let tail = [json!(stored.fingerprint()), json!(self.policy), json!(self.policy.fingerprint())];
        stored.keys.extend(UNSIGNED.map(String::from).into_iter().zip(tail));
        stored
    }

    fn read<'de>(source: impl serde_json::de::Read<'de>) -> Result<Self> {
        let mut stored = StoredModel::default();
        let format = match (stored.read(source), stored.keys.get("format").and_then(Json::as_u64)) {
            (_, Some(newer)) if newer > FORMAT => {
                return Err(Error::ModelFile(format!(
                    "the model file has format {newer}, and this release reads up to {FORMAT}; upgrade monobound"
                )));
            }
            (Ok(()), Some(format @ 1..)) => format,
            (Ok(()), _) => return Err(refuse("not a model file (it has no known format number)")),
            (Err(error), format) => {
                return Err(match error.classify() {
                    Category::Io => Error::Io(error.into()),
                    Category::Eof => refuse(format_args!("the model file is cut short ({error})")),
                    _ if format.is_none() => refuse(format_args!("not a model file ({error})")),
                    _ => refuse(format_args!("the model file was edited or damaged ({error})")),
                });
            }
        };
        let [named, policy, policy_named] = UNSIGNED.map(|key| stored.keys.shift_remove(key));
        let policy = policy.and_then(|policy| Policy::deserialize(policy).ok());
        let policy_is_whole = policy_named == policy.as_ref().map(|policy| policy.fingerprint().into())
            && policy.is_some() == migrate::has_policy(format);
        if named != Some(stored.fingerprint().into()) || !policy_is_whole {
            return Err(refuse("the model file was edited or damaged: it does not match its fingerprint"));
        }
        let model = migrate::migrate(Self::from_stored(stored).map_err(invalid)?);
        policy.into_iter().try_fold(model, Self::with_policy).map_err(invalid)
    }

    fn from_stored(
        StoredModel { keys, terms }: StoredModel<'_>,
    ) -> std::result::Result<Self, Box<dyn std::error::Error>> {
        let Head {
            training,
            recalibration,
            members,
            link,
            encoder,
            cohorts,
            population,
            boosted,
            champion,
            exposures,
            ..
        } = Head::deserialize(Json::Object(keys))?;
        if terms.iter().any(|term| term.table.members != members) {
            return Err("a cell does not hold one value for each member".into());
        }
        let mean = if terms.iter().any(|term| term.central.is_some()) { Mean::Central } else { Mean::Average };
        let output = link.output(encoder.spec().family(), members, mean)?;
        let term = |StoredTerm { axes, central, table }: StoredTerm<'_>| {
            Vec::deserialize(axes).map(|axes| Term::new(axes, central.unwrap_or_default().into(), table.vectors.into()))
        };
        let terms = terms.into_iter().map(term).collect::<serde_json::Result<_>>()?;
        let model = Self::certify(encoder, output, terms, training)?.with_trees(boosted, champion)?;
        let model = model.with_cohorts(cohorts)?.with_population(population)?;
        Ok(Self { recalibration, ..model.with_exposures(exposures)? })
    }
}

fn refuse(problem: impl Display) -> Error {
    Error::ModelFile(format!("{problem}; restore the file, or fit the model again"))
}

fn invalid(problem: impl Display) -> Error {
    refuse(format_args!("the model file is invalid: {problem}"))
}
