//! A column that names a unit with several rows, such as a customer.

use super::words::{comment, key, last_word, string};
use crate::data::{Column, NO_LABEL};
use crate::encode::Labels;

/// Last words of the names of columns that identify someone or something.
const KEY_WORDS: [&str; 4] = ["id", "key", "uuid", "no"];
/// Units that may have several rows.
const UNITS: [&str; 11] =
    ["customer", "client", "account", "user", "person", "patient", "member", "borrower", "household", "policy", "loan"];
/// What follows a unit in the name of its serial number.
const NUMBER_WORDS: [&str; 7] = ["number", "num", "nbr", "nr", "no", "ref", "id"];
/// With fewer labels, a column is better as a category.
const FEWEST_UNITS: usize = 30;
/// So it is when its labels have more rows than this on average, as merchants do.
const MOST_ROWS_EACH: usize = 60;

/// The suggestion for the `group` key.
pub(super) struct GroupKey {
    pub name: String,
    units: usize,
    /// Whether the key is switched on.
    pub is_used: bool,
}

impl GroupKey {
    /// The identifier that repeats; of several, the one with the fewest labels, as its units hold the others'.
    pub(crate) fn find<'a>(columns: impl Iterator<Item = &'a (&'a str, Column<'a>)>) -> Option<Self> {
        columns.filter_map(|&(name, column)| Self::of(name, column)).min_by_key(|group| (!group.is_used, group.units))
    }

    fn of(name: &str, column: Column<'_>) -> Option<Self> {
        let is_fractional = |number: &f64| number.fract().abs() > 0.0;
        let last = last_word(name);
        let is_key = KEY_WORDS.contains(&last.as_str()) || is_unit_number(name);
        if !(is_key || UNITS.contains(&last.as_str()))
            || matches!(column, Column::Numbers(numbers) if numbers.iter().any(is_fractional))
        {
            return None;
        }
        let Labels { codes, names } = Labels::read(column);
        let (units, rows) = (names.len(), codes.iter().filter(|&&code| code != NO_LABEL).count());
        // `loan` or `account` may be an amount, but then its values do not fill their range as serial numbers do.
        let numbers = names.iter().filter_map(|name| name.parse::<f64>().ok());
        let span = numbers.clone().fold(f64::MIN, f64::max) - numbers.fold(f64::MAX, f64::min);
        let is_identifier = is_key || !["loan", "account"].contains(&last.as_str()) || span < 2.0 * units as f64;
        // One value with a tenth of all rows is a category, such as a type of charge, whatever its name.
        let mut sizes = vec![0_usize; units];
        codes.iter().filter(|&&code| code != NO_LABEL).for_each(|&code| sizes[code as usize] += 1);
        let is_even = sizes.iter().all(|&size| 10 * size < rows);
        let is_used = rows == codes.len() && rows <= MOST_ROWS_EACH * units && is_even;
        let repeats = 20 * (rows - units) >= rows;
        (is_identifier && repeats && units >= FEWEST_UNITS).then(|| Self { name: name.to_owned(), units, is_used })
    }

    /// The spec's lines on it.
    pub(crate) fn declaration(&self) -> String {
        let why = format!(
            "{} looks like an identifier that repeats. With this key, the rows of each of its {} values count as one \
             piece of evidence.",
            key(&self.name),
            self.units
        );
        format!("{}{}group = {}\n", comment(&why), if self.is_used { "" } else { "# " }, string(&self.name))
    }
}

/// Whether a name is like `policy_number` or `CustomerNr`.
pub(super) fn is_unit_number(name: &str) -> bool {
    let letters: String = name.to_lowercase().chars().filter(|letter| letter.is_alphanumeric()).collect();
    let mut stems = NUMBER_WORDS.iter().filter_map(|word| letters.strip_suffix(word));
    stems.any(|stem| UNITS.iter().any(|unit| stem.ends_with(unit)))
}
