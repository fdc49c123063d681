//! An axis's labels, each whole: as they are, in several lines, on a slant, or else as letters with a key.

use super::{Axis, CHARACTER, LINE, SEPARATORS, width_of, wrap};

/// The most characters in a line of a label beside the frame, or on a slant.
const LABEL: usize = 14;
/// The most lines of a label.
const LINES: usize = 3;

pub struct Ticks {
    /// Each label's place, and its lines.
    pub labels: Vec<(f64, Vec<String>)>,
    pub is_slanted: bool,
    /// What each letter stands for.
    pub notes: Vec<String>,
}

impl Ticks {
    /// Under a frame of this width.
    pub fn across(axis: &Axis, width: f64) -> Self {
        let (gap, plain) = (width * least_gap(axis), Self::wrapped(axis, usize::MAX));
        let room = (gap / CHARACTER) as usize;
        let words_fit = |label: &str| label.split(SEPARATORS).all(|word| width_of(word) <= CHARACTER * room as f64);
        let wrapped = Self::wrapped(axis, room);
        if plain.is_spaced(width) {
            plain
        } else if wrapped.is_spaced(width) && wrapped.lines() <= LINES && axis.ticks.iter().all(|at| words_fit(&at.1)) {
            wrapped
        } else if plain.width() <= CHARACTER * LABEL as f64 {
            Self { is_slanted: true, ..plain }
        } else {
            let lettered = Self::lettered(axis, 'A');
            Self { is_slanted: !lettered.is_spaced(width), ..lettered }
        }
    }

    /// Beside a frame of this height.
    pub fn beside(axis: &Axis, height: f64) -> Self {
        let (wrapped, room) = (Self::wrapped(axis, LABEL), (height * least_gap(axis) / LINE) as usize);
        if wrapped.lines() <= room.clamp(1, LINES) { wrapped } else { Self::lettered(axis, 'a') }
    }

    pub fn width(&self) -> f64 {
        self.labels.iter().map(|(_, lines)| widest(lines)).fold(0.0, f64::max)
    }

    pub fn lines(&self) -> usize {
        self.labels.iter().map(|(_, lines)| lines.len()).max().unwrap_or(1)
    }

    fn wrapped(axis: &Axis, most: usize) -> Self {
        let labels = axis.ticks.iter().map(|(place, label)| (*place, wrap(label, most))).collect();
        Self { labels, is_slanted: false, notes: Vec::new() }
    }

    /// A number keeps its place on a scale, and needs no letter.
    fn lettered(axis: &Axis, first: char) -> Self {
        let (mut letters, mut notes) = (first.., Vec::new());
        let label = |(place, label): &(f64, String)| {
            let is_number =
                label.len() <= 6 && label.ends_with(|last: char| last.is_ascii_digit() || "kM".contains(last));
            let letter = (!is_number).then(|| letters.next()).flatten();
            notes.extend(letter.map(|letter| format!("{letter}: {label}")));
            (*place, vec![letter.map_or_else(|| label.clone(), String::from)])
        };
        let labels = axis.ticks.iter().map(label).collect();
        Self { labels, is_slanted: false, notes }
    }

    /// Whether no two labels meet, and none runs far past an end of the frame.
    fn is_spaced(&self, width: f64) -> bool {
        let spans =
            self.labels.iter().map(|(place, lines)| [-0.5, 0.5].map(|half| place * width + half * widest(lines)));
        let spans: Vec<[f64; 2]> = spans.collect();
        spans.windows(2).all(|pair| pair[0][1] <= pair[1][0])
            && spans.iter().all(|at| at[0] > -40.0 && at[1] < width + 18.0)
    }
}

fn widest(lines: &[String]) -> f64 {
    lines.iter().map(|line| width_of(line)).fold(0.0, f64::max)
}

fn least_gap(axis: &Axis) -> f64 {
    axis.ticks.windows(2).map(|pair| pair[1].0 - pair[0].0).fold(1.0, f64::min)
}
