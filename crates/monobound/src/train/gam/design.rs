//! The design matrix X of some terms, and the passes over the rows that multiply by it.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16, f64x4};
use rayon::prelude::*;

use super::{Margin, Matrix};
use crate::lanes::Lanes;
use crate::model::Axis;
use crate::model::term::Tap;

/// Rows that one thread takes at a time.
pub(in crate::train) const CHUNK: usize = 8192;
/// Rows whose taps are worked out together.
const RUN: usize = 256;
/// The curvature is summed for so many curves against so many others, and so many rows, at a time. That stays in cache.
const PANEL: usize = 8;
const LONG_RUN: usize = 2048;
/// A sum over the rows is cut into at most this many parts, which are the same at any number of threads.
const PARTS: usize = 8;

/// A term before its fit: the intercept with no margin, a curve with one, or a surface with two.
#[derive(Clone)]
pub(in crate::train) struct Smooth {
    pub margins: Vec<Arc<Margin>>,
    /// Its cells among the design's unknowns, with the last margin varying fastest.
    pub cells: Range<usize>,
    /// Its taps among a row's: one for each line of its table that a row touches.
    taps: Range<usize>,
}

/// The rows as a sparse matrix over the cells of some terms.
pub(in crate::train) struct Design {
    pub smooths: Vec<Smooth>,
    pub unknowns: usize,
    rows: usize,
    /// The number of taps in a row.
    width: usize,
    /// Row after row. A single term's are quicker to work out from its margins, and are not kept.
    taps: Vec<Tap>,
    /// The unknowns, and the spare cells past them on which taps of weight zero may land.
    padded: usize,
}

/// The four products of two factors with a tap's two weights.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Products([f64; 4]);

/// Evaluates `$body` for one run of `$rows` after another, with `$taps` giving each row's taps. With the width of a single
/// term known, the loops over it vanish.
macro_rules! for_each_run {
    ($design:expr, $rows:expr, |$simd:pat_param, $run:ident, $taps:ident| $body:expr) => {{
        let (design, rows, mut buffer): (&Design, Range<usize>, _) = ($design, $rows, [Tap::default(); 2 * RUN]);
        dispatch!(Level::new(), simd => for first in rows.clone().step_by(RUN) {
            let ($simd, $run) = (simd, first..rows.end.min(first + RUN));
            let taps = design.taps_of($run.clone(), &mut buffer);
            if design.width == 2 {
                let $taps = taps.chunks_exact(2);
                $body
            } else {
                let $taps = taps.chunks_exact(design.width);
                $body
            }
        })
    }};
}

impl Smooth {
    pub(crate) fn axes(&self) -> Vec<Axis> {
        self.margins.iter().map(|margin| margin.axis().clone()).collect()
    }

    /// The distance between two lines of its table.
    fn stride(&self) -> usize {
        self.margins.last().map_or(1, |margin| margin.axis().size())
    }

    /// Pairs the `items` with some rows, and hands `each` every tap of a row, with its place among the row's taps.
    #[inline(always)]
    fn for_each_tap<T>(
        &self,
        rows: Range<usize>,
        items: impl Iterator<Item = T>,
        mut each: impl FnMut(&mut T, usize, Tap),
    ) {
        let (first, stride, place) = (self.cells.start as u32, self.stride() as u32, self.taps.start);
        let mut margins = self.margins.iter().map(|margin| margin.rows(rows.clone()));
        match (margins.next(), margins.next()) {
            (Some(down), Some(across)) => {
                for (mut item, ((line, u), (cell, v))) in items.zip(down.zip(across)) {
                    let cell = first + line * stride + cell;
                    each(&mut item, place, Tap { cell, weights: [(1.0 - u) * (1.0 - v), (1.0 - u) * v] });
                    each(&mut item, place + 1, Tap { cell: cell + stride, weights: [u * (1.0 - v), u * v] });
                }
            }
            (Some(along), None) => {
                for (mut item, (cell, fraction)) in items.zip(along) {
                    each(&mut item, place, Tap::on_curve(first + cell, fraction));
                }
            }
            _ => items.take(rows.len()).for_each(|mut item| each(&mut item, place, Tap::on_curve(first, 0.0))),
        }
    }

    /// Writes its own among the taps of some rows.
    #[inline(always)]
    fn fill(&self, rows: Range<usize>, width: usize, taps: &mut [Tap]) {
        self.for_each_tap(rows, taps.chunks_exact_mut(width), |taps, place, tap| taps[place] = tap);
    }
}

impl Design {
    /// For each term, its margins.
    pub(crate) fn new(terms: impl IntoIterator<Item = Vec<Arc<Margin>>>, rows: usize) -> Self {
        let mut design = Self { smooths: Vec::new(), unknowns: 0, rows, width: 0, taps: Vec::new(), padded: 0 };
        for margins in terms {
            let cells = design.unknowns..design.unknowns + margins.iter().map(|of| of.axis().size()).product::<usize>();
            let smooth = Smooth { cells, taps: design.width..design.width + margins.len().max(1), margins };
            (design.unknowns, design.width) = (smooth.cells.end, smooth.taps.end);
            design.padded = design.padded.max(smooth.cells.end + smooth.stride() * (smooth.taps.len() - 1) + 1);
            design.smooths.push(smooth);
        }
        if design.smooths.len() > 1 {
            let mut taps = vec![Tap::default(); rows * design.width];
            taps.par_chunks_mut(RUN * design.width).with_min_len(8).enumerate().for_each(|(run, taps)| {
                let rows = run * RUN..run * RUN + taps.len() / design.width;
                design.smooths.iter().for_each(|smooth| smooth.fill(rows.clone(), design.width, taps));
            });
            design.taps = taps;
        }
        design
    }

    pub(crate) fn is_surface(&self) -> bool {
        self.smooths[0].margins.len() == 2
    }

    #[inline(always)]
    fn taps_of<'a>(&'a self, run: Range<usize>, buffer: &'a mut [Tap]) -> &'a [Tap] {
        match (&self.smooths[..], self.width) {
            ([only], 2) => only.fill(run.clone(), 2, buffer),
            ([only], _) => only.fill(run.clone(), 1, buffer),
            _ => return &self.taps[run.start * self.width..run.end * self.width],
        }
        &buffer[..run.len() * self.width]
    }

    /// The rows, in at most this many parts.
    fn parts(&self, most: usize) -> impl IndexedParallelIterator<Item = Range<usize>> {
        let (rows, length) = (self.rows, self.rows.div_ceil(most).max(CHUNK));
        (0..rows.div_ceil(length)).into_par_iter().map(move |part| part * length..rows.min((part + 1) * length))
    }

    /// Xθ.
    pub(crate) fn values(&self, cells: &[f64]) -> Vec<f32> {
        let cell = |at: usize| cells.get(at).map_or(0.0, |&value| value as f32);
        let table: Vec<[f32; 2]> = (0..self.padded).map(|at| [cell(at), cell(at + 1)]).collect();
        let last = table.len() - 1;
        let add = |[low, high]: [f32; 2], tap: Tap| {
            let cells = table[last.min(tap.cell as usize)];
            [low + cells[0] * tap.weights[0], high + cells[1] * tap.weights[1]]
        };
        self.fold_rows([0.0; 2], add, |[low, high]| low + high)
    }

    /// One number for each row: what `end` makes of a fold of its taps.
    pub(crate) fn fold_rows<T: Copy + Sync>(
        &self,
        start: T,
        step: impl Fn(T, Tap) -> T + Sync,
        end: impl Fn(T) -> f32 + Sync,
    ) -> Vec<f32> {
        let mut values = vec![0.0; self.rows];
        values.par_chunks_mut(CHUNK).enumerate().for_each(|(chunk, values)| {
            dispatch!(Level::new(), _ => for (values, first) in values.chunks_mut(RUN).zip((chunk * CHUNK..).step_by(RUN)) {
                // The margins take less than half the room of the taps, and so are quicker to read.
                let mut folds = [start; RUN];
                for smooth in &self.smooths {
                    smooth.for_each_tap(first..first + values.len(), folds.iter_mut(), |fold, _, tap| **fold = step(**fold, tap));
                }
                values.iter_mut().zip(folds).for_each(|(value, fold)| *value = end(fold));
            });
        });
        values
    }

    /// Xᵀg and Xᵀh, for the rows' gradients and curvatures.
    pub(crate) fn totals(&self, gradients: &[f32], curvatures: &[f32]) -> [Vec<f64>; 2] {
        let of_part = |rows| {
            let mut sums = vec![Products::default(); self.padded];
            for_each_run!(self, rows, |simd, run, taps| {
                for (taps, (&gradient, &curvature)) in taps.zip(gradients[run.clone()].iter().zip(&curvatures[run])) {
                    let factors = [gradient.into(), curvature.into()];
                    Products::add_each(simd, &mut sums, factors, taps);
                }
            });
            sums
        };
        let parts: Vec<_> = self.parts(PARTS).map(of_part).collect();
        [0, 2].map(|lane| {
            let of_part =
                |sums: &[Products], at: usize| sums[at].0[lane] + if at > 0 { sums[at - 1].0[lane + 1] } else { 0.0 };
            (0..self.unknowns).map(|at| parts.iter().map(|sums| of_part(sums, at)).sum()).collect()
        })
    }

    /// XᵀWX for the intercept and some curves, where W holds the rows' `curvatures`.
    pub(crate) fn curvature(&self, curvatures: &[f32]) -> Matrix {
        let span = |panel: &[Smooth]| panel[0].cells.start..panel[panel.len() - 1].cells.end;
        // For each cell of one panel, the products of its taps with those on each cell of another.
        let tile = |[down, across]: [&[Smooth]; 2], rows: Range<usize>| {
            let (lines, columns) = (span(down), span(across));
            let mut sums = vec![Products::default(); columns.start + lines.len() * columns.len()];
            let mut taps = vec![Tap::default(); LONG_RUN * PANEL];
            dispatch!(Level::new(), simd => for first in rows.clone().step_by(LONG_RUN) {
                let run = first..rows.end.min(first + LONG_RUN);
                for (place, curve) in across.iter().enumerate() {
                    curve.for_each_tap(run.clone(), taps.chunks_exact_mut(PANEL), |taps, _, tap| taps[place] = tap);
                }
                for curve in down {
                    let met = across.partition_point(|other| other.cells.start <= curve.cells.start);
                    let rows = taps.chunks_exact(PANEL).zip(&curvatures[run.clone()]);
                    curve.for_each_tap(run.clone(), rows, |&mut (taps, &curvature), _, own| {
                        let factors = own.weights.map(|weight| f64::from(weight) * f64::from(curvature));
                        let line = (own.cell as usize - lines.start) * columns.len();
                        Products::add_each(simd, &mut sums[line..], factors, &taps[..met]);
                    });
                }
            });
            sums
        };
        let panels = || self.smooths.chunks(PANEL);
        let with_earlier = |(at, down)| panels().take(at + 1).map(move |across| [down, across]);
        let tiles = Vec::from_iter(panels().enumerate().flat_map(with_earlier));
        let matrix = Mutex::new(Matrix::zeros(self.unknowns));
        // No two tiles add to the same entry, so their order does not matter.
        tiles.par_iter().with_max_len(1).for_each(|&panels| {
            let parts: Vec<_> = self.parts(PARTS.div_ceil(2 * tiles.len())).map(|rows| tile(panels, rows)).collect();
            let ([lines, columns], matrix) = (panels.map(span), &mut matrix.lock().expect("adding does not panic"));
            for part in &parts {
                for (products, row) in part[columns.start..].chunks_exact(columns.len()).zip(lines.clone()) {
                    for (products, column) in products.iter().zip(columns.clone()) {
                        for (corner, &value) in products.0.iter().enumerate().filter(|(_, value)| **value != 0.0) {
                            matrix.add(row + corner / 2, column + corner % 2, value);
                        }
                    }
                }
            }
        });
        matrix.into_inner().expect("adding does not panic")
    }

    /// Xᵀg and XᵀWX for a surface. A row meets only its own four corners, so one quick pass gives both.
    pub(crate) fn expand_surface(&self, gradients: &[f32], curvatures: &[f32]) -> (Vec<f64>, Matrix) {
        let (surface, stride) = (&self.smooths[0], self.smooths[0].stride());
        // For each first corner: the products of each corner's weight with all four, and then the gradient.
        let of_part = |rows: Range<usize>| {
            let mut sums = vec![[Products::default(); 5]; self.unknowns];
            let [down, across] = [0, 1].map(|side| surface.margins[side].rows(rows.clone()));
            let derivatives = gradients[rows.clone()].iter().zip(&curvatures[rows]);
            dispatch!(Level::new(), simd => for (((line, u), (cell, v)), (&gradient, &curvature)) in down.zip(across).zip(derivatives) {
                let weights = [(1.0 - u) * (1.0 - v), (1.0 - u) * v, u * (1.0 - v), u * v].map(f64::from);
                let (vector, [a, b, c, d]) = (f64x4::load_array(simd, weights), weights.map(|weight| weight * f64::from(curvature)));
                for (sum, factor) in sums[line as usize * stride + cell as usize].iter_mut().zip([a, b, c, d, gradient.into()]) {
                    vector.mul_add(factor, f64x4::load_array_ref(simd, &sum.0)).store_array(&mut sum.0);
                }
            });
            sums
        };
        let (mut gradient, mut curvature) = (vec![0.0; self.unknowns], Matrix::zeros(self.unknowns));
        for (first, sums) in
            self.parts(PARTS).map(of_part).collect::<Vec<_>>().iter().flat_map(|sums| sums.iter().enumerate())
        {
            // Corners of weight zero may lie past the table's end.
            let corners = || {
                [0, 1, stride, stride + 1]
                    .map(|at| first + at)
                    .into_iter()
                    .enumerate()
                    .filter(|&(_, at)| at < self.unknowns)
            };
            for (corner, row) in corners() {
                gradient[row] += sums[4].0[corner];
                corners().for_each(|(other, column)| curvature.add(row, column, sums[corner].0[other]));
            }
        }
        (gradient, curvature)
    }

    /// Xᵀv for each lane of the rows' `values`.
    pub(crate) fn scatter(&self, values: &[Lanes]) -> Vec<Lanes> {
        let mut sums = vec![Lanes::default(); self.padded];
        for_each_run!(self, 0..self.rows, |simd, run, taps| for (taps, value) in taps.zip(&values[run]) {
            scatter(simd, value.load(simd), taps, &mut sums);
        });
        sums.truncate(self.unknowns);
        sums
    }

    /// Adds WXθ to the rows' `values`, for each lane of the `cells`.
    pub(crate) fn gather(&self, mut cells: Vec<Lanes>, curvatures: &[f32], values: &mut [Lanes]) {
        cells.resize(self.padded, Lanes::default());
        for_each_run!(self, 0..self.rows, |simd, run, taps| {
            for ((taps, &curvature), value) in taps.zip(&curvatures[run.clone()]).zip(&mut values[run]) {
                value.store(gather(simd, &cells, taps).mul_add(curvature, value.load(simd)));
            }
        });
    }

    /// Xᵀf(Xθ) for each lane of the `cells`, over the rows where some lane of Xθ passes `least` in size.
    pub(crate) fn round_trip(
        &self,
        mut cells: Vec<Lanes>,
        least: f32,
        of: impl Fn(usize, Lanes) -> Lanes,
    ) -> Vec<Lanes> {
        cells.resize(self.padded, Lanes::default());
        let mut sums = vec![Lanes::default(); self.padded];
        for_each_run!(self, 0..self.rows, |simd, run, taps| for (taps, row) in taps.zip(run) {
            let values = gather(simd, &cells, taps);
            if values.abs().simd_gt(least).any_true() {
                scatter(simd, of(row, Lanes(values.to_array())).load(simd), taps, &mut sums);
            }
        });
        sums.truncate(self.unknowns);
        sums
    }
}

impl Products {
    /// Adds to the `sums` of each tap's cell the products of its weights with two factors.
    #[inline(always)]
    fn add_each<S: Simd>(simd: S, sums: &mut [Self], [first, second]: [f64; 2], taps: &[Tap]) {
        let factors = f64x4::load_array(simd, [first, first, second, second]);
        for tap in taps {
            let ([low, high], Self(sum)) = (tap.weights.map(f64::from), &mut sums[tap.cell as usize]);
            let weights = f64x4::load_array(simd, [low, high, low, high]);
            factors.mul_add(weights, f64x4::load_array_ref(simd, sum)).store_array(sum);
        }
    }
}

#[inline(always)]
fn scatter<S: Simd>(simd: S, value: f32x16<S>, taps: &[Tap], sums: &mut [Lanes]) {
    for tap in taps {
        for (sum, weight) in sums[tap.cell as usize..][..2].iter_mut().zip(tap.weights) {
            sum.store(value.mul_add(weight, sum.load(simd)));
        }
    }
}

#[inline(always)]
fn gather<S: Simd>(simd: S, table: &[Lanes], taps: &[Tap]) -> f32x16<S> {
    let (mut low, mut high) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 0.0));
    for tap in taps {
        let cells = &table[tap.cell as usize..][..2];
        low = cells[0].load(simd).mul_add(tap.weights[0], low);
        high = cells[1].load(simd).mul_add(tap.weights[1], high);
    }
    low + high
}
