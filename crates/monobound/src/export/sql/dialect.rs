//! Literals, arrays and the shape of a query, as each database spells them.

use std::fmt::{Display, Write};

use crate::choice::choice;

choice! {
    /// The database that a script is for.
    Dialect, "dialect" {
        /// DuckDB.
        DuckDb = "duckdb",
        /// PostgreSQL.
        Postgres = "postgres",
    }
}

/// A double, to the bit. Without an exponent DuckDB would read a decimal, and round twice.
pub(super) fn number(number: f64) -> String {
    if number == 0.0 || (1e-5..1e15).contains(&number.abs()) { format!("{number}e0") } else { format!("{number:e}") }
}

pub(super) fn double(expression: &str) -> String {
    format!("CAST({expression} AS DOUBLE PRECISION)")
}

pub(super) fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub(super) fn joined(items: impl IntoIterator<Item: Display>, separator: &str) -> String {
    let mut text = String::new();
    items.into_iter().for_each(|item| _ = write!(text, "{item}{separator}"));
    text.truncate(text.len().saturating_sub(separator.len()));
    text
}

pub(super) fn array(items: impl IntoIterator<Item: Display>) -> String {
    format!("ARRAY[{}]", joined(items, ",\n      "))
}

/// The result of the first condition that holds.
pub(super) fn case(branches: impl IntoIterator<Item = (String, String)>, otherwise: &str) -> String {
    let branches: Vec<String> = branches.into_iter().map(|(when, then)| format!("WHEN {when} THEN {then}")).collect();
    match branches.len() {
        0 => otherwise.to_owned(),
        1 => format!("CASE {} ELSE {otherwise} END", branches[0]),
        _ => format!("CASE\n      {}\n      ELSE {otherwise} END", branches.join("\n      ")),
    }
}

impl Dialect {
    pub(super) fn text(self, text: &str) -> String {
        let quoted = text.replace('\'', "''");
        match self {
            // In this form a backslash means the same whatever `standard_conforming_strings` is.
            Self::Postgres if text.contains('\\') => format!("E'{}'", quoted.replace('\\', "\\\\")),
            Self::Postgres | Self::DuckDb => format!("'{quoted}'"),
        }
    }

    /// A column of any type as text, which is compared byte by byte whatever the column's collation. A REAL is thus the
    /// decimal that it prints as.
    pub(super) fn cell(self, column: &str) -> String {
        let column = identifier(column);
        let text = format!("CAST({column} AS TEXT)");
        match self {
            Self::DuckDb => format!("{text} COLLATE \"C\""),
            Self::Postgres => format!(
                "CASE WHEN pg_typeof({column}) = 'money'::regtype THEN {text}::money::numeric::text ELSE {text} END \
                 COLLATE \"C\""
            ),
        }
    }

    pub(super) fn is_real(self, column: &str) -> String {
        match self {
            Self::DuckDb => format!("typeof({column}) = 'FLOAT'"),
            Self::Postgres => format!("pg_typeof({column}) = 'real'::regtype"),
        }
    }

    /// A constant array of doubles, from their text.
    pub(super) fn doubles(self, numbers: impl IntoIterator<Item: Display>) -> String {
        match self {
            Self::DuckDb => format!("CAST('[{}]' AS DOUBLE[])", joined(numbers, ",")),
            Self::Postgres => format!("CAST('{{{}}}' AS DOUBLE PRECISION[])", joined(numbers, ",")),
        }
    }

    /// A constant array of the type that indexes others.
    pub(super) fn integers(self, numbers: impl IntoIterator<Item: Display>) -> String {
        match self {
            Self::DuckDb => format!("CAST('[{}]' AS BIGINT[])", joined(numbers, ",")),
            Self::Postgres => format!("CAST('{{{}}}' AS INTEGER[])", joined(numbers, ",")),
        }
    }

    /// The array of an expression's values, as a variable runs from 1.
    pub(super) fn each(self, variable: &str, count: impl Display, expression: &str) -> String {
        match self {
            Self::DuckDb => format!("[{expression} FOR {variable} IN generate_series(1, {count})]"),
            Self::Postgres => format!("ARRAY(SELECT {expression} FROM generate_series(1, {count}) AS {variable})"),
        }
    }

    /// The array of a variable's values, from 1, that meet a condition.
    pub(super) fn those(self, variable: &str, count: usize, condition: &str) -> String {
        match self {
            Self::DuckDb => format!("list_filter(generate_series(1, {count}), lambda {variable}: {condition})"),
            Self::Postgres => {
                format!("ARRAY(SELECT {variable} FROM generate_series(1, {count}) AS {variable} WHERE {condition})")
            }
        }
    }

    /// The array of an expression's values, as a variable runs through another.
    pub(super) fn map(self, variable: &str, array: &str, expression: &str) -> String {
        match self {
            Self::DuckDb => format!("[{expression} FOR {variable} IN {array}]"),
            Self::Postgres => format!("ARRAY(SELECT {expression} FROM unnest({array}) AS {variable})"),
        }
    }

    pub(super) fn sorted(self, array: &str) -> String {
        match self {
            Self::DuckDb => format!("list_sort({array}, 'ASC')"),
            Self::Postgres => format!("ARRAY(SELECT item FROM unnest({array}) AS item ORDER BY item)"),
        }
    }

    pub(super) fn aggregate(self, function: &str, array: &str) -> String {
        match self {
            Self::DuckDb => format!("list_{function}({array})"),
            Self::Postgres => format!("(SELECT {function}(item) FROM unnest({array}) AS item)"),
        }
    }

    /// For each of some tables, the weighted sum of the same cells.
    pub(super) fn weighted_sums(self, tables: &[String], cells: &str, weights: &str) -> String {
        match self {
            Self::DuckDb => array(tables.iter().map(|table| {
                format!("list_dot_product({weights}, {})", self.map("cell", cells, &format!("{table}[cell]")))
            })),
            Self::Postgres => format!(
                "(SELECT {} FROM unnest({cells}, {weights}) AS corner (cell, weight))",
                array(tables.iter().map(|table| format!("sum(weight * {table}[cell])")))
            ),
        }
    }

    /// By binary search, the last index from `first` to `last` at which an ascending array is at most `value`, or else
    /// `first`. No such range is longer than `longest`.
    pub(super) fn search(self, array: &str, [first, last]: [&str; 2], longest: usize, value: &str) -> String {
        match self {
            Self::DuckDb => format!(
                "list_reduce([{first}, {}], lambda low, stride: CASE WHEN {array}[least(low + stride, {last})] <= {value} \
                 THEN least(low + stride, {last}) ELSE low END)",
                joined((0..=longest.saturating_sub(1).max(1).ilog2()).rev().map(|power| 1_usize << power), ", ")
            ),
            Self::Postgres => format!("{first} + coalesce(width_bucket({value}, {array}[{first} + 1:{last}]), 0)"),
        }
    }

    /// The position of a text among distinct `keys`, counted from `first`; or null. Neither database scans them.
    pub(super) fn look_up<'a>(
        self,
        keys: impl ExactSizeIterator<Item = &'a String>,
        first: usize,
        text: &str,
    ) -> String {
        match self {
            _ if keys.len() == 0 => "NULL".into(),
            Self::DuckDb => {
                let keys = joined(keys.map(|key| self.text(key)), ",");
                format!("CAST(enum_code(TRY_CAST({text} AS ENUM({keys}))) AS BIGINT) + {first}")
            }
            Self::Postgres => {
                let positions = serde_json::Value::from_iter(keys.cloned().zip(first..)).to_string();
                format!("CAST(CAST({} AS JSONB) ->> ({text}) AS INTEGER)", self.text(&positions))
            }
        }
    }
}
