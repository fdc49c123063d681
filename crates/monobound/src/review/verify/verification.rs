//! What a verification found.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use monobound_support::words::{self, count};
use serde::{Serialize, Serializer};

use crate::data::{Series, is_missing};
use crate::ensemble::Policy;
use crate::label::label_key;

/// The failing rows that `Display` explains, and those that it goes on to name.
const EXPLAINED: usize = 20;
const NAMED: usize = 50;

/// The outcome of a verification. Its `Display` names the rows that fail, and says what was not checked.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Verification {
    /// Whether the tables have the same number of rows and none fails.
    pub passed: bool,
    /// The rows of the data.
    pub rows: usize,
    /// The rows of the scored table.
    pub scored_rows: usize,
    /// The witnesses checked.
    pub witnesses: usize,
    /// The decisions checked.
    pub decisions: usize,
    /// The plans checked, in a table of plans.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plans: Option<usize>,
    /// The rows of the data that cannot be read, and so must have been referred.
    pub unread: usize,
    /// The policy that they were checked against.
    #[serde(flatten)]
    pub policy: Policy,
    #[serde(serialize_with = "as_list")]
    failures: BTreeMap<usize, Failure>,
}

/// A row that fails.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Failure {
    /// The row, counted from 1.
    pub row: usize,
    /// What is wrong with it.
    pub problems: Vec<String>,
}

fn as_list<S: Serializer>(failures: &BTreeMap<usize, Failure>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(failures.values())
}

impl Verification {
    pub(super) fn new(rows: usize, scored_rows: usize, policy: Policy) -> Self {
        let (passed, failures) = (rows == scored_rows, BTreeMap::new());
        Self { passed, rows, scored_rows, witnesses: 0, decisions: 0, plans: None, unread: 0, policy, failures }
    }

    /// The rows that fail, in order.
    pub fn failures(&self) -> impl ExactSizeIterator<Item = &Failure> {
        self.failures.values()
    }

    /// Also checks a column that was copied from the data, such as an identifier: a sound decision beside the wrong
    /// name is a wrong decision. `starts` are where the verified rows begin in each.
    pub fn check_copy(&mut self, name: &str, [original, copy]: [&Series; 2], starts: [usize; 2]) {
        let has_numbers = matches!(original, Series::Numbers(_)) || matches!(copy, Series::Numbers(_));
        for row in 0..self.rows.min(self.scored_rows) {
            let (due, claimed) = (cell(original, starts[0] + row), cell(copy, starts[1] + row));
            let is_same = due == claimed
                || label_key(&due) == label_key(&claimed)
                || (is_missing(&due) && is_missing(&claimed))
                || (has_numbers && due.parse::<f64>().is_ok_and(|due| claimed.parse() == Ok(due)));
            if !is_same {
                self.fail(row, format!("{name} is {claimed:?}, but the data has {due:?}"));
            }
        }
    }

    pub(super) fn fail(&mut self, row: usize, problem: String) {
        self.passed = false;
        self.failures
            .entry(row)
            .or_insert_with(|| Failure { row: row + 1, problems: Vec::new() })
            .problems
            .push(problem);
    }

    /// Takes in the verification of the rows that follow these, so that tables can be verified a piece at a time.
    pub fn append(&mut self, later: Self) {
        let before = self.rows.min(self.scored_rows);
        let moved = |(row, failure): (usize, Failure)| (before + row, Failure { row: before + failure.row, ..failure });
        self.failures.extend(later.failures.into_iter().map(moved));
        self.passed &= later.passed;
        self.rows += later.rows;
        self.scored_rows += later.scored_rows;
        self.witnesses += later.witnesses;
        self.decisions += later.decisions;
        self.unread += later.unread;
    }
}

fn cell(series: &Series, row: usize) -> Cow<'_, str> {
    match series {
        Series::Numbers(numbers) => numbers[row].to_string().into(),
        Series::Counts(counts) => counts[row].to_string().into(),
        Series::Flags(flags) => flags[row].to_string().into(),
        Series::Text { codes, labels } => labels.get(codes[row] as usize).map_or("", String::as_str).into(),
    }
}

impl fmt::Display for Verification {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Failure { row, problems } in self.failures().take(EXPLAINED) {
            writeln!(formatter, "row {row}: {}", problems.join("; "))?;
        }
        let (failed, checked) = (self.failures.len(), self.rows.min(self.scored_rows));
        if failed > EXPLAINED {
            let named = self.failures().skip(EXPLAINED).take(NAMED).map(|failure| failure.row.to_string());
            let more = (failed > EXPLAINED + NAMED).then(|| format!("{} more", count(failed - EXPLAINED - NAMED)));
            writeln!(formatter, "Other rows that fail: {}.", words::list(named.chain(more)))?;
        }
        if self.rows != self.scored_rows {
            let (data, scored) = (words::rows(self.rows), count(self.scored_rows));
            writeln!(formatter, "FAILED: the data has {data}, but the scored table has {scored}.")?;
        }
        let policy = &self.policy;
        if failed > 0 {
            write!(formatter, "FAILED: {} of {}. ", count(failed), words::rows(checked))?;
            write!(formatter, "The model, the data's order and the policy ({policy}) must be those of the scoring.")?;
        } else if let Some(plans) = self.plans {
            writeln!(formatter, "Verified {} and {} plans ({policy}).", words::rows(checked), count(plans))?;
            write!(
                formatter,
                "Every plan is allowed, and is approved. Not checked, as it takes a search: that a plan is the cheapest, \
                 or that a row has none (exact)."
            )?;
        } else if self.passed {
            let (witnesses, decisions) = (count(self.witnesses), count(self.decisions));
            writeln!(
                formatter,
                "Verified {}, {witnesses} witnesses and {decisions} decisions ({policy}).",
                words::rows(checked)
            )?;
            if self.unread > 0 {
                writeln!(
                    formatter,
                    "Rightly left unscored, as the data cannot be read: {}.",
                    words::rows(self.unread)
                )?;
            }
            write!(
                formatter,
                "Every bound holds. Not checked, as it takes a search: that a bound is the tightest, or that an empty \
                 one has no witness (lower_exact and upper_exact)."
            )?;
        }
        Ok(())
    }
}
