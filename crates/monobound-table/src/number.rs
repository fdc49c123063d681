//! Numbers as people write them: `1.234,5`, `$1,200`, `(30)`, `12%`.

use monobound::data::is_missing;

use crate::error::{Fault, quote};
use crate::{Decimal, ReadOptions};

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

/// How one file spells its numbers. It is settled before the first row is read, and never changes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Style {
    mark: Mark,
    percent_points: bool,
}

/// Why a cell gave no number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    Text,
    Infinite,
    Ambiguous,
    OtherMark,
}

impl Refusal {
    pub fn of(self, cell: &str) -> Fault {
        let problem = match self {
            Self::Text => "is not a number; correct it, or leave the cell empty if the value is missing",
            Self::Infinite => "is infinite; give a finite number, or leave the cell empty if the value is missing",
            Self::Ambiguous => {
                "could have a decimal mark or a thousands separator; say which mark the file has for decimals with \
                 --decimal point or --decimal comma"
            }
            Self::OtherMark => {
                "does not fit the decimal mark that the file is being read with; correct it, or name the mark with \
                 --decimal point or --decimal comma"
            }
        };
        Fault::new(format!("{} {problem}", quote(cell.trim())))
    }
}

impl Style {
    /// The user's mark, or else the detected one.
    pub fn new(options: &ReadOptions, detect: impl FnOnce() -> Mark) -> Self {
        Self { mark: options.decimal.map_or_else(detect, Mark::Known), percent_points: options.percent_points }
    }

    /// Reads a plainly written number, as nearly all are. Anything else is left to [`Self::number`].
    #[inline]
    pub fn plain(self, cell: &[u8]) -> Option<f64> {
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
    pub fn number(self, cell: &str) -> Result<f64, Refusal> {
        if let Some(number) = self.plain(cell.trim().as_bytes()) {
            return Ok(number);
        }
        if is_missing(cell) {
            return Ok(f64::NAN);
        }
        if let Some(flag) = flag(cell) {
            return Ok(f64::from(flag));
        }
        let written = Written::new(cell);
        if ["inf", "infinity", "∞"].iter().any(|word| written.digits.eq_ignore_ascii_case(word)) {
            return Err(Refusal::Infinite);
        }
        let mut text = self.reading(&written)?;
        if written.percent && !self.percent_points {
            // Shifting the exponent gives the same bits as the fraction written out. Dividing by 100 would not.
            let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((&text, "0"));
            text = format!("{mantissa}e{}", exponent.parse::<i64>().map_err(|_| Refusal::Text)?.saturating_sub(2));
        }
        let number: f64 = text.parse().map_err(|_| Refusal::Text)?;
        if number.is_finite() { Ok(number) } else { Err(Refusal::Infinite) }
    }

    /// A label as a clean file would have it: `1,5` becomes `1.5` where the comma is the decimal mark. Bands such as
    /// `10%` or `$5` are names, and stay as they are.
    pub fn label(self, cell: &str) -> Result<String, Refusal> {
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

    /// A number that has a decimal point, spelled so that this style cannot mistake it.
    pub fn respell(self, number: &str) -> String {
        match (self.mark, self.number(number)) {
            (Mark::Known(Decimal::Comma), _) => number.replace('.', ","),
            (_, Err(Refusal::Ambiguous)) => format!("{number}0"),
            _ => number.to_owned(),
        }
    }

    /// The one reading that this style allows, in Rust's spelling.
    fn reading(self, written: &Written) -> Result<String, Refusal> {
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

/// `true` or `false`, in any letter case.
pub(crate) fn flag(cell: &str) -> Option<bool> {
    let is = |word| cell.trim().eq_ignore_ascii_case(word);
    (is("true") || is("false")).then(|| is("true"))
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

const CURRENCIES: [&str; 45] = [
    "$", "£", "€", "¥", "￥", "₹", "₩", "₽", "₺", "₪", "₫", "₴", "₦", "₱", "฿", "元", "円", "US$", "CA$", "AU$", "NZ$",
    "HK$", "A$", "C$", "R$", "kr.", "kr", "zł", "Kč", "Ft", "USD", "EUR", "GBP", "CHF", "JPY", "CNY", "INR", "CAD",
    "AUD", "BRL", "SEK", "NOK", "DKK", "PLN", "CZK",
];

/// A cell, taken apart into its digits and what surrounds them.
struct Written {
    digits: String,
    negative: bool,
    percent: bool,
    currency: Option<&'static str>,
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
            } else if let (false, Some((symbol, inner))) = (
                has_unit,
                CURRENCIES.iter().filter_map(|s| Some((*s, without(s)?))).min_by_key(|(_, inner)| inner.len()),
            ) {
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
        matches!(self.currency, Some("$" | "£")) && self.digits.contains(',')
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
        '−' => '-',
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
