//! The model file: JSON with a format number and a checksum, certified again whenever it is opened.

use std::io::Write;
use std::path::Path;

use monobound_support::StagedFile;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::{Axis, Model, Term};
use crate::encode::Encoder;
use crate::ensemble::{Output, Policy, Training, sha256};
use crate::family::Family;
use crate::lanes::Lanes;
use crate::{Error, Result, limits};

/// The format that this release writes, and the newest that it reads.
pub const FORMAT: u64 = 2;

#[derive(Serialize, Deserialize)]
struct Contents {
    /// 1 in every fingerprint, so that a model keeps its name when it is saved in a later format.
    format: u64,
    #[serde(flatten)]
    training: Training,
    members: usize,
    link: Link,
    #[serde(flatten)]
    encoder: Encoder,
    terms: Vec<StoredTerm>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredTerm {
    axes: Vec<Axis>,
    /// For each cell, each member's value.
    table: Vec<Vec<f32>>,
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
        let mut fields = self.fields();
        let policy = Policy::of(self);
        fields.insert("fingerprint".into(), checksum(&fields).into());
        fields.insert("policy".into(), serde_json::to_value(&policy).expect("a policy has only text keys"));
        fields.insert("policy_fingerprint".into(), policy.fingerprint().into());
        fields["format"] = FORMAT.into();
        // One line to a key, so that `head` shows what the file is.
        let lines: Vec<String> = fields.iter().map(|(key, value)| format!("\"{key}\": {value}")).collect();
        format!("{{\n{}\n}}\n", lines.join(",\n"))
    }

    /// The SHA-256 that names the fitted model, whatever its policy. The model file carries it.
    pub fn fingerprint(&self) -> String {
        checksum(&self.fields())
    }

    /// Reads a model file's text.
    ///
    /// # Errors
    /// [`Error::ModelFile`] when it is cut short, was edited, is from a newer release or is not monotone.
    pub fn from_json(text: &str) -> Result<Self> {
        let refuse = |problem: String| Error::ModelFile(format!("{problem}; restore the file, or fit the model again"));
        let mut fields: Map<String, Json> = serde_json::from_str(text).map_err(|error| {
            refuse(format!(
                "{} ({error})",
                if error.is_eof() { "the model file is cut short" } else { "not a model file" }
            ))
        })?;
        let edited = || refuse("the model file was edited or damaged: it does not match its fingerprint".into());
        let policy = match fields.get("format").and_then(Json::as_u64) {
            Some(1) => None,
            Some(FORMAT) => {
                let [policy, named] = ["policy", "policy_fingerprint"].map(|key| fields.shift_remove(key));
                let policy = policy.and_then(|policy| Policy::deserialize(policy).ok());
                Some(policy.filter(|policy| named == Some(policy.fingerprint().into())).ok_or_else(edited)?)
            }
            Some(newer) if newer > FORMAT => {
                return Err(Error::ModelFile(format!(
                    "the model file has format {newer}, and this release reads up to {FORMAT}; upgrade monobound"
                )));
            }
            _ => return Err(refuse("not a model file (it has no known format number)".into())),
        };
        fields["format"] = 1.into();
        if fields.shift_remove("fingerprint") != Some(checksum(&fields).into()) {
            return Err(edited());
        }
        let invalid = |problem: String| refuse(format!("the model file is invalid: {problem}"));
        let contents = Contents::deserialize(fields).map_err(|error| invalid(error.to_string()))?;
        if contents.terms.iter().flat_map(|term| &term.table).any(|cell| cell.len() != contents.members) {
            return Err(invalid("a cell does not hold one value for each member".into()));
        }
        let term = |StoredTerm { axes, table }| Term {
            axes,
            table: table.iter().flat_map(|cell| Lanes::pack(cell)).collect(),
        };
        let terms = contents.terms.into_iter().map(term).collect();
        let output = contents.link.output(contents.encoder.spec().family(), contents.members).map_err(invalid)?;
        let model = Self::certify(contents.encoder, output, terms, contents.training).map_err(invalid)?;
        policy.into_iter().try_fold(model, Self::with_policy).map_err(|error| invalid(error.to_string()))
    }

    /// Writes the model file, whole or not at all.
    ///
    /// # Errors
    /// [`Error::Io`] when the file cannot be written. An existing file is then untouched.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut file = StagedFile::create(path.as_ref())?;
        file.write_all(self.to_json().as_bytes())?;
        Ok(file.commit()?)
    }

    /// Opens a model file.
    ///
    /// # Errors
    /// [`Error::Io`] when it cannot be read, and those of [`from_json`](Self::from_json).
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_json(&crate::text::read(path.as_ref())?)
    }

    fn fields(&self) -> Map<String, Json> {
        let contents = Contents {
            format: 1,
            training: self.training.clone(),
            members: self.output.members(),
            link: Link::of(&self.output),
            encoder: self.encoder.clone(),
            terms: self.terms.iter().map(|term| stored(term, &self.output)).collect(),
        };
        // Going through text gives each f32 its own shortest digits, not those of the f64 that it widens to.
        let text = serde_json::to_string(&contents).expect("a model has only text keys");
        serde_json::from_str(&text).expect("a model is written as an object")
    }
}

fn stored(term: &Term, output: &Output) -> StoredTerm {
    let table = term.table.chunks(output.width()).map(|cell| Lanes::unpack(cell, output.members()).collect()).collect();
    StoredTerm { axes: term.axes.clone(), table }
}

/// Taken over compact JSON, so that a change of line endings or indentation is not an edit.
fn checksum(fields: &Map<String, Json>) -> String {
    sha256(&serde_json::to_vec(fields).expect("JSON has only text keys"))
}
