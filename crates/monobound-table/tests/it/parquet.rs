use std::path::{Path, PathBuf};

use monobound::data::Series;
use monobound_table::{ReadOptions, Reader, Table};

use crate::support::*;

pub fn fixtures() -> [PathBuf; 3] {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    ["pyarrow", "polars", "int96"].map(|name| folder.join(format!("{name}.parquet")))
}

#[test]
fn every_numeric_type_reads_as_numbers() {
    for path in fixtures() {
        let rows = read_file(&path, &["#COUNT", "#signed", "#unsigned", "#single", "#flag", "#money", "#spelled"]);
        assert_eq!(rows.unwrap(), ["1|1|4294967295|0.5|1|-0.05|1.5", "2|_|0|_|0|12.3|_", "3|-3|1|_|1|_|1200"]);
    }
}

#[test]
fn labels_and_kept_columns_lose_nothing() {
    for path in fixtures() {
        let rows = read_file(&path, &["category", "huge", "flag", "+money", "+day", "+moment"]).unwrap();
        assert_eq!(rows[0], "x|4611686018427387905|true|-0.05|2020-02-29|2020-01-02 03:04:05");
        assert_eq!(rows[1..], ["_|_|false|12.30|_|_", "x|-5|true|_|1900-01-01|1960-01-01 00:00:00"]);
    }
}

#[test]
fn a_nested_column_is_refused_when_wanted_and_left_out_of_a_survey() {
    let [path, ..] = fixtures();
    assert_refused(read_file(&path, &["#list"]), &["column \"list\"", "lists"]);
    let table = Reader::open(&path, &ReadOptions::default()).unwrap().survey().unwrap();
    assert!(table.batch().column("list").is_err() && table.batch().column("spelled").is_ok());
}

#[test]
fn an_infinite_value_is_placed_by_its_row() {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut numbers) = (folder.path().join("t.parquet"), vec![0.5; 200_000]);
    numbers[150_000] = f64::INFINITY;
    write_file(&path, &[("x", &Series::Numbers(numbers))]);
    assert_refused(read_file(&path, &["#x"]), &["row 150001, column \"x\"", "infinite"]);
    let chunks = Reader::open(&path, &ReadOptions::default()).unwrap().chunks(&request(&["#x"])).unwrap().tolerant();
    let unread = |table: Table| table.unread().iter().map(|cell| show(&table)[cell.row].clone()).collect::<Vec<_>>();
    assert_eq!(chunks.map(Result::unwrap).flat_map(unread).collect::<Vec<_>>(), ["_"]);
}

#[test]
fn a_column_of_strings_has_one_currency() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.parquet");
    write_file(&path, &[("x", &texts(&["1", "$2", "€3"])), ("y", &texts(&["€1", "2", "3 EUR"]))]);
    let one_by_one = || Reader::open(&path, &ReadOptions { chunk_rows: Some(1), ..Default::default() });
    assert_eq!(rows(one_by_one(), &["#y"]).unwrap(), ["1", "2", "3"]);
    assert_refused(rows(one_by_one(), &["#y", "#x"]), &["row 3, column \"x\"", "another currency"]);
}
