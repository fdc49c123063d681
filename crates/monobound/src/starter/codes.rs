//! Numbers that are probably codes, such as −9 or 98, rather than quantities.

use crate::encode::Distribution;

/// The most codes that are looked for at each end of the range.
const RUN: usize = 4;
/// Codes at the top are at least this many times the largest quantity, so that 96 to 99 are not codes among ages.
const HIGH_GAP: f64 = 1.4;
/// Where quantities are negative too, a low code is this many times the least of them, as −999 is among temperatures.
const LOW_GAP: f64 = 5.0;

/// The likely codes, ascending.
pub(super) fn likely(numbers: &Distribution) -> Vec<f64> {
    let mut codes = by_their_digits(numbers);
    let rest: Vec<f64> = numbers.values().iter().copied().filter(|value| !codes.contains(value)).collect();
    codes.extend(far_from(&rest).filter(|&value| is_common(numbers, value)));
    codes.sort_by(f64::total_cmp);
    codes
}

/// The least or greatest of many values, if it is further from the others than twice their range, as 365243 is from
/// counts of days.
fn far_from(values: &[f64]) -> impl Iterator<Item = f64> {
    let ends = values.split_first().into_iter().chain(values.split_last()).filter(|(_, others)| others.len() > 10);
    ends.filter_map(|(&end, others)| {
        let (least, most) = (others[0], others[others.len() - 1]);
        ((least - end).max(end - most) > 2.0 * (most - least)).then_some(end)
    })
}

/// A stray value or a slip of the keyboard does not fill one row in two hundred.
fn is_common(numbers: &Distribution, value: f64) -> bool {
    numbers.between([value; 2]).size() >= (numbers.size() / 200).max(5)
}

/// Values that look like codes, recur, and stand apart at one end of the range.
fn by_their_digits(numbers: &Distribution) -> Vec<f64> {
    let values = numbers.values();
    let recurs = |run: &[f64]| run.iter().map(|&code| numbers.between([code; 2]).size()).sum::<usize>() >= 3;
    let is_run = |run: &[f64]| run.iter().all(|&value| looks_like_code(value)) && recurs(run);
    let lengths = || (1..=RUN.min(values.len().saturating_sub(2))).rev();
    let low = lengths().map(|length| values.split_at(length)).find(|(run, rest)| {
        let last = run[run.len() - 1];
        // A scale such as −2, −1, 0, 1 has no gap. But a lone −1 under counts or amounts is no part of them.
        let is_apart = (rest[0] >= 0.0 && (last < -1.0 || run.len() == 1 && rest.len() > 10))
            || rest[0] < 0.0 && last < LOW_GAP * rest[0];
        is_run(run) && last < 0.0 && is_apart
    });
    let (low, rest) = low.unwrap_or((&[], values));
    let high = lengths().filter(|&length| length + 2 <= rest.len()).map(|length| rest.split_at(rest.len() - length));
    let mut high = high.filter(|(rest, run)| is_run(run) && run[0] > 0.0 && run[0] > HIGH_GAP * rest[rest.len() - 1]);
    low.iter().chain(high.next().map_or(&[][..], |(_, run)| run)).copied().collect()
}

/// −1 to −9, 96 to 99, 996 to 999 and so on, or a repeated digit such as 77 or 888.
fn looks_like_code(value: f64) -> bool {
    if value.fract() != 0.0 || value.abs() >= 1e15 {
        return false;
    }
    match (value.abs() as u64).to_string().as_bytes() {
        [_] => value < 0.0,
        [leading @ .., last] => {
            let is_all = |digit: u8| leading.iter().all(|&other| other == digit);
            is_all(b'9') && *last >= b'6' || is_all(*last) && *last >= b'5'
        }
        [] => false,
    }
}
