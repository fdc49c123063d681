//! Stage one as a view: one statement, with the model's tables inside it as arrays.

mod cells;
mod dialect;
mod terms;
mod verdict;

pub use dialect::Dialect;

use crate::ensemble::{Certified, Ensemble, Mean, Policy};
use crate::{Error, Model, PredictOptions, Predictor, Result};
use cells::{Cells, height, is_within, level};
use dialect::{Step, chain, identifier};
use terms::Terms;
use verdict::Verdict;

/// The view's own columns.
const RESULTS: [&str; 6] = ["mean", "variance", "confident", "lower", "upper", "decision"];
/// PostgreSQL cuts a longer name short, which could make it another's.
const LONGEST_POSTGRES_NAME: usize = 63;

/// The view to make.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct View {
    /// The database.
    pub dialect: Dialect,
    /// The table or view that holds the rows. The new view has this name and `_scored`.
    pub table: String,
    /// Its columns to copy, such as an identifier.
    pub keep: Vec<String>,
}

impl View {
    /// Over this table, and without any of its columns.
    pub fn new(dialect: Dialect, table: impl Into<String>) -> Self {
        Self { dialect, table: table.into(), keep: Vec::new() }
    }

    fn name(&self) -> String {
        format!("{}_scored", self.table)
    }

    fn check(&self, model: &Model) -> Result<()> {
        let features = model.spec().features().iter().map(|feature| &feature.name);
        let mut names = features.chain(&self.keep).chain([&self.table]);
        let is_taken = |&(position, name): &(usize, &String)| {
            let earlier = self.keep[..position].iter().map(String::as_str);
            earlier.chain(RESULTS).any(|other| other.eq_ignore_ascii_case(name))
        };
        let problem = if let Some(name) = names.find(|name| name.is_empty() || name.contains('\0')) {
            format!("{name:?} cannot be a name in SQL")
        } else if let Some((_, name)) = self.keep.iter().enumerate().find(is_taken) {
            format!("the view would have two columns named {name:?}; do not keep it, or rename it")
        } else if self.dialect == Dialect::Postgres && self.name().len() > LONGEST_POSTGRES_NAME {
            format!("{:?} is longer than the {LONGEST_POSTGRES_NAME} bytes of a name in PostgreSQL", self.name())
        } else {
            return Ok(());
        };
        Err(Error::Option(problem))
    }
}

/// A script that makes a view with the kept columns and `mean`, `variance`, `confident`, `lower`, `upper` and
/// `decision`. A confident row gets the answer of [`Model::predict`], to rounding. SQL cannot search, so an unsure row
/// has no bounds and is referred.
///
/// # Errors
/// [`Error::Option`] when a name cannot be used, and those of [`Predictor::new`].
pub fn sql(model: &Model, options: &PredictOptions, view: &View) -> Result<String> {
    view.check(model)?;
    let (policy, dialect) = (Predictor::new(model, options)?.policy().clone(), view.dialect);
    let mut source = Step::new("table_cells", "The kept columns, and the features as text.");
    let mut constants = Step::new(
        "model",
        "Each term's table: for one cell after another, every member's value and then any central model's.",
    );
    let mut results = Step::new("results", "An unsure row has no bounds, and is referred.");
    for (name, count) in view.keep.iter().zip(1..) {
        results.add(identifier(name), source.add(format!("kept_{count}"), identifier(name)));
    }

    let (reading, mut covered) = Cells::read(model.encoder(), dialect, &mut source);
    let readable = |feature| format!("({} IS NOT NULL OR {} IS NOT NULL)", height(feature), level(feature));
    let readable: Vec<String> = (0..covered.len()).map(readable).collect();
    let mut terms = Terms::new(dialect);
    for sum in model.encoder().sum_ranges() {
        covered.push(is_within(&terms.height(&sum.coordinate), sum.heights, sum.holes.iter().copied()));
    }
    let mut totals = Step::new("totals", "The sums of terms, and whether training covers the row.");
    let sum = terms.sum(model, &mut constants);
    totals.add("sums", dialect.for_each_member(model.members(), &sum("member")));
    if let Some(own) = model.boosted() {
        totals.add("boost", terms.trees(&own.forest));
    }
    if let Some(champion) = model.champion() {
        totals.add("champion", terms.trees(champion));
    } else if model.mean() == Mean::Central {
        totals.add("central", sum(&(model.members() + 1).to_string()));
    }
    totals.add("readable", chain(&readable, "AND"));
    totals.add("covered", chain(&covered, "AND"));

    let verdict = Verdict::new(model, &policy, dialect);
    let steps: Vec<Step> =
        reading.into_iter().chain(terms.steps()).chain([totals]).chain(verdict.steps(&mut constants)).collect();
    let [lower, upper] = ["low", "high"].map(|end| format!("CASE WHEN confident THEN {end} END"));
    let expressions = ["mean", "variance", "confident", &lower, &upper, &verdict.decision()];
    RESULTS.iter().zip(expressions).for_each(|(name, expression)| _ = results.add(identifier(name), expression));
    let query = dialect.query(&view.table, [&source, &constants], &steps, &results);
    Ok(format!("{}\nCREATE OR REPLACE VIEW {} AS\n{query};\n", heading(model, &policy), identifier(&view.name())))
}

/// It holds none of the user's text, which could end a comment.
fn heading(model: &Model, policy: &Policy) -> String {
    let text = format!(
        "Made by monobound {} from the model {}
under the policy {}: {policy}.

A confident row gets the answer of `monobound predict`, to rounding. SQL cannot search for witnesses, so an unsure row
has no bounds and is referred. So is a row within rounding of epsilon or of a limit. Without a threshold, the decision
is null.

Columns are matched by their exact names, and may have any type. NULL and blank text are missing, and among numbers so
are NaN and words such as NA. So is a cell that the model was fitted to take as missing. A row with a cell that is
neither a number nor a known grade has no mean, and is referred.

Labels match whatever their spacing, the case of the letters A to Z, and a number's idle zeros (038 and 38.0 are 38).
Those that the model keeps apart match only as they are spelled. Other variations that `predict` accepts, such as the
case of accented letters, count here as labels that training did not see, and their rows are referred.",
        env!("CARGO_PKG_VERSION"),
        model.fingerprint(),
        policy.fingerprint(),
    );
    text.lines().map(|line| format!("-- {line}").trim_end().to_owned() + "\n").collect()
}
