//! The points that a search may try for one side of one row.
//!
//! Each feature has a list of values, tightest first. A combination of them is in the domain when it is *under* the
//! ceiling, which the order and the training range set, and *over* the floor, which the training range sets. Stepping
//! down a list never breaks the ceiling, and stepping up never breaks the floor.
//!
//! A formula that follows its inputs keeps the row's value here, and is worked out when a point is scored. Its training
//! range is a ceiling and a floor for those inputs, and points past a change in its direction are under the floor.

use std::ops::{ControlFlow, Range};

use super::region::Region;
use crate::encode::{Encoder, Profile, SumRange, Value};
use crate::order::{Cone, Pairs, Side};
use crate::spec::{Feature, Group, Relation};
use crate::value::BEYOND;

pub(super) struct Domain<'a> {
    pub row: &'a [Value],
    /// Every value of every feature that some point of the domain may have.
    pub whole: Region,
    encoder: &'a Encoder,
    sign: f64,
    values: Vec<Value>,
    lists: Vec<List<'a>>,
    /// Each feature's entry in `lists`. For one that is in none, its own values say everything.
    list_of: Vec<Option<usize>>,
}

/// Features that limit each other's values: those of a strong or weak list, or the inputs of some formulas.
struct List<'a> {
    features: &'a [usize],
    cone: Option<Cone<'a>>,
    sums: Vec<&'a SumRange>,
    formulas: &'a [usize],
}

/// The values of each feature's grid that training covers, from the lowest height up.
pub(super) struct Grids(Vec<Vec<Value>>);

impl Grids {
    pub(crate) fn new(encoder: &Encoder) -> Self {
        let grid = |(position, (feature, profile)): (usize, (&Feature, &Profile))| {
            let values = profile.grid.iter().map(|&at| Value::from_height(feature.height(at)));
            let mut values: Vec<_> = values.filter(|&at| encoder.unsupported_value(position, at).is_none()).collect();
            values.sort_by(|a, b| a.height().total_cmp(&b.height()));
            values
        };
        Self(encoder.spec().features().iter().zip(encoder.profiles()).enumerate().map(grid).collect())
    }
}

impl<'a> Domain<'a> {
    /// `None` when no supported point is ordered against the row.
    pub(crate) fn new(encoder: &'a Encoder, grids: &Grids, row: &'a [Value], side: Side, pairs: Pairs) -> Option<Self> {
        if encoder.reversed_divisor(row).is_some() {
            return None;
        }
        let (spec, sign) = (encoder.spec(), side.sign());
        let (mut lists, mut list_of) = (Vec::new(), vec![None; row.len()]);
        for group in spec.groups().iter().filter(|group| group.relation() != Relation::Alone) {
            group.features().iter().for_each(|&feature| list_of[feature] = Some(lists.len()));
            let is_own = |sum: &&SumRange| group.features().contains(&sum.coordinate.features()[0]);
            let sums: Vec<_> = encoder.sum_ranges().iter().filter(is_own).collect();
            // No move tightens a sum, so a row that is under the floor has only such points on this side.
            if sums.iter().any(|sum| is_far_under_floor(sum, row, sign)) {
                return None;
            }
            let cone = Some(Cone::new(group, spec.features(), row, side, pairs));
            lists.push(List { features: group.features(), cone, sums, formulas: &[] });
        }
        for linked in spec.linked() {
            linked.inputs.iter().for_each(|&feature| list_of[feature] = Some(lists.len()));
            lists.push(List { features: &linked.inputs, cone: None, sums: Vec::new(), formulas: &linked.formulas });
        }

        let mut values = Vec::with_capacity(grids.0.iter().map(|grid| grid.len() + 1).sum());
        let mut whole = Vec::with_capacity(row.len());
        for (position, (feature, &own)) in spec.features().iter().zip(row).enumerate() {
            let is_ranked = list_of[position].is_some_and(|list| lists[list].cone.is_some());
            let (start, list) = (values.len(), is_ranked.then(|| spec.group_of(position)).flatten());
            let (grid, can_move) = (&grids.0[position][..], feature.can_move(own.height()));
            if feature.followed().is_some() && !spec.movers(&position).is_empty() {
                values.push(own);
                whole.push(start..start + 1);
                continue;
            }
            let can_move = can_move && feature.followed().is_none();
            // Only in a list can a feature pass the row's own value.
            let is_reached = |value: &&Value| list.is_some() || sign * value.height() <= sign * own.height();
            match side {
                _ if !can_move => {}
                Side::Lower => values.extend(grid.iter().rev().filter(is_reached)),
                Side::Upper => values.extend(grid.iter().filter(is_reached)),
            }
            let weak = list.filter(|list| can_move && list.relation() == Relation::Weak);
            let swaps = weak.into_iter().flat_map(Group::features).map(|&other| row[other]);
            for extra in swaps.filter(|other| feature.can_move(other.height())).chain([own]) {
                let place = start + tighter_than(extra, &values[start..], sign);
                if values.get(place) != Some(&extra) && encoder.unsupported_value(position, extra).is_none() {
                    values.insert(place, extra);
                }
            }
            if list_of[position].is_some() && !is_ranked {
                let mut point = row.to_vec();
                let kept = values[start..].partition_point(|&value| {
                    point[position] = value;
                    spec.keeps_directions(row, &point)
                });
                values.truncate(start + kept);
            }
            whole.push(start..values.len());
        }
        let mut domain = Self { row, whole: Vec::new(), encoder, sign, values, lists, list_of };
        domain.whole = domain.tightened(whole)?;
        Some(domain)
    }

    pub(crate) fn value(&self, position: usize) -> Value {
        self.values[position]
    }

    /// Where one of a feature's values is; for any other number, where the next looser is.
    pub(crate) fn position(&self, feature: usize, value: Value) -> usize {
        self.whole[feature].start + tighter_than(value, &self.values[self.whole[feature].clone()], self.sign)
    }

    /// The region's tightest corner, which need not be under the ceiling.
    pub(crate) fn top(&self, region: &Region) -> Vec<Value> {
        region.iter().map(|positions| self.values[positions.start]).collect()
    }

    /// The region's loosest corner, which need not be over the floor.
    pub(crate) fn bottom(&self, region: &Region) -> Vec<Value> {
        region.iter().map(|positions| self.values[positions.end - 1]).collect()
    }

    /// A corner with its formulas worked out. One that has changed its direction on the way there is at its loosest.
    pub(crate) fn with_formulas(&self, mut corner: Vec<Value>) -> Vec<Value> {
        for &formula in self.lists.iter().flat_map(|list| list.formulas) {
            let loosest = self.row[formula].level().map_or(Value::from_height(-self.sign * BEYOND), Value::from_level);
            corner[formula] = self.formula_at(formula, &corner).unwrap_or(loosest);
        }
        corner
    }

    /// A formula's value at a point, if it keeps its direction on the way there.
    fn formula_at(&self, formula: usize, point: &[Value]) -> Option<Value> {
        let spec = self.encoder.spec();
        spec.keeps_direction(formula, self.row, point).then(|| spec.followed_value(formula, point))
    }

    /// The features of each list.
    pub(crate) fn lists(&self) -> impl Iterator<Item = &'a [usize]> {
        self.lists.iter().map(|list| list.features)
    }

    /// Moves a point to the [`bottom`](Self::bottom).
    pub(crate) fn set_to_bottom(&self, region: &Region, point: &mut [Value]) {
        point.iter_mut().zip(region).for_each(|(value, positions)| *value = self.values[positions.end - 1]);
    }

    /// A point of the domain: the row itself as far as training covers it. `None` when no such point is at hand.
    pub(crate) fn point_near_row(&self) -> Option<Vec<Value>> {
        let mut point = self.bottom(&self.whole);
        let mut features = 0..point.len();
        for feature in features.clone() {
            let end = self.whole[feature].end;
            let own = self.position(feature, self.row[feature]).min(end - 1);
            point[feature] = self.values[self.first_under(feature, own..end, &mut point).min(end - 1)];
        }
        // What a feature could not keep, others may take: a list's sums could be under the floor without it.
        for feature in features.clone() {
            if !self.is_over(feature, &point) {
                let positions = self.whole[feature].start..self.position(feature, point[feature]) + 1;
                point[feature] = self.values[self.first_under(feature, positions, &mut point)];
            }
        }
        features.all(|feature| self.is_over(feature, &point)).then_some(point)
    }

    /// The region without the values that no point under the ceiling has; `None` when it clearly holds no point.
    pub(crate) fn tightened(&self, mut region: Region) -> Option<Region> {
        if region.iter().any(Range::is_empty) {
            return None;
        }
        if self.lists.is_empty() {
            return Some(region);
        }
        let mut point = self.bottom(&region);
        for &feature in self.lists.iter().flat_map(|list| list.features) {
            let loosest = point[feature];
            region[feature].start = self.first_under(feature, region[feature].clone(), &mut point);
            point[feature] = loosest;
            if region[feature].is_empty() {
                return None;
            }
        }
        point.iter_mut().zip(&region).for_each(|(value, positions)| *value = self.values[positions.start]);
        self.lists.iter().all(|list| self.is_over(list.features[0], &point)).then_some(region)
    }

    /// Whether the values of this feature's list are under the ceiling.
    pub(crate) fn is_under(&self, feature: usize, point: &[Value]) -> bool {
        self.list_of[feature].map(|list| &self.lists[list]).is_none_or(|list| {
            let is_past = |&at: &usize| {
                let covered = self.encoder.covered_heights(at);
                self.formula_at(at, point).is_some_and(|value| passes(value, covered, self.sign))
            };
            list.cone.as_ref().is_none_or(|cone| cone.contains(point))
                && list.sums.iter().all(|sum| !passes(sum.coordinate.read(point), sum.heights, self.sign))
                && !list.formulas.iter().any(is_past)
        })
    }

    /// Whether the values of this feature's list are over the floor.
    pub(crate) fn is_over(&self, feature: usize, point: &[Value]) -> bool {
        self.list_of[feature].map(|list| &self.lists[list]).is_none_or(|list| {
            let is_inside = |&at: &usize| match self.formula_at(at, point) {
                Some(value) if value.is_quantity() => !passes(value, self.encoder.covered_heights(at), -self.sign),
                other => other.is_some_and(|value| self.encoder.unsupported_value(at, value).is_none()),
            };
            list.sums.iter().all(|sum| !passes(sum.coordinate.read(point), sum.heights, -self.sign))
                && list.formulas.iter().all(is_inside)
        })
    }

    /// Whether one of these features is in a strong list or a formula.
    pub(crate) fn has_sums(&self, features: &[usize]) -> bool {
        features
            .iter()
            .filter_map(|&feature| self.list_of[feature])
            .any(|list| self.lists[list].sums.len() + self.lists[list].formulas.len() > 0)
    }

    /// About how many ticks it takes to find the ends of one line through these features: one for each of their lists'
    /// features and sums.
    pub(crate) fn line_work(&self, features: &[usize]) -> u64 {
        let lists = self.lists.iter().filter(|list| list.features.iter().any(|at| features.contains(at)));
        lists.map(|list| (list.features.len() + list.sums.len() + list.formulas.len()) as u64).sum()
    }

    /// The positions that keep `point` in the domain when only this feature changes. It is left at any of its values.
    pub(crate) fn line(&self, feature: usize, positions: Range<usize>, point: &mut [Value]) -> Range<usize> {
        if self.list_of[feature].is_none() {
            return positions;
        }
        let start = self.first_under(feature, positions.clone(), point);
        let mut is_over = |&value: &Value| {
            point[feature] = value;
            self.is_over(feature, point)
        };
        // Most lines end over the floor, which one test shows.
        let values = &self.values[start..positions.end];
        start
            ..start
                + if values.last().is_some_and(&mut is_over) { values.len() } else { values.partition_point(is_over) }
    }

    /// The point's own position along a feature, with those 1, 3, 9, … away and the furthest in the domain, tightest first.
    /// The point is left at any of its values.
    pub(crate) fn neighbours(&self, feature: usize, point: &mut [Value]) -> impl Iterator<Item = usize> + use<> {
        let here = self.position(feature, point[feature]);
        let open = self.line(feature, self.whole[feature].clone(), point);
        let distances = |room: usize| {
            let count = if room > 1 { (room - 1).ilog(3) + 2 } else { room as u32 };
            (0..count).map(move |power| room.min(3_usize.pow(power)))
        };
        let tighter = distances(here.saturating_sub(open.start)).rev().map(move |away| here - away);
        tighter.chain([here]).chain(distances(open.end.saturating_sub(here + 1)).map(move |away| here + away))
    }

    fn first_under(&self, feature: usize, positions: Range<usize>, point: &mut [Value]) -> usize {
        let mut is_above = |&value: &Value| {
            point[feature] = value;
            !self.is_under(feature, point)
        };
        match &self.values[positions.clone()] {
            [first, rest @ ..] if is_above(first) => positions.start + 1 + rest.partition_point(is_above),
            _ => positions.start,
        }
    }

    /// Walks the points of a region that differ in `features`, a union of groups, one line at a time: `visit` gets a
    /// point with all but the last of them set, and the positions open to the last, which may be none.
    ///
    /// `point` must start with these features at the region's bottom, and ends so.
    pub(crate) fn for_each_line(
        &self,
        features: &[usize],
        region: &Region,
        point: &mut [Value],
        visit: &mut impl FnMut(&mut [Value], Range<usize>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let (&feature, rest) = features.split_first().expect("a group has a feature");
        let loosest = point[feature];
        // The floor can be tested only once the whole of a list is set.
        let is_last =
            self.list_of[feature].is_none_or(|list| !rest.iter().any(|&other| self.list_of[other] == Some(list)));
        let positions = region[feature].clone();
        let mut open = match is_last {
            true => self.line(feature, positions, point),
            false => self.first_under(feature, positions.clone(), point)..positions.end,
        };
        let flow = match rest {
            [] => visit(point, open),
            _ => open.try_for_each(|position| {
                point[feature] = self.values[position];
                self.for_each_line(rest, region, point, visit)
            }),
        };
        point[feature] = loosest;
        flow
    }
}

/// Whether a value lies past the end of a range that is in this direction.
fn passes(value: Value, [low, high]: [f64; 2], direction: f64) -> bool {
    if direction > 0.0 { value.height() > high } else { value.height() < low }
}

/// How many of these values, which come tightest first, are tighter than this one.
fn tighter_than(value: Value, values: &[Value], sign: f64) -> usize {
    values.partition_point(|other| sign * other.height() > sign * value.height())
}

/// Whether a row's sum is looser than any in training, by more than the rounding that the order allows for.
fn is_far_under_floor(sum: &SumRange, row: &[Value], sign: f64) -> bool {
    let (own, floor) = (sum.coordinate.read(row).height(), sum.heights[usize::from(sign < 0.0)]);
    let size: f64 = sum.coordinate.features().iter().map(|&feature| row[feature].height_or(0.0).abs()).sum();
    sign * (floor - own) > 1e-9 * size
}
