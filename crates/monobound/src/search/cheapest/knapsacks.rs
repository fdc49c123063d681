//! Ruling out the positions of a region at which no affordable point has an interval that clears the limit.
//!
//! The least load that one member can have within a cost is a multiple-choice knapsack. For any price λ ≥ 0 it is at
//! least Σ min(load + λ × cost) − λ × affordable, with a minimum for each axis. The end of an interval rises with every
//! member, so it is at least the end that these bounds make. Sixteen members are bounded at once, each at its own price.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};

use crate::lanes::Lanes;
use crate::search::Region;

/// Rounds of the search for each member's price. Any price gives a valid bound.
const ROUNDS: usize = 3;
/// So that no product overflows.
const HIGHEST_PRICE: f32 = 1e12;

/// What the adverse end of an interval must not pass. That end is a mix of the loads of this `rank` from the greatest,
/// and of the next.
#[derive(Clone, Copy)]
pub(super) struct Limit {
    pub most: f32,
    pub rank: usize,
    pub fraction: f32,
}

impl Limit {
    /// Whether these loads break it, whatever those of any other members are.
    #[inline(always)]
    pub(crate) fn is_broken<S: Simd>(&self, simd: S, loads: &[Lanes]) -> bool {
        let mut over = 0;
        for loads in loads {
            over += loads.load(simd).simd_gt(self.most).to_bitmask().count_ones() as usize;
        }
        if over != self.rank + 1 {
            return over > self.rank;
        }
        // The limit lies between the two loads that are mixed.
        let (mut outer, mut inner) = (f32x16::splat(simd, f32::MAX), f32x16::splat(simd, f32::MIN));
        for loads in loads {
            let (loads, is_over) = (loads.load(simd), loads.load(simd).simd_gt(self.most));
            (outer, inner) = (is_over.select(outer.min(loads), outer), is_over.select(inner, inner.max(loads)));
        }
        (1.0 - self.fraction) * outer.reduce_min() + self.fraction * inner.reduce_max() > self.most
    }
}

pub(super) struct Knapsacks {
    base: Lanes,
    axes: Vec<Axis>,
    /// What the costs were divided by, so that singles hold them.
    unit: f64,
    limit: Limit,
    simd: Level,
}

struct Axis {
    loads: Vec<Lanes>,
    costs: Vec<f32>,
    /// The least of load + price × cost in the last region.
    least: Lanes,
}

/// For each member, the load and the cost of one point.
#[derive(Clone, Copy)]
struct Pick<S: Simd> {
    load: f32x16<S>,
    cost: f32x16<S>,
}

impl Knapsacks {
    /// From the load that each position of each axis adds, which never rises along it.
    pub(crate) fn new(base: Lanes, loads: Vec<Vec<Lanes>>, cost: impl Fn(usize, usize) -> f64, limit: Limit) -> Self {
        let dearest = loads.iter().enumerate().map(|(axis, loads)| cost(axis, loads.len() - 1));
        let unit = dearest.fold(f64::MIN_POSITIVE, f64::max);
        let axis = |(axis, loads): (usize, Vec<Lanes>)| {
            let costs = (0..loads.len()).map(|position| (cost(axis, position) / unit) as f32).collect();
            Axis { loads, costs, least: Lanes::default() }
        };
        Self { base, axes: loads.into_iter().enumerate().map(axis).collect(), unit, limit, simd: Level::new() }
    }

    /// Takes off the ends of a region that no point within the `cutoff` and the limit has. Returns whether any is left.
    pub(crate) fn narrow(&mut self, region: &mut Region, cutoff: f64) -> bool {
        // The room covers the rounding of the costs and of their sums, at any price.
        let room = 1.0 + 4.0 * (region.len() + 2) as f32 * f32::EPSILON;
        let affordable = (cutoff / self.unit).min(region.len() as f64) as f32 * room;
        dispatch!(self.simd, simd => self.narrow_with(simd, region, affordable))
    }

    #[inline(always)]
    fn narrow_with<S: Simd>(&mut self, simd: S, region: &mut Region, affordable: f32) -> bool {
        let (mut cheap, mut costly) = (self.corner(simd, region, |open| open.start), self.corner(simd, region, last));
        let (furthest, limit) = (costly.load, self.limit);
        let (mut price, mut bound) = (f32x16::splat(simd, 0.0), furthest);
        let is_affordable = costly.cost[0] <= affordable;
        // Each price is the slope between an affordable pick and one that is not, and its own pick replaces one of them.
        for _ in 0..if is_affordable { 1 } else { ROUNDS } {
            if !is_affordable {
                let slope = (cheap.load - costly.load) / (costly.cost - cheap.cost).max(f32::MIN_POSITIVE);
                price = slope.max(0.0).min(HIGHEST_PRICE);
            }
            let pick = self.pick(simd, region, price);
            bound = pick.load + price * (pick.cost - affordable);
            if is_broken(limit, bound.max(furthest)) {
                return false;
            }
            let is_cheap = pick.cost.simd_le(affordable);
            cheap = Pick { load: is_cheap.select(pick.load, cheap.load), cost: is_cheap.select(pick.cost, cheap.cost) };
            costly =
                Pick { load: is_cheap.select(costly.load, pick.load), cost: is_cheap.select(costly.cost, pick.cost) };
        }
        for (axis, open) in self.axes.iter().zip(region) {
            let (priced, free) = (bound - axis.least.load(simd), furthest - axis.loads[last(open)].load(simd));
            while is_broken(limit, axis.bound_at(open.start, price, [priced, free])) {
                open.start += 1;
                if open.start == open.end {
                    return false;
                }
            }
            while is_broken(limit, axis.bound_at(last(open), price, [priced, free])) {
                open.end -= 1;
            }
        }
        true
    }

    #[inline(always)]
    fn corner<S: Simd>(&self, simd: S, region: &Region, end: impl Fn(&Range<usize>) -> usize) -> Pick<S> {
        let (mut load, mut cost) = (self.base.load(simd), 0.0);
        for (axis, open) in self.axes.iter().zip(region) {
            (load, cost) = (load + axis.loads[end(open)].load(simd), cost + axis.costs[end(open)]);
        }
        Pick { load, cost: f32x16::splat(simd, cost) }
    }

    /// Each member's best point at its price.
    #[inline(always)]
    fn pick<S: Simd>(&mut self, simd: S, region: &Region, price: f32x16<S>) -> Pick<S> {
        let mut total = Pick { load: self.base.load(simd), cost: f32x16::splat(simd, 0.0) };
        for (axis, open) in self.axes.iter_mut().zip(region) {
            let (mut least, mut its_cost) = (f32x16::splat(simd, f32::INFINITY), f32x16::splat(simd, 0.0));
            for (load, &cost) in axis.loads[open.clone()].iter().zip(&axis.costs[open.clone()]) {
                let priced = load.load(simd) + price * cost;
                (least, its_cost) =
                    (least.min(priced), priced.simd_lt(least).select(f32x16::splat(simd, cost), its_cost));
            }
            axis.least.store(least);
            total = Pick { load: total.load + (least - price * its_cost), cost: total.cost + its_cost };
        }
        total
    }
}

impl Axis {
    /// The least loads with this position, from what the other axes add at the `price` and at none.
    #[inline(always)]
    fn bound_at<S: Simd>(&self, position: usize, price: f32x16<S>, [priced, free]: [f32x16<S>; 2]) -> f32x16<S> {
        self.loads[position].load(price.simd) + free.max(priced + price * self.costs[position])
    }
}

#[inline(always)]
fn is_broken<S: Simd>(limit: Limit, loads: f32x16<S>) -> bool {
    limit.is_broken(loads.simd, &[Lanes(loads.to_array())])
}

fn last(open: &Range<usize>) -> usize {
    open.end - 1
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::lanes::LANES;
    use crate::tests::support::{product, random};

    #[test]
    fn narrowing_keeps_every_affordable_point_within_the_limit_and_closes_more_than_the_furthest_corner_does() {
        let (mut closed, mut empty) = (0, 0);
        for seed in 0..600 {
            let mut random = random(seed);
            let (mut loads, mut costs, scale) = (Vec::new(), Vec::new(), 1e20_f64.powi(seed as i32 % 3 - 1));
            for _ in 0..random.random_range(1..=3) {
                let (mut load, mut cost) = (vec![Lanes::default()], vec![0.0]);
                for at in 0..random.random_range(1..9) {
                    // Some steps are free, and some gain nothing.
                    let [gain, price] = [(); 2].map(|()| random.random_range(-0.2..1.0_f32).max(0.0));
                    load.push(Lanes(load[at].0.map(|load| load - gain * random.random_range(0.7..1.3))));
                    cost.push(cost[at] + scale * f64::from(price));
                }
                loads.push(load);
                costs.push(cost);
            }
            let base = Lanes(std::array::from_fn(|_| random.random_range(1.0..2.0)));
            let limit = Limit { most: 0.0, rank: random.random_range(0..5), fraction: random.random() };
            let end = |point: &[usize]| {
                let load =
                    |lane| point.iter().zip(&loads).fold(base.0[lane], |sum, (&at, axis)| sum + axis[at].0[lane]);
                let mut sorted = Vec::from_iter((0..LANES).map(load));
                sorted.sort_by(|a, b| b.total_cmp(a));
                (1.0 - limit.fraction) * sorted[limit.rank] + limit.fraction * sorted[limit.rank + 1]
            };
            let cost = |point: &[usize]| point.iter().zip(&costs).map(|(&at, axis)| axis[at]).sum::<f64>();
            let mut region = Region::from_iter(loads.iter().map(|axis| random.random_range(0..2)..axis.len()));
            let points = product(&Vec::from_iter(region.iter().map(|open| Vec::from_iter(open.clone()))));
            let cutoff = cost(&points[random.random_range(0..points.len())]);
            let solutions = Vec::from_iter(points.iter().filter(|point| cost(point) <= cutoff && end(point) < -1e-5));
            let corner_clears = end(&Vec::from_iter(region.iter().map(last))) < 0.0;
            let is_open =
                Knapsacks::new(base, loads.clone(), |axis, at| costs[axis][at], limit).narrow(&mut region, cutoff);
            for point in &solutions {
                assert!(is_open && point.iter().zip(&region).all(|(at, open)| open.contains(at)), "seed {seed}");
            }
            empty += usize::from(corner_clears && solutions.is_empty());
            closed += usize::from(corner_clears && !is_open);
        }
        assert!(empty > 50 && 2 * closed > empty, "{closed} of {empty}");
    }
}
