//! One row's recourse, as a problem for the search.

use super::Approval;
use super::ladder::Ladder;
use super::lever::Lever;
use crate::Result;
use crate::encode::{Rows, Value};
use crate::search::{Point, Problem, Region, Verdict, partition_point};

/// The first rungs of a ladder are worked out once, as the search keeps coming back to them.
const KEPT: usize = 512;
/// Points that are scored together, at least: a whole vector of them.
const AT_ONCE: usize = crate::lanes::LANES;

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
}
