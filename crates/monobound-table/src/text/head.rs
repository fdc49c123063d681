//! What the start of a file settles: the delimiter, the header and the decimal mark.
//!
//! The head has a fixed length, so none of these depends on how the rest is cut into chunks.

use arrow_schema::{DataType, Field};

use super::buffer::{Blocks, Buffer};
use super::layout::Layout;
use super::records::{Dialect, Records, Row};
use super::rows::TextRows;
use crate::error::{Fault, empty};
use crate::number::{Mark, Style, evidence};
use crate::reader::{Plan, Rows, Source};
use crate::request::{Header, Needs, Role, Wanted};
use crate::{Decimal, MAX_COLUMNS, ReadOptions};

const HEAD_BYTES: usize = 1 << 18;
const SNIFFED_BYTES: usize = 1 << 15;
/// The header is sought among this many rows that are not blank.
const HEADER_CANDIDATES: usize = 100;
const DELIMITERS: &[u8] = b",;\t|";

/// Delimited text whose header has been found.
pub(crate) struct TextFile {
    buffer: Buffer,
    dialect: Dialect,
    /// The delimiter that the user or the extension names, whatever was detected.
    named_delimiter: u8,
    options: ReadOptions,
    head_bytes: usize,
    /// The header's position among the rows of the head.
    header: usize,
    names: Vec<String>,
}

impl TextFile {
    pub fn delimited(text: impl Blocks + 'static, usual_delimiter: u8, options: &ReadOptions) -> Result<Self, Fault> {
        let mut buffer = Buffer::new(text);
        skip_to_header(&mut buffer, Dialect { delimiter: usual_delimiter, quotes: false, sheet: false }, options)?;
        buffer.fill(SNIFFED_BYTES)?;
        let sample = &buffer.text.as_bytes()[..buffer.text.len().min(SNIFFED_BYTES)];
        if sample.iter().take_while(|&&byte| byte != b'\n').any(|&byte| byte == 0) {
            return Err(Fault::new(
                "is not plain text; give a Parquet or xlsx file its own extension, unpack a compressed one, or pass \
                 --encoding utf-16le for UTF-16 without a byte-order mark",
            ));
        }
        let delimiter = options.delimiter.or_else(|| sniff(sample)).unwrap_or(usual_delimiter);
        if !delimiter.is_ascii() || b"\"\r\n".contains(&delimiter) {
            return Err(Fault::new("--delimiter must be an ASCII character other than a quote or a line end"));
        }
        let mut dialect = Dialect { delimiter, quotes: !options.no_quotes, sheet: false };
        // R writes its header as `"x" "y"`, which no other delimiter can split.
        let first_line = buffer.text.lines().next().unwrap_or_default();
        if options.delimiter.is_none()
            && first_line.contains("\" \"")
            && Records::split(first_line, dialect).rows.is_empty()
        {
            dialect.delimiter = b' ';
        }
        let file = Self::new(buffer, dialect, options)?;
        Ok(Self { named_delimiter: options.delimiter.unwrap_or(usual_delimiter), ..file })
    }

    /// A sheet, spelled as comma-separated text with one row for each of its own.
    pub fn sheet(text: impl Blocks + 'static, options: &ReadOptions) -> Result<Self, Fault> {
        let (mut buffer, dialect) = (Buffer::new(text), Dialect { delimiter: b',', quotes: true, sheet: true });
        skip_to_header(&mut buffer, dialect, options)?;
        Self::new(buffer, dialect, options)
    }

    fn new(mut buffer: Buffer, dialect: Dialect, options: &ReadOptions) -> Result<Self, Fault> {
        let head_bytes = buffer.cut(0, HEAD_BYTES, dialect)?;
        let head = Records::split(&buffer.text[..head_bytes], dialect);
        let header = if options.header_row.is_some() { head.rows.first().map(|_| 0) } else { likely_header(&head) };
        let Some(header) = header else {
            let nothing =
                options.header_row.map_or(empty(), |line| Fault::new(format!("ends before --header-row {line}")));
            return Err(head.fault.map_or(nothing, |(fault, _)| fault.below(buffer.lines)));
        };
        let names = names(&head, head.rows[header]).map_err(|fault| fault.below(buffer.lines))?;
        Ok(Self {
            buffer,
            dialect,
            named_delimiter: dialect.delimiter,
            options: options.clone(),
            head_bytes,
            header,
            names,
        })
    }

    fn head(&self, dialect: Dialect) -> Records<'_> {
        Records::split(&self.buffer.text[..self.head_bytes], dialect)
    }

    /// A delimiter that was wrongly guessed, or that is never guessed, is put right by the names that are needed: this is
    /// the dialect in which the first row to have them all has them.
    fn dialect_with(&self, needs: &Needs) -> Option<(Dialect, usize)> {
        let others = DELIMITERS.iter().chain(b" ").map(|&delimiter| Dialect { delimiter, ..self.dialect });
        let header = |dialect: Dialect| {
            let head = self.head(dialect);
            let most = if self.options.header_row.is_some() { 1 } else { HEADER_CANDIDATES };
            let (index, _) =
                candidates(&head).take(most).find(|&(index, _)| found(&head, index, needs) == needs.len())?;
            // The rows below it have to agree, or any sentence that mentions the names would do.
            let width = head.rows[index].width;
            let mut below =
                head.rows[index + 1..].iter().filter(|&&row| !head.is_bare(row)).take(HEADER_CANDIDATES).peekable();
            let agrees = below.peek().is_some() && below.all(|row| (width..=width + 1).contains(&row.width));
            agrees.then_some((dialect, index))
        };
        others.filter_map(header).min_by_key(|&(_, index)| index)
    }

    /// The row that has the most needed names. Notes and group names above a table can pass for a header until then.
    fn best_header(&self, head: &Records, needs: &Needs) -> usize {
        let found = |index| found(head, index, needs);
        let likely = found(self.header);
        if likely == needs.len() || self.options.header_row.is_some() {
            return self.header;
        }
        // A stray match in the data must not turn an error about a name into rows skipped: a rival has every name,
        // or the likely header has none.
        let rivals = candidates(head).map(|(index, _)| (found(index), index));
        let rivals = rivals.filter(|&(count, _)| count == needs.len() || likely == 0 && count > 0);
        rivals.min_by_key(|&(count, _)| std::cmp::Reverse(count)).map_or(self.header, |(_, index)| index)
    }
}

impl Source for TextFile {
    fn names(&self) -> &[String] {
        &self.names
    }

    fn settle(&mut self, needs: &Needs) -> Result<(), Fault> {
        let head = self.head(self.dialect);
        let header = self.best_header(&head, needs);
        let (mut names, rows) =
            (names(&head, head.rows[header]).map_err(|f| f.below(self.buffer.lines))?, head.rows.len());
        if has_row_names(&head, header) {
            names.insert(0, String::new());
        }
        let is_guessed = self.options.delimiter.is_none() && !self.dialect.sheet;
        let is_lost = is_guessed && found(&head, header, needs) < needs.len();
        (self.header, self.names) = (header, names);
        if let Some((dialect, header)) = is_lost.then(|| self.dialect_with(needs)).flatten() {
            (self.dialect, self.named_delimiter, self.header) = (dialect, dialect.delimiter, header);
            return self.settle(needs);
        }
        // What is not in the header separates no cells: it is part of their text.
        let named = Dialect { delimiter: self.named_delimiter, ..self.dialect };
        if self.names.len() == 1 && self.dialect.delimiter != named.delimiter && self.head(named).rows.len() == rows {
            self.dialect = named;
            return self.settle(needs);
        }
        Ok(())
    }

    fn select(mut self: Box<Self>, needs: &Needs) -> Result<(Plan, Box<dyn Rows>), Fault> {
        self.settle(needs)?;
        let (dialect, above) = (self.dialect, self.buffer.lines);
        let head = Records::split(&self.buffer.text[..self.head_bytes], dialect);
        let (header, body) = (head.rows[self.header], &head.rows[self.header + 1..]);
        let names = std::mem::take(&mut self.names);
        let wanted = match Header::new(&names).resolve(needs) {
            Ok(wanted) => wanted,
            // Broken quoting may have hidden the real header.
            Err(_) if body.is_empty() && head.fault.is_some() => {
                return Err(head.fault.expect("checked").0.below(above));
            }
            Err(fault) => return Err(fault.on_line(above + u64::from(header.line))),
        };
        let style = Style::new(&self.options, || decimal_mark(&head, body, &wanted, dialect));
        let plan = Plan::new(wanted, style, false, |_| Field::new("", DataType::Utf8, true));
        let styles = vec![plan.style.clone(); plan.columns.len()];

        // Some programs end each row with a delimiter, but not the header, or the other way round.
        let first = body.iter().find(|&&row| !head.is_bare(row));
        let fits = |row: &&Row| head.extent(**row) <= names.len() && row.width as usize >= head.extent(header);
        let width = first.filter(fits).unwrap_or(&header).width;

        let row_bytes = self.head_bytes.div_ceil(head.rows.len());
        let (start, lines) = (head.offset(header), u64::from(header.line) - 1);
        let end = self.buffer.cut(start, 0, dialect)?;
        let lines = lines + Records::split(&self.buffer.text[start..end], dialect).lines;
        self.buffer.consume(end, lines);
        let layout = Layout { dialect, names, width, empty_rows: self.options.empty_rows, styles };
        let rows = TextRows::new(self.buffer, layout, row_bytes.saturating_mul(self.options.chunk_rows()));
        Ok((plan, Box::new(rows)))
    }
}

fn skip_to_header(buffer: &mut Buffer, dialect: Dialect, options: &ReadOptions) -> Result<(), Fault> {
    let mut left = options.header_row.map_or(0, |line| line.get() - 1);
    while left > 0 && !buffer.is_done() {
        let (mut end, mut lines) = (0, 0);
        while lines < left && end < HEAD_BYTES && (lines == 0 || end < buffer.text.len()) {
            (end, lines) = (buffer.cut(end, 0, dialect)?, lines + 1);
        }
        buffer.consume(end, lines);
        left -= lines;
    }
    Ok(())
}

/// The delimiter, if it is one of the usual four.
fn sniff(sample: &[u8]) -> Option<u8> {
    // The sniffer would also split at spaces, slashes and the like, so it is not shown them.
    let shown = |&byte: &u8| if byte.is_ascii() && !b" ^~#&/'".contains(&byte) { byte } else { b'x' };
    let sample: Vec<u8> = sample.iter().map(shown).collect();
    let delimiter = csv_nose::Sniffer::new().sniff_bytes(&sample).ok()?.dialect.delimiter;
    (DELIMITERS.contains(&delimiter) && sample.contains(&delimiter)).then_some(delimiter)
}

/// The first rows that are not blank, each with its extent.
fn candidates<'a>(head: &'a Records) -> impl Iterator<Item = (usize, usize)> + 'a {
    let extents = head.rows.iter().map(|&row| head.extent(row)).enumerate();
    extents.filter(|&(_, extent)| extent > 0).take(HEADER_CANDIDATES)
}

/// The first row that reaches as far to the right as most rows do. Titles and notes stop short.
fn likely_header(head: &Records) -> Option<usize> {
    let mut extents: Vec<_> = candidates(head).map(|(_, extent)| extent).collect();
    extents.sort_unstable();
    let usual = *extents.get(extents.len() / 2)?;
    let (first, extent) = candidates(head).find(|&(_, extent)| extent >= usual)?;
    // A header stops short too when its last name is empty or the rows have names, and the row found is then the first of the data.
    let numbers = (0..extent).filter(|&position| head.cell(head.rows[first], position).parse::<f64>().is_ok()).count();
    let above = candidates(head).take_while(|&(index, _)| index < first).last();
    let is_header =
        |&(index, short): &(usize, usize)| short + 1 == extent && (2 * numbers > extent || has_row_names(head, index));
    Some(above.filter(is_header).map_or(first, |(index, _)| index))
}

fn names(head: &Records, row: Row) -> Result<Vec<String>, Fault> {
    if row.width as usize > MAX_COLUMNS {
        let problem = format!("has {} columns, and the limit is {MAX_COLUMNS}; remove some", row.width);
        return Err(Fault::new(problem).on_line(row.line.into()));
    }
    Ok((0..row.width as usize).map(|position| head.cell(row, position).trim().to_owned()).collect())
}

/// How many of the needed names a row has.
fn found(head: &Records, index: usize, needs: &Needs) -> usize {
    let names = names(head, head.rows[index]).unwrap_or_default();
    let header = Header::new(&names);
    needs.iter().filter(|(name, _)| !name.is_empty() && !header.matches(name).is_empty()).count()
}

/// Whether each row starts with a name of its own that the header has no cell for, as R's `write.table` has it.
///
/// Such names differ from each other and are quoted, or count upward. Between commas only the quotes tell them from rows
/// that an unquoted decimal comma has made one cell too long.
fn has_row_names(head: &Records, header: usize) -> bool {
    let (width, dialect) = (head.rows[header].width, head.dialect);
    let body = || head.rows[header + 1..].iter().copied().filter(|&row| !head.is_bare(row));
    if dialect.sheet || body().any(|row| row.width != width + 1) || body().all(|row| head.extent(row) <= width as usize)
    {
        return false;
    }
    let is_quoted = |row: Row| head.raw(row, 0).starts_with(b"\"");
    let mut seen = foldhash::HashSet::default();
    let are_names = is_quoted(head.rows[header]) && body().all(|row| is_quoted(row) && seen.insert(head.raw(row, 0)));
    let numbers: Option<Vec<u64>> = body().map(|row| head.cell(row, 0).parse().ok()).collect();
    are_names || dialect.delimiter != b',' && numbers.is_some_and(|numbers| numbers.is_sorted_by(|a, b| a < b))
}

/// The mark that most of the wanted numbers show or, if they show none, the one that all other columns agree on.
fn decimal_mark(head: &Records, body: &[Row], wanted: &[Wanted], dialect: Dialect) -> Mark {
    let roles = wanted.iter().filter(|column| matches!(column.role, Role::Number | Role::Mixed | Role::Survey));
    let roles: foldhash::HashMap<_, _> = roles.map(|column| (column.position, column.role)).collect();
    let (mut numeric, mut others) = ([0; 2], [0; 2]);
    for &row in body {
        // A sheet's real numbers say nothing of how its text cells spell theirs.
        for position in (0..row.width as usize).filter(|&position| !head.is_typed(row, position)) {
            // Outside a column of numbers, 10.100.200.250 is no evidence of thousands separators.
            match (evidence(&head.cell(row, position)), roles.get(&position)) {
                (Some((mark, _)), Some(Role::Number | Role::Mixed)) | (Some((mark, true)), Some(_)) => {
                    numeric[mark as usize] += 1
                }
                (Some((mark, true)), None) => others[mark as usize] += 1,
                _ => {}
            }
        }
    }
    // Commas between cells go with decimal points, so it takes the wanted numbers themselves to show otherwise.
    let is_standard = dialect.delimiter == b',' && !dialect.sheet;
    match (numeric, others) {
        // Where columns differ in their mark, one column's cannot vouch for another's 1.234.
        ([(1..), 0], [_, (1..)]) | ([0, (1..)], [(1..), _]) if !is_standard => Mark::Unknown,
        ([points, commas], _) if commas > points => Mark::Known(Decimal::Comma),
        ([(1..), _], _) | (_, [(1..), 0]) => Mark::Known(Decimal::Point),
        (_, [0, 0]) if is_standard => Mark::Customary,
        (_, [0, (1..)]) if !is_standard => Mark::Known(Decimal::Comma),
        _ => Mark::Unknown,
    }
}
