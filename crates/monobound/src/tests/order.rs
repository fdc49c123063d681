//! The order against its definition: whatever the moves reach.

use std::collections::BTreeSet;

use proptest::prelude::*;
use rand::RngExt;

use crate::Spec;
use crate::encode::Value;
use crate::order::{Coordinate, Pairs, Side, reaches};
use crate::spec::Relation;
use crate::tests::support::{lists, product, random, random_pairs, seeded};

const TOP: i32 = 3;

/// Whole values, with `None` for a missing one.
type Point = Vec<Option<i32>>;

/// All that downward moves reach, one unit at a time. Importance is transitive, even through a missing value.
fn closure(start: &Point, pairs: &[(usize, usize)], relation: Relation) -> BTreeSet<Point> {
    let mut pairs: BTreeSet<_> = pairs.iter().copied().collect();
    for _ in start {
        let implied =
            pairs.iter().flat_map(|&(a, b)| pairs.iter().filter(move |pair| pair.0 == b).map(move |pair| (a, pair.1)));
        pairs.extend(implied.collect::<Vec<_>>());
    }
    let (mut reached, mut pending) = (BTreeSet::new(), vec![start.clone()]);
    while let Some(point) = pending.pop() {
        if point.iter().flatten().any(|&value| value < 0) || !reached.insert(point.clone()) {
            continue;
        }
        let with = |changes: &[(usize, i32)]| {
            let mut moved = point.clone();
            changes.iter().for_each(|&(at, value)| moved[at] = Some(value));
            moved
        };
        pending.extend((0..point.len()).filter_map(|at| Some(with(&[(at, point[at]? - 1)]))));
        for &(more, less) in &pairs {
            match (point[more], point[less], relation) {
                (Some(a), Some(b), Relation::Strong) => pending.push(with(&[(more, a - 1), (less, b + 1)])),
                (Some(a), Some(b), Relation::Weak) if a > b => pending.push(with(&[(more, b), (less, a)])),
                _ => {}
            }
        }
    }
    reached
}

fn spec(count: usize, shape: &str, key: &str, pairs: &[(usize, usize)]) -> Spec {
    let features: String = (0..count).map(|at| format!("x{at} = {shape:?}\n")).collect();
    format!("target = 'y'\n{key} = {}\n[features]\n{features}", lists(pairs)).parse().unwrap()
}

fn encode(spec: &Spec, point: &Point) -> Vec<Value> {
    let value = |(feature, value): (_, &Option<i32>)| Value::of_number(feature, value.map_or(f64::NAN, f64::from));
    spec.features().iter().zip(point).map(value).collect()
}

fn embedding_says_below(spec: &Spec, point: &[Value], row: &[Value], sign: f64) -> bool {
    let sets = spec.groups().iter().flat_map(|group| group.closed_sets().map(move |set| (group, set)));
    let mut coordinates = sets.flat_map(|(group, set)| Coordinate::of_set(group, set, 1.0));
    coordinates.all(|at| sign * at.read(point).height_or(0.0) <= sign * at.read(row).height_or(0.0))
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn the_order_is_the_closure_of_the_moves(seed: u64, count in 2..=5_usize, strong: bool, decreasing: bool, upper: bool) {
        let mut random = random(seed);
        let pairs = random_pairs(&mut random, 0..count);
        let spec = spec(count, if decreasing { "decreasing" } else { "increasing" }, if strong { "strong" } else { "weak" }, &pairs);
        let side = if upper { Side::Upper } else { Side::Lower };
        let row: Point = (0..count).map(|_| random.random_bool(0.9).then(|| random.random_range(0..=TOP))).collect();
        let axes: Vec<Point> = row.iter().map(|own| own.map_or(vec![None], |_| (0..=TOP).map(Some).collect())).collect();
        // The other direction and the other side are each a mirror image.
        let mirror = |point: &Point| point.iter().map(|value| value.map(|value| if decreasing == upper { value } else { TOP - value })).collect();

        let declared = if strong { Relation::Strong } else { Relation::Weak };
        for (allowed, relation) in [(Pairs::Declared, declared), (Pairs::Weak, Relation::Weak), (Pairs::None, Relation::Alone)] {
            let reached = closure(&mirror(&row), &pairs, relation);
            for point in product(&axes) {
                let (is_reached, from, to) = (reached.contains(&mirror(&point)), encode(&spec, &row), encode(&spec, &point));
                prop_assert_eq!(reaches(&spec, &from, &to, side, allowed), is_reached, "{:?} to {:?} by {:?}", row, point, pairs);
                let embedded = embedding_says_below(&spec, &to, &from, side.sign());
                prop_assert!(embedded || !is_reached, "a move raised a coordinate: {:?} to {:?} by {:?}", row, point, pairs);
                prop_assert!(embedded == is_reached || relation != Relation::Strong, "the sums are not the dominance test");
            }
        }
    }
}

#[test]
fn weak_dominance_is_tested_by_swaps_where_the_embedding_admits_too_much() {
    let spec = spec(4, "increasing", "weak", &[(0, 2), (0, 3), (1, 2)]);
    let [point, row] = [[0, 1, 3, 2], [3, 2, 0, 1]].map(|values| encode(&spec, &values.map(Some).to_vec()));
    assert!(embedding_says_below(&spec, &point, &row, 1.0));
    assert!(!reaches(&spec, &row, &point, Side::Lower, Pairs::Declared));
}

#[test]
fn sums_are_compared_to_rounding_and_single_values_exactly() {
    let spec = spec(2, "increasing", "strong", &[(0, 1)]);
    let below = |point: [f64; 2], row: [f64; 2]| {
        reaches(&spec, &row.map(Value::from_height), &point.map(Value::from_height), Side::Lower, Pairs::Declared)
    };
    assert!(below([0.1, 0.2], [0.3, 0.0]));
    assert!(!below([0.1, 0.200_001], [0.3, 0.0]));
    assert!(!below([1e10 + 1.0, 0.0], [1e10, 5.0]));
}

#[test]
fn a_missing_value_never_moves() {
    let spec = spec(2, "increasing", "strong", &[(0, 1)]);
    let (missing, present) = (encode(&spec, &vec![None, Some(1)]), encode(&spec, &vec![Some(0), Some(1)]));
    for &side in Side::ALL {
        assert!(!reaches(&spec, &missing, &present, side, Pairs::Declared));
        assert!(!reaches(&spec, &present, &missing, side, Pairs::Declared));
    }
}
