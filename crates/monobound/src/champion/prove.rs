//! Three answers for a booster: proven to obey the spec, shown by two rows to break it, or neither.
//!
//! The proof is tree by tree. A tree that falls may be masked by others, so it takes two rows that the whole booster puts
//! in the wrong order to show a fault.

use fearless_simd::Level;
use monobound_support::sample;

use super::bind::BoundForest;
use crate::encode::{Encoder, Rows, Value};
use crate::ensemble::Violation;
use crate::family::{Family, Link};
use crate::model::forest::Reversal;
use crate::order::{Pairs, Rule, Side, reaches};
use crate::{Error, Result};

/// These three limit the search for two rows in the wrong order. They decide only whether a booster is refused with
/// an example or without one, and never whether it is accepted.
const REVERSALS_PER_TREE: usize = 8;
const REVERSALS_TRIED: usize = 64;
const ROWS_PER_REVERSAL: usize = 128;
/// The rows from which each pair of a list is tried.
const LIST_ROWS: usize = 4000;
/// A smaller share of a sum is rounding in single precision.
const ROUNDING: f64 = 1e-6;

impl BoundForest {
    /// A `member` of an ensemble is named by its position.
    pub(super) fn prove_directions(&self, rows: &Rows, link: Option<Link>, member: Option<usize>) -> Result<()> {
        let mut reversals = self.forest.reversals(self.encoder.spec(), REVERSALS_PER_TREE);
        reversals.sort_by(|a, b| b.fall.total_cmp(&a.fall));
        let Some(first) = reversals.first() else { return Ok(()) };
        let name = member.map_or("the champion".into(), |member| format!("member {member}"));
        let rule = |reversal: &Reversal<'_>| Rule::alone(self.encoder.spec(), self.feature(reversal.axis));
        let (starts, values) = (sample(rows.len(), ROWS_PER_REVERSAL, 0), self.plain_values(rows));
        for reversal in reversals.iter().take(REVERSALS_TRIED) {
            let pairs = starts.iter().map(|&row| self.pair(reversal, rows.row(row), &values));
            self.refute(pairs, link, &name, rule(reversal), member)?;
        }
        Err(Error::Option(format!(
            "{name} cannot be proven to obey the spec, nor shown to break it. {} One of its trees goes against that, and \
             the others made up for it in every row that was tried. Train it under that constraint (in LightGBM, with \
             monotone_constraints_method = \"basic\"), or do not declare it.",
            rule(first)
        )))
    }

    /// Trees that split on a list's features one by one almost never keep its order, and no proof is tried.
    pub(super) fn prove_lists(&self, rows: &Rows) -> Result<()> {
        let spec = self.encoder.spec();
        let is_read = |feature: usize| (0..self.forest.axes.len()).any(|axis| self.feature(axis) == feature);
        let rules =
            Rule::all(spec).filter(|rule| rule.outranked.is_some_and(|less| is_read(less) || is_read(rule.feature)));
        let rules = Vec::from_iter(rules);
        for &rule in &rules {
            let (feature, grid) = (&spec.features()[rule.feature], &self.encoder.profiles()[rule.feature].grid);
            let steps = grid.windows(2).map(|step| [step[0], step[1]].map(|number| feature.height(number))).cycle();
            let pairs = sample(rows.len(), LIST_ROWS, 0).into_iter().zip(steps).filter_map(|(row, [from, to])| {
                let [mut under, mut over] = [rows.row(row).to_vec(), rows.row(row).to_vec()];
                rule.stage([from.min(to), from.max(to)], &mut under, &mut over).then_some([under, over])
            });
            self.refute(pairs, Some(spec.family().link_kind()), "the champion", rule, None)?;
        }
        rules.first().map_or(Ok(()), |rule| {
            Err(Error::Option(format!(
                "the champion cannot be proven to obey the spec, nor shown to break it. {rule} Trees over single \
                 features prove no such order; take the list out of the spec."
            )))
        })
    }

    fn feature(&self, axis: usize) -> usize {
        self.forest.axes[axis].coordinate.features()[0]
    }

    /// For each position of each axis, a value that a row has there, where one does.
    fn plain_values(&self, rows: &Rows) -> Vec<Vec<Value>> {
        let mut values = self.values.clone();
        for row in sample(rows.len(), LIST_ROWS, 0).into_iter().map(|row| rows.row(row)) {
            for (axis, position) in self.forest.locate(row).into_iter().enumerate() {
                values[axis][position] = row[self.feature(axis)];
            }
        }
        values
    }

    /// The rows before and after a reversal's step, as near to this row as it allows.
    fn pair(
        &self,
        Reversal { axis, from, turns, .. }: &Reversal<'_>,
        row: &[Value],
        values: &[Vec<Value>],
    ) -> [Vec<Value>; 2] {
        let (mut point, own) = (row.to_vec(), self.forest.locate(row));
        for axis in turns.iter().filter(|turn| !turn.admits(own[turn.axis])).map(|turn| turn.axis) {
            let open =
                (0..values[axis].len()).filter(|&at| turns.iter().all(|turn| turn.axis != axis || turn.admits(at)));
            point[self.feature(axis)] = values[axis][open.min_by_key(|at| at.abs_diff(own[axis])).unwrap_or(own[axis])];
        }
        let feature = &self.encoder.spec().features()[self.feature(*axis)];
        let [low, high] = feature.heights(feature.within);
        [*from, from + 1].map(|position| {
            point[self.feature(*axis)] = Value::from_height(values[*axis][position].height().clamp(low, high));
            let mut moved = point.clone();
            self.encoder.spec().follow(&mut moved);
            moved
        })
    }

    /// Fails with the worst of these pairs, if the whole booster puts the first row of any above the second.
    fn refute(
        &self,
        pairs: impl Iterator<Item = [Vec<Value>; 2]>,
        link: Option<Link>,
        name: &str,
        rule: Rule<'_>,
        member: Option<usize>,
    ) -> Result<()> {
        let encoder: &Encoder = &self.encoder;
        let sum = |point: &[Value]| self.forest.sums(Level::new(), &Rows::one(point), 0, 1)[0];
        let ordered = pairs.filter(|[under, over]| reaches(encoder.spec(), over, under, Side::Lower, Pairs::Declared));
        let scored = ordered.map(|pair| ([sum(&pair[0]), sum(&pair[1])], pair));
        let wrong = scored.filter(|([high, low], _)| high - low > ROUNDING * high.abs());
        let Some((sums, [under, over])) = wrong.max_by(|(a, _), (b, _)| (a[0] - a[1]).total_cmp(&(b[0] - b[1]))) else {
            return Ok(());
        };
        let family = match link {
            Some(Link::Logit) => Family::Bernoulli,
            Some(Link::Log) => Family::Poisson,
            _ => Family::Normal,
        };
        let heading = format!("{name} breaks a declared rule. {rule}");
        Err(Violation::error(encoder, heading, [&under, &over], sums.map(|sum| family.inverse(sum)), member))
    }
}
