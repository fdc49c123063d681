//! The points that a search may try for one side of one row.
//!
//! Each feature has a list of values, tightest first. A combination of them is in the domain when it is *under* the
//! ceiling, which the order and the training range set, and *over* the floor, which the training range sets. Stepping
//! down a list never breaks the ceiling, and stepping up never breaks the floor.

use std::ops::{ControlFlow, Range};

use crate::encode::{Encoder, SumRange, Value};
use crate::order::{Cone, Pairs, Side};
use crate::spec::Relation;

/// For each feature, the positions in [`Domain::value`] that it may take.
pub(super) type Region = Vec<Range<usize>>;

pub(super) struct Domain<'a> {
    pub row: &'a [Value],
    /// Every value of every feature that some point of the domain may have.
    pub whole: Region,
    sign: f64,
    values: Vec<Value>,
    lists: Vec<List<'a>>,
    /// Each feature's entry in `lists`. For one that is in none, its own values say everything.
    list_of: Vec<Option<usize>>,
}

struct List<'a> {
    features: &'a [usize],
    cone: Cone<'a>,
    sums: Vec<&'a SumRange>,
}

impl<'a> Domain<'a> {
    /// `None` when no supported point is ordered against the row.
    pub fn new(encoder: &'a Encoder, row: &'a [Value], side: Side, pairs: Pairs) -> Option<Self> {
        let (features, sign) = (encoder.spec().features(), side.sign());
        let mut domain = Self {
            row,
            whole: Vec::new(),
            sign,
            values: Vec::new(),
            lists: Vec::new(),
            list_of: vec![None; row.len()],
        };
        let mut swappable = vec![&[][..]; row.len()];
        for group in encoder.spec().groups().iter().filter(|group| group.relation() != Relation::Alone) {
            for &feature in group.features() {
                domain.list_of[feature] = Some(domain.lists.len());
                swappable[feature] = if group.relation() == Relation::Weak { group.features() } else { &[] };
            }
            let sums =
                encoder.sum_ranges().iter().filter(|sum| group.features().contains(&sum.coordinate.features()[0]));
            let cone = Cone::new(group, features, row, side, pairs);
            domain.lists.push(List { features: group.features(), cone, sums: sums.collect() });
        }

        let mut candidates = Vec::new();
        for (position, (feature, &own)) in features.iter().zip(row).enumerate() {
            candidates.clear();
            if feature.can_move(own.height()) {
                candidates
                    .extend(encoder.profiles()[position].grid.iter().map(|&at| Value::from_height(feature.height(at))));
                if sign * feature.sign() > 0.0 {
                    candidates.reverse();
                }
                let swaps = swappable[position].iter().map(|&other| row[other]);
                for extra in swaps.filter(|other| feature.can_move(other.height())).chain([own]) {
                    let place = candidates.partition_point(|value| sign * value.height() > sign * extra.height());
                    if candidates.get(place) != Some(&extra) {
                        candidates.insert(place, extra);
                    }
                }
                if domain.list_of[position].is_none() {
                    candidates.retain(|value| sign * value.height() <= sign * own.height());
                }
            } else {
                candidates.push(own);
            }
            let start = domain.values.len();
            domain
                .values
                .extend(candidates.iter().filter(|&&value| encoder.unsupported_value(position, value).is_none()));
            domain.whole.push(start..domain.values.len());
        }
        domain.whole = domain.tightened(domain.whole.clone())?;
        Some(domain)
    }

    pub fn value(&self, position: usize) -> Value {
        self.values[position]
    }

    /// The region's tightest corner, which need not be under the ceiling.
    pub fn top(&self, region: &Region) -> Vec<Value> {
        region.iter().map(|positions| self.values[positions.start]).collect()
    }

    /// The region's loosest corner, which need not be over the floor.
    pub fn bottom(&self, region: &Region) -> Vec<Value> {
        region.iter().map(|positions| self.values[positions.end - 1]).collect()
    }

    /// The region without the values that no point under the ceiling has; `None` when it clearly holds no point.
    pub fn tightened(&self, mut region: Region) -> Option<Region> {
        if region.iter().any(Range::is_empty) {
            return None;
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
        let top = self.top(&region);
        self.lists.iter().all(|list| self.is_over(list.features[0], &top)).then_some(region)
    }

    /// Whether the values of this feature's list are under the ceiling.
    pub fn is_under(&self, feature: usize, point: &[Value]) -> bool {
        self.list_of[feature].map(|list| &self.lists[list]).is_none_or(|list| {
            list.cone.contains(point) && list.sums.iter().all(|sum| !self.passes(sum, point, self.sign))
        })
    }

    /// Whether the values of this feature's list are over the floor.
    pub fn is_over(&self, feature: usize, point: &[Value]) -> bool {
        self.list_of[feature]
            .is_none_or(|list| self.lists[list].sums.iter().all(|sum| !self.passes(sum, point, -self.sign)))
    }

    /// About how many ticks it takes to find the ends of one line through these features: one for each of their lists'
    /// features and sums.
    pub fn line_work(&self, features: &[usize]) -> u64 {
        let lists = self.lists.iter().filter(|list| features.contains(&list.features[0]));
        lists.map(|list| (list.features.len() + list.sums.len()) as u64).sum()
    }

    fn passes(&self, sum: &SumRange, point: &[Value], direction: f64) -> bool {
        let height = sum.coordinate.read(point).height();
        if direction > 0.0 { height > sum.heights[1] } else { height < sum.heights[0] }
    }

    /// The positions that keep `point` in the domain when only this feature changes. It is left at any of its values.
    pub fn line(&self, feature: usize, positions: Range<usize>, point: &mut [Value]) -> Range<usize> {
        let start = self.first_under(feature, positions.clone(), point);
        let over = self.values[start..positions.end].partition_point(|&value| {
            point[feature] = value;
            self.is_over(feature, point)
        });
        start..start + over
    }

    fn first_under(&self, feature: usize, positions: Range<usize>, point: &mut [Value]) -> usize {
        let above = self.values[positions.clone()].partition_point(|&value| {
            point[feature] = value;
            !self.is_under(feature, point)
        });
        positions.start + above
    }

    /// Walks the points of a region that differ in `features`, a union of groups, one line at a time: `visit` gets a
    /// point with all but the last of them set, and the positions open to the last, which may be none.
    ///
    /// `point` must start with these features at the region's bottom, and ends so.
    pub fn for_each_line(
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
