use std::io::Write;

use monobound::data::Column;
use monobound_table::{EmptyRows, ReadOptions, Reader};

use crate::support::*;

const CLEAN: &str = "id,net income,city\n007,1250.5,Zürich\n008,,New York\n009,-3,São Paulo\n";
const NAMES: &[&str] = &["#net income", "city", "+id"];
const ROWS: [&str; 3] = ["1250.5|Zürich|007", "_|New York|008", "-3|São Paulo|009"];

#[test]
fn a_table_as_people_save_it_reads_as_the_clean_one() {
    let forms = [
        CLEAN.to_owned(),
        CLEAN.trim_end().to_owned(),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n\n  \n"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace('\n', ",\n").replacen(",\n", "\n", 1),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', ";").replace("1250.5", "1.250,50 €"),
        CLEAN.replace("1250.5", " \"$1,250.50\" "),
        CLEAN.replace("id,net income,city", " ID , Net_Income,\"CITY\""),
        format!("\u{feff}{CLEAN}"),
        format!("sep=;\n{}", CLEAN.replace(',', ";")),
        format!("Loans in May,,\n,,\n{CLEAN}"),
        format!("# Exported: today\n# By: us\n{CLEAN}"),
        format!("Key,Money,Place\n{CLEAN}"),
    ];
    for form in forms {
        assert_eq!(read(&form, NAMES).unwrap(), ROWS, "{form:?}");
    }
}

#[test]
fn utf16_and_windows_encodings_are_detected() {
    let units = || "\u{feff}".encode_utf16().chain(CLEAN.encode_utf16());
    assert_eq!(read(units().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), NAMES).unwrap(), ROWS);
    assert_eq!(read(units().flat_map(u16::to_be_bytes).collect::<Vec<_>>(), NAMES).unwrap(), ROWS);
    assert_eq!(read(encoding_rs::WINDOWS_1252.encode(CLEAN).0, NAMES).unwrap(), ROWS);
}

#[test]
fn the_encoding_is_detected_however_late_the_first_accent_comes() {
    let text = format!("n,city\n{}2,Besançon et Orléans\n", "1,Paris\n".repeat(100_000));
    for bytes in [text.as_bytes(), &encoding_rs::WINDOWS_1252.encode(&text).0] {
        assert_eq!(read(bytes, &["city"]).unwrap()[100_000], "Besançon et Orléans");
    }
}

#[test]
fn rows_of_missing_values_are_not_dropped() {
    assert_eq!(read("x\n1\n\n\"\"\n2\n\n", &["#x"]).unwrap(), ["1", "_", "_", "2", "_"]);
    assert_eq!(read("x\n\"\"\n\"\"\n", &["#x"]).unwrap(), ["_", "_"]);
    assert_eq!(read("x,y\n,\n,\n1,2\n,\n", &["#x"]).unwrap(), ["_", "_", "1", "_"]);
}

#[test]
fn a_run_of_empty_rows_at_the_end_is_skipped_if_some_column_is_otherwise_full() {
    for chunk_rows in [Some(1), None] {
        let read = |text: &str, empty_rows| {
            rows(open(text, &ReadOptions { chunk_rows, empty_rows, ..Default::default() }), &["#x", "+x"])
        };
        let text = "x,id\n1,a\n,b\n,\n,\n,\n";
        assert_eq!(read(text, None).unwrap(), ["1|1", "_|_"]);
        assert_eq!(read(text, Some(EmptyRows::Keep)).unwrap(), ["1|1", "_|_", "_|_", "_|_", "_|_"]);
        assert_eq!(read("x,id\n1,a\n,\n,\n,\n,\n2,b\n", None).unwrap()[4..], ["_|_", "2|2"]);

        for (in_doubt, line) in [("x,y\n1,\n,2\n", "line 4"), ("x,y\n1,2\n,\n,\n3,4\n", "line 6"), ("x,y\n", "line 2")]
        {
            assert_refused(read(&format!("{in_doubt},\n,\n"), None), &[line, "2 empty rows", "--empty-rows"]);
        }
        assert_eq!(read("x,y\n1,\n,2\n,\n,\n", Some(EmptyRows::Skip)).unwrap(), ["1|1", "_|_"]);
    }
}

#[test]
fn the_first_or_last_name_may_be_empty() {
    for (text, names) in [(",x\n1,2\n3,4\n", ["", "x"]), ("x,\n2,1\n4,3\n", ["x", ""])] {
        assert_eq!(open(text, &ReadOptions::default()).unwrap().names(), names);
        assert_eq!(read(text, &["#x", "+"]).unwrap(), ["2|1", "4|3"]);
    }
}

#[test]
fn an_exact_name_wins_over_one_in_another_case() {
    assert_eq!(read("x,X\n1,2\n", &["#X", "#x", "+x"]).unwrap(), ["2|1|1"]);
}

#[test]
fn a_header_alone_gives_one_empty_table() {
    let chunks = open("x,y\n", &ReadOptions::default()).unwrap().chunks(&request(&["#x"])).unwrap();
    let tables: Vec<_> = chunks.map(Result::unwrap).collect();
    assert_eq!(tables.len(), 1);
    assert!(matches!(tables[0].batch().column("x"), Ok(Column::Numbers([]))));
}

#[test]
fn options_override_what_is_detected() {
    let options = ReadOptions {
        delimiter: Some(b'~'),
        encoding: Some("koi8-r".into()),
        header_row: 2.try_into().ok(),
        no_quotes: true,
        ..Default::default()
    };
    assert_eq!(rows(open(b"x~y\nx~y\n\"a~\xc4\xc1\n", &options), &["x", "y"]).unwrap(), ["\"a|да"]);
}

#[test]
fn a_survey_tells_numbers_from_text() {
    let text = ";n;word;flag;late\n0;1,5;a;True;1,0\n1;NA;2,5;False;x\n";
    let table = open(text, &ReadOptions::default()).unwrap().survey().unwrap();
    let kinds: Vec<_> = table.columns().map(|(name, column)| (name, matches!(column, Column::Numbers(_)))).collect();
    assert_eq!(kinds, [("n", true), ("word", false), ("flag", false), ("late", false)]);
    assert_eq!(show(&table), ["1.5|a|True|1.0", "_|2.5|False|x"]);
}

#[test]
fn a_long_file_comes_in_chunks_with_its_progress() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("long.CSV");
    std::fs::write(&path, format!("x,y\n{}", "123,456\n".repeat(300_000))).unwrap();
    let mut chunks = Reader::open(&path, &ReadOptions::default()).unwrap().chunks(&request(&["#y"])).unwrap();
    let first = chunks.next().unwrap().unwrap().rows();
    assert!((10_000..100_000).contains(&first) && chunks.fraction_read().unwrap() < 0.5);
    assert_eq!(first + chunks.by_ref().map(|table| table.unwrap().rows()).sum::<usize>(), 300_000);
    assert_eq!(chunks.fraction_read(), Some(1.0));
}

#[test]
#[ignore = "needs the public datasets, in the folder that MONOBOUND_DATA names"]
fn the_public_files_read_as_published() {
    let folder = std::path::PathBuf::from(std::env::var_os("MONOBOUND_DATA").expect("MONOBOUND_DATA is set"));
    let survey = |name| show(&Reader::open(&folder.join(name), &ReadOptions::default()).unwrap().survey().unwrap());
    assert_eq!(survey("happiness-utf16.csv"), survey("happiness.csv"));
    let incomes = read_file(&folder.join("gmsc.csv"), &["#MonthlyIncome"]).unwrap();
    assert_eq!((incomes.len(), incomes.iter().filter(|income| *income == "_").count()), (150_000, 29_731));
}

#[test]
fn compressed_text_is_read_to_its_end_or_refused() {
    let gzip = |text: &str| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        encoder.write_all(text.as_bytes()).and_then(|()| encoder.finish()).unwrap()
    };
    let zstd = |text: &str| zstd::encode_all(text.as_bytes(), 0).unwrap();
    let (folder, (start, rest)) = (tempfile::tempdir().unwrap(), CLEAN.split_at(19));
    // Files that were joined with `cat` have several members.
    for (name, bytes) in [("t.csv.gz", [gzip(start), gzip(rest)]), ("t.CSV.zst", [zstd(start), zstd(rest)])] {
        let (path, bytes) = (folder.path().join(name), bytes.concat());
        std::fs::write(&path, &bytes).unwrap();
        assert_eq!(read_file(&path, NAMES).unwrap(), ROWS);
        std::fs::write(&path, &bytes[..bytes.len() - 3]).unwrap();
        assert_refused(read_file(&path, NAMES), &["cannot read", name]);
    }
}

#[test]
fn r_s_row_names_are_a_column_without_a_name() {
    let table = "\"x\" \"y\"\n\"Mazda RX4\" 1.5 \"a b\"\n\"Valiant\" NA \"c\"\n";
    let separated = |by: &str| table.replace("\" ", &format!("\"{by}")).replace(" \"", &format!("{by}\""));
    for text in
        [table, &separated("\t"), &separated(","), "x\ty\n1\t1.5\ta b\n3\tNA\tc\n", "x y\n1 1.5 \"a b\"\n2 NA c\n"]
    {
        assert_eq!(read(text, &["#x", "y"]).unwrap(), ["1.5|a b", "_|c"], "{text:?}");
    }
    assert_eq!(read(table, &["+"]).unwrap(), ["Mazda RX4", "Valiant"]);
    assert_refused(read("x\ty\n2\t1\ta\n2\t5\tb\n", &["#x"]), &["line 2: has 3 cells"]);
}

#[test]
fn the_needed_names_put_a_wrongly_guessed_delimiter_right() {
    let line = |cell: &dyn Fn(usize) -> String| (0..120).map(cell).collect::<Vec<_>>().join("\t");
    for notes in [["Stone, brick", "Panel", "Panel"], ["Stone, brick"; 3]] {
        let body = notes.map(|note| format!("{}\t{note}\n", line(&|column| format!("0.{column}1")))).concat();
        let text = format!("{}\tnote\n{}", line(&|column| format!("x{column}")), body.repeat(20));
        assert_eq!(read(&text, &["#x119", "note"]).unwrap()[0], "0.1191|Stone, brick");
        assert!(
            open(&text, &ReadOptions::default()).unwrap().expecting(&request(&["#x0"]).columns).unwrap().has("note")
        );
    }
}

#[test]
fn a_refusal_that_may_come_of_a_guessed_encoding_says_so() {
    let text = format!("x,y\n{}", "\"£20,000\",a\n".repeat(300));
    let bytes = encoding_rs::WINDOWS_1252.encode(&text).0;
    match read(&bytes, &["#x"]) {
        Ok(rows) => assert_eq!(rows[0], "20000"),
        refused => assert_refused(refused, &["line 2", "--encoding"]),
    }
    let options = ReadOptions { encoding: Some("windows-1252".into()), ..Default::default() };
    assert_eq!(rows(open(&bytes, &options), &["#x"]).unwrap()[0], "20000");
    assert!(!read("x\n£x\n", &["#x"]).unwrap_err().contains("--encoding"));
}
