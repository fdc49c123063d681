//! The values that a term can take over a box of points, which let a search rule out the box without listing it.

use fearless_simd::prelude::*;

use super::{Axis, Term};
use crate::ensemble::{Corners, Vertices};
use crate::lanes::Lanes;

/// A position on an axis, and the share of the way to the next.
type Place = (usize, f32);

/// The stretch of an axis that a box covers.
struct Stretch {
    low: Place,
    high: Place,
    /// The number of its stops: its ends, and the knots between them.
    stops: usize,
    axis_size: usize,
}

impl Stretch {
    fn new(axis: &Axis, Corners { floors, ceilings }: Corners<'_>) -> Self {
        let higher = |a: Place, b: Place| if b > a { b } else { a };
        let lower = |a: Place, b: Place| if b < a { b } else { a };
        let low = floors.iter().map(|point| axis.locate(point)).fold((0, 0.0), higher);
        let high = higher(low, ceilings.iter().map(|point| axis.locate(point)).fold((usize::MAX, 0.0), lower));
        let stops = high.0 - low.0 + 1 + usize::from(high.1 > 0.0 && high != low);
        Self { low, high, stops, axis_size: axis.size() }
    }

    fn stop(&self, stop: usize) -> Place {
        match stop {
            0 => self.low,
            _ if stop + 1 == self.stops => self.high,
            _ => (self.low.0 + stop, 0.0),
        }
    }
}

impl Term {
    /// Appends its value at every combination of its axes' stops, from the lowest to the highest, unless `vertices`
    /// would then be over `most`. It is multilinear between stops, so their convex hull holds the box's values.
    #[inline(always)]
    pub(super) fn hull<S: Simd>(
        &self,
        simd: S,
        corners: Corners<'_>,
        width: usize,
        most: usize,
        vertices: &mut Vertices,
    ) -> bool {
        let stretches: Vec<Stretch> = self.axes.iter().map(|axis| Stretch::new(axis, corners)).collect();
        let (first, count) = (vertices.central.len(), stretches.iter().map(|stretch| stretch.stops).product::<usize>());
        if first + count > most {
            return false;
        }
        vertices.members.resize((first + count) * width, Lanes::default());
        let mut cells = Vec::new();
        for (mut digits, vertex) in vertices.members[first * width..].chunks_exact_mut(width).enumerate() {
            cells.clear();
            cells.push((0, 1.0));
            for stretch in &stretches {
                let (position, fraction) = stretch.stop(digits % stretch.stops);
                digits /= stretch.stops;
                for at in 0..cells.len() {
                    let (cell, weight) = (cells[at].0 * stretch.axis_size + position, cells[at].1);
                    cells[at] = (cell, weight * (1.0 - fraction));
                    if fraction > 0.0 {
                        cells.push((cell + 1, weight * fraction));
                    }
                }
            }
            vertices.central.push(cells.iter().map(|&(cell, weight)| self.central[cell] * f64::from(weight)).sum());
            for &(cell, weight) in &cells {
                for (sum, value) in vertex.iter_mut().zip(&self.table[cell * width..]) {
                    sum.store(sum.load(simd) + value.load(simd) * weight);
                }
            }
        }
        true
    }
}
