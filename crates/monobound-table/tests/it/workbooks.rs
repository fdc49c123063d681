use std::path::PathBuf;

use monobound_table::{Decimal, ReadOptions, Reader};
use rust_xlsxwriter::{CalculationMode, ExcelDateTime, Format, Formula, Workbook, Worksheet, XlsxError};
use tempfile::TempDir;

use crate::support::*;

/// A workbook of sheets named `Sheet1`, `Sheet2` and so on.
pub fn workbook(sheets: usize, fill: impl Fn(usize, &mut Worksheet) -> Result<(), XlsxError>) -> (TempDir, PathBuf) {
    let (folder, mut book) = (tempfile::tempdir().unwrap(), Workbook::new());
    (0..sheets).for_each(|index| fill(index, book.add_worksheet()).unwrap());
    let path = folder.path().join("t.xlsx");
    book.save(&path).unwrap();
    (folder, path)
}

#[test]
fn a_sheet_with_a_title_and_gaps_reads_as_the_clean_table() {
    let (_folder, path) = workbook(1, |_, sheet| {
        let date = Format::new().set_num_format("dd/mm/yyyy");
        sheet.write(0, 1, "Loans")?.write_row(2, 1, ["X", "note", "day"])?;
        sheet.write(3, 1, 1.234)?.write(3, 2, "=a,\n\"b\"")?;
        sheet.write_with_format(3, 3, &ExcelDateTime::from_ymd(2020, 2, 29)?, &date)?;
        sheet.write(5, 1, "$1,200.50")?.write(6, 1, 0.1 + 0.2)?.write(6, 2, 2.125).map(drop)
    });
    let rows = read_file(&path, &["#x", "+note", "+day"]).unwrap();
    assert_eq!(rows, ["1.234|=a,\n\"b\"|2020-02-29", "1200.5|_|_", "0.30000000000000004|2.125|_"]);
    assert_refused(read_file(&path, &["#day"]), &["sheet \"Sheet1\", row 4, column \"day\""]);
}

#[test]
fn real_numbers_do_not_settle_how_text_spells_its_own() {
    let (_folder, path) = workbook(1, |_, sheet| {
        sheet.write(0, 0, "x")?.write(1, 0, 0.5)?.write(2, 0, 1.234)?.write(3, 0, "3.504").map(drop)
    });
    assert_refused(read_file(&path, &["#x"]), &["row 4", "--decimal"]);
    let options = ReadOptions { decimal: Some(Decimal::Comma), ..Default::default() };
    assert_eq!(rows(Reader::open(&path, &options), &["#x"]).unwrap(), ["0.5", "1.234", "3504"]);
}

#[test]
fn notes_are_passed_over_but_two_tables_need_a_choice() {
    let fill = |index: usize, sheet: &mut Worksheet| match index {
        0 => sheet.write(0, 0, "Read me").map(drop),
        _ => sheet.write_row(0, 0, ["x", "y"])?.write(1, 0, index as f64).map(drop),
    };
    assert_eq!(read_file(&workbook(2, fill).1, &["#x"]).unwrap(), ["1"]);
    let (_folder, path) = workbook(3, fill);
    assert_refused(read_file(&path, &["#x"]), &["\"Sheet2\", \"Sheet3\"", "--sheet"]);
    let with = |sheet: &str| {
        rows(Reader::open(&path, &ReadOptions { sheet: Some(sheet.into()), ..Default::default() }), &["#x"])
    };
    assert_eq!((with("sheet3").unwrap().concat(), with("2").unwrap().concat()), ("2".into(), "1".into()));
    assert_refused(with("4"), &["no sheet"]);
}

#[test]
fn a_formula_without_a_result_is_not_a_missing_value() {
    let path = PathBuf::from("tests/fixtures/formula.xlsx");
    assert_eq!(read_file(&path, &["#x"]).unwrap(), ["1"]);
    assert_refused(read_file(&path, &["#y"]), &["row 2, column \"y\"", "formula"]);
}

#[test]
fn the_zero_that_a_library_saves_for_a_formula_is_no_result() {
    let fill = |_, sheet: &mut Worksheet| {
        let sum = || Formula::new("=0.5+0.6");
        sheet.write_row(0, 0, ["typed", "given", "zero"])?.write(1, 0, 0)?;
        sheet.write(1, 1, sum().set_result("1.1"))?.write(1, 2, sum()).map(drop)
    };
    let (_folder, path) = workbook(1, fill);
    assert_eq!(read_file(&path, &["#typed", "#given"]).unwrap(), ["0|1.1"]);
    assert_refused(read_file(&path, &["#zero"]), &["row 2, column \"zero\"", "formula", "recalculate"]);

    let (_folder, blank) = workbook(1, |at, sheet| fill(at, sheet.set_formula_result_default("")));
    assert_refused(read_file(&blank, &["#zero"]), &["formula"]);
}

#[test]
fn a_result_that_may_be_stale_is_refused() {
    let (folder, mut book) = (tempfile::tempdir().unwrap(), Workbook::new());
    let sheet = book.set_calculation_mode(CalculationMode::Manual).add_worksheet();
    sheet.write_row(0, 0, ["typed", "double"]).unwrap().write(1, 0, 4).unwrap();
    sheet.write(1, 1, Formula::new("=2*A2").set_result("6")).unwrap();
    let path = folder.path().join("t.xlsx");
    book.save(&path).unwrap();
    assert_eq!(read_file(&path, &["#typed"]).unwrap(), ["4"]);
    for name in ["#double", "double", "+double"] {
        assert_refused(read_file(&path, &[name]), &["row 2, column \"double\"", "stale", "automatic"]);
    }
}

#[test]
fn a_long_sheet_keeps_every_row() {
    let numbers = || (0..40_000).map(|row| f64::from(row) / 7.0);
    let (_folder, path) = workbook(1, |_, sheet| sheet.write(0, 0, "x")?.write_column(1, 0, numbers()).map(drop));
    assert_eq!(read_file(&path, &["#x"]).unwrap(), numbers().map(|x| x.to_string()).collect::<Vec<_>>());
}

#[test]
fn a_percent_cell_is_read_as_its_text_would_be() {
    let (_folder, path) = workbook(1, |_, sheet| {
        let format = |code| Format::new().set_num_format(code);
        sheet.write(0, 0, "x")?.write_with_format(1, 0, 0.07, &Format::new().set_num_format_index(9))?;
        sheet.write_with_format(2, 0, 0.01234, &format("0.0%;[Red]-0.0%"))?.write(3, 0, "5%")?;
        sheet.write_with_format(4, 0, 7, &format("0\"%\""))?.write(5, 0, 0.5).map(drop)
    });
    assert_eq!(read_file(&path, &["#x"]).unwrap(), ["0.07", "0.01234", "0.05", "7", "0.5"]);
    for decimal in [None, Some(Decimal::Comma)] {
        let options = ReadOptions { percent_points: true, decimal, ..Default::default() };
        assert_eq!(rows(Reader::open(&path, &options), &["#x"]).unwrap(), ["7", "1.234", "5", "7", "0.5"]);
    }
}

#[test]
fn a_value_merged_down_is_in_each_row_and_one_merged_across_is_refused() {
    let (_folder, path) = workbook(1, |_, sheet| {
        let plain = Format::new();
        sheet.merge_range(0, 0, 0, 2, "Loans", &plain)?.write_row(1, 0, ["region", "x", "y"])?;
        sheet.merge_range(2, 0, 4, 0, "EU", &plain)?.write_column(2, 1, [1, 2, 3])?.write_column(2, 2, [4, 5, 6])?;
        sheet.merge_range(5, 1, 5, 2, "7", &plain).map(drop)
    });
    assert_eq!(read_file(&path, &["region", "#x"]).unwrap(), ["EU|1", "EU|2", "EU|3", "_|7"]);
    assert_refused(read_file(&path, &["#y"]), &["row 6, column \"y\"", "merged"]);
}

#[test]
fn an_error_cell_is_no_category() {
    let (_folder, path) = workbook(1, |_, sheet| {
        let error = |result| Formula::new("=Z1").set_result(result);
        sheet.write_row(0, 0, ["x", "y"])?.write(1, 0, error("#N/A"))?.write(1, 1, error("#REF!")).map(drop)
    });
    assert_eq!(read_file(&path, &["#x", "+y"]).unwrap(), ["_|#REF!"]);
    assert_refused(read_file(&path, &["y"]), &["row 2, column \"y\"", "#REF!", "error"]);
}
