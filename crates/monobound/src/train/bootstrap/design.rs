//! The fit's unknowns, which are the cells of the terms' tables, and the cells that each row touches.

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use crate::encode::{Encoder, Rows};
use crate::model::RUN;
use crate::model::certificate::rising_pairs;
use crate::model::term::{Tap, cell_count, for_each_tap, tap_count};
use crate::train::layout::Layout;
use crate::{Error, Result, limits};

/// At most about this many levels, over all terms, are [coupled](Design::coupled).
const COUPLED_LEVELS: usize = 768;

/// The rows as a sparse matrix over the unknowns.
pub(super) struct Design {
    pub terms: Vec<Placed>,
    /// The first unknowns, whose correlations the solver knows. The rest are unseen or rare levels, of which there
    /// may be very many; it knows only their own curvature.
    pub coupled: usize,
    /// The number of unknowns.
    pub unknowns: usize,
    /// Whether any row touches an unknown that is not coupled.
    pub has_rare_levels: bool,
    /// Pairs of unknowns, lower then higher, whose order the spec demands.
    pub rising: Vec<[usize; 2]>,
    /// Row after row, `taps_per_row` each. A tap's cell is an unknown, and so is the next, or else a spare one.
    pub taps: Vec<Tap>,
    pub taps_per_row: usize,
}

/// Where one term lies in the design.
pub(super) struct Placed {
    /// The unknown of each cell.
    pub unknowns: Vec<usize>,
    /// Its coupled unknowns.
    pub coupled: Range<usize>,
    /// Its taps among a row's.
    pub taps: Range<usize>,
}

impl Design {
    pub(crate) fn new(encoder: &Encoder, layouts: &[Layout], rows: &Rows) -> Result<Self> {
        let is_coupled = coupled_cells(encoder, layouts);
        let coupled = is_coupled.iter().flatten().filter(|&&coupled| coupled).count();
        if coupled > limits::PARAMETERS {
            return Err(Error::Spec(format!(
                "the model would have {coupled} parameters, and the limit is {}; use fewer features, bins, groves or \
                 weak lists",
                limits::PARAMETERS
            )));
        }
        let (mut next, mut taps_per_row) = ([coupled, 0], 0);
        let mut terms = Vec::new();
        let mut rising = Vec::new();
        for (layout, is_coupled) in layouts.iter().zip(is_coupled) {
            let (first_coupled, first_tap) = (next[1], taps_per_row);
            let number = |coupled: bool| {
                next[usize::from(coupled)] += 1;
                next[usize::from(coupled)] - 1
            };
            let unknowns: Vec<usize> = is_coupled.into_iter().map(number).collect();
            taps_per_row += tap_count(&layout.axes);
            rising
                .extend(rising_pairs(encoder.spec(), &layout.axes).iter().map(|pair| pair.map(|cell| unknowns[cell])));
            terms.push(Placed { unknowns, coupled: first_coupled..next[1], taps: first_tap..taps_per_row });
        }

        let mut taps = vec![Tap::default(); rows.len() * taps_per_row];
        taps.par_chunks_mut(RUN * taps_per_row).with_min_len(8).enumerate().for_each(|(run, taps)| {
            dispatch!(Level::new(), simd => for (layout, term) in layouts.iter().zip(&terms) {
                let numbered = |tap: Tap| Tap { cell: term.unknowns[tap.cell as usize] as u32, ..tap };
                if let [axis] = &layout.axes[..] {
                    let (cells, fractions) = axis.locate_run(simd, rows, run * RUN, taps.len() / taps_per_row);
                    for (taps, (cell, fraction)) in taps.chunks_exact_mut(taps_per_row).zip(cells.into_iter().zip(fractions)) {
                        taps[term.taps.start] = numbered(Tap::on_curve(cell, fraction));
                    }
                    continue;
                }
                for (taps, row) in taps.chunks_exact_mut(taps_per_row).zip(rows.iter().skip(run * RUN)) {
                    let mut slot = term.taps.start;
                    for_each_tap(&layout.axes, row, |tap| {
                        taps[slot] = numbered(tap);
                        slot += 1;
                    });
                }
            });
        });
        let has_rare_levels = next[0] > coupled && taps.iter().any(|tap| tap.cell as usize >= coupled);
        Ok(Self { terms, coupled, unknowns: next[0], has_rare_levels, rising, taps, taps_per_row })
    }

    pub(crate) fn rows(&self) -> usize {
        self.taps.len() / self.taps_per_row
    }
}

/// For each term, whether each cell is coupled: all are, but a curve's unseen levels and all past its commonest.
fn coupled_cells(encoder: &Encoder, layouts: &[Layout]) -> Vec<Vec<bool>> {
    let wide = layouts.iter().filter(|layout| matches!(&layout.axes[..], [axis] if axis.slots > 16)).count();
    let most_slots = (COUPLED_LEVELS / wide.max(3)).max(4);
    let of_layout = |layout: &Layout| match &layout.axes[..] {
        [axis] => {
            let level_rows = &encoder.profiles()[axis.coordinate.features()[0]].level_rows;
            let slots = (0..axis.slots).map(|slot| level_rows[slot] > 0 && slot < most_slots);
            axis.knots.iter().map(|_| true).chain(slots).collect()
        }
        axes => vec![true; cell_count(axes)],
    };
    layouts.iter().map(of_layout).collect()
}
