//! Literals, arrays and the shape of a query, as each database spells them.

use std::fmt::Write;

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

/// PostgreSQL allows 1,664 columns in one `SELECT`.
const MOST_COLUMNS: usize = 1000;

/// Columns that are worked out from those of earlier steps.
pub(super) struct Step {
    name: &'static str,
    purpose: &'static str,
    columns: Vec<String>,
}

impl Step {
    pub(crate) fn new(name: &'static str, purpose: &'static str) -> Self {
        Self { name, purpose, columns: Vec::new() }
    }

    /// Adds a column, and returns its name.
    pub(crate) fn add(&mut self, name: impl Into<String>, expression: impl AsRef<str>) -> String {
        let name = name.into();
        self.columns.push(format!("{} AS {name}", expression.as_ref()));
        name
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

/// The result of the first condition that holds.
pub(super) fn case(branches: impl IntoIterator<Item = (String, String)>, otherwise: &str) -> String {
    let branches: Vec<String> = branches.into_iter().map(|(when, then)| format!("WHEN {when} THEN {then}")).collect();
    match branches.len() {
        0 => otherwise.to_owned(),
        1 => format!("CASE {} ELSE {otherwise} END", branches[0]),
        _ => format!("CASE\n      {}\n      ELSE {otherwise} END", branches.join("\n      ")),
    }
}

/// Operands joined by an operator, in brackets of a few each: databases limit the depth of an expression.
pub(super) fn chain(operands: &[String], operator: &str) -> String {
    const FEW: usize = 32;
    if operands.len() <= FEW {
        return operands.join(&format!("\n      {operator} "));
    }
    chain(&operands.chunks(FEW).map(|few| format!("({})", chain(few, operator))).collect::<Vec<_>>(), operator)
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

    /// A constant array of doubles, from their text.
    pub(super) fn array(self, numbers: impl Iterator<Item = String>) -> String {
        let mut list = String::new();
        numbers.for_each(|number| _ = write!(list, "{number},"));
        list.pop();
        match self {
            Self::DuckDb => format!("CAST('[{list}]' AS DOUBLE[])"),
            Self::Postgres => format!("CAST('{{{list}}}' AS DOUBLE PRECISION[])"),
        }
    }

    /// The array of an expression's values, as `member` runs from 1.
    pub(super) fn for_each_member(self, members: usize, expression: &str) -> String {
        match self {
            Self::DuckDb => format!("[{expression} FOR member IN generate_series(1, {members})]"),
            Self::Postgres => format!("ARRAY(SELECT {expression} FROM generate_series(1, {members}) AS member)"),
        }
    }

    /// An expression that reads these columns very many times. PostgreSQL would make each reading one key of a cache, of
    /// which it allows 1,664.
    pub(super) fn reading(self, columns: &[String], expression: String) -> String {
        match self {
            Self::DuckDb => expression,
            Self::Postgres => format!("(SELECT {expression} FROM (SELECT {} OFFSET 0) AS once)", columns.join(", ")),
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

    /// One query that takes `source` from a table, sets `constants` beside it, goes through the steps and selects
    /// `results`.
    pub(super) fn query(self, table: &str, [source, constants]: [&Step; 2], steps: &[Step], results: &Step) -> String {
        let list = |columns: &[String]| format!("\n    {}", columns.join(",\n    "));
        let select = |step: &Step| format!("  -- {}\n  SELECT{}", step.purpose, list(&step.columns));
        let (rows, model) = (format!("{}\n  FROM {}", select(source), identifier(table)), select(constants));
        let parts = steps.iter().flat_map(|step| {
            let named = move |(part, columns)| (format!("{}_{}", step.name, part + 1), step.purpose, list(columns));
            step.columns.chunks(MOST_COLUMNS).enumerate().map(named)
        });
        let (first, second, results) = (source.name, constants.name, select(results));
        match self {
            // Unless the constants are materialised, planning a `GROUP BY` over the view takes many seconds.
            Self::DuckDb => {
                let mut query = format!("WITH {first} AS (\n{rows}\n), {second} AS MATERIALIZED (\n{model}\n)");
                let mut last = format!("{first} CROSS JOIN {second}");
                for (name, purpose, columns) in parts {
                    _ = write!(query, ", {name} AS (\n  -- {purpose}\n  SELECT *,{columns}\n  FROM {last}\n)");
                    last = name;
                }
                format!("{query}\n{results}\n  FROM {last}")
            }
            // `OFFSET 0` keeps the planner from copying a step's expressions into every use of them. As the steps are
            // lateral, a filter on a kept column still reaches the table and its indexes.
            Self::Postgres => {
                let mut query = format!("{results}\nFROM (\n{rows}\n) AS {first} CROSS JOIN (\n{model}\n) AS {second}");
                for (name, purpose, columns) in parts {
                    _ = write!(
                        query,
                        " CROSS JOIN LATERAL (\n  -- {purpose}\n  SELECT{columns}\n  OFFSET 0\n) AS {name}"
                    );
                }
                query
            }
        }
    }
}
