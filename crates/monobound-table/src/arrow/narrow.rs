//! A narrow float as the decimal that was typed.
//!
//! As a single, 0.7 is 0.699999988…, which lies in another bin than 0.7 does. So a narrow float is read as the shortest
//! decimal that rounds to it, which is also what a CSV file of the same table would hold.

use std::hint::select_unpredictable;

use half::f16;

/// The powers of ten that a double holds exactly.
const POWERS: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20,
    1e21, 1e22,
];

/// The shortest decimal that rounds to a single-precision float.
#[inline]
pub fn widen_single(single: f32) -> f64 {
    let exponent = (single.to_bits() >> 23 & 0xff).max(1) as i32 - 127;
    shortest(single.into(), exponent - 23, |decimal| decimal as f32 == single)
}

/// The shortest decimal that rounds to the half-precision float with these bits.
pub fn widen_half(bits: u16) -> f64 {
    let (half, exponent) = (f16::from_bits(bits), i32::from(bits >> 10 & 0x1f).max(1) - 15);
    shortest(half.into(), exponent - 10, |decimal| f16::from_f64(decimal) == half)
}

/// Floats near `exact` are `2^spacing` apart. So of the decimals that round to it, at most one is a multiple of the
/// next greater power of ten, and at least one is a multiple of the next smaller. (This is the first step of
/// Giulietti's Schubfach.) Below a power of two the floats are closer, and it can take one more place.
#[inline(always)]
fn shortest(exact: f64, spacing: i32, rounds_back: impl Fn(f64) -> bool) -> f64 {
    if exact == 0.0 || !exact.is_finite() {
        return exact;
    }
    // 1233 / 4096 is log10(2), near enough for every exponent of a single.
    let places = -((spacing * 1233) >> 12);
    let (short, long) = (rounded(exact, places - 1), rounded(exact, places));
    let decimal = select_unpredictable(rounds_back(short), short, long);
    if rounds_back(decimal) { decimal } else { rounded(exact, places + 1) }
}

/// The double nearest to a number once it is rounded to so many decimal places. It has at most ten digits.
#[inline(always)]
fn rounded(number: f64, places: i32) -> f64 {
    // Adding this pushes the fraction out of a double, and is quicker than `round` on a CPU that we cannot assume much of.
    const SHIFT: f64 = (3_u64 << 51) as f64;
    let whole = |number: f64| number + SHIFT - SHIFT;
    match POWERS.get(places.unsigned_abs() as usize) {
        Some(power) if places >= 0 => whole(number * power) / power,
        Some(power) => whole(number / power) * power,
        None => through_text(whole(number * 10_f64.powi(places)), places),
    }
}

#[cold]
fn through_text(digits: f64, places: i32) -> f64 {
    format!("{digits}e{}", -places).parse().expect("digits and an exponent")
}
