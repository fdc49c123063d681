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

/// What identifies a label: `1.0` is `1`, and neither letter case, the kind of quotes, dashes or spaces, nor the way in which
/// accents are stored counts.
///
/// Decimals are trimmed as text, so that long identifiers never merge by rounding.
pub fn label_key(label: &str) -> String {
    // Through upper case, so that ß meets SS.
    let letters = label.nfkc().flat_map(char::to_uppercase).flat_map(char::to_lowercase);
    let letters: String = letters.map(as_typed).nfc().collect();
    let label = single_spaced(&letters);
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

/// What identifies a label that is matched exactly: all that a reader can see of it, and so not its spacing or the
/// way in which accents are stored.
pub(crate) fn spelling(label: &str) -> String {
    single_spaced(&label.nfc().collect::<String>())
}

/// Undoes what word processors and phones make of quotes and hyphens.
fn as_typed(character: char) -> char {
    match character {
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        '‐' | '–' | '—' | '−' => '-',
        other => other,
    }
}

fn single_spaced(text: &str) -> String {
    let is_space = |c: char| c.is_whitespace() || c.is_control();
    text.split(is_space).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// Of two known labels, the one that takes fewer edits of single characters to make from `label`.
pub(crate) fn nearest<'a>(label: &str, known: &'a [String; 2]) -> &'a str {
    let letters = |label: &str| label_key(label).chars().take(100).collect::<Vec<_>>();
    let [first, second] = known.each_ref().map(|other| edit_distance(&letters(label), &letters(other)));
    &known[usize::from(second < first)]
}

/// Levenshtein's, but a replacement counts as a deletion and an insertion.
fn edit_distance(from: &[char], to: &[char]) -> usize {
    let mut distances: Vec<usize> = (0..=to.len()).collect();
    for letter in from {
        let mut diagonal = distances[0];
        distances[0] += 1;
        for (at, other) in to.iter().enumerate() {
            let edited = if letter == other { diagonal } else { 1 + distances[at].min(distances[at + 1]) };
            diagonal = std::mem::replace(&mut distances[at + 1], edited);
        }
    }
    distances[to.len()]
}
