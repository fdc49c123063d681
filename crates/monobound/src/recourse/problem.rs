//! One row's recourse, as a problem for the search.

use super::Approval;
use super::ladder::Ladder;
use super::lever::Lever;
use crate::Result;
use crate::encode::{Rows, Value};
use crate::ensemble::{DecisionRule, Sums, Vertices};
use crate::lanes::{LANES, Lanes};
use crate::search::{Point, Problem, Region, Separable, Verdict, partition_point};

/// The first rungs of a ladder are worked out once, as the search keeps coming back to them.
const KEPT: usize = 512;
/// Points that are scored together, at least: a whole vector of them.
const AT_ONCE: usize = LANES;

pub(super) struct RowProblem<'a> {
    approval: &'a Approval<'a>,
    row: &'a [Value],
    pub axes: Vec<Axis<'a>>,
}

/// A lever that this row can pull.
pub(super) struct Axis<'a> {
    pub lever: &'a Lever<'a>,
    pub ladder: Ladder<'a>,
    kept: Vec<Rung>,
}

#[derive(Clone, Copy)]
struct Rung {
    number: f64,
    cost: f64,
    usable_from: usize,
}

impl<'a> Axis<'a> {
    /// From the row's `own` number, as far as its formulas keep their directions.
    pub(super) fn new(lever: &'a Lever<'a>, row: &[Value], own: f64) -> Option<Self> {
        let mut ladder = lever.ladder(own)?;
        ladder.len = partition_point(1..ladder.len, |position| ladder.is_monotone(row, [0, position]));
        let mut axis = (ladder.len > 1).then_some(Self { lever, ladder, kept: Vec::new() })?;
        axis.kept = (0..axis.ladder.len.min(KEPT)).map(|position| axis.rung(position)).collect();
        Some(axis)
    }

    #[inline]
    fn rung(&self, position: usize) -> Rung {
        self.kept.get(position).copied().unwrap_or_else(|| Rung {
            number: self.ladder.number(position),
            cost: self.lever.cost(self.ladder.number(0), self.ladder.number(position)),
            usable_from: self.ladder.usable_from(position),
        })
    }
}

impl<'a> RowProblem<'a> {
    pub(super) fn new(approval: &'a Approval<'a>, row: &'a [Value], axes: Vec<Axis<'a>>) -> Self {
        Self { approval, row, axes }
    }

    /// The rows that these points stand for.
    pub(super) fn rows(&self, points: &[Point]) -> Rows {
        let (mut rows, spec) = (Rows::new(self.row.len()), self.approval.ensemble.encoder().spec());
        rows.values.reserve(points.len() * self.row.len());
        for point in points {
            let row = rows.push(self.row);
            for (axis, &position) in self.axes.iter().zip(point).filter(|(_, position)| **position > 0) {
                spec.change(row, axis.ladder.at, axis.rung(position).number);
            }
        }
        rows
    }
}

impl Problem for RowProblem<'_> {
    fn whole(&self) -> Region {
        self.axes.iter().map(|axis| 0..axis.ladder.len).collect()
    }

    fn cost(&self, axis: usize, position: usize) -> f64 {
        self.axes[axis].rung(position).cost
    }

    fn usable_from(&self, axis: usize, position: usize) -> usize {
        self.axes[axis].rung(position).usable_from
    }

    fn merits(&self, points: &[Point]) -> Result<Vec<f64>> {
        let means = if points.is_empty() { Vec::new() } else { self.approval.ensemble.means(&self.rows(points))? };
        Ok(means.iter().map(|&mean| self.approval.margin(mean, means[0])).collect())
    }

    fn verdicts(&self, points: &[Point]) -> Result<Vec<Verdict>> {
        let (rows, spec) = (self.rows(points), self.approval.ensemble.encoder().spec());
        let verdict = |(row, scored)| match self.approval.is_cleared_by(&scored) {
            // Changes that together turn a formula round say nothing of those before them.
            _ if !spec.keeps_directions(self.row, row) => Verdict::Unsure,
            false => Verdict::Short,
            true if scored.doubt.is_some() => Verdict::Unsure,
            true => Verdict::Passes,
        };
        Ok(rows.iter().zip(self.approval.score(&rows)?).map(verdict).collect())
    }

    fn at_once(&self) -> usize {
        self.approval.ensemble.rows_at_once().max(AT_ONCE)
    }

    /// They are for an additive model, when no two axes share a block and none is too long to tabulate.
    fn separable(&self) -> Option<Separable<'_>> {
        let Approval { ensemble, ref predictor, side, threshold, .. } = *self.approval;
        let (model, policy, spec) = (ensemble.certified()?, predictor.policy(), ensemble.encoder().spec());
        let (additive, width) = (model.additive(), model.additive().output().width());
        let block = |axis: &Axis<'_>| additive.blocks().iter().position(|block| block.contains(&axis.ladder.at));
        let blocks = self.axes.iter().map(block).collect::<Option<Vec<_>>>()?;
        let is_shared = (0..blocks.len()).any(|axis| blocks[..axis].contains(&blocks[axis]));
        let is_long = self.axes.iter().any(|axis| axis.ladder.len > KEPT);
        if is_shared || is_long || model.trees().is_some() || policy.rule != DecisionRule::Interval {
            return None;
        }
        let summands = additive.around(self.row);
        let add_up = |blocks: &[Option<usize>], points: &Rows| {
            let (mut central, mut members) = (vec![0.0; points.len()], vec![Lanes::default(); points.len() * width]);
            for &block in blocks {
                summands.add(block, points, Sums { central: &mut central, members: &mut members });
            }
            Vertices { central, members }
        };
        let along = |(axis, &block): (&Axis<'_>, &usize)| {
            let mut points = Rows { values: self.row.repeat(axis.kept.len()), width: self.row.len() };
            for (point, rung) in points.values.chunks_exact_mut(self.row.len()).zip(&axis.kept).skip(1) {
                spec.change(point, axis.ladder.at, rung.number);
            }
            add_up(&[Some(block)], &points)
        };
        let others = (0..additive.blocks().len()).filter(|block| !blocks.contains(block));
        let base = add_up(&Vec::from_iter(others.map(Some).chain([None])), &Rows::one(self.row));
        let axes = self.axes.iter().zip(&blocks).map(along).collect();
        let quantiles = model.quantiles(policy).sparing(model.known_sums(&Rows::one(self.row), 0, 1)[0]);
        Separable::new((additive.output(), &quantiles, policy), (side, threshold), base, axes)
    }
}
