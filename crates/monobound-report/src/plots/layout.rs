//! One feature along an axis: its numbers on a scale that suits them, then a slot for each category or code.

use monobound::encode::{Decoded, Encoder, Source, Value};
use monobound::spec::{Feature, Placement};
use monobound_support::{sample, words};

use crate::Report;
use crate::draw::{Axis, Scale, compact, width_of};

/// The most slots for categories, and for the codes beside a scale.
const CATEGORIES: usize = 14;
const CODES: usize = 4;
/// Numbers fall into this many cells, unless they are whole ones within a short span.
const CELLS: usize = 40;
const COUNTED_SPAN: u8 = 120;
/// The width of a chart's frame, near enough to share it out.
const FRAME: f64 = 280.0;

pub struct Layout<'a> {
    pub position: usize,
    pub feature: &'a Feature,
    /// Absent when the feature has no numbers.
    pub scale: Option<Scale>,
    /// The levels shown, each with the places of its slot's sides.
    pub slots: Vec<(Value, [f64; 2])>,
    /// Each cell's places: first those of the numbers, then the slots.
    pub cells: Vec<[f64; 2]>,
    /// Whether each cell of numbers holds one whole number.
    pub is_counted: bool,
    /// A byte for each row, as a page keeps the layouts of all features at once.
    row_cells: Vec<u8>,
    /// The share of the axis that the numbers take.
    extent: f64,
    hidden_levels: usize,
    encoder: &'a Encoder,
}

impl<'a> Layout<'a> {
    pub fn new(report: &Report<'a>, data: &Source<'_>, position: usize) -> Self {
        let (encoder, column) = (report.encoder(), data.column(position));
        let (feature, profile) = (&encoder.spec().features()[position], &encoder.profiles()[position]);
        let (mut level_rows, mut beyond_rows) = (profile.level_rows.clone(), profile.beyond_rows);
        let mut numbers = Vec::with_capacity(column.len() + 2);
        for value in column.iter() {
            let number = feature.number(value.height());
            match value.level() {
                Some(level) => level_rows[level] += 1,
                None if value.is_beyond() => beyond_rows[usize::from(number > 0.0)] += 1,
                None => numbers.push(number),
            }
        }
        numbers.extend(profile.range.into_iter().flatten());
        let (scale, is_counted) = scale(&numbers).unzip();

        let ends = Placement::ENDS.into_iter().zip(beyond_rows).filter(|&(_, rows)| rows > 0);
        let ends = ends.filter_map(|(end, _)| feature.placed(end));
        let mut levels: Vec<Value> = ends.chain(commonest_levels(&level_rows)).collect();
        let hidden_levels = levels.drain(levels.len().min(if scale.is_some() { CODES } else { CATEGORIES })..).count();
        let width = |level: Value| match scale {
            Some(_) => (width_of(&label(encoder, position, level)).clamp(16.0, 46.0) + 4.0) / FRAME,
            None => 1.0 / levels.len() as f64,
        };
        let mut end = 1.0 - levels.iter().map(|&level| width(level)).sum::<f64>();
        let extent = if levels.is_empty() { 1.0 } else { (end - 0.05).max(0.0) };
        let slot = |&level: &Value| {
            let start = end;
            end += width(level);
            (level, [start, end])
        };
        let slots: Vec<_> = levels.iter().map(slot).collect();

        let is_counted = is_counted == Some(true);
        let count = scale
            .map_or(0, |scale| if is_counted { (scale.ends()[1] - scale.ends()[0]).round() as usize } else { CELLS });
        let cells = (0..count).map(|cell| [cell, cell + 1].map(|side| extent * side as f64 / count as f64));
        let cells = cells.chain(slots.iter().map(|&(_, sides)| sides)).collect();
        let mut layout = Self {
            position,
            feature,
            scale,
            slots,
            cells,
            is_counted,
            row_cells: Vec::new(),
            extent,
            hidden_levels,
            encoder,
        };
        layout.row_cells = column.iter().map(|&value| layout.cell(value).map_or(u8::MAX, |cell| cell as u8)).collect();
        layout
    }

    /// The cell of each row of the data; `None` for a level that has no slot.
    pub fn row_cells(&self) -> impl Iterator<Item = Option<usize>> {
        self.row_cells.iter().map(|&cell| (cell != u8::MAX).then_some(cell.into()))
    }

    /// The cells that hold numbers.
    pub fn number_cells(&self) -> usize {
        self.cells.len() - self.slots.len()
    }

    /// `None` for a level that has no slot.
    pub fn place(&self, value: Value) -> Option<f64> {
        match value.is_quantity() {
            true => Some(self.extent * self.scale?.place(self.feature.number(value.height()))),
            false => self.slots.iter().find(|(level, _)| *level == value).map(|(_, [from, to])| (from + to) / 2.0),
        }
    }

    pub fn cell(&self, value: Value) -> Option<usize> {
        let count = self.number_cells();
        match value.is_quantity() {
            true => Some(((self.place(value)? / self.extent * count as f64) as usize).min(count - 1)),
            false => Some(count + self.slots.iter().position(|(level, _)| *level == value)?),
        }
    }

    pub fn axis(&self) -> Axis {
        let mut numbers = self.scale.map_or_else(Vec::new, |scale| scale.ticks());
        if let Some([low, high]) = self.scale.filter(|_| self.is_counted).map(|scale| scale.ends()) {
            let is_few = high - low <= if self.feature.order.is_empty() { 8.0 } else { CATEGORIES as f64 };
            numbers =
                if is_few { (0..self.number_cells()).map(|step| low + 0.5 + step as f64).collect() } else { numbers };
        }
        let numbers = numbers.into_iter().map(|number| Value::from_height(self.feature.sign() * number));
        let values = numbers.chain(self.slots.iter().map(|&(level, _)| level));
        let has_code =
            self.scale.is_some() && self.slots.iter().any(|&(level, _)| level != self.feature.missing_value());
        let notes = [
            self.scale.filter(|scale| !scale.is_linear()).map(|_| "log-like scale".into()),
            self.feature.cap.is_finite().then(|| format!("capped at {}", compact(self.feature.cap))),
            self.feature.floor.is_finite().then(|| format!("floored at {}", compact(self.feature.floor))),
            has_code.then(|| "codes at right".into()),
            left_out(self.hidden_levels),
        ];
        let title = notes.into_iter().flatten().collect::<Vec<String>>().join("; ");
        let tick = |value| Some((self.place(value)?, label(self.encoder, self.position, value)));
        Axis { title, ticks: values.filter_map(tick).collect() }
    }
}

/// The levels that have rows, from the one with most.
pub fn commonest_levels(level_rows: &[usize]) -> Vec<Value> {
    let mut levels: Vec<usize> = (0..level_rows.len()).filter(|&level| level_rows[level] > 0).collect();
    levels.sort_by_key(|&level| std::cmp::Reverse(level_rows[level]));
    levels.into_iter().map(Value::from_level).collect()
}

/// What an axis says of the categories or codes that it has no room for.
pub fn left_out(levels: usize) -> Option<String> {
    (levels > 0).then(|| format!("{levels} rarer {} left out", if levels == 1 { "value" } else { "values" }))
}

/// A value as a tick's label.
pub fn label(encoder: &Encoder, position: usize, value: Value) -> String {
    match encoder.decode(position, value) {
        Decoded::Number(number) if value.is_quantity() => compact(number),
        other => other.to_string(),
    }
}

/// An axis with one even cell for each of these values.
pub fn cell_axis(encoder: &Encoder, position: usize, values: &[Value]) -> Axis {
    let feature = &encoder.spec().features()[position];
    let rounded = |significant: usize| -> Vec<String> {
        let round = |value: Value| match value.is_quantity() {
            true => Value::from_height(words::rounded(value.height(), significant)),
            false => value,
        };
        values.iter().map(|&value| label(encoder, position, round(value))).collect()
    };
    let distinct = (3..8).map(rounded).find(|labels| labels.windows(2).all(|pair| pair[0] != pair[1]));
    let labels = distinct.unwrap_or_else(|| rounded(8)).into_iter().enumerate();
    let ticks = labels.map(|(cell, label)| ((cell as f64 + 0.5) / values.len() as f64, label));
    Axis { title: feature.name.clone(), ticks: ticks.collect() }
}

/// A scale for these numbers, and whether they are few whole ones. A long tail would leave the bulk of the data in a
/// sliver of a linear scale.
fn scale(numbers: &[f64]) -> Option<(Scale, bool)> {
    let (low, high) = (numbers.iter().copied().reduce(f64::min)?, numbers.iter().copied().reduce(f64::max)?);
    if high - low <= f64::from(COUNTED_SPAN) && high.abs() < 1e12 && numbers.iter().all(|number| number.fract() == 0.0)
    {
        return Some((Scale::linear(low - 0.5, high + 0.5), true));
    }
    let mut some: Vec<f64> = sample(numbers.len(), 2000, 0).into_iter().map(|at| numbers[at]).collect();
    some.sort_by(f64::total_cmp);
    let bulk = some[some.len() * 3 / 4] - some[some.len() / 4];
    let mut sizes: Vec<f64> = some.iter().map(|number| number.abs()).filter(|&size| size > 0.0).collect();
    sizes.sort_by(f64::total_cmp);
    let typical = sizes.get(sizes.len() / 2).copied().unwrap_or(f64::INFINITY);
    let has_tail = high - low > 12.0 * bulk && high - low > 10.0 * typical;
    Some((if has_tail { Scale::soft(low, high, typical / 2.0) } else { Scale::linear(low, high) }, false))
}
