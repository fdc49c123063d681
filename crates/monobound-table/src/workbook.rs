//! A sheet of an xlsx workbook, spelled as comma-separated text.
//!
//! A sheet has the title rows, blank rows and numbers typed as text that a CSV file has, so it goes through the same
//! reader. Its numbers are spelled so that they read back exactly.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::BufReader;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx, XlsxError};

use crate::ReadOptions;
use crate::error::{Fault, damaged, empty, guarded, list, quote};
use crate::request::fold;
use crate::text::{Blocks, UNCALCULATED, push_number, push_quoted};

const FORMAT: &str = "an xlsx workbook";
const BLOCK_BYTES: usize = 1 << 18;
/// The last row and column that the format allows, from 0.
const LAST_CELL: (u32, u32) = (1_048_575, 16_383);

type Workbook = Xlsx<BufReader<File>>;

struct Block {
    text: Vec<u8>,
    fraction_read: f64,
    is_last: bool,
}

/// The text of one sheet. It comes from a thread, since the cells' reader borrows its workbook.
pub(crate) struct Sheet {
    pub name: String,
    blocks: Receiver<Result<Block, Fault>>,
    fraction_read: f64,
}

impl Sheet {
    pub fn open(file: File, options: &ReadOptions) -> Result<Self, Fault> {
        let (mut workbook, name) = guarded(FORMAT, || {
            let mut workbook = Xlsx::new(BufReader::new(file))?;
            let name = choose_sheet(&mut workbook, options.sheet.as_deref())?;
            Ok((workbook, name))
        })?;
        let (sender, blocks) = sync_channel(4);
        let sheet = name.clone();
        thread::Builder::new().spawn(move || {
            if let Err(fault) = guarded(FORMAT, || spell_sheet(&mut workbook, &sheet, &sender)) {
                // If nobody is reading any more, nobody needs to know.
                let _ = sender.send(Err(fault));
            }
        })?;
        Ok(Self { name, blocks, fraction_read: 0.0 })
    }
}

impl Blocks for Sheet {
    fn append_to(&mut self, text: &mut String) -> Result<bool, Fault> {
        let block = self.blocks.recv().map_err(|error| damaged(FORMAT, error))??;
        text.push_str(&String::from_utf8_lossy(&block.text));
        self.fraction_read = block.fraction_read;
        Ok(!block.is_last)
    }

    fn fraction_read(&self) -> Option<f64> {
        Some(self.fraction_read)
    }
}

impl From<XlsxError> for Fault {
    fn from(error: XlsxError) -> Self {
        match error {
            XlsxError::Password => Fault::new("is locked with a password; save a copy without one"),
            other => damaged(FORMAT, other),
        }
    }
}

/// The sheet that the user names, or else the only visible one with a table. One column beside a table is notes.
fn choose_sheet(workbook: &mut Workbook, choice: Option<&str>) -> Result<String, Fault> {
    let sheets: Vec<_> = workbook.sheets_metadata().iter().filter(|s| s.typ == SheetType::WorkSheet).cloned().collect();
    let names: Vec<_> = sheets.iter().map(|sheet| sheet.name.clone()).collect();
    if let Some(choice) = choice {
        let by_name =
            names.iter().find(|name| *name == choice).or_else(|| names.iter().find(|n| fold(n) == fold(choice)));
        let sheet = by_name.or_else(|| names.get(choice.parse::<usize>().ok()?.checked_sub(1)?));
        let absent = || Fault::new(format!("has no sheet {}; give --sheet one of {}", quote(choice), list(&names)));
        return sheet.cloned().ok_or_else(absent);
    }
    let (mut tables, mut lists) = (Vec::new(), Vec::new());
    for sheet in sheets.into_iter().filter(|sheet| sheet.visible == SheetVisible::Visible) {
        let (mut cells, mut columns) = (workbook.worksheet_cells_reader(&sheet.name)?, BTreeSet::new());
        while columns.len() < 2
            && let Some(cell) = cells.next_cell()?
        {
            columns.extend((*cell.get_value() != DataRef::Empty).then_some(cell.get_position().1));
        }
        match columns.len() {
            0 => {}
            1 => lists.push(sheet.name),
            _ => tables.push(sheet.name),
        }
    }
    match &(if tables.is_empty() { lists } else { tables })[..] {
        [] => Err(empty()),
        [only] => Ok(only.clone()),
        several => Err(Fault::new(format!("has tables on the sheets {}; choose one with --sheet", list(several)))),
    }
}

fn spell_sheet(workbook: &mut Workbook, name: &str, sender: &SyncSender<Result<Block, Fault>>) -> Result<(), Fault> {
    let mut cells = workbook.worksheet_cells_reader(name)?;
    let rows = f64::from(cells.dimensions().end.0) + 1.0;
    let (mut text, mut previous) = (Vec::new(), None);
    while let Some(cell) = cells.next_cell_with_formula_metadata()? {
        if cell.value == DataRef::Empty && cell.formula.is_none() {
            continue;
        }
        let ((row, column), (last_row, last_column)) = (cell.pos, previous.unwrap_or((0, 0)));
        if previous >= Some(cell.pos) || row > LAST_CELL.0 || column > LAST_CELL.1 {
            return Err(damaged(FORMAT, "its cells are out of order"));
        }
        previous = Some(cell.pos);
        let skipped_columns = if row == last_row { column - last_column } else { column };
        text.extend(std::iter::repeat_n(b'\n', (row - last_row) as usize));
        text.extend(std::iter::repeat_n(b',', skipped_columns as usize));
        spell_cell(&mut text, &cell.value);
        if text.len() >= BLOCK_BYTES {
            let fraction_read = (f64::from(row) / rows).min(1.0);
            if sender.send(Ok(Block { text: std::mem::take(&mut text), fraction_read, is_last: false })).is_err() {
                return Ok(());
            }
        }
    }
    let _ = sender.send(Ok(Block { text, fraction_read: 1.0, is_last: true }));
    Ok(())
}

/// Numbers are bare and all else is quoted, which is how the reader tells them apart.
fn spell_cell(text: &mut Vec<u8>, value: &DataRef) {
    match value {
        DataRef::Float(number) => push_number(text, *number),
        DataRef::Int(integer) => text.extend(integer.to_string().bytes()),
        DataRef::Bool(flag) => push_quoted(text, &flag.to_string()),
        DataRef::SharedString(string) => push_quoted(text, string),
        DataRef::String(string) | DataRef::DateTimeIso(string) | DataRef::DurationIso(string) => {
            push_quoted(text, string)
        }
        DataRef::DateTime(time) => push_quoted(text, &spell_time(time)),
        DataRef::Error(error) => push_quoted(text, &error.to_string()),
        DataRef::Empty => text.extend_from_slice(UNCALCULATED),
    }
}

/// A date, a time or both in ISO 8601, or a duration in hours, minutes and seconds.
fn spell_time(time: &ExcelDateTime) -> String {
    let days = time.as_f64();
    if time.is_duration() || days < 1.0 {
        let (sign, seconds) = (if days < 0.0 { "-" } else { "" }, (days.abs() * 86_400.0).round() as u64);
        return format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    match (hour, minute, second, milli) {
        (0, 0, 0, 0) => date,
        (.., 0) => format!("{date} {hour:02}:{minute:02}:{second:02}"),
        _ => format!("{date} {hour:02}:{minute:02}:{second:02}.{milli:03}"),
    }
}
