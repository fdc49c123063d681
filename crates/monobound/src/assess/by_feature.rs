//! A table's encoded values, one feature at a time.

use std::borrow::Cow;
use std::sync::OnceLock;

use crate::data::Kind;
use crate::encode::{Rows, Source, Value};
use crate::spec::{Feature, Spec};

/// Rows encoded at a time.
const CHUNK: usize = 256;

/// The columns of a [`Source`]. Figures on single features need no encoded copy of the whole table, and reading down
/// such a copy would miss the cache at every row.
pub struct ByFeature<'a> {
    features: &'a [Feature],
    source: &'a Source<'a>,
    /// The columns of categories and grades, gathered together when the first is needed.
    labelled: OnceLock<Vec<Vec<Value>>>,
}

impl<'a> ByFeature<'a> {
    /// `source` was read for this spec.
    pub fn new(spec: &'a Spec, source: &'a Source<'a>) -> Self {
        Self { features: spec.features(), source, labelled: OnceLock::new() }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.source.rows()
    }

    /// Every row's value of one feature.
    pub fn column(&self, position: usize) -> Cow<'_, [Value]> {
        let feature = &self.features[position];
        if feature.kind() == Kind::Text {
            return Cow::Borrowed(&self.labelled.get_or_init(|| self.gather_labelled())[position]);
        }
        (0..self.rows()).map(|row| Value::of_number(feature, self.source.raw_number(row, position))).collect()
    }

    /// On this thread alone: one that waited for the pool could be handed a task that waits for this.
    fn gather_labelled(&self) -> Vec<Vec<Value>> {
        let (mut columns, mut rows) = (vec![Vec::new(); self.features.len()], Rows::new(self.features.len()));
        for first in (0..self.rows()).step_by(CHUNK) {
            self.source.encode_into(first..self.rows().min(first + CHUNK), &mut rows);
            for (position, _) in self.features.iter().enumerate().filter(|(_, feature)| feature.kind() == Kind::Text) {
                columns[position].extend(rows.iter().map(|row| row[position]));
            }
        }
        columns
    }
}
