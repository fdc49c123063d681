//! A query as steps, each of which works out one column from those before it and from constant arrays.
//!
//! The steps are the same few for every model, which lies wholly in the constants. So planning costs little however
//! many features there are.

use std::fmt::{Display, Write};

use super::dialect::{Dialect, identifier, joined};

pub(super) struct Query {
    pub dialect: Dialect,
    source: Vec<String>,
    constants: Vec<String>,
    /// Each with its name and purpose.
    steps: Vec<(String, &'static str, String)>,
}

impl Query {
    pub(super) fn new(dialect: Dialect) -> Self {
        Self { dialect, source: Vec::new(), constants: Vec::new(), steps: Vec::new() }
    }

    /// Adds a column that reads the user's table. This and the other methods return the column's name.
    pub(super) fn source(&mut self, name: impl Display, expression: &str) -> String {
        self.source.push(format!("{expression} AS {name}"));
        name.to_string()
    }

    pub(super) fn constant(&mut self, name: impl Display, expression: &str) -> String {
        self.constants.push(format!("{expression} AS {name}"));
        name.to_string()
    }

    pub(super) fn doubles(&mut self, name: impl Display, numbers: impl IntoIterator<Item = f64>) -> String {
        let shortest = |number: f64| if number == 0.0 { "0".into() } else { format!("{number:e}") };
        self.constant(name, &self.dialect.doubles(numbers.into_iter().map(shortest)))
    }

    pub(super) fn integers(&mut self, name: impl Display, numbers: impl IntoIterator<Item: Display>) -> String {
        self.constant(name, &self.dialect.integers(numbers))
    }

    pub(super) fn step(&mut self, name: impl Display, purpose: &'static str, expression: impl Display) -> String {
        self.steps.push((name.to_string(), purpose, expression.to_string()));
        name.to_string()
    }

    /// The statement that makes or replaces a view of the `kept` columns and the `results`, each a name and an expression.
    pub(super) fn view(&self, name: &str, table: &str, kept: &[[String; 2]], results: &[[String; 2]]) -> String {
        let select =
            |purpose: &str, columns: &[String]| format!("  -- {purpose}\n  SELECT {}", joined(columns, ",\n    "));
        let rows = select("The kept columns, and the features as text.", &self.source);
        let (rows, model) = (format!("{rows}\n  FROM {}", identifier(table)), select("The model.", &self.constants));
        let named = |[name, expression]: &[String; 2]| format!("{expression} AS {}", identifier(name));
        let results = results.iter().map(|[name, expression]| match self.dialect {
            // A filter stops at an `unnest`. Otherwise every step would be copied into it, once for each use.
            Dialect::DuckDb => named(&[name.clone(), format!("unnest([{expression}])")]),
            Dialect::Postgres => named(&[name.clone(), expression.clone()]),
        });
        let results = Vec::from_iter(kept.iter().map(named).chain(results));
        let (results, name) = (select("An unsure row has no bounds, and is referred.", &results), identifier(name));
        let mut query = format!("CREATE OR REPLACE VIEW {name} AS\n");
        match self.dialect {
            Dialect::DuckDb => {
                // No such name can hide the table's own.
                let alias = |step: &str| identifier(&format!("{table} {step}"));
                let (first, second) = (alias("rows"), alias("model"));
                // Materialised, the constants are made once, and not again for each batch of rows.
                _ = write!(query, "WITH {first} AS (\n{rows}\n), {second} AS MATERIALIZED (\n{model}\n)");
                let mut last = format!("{first} CROSS JOIN {second}");
                for (name, purpose, expression) in &self.steps {
                    let step = select(purpose, &[format!("*, {expression} AS {name}")]);
                    _ = write!(query, ", {} AS (\n{step}\n  FROM {last}\n)", alias(name));
                    last = alias(name);
                }
                format!("{query}\n{results}\n  FROM {last};\n")
            }
            Dialect::Postgres => {
                // `OFFSET 0` keeps the planner from copying a step into every use of it. As the steps are lateral, a
                // filter on a kept column still reaches the table and its indexes.
                _ = write!(query, "{results}\nFROM (\n{rows}\n) AS source CROSS JOIN (\n{model}\n) AS model");
                for (name, purpose, expression) in &self.steps {
                    let step = select(purpose, &[format!("{expression} AS {name} OFFSET 0")]);
                    _ = write!(query, " CROSS JOIN LATERAL (\n{step}\n) AS {name}_step");
                }
                let mut tag = "view".to_owned();
                while query.contains(&format!("${tag}")) {
                    tag.push('_');
                }
                format!(
                    "-- Replacing a view keeps its grants. One with other columns has to be dropped first.\n\
                     DO ${tag}$ BEGIN FOR attempt IN 1..2 LOOP BEGIN\n{query};\nEXIT;\n\
                     EXCEPTION WHEN invalid_table_definition THEN DROP VIEW {name};\nEND; END LOOP; END ${tag}$;\n"
                )
            }
        }
    }
}
