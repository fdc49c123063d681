//! The model file: JSON with a format number and a checksum, certified again whenever it is opened.

mod stream;

use std::fmt::Display;
use std::io::{self, BufReader, Write};
use std::path::Path;

use monobound_support::StagedFile;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use serde_json::de::{IoRead, StrRead};
use serde_json::error::Category;

use super::{Model, Term};
use crate::cohorts::Cohorts;
use crate::encode::{Encoder, Population};
use crate::ensemble::{Output, Policy, Training};
use crate::family::Family;
use crate::lanes::{LANES, Lanes};
use crate::{Error, Result, limits};
use stream::{Fields, ParsedTerm};

/// The format that this release writes, and the newest that it reads.
pub const FORMAT: u64 = 2;

/// The keys that come before the terms.
#[derive(Serialize, Deserialize)]
struct Head {
    format: u64,
    #[serde(flatten)]
    training: Training,
    members: usize,
    link: Link,
    #[serde(flatten)]
    encoder: Encoder,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cohorts: Option<Cohorts>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    population: Option<Population>,
}

/// How a member's sum of terms becomes its prediction.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Link {
    Logistic,
    Linear { offset: f64, scale: f64 },
    Exponential { scale: f64 },
}

impl Link {
    fn of(output: &Output) -> Self {
        let (offset, scale) = output.offset_and_scale();
        match output.family() {
            Family::Bernoulli => Self::Logistic,
            Family::Normal => Self::Linear { offset, scale },
            Family::Poisson | Family::Gamma | Family::Tweedie { .. } => Self::Exponential { scale },
        }
    }

    fn output(self, family: Family, members: usize) -> std::result::Result<Output, String> {
        if !(2..=limits::MEMBERS).contains(&members) {
            return Err(format!("it has {members} members"));
        }
        match (family, self) {
            (Family::Bernoulli, Self::Logistic) => Ok(Output::new(family, (0.0, 1.0), members)),
            (Family::Normal, Self::Linear { offset, scale }) if scale > 0.0 => {
                Ok(Output::new(family, (offset, scale), members))
            }
            (Family::Poisson | Family::Gamma | Family::Tweedie { .. }, Self::Exponential { scale }) if scale > 0.0 => {
                Ok(Output::new(family, (0.0, scale), members))
            }
            _ => Err("its link does not suit its task".into()),
        }
    }
}

impl Model {
    /// The model file's text.
    pub fn to_json(&self) -> String {
        let mut text = Vec::new();
        self.write(&mut text).expect("memory takes any bytes");
        String::from_utf8(text).expect("JSON is text")
    }

    /// The SHA-256 that names the fitted model, whatever its policy. The model file carries it.
    pub fn fingerprint(&self) -> String {
        self.write(&mut io::sink()).expect("a sink takes any bytes")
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
        self.write(&mut file)?;
        Ok(file.commit()?)
    }

    /// Opens a model file.
    ///
    /// # Errors
    /// [`Error::Io`] when it cannot be read, and those of [`from_json`](Self::from_json).
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::read(IoRead::new(BufReader::with_capacity(1 << 16, crate::text::open(path.as_ref())?)))
    }

    /// Returns the fingerprint.
    fn write(&self, out: &mut dyn Write) -> io::Result<String> {
        let head = Head {
            format: FORMAT,
            training: self.training.clone(),
            members: self.output.members(),
            link: Link::of(&self.output),
            encoder: self.encoder.clone(),
            cohorts: self.cohorts.clone(),
            population: self.population.clone(),
        };
        let Json::Object(head) = serde_json::to_value(head)? else { unreachable!("a struct is an object") };
        let policy = Policy::of(self);
        let tail = [("policy", serde_json::to_value(&policy)?), ("policy_fingerprint", policy.fingerprint().into())];
        stream::write(
            out,
            [&head, &tail.map(|(key, value)| (key.into(), value)).into_iter().collect()],
            &self.terms,
            &self.output,
        )
    }

    fn read<'de>(source: impl serde_json::de::Read<'de>) -> Result<Self> {
        let (mut fields, mut terms) = (Fields::default(), Vec::new());
        let fingerprint = stream::read(source, &mut fields, &mut |term| terms.push(PackedTerm::new(term)));
        let format = fields.parsed.get("format").and_then(Json::as_u64);
        let fingerprint = match (fingerprint, format) {
            (_, Some(newer)) if newer > FORMAT => {
                return Err(Error::ModelFile(format!(
                    "the model file has format {newer}, and this release reads up to {FORMAT}; upgrade monobound"
                )));
            }
            (Ok(fingerprint), Some(1..)) => fingerprint,
            (Ok(_), _) => return Err(refuse("not a model file (it has no known format number)")),
            (Err(error), _) => {
                return Err(match error.classify() {
                    Category::Io => Error::Io(error.into()),
                    Category::Eof => refuse(format_args!("the model file is cut short ({error})")),
                    _ if format.is_none() => refuse(format_args!("not a model file ({error})")),
                    _ => refuse(format_args!("the model file was edited or damaged ({error})")),
                });
            }
        };
        let [named, policy, policy_named] =
            ["fingerprint", "policy", "policy_fingerprint"].map(|key| fields.parsed.shift_remove(key));
        let policy = policy.and_then(|policy| Policy::deserialize(policy).ok());
        let policy_is_whole = policy_named == policy.as_ref().map(|policy| policy.fingerprint().into());
        // Format 1 had no policy.
        if named != Some(fingerprint.into()) || !policy_is_whole || policy.is_some() != (format > Some(1)) {
            return Err(refuse("the model file was edited or damaged: it does not match its fingerprint"));
        }
        let Head { training, members, link, encoder, cohorts, population, .. } =
            fields.head::<Head>().map_err(invalid)?;
        let terms = terms.into_iter().map(|term| term.checked(members)).collect::<Result<_>>()?;
        let output = link.output(encoder.spec().family(), members).map_err(invalid)?;
        let model = Self::certify(encoder, output, terms, training).map_err(invalid)?;
        let model = model.with_cohorts(cohorts).and_then(|model| model.with_population(population)).map_err(invalid)?;
        policy.into_iter().try_fold(model, Self::with_policy).map_err(invalid)
    }
}

/// A term whose table is already in its compact form, but which waits for the whole file's fingerprint to be judged.
struct PackedTerm {
    axes: Json,
    table: Vec<Lanes>,
    /// How many values its cells hold, without repeats.
    cell_lengths: Vec<usize>,
}

impl PackedTerm {
    fn new(ParsedTerm { axes, table: cells }: ParsedTerm) -> Self {
        let mut table = Vec::with_capacity(cells.iter().map(|cell| cell.len().div_ceil(LANES)).sum());
        let mut values = Vec::new();
        for cell in &cells {
            values.clear();
            values.extend(cell.iter().filter_map(|value| value.as_f64()).map(|value| value as f32));
            table.extend(Lanes::pack(&values));
        }
        let cell_lengths = cells.chunk_by(|a, b| a.len() == b.len()).map(|run| run[0].len()).collect();
        Self { axes, table, cell_lengths }
    }

    fn checked(self, members: usize) -> Result<Term> {
        if self.cell_lengths.iter().any(|&length| length != members) {
            return Err(invalid("a cell does not hold one value for each member"));
        }
        Ok(Term { axes: Deserialize::deserialize(self.axes).map_err(invalid)?, table: self.table })
    }
}

fn refuse(problem: impl Display) -> Error {
    Error::ModelFile(format!("{problem}; restore the file, or fit the model again"))
}

fn invalid(problem: impl Display) -> Error {
    refuse(format_args!("the model file is invalid: {problem}"))
}
