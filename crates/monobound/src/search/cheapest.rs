//! The cheapest point that meets a monotone constraint and is confident, by branch and bound over regions.
//!
//! Along each axis the cost rises and the constraint only gets easier. So a region's nearest corner bounds its cost, and
//! its furthest corner says whether any of it can do. Each region is first cut down to what is cheaper than the
//! incumbent: the branch-reduce-and-bound method of Tuy (2000). It asks only for scores, and so suits any ensemble.

use super::domain::{Region, combinations};
use super::poll::Poll;
use super::{DEFAULT_BUDGET, Stop};
use crate::Result;
use crate::progress::Meter;

/// The positions along an axis at which its effect is sampled, to guide the search.
const SAMPLES: usize = 32;
/// A point has to be cheaper by this share, so that no proof goes through all that tie.
const ROUNDING: f64 = 1e-12;
/// A hopeless proof of confidence is still tried for this part of the budget.
const TRIAL: u64 = 16;

/// A position on each axis.
pub(crate) type Point = Vec<usize>;

/// How a point stands to the constraint.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// It falls short, and so does every point before it.
    Short,
    /// It meets it, but is not confident.
    Unsure,
    Passes,
}

/// The objective and the constraint. Position 0 of an axis is no change.
pub(crate) trait Problem {
    fn whole(&self) -> Region;

    /// It never falls along an axis. A point's is the sum over its axes.
    fn cost(&self, axis: usize, position: usize) -> f64;

    /// The first position from this one on that a solution may have; past the end if there is none.
    fn usable_from(&self, axis: usize, position: usize) -> usize;

    /// For each point, a number that rises as it comes nearer to the constraint. It only guides the search.
    fn merits(&self, points: &[Point]) -> Result<Vec<f64>>;

    fn verdicts(&self, points: &[Point]) -> Result<Vec<Verdict>>;

    /// How many points are worth judging in one call.
    fn at_once(&self) -> usize;
}

/// Searches one problem, any number of times.
pub(crate) struct Cheapest<'a, P> {
    problem: &'a P,
    budget: u64,
    poll: Poll<'a>,
    /// For each axis, some positions with the merit that they add.
    effects: Vec<Vec<(usize, f64)>>,
    /// Sets of axes, of none of which a solution may change all.
    banned: Vec<Vec<usize>>,
    incumbent: Option<Point>,
    /// What a point must cost less than.
    cutoff: f64,
    evaluations: u64,
}

impl<'a, P: Problem> Cheapest<'a, P> {
    pub(crate) fn new(problem: &'a P, budget: u64, meter: &'a Meter<'a>) -> Result<Self> {
        let (poll, effects, banned) = (Poll::new(meter), effects(problem)?, Vec::new());
        Ok(Self { problem, budget, poll, effects, banned, incumbent: None, cutoff: f64::INFINITY, evaluations: 0 })
    }

    /// The cheapest point that leaves alone some axis of each earlier answer, and why the search ended.
    pub(crate) fn next(&mut self) -> Result<(Option<Point>, Stop)> {
        (self.cutoff, self.evaluations) = (f64::INFINITY, 0);
        let stop = self.search()?;
        let found = self.incumbent.take();
        self.banned.extend(found.iter().map(|point| (0..point.len()).filter(|&axis| point[axis] > 0).collect()));
        Ok((found, stop))
    }

    fn search(&mut self) -> Result<Stop> {
        let Some(whole) = self.reduced(self.problem.whole()) else { return Ok(Stop::Proven) };
        self.climb(&whole)?;
        // What lies before the first solution comes first, which takes back all that it overshoots by.
        let before = self.incumbent.iter().map(|point| point.iter().map(|&end| 0..end + 1).collect());
        // Doubt mostly falls toward a region's furthest corner too, but no bound says so. So regions whose corner is unsure
        // wait until the others are done.
        let (mut open, mut unsure): (Vec<Region>, _) = ([whole].into_iter().chain(before).collect(), Vec::new());
        let mut limit = None;
        while !(open.is_empty() && unsure.is_empty()) {
            if open.is_empty() && limit.is_none() {
                unsure = unsure.into_iter().filter_map(|region| self.reduced(region)).collect();
                limit = Some(self.allowance(&unsure));
            }
            if self.evaluations >= limit.unwrap_or(self.budget) {
                return Ok(if self.evaluations < self.budget { Stop::ProofGivenUp } else { Stop::BudgetSpent });
            }
            let waiting = std::iter::from_fn(|| open.pop().or_else(|| limit.and_then(|_| unsure.pop())));
            let regions = Vec::from_iter(waiting.filter_map(|at| self.reduced(at)).take(self.problem.at_once()));
            let corners = Vec::from_iter(regions.iter().map(|at| at.iter().map(|open| open.end - 1).collect()));
            for (region, verdict) in regions.into_iter().zip(self.try_each(&corners)?).rev() {
                match verdict {
                    Verdict::Short => {}
                    Verdict::Unsure => unsure.extend(self.halves(region).into_iter().flatten()),
                    Verdict::Passes => open.extend(self.halves(region).into_iter().flatten()),
                }
            }
        }
        Ok(Stop::Proven)
    }

    /// The evaluations at which to stop, once only regions are left that have to be gone through point by point.
    fn allowance(&self, regions: &[Region]) -> u64 {
        let axes = Vec::from_iter(0..self.effects.len());
        let points = regions.iter().map(|region| combinations(&axes, region) as u64).fold(0, u64::saturating_add);
        // Whoever raises the budget wants the proof.
        let is_hopeless = points > self.budget && self.budget <= DEFAULT_BUDGET;
        if is_hopeless { self.budget.min(self.evaluations + self.budget / TRIAL) } else { self.budget }
    }

    /// Finds a first solution, by always taking the move that adds most merit for its cost.
    fn climb(&mut self, whole: &Region) -> Result<()> {
        let mut point: Point = whole.iter().map(|open| open.start).collect();
        while self.incumbent.is_none() && self.evaluations < self.budget {
            let step = || {
                let (axis, position) = self.best_move(&point)?;
                point[axis] = position;
                Some(point.clone())
            };
            let path = Vec::from_iter(std::iter::from_fn(step).take(self.problem.at_once()));
            if self.try_each(&path)?.is_empty() {
                break;
            }
        }
        Ok(())
    }

    fn best_move(&self, point: &[usize]) -> Option<(usize, usize)> {
        let mut best = (0.0, None);
        for axis in (0..point.len()).filter(|&axis| !self.is_banned(|other| other == axis || point[other] > 0)) {
            let (merit, cost) = (self.effect(axis, point[axis]), self.problem.cost(axis, point[axis]));
            for &(position, further) in self.effects[axis].iter().filter(|(position, _)| *position > point[axis]) {
                let worth = (further - merit) / (self.problem.cost(axis, position) - cost).max(f64::MIN_POSITIVE);
                best = if worth > best.0 { (worth, Some((axis, position))) } else { best };
            }
        }
        best.1
    }

    /// Judges points, and keeps the cheapest solution among them.
    fn try_each(&mut self, points: &[Point]) -> Result<Vec<Verdict>> {
        self.evaluations += points.len() as u64;
        self.poll.after(points.len() as u64)?;
        let verdicts = self.problem.verdicts(points)?;
        for (point, _) in points.iter().zip(&verdicts).filter(|(_, verdict)| **verdict == Verdict::Passes) {
            let cost = self.cost(point.iter().copied());
            let is_usable = || point.iter().enumerate().all(|(axis, &at)| self.problem.usable_from(axis, at) == at);
            if cost < self.cutoff && is_usable() && !self.is_banned(|axis| point[axis] > 0) {
                (self.incumbent, self.cutoff) = (Some(point.clone()), cost * (1.0 - ROUNDING));
            }
        }
        Ok(verdicts)
    }

    fn cost(&self, positions: impl Iterator<Item = usize>) -> f64 {
        positions.enumerate().map(|(axis, position)| self.problem.cost(axis, position)).sum()
    }

    fn is_banned(&self, is_changed: impl Fn(usize) -> bool) -> bool {
        self.banned.iter().any(|axes| axes.iter().copied().all(&is_changed))
    }

    /// The region without the positions that no better solution has; `None` when it holds none.
    fn reduced(&self, mut region: Region) -> Option<Region> {
        for (axis, open) in region.iter_mut().enumerate() {
            open.start = Some(self.problem.usable_from(axis, open.start)).filter(|&start| start < open.end)?;
        }
        let spare = self.cutoff - self.cost(region.iter().map(|open| open.start));
        if spare <= 0.0 || self.is_banned(|axis| region[axis].start > 0) {
            return None;
        }
        for axis in 0..region.len() {
            let (start, end) = (region[axis].start, region[axis].end);
            let most = self.problem.cost(axis, start) + spare;
            let is_affordable = |position: usize| self.problem.cost(axis, position) < most;
            if self.is_banned(|other| other == axis || region[other].start > 0) {
                region[axis].end = 1;
            } else if !is_affordable(end - 1) {
                region[axis].end = partition_point(start + 1..end, is_affordable);
            }
        }
        Some(region)
    }

    /// Along the axis whose ends differ most in merit; the cheaper half last. `None` for a single point.
    fn halves(&self, mut region: Region) -> Option<[Region; 2]> {
        // Until a region has settled which of their axes change, its furthest corner may be a banned one.
        let is_unsettled = |axis: &usize| region[*axis].start == 0 && region[*axis].end > 1;
        let at_risk = self.banned.iter().find(|axes| axes.iter().all(|&axis| region[axis].end > 1));
        let (axis, cut) = match at_risk.and_then(|axes| axes.iter().copied().find(is_unsettled)) {
            Some(axis) => (axis, 1),
            None => {
                let ends = |axis: usize| [region[axis].start, region[axis].end - 1].map(|at| self.effect(axis, at));
                let widths = (0..region.len()).filter(|&axis| region[axis].len() > 1).map(|axis| (axis, ends(axis)));
                let (axis, _) = widths.max_by(|(_, a), (_, b)| (a[1] - a[0]).total_cmp(&(b[1] - b[0])))?;
                (axis, region[axis].start + region[axis].len() / 2)
            }
        };
        let mut dearer = region.clone();
        (region[axis].end, dearer[axis].start) = (cut, cut);
        Some([dearer, region])
    }

    /// The merit that a position adds, between its samples.
    fn effect(&self, axis: usize, position: usize) -> f64 {
        let samples = &self.effects[axis];
        let next = samples.partition_point(|&(at, _)| at < position).min(samples.len() - 1);
        let ((from, low), (to, high)) = (samples[next.saturating_sub(1)], samples[next]);
        high - (high - low) * to.saturating_sub(position) as f64 / (to - from).max(1) as f64
    }
}

/// Each axis's effect alone, with the others unchanged and with them at their furthest. The samples lie closest at first.
fn effects(problem: &impl Problem) -> Result<Vec<Vec<(usize, f64)>>> {
    let whole = problem.whole();
    let positions = |axis: usize| {
        let last = whole[axis].end - 1;
        let sample = |at: usize| ((last as f64 * (at as f64 / SAMPLES as f64).powi(2)) as usize).max(at).min(last);
        let usable = (1..=SAMPLES).map(|at| problem.usable_from(axis, sample(at)).min(last));
        let mut positions = Vec::from_iter([0].into_iter().chain(usable));
        positions.dedup();
        positions
    };
    let positions = Vec::from_iter((0..whole.len()).map(positions));
    let mut points = Vec::new();
    for (axis, &position) in positions.iter().enumerate().flat_map(|(axis, all)| all.iter().map(move |at| (axis, at))) {
        for mut point in [vec![0; whole.len()], whole.iter().map(|open| open.end - 1).collect()] {
            point[axis] = position;
            points.push(point);
        }
    }
    let merits = problem.merits(&points)?;
    let mut merits = merits.chunks(2).map(|both| both[0] + both[1]);
    Ok(positions.into_iter().map(|positions| positions.into_iter().zip(merits.by_ref()).collect()).collect())
}

/// The first position at which a test fails, if it holds for all before that and for none after.
pub(crate) fn partition_point(mut positions: std::ops::Range<usize>, holds: impl Fn(usize) -> bool) -> usize {
    while !positions.is_empty() {
        let middle = positions.start + positions.len() / 2;
        if holds(middle) { positions.start = middle + 1 } else { positions.end = middle }
    }
    positions.start
}
