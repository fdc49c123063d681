use std::io::Cursor;
use std::path::Path;

use monobound::data::{Column, Kind, Series};
use monobound_table::{Error, ReadOptions, Reader, Request, Table, Writer};

/// A request from names: `#x` is numbers, `+x` is kept, and any other is labels.
pub fn request(names: &[&str]) -> Request {
    let mut request = Request::default();
    for &name in names {
        match (name.strip_prefix('#'), name.strip_prefix('+')) {
            (Some(name), _) => request.columns.push((name.into(), Kind::Number)),
            (_, Some(name)) => request.keep.push(name.into()),
            _ => request.columns.push((name.into(), Kind::Text)),
        }
    }
    request
}

pub fn open(bytes: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Reader, Error> {
    Reader::from_text("t.csv", Cursor::new(bytes.as_ref().to_vec()), options)
}

/// Each row's cells, joined by `|`. A missing value is `_`, and numbers are spelled exactly.
pub fn show(table: &Table) -> Vec<String> {
    let columns = table.columns().map(|(_, column)| match column {
        Column::Numbers(numbers) => Series::Numbers(numbers.to_vec()),
        Column::Text { codes, labels } | Column::Cells { codes, labels } => {
            Series::Text { codes: codes.to_vec(), labels: labels.to_vec() }
        }
    });
    let all: Vec<_> = columns.chain(table.kept().iter().map(|(_, series)| series.clone())).collect();
    (0..table.rows()).map(|row| all.iter().map(|series| cell(series, row)).collect::<Vec<_>>().join("|")).collect()
}

pub fn cell(series: &Series, row: usize) -> String {
    match series {
        Series::Numbers(numbers) if numbers[row].is_nan() => "_".into(),
        Series::Numbers(numbers) => numbers[row].to_string(),
        Series::Counts(counts) => counts[row].to_string(),
        Series::Flags(flags) => flags[row].to_string(),
        Series::Text { codes, labels } => labels.get(codes[row] as usize).map_or("_".into(), String::clone),
    }
}

/// The rows of all chunks, or the message.
pub fn rows(reader: Result<Reader, Error>, names: &[&str]) -> Result<Vec<String>, String> {
    let tables = reader.and_then(|reader| reader.chunks(&request(names))?.collect::<Result<Vec<_>, _>>());
    Ok(tables.map_err(|error| error.to_string())?.iter().flat_map(show).collect())
}

pub fn read(bytes: impl AsRef<[u8]>, names: &[&str]) -> Result<Vec<String>, String> {
    rows(open(bytes, &ReadOptions::default()), names)
}

pub fn read_file(path: &Path, names: &[&str]) -> Result<Vec<String>, String> {
    rows(Reader::open(path, &ReadOptions::default()), names)
}

pub fn write_file(path: &Path, columns: &[(&str, &Series)]) {
    let mut writer = Writer::create(Some(path)).unwrap();
    writer.write(columns).unwrap();
    writer.finish().unwrap();
}

pub fn texts(cells: &[impl ToString]) -> Series {
    Series::Text { codes: (0..cells.len() as u32).collect(), labels: cells.iter().map(ToString::to_string).collect() }
}

#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(outcome: Result<T, impl ToString>, words: &[&str]) {
    let message = outcome.expect_err("a refusal").to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message:?} lacks one of {words:?}");
}
