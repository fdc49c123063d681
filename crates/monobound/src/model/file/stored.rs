//! A model file's keys as JSON has them, and their fingerprint.
//!
//! The tables are nearly all of a file, and take several times as much room as text or as parsed JSON. So they are
//! written straight from the model, and packed one at a time as they are read.

use std::borrow::Cow;
use std::fmt;
use std::io::{self, BufWriter, Write};

use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value as Json};
use sha2::{Digest, Sha256};

use crate::ensemble::hexadecimal;
use crate::lanes::{LANES, Lanes};

/// The keys that come after the terms, which the fingerprint leaves out.
pub(super) const UNSIGNED: [&str; 3] = ["fingerprint", "policy", "policy_fingerprint"];

#[derive(Default)]
pub(super) struct StoredModel<'a> {
    /// All but the terms.
    pub keys: Map<String, Json>,
    pub terms: Vec<StoredTerm<'a>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StoredTerm<'a> {
    pub axes: Json,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub central: Option<Cow<'a, [f64]>>,
    pub table: StoredTable<'a>,
}

/// For each cell, each member's value.
#[derive(Deserialize)]
#[serde(try_from = "Vec<Box<[f32]>>")]
pub(super) struct StoredTable<'a> {
    pub members: usize,
    pub vectors: Cow<'a, [Lanes]>,
}

impl StoredModel<'_> {
    /// The SHA-256 of the signed keys as compact JSON, so that a change of line endings or indentation is not an edit.
    pub(super) fn fingerprint(&self) -> String {
        #[derive(Serialize)]
        struct Signed<'a> {
            /// Every format counts as 1, so that a model keeps its name when it is saved in a later one.
            format: u64,
            #[serde(flatten)]
            head: indexmap::IndexMap<&'a String, &'a Json>,
            terms: &'a [StoredTerm<'a>],
        }
        let head = self.keys.iter().filter(|(key, _)| *key != "format" && !UNSIGNED.contains(&key.as_str())).collect();
        let mut hasher = Sha256::new();
        serde_json::to_writer(BufWriter::new(Hashing(&mut hasher)), &Signed { format: 1, head, terms: &self.terms })
            .expect("a hasher takes any bytes");
        hexadecimal(&hasher.finalize())
    }

    /// Each key has one line, so that `head` shows what the file is.
    pub(super) fn write(&self, out: impl Write) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(1 << 16, out);
        let (tail, head): (Vec<_>, Vec<_>) = self.keys.iter().partition(|(key, _)| UNSIGNED.contains(&key.as_str()));
        writeln!(out, "{{")?;
        head.iter().try_for_each(|(key, value)| writeln!(out, "\"{key}\": {value},"))?;
        write!(out, "\"terms\": ")?;
        serde_json::to_writer(&mut out, &self.terms)?;
        tail.iter().try_for_each(|(key, value)| write!(out, ",\n\"{key}\": {value}"))?;
        writeln!(out, "\n}}")?;
        out.flush()
    }

    /// Reads a file. After an error it still holds the keys that came before, such as the format.
    pub(super) fn read<'de>(&mut self, source: impl serde_json::de::Read<'de>) -> serde_json::Result<()> {
        let mut input = serde_json::Deserializer::new(source);
        input.deserialize_map(self)?;
        input.end()
    }
}

impl<'de> Visitor<'de> for &mut StoredModel<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let mut terms = None;
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "terms" => terms = Some(map.next_value()?),
                _ => _ = self.keys.insert(key, map.next_value()?),
            }
        }
        self.terms = terms.ok_or_else(|| de::Error::missing_field("terms"))?;
        Ok(())
    }
}

struct Hashing<'a>(&'a mut Sha256);

impl Write for Hashing<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl TryFrom<Vec<Box<[f32]>>> for StoredTable<'_> {
    type Error = &'static str;

    fn try_from(cells: Vec<Box<[f32]>>) -> Result<Self, Self::Error> {
        let members = cells.first().map_or(0, |cell| cell.len());
        if members == 0 || cells.iter().any(|cell| cell.len() != members) {
            return Err("a cell does not hold one value for each member");
        }
        let mut vectors = Vec::with_capacity(cells.len() * members.div_ceil(LANES));
        vectors.extend(cells.iter().flat_map(|cell| Lanes::pack(cell)));
        Ok(Self { members, vectors: vectors.into() })
    }
}

impl Serialize for StoredTable<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let cell = |cell| Lanes::unpack(cell, self.members).map(Shortest).collect::<Vec<_>>();
        serializer.collect_seq(self.vectors.chunks(self.members.div_ceil(LANES)).map(cell))
    }
}

/// An `f32` with its own shortest digits, laid out as an `f64` with those digits is, as other JSON readers take it.
struct Shortest(f32);

impl Serialize for Shortest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // The two types change to an exponent at different sizes, all of them outside this range.
        if self.0 == 0.0 || !self.0.is_finite() || (1e-4..1e9).contains(&self.0.abs()) {
            return serializer.serialize_f32(self.0);
        }
        let text = serde_json::to_string(&self.0).map_err(serde::ser::Error::custom)?;
        serializer.serialize_f64(text.parse().map_err(serde::ser::Error::custom)?)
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
            let read: Json = serde_json::from_str(&written).unwrap();
            assert_eq!((read.to_string(), serde_json::from_str(&written).unwrap()), (written, value));
        }
    }
}
