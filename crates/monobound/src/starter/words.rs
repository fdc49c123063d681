//! The user's names and values inside TOML, whatever characters they hold.

use monobound_support::words::{digits, digits_within};

const LINE: usize = 110;

/// A TOML string on one line.
pub(super) fn string(text: &str) -> String {
    // JSON's escapes are all TOML's too, but TOML also forbids a bare delete character.
    serde_json::Value::from(text).to_string().replace('\x7f', "\\u007f")
}

pub(super) fn key(name: &str) -> String {
    let is_bare = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    if is_bare { name.to_owned() } else { string(name) }
}

/// A cell as an example: quoted, and cut short if it is long.
pub(super) fn sample(text: &str) -> String {
    match text.char_indices().nth(30) {
        Some((end, _)) => string(&format!("{}...", &text[..end])),
        None => string(text),
    }
}

/// Comment lines. No character of the text can end the comment.
pub(super) fn comment(text: &str) -> String {
    let mut lines = vec![String::from("#")];
    for word in text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty()) {
        match lines.last_mut() {
            Some(line) if line.len() == 1 || line.len() + word.len() < LINE => *line += &format!(" {word}"),
            _ => lines.push(format!("# {word}")),
        }
    }
    lines.join("\n") + "\n"
}

pub(super) fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub(super) fn short(number: f64) -> String {
    short_within(number, [number; 2])
}

/// With enough digits to tell it from the other numbers of a range.
pub(super) fn short_within(number: f64, range: [f64; 2]) -> String {
    digits(number, digits_within(range, 4))
}

/// A name's last word, in lower case: "id" for `loan_id` and `LoanID`, but not for `paid`.
pub(super) fn last_word(name: &str) -> String {
    let last = name.rsplit(|c: char| !c.is_alphanumeric()).find(|word| !word.is_empty()).unwrap_or("");
    let hump =
        last.as_bytes().windows(2).rposition(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    last[hump.map_or(0, |at| at + 1)..].to_lowercase()
}
