use std::fs;

use monobound::data::Series;
use monobound_table::{Decimal, ReadOptions, Reader, Writer};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::support::*;

const AWKWARD_TEXT: &str = "[a1 ,;\t|\"'=+@.é€\r\n-]{1,6}|\\PC{1,70}";

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() }
}

/// Text that is nearly a table of two columns.
fn messy_rows() -> impl Strategy<Value = String> {
    let number = prop_oneof![40 => "(-?[0-9]{1,3}(\\.[0-9]{1,3})?|NA|\"2\")?", 1 => "[0-9.,$%()e-]{0,6}"];
    let text = prop_oneof![20 => "[ab]{0,2}|a\"| ?\"([a,\r\n]|\"\"){0,80}\" ?", 1 => AWKWARD_TEXT];
    let end = select(&["\n", "\r\n", "\r", "\n\n", "\n,\n"][..]);
    vec((number, text, end), 0..20).prop_map(|rows| rows.iter().map(|(x, y, end)| format!("{x},{y}{end}")).collect())
}

fn any_number() -> impl Strategy<Value = f64> {
    let finite = any::<u64>().prop_map(f64::from_bits).prop_filter("finite", |x| !x.is_infinite());
    prop_oneof![finite, (-99_999..99_999).prop_map(|n| f64::from(n) / 1000.0), Just(f64::NAN), Just(-0.0)]
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn neither_rows_nor_errors_depend_on_where_chunks_fall(body in messy_rows(), chunk_rows in 1..6_usize) {
        let read = |chunk_rows| {
            let options = ReadOptions { chunk_rows, ..Default::default() };
            rows(open(format!("x,y\n{body}"), &options), &["#x", "y", "+y"])
        };
        prop_assert_eq!(read(Some(chunk_rows)), read(None));
    }

    #[test]
    fn what_another_writer_quotes_is_read_back(table in vec(vec("[a ,;\"\r\né]{1,90}", 3), 1..8), all: bool) {
        let style = if all { csv::QuoteStyle::Always } else { csv::QuoteStyle::Necessary };
        let mut writer = csv::WriterBuilder::new().quote_style(style).from_writer(b"x,y,z\n".to_vec());
        table.iter().for_each(|row| writer.write_record(row).unwrap());
        let options = ReadOptions { delimiter: Some(b','), chunk_rows: Some(2), ..Default::default() };
        let read = rows(open(writer.into_inner().unwrap(), &options), &["+x", "+y", "+z"]);
        prop_assert_eq!(read, Ok(table.iter().map(|row| row.join("|")).collect()));
    }

    #[test]
    fn decimals_are_rounded_as_the_standard_library_rounds(digits in "-?[0-9]{1,12}\\.[0-9]{0,12}", comma: bool) {
        let (cell, decimal) = if comma { (digits.replace('.', ","), Decimal::Comma) } else { (digits.clone(), Decimal::Point) };
        let options = ReadOptions { delimiter: Some(b';'), decimal: Some(decimal), ..Default::default() };
        let expected = digits.parse::<f64>().unwrap().to_string();
        prop_assert_eq!(rows(open(format!("x\n{cell}"), &options), &["#x"]), Ok(vec![expected]));
    }

    #[test]
    fn a_short_cell_is_a_number_exactly_when_the_standard_library_reads_one(cells in vec("-?[0-9]{0,8}\\.?[0-9]{0,7}|[0-9./:é]{1,8}", 40)) {
        let options = ReadOptions { delimiter: Some(b';'), decimal: Some(Decimal::Point), ..Default::default() };
        let text = format!("x;y\n{}", cells.iter().map(|cell| format!("{cell};12345678\n")).collect::<String>());
        let table = open(text, &options).unwrap().chunks(&request(&["#x"])).unwrap().tolerant().next().unwrap().unwrap();
        let expected = cells.iter().map(|cell| cell.parse::<f64>().map_or("_".into(), |number| number.to_string()));
        prop_assert_eq!(show(&table), expected.collect::<Vec<_>>());
    }

    #[test]
    fn what_is_written_reads_back_exactly(
        table in vec((any_number(), AWKWARD_TEXT, 0..1_u64 << 63, any::<bool>()), 0..12),
        name in select(&["t.csv", "t.tsv", "t.parquet"][..]),
        rows_in_call in 1..12_usize,
    ) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        let (mut writer, mut expected) = (Writer::create(Some(&path)).unwrap(), Vec::new());
        for part in std::iter::once(&table[..0]).chain(table.chunks(rows_in_call)) {
            let x = Series::Numbers(part.iter().map(|row| row.0).collect());
            let text = texts(&part.iter().map(|row| &row.1).collect::<Vec<_>>());
            let count = Series::Counts(part.iter().map(|row| row.2).collect());
            let flag = Series::Flags(part.iter().map(|row| row.3).collect());
            writer.write(&[("x", &x), ("=text", &text), ("count", &count), ("flag", &flag)]).unwrap();
            expected.extend((0..part.len()).map(|row| [&x, &text, &count, &flag].map(|s| cell(s, row)).join("|")));
        }
        writer.finish().unwrap();
        let options = ReadOptions { chunk_rows: Some(3), ..ReadOptions::as_written() };
        prop_assert_eq!(rows(Reader::open(&path, &options), &["#x", "+=text", "+count", "+flag"]), Ok(expected));
    }

    #[test]
    fn any_bytes_give_a_table_or_a_message(
        text in prop_oneof![messy_rows(), "[xy01,;\t\"\r\n. é]{0,200}"],
        noise in vec((any::<Index>(), any::<u8>()), 0..3),
        header_row in 0..4_u64,
    ) {
        let mut bytes = text.into_bytes();
        noise.iter().for_each(|(at, byte)| bytes.insert(at.index(bytes.len() + 1), *byte));
        let options = ReadOptions { header_row: header_row.try_into().ok(), chunk_rows: Some(2), ..Default::default() };
        match open(&bytes, &options).and_then(Reader::survey) {
            Ok(table) => prop_assert!(show(&table).len() <= bytes.len()),
            Err(error) => prop_assert!(error.to_string().starts_with("t.csv")),
        }
    }
}

#[test]
fn a_damaged_binary_file_gives_a_table_or_a_message() {
    let (folder, workbook) = crate::workbooks::workbook(1, |_, sheet| {
        sheet.write_row(0, 0, ["x", "y"])?.write_column(1, 0, 0..50).map(drop)
    });
    for original in crate::parquet::fixtures().iter().chain([&workbook]) {
        let path = folder.path().join("damaged").with_extension(original.extension().unwrap());
        let intact = fs::read(original).unwrap();
        proptest!(seeded(400), |(noise in vec((any::<Index>(), any::<u8>()), 1..4), cut in 0..40_usize)| {
            let mut bytes = intact.clone();
            noise.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
            fs::write(&path, &bytes[..if cut == 0 { bytes.len() / 2 } else { bytes.len() }]).unwrap();
            match Reader::open(&path, &ReadOptions::default()).and_then(Reader::survey) {
                Ok(table) => prop_assert!(cut > 0 && table.rows() <= 50),
                Err(error) => prop_assert!(error.to_string().starts_with(path.to_str().unwrap())),
            }
        });
    }
}

#[test]
fn a_small_comma_file_is_read_whatever_its_cells_hold() {
    let cells =
        ["a", "New York", "a;b", "a|b|c", "x; y; z", "Smith, J", "12:30", "1,5", "", "a\tb", "5\" nail", "O'Neil"];
    let row = (select(&["1", "2.5", "-3"][..]), select(cells.to_vec()));
    proptest!(seeded(2000), |(table in vec(row, 1..=5), columns in select(vec![vec![0], vec![1], vec![0, 1], vec![1, 0]]))| {
        let mut writer = csv::Writer::from_writer(Vec::new());
        for row in [("x", "a note")].iter().chain(&table) {
            writer.write_record(columns.iter().map(|&at| [row.0, row.1][at])).unwrap();
        }
        let (text, names) = (writer.into_inner().unwrap(), Vec::from_iter(columns.iter().map(|&at| ["#x", "+a note"][at])));
        let columns = std::collections::BTreeSet::from_iter(columns);
        let shown = |cell: &'static str| if cell.is_empty() { "_" } else { cell };
        let expected = table.iter().map(|row| Vec::from_iter(columns.iter().map(|&at| shown([row.0, row.1][at]))).join("|"));
        prop_assert_eq!(read(text, &names), Ok(expected.collect()));
    });
}
