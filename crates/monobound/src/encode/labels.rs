//! A column as labels or as numbers.

use std::borrow::Cow;

use foldhash::HashMap;

use crate::data::{Column, NO_LABEL, Notation, is_missing};
use crate::label::{label_key, yes_or_no, yes_or_no_among_numbers};
use crate::{Error, Result, limits};

/// A column as labels, each of which occurs, differs from the others and is not a missing value.
#[derive(Clone, Debug)]
pub struct Labels {
    /// Each row's position in `names`, or [`NO_LABEL`].
    pub codes: Vec<u32>,
    /// Each label as it was first spelled, in order of appearance.
    pub names: Vec<String>,
}

impl Labels {
    /// Reads a column of any form.
    pub(crate) fn read(column: Column<'_>) -> Self {
        Self::read_keyed(column, label_key)
    }

    /// The same, where labels of one `key` are one.
    pub(super) fn read_keyed(column: Column<'_>, key: fn(&str) -> String) -> Self {
        let is_label = |text: &str| matches!(column, Column::Text { .. }) || !is_missing(text);
        Self::read_by(column, |text| is_label(text).then(|| key(text)))
    }

    /// Reads a column in which cells of one `identity` are one label. Those that have none, or are blank, are missing.
    pub(super) fn read_by(column: Column<'_>, identity: impl Fn(&str) -> Option<String>) -> Self {
        let mut names = Vec::new();
        let mut by_identity = HashMap::default();
        let mut code_of = |text: &str| {
            let Some(identity) = identity(text).filter(|_| !text.trim().is_empty()) else { return NO_LABEL };
            *by_identity.entry(identity).or_insert_with(|| {
                names.push(text.trim().to_owned());
                names.len() as u32 - 1
            })
        };
        let codes = match column {
            Column::Numbers(numbers) => {
                let mut known = HashMap::default();
                let code = |number: &f64| match number.is_nan() {
                    true => NO_LABEL,
                    false => *known.entry(number.to_bits()).or_insert_with(|| code_of(&number.to_string())),
                };
                numbers.iter().map(code).collect()
            }
            Column::Text { codes, labels } | Column::Cells { codes, labels } => {
                let mut known = vec![None; labels.len()];
                let code = |&code: &u32| match known.get_mut(code as usize) {
                    Some(known) => *known.get_or_insert_with(|| code_of(&labels[code as usize])),
                    None => NO_LABEL,
                };
                codes.iter().map(code).collect()
            }
        };
        Self { codes, names }
    }

    pub(super) fn all_say_yes_or_no(&self) -> bool {
        self.names.iter().all(|name| yes_or_no(name).is_some())
    }

    /// Makes the other rows missing, and forgets the labels that only they held.
    pub(super) fn keep_rows(&mut self, keep: impl Fn(usize) -> bool) {
        let old = std::mem::take(&mut self.names);
        let mut renumbered = vec![None; old.len()];
        for (row, code) in self.codes.iter_mut().enumerate() {
            *code = match renumbered.get_mut(*code as usize).filter(|_| keep(row)) {
                Some(new) => *new.get_or_insert_with(|| {
                    self.names.push(old[*code as usize].clone());
                    self.names.len() as u32 - 1
                }),
                None => NO_LABEL,
            };
        }
    }

    /// The labels that have any weight, heaviest first.
    pub(crate) fn by_weight(&self, weight: impl Fn(usize) -> f64) -> Vec<&str> {
        let mut totals: Vec<_> = self.names.iter().map(|name| (0.0, name.as_str())).collect();
        for (row, &code) in self.codes.iter().enumerate().filter(|(_, code)| **code != NO_LABEL) {
            totals[code as usize].0 += weight(row);
        }
        totals.retain(|(total, _)| *total > 0.0);
        totals.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
        totals.into_iter().map(|(_, name)| name).collect()
    }

    /// Each row's label turned into something else, with the work done once for each label.
    ///
    /// # Errors
    /// The problem that `convert` finds with a label, placed at the first row that holds it.
    pub(crate) fn map<T: Copy>(
        &self,
        column: &str,
        missing: T,
        convert: impl Fn(&str) -> std::result::Result<T, String>,
    ) -> Result<Vec<T>> {
        let convert = |(code, name): (usize, &String)| {
            convert(name).map_err(|problem| {
                Error::in_cell(
                    self.codes.iter().position(|&other| other as usize == code).unwrap_or(0),
                    column,
                    problem,
                )
            })
        };
        let converted = self.names.iter().enumerate().map(convert).collect::<Result<Vec<T>>>()?;
        Ok(self.codes.iter().map(|&code| converted.get(code as usize).copied().unwrap_or(missing)).collect())
    }
}

/// A column of any form as numbers, with NaN for a missing value.
///
/// # Errors
/// When a cell holds text that is not a number, or a number that is infinite or too large.
pub(crate) fn read_numbers<'a>(name: &str, column: Column<'a>) -> Result<Cow<'a, [f64]>> {
    read_parsed(&Notation::default(), name, column, parse_number)
}

/// As [`read_numbers`] for a feature: with the notation's missing values, and yes and no as 1 and 0.
pub(super) fn read_numbers_in<'a>(notation: &Notation, name: &str, column: Column<'a>) -> Result<Cow<'a, [f64]>> {
    read_parsed(notation, name, column, parse_feature)
}

fn read_parsed<'a>(notation: &Notation, name: &str, column: Column<'a>, parse: Parse) -> Result<Cow<'a, [f64]>> {
    let Column::Numbers(numbers) = column else {
        // Among numbers, `NA` can only be a missing value.
        let identity = |text: &str| (!is_missing(text) && !notation.names_missing(text)).then(|| text.to_owned());
        return Ok(Labels::read_by(column, identity).map(name, f64::NAN, parse)?.into());
    };
    let mut numbers = Cow::from(numbers);
    for named in notation.missing_numbers() {
        if numbers.contains(&named) {
            numbers.to_mut().iter_mut().filter(|number| **number == named).for_each(|number| *number = f64::NAN);
        }
    }
    // The fold has no early exit, so it runs in vector lanes.
    if numbers.iter().fold(false, |any, &number| any | is_too_large(number)) {
        let row = numbers.iter().position(|&number| is_too_large(number)).unwrap_or(0);
        return Err(Error::in_cell(row, name, too_large(numbers[row])));
    }
    Ok(numbers)
}

/// From a cell to the quantity that it spells, or what is wrong with it.
type Parse = fn(&str) -> std::result::Result<f64, String>;

pub(super) fn parse_feature(text: &str) -> std::result::Result<f64, String> {
    yes_or_no_among_numbers(text).map_or_else(|| parse_number(text), |is_yes| Ok(is_yes.into()))
}

fn parse_number(text: &str) -> std::result::Result<f64, String> {
    match text.parse() {
        Ok(number) if is_too_large(number) => Err(too_large(number)),
        Ok(number) => Ok(number),
        Err(_) => Err(format!(
            "{text:?} is not a number; correct it or, for a feature, list the words in its `order` or `special`, or make \
             it categorical"
        )),
    }
}

fn is_too_large(number: f64) -> bool {
    number.abs() > limits::MAGNITUDE
}

fn too_large(number: f64) -> String {
    format!("{number:e} is too large to be a quantity; correct it, or leave it missing")
}
