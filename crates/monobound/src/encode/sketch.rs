//! A count sketch of a table's rows (Charikar, Chen and Farach-Colton, 2002), which shows how many of them another table
//! shares.
//!
//! Each row adds 1 or −1 to one counter, both by its hash. The product of two tables' counters then estimates the number
//! of rows that they have in common. Many rows go into every counter, so no one row can be found in it.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Rows, Target, Value};

const MOST_COUNTERS: usize = 1024;
const LEAST_ROWS_IN_A_COUNTER: usize = 16;
/// Shared rows count only when they exceed chance by this many standard errors.
const CLEAR: f64 = 4.0;

/// Of the rows that occur once. Those that recur would recur in any other sample too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Sketch {
    counters: Vec<i32>,
    /// The chance that a fresh row equals one of them, by Good and Turing's estimate.
    recurrence: f64,
}

impl Sketch {
    /// `None` unless each row is one case with a yes/no outcome, and they are enough to hide among.
    pub(crate) fn new(rows: &Rows, target: &Target) -> Option<Self> {
        target.labels.as_ref().filter(|_| target.counts.is_none())?;
        let (singles, recurrence) = singles(rows, target);
        let counters = (singles.len() / LEAST_ROWS_IN_A_COUNTER).min(MOST_COUNTERS);
        (counters > 0).then(|| Self { counters: count(&singles, counters), recurrence })
    }

    /// About what share of these rows it was made from, if that is clearly more than chance explains.
    pub(crate) fn share_of(&self, rows: &Rows, target: &Target) -> Option<f64> {
        let (singles, recurrence) = singles(rows, target);
        let (own, other) = (&self.counters, count(&singles, self.counters.len().max(1)));
        let product = |a: &[i32], b: &[i32]| a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum::<f64>();
        let (shared, size) = (product(own, &other), product(own, own));
        // Either table may have had its repeats removed, and the book may have drifted toward the rows that recur.
        let by_chance = 2.0 * (self.recurrence * singles.len() as f64).max(recurrence * size);
        let error = (size * singles.len() as f64 / other.len() as f64 + by_chance).sqrt();
        (shared > by_chance + CLEAR * error).then(|| (shared / product(&other, &other)).min(1.0))
    }
}

/// The hashes of the rows that occur once, and the chance that a fresh row has one of them.
fn singles(rows: &Rows, target: &Target) -> (Vec<u64>, f64) {
    let mut hashes: Vec<u64> =
        (0..rows.len()).into_par_iter().map(|row| hash(rows.row(row), target.values[row])).collect();
    hashes.par_sort_unstable();
    let occurring = |times: usize| hashes.chunk_by(u64::eq).filter(move |run| run.len() == times).map(|run| run[0]);
    (occurring(1).collect(), 2.0 * occurring(2).count() as f64 / rows.len().max(1) as f64)
}

fn count(hashes: &[u64], counters: usize) -> Vec<i32> {
    let mut sums = vec![0; counters];
    hashes.iter().for_each(|hash| sums[(hash >> 32) as usize % counters] += if hash >> 31 & 1 == 0 { 1 } else { -1 });
    sums
}

/// Model files depend on it, so it is written out here: SplitMix64's mixing, over the values in single precision.
fn hash(row: &[Value], outcome: f64) -> u64 {
    let bits =
        |value: &Value| value.level().map_or(u64::from((value.height() as f32).to_bits()), |level| !(level as u64));
    row.iter().map(bits).chain([outcome.to_bits()]).fold(0, |state: u64, bits| {
        let state = (state ^ bits).wrapping_add(0x9e37_79b9_7f4a_7c15);
        let state = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let state = (state ^ state >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        state ^ state >> 31
    })
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::encode::{Encoder, Sample};
    use crate::tests::frame::Frame;
    use crate::tests::support::random;

    /// Rows of two features with so many `values` each.
    fn draw(seed: u64, count: usize, values: u32) -> Vec<[f64; 3]> {
        let mut random = random(seed);
        let mut number = |values: u32| (random.random::<f64>().powi(2) * f64::from(values)).floor();
        (0..count).map(|_| [number(values), number(values), number(2)]).collect()
    }

    fn share(training: &[[f64; 3]], other: &[[f64; 3]]) -> Option<f64> {
        let spec = "target = 'y'\nfeatures = { a = 'free', b = 'free' }".parse().unwrap();
        let encode = |rows| Encoder::fit(&spec, &Frame::of_rows(["a", "b", "y"], rows).batch()).unwrap().1;
        let (Sample { rows, target }, other) = (encode(training), encode(other));
        Sketch::new(&rows, &target)?.share_of(&other.rows, &other.target)
    }

    #[test]
    fn training_rows_are_found_alone_and_among_others() {
        for seed in 0..10 {
            let (training, fresh) = (draw(seed, 4000, 100_000), draw(100 + seed, 4000, 100_000));
            assert!(share(&training, &training[1..]).unwrap() > 0.99);
            assert!(share(&training, &training[..1000]).unwrap() > 0.6);
            assert!((share(&training, &[&training[..], &fresh].concat()).unwrap() - 0.5).abs() < 0.15);
        }
    }

    #[test]
    fn fresh_rows_are_not_taken_for_them_however_often_they_tie() {
        for (seed, values) in (0..).zip([5, 20, 50, 100, 300, 100_000].repeat(10)) {
            let mut training = draw(seed, 4000, values);
            for rows in [200, 4000, 20_000] {
                assert_eq!(share(&training, &draw(100 + seed, rows, values)), None, "{values} values, {rows} rows");
            }
            training.sort_by(|a, b| a.partial_cmp(b).unwrap());
            training.dedup();
            assert_eq!(share(&training, &draw(100 + seed, 4000, values)), None, "{values} values, without repeats");
        }
    }
}
