//! The cheapest point that meets a monotone constraint and is confident, by branch and bound over regions.
//!
//! Along each axis the cost rises and the constraint only gets easier. So a region's nearest corner bounds its cost, and
//! its furthest corner says whether any of it can do. Each region is first cut down to what is cheaper than the
//! incumbent: the branch-reduce-and-bound method of Tuy (2000). It asks only for scores, and so suits any ensemble.
//! Where the problem is [`Separable`], each member's knapsack cuts a region down much further.

mod knapsacks;
mod separable;

use super::budget::{Budget, EVALUATION};
use super::poll::Poll;
use super::region::{Region, combinations, halves, partition_point};
use super::{DEFAULT_BUDGET, Stop};
use crate::Result;
use crate::progress::Meter;
use knapsacks::Knapsacks;
pub(crate) use separable::Separable;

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

    /// The members' sums as sums over the axes, if they are.
    fn separable(&self) -> Option<Separable<'_>>;
}

/// Searches one problem, any number of times.
pub(crate) struct Cheapest<'a, P> {
    problem: &'a P,
    separable: Option<Separable<'a>>,
    /// Made once the climb has shown which members are the hardest.
    knapsacks: Option<Knapsacks>,
    budget: Budget,
    poll: Poll<'a>,
    /// For each axis, some positions with the merit that they add.
    effects: Vec<Vec<(usize, f64)>>,
    /// Sets of axes, of none of which a solution may change all.
    banned: Vec<Vec<usize>>,
    incumbent: Option<Point>,
    /// What a point must cost less than.
    cutoff: f64,
}

impl<'a, P: Problem> Cheapest<'a, P> {
    /// `None` when even the furthest point falls short.
    pub(crate) fn new(problem: &'a P, budget: u64, meter: &'a Meter<'a>) -> Result<Option<Self>> {
        let (mut separable, corner) = (problem.separable(), furthest(&problem.whole()));
        let verdict = match &mut separable {
            Some(sums) => sums.estimate(&corner),
            None => problem.verdicts(&[corner])?[0],
        };
        if verdict == Verdict::Short {
            return Ok(None);
        }
        Ok(Some(Self {
            problem,
            effects: separable.as_ref().map_or_else(|| effects(problem), |sums| Ok(sums.effects()))?,
            separable,
            knapsacks: None,
            budget: Budget::new(budget),
            poll: Poll::new(meter),
            banned: Vec::new(),
            incumbent: None,
            cutoff: f64::INFINITY,
        }))
    }

    /// The cheapest point that leaves alone some axis of each earlier answer, and why the search ended.
    pub(crate) fn next(&mut self) -> Result<(Option<Point>, Stop)> {
        (self.cutoff, self.budget) = (f64::INFINITY, Budget::new(self.budget.total));
        let stop = self.search()?;
        let found = self.incumbent.take();
        self.banned.extend(found.iter().map(|point| (0..point.len()).filter(|&axis| point[axis] > 0).collect()));
        Ok((found, stop))
    }

    fn search(&mut self) -> Result<Stop> {
        let Some(whole) = self.reduced(self.problem.whole()) else { return Ok(Stop::Proven) };
        self.climb(&whole)?;
        let near = self.incumbent.clone().unwrap_or_else(|| furthest(&whole));
        self.knapsacks =
            self.separable.as_mut().map(|sums| sums.hardest(&near, |axis, at| self.problem.cost(axis, at)));
        // What lies before the first solution comes first, which takes back all that it overshoots by.
        let before = self.incumbent.iter().map(|point| point.iter().map(|&end| 0..end + 1).collect());
        // Doubt mostly falls toward a region's furthest corner too, but no bound says so. So regions whose corner is unsure
        // wait until the others are done.
        let (mut open, mut unsure): (Vec<Region>, _) = ([whole].into_iter().chain(before).collect(), Vec::new());
        let mut is_past_sure = false;
        while !(open.is_empty() && unsure.is_empty()) {
            if open.is_empty() && !std::mem::replace(&mut is_past_sure, true) {
                unsure = unsure.into_iter().filter_map(|region| self.reduced(region)).collect();
                self.give_up_if_hopeless(&unsure);
            }
            if self.budget.left() == 0 {
                return Ok(self.budget.stop());
            }
            let waiting = std::iter::from_fn(|| open.pop().or_else(|| unsure.pop_if(|_| is_past_sure)));
            let at_once = self.at_once();
            let regions = Vec::from_iter(waiting.filter_map(|at| self.reduced(at)).take(at_once));
            let corners = Vec::from_iter(regions.iter().map(furthest));
            for (region, verdict) in regions.into_iter().zip(self.try_each(&corners)?).rev() {
                match verdict {
                    Verdict::Short => {}
                    Verdict::Unsure => unsure.extend(self.split(region).into_iter().flatten()),
                    Verdict::Passes => open.extend(self.split(region).into_iter().flatten()),
                }
            }
        }
        Ok(Stop::Proven)
    }

    /// Estimates cost as little alone, and each then profits from what the last has found.
    fn at_once(&self) -> usize {
        if self.separable.is_some() { 1 } else { self.problem.at_once() }
    }

    /// For when only regions are left that have to be gone through point by point.
    fn give_up_if_hopeless(&mut self, regions: &[Region]) {
        let (axes, total) = (Vec::from_iter(0..self.effects.len()), self.budget.total);
        let points = regions.iter().map(|region| combinations(&axes, region) as u64).fold(0, u64::saturating_add);
        // Whoever raises the budget wants the proof.
        if points > total && total <= DEFAULT_BUDGET {
            self.budget.give_up_after(total / TRIAL);
        }
    }

    /// Finds a first solution, by always taking the move that adds most merit for its cost.
    fn climb(&mut self, whole: &Region) -> Result<()> {
        let mut point: Point = whole.iter().map(|open| open.start).collect();
        while self.incumbent.is_none() && self.budget.left() > 0 {
            let step = || {
                let (axis, position) = self.best_move(&point)?;
                point[axis] = position;
                Some(point.clone())
            };
            let path = Vec::from_iter(std::iter::from_fn(step).take(self.at_once()));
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
        self.budget.spend(points.len() as u64 * EVALUATION);
        self.poll.after(points.len() as u64)?;
        // Only plain scoring makes a solution.
        let estimate = match (points, &mut self.separable) {
            ([point], Some(sums)) => Some((sums.estimate(point), point)),
            _ => None,
        };
        let verdicts = match estimate {
            Some((Verdict::Passes, point)) if self.cost(point.iter().copied()) < self.cutoff => {
                self.problem.verdicts(points)?
            }
            Some((verdict, _)) => return Ok(vec![verdict]),
            None => self.problem.verdicts(points)?,
        };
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
    fn reduced(&mut self, mut region: Region) -> Option<Region> {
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
        self.knapsacks.as_mut().is_none_or(|knapsacks| knapsacks.narrow(&mut region, self.cutoff)).then_some(region)
    }

    /// Along the axis whose ends differ most in merit; the cheaper half last. `None` for a single point.
    fn split(&self, region: Region) -> Option<[Region; 2]> {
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
        Some(halves(region, axis, cut))
    }

    /// The merit that a position adds, between its samples.
    fn effect(&self, axis: usize, position: usize) -> f64 {
        let samples = &self.effects[axis];
        if let Some(&(_, merit)) = samples.get(position).filter(|(at, _)| *at == position) {
            return merit;
        }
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
        for mut point in [vec![0; whole.len()], furthest(&whole)] {
            point[axis] = position;
            points.push(point);
        }
    }
    let merits = problem.merits(&points)?;
    let mut merits = merits.chunks(2).map(|both| both[0] + both[1]);
    Ok(positions.into_iter().map(|positions| positions.into_iter().zip(merits.by_ref()).collect()).collect())
}

fn furthest(region: &Region) -> Point {
    region.iter().map(|open| open.end - 1).collect()
}
