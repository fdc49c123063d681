//! A narrow float as the decimal that was typed.
//!
//! As a single, 0.7 is 0.699999988…, which lies in another bin than 0.7 does. So a narrow float is read as the shortest
//! decimal that rounds to it, which is also what a CSV file of the same table would hold.

use std::hint::select_unpredictable;

use arrow_schema::DataType;
use half::f16;

use super::value_type;

/// The powers of ten that a double holds exactly.
const POWERS: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20,
    1e21, 1e22,
];

/// For each single-precision float, the shortest decimal that rounds to it.
pub fn widen_singles(singles: &[f32]) -> Vec<f64> {
    let widen = |&single: &f32| {
        let spacing = exponent(single.into()).max(-126) - 23;
        shortest(single.into(), spacing, |decimal| decimal as f32 == single)
    };
    singles.iter().map(widen).collect()
}

/// The same for half-precision floats, given as their bits.
pub fn widen_halves(bits: &[u16]) -> Vec<f64> {
    let spacing = |number: f64| exponent(number).max(-14) - 10;
    // `f16::from_f64` may round twice, by way of a single.
    let nearest_half = |decimal: f64| {
        let step = f64::from_bits(((spacing(decimal) + 1023) as u64) << 52);
        whole(decimal / step) * step
    };
    let widen = |exact: f64| shortest(exact, spacing(exact), |decimal| nearest_half(decimal) == exact);
    bits.iter().map(|&bits| widen(f16::from_bits(bits).into())).collect()
}

/// Puts back the codes that have more digits than a column's type: as a single, 99999999 is read as 100000000. A cell
/// that could be either of two codes is a problem, which is returned with its row.
pub fn restore_codes(numbers: &mut [f64], data_type: &DataType, codes: &[f64]) -> Vec<(usize, String)> {
    let as_read = |code: f64| match value_type(data_type) {
        DataType::Float32 => widen_singles(&[code as f32])[0],
        DataType::Float16 => widen_halves(&[f16::from_f64(code).to_bits()])[0],
        _ => code,
    };
    let mut problems = Vec::new();
    for (code, read) in codes.iter().map(|&code| (code, as_read(code))).filter(|(code, read)| code != read) {
        let rival = codes.iter().find(|&&other| other != code && as_read(other) == read);
        for (row, number) in numbers.iter_mut().enumerate().filter(|(_, number)| **number == read) {
            *number = rival.map_or(code, |rival| {
                let problem = format!(
                    "could be the code {code} or {rival}, which {data_type} cannot tell apart; export the column again \
                     from its source, as doubles or integers"
                );
                problems.push((row, problem));
                f64::NAN
            });
        }
    }
    problems
}

fn exponent(number: f64) -> i32 {
    (number.to_bits() >> 52 & 0x7ff) as i32 - 1023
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
    match POWERS.get(places.unsigned_abs() as usize) {
        Some(power) if places >= 0 => whole(number * power) / power,
        Some(power) => whole(number / power) * power,
        None => through_text(whole(number * 10_f64.powi(places)), places),
    }
}

/// The nearest whole number. Adding this much pushes the fraction out of a double, where `round` could be a call.
#[inline(always)]
fn whole(number: f64) -> f64 {
    const SHIFT: f64 = (3_u64 << 51) as f64;
    number + SHIFT - SHIFT
}

#[cold]
fn through_text(digits: f64, places: i32) -> f64 {
    format!("{digits}e{}", -places).parse().expect("digits and an exponent")
}
