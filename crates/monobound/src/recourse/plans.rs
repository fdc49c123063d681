//! The cheapest changes after which a row is confident, and its whole interval is on the favourable side.

use rayon::prelude::*;

use super::Approval;
use super::ladder::{quantity, written};
use super::lever::Lever;
use super::problem::{Axis, RowProblem};
use crate::choice::choice;
use crate::data::{Batch, Series};
use crate::encode::{Decoded, Source, series};
use crate::ensemble::Ensemble;
use crate::order::Side;
use crate::predict::{PredictOptions, Prediction, Predictions, Scored};
use crate::progress::Meter;
use crate::search::{Cheapest, Problem, Stop};
use crate::{Error, Progress, Result, limits};

choice! {
    /// What the search for a plan came to.
    Status, "status" {
        /// The row is approved as it is.
        Approved = "approved",
        /// There is a plan.
        Found = "found",
        /// It is proven that there is none.
        None = "none",
        /// None was found, but there may be one.
        Stopped = "stopped",
    }
}

/// One line of the answer.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Plan {
    /// Its row, counted from 0.
    pub row: usize,
    /// Its place among that row's plans, counted from 0.
    pub rank: usize,
    /// Whether it is a plan.
    pub status: Status,
    /// The features that change, each with its new number or its new grade's position.
    pub changes: Vec<(usize, f64)>,
    /// What they cost together.
    pub cost: Option<f64>,
    /// Whether it is proven that no plan is cheaper, or that there is none.
    pub exact: bool,
    /// The prediction after the changes.
    pub mean: Option<f64>,
    /// The lower and the upper end of its interval.
    pub bounds: [Option<f64>; 2],
    /// What stands in the way, where there is no plan.
    pub reason: Option<String>,
}

/// The answer for a batch: one line or more for each row, in order.
pub struct Plans<'a> {
    predictions: Predictions<'a>,
    lines: Vec<Plan>,
}

/// An ensemble with checked options, ready to find plans for any number of batches.
pub struct Planner<'a> {
    pub(super) approval: Approval<'a>,
    pub(super) levers: Vec<Lever<'a>>,
}

impl<'a> Planner<'a> {
    /// The options' budget is for each plan.
    ///
    /// # Errors
    /// [`Error::Option`] when no feature has an `action`, there is no threshold, or the adverse side is not known; and
    /// those of [`Predictor::new`](crate::Predictor::new).
    pub fn new(ensemble: &'a dyn Ensemble, options: &PredictOptions) -> Result<Self> {
        if ensemble.encoder().spec().features().iter().all(|feature| feature.action.is_none()) {
            return Err(Error::Option(
                "no feature has an `action`; in the spec, add `action = true` to each increasing or decreasing feature \
                 that the person can change, and fit again"
                    .into(),
            ));
        }
        let approval = Approval::new(ensemble, options)?;
        Ok(Self { levers: Lever::all(&approval), approval })
    }

    /// Up to `most` plans for each row, on the current rayon thread pool. Each further plan leaves alone at least one
    /// feature of every earlier one. A row's answer does not depend on the other rows.
    ///
    /// # Errors
    /// [`Error::Option`] when `most` is out of range, and those of [`Predictor::predict`](crate::Predictor::predict).
    pub fn plans<'b>(&self, batch: &Batch<'b>, most: usize, progress: &dyn Progress) -> Result<Plans<'b>>
    where
        'a: 'b,
    {
        if !(1..=limits::PLANS).contains(&most) {
            return Err(Error::Option(format!("plans must be from 1 to {}; got {most}", limits::PLANS)));
        }
        let predictions = self.approval.predictor.predict(batch, &|_| progress.report(0.0))?;
        let meter = Meter::new(progress, predictions.iter().filter(|row| !self.approves(row)).count());
        let of_row = |row: usize| self.plan_row(&predictions, row, most, &meter);
        let lines: Vec<_> =
            (0..predictions.len()).into_par_iter().with_max_len(16).map(of_row).collect::<Result<_>>()?;
        Ok(Plans { lines: lines.into_iter().flatten().collect(), predictions })
    }

    pub(crate) fn approves(&self, prediction: &Prediction<'_>) -> bool {
        prediction.decided_by(&self.approval.decider) == self.approval.decision
    }

    /// The lines of one row. One that is not approved is a step of the `meter`.
    pub(crate) fn plan_row(
        &self,
        predictions: &Predictions<'_>,
        row: usize,
        most: usize,
        meter: &Meter<'_>,
    ) -> Result<Vec<Plan>> {
        let prediction = predictions.row(row);
        if self.approves(&prediction) {
            let (mean, bounds) = (Some(prediction.score.mean), prediction.bounds());
            return Ok(vec![Plan { cost: Some(0.0), mean, bounds, ..Plan::empty(row, Status::Approved, None) }]);
        }
        let (source, encoder) = (predictions.source(), self.approval.ensemble.encoder());
        let own = source.encode_row(row);
        let axis = |lever| Axis::new(lever, own.row(0), quantity(encoder, source, row, lever.at)?);
        let problem = RowProblem::new(&self.approval, own.row(0), self.levers.iter().filter_map(axis).collect());
        let lines = match self.obstacle(&problem) {
            Some(reason) => vec![Plan::empty(row, Status::None, Some(&reason))],
            None => self.search(&problem, row, most, meter)?,
        };
        meter.advance(1).map(|()| lines)
    }

    /// What rules out every plan, whatever the predictions are.
    fn obstacle(&self, problem: &RowProblem<'_>) -> Option<String> {
        let furthest = problem.rows(&[problem.axes.iter().map(|axis| axis.ladder.len - 1).collect()]);
        let can_mend = |feature: usize| {
            problem.axes.iter().any(|axis| axis.ladder.at == feature && axis.ladder.usable_from(0) < axis.ladder.len)
        };
        let encoder = self.approval.ensemble.encoder();
        match encoder.lasting_doubt(furthest.row(0), can_mend) {
            Some(doubt) => Some(format!("no change that is allowed mends this ({})", encoder.describe(doubt))),
            None => problem.axes.is_empty().then(|| "no feature can be changed any further".into()),
        }
    }

    fn search(&self, problem: &RowProblem<'_>, row: usize, most: usize, meter: &Meter<'_>) -> Result<Vec<Plan>> {
        let Some(mut search) = Cheapest::new(problem, self.approval.predictor.options.search.budget, meter)? else {
            let reason = "even the furthest changes that are allowed fall short";
            return Ok(vec![Plan::empty(row, Status::None, Some(reason))]);
        };
        let mut plans = Vec::new();
        while plans.len() < most {
            let (found, stop) = search.next()?;
            let Some(point) = found else {
                let (status, reason) = match stop {
                    Stop::Proven => (Status::None, "the model is unsure of every change that would be enough"),
                    _ => (Status::Stopped, "the search found no change that the model is sure of, and stopped early"),
                };
                plans.extend(plans.is_empty().then(|| Plan::empty(row, status, Some(reason))));
                break;
            };
            let moved = problem.axes.iter().zip(&point).filter(|(_, position)| **position > 0);
            let changes = moved.map(|(axis, &position)| (axis.ladder.at, axis.ladder.number(position))).collect();
            let cost = point.iter().enumerate().map(|(axis, &position)| problem.cost(axis, position)).sum();
            let plan = Plan::found(row, changes, cost, &self.approval.score(&problem.rows(&[point]))?[0]);
            plans.push(Plan { rank: plans.len(), exact: stop == Stop::Proven, ..plan });
        }
        Ok(plans)
    }

    /// The plan that takes a row of the `data` to the values in a line of the `claims`, by plain scoring; or why that is
    /// none.
    pub(crate) fn replay(
        &self,
        (data, row): (&Source<'_>, usize),
        (claims, line): (&Source<'_>, usize),
    ) -> Result<std::result::Result<Plan, String>> {
        let (encoder, mut point) = (self.approval.ensemble.encoder(), data.encode_row(row));
        let (mut changes, mut cost) = (Vec::new(), 0.0);
        for lever @ &Lever { at, feature, .. } in &self.levers {
            let objection = match [(data, row), (claims, line)].map(|(of, row)| quantity(encoder, of, row, at)) {
                [from, to] if from == to && data.value(row, at) == claims.value(line, at) => None,
                [Some(from), Some(to)] => {
                    changes.push((at, to));
                    encoder.spec().change(&mut point.values, at, to);
                    cost += lever.cost(from, to);
                    lever.objection(from, to)
                }
                _ => Some("is from or to a missing value or a code"),
            };
            if let Some(objection) = objection {
                return Ok(Err(format!("the change of {} {objection}", feature.name)));
            }
        }
        let scored = self.approval.score(&point)?[0];
        Ok(match scored.doubt {
            Some(doubt) => Err(format!("the changed row is not confident ({})", encoder.describe(doubt))),
            None if !self.approval.is_cleared_by(&scored) => {
                Err(format!("the changed row's interval does not clear the threshold, {}", self.approval.threshold))
            }
            None => Ok(Plan::found(row, changes, cost, &scored)),
        })
    }
}

impl Plan {
    fn empty(row: usize, status: Status, reason: Option<&str>) -> Self {
        let (exact, reason) = (status != Status::Stopped, reason.map(String::from));
        Self { row, rank: 0, status, changes: Vec::new(), cost: None, exact, mean: None, bounds: [None; 2], reason }
    }

    fn found(row: usize, changes: Vec<(usize, f64)>, cost: f64, scored: &Scored) -> Self {
        let (mean, bounds) = (Some(scored.score.mean), scored.interval.map(Some));
        Self { changes, cost: Some(cost), mean, bounds, ..Self::empty(row, Status::Found, None) }
    }
}

impl Plans<'_> {
    /// The lines, in the order of their rows.
    pub fn lines(&self) -> &[Plan] {
        &self.lines
    }

    /// The named columns, with one entry for each line. `rows_before` came before this batch.
    pub fn columns(&self, rows_before: usize) -> Vec<(String, Series)> {
        let lines = || self.lines.iter();
        let numbers = |of: &dyn Fn(&Plan) -> Option<f64>| {
            Series::Numbers(lines().map(|line| of(line).unwrap_or(f64::NAN)).collect())
        };
        let statuses = Status::ALL.iter().map(Status::to_string).collect();
        let named = [
            ("row", Series::Counts(lines().map(|line| (rows_before + line.row + 1) as u64).collect())),
            ("plan", Series::Counts(lines().map(|line| line.rank as u64 + 1).collect())),
            ("status", Series::Text { codes: lines().map(|line| line.status as u32).collect(), labels: statuses }),
            ("cost", numbers(&|line| line.cost)),
            ("exact", Series::Flags(lines().map(|line| line.exact).collect())),
            ("mean", numbers(&|line| line.mean)),
            ("lower", numbers(&|line| line.bounds[Side::Lower as usize])),
            ("upper", numbers(&|line| line.bounds[Side::Upper as usize])),
        ];
        let mut columns = Vec::from(named.map(|(name, series)| (name.to_owned(), series)));
        let (encoder, source) = (self.predictions.ensemble.encoder(), self.predictions.source());
        for (at, feature) in encoder.spec().features().iter().enumerate().filter(|(_, of)| of.action.is_some()) {
            let cell = |line: &Plan| {
                let changed = line.changes.iter().find(|(own, _)| *own == at).map(|&(_, number)| number);
                match changed.or_else(|| quantity(encoder, source, line.row, at)) {
                    _ if line.cost.is_none() => Decoded::Missing,
                    Some(number) => written(feature, number),
                    None => source.as_written(line.row, at),
                }
            };
            columns.push((format!("to:{}", feature.name), series(feature, lines().map(cell))));
        }
        columns.push(("reason".into(), Series::texts(lines().map(|line| line.reason.clone()))));
        columns
    }
}
