//! Horizontal bars, each under its name, so that a long name needs no room beside it.

use maud::{Markup, html};

use super::{
    FAINT, GREY, HEADING, INK, Key, LINE, MARGIN, MUTED, WIDTH, key, paragraph, picture, rectangle, text, wrap,
};

const ROW: f64 = 27.0;

pub struct Bar<'a> {
    pub name: String,
    pub length: f64,
    /// The length, as it is printed.
    pub label: String,
    pub colour: &'a str,
}

/// A negative bar runs to the left. The scale reaches at least `least`.
pub fn bars(title: &str, bars: &[Bar<'_>], least: f64, keys: &[Key<'_>]) -> Markup {
    let low = bars.iter().map(|bar| bar.length).fold(0.0, f64::min);
    let high = bars.iter().map(|bar| bar.length).fold(least.max(f64::MIN_POSITIVE), f64::max);
    let room = WIDTH - 2.0 * MARGIN;
    let x = |length: f64| MARGIN + room * (length - low) / (high - low);
    let (mut rows, mut bottom) = (Vec::new(), HEADING);
    for bar in bars {
        let name = wrap(&bar.name, 44);
        let top = bottom + LINE * (name.len() - 1) as f64;
        rows.push((paragraph([MARGIN, bottom + 9.0], "start", INK, &name), top));
        bottom = top + ROW;
    }
    let (key, end) = key(keys, bottom);
    let content = html! {
        @for (bar, (name, top)) in bars.iter().zip(rows) {
            (rectangle([MARGIN, top + 13.0], [room, 8.0], FAINT))
            g.bar {
                (name)
                (text([WIDTH - MARGIN, top + 9.0], "end", MUTED, &bar.label))
                (rectangle([x(bar.length.min(0.0)), top + 13.0], [(x(bar.length) - x(0.0)).abs(), 8.0], bar.colour))
            }
            @if low < 0.0 { (rectangle([x(0.0) - 0.5, top + 11.5], [1.0, 11.0], GREY)) }
        }
        (key)
    };
    picture(title, end + 6.0, &content)
}
