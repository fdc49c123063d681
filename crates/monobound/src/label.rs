//! When two cells hold the same label, and which label is the event.

use unicode_normalization::UnicodeNormalization;

/// Pairs of labels whose second is plainly the event.
const PLAIN: [[&str; 2]; 6] = [["0", "1"], ["-1", "1"], ["false", "true"], ["f", "t"], ["no", "yes"], ["n", "y"]];

/// Which of a target's two labels is the event: the one that `positive` names, or without it the plain choice, as in
/// 0/1 or no/yes. It is never guessed, since a wrong guess would reverse every constraint.
pub fn event(labels: [&str; 2], positive: Option<&str>) -> Option<usize> {
    let keys = labels.map(label_key);
    let position = |key: &str| keys.iter().position(|other| other == key);
    match positive {
        Some(positive) => position(&label_key(positive)),
        None => PLAIN.iter().find_map(|[other, event]| position(other).and(position(event))),
    }
}

/// What identifies a label: `1.0` is `1`, and neither letter case, the kind and number of spaces, nor the way in which
/// accents are stored counts.
///
/// Decimals are trimmed as text, so that long identifiers never merge by rounding.
pub fn label_key(label: &str) -> String {
    // Through upper case, so that ß meets SS.
    let letters: String = label.nfkc().flat_map(char::to_uppercase).flat_map(char::to_lowercase).nfc().collect();
    let is_space = |c: char| c.is_whitespace() || c.is_control();
    let label = letters.split(is_space).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    let unsigned = label.strip_prefix(['-', '+']).unwrap_or(&label);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits = || whole.bytes().chain(fraction.bytes());
    if digits().next().is_none() || !digits().all(|byte| byte.is_ascii_digit()) {
        return label;
    }
    let sign = if label.starts_with('-') { "-" } else { "" };
    match (whole.trim_start_matches('0'), fraction.trim_end_matches('0')) {
        ("", "") => "0".into(),
        (whole, "") => format!("{sign}{whole}"),
        (whole, fraction) => format!("{sign}{whole:0>1}.{fraction}"),
    }
}
