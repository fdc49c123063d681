//! One cell as text. Numbers are bare and all else is quoted, which is how the reader tells them apart.

use calamine::{CellErrorType, DataRef, ExcelDateTime};

use crate::number::shift_point;
use crate::text::{push_number, push_quoted};

/// With `as_percent`, 0.7 is spelled `70%`.
pub(super) fn spell_cell(text: &mut Vec<u8>, value: &DataRef, as_percent: bool) {
    match value {
        DataRef::Float(number) if as_percent => {
            push_number(text, shift_point(&number.to_string(), 2).unwrap_or(*number));
            text.push(b'%');
        }
        DataRef::Float(number) => push_number(text, *number),
        DataRef::Int(integer) => spell_cell(text, &DataRef::Float(*integer as f64), as_percent),
        DataRef::Bool(flag) => push_quoted(text, &flag.to_string()),
        DataRef::SharedString(string) => push_quoted(text, string),
        DataRef::String(string) | DataRef::DateTimeIso(string) | DataRef::DurationIso(string) => {
            push_quoted(text, string)
        }
        DataRef::DateTime(time) => push_quoted(text, &spell_time(time)),
        DataRef::Error(CellErrorType::Other(_)) => push_quoted(text, &CellErrorType::Unknown.to_string()),
        DataRef::Error(error) => push_quoted(text, &error.to_string()),
        DataRef::Empty => {}
    }
}

/// Whether a number format multiplies by 100. A percent sign that is quoted or escaped is only decoration.
pub(super) fn is_percent_format(code: &str) -> bool {
    let mut characters = code.chars();
    while let Some(character) = characters.next() {
        match character {
            '%' => return true,
            '"' => drop(characters.find(|&other| other == '"')),
            '[' => drop(characters.find(|&other| other == ']')),
            '\\' | '_' | '*' => drop(characters.next()),
            _ => {}
        }
    }
    false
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
