//! Rows as JSON objects, in and out.

use monobound::data::{Batch, Column, Kind, NO_LABEL, Series};
use monobound::spec::Feature;
use monobound::{Answers, Unread};
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;

/// The features of some rows.
pub struct Table<'a> {
    features: &'a [Feature],
    columns: Vec<Series>,
    pub unread: Unread,
}

impl<'a> Table<'a> {
    /// Keys that name no feature are ignored. An absent one is a fault, as it is more likely misspelled than missing.
    pub fn new(features: &'a [Feature], rows: &[Value]) -> Self {
        let mut unread = Unread::new();
        let mut column = |feature: &Feature| {
            let cell = |(at, row): (usize, _)| {
                let cause = match (row, Value::get(row, &feature.name)) {
                    (Value::Object(_), None) => {
                        format!("{}: it is absent; send null for a missing value", feature.name)
                    }
                    (_, None) => "a row must be an object".to_owned(),
                    (_, Some(Value::Array(_) | Value::Object(_))) => format!("{}: it must be one value", feature.name),
                    (_, Some(cell)) => return cell,
                };
                unread.entry(at).or_insert(cause);
                &Value::Null
            };
            series(feature.kind(), rows.iter().enumerate().map(cell).collect())
        };
        Self { features, columns: features.iter().map(&mut column).collect(), unread }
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
fn series(kind: Kind, cells: Vec<&Value>) -> Series {
    let number = |cell: &Value| cell.as_f64().or(cell.as_bool().map(f64::from));
    if kind != Kind::Text && !cells.iter().any(|cell| cell.is_string()) {
        return Series::Numbers(cells.into_iter().map(|cell| number(cell).unwrap_or(f64::NAN)).collect());
    }
    let text = |cell: &&Value| match (cell, number(cell)) {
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
