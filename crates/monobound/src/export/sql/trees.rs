//! From `heights` to the sums of trees.

use super::axes::Axes;
use super::dialect::{Dialect, array, case, double, joined, number};
use super::query::Query;
use crate::model::forest::Tree;
use crate::model::{Axis, Model};

/// Adds the steps up to the `boost` of a model's own trees and the sum of its `champion`, where it has those.
pub(super) fn sum(model: &Model, query: &mut Query) {
    let forests =
        [("boost", "boost_", model.boosted().map(|own| &own.forest)), ("champion", "champion_", model.champion())];
    for (name, prefix, forest) in forests {
        let Some(forest) = forest else { continue };
        let (mut axes, places) =
            (Axes::new(query.dialect, prefix, model.spec().features().len()), format!("{prefix}places"));
        let place = |axis| {
            let [number, first] = axes.bare(axis);
            (format!("{places}[{number}]"), first)
        };
        let located = Vec::from_iter(forest.axes.iter().map(place));
        axes.locate(query);
        let values = forest.trees.iter().map(|root| tree(root, &forest.axes, &located)).chain([number(forest.base)]);
        let total = query.dialect.aggregate("sum", &array(values.map(|value| double(&value))));
        let total = match query.dialect {
            Dialect::DuckDb => total,
            // It would make each reading of the column one key of a cache, and allows 1,664.
            Dialect::Postgres => format!("(SELECT {total} FROM (SELECT {places} OFFSET 0) AS once)"),
        };
        query.step(name, "The sum of the trees.", total);
    }
}

/// For each of the axes, `located` has the row's place, and the place of the first position.
fn tree(node: &Tree, axes: &[Axis], located: &[(String, usize)]) -> String {
    let (axis, set, left, right) = match node {
        Tree::Leaf(value) => return number(*value),
        Tree::Split(axis, set, left, right) => (*axis, set, left, right),
    };
    let ((place, first), size) = (&located[axis], axes[axis].size());
    let runs = Vec::from_iter(set.runs(size).map(|[start, end]| first + start..first + end));
    let goes_right = match &runs[..] {
        [] => "FALSE".into(),
        [run] if run.end == first + size => format!("{place} >= {}", run.start),
        _ if axes[axis].knots.is_empty() => format!("{place} IN ({})", joined(runs.into_iter().flatten(), ", ")),
        _ => joined(runs.iter().map(|run| format!("{place} BETWEEN {} AND {}", run.start, run.end - 1)), " OR "),
    };
    case([(goes_right, tree(right, axes, located))], &tree(left, axes, located))
}
