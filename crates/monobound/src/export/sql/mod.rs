//! Stage one as a view: one statement, with the model's tables inside it as arrays.

mod axes;
mod cells;
mod dialect;
mod formulas;
mod query;
mod reasons;
mod terms;
mod trees;
mod verdict;

use std::collections::HashSet;

use monobound_support::words::percent;

pub use dialect::Dialect;

use crate::ensemble::{Ensemble, Policy};
use crate::reasons::reason_column;
use crate::{Error, Model, PredictOptions, Result, Scorer};
use dialect::identifier;
use query::Query;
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
    /// How many columns of reason codes to add, from `reason_1` on.
    pub reasons: usize,
}

impl View {
    /// Over this table, and without any of its columns.
    pub fn new(dialect: Dialect, table: impl Into<String>) -> Self {
        Self { dialect, table: table.into(), keep: Vec::new(), reasons: 0 }
    }

    fn name(&self) -> String {
        format!("{}_scored", self.table)
    }

    fn check(&self, model: &Model) -> Result<()> {
        let features = model.spec().columns().map(|feature| &feature.name);
        let (mut names, mut folded) = (features.clone().chain(&self.keep).chain([&self.table]), HashSet::new());
        let twin = features.clone().find(|name| !folded.insert(name.to_ascii_lowercase()));
        let reasons = Vec::from_iter((0..self.reasons).map(reason_column));
        let is_taken = |&(position, name): &(usize, &String)| {
            let earlier = self.keep[..position].iter().chain(&reasons).map(String::as_str);
            earlier.chain(RESULTS).any(|other| other.eq_ignore_ascii_case(name))
        };
        let problem = if let Some(name) = names.find(|name| name.is_empty() || name.contains('\0')) {
            format!("{name:?} cannot be a name in SQL")
        } else if let Some((_, name)) = self.keep.iter().enumerate().find(is_taken) {
            format!("the view would have two columns named {name:?}; do not keep it, or rename it")
        } else if let Some(name) = twin.filter(|_| self.dialect == Dialect::DuckDb) {
            format!(
                "DuckDB cannot tell {name:?} from a feature that differs only in letter case; rename one, and fit again"
            )
        } else if self.dialect == Dialect::Postgres && self.name().len() > LONGEST_POSTGRES_NAME {
            format!("{:?} is longer than the {LONGEST_POSTGRES_NAME} bytes of a name in PostgreSQL", self.name())
        } else {
            return Ok(());
        };
        Err(Error::Option(problem))
    }
}

/// A script that makes a view with the kept columns and `mean`, `variance`, `confident`, `lower`, `upper`, `decision`
/// and any reason codes. A confident row gets the answer of [`Model::predict`], to rounding. SQL cannot search, so an unsure row
/// has no bounds and is referred.
///
/// # Errors
/// [`Error::Option`] when a name cannot be used, and those of [`Scorer::new`] and [`Scorer::score`].
pub fn sql(model: &Model, options: &PredictOptions, view: &View) -> Result<String> {
    let (scorer, dialect, mut query) = (Scorer::new(model, options)?, view.dialect, Query::new(view.dialect));
    if view.reasons > 0 && model.trees().is_some() {
        return Err(Error::Option(
            "SQL gives no reasons for a model with trees; take them from `predict`, or fit with trees = \"none\" and no champion".into(),
        ));
    }
    let reasons = scorer.reasons(view.reasons)?;
    view.check(model)?;
    let keep =
        |(name, count): (&String, usize)| [name.clone(), query.source(format!("kept_{count}"), &identifier(name))];
    let kept = Vec::from_iter(view.keep.iter().zip(1..).map(keep));

    cells::read(model.encoder(), &mut query);
    let readable = format!("{} = {}", dialect.aggregate("count", "heights"), model.spec().features().len());
    let has_offset = model.spec().offset().map(|at| format!(" AND {} < {:e}", cells::height(at), cells::LEVELS));
    query.step("readable", "Whether every cell could be read.", readable + &has_offset.unwrap_or_default());
    terms::sum(model, &mut query);
    trees::sum(model, &mut query);
    let verdict = Verdict::new(model, scorer.policy(), dialect);
    verdict.add_steps(&mut query);
    reasons.map(|reasons| reasons::rank(reasons, view.reasons, &mut query)).transpose()?;

    let [lower, upper] = ["low", "high"].map(|end| format!("CASE WHEN confident THEN {end} END"));
    let expressions = ["mean", "variance", "confident", &lower, &upper, &verdict.decision()].map(str::to_owned);
    let results = RESULTS.iter().zip(expressions).map(|(&name, expression)| [name.to_owned(), expression]);
    let codes = (0..view.reasons).map(|rank| [reason_column(rank), format!("reasons[{}]", rank + 1)]);
    let statement = query.view(&view.name(), &view.table, &kept, &Vec::from_iter(results.chain(codes)));
    Ok(format!("{}\n{statement}", heading(model, scorer.policy())))
}

/// A sentence on how many more rows a view refers than `predict` does under this policy.
pub fn extra_referrals(model: &Model, policy: &Policy) -> String {
    let usual = Policy::usual(model, policy.measure);
    let share = match model.population().filter(|_| usual.is_fitted() && policy.epsilon >= usual.epsilon) {
        Some(training) => {
            let unsure = Policy::UNSURE_SHARE + model.encoder().uncovered_by_chance(training.cases);
            format!("up to about {} of rows like those of training", percent(unsure.min(1.0)))
        }
        None => "up to the share of unsure rows, which `evaluate` gives".into(),
    };
    format!("The view cannot search, so it also refers the unsure rows that `predict` decides: {share}.")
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
neither a number nor a known grade, or with a missing offset, has no mean, and is referred.

Labels match whatever their spacing, the case of the letters A to Z, and a number's idle zeros (038 and 38.0 are 38).
Those that the model keeps apart match only as they are spelled. Other variations that `predict` accepts, such as the
case of accented letters, count here as labels that training did not see, and their rows are referred.",
        env!("CARGO_PKG_VERSION"),
        model.fingerprint(),
        policy.fingerprint(),
    );
    text.lines().map(|line| format!("-- {line}").trim_end().to_owned() + "\n").collect()
}
