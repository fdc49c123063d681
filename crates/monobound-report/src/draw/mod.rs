//! Scales and shapes. Every picture is as wide as a phone, so its text is never scaled down, and is styled by
//! attributes alone, so it looks the same outside the page. Classes name its parts, so that a test can read its
//! numbers back.

mod bars;
mod chart;
mod scale;
mod ticks;

use maud::{Markup, html};

pub use bars::{Bar, bars};
pub use chart::{Axis, Chart, Key, key};
pub use scale::{Scale, compact};

pub const WIDTH: f64 = 350.0;
pub const MARGIN: f64 = 4.0;
/// The room under which a picture's content starts.
pub const HEADING: f64 = 29.0;
/// The width of a character, on the wide side, since the reader's font is unknown.
pub const CHARACTER: f64 = 6.5;
/// From one line of a name to the next.
pub const LINE: f64 = 15.0;
/// After these, a name may go on in the next line.
const SEPARATORS: [char; 4] = [' ', '_', '-', '/'];

// Blue, orange and teal stay apart for colour-blind readers, and light and dark shades do in grey print.
pub const INK: &str = "#1d2733";
pub const MUTED: &str = "#56626f";
pub const GREY: &str = "#b4bdc7";
pub const FAINT: &str = "#e6eaee";
pub const BLUE: &str = "#2563a8";
pub const MID_BLUE: &str = "#7aa5d6";
pub const LIGHT_BLUE: &str = "#c9dcf2";
pub const ORANGE: &str = "#d9771c";
pub const LIGHT_ORANGE: &str = "#f9dfc2";
pub const TEAL: &str = "#17806d";
pub const LIGHT_TEAL: &str = "#84cbbb";
pub const RED: &str = "#b3362f";

/// A whole picture under its title. A long title grows upward, so the content always starts at the same place.
pub fn picture(title: &str, height: f64, content: &Markup) -> Markup {
    let lines = wrap(title, 44);
    let top = -LINE * (lines.len() - 1) as f64 + 0.0;
    html! {
        svg xmlns="http://www.w3.org/2000/svg" viewBox={ "0 " (top) " " (WIDTH) " " (px(height - top)) }
            width=(px(1.3 * WIDTH)) height=(px(1.3 * (height - top))) role="img"
            font-family="-apple-system, 'Segoe UI', Roboto, Helvetica, Arial, sans-serif"
            font-size="11" fill=(INK) {
            title { (printable(title)) }
            (rectangle([0.0, top], [WIDTH, height - top], "#fff"))
            g font-size="12" font-weight="600" { (paragraph([MARGIN, top + 14.0], "start", INK, &lines)) }
            (content)
        }
    }
}

pub fn rectangle([x, y]: [f64; 2], [width, height]: [f64; 2], fill: &str) -> Markup {
    html! { rect x=(px(x)) y=(px(y)) width=(px(width)) height=(px(height)) fill=(fill) {} }
}

/// `anchor` is `start`, `middle` or `end`.
pub fn text([x, y]: [f64; 2], anchor: &str, fill: &str, words: &str) -> Markup {
    html! { text x=(px(x)) y=(px(y)) text-anchor=(anchor) fill=(fill) { (printable(words)) } }
}

/// The path through these points.
pub fn through(points: impl IntoIterator<Item = [f64; 2]>) -> String {
    let steps = points.into_iter().enumerate();
    steps.map(|(step, [x, y])| format!("{}{} {}", if step == 0 { 'M' } else { 'L' }, px(x), px(y))).collect()
}

pub fn px(length: f64) -> f64 {
    (10.0 * length).round() / 10.0
}

/// Lines of text, the first with its baseline at `y`.
pub fn paragraph([x, y]: [f64; 2], anchor: &str, fill: &str, lines: &[String]) -> Markup {
    html! { @for (at, line) in lines.iter().enumerate() { (text([x, y + LINE * at as f64], anchor, fill, line)) } }
}

pub fn width_of(words: &str) -> f64 {
    let width = |character: char| match character {
        // Outside the alphabets of Europe and western Asia, a character is about twice as wide.
        '\u{2e80}'.. => 2.0,
        'M' | 'W' | 'm' | 'w' | '@' | '%' => 1.5,
        _ if character.is_uppercase() => 1.2,
        _ => 1.0,
    };
    CHARACTER * words.chars().map(width).sum::<f64>()
}

/// All the words, in at least one line, each no wider than so many characters. A word is split only if it must be.
pub fn wrap(words: &str, most: usize) -> Vec<String> {
    let (room, mut lines, mut line) = (CHARACTER * most as f64, Vec::new(), String::new());
    let is_too_wide = |words: &str| width_of(words.trim_end()) > room;
    for word in printable(words).split_inclusive(SEPARATORS) {
        let is_split = is_too_wide(word);
        for piece in word.split_inclusive(|_| is_split) {
            if !line.is_empty() && is_too_wide(&format!("{line}{piece}")) {
                lines.push(std::mem::take(&mut line).trim_end().to_owned());
            }
            line += piece;
        }
    }
    lines.push(line);
    lines
}

/// XML has no way to write a control character.
fn printable(words: &str) -> String {
    words.replace(char::is_control, " ")
}
