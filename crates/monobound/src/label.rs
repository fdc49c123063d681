//! When two cells hold the same label, and which label is the event.

use unicode_normalization::UnicodeNormalization;

/// The keys that spell no, and those that spell yes.
pub(crate) const YES_NO: [[&str; 5]; 2] = [["false", "no", "f", "n", "0"], ["true", "yes", "t", "y", "1"]];
/// Those that a column of numbers may hold: whole words in any letter case, and PostgreSQL's letters as it writes them.
/// A capital `F` or `N` there is more often a grade, or a missing value.
pub(crate) const YES_NO_AMONG_NUMBERS: [[&str; 3]; 2] = [["false", "no", "f"], ["true", "yes", "t"]];

/// Whether a label says yes or no, if it says either. It means that only in a column whose labels all do.
pub fn yes_or_no(label: &str) -> Option<bool> {
    let key = label_key(label);
    YES_NO.iter().position(|keys| keys.contains(&key.as_str())).map(|side| side == 1)
}

/// Whether a cell in a column of numbers says yes or no, which are 1 and 0.
pub fn yes_or_no_among_numbers(cell: &str) -> Option<bool> {
    let spells =
        |word: &&str| if word.len() == 1 { cell.trim() == *word } else { cell.trim().eq_ignore_ascii_case(word) };
    YES_NO_AMONG_NUMBERS.iter().position(|words| words.iter().any(spells)).map(|side| side == 1)
}

/// As [`label_key`], but one for every spelling of yes, and one for no.
pub(crate) fn yes_no_key(label: &str) -> String {
    yes_or_no(label).map_or_else(|| label_key(label), |is_yes| is_yes.to_string())
}

/// Whether these labels are a yes, a no, or one of each, so that any other spelling can stand for them.
pub(crate) fn is_yes_no<'a>(labels: impl IntoIterator<Item = &'a str>) -> bool {
    match Vec::from_iter(labels.into_iter().take(3).map(yes_or_no))[..] {
        [Some(_)] => true,
        [Some(first), Some(second)] => first != second,
        _ => false,
    }
}

/// What identifies each of a target's two labels.
pub(crate) fn target_key(labels: [&str; 2]) -> fn(&str) -> String {
    if is_yes_no(labels) { yes_no_key } else { label_key }
}

/// Which of a target's two labels is the event: the one that `positive` names, or without it the plain choice, as in
/// 0/1 or no/yes. It is never guessed, since a wrong guess would reverse every constraint.
pub fn event(labels: [&str; 2], positive: Option<&str>) -> Option<usize> {
    let key = target_key(labels);
    let position = |label: &str| labels.iter().position(|other| key(other) == key(label));
    match positive {
        Some(positive) => position(positive),
        None if is_yes_no(labels) => position("yes"),
        None => position("-1").and(position("1")),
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
