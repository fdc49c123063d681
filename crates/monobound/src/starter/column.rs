//! What one column looks like, and so how a spec would take it.

use super::outcome::Outcome;
use super::words::{comment, count, last_word, sample, short, short_within};
use super::{codes, group, trend};
use crate::data::{Column, NO_LABEL};
use crate::encode::{Distribution, Labels, read_numbers};
use crate::limits;
use crate::spec::number_in;

/// With fewer values than this, that they all differ says nothing.
const ENOUGH_ROWS: usize = 20;
/// Last words of the names of columns whose numbers are names.
const NAMING_WORDS: [&str; 9] = ["id", "key", "code", "zip", "zipcode", "postcode", "index", "uuid", "no"];

const FREE: &str = "\"free\"";
const CATEGORICAL: &str = "\"categorical\"";

/// One entry under `[features]`.
pub(super) struct FeatureEntry {
    /// The comment lines above it.
    pub notes: String,
    /// The TOML after the `=`.
    pub value: String,
    /// Whether the entry is switched on.
    pub is_used: bool,
}

impl FeatureEntry {
    pub(crate) fn of(name: &str, column: Column<'_>, outcome: &Outcome) -> Self {
        match (read_numbers(name, column), column) {
            (Ok(numbers), Column::Text { .. }) if are_labels(&numbers) => Self::of_labels(&Labels::read(column)),
            (Ok(numbers), _) => Self::of_numbers(name, &numbers, outcome),
            (Err(_), Column::Numbers(_)) => Self::left_out(FREE, "it holds a number that is infinite or too large"),
            (Err(_), Column::Text { .. } | Column::Cells { .. }) => Self::of_labels(&Labels::read(column)),
        }
    }

    fn used(value: impl Into<String>, notes: String) -> Self {
        Self { notes, value: value.into(), is_used: true }
    }

    pub(crate) fn left_out(value: &str, why: impl std::fmt::Display) -> Self {
        Self { notes: comment(&format!("Left out: {why}.")), value: value.into(), is_used: false }
    }

    fn of_numbers(name: &str, numbers: &[f64], outcome: &Outcome) -> Self {
        let all = Distribution::new(numbers.iter().copied());
        let (values, missing) = (all.values(), numbers.len() - all.size());
        let Some([least, most]) = all.range() else { return Self::left_out(FREE, "it is missing in every row") };
        if least == most && missing == 0 {
            return Self::left_out(FREE, format_args!("it is {} in every row", short(least)));
        }
        if values.iter().all(|value| value.fract() == 0.0) && all.size() >= ENOUGH_ROWS {
            // Amounts can all differ too, but they do not fill their range, nor does a file's order follow them.
            let is_serial =
                values.len() == all.size() && (most - least < 2.0 * all.size() as f64 || numbers.is_sorted());
            if is_serial || names_things(name) && is_identifier(values.len(), all.size()) {
                return Self::left_out(CATEGORICAL, "it looks like an identifier");
            }
            if names_things(name) && values.len() > 2 {
                let note = format!("{} whole numbers that, going by the name, are labels", values.len());
                return Self::used(CATEGORICAL, comment(&with_missing(note, missing)));
            }
        }

        let special = codes::likely(&all);
        let pairs = numbers.iter().zip(&outcome.target.values).map(|(&number, &outcome)| [number, outcome]);
        let pairs: Vec<_> = pairs.filter(|[number, _]| !number.is_nan() && !special.contains(number)).collect();
        let quantities: Vec<f64> = values.iter().copied().filter(|value| !special.contains(value)).collect();
        let range = match quantities[..] {
            [least, .., most] => {
                let [from, to] = [least, most].map(|end| short_within(end, [least, most]));
                match quantities.len() {
                    few @ ..=10 => format!("{few} values from {from} to {to}"),
                    _ => format!("From {from} to {to}"),
                }
            }
            _ => format!("Only {}", short(least)),
        };
        let mut note = with_missing(range, missing);
        let listed = special.iter().map(f64::to_string).collect::<Vec<_>>().join(", ");
        if !special.is_empty() {
            let rows = all.size() - pairs.len();
            note += &format!(" {rows} rows hold what look like codes; remove `special` if they are quantities.");
        }
        let notes = comment(&note) + &trend::describe(pairs, &outcome.target);
        Self::used(
            if special.is_empty() { FREE.into() } else { format!("{{ shape = {FREE}, special = [{listed}] }}") },
            notes,
        )
    }

    fn of_labels(labels: &Labels) -> Self {
        let names = labels.by_weight(|_| 1.0);
        let present = labels.codes.iter().filter(|&&code| code != NO_LABEL).count();
        let missing = labels.codes.len() - present;
        if names.len() == 1 && missing == 0 {
            return Self::left_out(CATEGORICAL, format_args!("it is {} in every row", sample(names[0])));
        }
        if let Some(word) = stray_word(&names) {
            let why = format!(
                "it is mostly numbers, but also holds {}; correct such cells, empty them, or list them as `special`",
                sample(word)
            );
            return Self::left_out(FREE, why);
        }
        if names.iter().all(|name| is_date(name)) {
            let why = "it holds dates, and a later one would be a category never seen; make it an age or a duration";
            return Self::left_out(CATEGORICAL, why);
        }
        if is_identifier(names.len(), present) {
            let why =
                format!("with {} labels in {present} rows, it looks like an identifier or free text", names.len());
            return Self::left_out(CATEGORICAL, why);
        }
        const SHOWN: usize = 6;
        let shown = names.iter().take(SHOWN).map(|name| sample(name)).collect::<Vec<_>>().join(", ");
        let note =
            format!("{}: {shown}{}", count(names.len(), "label"), if names.len() > SHOWN { " and more" } else { "" });
        Self::used(CATEGORICAL, comment(&with_missing(note, missing)))
    }
}

/// Whether the numbers in a column that is typed as text or as a category are labels: whole ones that recur.
fn are_labels(numbers: &[f64]) -> bool {
    let all = Distribution::new(numbers.iter().copied());
    all.size() > 0
        && all.values().iter().all(|value| value.fract() == 0.0)
        && !is_identifier(all.values().len(), all.size())
}

/// A word among labels that are otherwise quantities. A few whole numbers with a word, such as 1, 2 and "3+", are labels.
fn stray_word<'a>(names: &[&'a str]) -> Option<&'a str> {
    let numbers: Vec<f64> = names.iter().filter_map(|name| number_in(name)).collect();
    let words: Vec<&str> = names.iter().copied().filter(|name| number_in(name).is_none()).collect();
    let are_many = names.len() > 10 && 5 * words.len() < names.len();
    let has_decimals = numbers.iter().any(|number| number.fract() != 0.0);
    // Such as the ##### of a spreadsheet's narrow column.
    let are_marks = words.iter().all(|word| !word.contains(char::is_alphanumeric));
    words.first().copied().filter(|_| are_many || numbers.len() > words.len() && (has_decimals || are_marks))
}

fn with_missing(note: String, missing: usize) -> String {
    if missing == 0 { note + "." } else { format!("{note}; missing in {}.", count(missing, "row")) }
}

fn is_identifier(distinct: usize, rows: usize) -> bool {
    distinct > limits::CATEGORIES || rows >= ENOUGH_ROWS && 2 * distinct > rows
}

fn names_things(name: &str) -> bool {
    NAMING_WORDS.contains(&last_word(name).as_str()) || group::is_unit_number(name)
}

/// Whether the text starts like `2024-01-31`, `31/1/24` or `Jan 31, 2024`.
fn is_date(text: &str) -> bool {
    const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
    let text = text.to_lowercase();
    let digits = |part: &str| match part.bytes().take_while(u8::is_ascii_digit).count() {
        0 => usize::from(MONTHS.iter().any(|month| part.starts_with(month))),
        digits => digits,
    };
    let parts = text.split(['-', '/', '.', ' ', ',']).filter(|part| !part.is_empty());
    matches!(Vec::from_iter(parts.take(3).map(digits))[..], [4, 1 | 2, 1 | 2] | [1 | 2, 1 | 2, 2 | 4])
}
