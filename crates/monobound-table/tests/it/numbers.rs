use monobound::data::Kind;
use monobound_table::{Decimal, ReadOptions, Request};

use crate::support::*;

fn number(cell: &str, decimal: Decimal) -> Result<String, String> {
    let options = ReadOptions { decimal: Some(decimal), delimiter: Some(b';'), ..Default::default() };
    Ok(rows(open(format!("id;x\n1;{cell}\n"), &options), &["#x"])?.concat())
}

#[test]
fn written_numbers_have_their_plain_values() {
    let point = [
        ("3504.", "3504"),
        (".5", "0.5"),
        ("+1E-3", "0.001"),
        ("1,234,567.5", "1234567.5"),
        ("12,34,567", "1234567"),
        ("CHF 1’234.50", "1234.5"),
        ("-$5", "-5"),
        ("$-5", "-5"),
        ("($1,200)", "-1200"),
        ("12-", "-12"),
        ("−7", "-7"),
        ("１２．５", "12.5"),
        ("1.1%", "0.011"),
        ("TRUE", "1"),
        (" n/a ", "_"),
    ];
    for (cell, value) in point {
        assert_eq!(number(cell, Decimal::Point).unwrap(), value, "{cell}");
    }
    for (cell, value) in [("1.234", "1234"), ("1\u{202f}234,5 €", "1234.5"), ("1,5E+03", "1500"), ("5,5 %", "0.055")]
    {
        assert_eq!(number(cell, Decimal::Comma).unwrap(), value, "{cell}");
    }
}

#[test]
fn what_only_resembles_a_number_is_refused() {
    for cell in ["-", "1,23", "0,123", "1.2.3", "1 2", "--1", "(-1)", "$5%", "10²", "5k", "1e", "0x10", "#DIV/0!"] {
        assert_refused(number(cell, Decimal::Point), &["line 2, column \"x\""]);
    }
    for cell in ["inf", "-Infinity", "1e999", "1.0000000000000000e999"] {
        assert_refused(number(cell, Decimal::Point), &["infinite"]);
    }
}

#[test]
fn other_cells_settle_what_one_leaves_open() {
    assert_eq!(read("x;y\n1.234;a\n2,5;b\n", &["#x"]).unwrap(), ["1234", "2.5"]);
    assert_eq!(read("x;y\n1.234;0,5\n", &["#x"]).unwrap(), ["1234"]);
    assert_eq!(read("x;y\n1.234;0.5\n", &["#x"]).unwrap(), ["1.234"]);
    assert_eq!(read("x,y\n1.234,a\n", &["#x"]).unwrap(), ["1.234"]);
    assert_eq!(read("x,y\n\"1,234\",0.5\n", &["#x"]).unwrap(), ["1234"]);
}

#[test]
fn a_number_with_two_readings_is_refused() {
    for text in ["x;y\n1.234;a\n", "x;y\n1,234;a\n", "x,y\n\"1,234\",a\n", "x\ty\n1.234\t10.100.200.250\n"] {
        assert_refused(read(text, &["#x"]), &["line 2, column \"x\"", "--decimal"]);
    }
    assert_refused(read("x;y;z\n0.5;1.234;2,5\n", &["#x", "#y"]), &["column \"y\"", "--decimal"]);
    assert_refused(read("x;y\n1,5;a\n2.5;b\n3,5;c\n", &["#x"]), &["line 3", "--decimal"]);
}

#[test]
fn a_late_decimal_comma_is_not_misread() {
    let text = format!("x,y\n{}\"1,5\",a\n", "1.234,a\n".repeat(100_000));
    assert_refused(read(text, &["#x"]), &["line 100002", "--decimal"]);
}

#[test]
fn numeric_labels_lose_their_locale_but_kept_cells_do_not() {
    let rows = read("x;grade\n0,5;1,0\n1;10%\n2; Good \n3;1.2\n", &["#x", "grade", "+grade"]).unwrap();
    assert_eq!(rows, ["0.5|1.0|1,0", "1|10%|10%", "2| Good | Good ", "3|1.2|1.2"]);
}

#[test]
fn percentages_can_be_read_as_points() {
    let options = ReadOptions { percent_points: true, ..Default::default() };
    assert_eq!(rows(open("x\n12.5%\n", &options), &["#x"]).unwrap(), ["12.5"]);
}

#[test]
fn other_programs_missing_values_and_flags_are_read() {
    for cell in [".", ".a", ".Z", "._", "\\N", "NULL", "#N/A", "<NA>", "NaT", "None"] {
        assert_eq!(number(cell, Decimal::Point).unwrap(), "_", "{cell}");
    }
    for (cell, value) in [("t", "1"), ("f", "0"), (" $ -   ", "0"), ("- €", "0")] {
        assert_eq!(number(cell, Decimal::Point).unwrap(), value, "{cell}");
    }
    for cell in ["F", "$", "($)"] {
        assert_refused(number(cell, Decimal::Point), &["not a number"]);
    }
}

#[test]
fn more_missing_values_can_be_named_but_kept_cells_stay() {
    let options = ReadOptions { missing: ["-999", "unknown", "#REF!"].map(Into::into).into(), ..Default::default() };
    let text = "x,y\n-999.0,Unknown\nunknown,-999\n#REF!,#REF!\n1,a\n";
    assert_eq!(
        rows(open(text, &options), &["#x", "y", "+x"]).unwrap(),
        ["_|_|-999.0", "_|_|unknown", "_|_|#REF!", "1|a|1"]
    );
    assert_eq!(show(&open(text, &options).unwrap().survey().unwrap()), ["_|_", "_|_", "_|_", "1|a"]);
}

#[test]
fn a_column_has_one_currency() {
    assert_eq!(read("x,y\n1,€4\n$2,5 EUR\nUSD 3,6\n", &["#x", "#y"]).unwrap(), ["1|4", "2|5", "3|6"]);
    assert_refused(read("x,y\n$2,a\n€3,a\n", &["#x"]), &["line 3", "another currency"]);
}

#[test]
fn a_column_has_one_currency_however_late_and_far_apart_its_amounts_come() {
    let plain = "100000,a\n".repeat(40_000);
    let text = format!("x,y\n{plain}$2,a\n{plain}€3,a\nUSD 4,a\n");
    for (kind, chunk_rows) in [(Kind::Number, None), (Kind::Number, Some(1000)), (Kind::Mixed, None)] {
        let reader = || open(&text, &ReadOptions { chunk_rows, ..Default::default() }).unwrap();
        let request = Request { columns: vec![("x".into(), kind)], keep: Vec::new() };
        assert_refused(reader().read_all(&request), &["line 80003", "€3", "another currency"]);
        let tables = reader().chunks(&request).unwrap().tolerant();
        let rows: Vec<_> = tables.flat_map(|table| show(&table.unwrap())).collect();
        assert_eq!([&rows[40_000], &rows[80_001], &rows[80_002]], ["2", "_", "4"]);
    }
}

#[test]
fn numbers_among_words_get_their_plain_spelling() {
    let reader = open("x;y\n1.234,5 €;a\nunknown;a\n(3);a\n1.200;a\n", &ReadOptions::default()).unwrap();
    let table = reader.read_all(&Request { columns: vec![("x".into(), Kind::Mixed)], keep: Vec::new() }).unwrap();
    assert_eq!(show(&table), ["1234.5", "unknown", "-3", "1200"]);
}
