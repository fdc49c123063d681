use std::io::Read;
use std::path::Path;

use monobound_table::{MAX_CELL_BYTES, MAX_COLUMNS, ReadOptions, Reader};

use crate::support::*;

#[test]
fn a_bad_cell_is_placed_by_its_line_in_the_file() {
    let text = "Title\r\n\r\nx,note\r\n1,\"two\r\nlines\"\r\n\r\nabc,\r\n";
    assert_refused(read(text, &["#x"]), &["t.csv, line 7, column \"x\": \"abc\" is not a number; correct it"]);
}

#[test]
fn an_error_of_the_library_gets_its_file_and_line() {
    let table = open("w,y\n1,2\n\n-1,2\n", &ReadOptions::default()).unwrap().read_all(&request(&["#w"])).unwrap();
    let located = table.locate(monobound::Error::in_cell(1, "w", "is negative"));
    assert_eq!(located.to_string(), "t.csv, line 4, column \"w\": is negative");
    assert_eq!(table.locate(monobound::Error::Cancelled).to_string(), monobound::Error::Cancelled.to_string());
}

#[test]
fn an_unknown_column_gets_a_suggestion() {
    assert_refused(read("age,income\n1,2\n", &["#incmoe"]), &["line 1", "did you mean \"income\"?"]);
    assert_refused(read("late_30,b\n1,2\n", &["#late_30", "#late_60", "#z"]), &["(nor \"z\")", "The columns are"]);
    assert_refused(read("a~b\n1~2\n", &["#a"]), &["--delimiter"]);
}

#[test]
fn a_duplicate_name_is_refused_only_when_it_is_wanted() {
    assert_refused(read("x,y,x\n1,2,3\n", &["#x"]), &["column \"x\"", "columns 1 and 3"]);
    assert_refused(read("x,y\n1,2\n", &["#x", "#X"]), &["both"]);
    assert_eq!(read("x,y,x\n1,2,3\n", &["#y"]).unwrap(), ["2"]);
}

#[test]
fn ragged_rows_are_refused() {
    assert_refused(read("x,y\n1,2\n3\n", &["#x"]), &["line 3: has 1 cell, but the header has 2"]);
    assert_refused(read("x,y\n1,2\n3,5,\n", &["#x"]), &["line 3: has 3 cells"]);
    assert_refused(read("x,y\n1,2,\n3,5,6\n", &["#x"]), &["line 3: has 3 cells"]);
    assert_refused(read("x,y\n0,1,2\n1,3,4\n", &["#x"]), &["line 2: has 3 cells"]);
}

#[test]
fn an_unclosed_quote_swallows_no_rows() {
    for text in ["x,y\n1,a\n2,\"b\n3,c\n", "x,y\n1,a\n2,\"b\n3,\"c\"\n"] {
        assert_refused(read(text, &["#x"]), &["line 3, column \"y\"", "quote"]);
    }
    assert_eq!(read("x,y\n1,5\" nail\n2,6\"\n", &["y"]).unwrap(), ["5\" nail", "6\""]);
}

#[test]
fn a_row_of_totals_is_refused_but_a_firm_called_total_is_not() {
    assert_refused(read("name,x\na,10\nb,5\nTotal,15\n", &["#x"]), &["line 4", "totals"]);
    assert_eq!(read("name,x\na,10\nb,5\nTotal,7\n", &["#x"]).unwrap(), ["10", "5", "7"]);
}

#[test]
fn endless_input_is_refused_at_the_limits() {
    for (start, filler) in [("x,y\n1,2\n3,", b'a'), ("x,y\n1,2\n3,\"", b'\n'), ("x,y\n1,2\n3", b',')] {
        let endless = start.as_bytes().chain(std::io::repeat(filler));
        assert_refused(rows(Reader::from_text("t", endless, &ReadOptions::default()), &["#x"]), &["line 3", "limit"]);
    }
    assert_refused(read("a,".repeat(MAX_COLUMNS), &["a"]), &["limit"]);
    assert_eq!(read(format!("x,y\n1,{}\n", "a".repeat(MAX_CELL_BYTES)), &["#x"]).unwrap(), ["1"]);
}

#[test]
fn what_is_not_a_table_is_refused() {
    for text in ["", "\u{feff}", "\n \n"] {
        assert_refused(read(text, &["x"]), &["t.csv: is empty"]);
    }
    assert_refused(read(b"x\0,\0y\0\n\0", &["x"]), &["--encoding utf-16le"]);
    assert_refused(read(b"\xef\xbb\xbfx\na\nb\xff\n", &["x"]), &["line 3", "not valid UTF-8"]);
    assert_refused(read_file(Path::new("absent.csv"), &["x"]), &["cannot read absent.csv"]);
    assert_refused(read_file(Path::new("src"), &["x"]), &["folder"]);
}

#[test]
fn a_tolerant_read_lists_what_it_gives_as_missing() {
    let text = "id,x,y\na,1,u\nb,oops,#REF!\nc,3\nd,4,v\ne,inf,v\n";
    for chunk_rows in [Some(1), None] {
        let reader = open(text, &ReadOptions { chunk_rows, ..Default::default() }).unwrap();
        let (mut shown, mut unread) = (Vec::new(), Vec::new());
        for table in reader.chunks(&request(&["#x", "y", "+id"])).unwrap().tolerant().map(Result::unwrap) {
            unread.extend(table.unread().iter().map(|cell| format!("{} {cell}", shown.len() + cell.row)));
            shown.extend(show(&table));
        }
        assert_eq!(shown, ["1|u|a", "_|_|b", "_|_|c", "4|v|d", "_|v|e"]);
        let due =
            ["1 x: \"oops\" is not", "1 y: \"#REF!\" is a spread", "2 the row: has 2 cells", "4 x: \"inf\" is inf"];
        assert!(unread.len() == 4 && unread.iter().zip(due).all(|(found, due)| found.starts_with(due)), "{unread:?}");
    }
    let unclosed = open("x,y\noops,a\n1,\"b\n2,c\n", &ReadOptions::default()).unwrap().chunks(&request(&["#x"]));
    assert_refused(unclosed.unwrap().tolerant().next().unwrap(), &["line 3", "quote"]);
}
