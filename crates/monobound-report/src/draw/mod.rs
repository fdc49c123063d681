//! Scales and shapes. Every picture is as wide as a phone, so its text is never scaled down, and is styled by
//! attributes alone, so it looks the same outside the page.

mod bars;
mod chart;
mod scale;

use maud::{Markup, html};

pub use bars::{Bar, bars};
pub use chart::{Axis, Chart, Key, key};
pub use scale::{Scale, compact};

pub const WIDTH: f64 = 350.0;
pub const MARGIN: f64 = 4.0;
/// The room under which a picture's content starts.
pub const HEADING: f64 = 26.0;
/// The width of a character, on the wide side, since the reader's font is unknown.
pub const CHARACTER: f64 = 6.5;

// Blue, orange and teal stay apart for colour-blind readers, and light and dark shades do in grey print.
pub const INK: &str = "#1d2733";
pub const MUTED: &str = "#56626f";
pub const GREY: &str = "#b4bdc7";
pub const FAINT: &str = "#e6eaee";
pub const BLUE: &str = "#2563a8";
pub const LIGHT_BLUE: &str = "#c9dcf2";
pub const ORANGE: &str = "#d9771c";
pub const LIGHT_ORANGE: &str = "#f9dfc2";
pub const TEAL: &str = "#17806d";
pub const LIGHT_TEAL: &str = "#84cbbb";
pub const RED: &str = "#b3362f";

/// A whole picture under its title.
pub fn picture(title: &str, height: f64, content: &Markup) -> Markup {
    html! {
        svg xmlns="http://www.w3.org/2000/svg" viewBox={ "0 0 " (WIDTH) " " (px(height)) } width=(px(1.3 * WIDTH))
            height=(px(1.3 * height)) role="img"
            font-family="-apple-system, 'Segoe UI', Roboto, Helvetica, Arial, sans-serif"
            font-size="11" fill=(INK) {
            title { (printable(title)) }
            (rectangle([0.0, 0.0], [WIDTH, height], "#fff"))
            text x=(MARGIN) y="14" font-size="12" font-weight="600" { (clip(title, 46)) }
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

pub fn width_of(words: &str) -> f64 {
    // Outside the alphabets of Europe and western Asia, a character is about twice as wide.
    CHARACTER * words.chars().map(|character| if character < '\u{2e80}' { 1.0 } else { 2.0 }).sum::<f64>()
}

/// At most as wide as so many characters. The middle goes, as long names tend to differ at their ends.
pub fn clip(words: &str, most: usize) -> String {
    let characters: Vec<char> = printable(words).chars().collect();
    let fitting = (characters.len() as f64 * most as f64 * CHARACTER / width_of(words).max(1.0)) as usize;
    if characters.len() <= fitting {
        return characters.into_iter().collect();
    }
    let (head, tail) = (&characters[..fitting / 2], &characters[characters.len() - fitting.saturating_sub(1) / 2..]);
    head.iter().chain(&['…']).chain(tail).collect()
}

/// XML has no way to write a control character.
fn printable(words: &str) -> String {
    words.replace(char::is_control, " ")
}
