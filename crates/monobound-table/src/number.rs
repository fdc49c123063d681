//! Numbers as people write them: `1.234,5`, `$1,200`, `(30)`, `12%`.

use std::sync::Arc;

use calamine::CellErrorType;
use monobound::data::{NO_LABEL, Notation, Series, is_missing};
use monobound::encode::yes_or_no_among_numbers;

use crate::currency::Currency;
use crate::error::quote;
use crate::{Decimal, MAX_CELL_BYTES, ReadOptions};

/// What is known of a file's decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    /// The user named it, or the file's numbers show it.
    Known(Decimal),
    /// Nothing shows it, but the format has a custom: `1.234` has a decimal point. `1,234` stays in doubt.
    Customary,
    /// Nothing shows it: only numbers that have a single reading are accepted.
    Unknown,
}

/// How one file spells its numbers. All but the currency is settled before the first row is read.
#[derive(Clone, Debug)]
pub(crate) struct Style {
    mark: Mark,
    notation: Arc<Notation>,
    /// In a style for one column, the currency of its first amount.
    currency: Option<Currency>,
}

/// Why a cell could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    Text,
    Infinite,
    Ambiguous,
    OtherMark,
    OtherCurrency,
    SheetError,
    TooLong,
}

impl Refusal {
    /// The problem with a cell, for a message.
    pub fn of(self, cell: &str) -> String {
        let problem = match self {
            Self::Text => {
                "is not a number; correct it, name it with --missing or, for a feature, list the words in its `order` or \
                 `special`, or make it categorical"
            }
            Self::Infinite => "is infinite; give a finite number, or leave the cell empty if the value is missing",
            Self::Ambiguous => {
                "could have a decimal mark or a thousands separator; say which mark the file has for decimals with \
                 --decimal point or --decimal comma"
            }
            Self::OtherMark => {
                "does not fit the decimal mark that the file is being read with; correct it, or name the mark with \
                 --decimal point or --decimal comma"
            }
            Self::OtherCurrency => "is in another currency than the amounts above it; convert them all to one",
            Self::SheetError => {
                "is a spreadsheet's error; correct its formula, or name it with --missing if the value is missing"
            }
            Self::TooLong => {
                &format!("is longer than the limit of {} MiB for a cell; shorten it", MAX_CELL_BYTES >> 20)
            }
        };
        format!("{} {problem}", quote(cell.trim()))
    }
}

impl Style {
    /// The user's mark, or else the detected one.
    pub fn new(options: &ReadOptions, detect: impl FnOnce() -> Mark) -> Self {
        let mark = options.decimal.map_or_else(detect, Mark::Known);
        Self { mark, notation: options.notation().into(), currency: None }
    }

    /// Takes on the currency that a copy of this style has met, unless it has one. Tells whether it did.
    pub fn adopt_currency(&mut self, copy: &Self) -> bool {
        let is_new = self.currency.is_none() && copy.currency.is_some();
        self.currency = self.currency.or(copy.currency);
        is_new
    }

    /// The numbers that the user named as missing.
    pub fn missing_numbers(&self) -> impl Iterator<Item = f64> {
        self.notation.missing_numbers()
    }

    /// Makes missing the values that the user named so.
    pub fn blank_named(&self, series: &mut Series) {
        match series {
            Series::Numbers(numbers) => {
                for named in self.notation.missing_numbers() {
                    numbers.iter_mut().filter(|number| **number == named).for_each(|number| *number = f64::NAN);
                }
            }
            Series::Text { codes, labels } if !self.notation.missing.is_empty() => {
                let is_named: Vec<_> = labels.iter().map(|label| self.notation.names_missing(label)).collect();
                let named = codes.iter_mut().filter(|code| is_named.get(**code as usize) == Some(&true));
                named.for_each(|code| *code = NO_LABEL);
            }
            _ => {}
        }
    }

    /// The byte that is the decimal mark, if it is settled.
    pub fn mark(&self) -> Option<u8> {
        match self.mark {
            Mark::Known(Decimal::Point) | Mark::Customary => Some(b'.'),
            Mark::Known(Decimal::Comma) => Some(b','),
            Mark::Unknown => None,
        }
    }

    /// Reads a plainly written number, as nearly all are. Anything else is left to [`Self::number`].
    #[inline]
    pub fn plain(&self, cell: &[u8]) -> Option<f64> {
        let parse = |text: &[u8]| fast_float2::parse(text).ok().filter(|number: &f64| number.is_finite());
        match (cell, self.mark) {
            ([] | b"NA", _) => Some(f64::NAN),
            (_, Mark::Known(Decimal::Point) | Mark::Customary) => parse(cell),
            _ if cell.contains(&b'.') => None,
            (_, Mark::Known(Decimal::Comma)) => {
                let mut text = [0; 32];
                text.iter_mut().zip(cell).for_each(|(slot, &byte)| *slot = if byte == b',' { b'.' } else { byte });
                parse(text.get(..cell.len())?)
            }
            (_, Mark::Unknown) => parse(cell),
        }
    }

    /// A cell's number, or NaN for a missing one.
    pub fn number(&self, cell: &str) -> Result<f64, Refusal> {
        self.amount(cell).map(|(number, _)| number)
    }

    /// The same for the next cell of a column, whose first amount settles its currency.
    pub fn next_number(&mut self, cell: &str) -> Result<f64, Refusal> {
        let (number, currency) = self.amount(cell)?;
        if currency.is_some_and(|own| !own.agrees_with(*self.currency.get_or_insert(own))) {
            return Err(Refusal::OtherCurrency);
        }
        Ok(number)
    }

    fn amount(&self, cell: &str) -> Result<(f64, Option<Currency>), Refusal> {
        if let Some(number) = self.plain(cell.trim().as_bytes()) {
            return Ok((number, None));
        }
        if is_missing(cell) || is_missing_number(cell) || self.notation.names_missing(cell) {
            return Ok((f64::NAN, None));
        }
        if let Some(flag) = yes_or_no_among_numbers(cell) {
            return Ok((f64::from(flag), None));
        }
        let written = Written::new(cell);
        if ["inf", "infinity", "∞"].iter().any(|word| written.digits.eq_ignore_ascii_case(word)) {
            return Err(Refusal::Infinite);
        }
        // An accounting format shows zero as `$ -`.
        if written.currency.is_some() && written.digits.is_empty() && cell.contains(['-', '−', '–']) {
            return Ok((0.0, written.currency));
        }
        let places = if written.percent && !self.notation.percent_points { -2 } else { 0 };
        let number = shift_point(&self.reading(&written)?, places).ok_or(Refusal::Text)?;
        if number.is_finite() { Ok((number, written.currency)) } else { Err(Refusal::Infinite) }
    }

    /// A label as a clean file would have it: `1,5` becomes `1.5` where the comma is the decimal mark. Bands such as
    /// `10%` or `$5` are names, and stay as they are.
    pub fn label(&self, cell: &str) -> Result<String, Refusal> {
        if is_missing(cell) || self.notation.names_missing(cell) {
            return Ok(cell.to_owned());
        }
        if cell.starts_with('#') && cell.trim().parse::<CellErrorType>().is_ok() {
            return Err(Refusal::SheetError);
        }
        if !cell.contains([',', '.']) || cell.contains(['(', '+']) {
            return Ok(cell.to_owned());
        }
        let written = Written::new(cell);
        match self.reading(&written) {
            _ if written.percent || written.currency.is_some() => Ok(cell.to_owned()),
            Ok(text) if text != cell.trim() => Ok(text),
            Err(Refusal::Ambiguous) => Err(Refusal::Ambiguous),
            _ => Ok(cell.to_owned()),
        }
    }

    /// A number in its plain spelling. Any other cell is left as it is, since it may be a code.
    pub fn number_or_word(&mut self, cell: &str) -> Result<String, Refusal> {
        match self.next_number(cell) {
            Ok(number) if !number.is_nan() && yes_or_no_among_numbers(cell).is_none() => Ok(number.to_string()),
            Ok(_) | Err(Refusal::Text) => Ok(cell.to_owned()),
            Err(refusal) => Err(refusal),
        }
    }

    /// A number that has a decimal point, spelled so that this style cannot mistake it.
    pub fn respell(&self, number: &str) -> String {
        match (self.mark, self.number(number)) {
            (Mark::Known(Decimal::Comma), _) => number.replace('.', ","),
            (_, Err(Refusal::Ambiguous)) => {
                number.strip_suffix('%').map_or_else(|| format!("{number}0"), |digits| format!("{digits}0%"))
            }
            _ => number.to_owned(),
        }
    }

    /// The one reading that this style allows, in Rust's spelling.
    fn reading(&self, written: &Written) -> Result<String, Refusal> {
        let (point, comma) = (written.with(Decimal::Point), written.with(Decimal::Comma));
        match (self.mark, point, comma) {
            (_, None, None) => Err(Refusal::Text),
            (Mark::Known(Decimal::Point), point, _) => point.ok_or(Refusal::OtherMark),
            (Mark::Known(Decimal::Comma), _, comma) => comma.ok_or(Refusal::OtherMark),
            (Mark::Customary, None, _) => Err(Refusal::OtherMark),
            (Mark::Customary, Some(point), _) if point.contains('.') && written.currency.is_none() => Ok(point),
            (_, Some(point), Some(comma)) if point != comma && !written.has_english_thousands() => {
                Err(Refusal::Ambiguous)
            }
            (_, Some(text), _) | (_, _, Some(text)) => Ok(text),
        }
    }
}

/// A number times a power of ten. Moving the point gives the same bits as the result written out, and multiplying
/// would not.
pub(crate) fn shift_point(number: &str, places: i64) -> Option<f64> {
    if places == 0 {
        return number.parse().ok();
    }
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    format!("{mantissa}e{}", exponent.parse::<i64>().ok()?.saturating_add(places)).parse().ok()
}

/// Spellings of a missing number that could be real labels: Python's `None`, and SAS's and Stata's `.a` to `.z`.
fn is_missing_number(cell: &str) -> bool {
    matches!(cell.trim().as_bytes(), b"None" | [b'.', b'a'..=b'z' | b'A'..=b'Z' | b'_'])
}

/// The decimal mark that a cell gives away, if any, and whether the cell has that mark in it.
pub(crate) fn evidence(cell: &str) -> Option<(Decimal, bool)> {
    if !cell.contains([',', '.']) {
        return None;
    }
    let written = Written::new(cell);
    match (written.with(Decimal::Point), written.with(Decimal::Comma)) {
        (Some(text), None) => Some((Decimal::Point, text.contains('.'))),
        (None, Some(text)) => Some((Decimal::Comma, text.contains('.'))),
        _ => None,
    }
}

/// A cell, taken apart into its digits and what surrounds them.
struct Written {
    digits: String,
    negative: bool,
    percent: bool,
    currency: Option<Currency>,
}

impl Written {
    fn new(cell: &str) -> Self {
        let cell: String = cell.chars().map(ascii_form).collect();
        let mut rest = cell.trim();
        let (mut sign, mut currency, mut percent) = (None, None, false);
        // Each decoration may come once, in any order: -$5, $-5, ($5), $(5), 5- €.
        while !(rest.starts_with(|c: char| c.is_ascii_digit()) && rest.ends_with(|c: char| c.is_ascii_digit())) {
            let without = |affix: &str| rest.strip_prefix(affix).or_else(|| rest.strip_suffix(affix));
            let negated = without("-").or_else(|| rest.strip_prefix('(')?.strip_suffix(')'));
            let has_unit = percent || currency.is_some();
            if let (None, Some(inner)) = (sign, negated) {
                (sign, rest) = (Some('-'), inner);
            } else if let (None, Some(inner)) = (sign, rest.strip_prefix('+')) {
                (sign, rest) = (Some('+'), inner);
            } else if let (false, Some(inner)) = (has_unit, without("%")) {
                (percent, rest) = (true, inner);
            } else if let (false, Some((symbol, inner))) = (has_unit, Currency::strip(rest)) {
                (currency, rest) = (Some(symbol), inner);
            } else {
                break;
            }
            rest = rest.trim();
        }
        Self { digits: rest.to_owned(), negative: sign == Some('-'), percent, currency }
    }

    /// Whether this is like `$1,234`, which nobody means as a dollar and a bit.
    fn has_english_thousands(&self) -> bool {
        self.currency.is_some_and(|currency| matches!(currency.sign, "$" | "£")) && self.digits.contains(',')
    }

    /// The number in Rust's spelling, if it is well formed with this decimal mark.
    fn with(&self, decimal: Decimal) -> Option<String> {
        let (mark, other) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
        let (mantissa, exponent) = self.digits.split_at(self.digits.find(['e', 'E']).unwrap_or(self.digits.len()));
        let (whole, fraction) = mantissa.split_once(mark).unwrap_or((mantissa, ""));
        let well_formed = whole.len() + fraction.len() > 0
            && all_digits(fraction)
            && (exponent.is_empty() || exponent[1..].parse::<i64>().is_ok())
            && (all_digits(whole) || exponent.is_empty() && [other, ' ', '\''].iter().any(|&s| is_grouped(whole, s)));
        well_formed.then(|| {
            let mut text = String::from(if self.negative { "-" } else { "" });
            text.extend(whole.chars().filter(char::is_ascii_digit));
            text.extend([if mantissa.contains(mark) { "." } else { "" }, fraction, exponent]);
            text
        })
    }
}

fn ascii_form(character: char) -> char {
    match character {
        '\u{a0}' | '\u{2009}' | '\u{202f}' => ' ',
        '−' | '–' => '-',
        '’' => '\'',
        '！'..='～' => char::from((u32::from(character) - 0xfee0) as u8),
        other => other,
    }
}

fn all_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether digits stand in threes, as in `1,234,567`, or in the Indian way, as in `12,34,567`.
fn is_grouped(whole: &str, separator: char) -> bool {
    let groups: Vec<_> = whole.split(separator).collect();
    let [first, middle @ .., last] = &groups[..] else { return false };
    let in_groups_of = |size| (1..=size).contains(&first.len()) && middle.iter().all(|group| group.len() == size);
    groups.iter().all(|group| all_digits(group))
        && !first.starts_with('0')
        && last.len() == 3
        && (in_groups_of(3) || separator == ',' && in_groups_of(2))
}
