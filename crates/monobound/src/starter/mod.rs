//! A first spec for a table: what each column looks like, with comments for the user to act on.
//!
//! A direction is the user's knowledge, not the data's, so a trend is only ever noted in a comment.

mod codes;
mod column;
mod group;
mod outcome;
mod trend;
mod words;

use rayon::prelude::*;

use crate::data::Column;
use crate::{Error, Result, limits};
use column::FeatureEntry;
use outcome::Outcome;
use words::{comment, key};

/// The text of a commented spec file that [`Model::fit`](crate::Model::fit) accepts for these columns as it is.
///
/// Numbers become free features and labels categorical ones. Identifiers, dates, constants and the like are commented
/// out, each with its reason.
///
/// ```
/// use monobound::data::Column;
///
/// let columns = [("late", Column::Numbers(&[0.0, 2.0, 0.0])), ("default", Column::Numbers(&[0.0, 1.0, 0.0]))];
/// let spec: monobound::Spec = monobound::starter::draft(&columns, "default")?.parse()?;
/// assert_eq!(spec.features()[0].name, "late");
/// # Ok::<(), monobound::Error>(())
/// ```
///
/// # Errors
/// [`Error::Data`] when the target is absent or cannot be learned, or no other column can be a feature.
pub fn draft(columns: &[(&str, Column<'_>)], target: &str) -> Result<String> {
    let batch = crate::data::Batch::new(columns.iter().copied())?;
    let outcome = Outcome::find(columns, target)?;
    let others = columns.par_iter().filter(|(name, _)| *name != target);
    let entries = others.map(|&(name, _)| match outcome.key_of(name) {
        Some(key) => Ok((name, FeatureEntry::left_out("\"free\"", format_args!("it is the `{key}`")))),
        None => Ok((name, FeatureEntry::of(name, batch.column(name)?, &outcome))),
    });
    let mut entries: Vec<(&str, FeatureEntry)> =
        entries.collect::<Vec<Result<_>>>().into_iter().collect::<Result<_>>()?;
    for (_, entry) in entries.iter_mut().filter(|(_, entry)| entry.is_used).skip(limits::FEATURES) {
        *entry =
            FeatureEntry::left_out(&entry.value, format_args!("a spec takes at most {} features", limits::FEATURES));
    }
    if !entries.iter().any(|(_, entry)| entry.is_used) {
        let example =
            entries.first().map(|(name, entry)| format!(" ({name:?}:{})", entry.notes.replace(['#', '\n'], "")));
        return Err(Error::in_table(format!(
            "no column but the target can be a feature{}; add columns of numbers or categories",
            example.unwrap_or_default()
        )));
    }

    let mut text = comment(&format!("A starter spec, from {} rows. `fit` takes it as it is.", batch.rows()));
    text += &outcome.declaration();
    text += &guide(&outcome.predicted());
    for (name, FeatureEntry { notes, value, is_used }) in &entries {
        text += &format!("\n{notes}{}{} = {value}\n", if *is_used { "" } else { "# " }, key(name));
    }
    Ok(text)
}

fn guide(predicted: &str) -> String {
    let directions = comment(&format!(
        "Bounds come from directions, and none is declared yet. Change \"free\" to \"increasing\" where you know that, \
         all else equal, {predicted} never falls as the feature grows, or to \"decreasing\" where it never rises. The \
         trends below are only hints: each is of one column alone, and may be another's doing."
    ));
    format!(
        r#"
# Lists of features with one direction, most important first; and features that may interact:
# strong = [["late_90", "late_30"]]
# weak = [["late_this_year", "late_last_year"]]
# groves = [["latitude", "longitude"]]

{directions}#
# Over part of the range only:  age = {{ shape = "decreasing", within = [18, 45] }}
# For grades that are text:     grade = {{ shape = "increasing", order = ["A", "B", "C"] }}
# For what a person can alter:  loan = {{ shape = "increasing", action = {{ step = 500, limit = 1000 }} }}
# For numbers that are labels:  region = "categorical"
#
# Remove any column that is not known when the prediction is made, or that you may not use.
[features]
"#
    )
}
