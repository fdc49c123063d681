//! Finding a feature's categories: which spellings in the training data are one label, and which are two.
//!
//! `038` and `38`, `no` and `f`, or `NA` and an empty cell, are usually one thing typed in two ways, but may be two
//! things. Only the outcomes can tell.

use foldhash::{HashMap, HashSet};

use super::{Labels, Target};
use crate::data::{Column, is_missing};
use crate::label::{label_key, spelling, yes_no_key};
use crate::spec::{Feature, Matching};
use crate::{Error, Result, limits};

/// At most this chance that mere variations in typing are kept apart, anywhere in a column.
const FALSE_ALARM: f64 = 1e-3;
/// The least difference in log odds that is plain.
const PLAIN: f64 = 0.25;

/// What loose matching makes of a cell: its [`label_key`], or `None` for a missing value.
type Key = Option<String>;

/// The categories that have any weight, heaviest first.
pub(super) fn find(feature: &Feature, column: Column<'_>, target: &Target) -> Result<Vec<String>> {
    let is_label = |text: &str| matches!(column, Column::Text { .. }) || !is_missing(text);
    let apart_under = |key: fn(&str) -> String| match feature.labels {
        None => plainly_different(column, |text| is_label(text).then(|| key(text)), target),
        Some(_) => HashSet::default(),
    };
    let is_yes_no = Labels::read(column).all_say_yes_or_no() && apart_under(yes_no_key).is_empty();
    let loosely = if is_yes_no { yes_no_key } else { label_key };
    let (key, apart) = (|text: &str| is_label(text).then(|| loosely(text)), apart_under(loosely));
    let identity = |text: &str| match key(text) {
        key if feature.labels == Some(Matching::Exact) || apart.contains(&key) => Some(spelling(text)),
        key => key,
    };
    let labels = Labels::read_by(column, identity);
    let categories = labels.by_weight(|row| target.weights[row]);
    if categories.len() > limits::CATEGORIES {
        let (count, most) = (categories.len(), limits::CATEGORIES);
        let problem = format!("has {count} categories, and the limit is {most}; group them, or drop an identifier");
        return Err(Error::in_column(&feature.name, problem));
    }
    Ok(categories.into_iter().map(str::to_owned).collect())
}

/// The keys under which one spelling's outcomes plainly differ from those of the others.
///
/// Outcomes are compared by the share above the key's mean. That is the event rate of a classification, and no wild
/// value of a regression can sway it.
fn plainly_different(column: Column<'_>, key: impl Fn(&str) -> Key, target: &Target) -> HashSet<Key> {
    let Labels { codes, names } = Labels::read_by(column, |text| Some(spelling(text)));
    // Empty cells are one more spelling, the last.
    let mut spellings: HashMap<Key, Vec<usize>> = HashMap::default();
    for (position, key) in names.iter().map(|name| key(name)).chain([None]).enumerate() {
        spellings.entry(key).or_default().push(position);
    }
    spellings.retain(|_, spellings| spellings.len() > 1);
    if spellings.is_empty() {
        return HashSet::default();
    }
    let tally = |outcome: &dyn Fn(usize, f64) -> f64| {
        let mut tallies = vec![Tally::default(); names.len() + 1];
        for (row, &code) in codes.iter().enumerate() {
            let (spelling, weight) = ((code as usize).min(names.len()), target.weights[row]);
            let sum = weight * outcome(spelling, target.values[row]);
            tallies[spelling] = tallies[spelling]
                .plus(1.0, Tally { weight, squares: weight * weight / target.count(row).max(1.0), sum });
        }
        tallies
    };
    let total =
        |tallies: &[Tally], of: &[usize]| of.iter().fold(Tally::default(), |all, &at| all.plus(1.0, tallies[at]));

    let (outcomes, mut means) = (tally(&|_, outcome| outcome), vec![0.0; names.len() + 1]);
    for spellings in spellings.values() {
        let mean = total(&outcomes, spellings).mean();
        spellings.iter().for_each(|&spelling| means[spelling] = mean);
    }
    let above = tally(&|spelling, outcome| f64::from(outcome > means[spelling]));
    // Chernoff's bound on each test, and Bonferroni's over them all.
    let tests: usize = spellings.values().map(Vec::len).sum();
    let critical = 2.0 * (2.0 * tests as f64 / FALSE_ALARM).ln();
    spellings.retain(|_, spellings| {
        let all = total(&above, spellings);
        spellings.iter().any(|&spelling| differ([above[spelling], all.plus(-1.0, above[spelling])], critical))
    });
    spellings.into_keys().collect()
}

/// Sums over some rows: of the weights, the squares of the weights of their cases, and the weighted outcomes.
#[derive(Clone, Copy, Default)]
struct Tally {
    weight: f64,
    squares: f64,
    sum: f64,
}

impl Tally {
    fn plus(self, times: f64, other: Self) -> Self {
        Self {
            weight: self.weight + times * other.weight,
            squares: self.squares + times * other.squares,
            sum: self.sum + times * other.sum,
        }
    }

    fn mean(self) -> f64 {
        self.sum / self.weight
    }

    /// For outcomes of 0 or 1: the effective numbers of rows with each, by Kish's formula.
    fn counts(self) -> [f64; 2] {
        [self.weight - self.sum, self.sum].map(|part| (part * self.weight / self.squares).max(0.0))
    }
}

/// The likelihood-ratio test of a two-by-two table, which unlike a z test holds for a handful of rows too.
fn differ(parts: [Tally; 2], critical: f64) -> bool {
    let [first, second] = parts.map(Tally::counts);
    let likelihood = |[others, events]: [f64; 2]| {
        [others, events]
            .iter()
            .filter(|&&rows| rows > 0.0)
            .map(|rows| rows * (rows / (others + events)).ln())
            .sum::<f64>()
    };
    let log_odds = |[others, events]: [f64; 2]| ((events + 0.5) / (others + 0.5)).ln();
    let pooled = likelihood([first[0] + second[0], first[1] + second[1]]);
    2.0 * (likelihood(first) + likelihood(second) - pooled) > critical
        && (log_odds(first) - log_odds(second)).abs() >= PLAIN
}
