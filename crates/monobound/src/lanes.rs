//! The members of an ensemble, side by side in SIMD lanes.
//!
//! Every operation here is exactly rounded and works on sixteen lanes whatever the CPU's own width, so results are
//! the same to the bit on every machine. That rules out fused multiply-adds, which not every CPU has.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, mask32x16};

/// Members in one vector.
pub const LANES: usize = 16;

/// One number for each of sixteen members. An ensemble of M members takes M / 16 of these, rounded up, and leaves
/// the spare lanes zero.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(align(64))]
pub struct Lanes(pub [f32; LANES]);

impl Lanes {
    /// Lays one number for each member across vectors.
    pub(crate) fn pack(members: &[f32]) -> impl Iterator<Item = Self> {
        members.chunks(LANES).map(|chunk| Self(std::array::from_fn(|lane| chunk.get(lane).copied().unwrap_or(0.0))))
    }

    /// The first `members` numbers of these vectors.
    pub(crate) fn unpack(vectors: &[Self], members: usize) -> impl Iterator<Item = f32> {
        vectors.iter().flat_map(|vector| vector.0).take(members)
    }

    #[inline(always)]
    pub(crate) fn load<S: Simd>(&self, simd: S) -> f32x16<S> {
        f32x16::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub(crate) fn store<S: Simd>(&mut self, vector: f32x16<S>) {
        vector.store_array(&mut self.0);
    }
}

/// Adds a multiple of the first vectors of `vector` to `sums`.
#[inline(always)]
pub(crate) fn add_scaled<S: Simd>(simd: S, sums: &mut [Lanes], vector: &[Lanes], factor: f32) {
    for (sum, vector) in sums.iter_mut().zip(vector) {
        sum.store(vector.load(simd) * factor + sum.load(simd));
    }
}

/// The first sixteen of these numbers.
#[inline(always)]
pub(crate) fn load_from<S: Simd>(simd: S, numbers: &[f32]) -> f32x16<S> {
    f32x16::from_slice(simd, &numbers[..LANES])
}

/// Selects the first `count` lanes, or all of them.
#[inline(always)]
pub(crate) fn first_lanes<S: Simd>(simd: S, count: usize) -> mask32x16<S> {
    mask32x16::from_bitmask(simd, (1 << count.min(LANES)) - 1)
}

/// The first lane that holds the greatest number. None may be NaN.
#[inline(always)]
pub(crate) fn greatest_lane<S: Simd>(numbers: f32x16<S>) -> usize {
    numbers.simd_eq(numbers.reduce_max()).to_bitmask().trailing_zeros() as usize % LANES
}

/// Lane i is the `reduce_sum` of vector i, to the bit, for a third of the work of summing each alone.
#[inline(always)]
pub(crate) fn sum_each<S: Simd>(mut vectors: [f32x16<S>; LANES]) -> f32x16<S> {
    for half in [8, 4] {
        for at in 0..half {
            let (low, high) = vectors[at].interleave(vectors[at + half]);
            vectors[at] = low + high;
        }
    }
    let (even, odd) = (vectors[0].interleave(vectors[2]), vectors[1].interleave(vectors[3]));
    let (low, high) = (even.0.interleave(odd.0), even.1.interleave(odd.1));
    (low.0 + low.1) + (high.0 + high.1)
}

/// Lane j of vector i becomes lane i of vector j.
#[inline(always)]
pub(crate) fn transpose<S: Simd>(mut vectors: [f32x16<S>; LANES]) -> [f32x16<S>; LANES] {
    for _ in 0..LANES.ilog2() {
        let before = vectors;
        for at in 0..LANES / 2 {
            (vectors[2 * at], vectors[2 * at + 1]) = before[at].interleave(before[at + LANES / 2]);
        }
    }
    vectors
}

/// [`exp`] is flat beyond this, either way. Squaring its result would otherwise overflow, or give slow denormal numbers.
pub(crate) const EXP_LIMIT: f32 = 36.0;

/// The logistic function, to about one unit in the last place.
#[inline(always)]
pub(crate) fn sigmoid<S: Simd>(simd: S, z: f32x16<S>) -> f32x16<S> {
    f32x16::splat(simd, 1.0) / (exp(simd, -z) + 1.0)
}

/// The exponential function, to about two units in the last place.
#[inline(always)]
pub(crate) fn exp<S: Simd>(simd: S, x: f32x16<S>) -> f32x16<S> {
    let x = x.max(-EXP_LIMIT).min(EXP_LIMIT);
    // exp(x) = 2^n × exp(r), with ln 2 split in two so that r is exact.
    let n = (x * std::f32::consts::LOG2_E).round_ties_even();
    let r = x - n * (355.0 / 512.0) + n * 2.121_944_4e-4;
    let mut series = f32x16::splat(simd, 1.0 / 720.0);
    for coefficient in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = series * r + coefficient;
    }
    let power: f32x16<S> = ((n.to_int::<i32x16<S>>() + 127) << 23).bitcast();
    series * power
}

/// The natural logarithm of positive normal numbers, to about 1e-5.
#[inline(always)]
pub(crate) fn ln<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    // x = 2^n × m, with m between √½ and √2.
    let bits: i32x16<S> = x.bitcast();
    let n = (bits - std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let m: f32x16<S> = (bits - (n << 23)).bitcast();
    let t = (m - 1.0) / (m + 1.0);
    let series = (t * t * 0.4 + 2.0 / 3.0) * t * t + 2.0;
    n.to_float::<f32x16<S>>() * std::f32::consts::LN_2 + t * series
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;

    #[test]
    fn summing_sixteen_vectors_together_gives_the_bits_of_summing_each() {
        dispatch!(Level::new(), simd => {
            let vectors = std::array::from_fn(|at| f32x16::from_fn(simd, |lane| ((at * LANES + lane) as f32).tan()));
            assert_eq!(sum_each(vectors).to_array(), vectors.map(|vector| vector.reduce_sum()));
        });
    }

    #[test]
    fn the_sigmoid_and_the_logarithm_match_the_standard_library() {
        for step in -4000..4000 {
            let z = step as f32 / 100.0;
            let (ours, logarithm) = dispatch!(Level::new(), simd => {
                (sigmoid(simd, f32x16::splat(simd, z))[0], ln(f32x16::splat(simd, z.exp()))[0])
            });
            let exact = 1.0 / (1.0 + (-f64::from(z)).exp());
            assert!((f64::from(ours) - exact).abs() <= 4e-7 * exact + 1e-15, "sigmoid({z}) = {ours}, not {exact}");
            assert!((logarithm - z).abs() < 1e-5, "ln(exp({z})) = {logarithm}");
        }
    }
}
