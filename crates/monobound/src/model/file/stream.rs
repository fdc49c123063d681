//! The model file's JSON, passed through once in either direction, with its fingerprint taken on the way.
//!
//! The tables are nearly all of a file, and take several times as much room as text or as parsed JSON. So they are
//! written straight from the model, and read one term at a time.

use std::fmt;
use std::io::{self, BufWriter, Write};

use serde::de::{self, DeserializeOwned, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Number, Value as Json};
use sha2::{Digest, Sha256};

use crate::ensemble::Output;
use crate::lanes::Lanes;
use crate::model::Term;

/// The keys that the fingerprint leaves out.
const UNSIGNED: [&str; 3] = ["fingerprint", "policy", "policy_fingerprint"];

/// The SHA-256 of a file's keys as compact JSON, so that a change of line endings or indentation is not an edit.
#[derive(Default)]
struct Fingerprint {
    hasher: Sha256,
    has_keys: bool,
    /// Room for the JSON of one value.
    text: Vec<u8>,
}

impl Fingerprint {
    fn key(&mut self, key: &str) {
        self.hasher.update(if std::mem::replace(&mut self.has_keys, true) { "," } else { "{" });
        self.value(key);
        self.hasher.update(":");
    }

    fn value(&mut self, value: &(impl Serialize + ?Sized)) {
        self.text.clear();
        serde_json::to_writer(&mut self.text, value).expect("a model has only text keys");
        self.hasher.update(&self.text);
    }

    fn field(&mut self, key: &str, value: &Json) {
        if !UNSIGNED.contains(&key) {
            self.key(key);
            // Every format counts as 1, so that a model keeps its name when it is saved in a later one.
            if key == "format" { self.value(&1) } else { self.value(value) }
        }
    }

    fn finish(self) -> String {
        self.hasher.chain_update("}").finalize().iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

/// Writes the fields of `head`, the terms, the fingerprint and the fields of `tail`, and returns the fingerprint.
/// Each key has one line, so that `head` shows what the file is.
pub(super) fn write(
    out: &mut dyn Write,
    [head, tail]: [&Map<String, Json>; 2],
    terms: &[Term],
    output: &Output,
) -> io::Result<String> {
    let (mut out, mut fingerprint) = (BufWriter::new(out), Fingerprint::default());
    writeln!(out, "{{")?;
    for (key, value) in head {
        fingerprint.field(key, value);
        writeln!(out, "\"{key}\": {value},")?;
    }
    fingerprint.key("terms");
    write!(out, "\"terms\": ")?;
    let terms = terms.iter().map(|term| StoredTerm { axes: &term.axes, table: Table(&term.table, output) });
    let mut both = BufWriter::with_capacity(1 << 16, Hashing(&mut out, &mut fingerprint.hasher));
    serde_json::to_writer(&mut both, &Vec::from_iter(terms))?;
    both.into_inner().map_err(io::IntoInnerError::into_error)?;
    let fingerprint = fingerprint.finish();
    write!(out, ",\n\"fingerprint\": \"{fingerprint}\"")?;
    tail.iter().try_for_each(|(key, value)| write!(out, ",\n\"{key}\": {value}"))?;
    writeln!(out, "\n}}")?;
    out.flush().map(|()| fingerprint)
}

/// A writer that also hashes what it writes.
struct Hashing<'a>(&'a mut dyn Write, &'a mut Sha256);

impl Write for Hashing<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|&written| self.1.update(&bytes[..written]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StoredTerm<A, T> {
    pub axes: A,
    /// For each cell, each member's value.
    pub table: T,
}

/// A term as the file spells it. Its fingerprint depends on whether a number is written as `1` or `1.0`.
pub(super) type ParsedTerm = StoredTerm<Json, Vec<Box<[Number]>>>;

struct Table<'a>(&'a [Lanes], &'a Output);

impl Serialize for Table<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(table, output) = self;
        let cell = |cell| Lanes::unpack(cell, output.members()).map(Shortest).collect::<Vec<_>>();
        serializer.collect_seq(table.chunks(output.width()).map(cell))
    }
}

/// An `f32` with its own shortest digits, laid out as an `f64` with those digits is, since it is read back as one.
struct Shortest(f32);

impl Serialize for Shortest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // The two types change to an exponent at different sizes, all of them outside this range.
        if self.0 == 0.0 || (1e-4..1e9).contains(&self.0.abs()) {
            return serializer.serialize_f32(self.0);
        }
        let text = serde_json::to_string(&self.0).map_err(serde::ser::Error::custom)?;
        serializer.serialize_f64(text.parse().map_err(serde::ser::Error::custom)?)
    }
}

/// The keys of a file other than its terms.
#[derive(Default)]
pub(super) struct Fields {
    /// The format, and those that the fingerprint leaves out.
    pub parsed: Map<String, Json>,
    /// Those that it covers, each as `"key":value`. Long lists of categories take a tenth of the room as text.
    signed: Vec<String>,
}

impl Fields {
    /// The keys that the fingerprint covers.
    pub(crate) fn head<T: DeserializeOwned>(self) -> serde_json::Result<T> {
        serde_json::from_str(&format!("{{{}}}", self.signed.join(",")))
    }

    fn insert(&mut self, key: String, value: Json) {
        let is_signed = !UNSIGNED.contains(&key.as_str());
        if is_signed {
            self.signed.push(format!("{}:{value}", Json::from(key.as_str())));
        }
        if !is_signed || key == "format" {
            self.parsed.insert(key, value);
        }
    }
}

/// Reads a file into `fields`, which keeps what came before an error. Hands `each` the terms, and returns the
/// fingerprint of what it read.
pub(super) fn read<'de>(
    source: impl serde_json::de::Read<'de>,
    fields: &mut Fields,
    each: &mut dyn FnMut(ParsedTerm),
) -> serde_json::Result<String> {
    let mut input = serde_json::Deserializer::new(source);
    let fingerprint = input.deserialize_map(File { fields, each })?;
    input.end().map(|()| fingerprint)
}

struct File<'a> {
    fields: &'a mut Fields,
    each: &'a mut dyn FnMut(ParsedTerm),
}

impl<'de> Visitor<'de> for File<'_> {
    type Value = String;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<String, A::Error> {
        let (mut fingerprint, mut has_terms) = (Fingerprint::default(), false);
        while let Some(key) = map.next_key::<String>()? {
            if key == "terms" {
                fingerprint.key(&key);
                map.next_value_seed(Terms { fingerprint: &mut fingerprint, each: self.each })?;
                has_terms = true;
            } else {
                let value = map.next_value()?;
                fingerprint.field(&key, &value);
                self.fields.insert(key, value);
            }
        }
        if has_terms { Ok(fingerprint.finish()) } else { Err(de::Error::missing_field("terms")) }
    }
}

struct Terms<'a> {
    fingerprint: &'a mut Fingerprint,
    each: &'a mut dyn FnMut(ParsedTerm),
}

impl<'de> DeserializeSeed<'de> for Terms<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for Terms<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a list of terms")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut terms: A) -> Result<(), A::Error> {
        self.fingerprint.hasher.update("[");
        let mut separator = "";
        while let Some(term) = terms.next_element::<ParsedTerm>()? {
            self.fingerprint.hasher.update(std::mem::replace(&mut separator, ","));
            let mut sink = io::sink();
            let hashing = BufWriter::new(Hashing(&mut sink, &mut self.fingerprint.hasher));
            serde_json::to_writer(hashing, &term).map_err(de::Error::custom)?;
            (self.each)(term);
        }
        self.fingerprint.hasher.update("]");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_of_any_size_is_written_as_it_is_spelled_again_on_reading() {
        let powers = (-45..=38).map(|power| format!("1e{power}").parse::<f32>().unwrap());
        let edges = powers.flat_map(|power| [power.next_down(), power, -power.next_up()]);
        for value in (0..u32::MAX).step_by(99_991).map(f32::from_bits).chain(edges).filter(|value| value.is_finite()) {
            let written = serde_json::to_string(&Shortest(value)).unwrap();
            let read: Number = serde_json::from_str(&written).unwrap();
            assert_eq!((read.to_string(), read.as_f64().unwrap() as f32), (written, value));
        }
    }
}
