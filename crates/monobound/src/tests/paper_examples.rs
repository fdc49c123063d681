//! The worked examples of the source paper, through an ensemble that is just a table.

use std::collections::BTreeSet;

use crate::encode::{Encoder, Rows, Value};
use crate::ensemble::{Ensemble, Measure, Score};
use crate::order::{Pairs, Side};
use crate::search::{Method, SearchOptions, Searcher};
use crate::tests::support::{Table, product};

/// Two increasing features with a strong pair, whose training data is exactly the listed points.
struct Listed {
    encoder: Encoder,
    points: Vec<(Vec<f64>, f64, f64)>,
}

impl Listed {
    /// Each point comes with its mean and its variance.
    fn new(points: Vec<(Vec<f64>, f64, f64)>) -> Self {
        let spec = "target = 'y'\nstrong = [['x0', 'x1']]\nfeatures = { x0 = 'increasing', x1 = 'increasing' }";
        let rows: Vec<_> = points.iter().map(|point| point.0.clone()).collect();
        let table = Table::of_rows(&rows).with("y", (0..rows.len()).map(|row| (row % 2) as f64));
        Self { encoder: Encoder::fit(&spec.parse().unwrap(), &table.batch()).unwrap().0, points }
    }
}

impl Ensemble for Listed {
    fn encoder(&self) -> &Encoder {
        &self.encoder
    }

    fn target_variance(&self) -> f64 {
        0.25
    }

    fn score(&self, points: &Rows, _: Measure, scores: &mut Vec<Score>) -> crate::Result<()> {
        for point in points {
            let &(_, mean, variance) = self.points.iter().find(|listed| listed.0 == heights(point)).unwrap();
            scores.push(Score { mean, variance, uncertainty: variance });
        }
        Ok(())
    }
}

fn heights(point: &[Value]) -> Vec<f64> {
    point.iter().map(|value| value.height()).collect()
}

#[test]
fn table_1_gives_the_bounds_0_4_and_0_8() {
    let points = [[0, 0], [0, 1], [1, 0], [0, 2], [1, 1], [2, 0], [0, 3], [1, 2], [2, 1], [3, 0]];
    let entry = |(point, tenths): ([i32; 2], i32)| {
        (point.map(f64::from).to_vec(), f64::from(tenths) / 10.0, if point == [2, 0] { 1e-2 } else { 1e-5 })
    };
    let table = Listed::new(points.into_iter().zip(0..).map(entry).collect());
    for &method in Method::ALL {
        let searcher = Searcher::new(&table, &SearchOptions { method, ..SearchOptions::default() }).unwrap();
        for (side, witness, mean) in [(Side::Lower, [1.0, 1.0], 0.4), (Side::Upper, [2.0, 1.0], 0.8)] {
            let bound = searcher.bound(&[2.0, 0.0].map(Value::from_height), side).unwrap();
            let found = bound.witness.as_ref().unwrap();
            assert_eq!(
                (heights(&found.values), found.mean, bound.is_exact()),
                (witness.to_vec(), mean, true),
                "{method}"
            );
        }
    }
}

/// With no point confident, the march visits the whole lower set, and in order of falling mean.
#[test]
fn the_lower_sets_of_3_1_are_those_of_section_4() {
    let square = product(&vec![vec![0.0, 1.0, 2.0, 3.0, 4.0]; 2]);
    let table = Listed::new(square.iter().map(|at| (at.clone(), (1.7 * at[0] + at[1]) / 20.0, 1.0)).collect());
    let holds = |pairs, a: f64, b: f64| match pairs {
        Pairs::None => a <= 3.0 && b <= 1.0,
        Pairs::Weak => a.max(b) <= 3.0 && a.min(b) <= 1.0,
        Pairs::Declared => a <= 3.0 && a + b <= 4.0,
    };
    for (pairs, size) in [(Pairs::None, 8), (Pairs::Weak, 12), (Pairs::Declared, 14)] {
        let searcher = Searcher::new(&table, &SearchOptions { pairs, ..SearchOptions::default() }).unwrap();
        let (bound, trace) = searcher.trace(&[3.0, 1.0].map(Value::from_height), Side::Lower).unwrap();
        let visited: BTreeSet<_> = trace.iter().map(|visit| format!("{:?}", heights(&visit.values))).collect();
        let expected: BTreeSet<_> =
            square.iter().filter(|at| holds(pairs, at[0], at[1])).map(|at| format!("{at:?}")).collect();
        assert_eq!((visited, trace.len()), (expected, size), "{pairs}");
        assert!(trace.is_sorted_by(|a, b| a.score.mean >= b.score.mean));
        assert!(bound.witness.is_none() && bound.is_exact());
    }
}
