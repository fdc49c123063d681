//! Numbers for people to read.

/// A number to four significant digits, but with all of its whole part.
pub(crate) fn short(number: f64) -> String {
    let rounded: f64 = format!("{number:.3e}").parse().unwrap_or(number);
    match number.abs() {
        1000.0..1e15 => format!("{number:.0}"),
        0.0 | 1e-4..1000.0 => (rounded + 0.0).to_string(),
        _ => format!("{rounded:e}"),
    }
}
