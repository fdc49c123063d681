//! Encoded values, and rows of them.

use std::fmt;

/// What a missing value or a code that is `"largest"` is read as; for `"smallest"`, its negative.
///
/// It is an ordinary number to the order, the search and the certificate. It lies so far past the largest
/// [quantity](crate::limits::MAGNITUDE) that a curve with a knot there is flat over all quantities past its other knots.
pub const BEYOND: f64 = 1e150;

/// Whether a number or a height lies past every quantity, and every sum of them.
#[inline(always)]
pub(crate) fn is_beyond(number: f64) -> bool {
    number.abs() >= BEYOND / 2.0
}

/// One encoded value: a number's height, or a *level*, which is a category, or a missing value or code that has no
/// place in the order.
///
/// Level 0 is a missing value. After it come a feature's special codes, or its categories and then one level for every
/// label that training did not see.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value(u64);

/// A level is stored in the spare bits of a NaN. A value thus takes eight bytes, and a level is neither above nor below
/// any height.
const LEVEL_BITS: u64 = 0x7ff8 << 48;

impl Value {
    /// A missing value.
    pub const MISSING: Self = Self::from_level(0);

    /// A number, as its [height](crate::spec::Feature::height).
    #[inline(always)]
    pub const fn from_height(height: f64) -> Self {
        Self((height + 0.0).to_bits())
    }

    /// A level.
    pub const fn from_level(level: usize) -> Self {
        Self(LEVEL_BITS | level as u64)
    }

    /// The height of a number; NaN for a level.
    #[inline(always)]
    pub fn height(self) -> f64 {
        f64::from_bits(self.0)
    }

    /// The height of a number; `stand_in` for a level.
    #[inline(always)]
    pub(crate) fn height_or(self, stand_in: f64) -> f64 {
        if self.height().is_nan() { stand_in } else { self.height() }
    }

    /// Whether it is a missing value or a code that lies beyond an end of its feature.
    pub fn is_beyond(self) -> bool {
        is_beyond(self.height())
    }

    /// Whether it is a number or a grade: neither a level nor [beyond](Self::is_beyond).
    pub fn is_quantity(self) -> bool {
        self.level().is_none() && !self.is_beyond()
    }

    /// The level, unless this is a number.
    #[inline(always)]
    pub fn level(self) -> Option<usize> {
        self.height().is_nan().then_some(self.0 as u32 as usize)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.level() {
            Some(level) => write!(formatter, "level {level}"),
            None => self.height().fmt(formatter),
        }
    }
}

/// Encoded rows, one after another, each with a value for every feature of the spec.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rows {
    pub(crate) values: Vec<Value>,
    pub(crate) width: usize,
}

impl Rows {
    /// No rows yet, for this many features.
    pub fn new(width: usize) -> Self {
        Self { values: Vec::new(), width }
    }

    /// Just this row.
    pub(crate) fn one(row: &[Value]) -> Self {
        Self { values: row.to_vec(), width: row.len() }
    }

    /// Copies of these rows.
    pub(crate) fn gather<'a>(width: usize, rows: impl IntoIterator<Item = &'a [Value]>) -> Self {
        Self { values: rows.into_iter().flatten().copied().collect(), width }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.values.len() / self.width
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// One row.
    pub fn row(&self, row: usize) -> &[Value] {
        &self.values[row * self.width..][..self.width]
    }

    /// Every row, in order.
    pub fn iter(&self) -> std::slice::ChunksExact<'_, Value> {
        self.values.chunks_exact(self.width)
    }

    /// One feature of `N` rows from `first` on. Past the end, it is missing.
    #[inline(always)]
    pub(crate) fn column<const N: usize>(&self, first: usize, feature: usize) -> [Value; N] {
        let mut column = [Value::MISSING; N];
        self.copy_column(first, feature, &mut column);
        column
    }

    /// Fills `column` with one feature of the rows from `first` on, as far as there are any.
    #[inline(always)]
    pub(crate) fn copy_column(&self, first: usize, feature: usize, column: &mut [Value]) {
        assert!(feature < self.width);
        for (value, row) in column.iter_mut().zip(self.values[first * self.width..].chunks_exact(self.width)) {
            *value = row[feature];
        }
    }

    /// Appends a copy of `row`, and returns it for changing.
    pub fn push(&mut self, row: &[Value]) -> &mut [Value] {
        assert_eq!(row.len(), self.width, "a row has one value for each feature");
        let start = self.values.len();
        self.values.extend_from_slice(row);
        &mut self.values[start..]
    }

    /// Drops the rows and keeps their memory.
    pub(crate) fn clear(&mut self) {
        self.values.clear();
    }
}

impl<'a> IntoIterator for &'a Rows {
    type Item = &'a [Value];
    type IntoIter = std::slice::ChunksExact<'a, Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
