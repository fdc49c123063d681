//! The columns that are carried from the input to the output as they were.

use std::borrow::Cow;

use arrow_array::{ArrayRef, UInt64Array};
use arrow_schema::{ArrowError, FieldRef};
use monobound::data::{NO_LABEL, Series};

use crate::arrow::{Cells, Content};

/// Kept columns, in the types that their file gave them. Those of a text file are text.
#[derive(Clone, Debug, Default)]
pub(crate) struct Kept {
    pub fields: Vec<FieldRef>,
    /// Runs of consecutive rows, each with an array for every field.
    pub runs: Vec<Vec<ArrayRef>>,
}

impl Kept {
    /// Leaves these rows, which are in ascending order and may repeat.
    pub fn select(&mut self, mut rows: &[usize]) -> Result<(), ArrowError> {
        let mut first = 0;
        for run in &mut self.runs {
            let end = first + run.first().map_or(0, |array| array.len());
            let own = rows.split_off(..rows.partition_point(|&row| row < end)).unwrap_or_default();
            let own = UInt64Array::from_iter_values(own.iter().map(|row| (row - first) as u64));
            (*run, first) = (arrow_select::take::take_arrays(run, &own, None)?, end);
        }
        Ok(())
    }

    /// The text of each column that holds single values.
    pub fn texts(&self) -> Vec<(String, Series)> {
        let fields = self.fields.iter().enumerate().filter(|(_, field)| Content::of(field) != Content::Other);
        let text = |(column, field): (usize, &FieldRef)| {
            let (mut codes, mut labels) = (Vec::new(), Vec::new());
            for array in self.runs.iter().map(|run| &run[column]) {
                let cells = Cells::new(field, array).expect("it holds single values");
                for cell in (0..array.len()).map(|row| cells.get(row)) {
                    codes.push(if cell.is_some() { labels.len() as u32 } else { NO_LABEL });
                    labels.extend(cell.map(Cow::into_owned));
                }
            }
            (field.name().clone(), Series::Text { codes, labels })
        };
        fields.map(text).collect()
    }
}
