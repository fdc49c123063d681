//! Numbers and tables as people read them. JSON keeps every digit.

use std::fmt;

/// The nearest number that has this many significant digits.
pub fn rounded(number: f64, significant: usize) -> f64 {
    format!("{number:.*e}", significant - 1).parse().unwrap_or(number)
}

/// To this many significant digits, though never rounding away part of a whole number.
pub fn digits(number: f64, significant: usize) -> String {
    if number == 0.0 || !number.is_finite() {
        return (number + 0.0).to_string();
    }
    let rounded = rounded(number, significant);
    match rounded.abs() {
        size if !(1e-6..1e15).contains(&size) => format!("{rounded:e}"),
        size if size >= 10_f64.powi(significant as i32) => format!("{number:.0}"),
        _ => rounded.to_string(),
    }
}

/// How many significant digits show numbers of this range as finely as `significant` would if it began near zero.
pub fn digits_within([low, high]: [f64; 2], significant: usize) -> usize {
    let shared = if low < high { (low.abs().max(high.abs()) / (high - low)).log10() as usize } else { 0 };
    (significant + shared).min(17)
}

/// To three significant digits.
pub fn short(number: f64) -> String {
    digits(number, 3)
}

/// With the decimals that would give `unit` three significant digits.
pub fn fixed(number: f64, unit: f64) -> String {
    fixed_apart(number, unit, None)
}

/// To three significant digits, or as many more as keep it on its own side of `other`.
pub fn apart(number: f64, other: Option<f64>) -> String {
    fixed_apart(number, number.abs(), other)
}

/// As [`fixed`], with as many more decimals as keep the number on its own side of `other`.
pub fn fixed_apart(number: f64, unit: f64, other: Option<f64>) -> String {
    let least = if unit > 0.0 { (2.0 - unit.max(number.abs() * 1e-14).log10().floor()) as usize } else { 0 };
    let keeps_side = |text: &String| {
        other.is_none_or(|other| {
            text.parse().is_ok_and(|shown: f64| shown.partial_cmp(&other) == number.partial_cmp(&other))
        })
    };
    let mut texts = (least..least + 17).map(|decimals| format!("{number:.decimals$}"));
    texts.find(keeps_side).unwrap_or_else(|| number.to_string())
}

/// A share as a percentage. Only none is 0%, and only all is 100%.
pub fn percent(share: f64) -> String {
    match 100.0 * share {
        percent if percent > 0.0 && percent < 0.05 => "<0.1%".into(),
        percent if (99.95..100.0).contains(&percent) => ">99.9%".into(),
        percent => format!("{percent:.1}%"),
    }
}

/// A count, with its thousands set apart.
pub fn count(count: usize) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", self::count(count / 1000), count % 1000) }
}

/// "1 row", or "2 rows".
pub fn rows(rows: usize) -> String {
    format!("{} {}", count(rows), if rows == 1 { "row" } else { "rows" })
}

/// "a", "a and b", or "a, b and c".
pub fn list(items: impl IntoIterator<Item = impl fmt::Display>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// Cells of text under a header. It displays indented, with the first column to the left and the others to the right.
#[derive(Clone, Debug)]
pub struct Table {
    /// The columns' names.
    pub header: Vec<String>,
    /// The cells, row by row.
    pub rows: Vec<Vec<String>>,
}

impl Table {
    /// Gathers rows under a header.
    pub fn new(
        header: impl IntoIterator<Item = impl Into<String>>,
        rows: impl IntoIterator<Item = impl Into<Vec<String>>>,
    ) -> Self {
        Self { header: header.into_iter().map(Into::into).collect(), rows: rows.into_iter().map(Into::into).collect() }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = || std::iter::once(&self.header).chain(&self.rows);
        let width = |column: usize| lines().filter_map(|line| line.get(column)).map(|cell| cell.chars().count()).max();
        let widths: Vec<usize> = (0..self.header.len()).filter_map(width).collect();
        lines().try_for_each(|line| {
            let cells = line.iter().zip(&widths).enumerate().map(|(column, (cell, width))| {
                let padding = " ".repeat(width - cell.chars().count());
                if column == 0 { format!("  {cell}{padding}") } else { format!("  {padding}{cell}") }
            });
            write!(formatter, "\n{}", cells.collect::<String>().trim_end())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rounded_bound_stays_on_its_side_of_the_threshold() {
        assert_eq!(apart(0.299_96, Some(0.3)), "0.29996");
        assert_eq!(apart(0.300_04, Some(0.3)), "0.30004");
        assert_eq!(apart(0.412_34, Some(0.3)), "0.412");
    }

    #[test]
    fn rounding_never_hides_a_few_rows_or_part_of_a_whole_number() {
        assert_eq!([0.0, 1e-5, 0.999_99, 1.0].map(percent), ["0.0%", "<0.1%", ">99.9%", "100.0%"]);
        assert_eq!([123_456.7, 0.001_234, -1e-9].map(short), ["123457", "0.00123", "-1e-9"]);
        assert_eq!(count(1_002_003), "1,002,003");
    }
}
