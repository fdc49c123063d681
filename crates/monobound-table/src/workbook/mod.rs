//! A sheet of an xlsx workbook, spelled as comma-separated text.
//!
//! A sheet has the title rows, blank rows and numbers typed as text that a CSV file has, so it goes through the same
//! reader. Its numbers are spelled so that they read back exactly.

mod calculation;
mod merges;
mod spell;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufReader, Seek};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;

use calamine::{DataRef, Reader, SheetType, SheetVisible, Style, Xlsx, XlsxError};

use self::calculation::Calculation;
use self::merges::Merges;
use self::spell::{is_percent_format, spell_cell};
use crate::ReadOptions;
use crate::error::{Fault, damaged, empty, guarded, list, quote};
use crate::request::fold;
use crate::text::Blocks;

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
    pub fn open(mut file: File, options: &ReadOptions) -> Result<Self, Fault> {
        let (mut workbook, name, calculation) = guarded(FORMAT, || {
            let calculation = Calculation::of(&file).unwrap_or_default();
            file.rewind()?;
            let mut workbook = Xlsx::new(BufReader::new(file))?;
            let name = choose_sheet(&mut workbook, options.sheet.as_deref())?;
            Ok((workbook, name, calculation))
        })?;
        let (sender, blocks) = sync_channel(4);
        let (sheet, percent_points) = (name.clone(), options.percent_points);
        thread::Builder::new().spawn(move || {
            if let Err(fault) =
                guarded(FORMAT, || spell_sheet(&mut workbook, &sheet, percent_points, calculation, &sender))
            {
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

fn spell_sheet(
    workbook: &mut Workbook,
    name: &str,
    percent_points: bool,
    calculation: Calculation,
    sender: &SyncSender<Result<Block, Fault>>,
) -> Result<(), Fault> {
    let ranges = workbook.merge_cells_by_sheet_name(name)?;
    if ranges.iter().any(|range| range.start.1 > range.end.1 || range.end.1 > LAST_CELL.1) {
        return Err(damaged(FORMAT, "its merged cells are out of range"));
    }
    let mut merges = Merges::new(ranges);
    // A cell that shows 70% holds 0.7, so its format matters only when it is to be read as 70.
    let percents = if percent_points { percent_cells(workbook, name)? } else { Vec::new() };

    let mut cells = workbook.worksheet_cells_reader(name)?;
    let rows = f64::from(cells.dimensions().end.0) + 1.0;
    let (mut text, mut row, mut previous) = (Vec::new(), Vec::new(), None);
    let mut end_row = |text: &mut Vec<u8>, number: u32, row: &mut Vec<Vec<u8>>| {
        merges.fill(number, row);
        text.extend(row.join(&b','));
        row.clear();
    };
    while let Some(cell) = cells.next_cell_with_formula_metadata()? {
        if cell.value == DataRef::Empty && cell.formula.is_none() {
            continue;
        }
        let ((number, column), (last_number, _)) = (cell.pos, previous.unwrap_or((0, 0)));
        if previous >= Some(cell.pos) || number > LAST_CELL.0 || column > LAST_CELL.1 {
            return Err(damaged(FORMAT, "its cells are out of order"));
        }
        previous = Some(cell.pos);
        if number > last_number {
            end_row(&mut text, last_number, &mut row);
            text.extend(std::iter::repeat_n(b'\n', (number - last_number) as usize));
        }
        row.resize(column as usize + 1, Vec::new());
        let spelled = &mut row[column as usize];
        match cell.formula.as_ref().and_then(|_| calculation.doubt(&cell.value)) {
            Some(mark) => spelled.extend_from_slice(mark),
            None => spell_cell(spelled, &cell.value, percents.binary_search(&cell.pos).is_ok()),
        }
        if text.len() >= BLOCK_BYTES {
            let fraction_read = (f64::from(number) / rows).min(1.0);
            if sender.send(Ok(Block { text: std::mem::take(&mut text), fraction_read, is_last: false })).is_err() {
                return Ok(());
            }
        }
    }
    end_row(&mut text, previous.map_or(0, |(number, _)| number), &mut row);
    let _ = sender.send(Ok(Block { text, fraction_read: 1.0, is_last: true }));
    Ok(())
}

/// The positions, in order, of the cells that are shown as percentages.
fn percent_cells(workbook: &mut Workbook, name: &str) -> Result<Vec<(u32, u32)>, Fault> {
    let mut cells = workbook.worksheet_cells_reader(name)?;
    let shows_percent = |style: &Style| style.number_format.as_ref().is_some_and(|f| is_percent_format(&f.format_code));
    let is_percent: Vec<_> = cells.styles().iter().map(shows_percent).collect();
    let mut positions = Vec::new();
    while let Some((cell, style)) = cells.next_cell_with_style_id()? {
        positions.extend((is_percent.get(style) == Some(&true)).then_some(cell.get_position()));
    }
    Ok(positions)
}
