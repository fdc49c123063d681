//! Rows as JSON objects, in and out.

use std::collections::HashMap;
use std::fmt;

use monobound::data::{Batch, Column, Kind, NO_LABEL, Series};
use monobound::spec::Feature;
use monobound::{Answers, Spec, Unread};
use serde::de::{Deserializer, MapAccess, Visitor};
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

/// The features of some rows.
pub struct Table<'a> {
    features: Vec<&'a Feature>,
    columns: Vec<Series>,
    pub unread: Unread,
}

/// What a row gives for a feature.
#[derive(Clone, Copy)]
enum Cell<'a> {
    Absent,
    Given(&'a RawValue),
    Repeated,
}

impl Cell<'_> {
    fn value(self) -> Result<Value, &'static str> {
        match self {
            // It is more likely misspelled than missing.
            Self::Absent => Err("it is absent; send null for a missing value"),
            Self::Repeated => Err("it is given twice; send it once"),
            Self::Given(text) if text.get().starts_with(['[', '{']) => Err("it must be one value"),
            Self::Given(text) => {
                serde_json::from_str(text.get()).map_err(|_| "it is too large a number, or broken text")
            }
        }
    }
}

/// Reads an object into a cell for each feature, given their positions. Keys that name no feature are ignored.
struct Row<'a>(&'a HashMap<&'a str, usize>);

impl<'de> Visitor<'de> for Row<'_> {
    type Value = Vec<Cell<'de>>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut cells = vec![Cell::Absent; self.0.len()];
        while let Some((key, text)) = entries.next_entry::<String, _>()? {
            if let Some(&at) = self.0.get(key.as_str()) {
                cells[at] = if matches!(cells[at], Cell::Absent) { Cell::Given(text) } else { Cell::Repeated };
            }
        }
        Ok(cells)
    }
}

impl<'a> Table<'a> {
    pub fn new<'b>(spec: &'a Spec, rows: &[&'b RawValue]) -> Self {
        let features = Vec::from_iter(spec.columns());
        let positions = features.iter().map(|feature| feature.name.as_str()).zip(0..).collect();
        let mut unread = Unread::new();
        let cells = |(at, row): (usize, &'b RawValue)| {
            row.deserialize_map(Row(&positions)).unwrap_or_else(|_| {
                unread.insert(at, "a row must be an object".to_owned());
                vec![Cell::Absent; features.len()]
            })
        };
        let rows: Vec<_> = rows.iter().copied().enumerate().map(cells).collect();
        let column = |(position, feature): (usize, &&Feature)| {
            let cell = |(at, row): (usize, &Vec<Cell<'_>>)| {
                row[position].value().unwrap_or_else(|problem| {
                    unread.entry(at).or_insert_with(|| format!("{}: {problem}", feature.name));
                    Value::Null
                })
            };
            series(feature.kind(), rows.iter().enumerate().map(cell).collect())
        };
        Self { columns: features.iter().enumerate().map(column).collect(), features, unread }
    }

    pub fn batch(&self) -> Batch<'_> {
        let columns = self.columns.iter().map(|series| match series {
            Series::Numbers(numbers) => Column::Numbers(numbers),
            Series::Text { codes, labels } => Column::Text { codes, labels },
            _ => unreachable!("a column is read as numbers or as text"),
        });
        let names = self.features.iter().map(|feature| feature.name.as_str());
        Batch::new(names.zip(columns)).expect("every column has a cell for each row")
    }
}

/// A number's text reads back as the same number, so no row's value depends on the others.
fn series(kind: Kind, cells: Vec<Value>) -> Series {
    let number = |cell: &Value| cell.as_f64().or(cell.as_bool().map(f64::from));
    if kind != Kind::Text && !cells.iter().any(Value::is_string) {
        return Series::Numbers(cells.iter().map(|cell| number(cell).unwrap_or(f64::NAN)).collect());
    }
    let text = |cell: &Value| match (cell, number(cell)) {
        (Value::String(text), _) => text.clone(),
        (_, Some(number)) if kind != Kind::Text || cell.is_f64() => number.to_string(),
        _ => cell.to_string(),
    };
    let codes = cells.iter().zip(0..).map(|(cell, code)| if cell.is_null() { NO_LABEL } else { code }).collect();
    Series::Text { codes, labels: cells.iter().map(text).collect() }
}

/// One row of the answers. An empty cell is null.
pub struct Answer<'a> {
    pub answers: &'a Answers,
    pub row: usize,
    pub fingerprint: &'a str,
}

impl Serialize for Answer<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (Self { answers, row, fingerprint }, mut map) = (self, serializer.serialize_map(None)?);
        for (name, series) in &answers.columns {
            match series {
                Series::Numbers(numbers) => map.serialize_entry(name, &numbers[*row]),
                Series::Counts(counts) => map.serialize_entry(name, &counts[*row]),
                Series::Flags(flags) => map.serialize_entry(name, &flags[*row]),
                Series::Text { codes, labels } => map.serialize_entry(name, &labels.get(codes[*row] as usize)),
            }?;
        }
        answers.unread.get(row).iter().try_for_each(|cause| map.serialize_entry("error", cause))?;
        map.serialize_entry("fingerprint", fingerprint)?;
        map.end()
    }
}
