//! A frame with two axes and a key, and the marks inside it. Marks are placed from 0 to 1, with y upward.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::ticks::Ticks;
use super::{
    CHARACTER, FAINT, GREY, HEADING, INK, LINE, MARGIN, MUTED, WIDTH, paragraph, picture, px, rectangle, text, through,
    width_of, wrap,
};

/// From the frame down to its labels, which then clear the lowest label beside it.
const DROP: f64 = LINE + 4.0;

/// A title, and labels at places from 0 to 1.
#[derive(Clone, Debug)]
pub struct Axis {
    pub title: String,
    pub ticks: Vec<(f64, String)>,
}

/// An entry of a chart's key: a colour and its meaning.
#[derive(Clone, Copy)]
pub enum Key<'a> {
    Line(&'a str, &'a str),
    Dashes(&'a str, &'a str),
    Patch(&'a str, &'a str),
    /// A character that the chart uses as a mark.
    Symbol(&'a str, &'a str),
}

pub struct Chart {
    title: String,
    x: Axis,
    y: Axis,
    beside: Ticks,
    left: f64,
    size: [f64; 2],
    is_ruled: bool,
    marks: Vec<Markup>,
}

impl Chart {
    pub fn new(title: impl Into<String>, x: Axis, y: Axis, height: f64) -> Self {
        let beside = Ticks::beside(&y, height);
        let left = MARGIN + LINE + beside.width().max(3.0 * CHARACTER) + 6.0;
        let size = [WIDTH - left - 16.0, height];
        Self { title: title.into(), x, y, beside, left, size, is_ruled: false, marks: Vec::new() }
    }

    fn at(&self, [x, y]: [f64; 2]) -> [f64; 2] {
        [self.left + x * self.size[0], HEADING + (1.0 - y) * self.size[1]]
    }

    fn path(&self, points: impl IntoIterator<Item = [f64; 2]>) -> String {
        through(points.into_iter().map(|point| self.at(point)))
    }

    /// Faint lines at the ticks of the vertical axis.
    pub fn ruled(self) -> Self {
        Self { is_ruled: true, ..self }
    }

    pub fn line(&mut self, points: impl IntoIterator<Item = [f64; 2]>, colour: &str, width: f64) {
        let path = self.path(points);
        self.marks
            .push(html! { path d=(path) fill="none" stroke=(colour) stroke-width=(width) stroke-linejoin="round" {} });
    }

    pub fn dashes(&mut self, points: impl IntoIterator<Item = [f64; 2]>, colour: &str) {
        let path = self.path(points);
        self.marks
            .push(html! { path d=(path) fill="none" stroke=(colour) stroke-width="1.3" stroke-dasharray="4 3" {} });
    }

    pub fn polygon(&mut self, points: impl IntoIterator<Item = [f64; 2]>, fill: &str) {
        let path = self.path(points);
        self.marks.push(html! { path d={ (path) "Z" } fill=(fill) {} });
    }

    /// A box between two opposite corners.
    pub fn block(&mut self, [left, bottom]: [f64; 2], [right, top]: [f64; 2], fill: &str) {
        let size = [(right - left) * self.size[0], (top - bottom) * self.size[1]];
        self.marks.push(rectangle(self.at([left, top]), size, fill));
    }

    /// Dots that would hide each other are drawn once, which keeps the file small.
    pub fn dots(&mut self, points: impl IntoIterator<Item = [f64; 2]>, colour: &str, diameter: f64) {
        let places: BTreeSet<[i32; 2]> =
            points.into_iter().map(|point| self.at(point).map(|at| (2.0 * at).round() as i32)).collect();
        let path: String =
            places.iter().map(|[x, y]| format!("M{} {}h0", f64::from(*x) / 2.0, f64::from(*y) / 2.0)).collect();
        self.marks.push(html! { path d=(path) stroke=(colour) stroke-width=(diameter) stroke-linecap="round" {} });
    }

    /// Text centred on a point.
    pub fn label(&mut self, point: [f64; 2], words: &str, colour: &str, size: f64) {
        let [x, y] = self.at(point);
        self.marks.push(html! { g font-size=(size) { (text([x, y + 0.35 * size], "middle", colour, words)) } });
    }

    pub fn finish(self, keys: &[Key<'_>]) -> Markup {
        let (across, bottom) = (Ticks::across(&self.x, self.size[0]), HEADING + self.size[1]);
        let depth = if across.is_slanted { 0.75 * across.width() } else { LINE * (across.lines() - 1) as f64 };
        let x_title = if self.x.title.is_empty() { Vec::new() } else { wrap(&self.x.title, 36) };
        let title_top = bottom + DROP + depth;
        let y_title = Some(&self.y.title).filter(|title| width_of(title) <= self.size[1]);
        let long_title = y_title.is_none().then(|| format!("Up the side: {}", self.y.title));
        let notes = across.notes.iter().chain(&long_title).chain(&self.beside.notes);
        let notes: Vec<String> = notes.flat_map(|note| wrap(note, 50)).collect();
        let notes_top = title_top + LINE * x_title.len() as f64 + 2.0;
        let (key, end) = key(keys, notes_top + LINE * notes.len() as f64 + 1.0);
        let middle = self.at([0.5, 0.5]);
        let rules: String = self.y.ticks.iter().map(|&(y, _)| self.path([[0.0, y], [1.0, y]])).collect();
        let content = html! {
            @if self.is_ruled { path d=(rules) stroke=(FAINT) {} }
            g.marks { @for mark in &self.marks { (mark) } }
            path d=(self.path([[0.0, 0.0], [1.0, 0.0]])) stroke=(GREY) {}
            @for (place, lines) in &self.beside.labels {
                @let y = self.at([0.0, *place])[1] + 4.0 - LINE * (lines.len() - 1) as f64 / 2.0;
                g.y { (paragraph([self.left - 5.0, y], "end", MUTED, lines)) }
            }
            @for (place, lines) in &across.labels {
                @let x = self.at([*place, 0.0])[0];
                g.x {
                    path d={ "M" (px(x)) " " (px(bottom)) "v3" } stroke=(GREY) {}
                    @if across.is_slanted {
                        g transform={ "translate(" (px(x + 3.0)) " " (px(bottom + 11.0)) ") rotate(-50)" } {
                            (paragraph([0.0, 0.0], "end", MUTED, lines))
                        }
                    } @else {
                        (paragraph([x, bottom + DROP], "middle", MUTED, lines))
                    }
                }
            }
            (paragraph([middle[0], title_top + LINE], "middle", INK, &x_title))
            @if let Some(title) = y_title.filter(|title| !title.is_empty()) {
                g transform={ "translate(" (MARGIN + 9.0) " " (px(middle[1])) ") rotate(-90)" } {
                    (text([0.0, 0.0], "middle", INK, title))
                }
            }
            (paragraph([MARGIN, notes_top + LINE], "start", INK, &notes))
            (key)
        };
        picture(&self.title, end + 6.0, &content)
    }
}

/// The entries in as many lines as they need below `top`, and where they end.
pub fn key(keys: &[Key<'_>], top: f64) -> (Markup, f64) {
    let (mut x, mut y, mut entries) = (f64::INFINITY, top, Vec::new());
    for &key in keys {
        let (Key::Line(colour, words)
        | Key::Dashes(colour, words)
        | Key::Patch(colour, words)
        | Key::Symbol(colour, words)) = key;
        let width = 18.0 + 0.92 * width_of(words);
        if x + width > WIDTH {
            (x, y) = (MARGIN, y + LINE);
        }
        entries.push(html! {
            @match key {
                Key::Line(..) => (rectangle([x, y - 5.0], [13.0, 2.0], colour)),
                Key::Dashes(..) => @for start in [0.0, 8.0] { (rectangle([x + start, y - 5.0], [5.0, 1.5], colour)) },
                Key::Patch(..) => (rectangle([x + 2.0, y - 9.0], [10.0, 10.0], colour)),
                Key::Symbol(..) => (text([x + 7.0, y], "middle", INK, colour)),
            }
            (text([x + 17.0, y], "start", MUTED, words))
        });
        x += width + 10.0;
    }
    (html! { @for entry in entries { g.key { (entry) } } }, y)
}
