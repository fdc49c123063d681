//! Merged cells, of which a sheet stores only the top left one.

use calamine::Dimensions;

use crate::text::MERGED;

/// The merged ranges of a sheet, which are met row by row.
pub(super) struct Merges {
    /// Those not yet reached, the nearest last.
    ahead: Vec<Dimensions>,
    /// Those that cover the present row, each with its value.
    open: Vec<(Dimensions, Vec<u8>)>,
}

impl Merges {
    pub fn new(mut ranges: Vec<Dimensions>) -> Self {
        ranges.sort_by_key(|range| std::cmp::Reverse(range.start));
        Self { ahead: ranges, open: Vec::new() }
    }

    /// Completes a row that has some cells of its own. A value that spans rows belongs to each of them. One that spans
    /// columns may be a title or a note, so the cells beside it are only marked.
    pub fn fill(&mut self, row: u32, cells: &mut Vec<Vec<u8>>) {
        while let Some(range) = self.ahead.pop_if(|range| range.start.0 <= row) {
            let value = cells.get(range.start.1 as usize).filter(|value| range.start.0 == row && !value.is_empty());
            self.open.extend(value.map(|value| (range, value.clone())));
        }
        self.open.retain(|(range, _)| range.end.0 >= row);
        for (range, value) in &self.open {
            let (first, last) = (range.start.1 as usize, range.end.1 as usize);
            cells.resize(cells.len().max(last + 1), Vec::new());
            cells[first].clone_from(value);
            cells[first + 1..=last].fill(MERGED.to_vec());
        }
    }
}
