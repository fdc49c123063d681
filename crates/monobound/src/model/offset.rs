//! The offset as a term: a line of slope one, the same for the central model and every member.

use super::{Axis, Model, RUN, Term};
use crate::encode::{Rows, Value};
use crate::ensemble::{Output, Sums};
use crate::lanes::Lanes;
use crate::order::Coordinate;

/// The line runs from −2¹⁹ to 2¹⁹, the largest power of two that a certified table may hold.
const DOUBLINGS: i32 = 19;

impl Term {
    /// For the offset at this position in a row, less its `centre`. A place between knots is in single precision, so
    /// each knot is twice as far out as the last: rounding then stays in proportion to the value.
    pub(crate) fn of_offset(position: usize, centre: f64, output: &Output) -> Self {
        let steps = (0..=DOUBLINGS).map(|power| 2_f64.powi(power));
        let steps = steps.clone().rev().map(|step| -step).chain([0.0]).chain(steps);
        let mut knots = Vec::from_iter(steps.map(|step| centre + step * output.link_unit()));
        knots.dedup();
        let central = Vec::from_iter(knots.iter().map(|knot| (knot - centre) / output.link_unit()));
        let mut term = Self::new(
            vec![Axis { coordinate: Coordinate::Feature(position), knots, binned: false, slots: 1 }],
            [central, vec![0.0]].concat(),
            Vec::new(),
        );
        for &value in &term.central {
            term.table.extend(Lanes::pack(&vec![value as f32; output.members()]));
        }
        term
    }
}

impl Model {
    /// Whether a term is that of the offset.
    pub(crate) fn is_offset(&self, term: &Term) -> bool {
        self.spec().offset().is_some_and(|offset| term.features().eq([offset]))
    }

    /// The offset's part of the sums of a run of points; zeros where there is none. Its effect is known, so neither the form
    /// error nor trees scale it.
    pub(crate) fn known_sums(&self, points: &Rows, first: usize, count: usize) -> [f64; RUN] {
        let mut sums = [0.0; RUN];
        if let Some(line) = self.spec().offset().and_then(|_| self.terms.iter().rposition(|term| self.is_offset(term)))
        {
            self.add_terms(line..line + 1, points, first, Sums { central: &mut sums[..count], members: &mut [] });
        }
        sums
    }

    /// What the offset's term is at an offset of zero, without the rounding of a place between knots.
    pub(crate) fn at_no_offset(&self) -> f64 {
        let line = self.terms.iter().find(|term| self.is_offset(term));
        line.map_or(0.0, |line| line.central[0] - line.axes[0].knots[0] / self.output.link_unit())
    }

    /// The greatest size of a term's values, for any member, in a row that training covers.
    pub(crate) fn largest_value(&self, term: &Term) -> f32 {
        let cells = match self.spec().offset().filter(|_| self.is_offset(term)) {
            None => &term.table[..],
            Some(offset) => {
                let ends = self.encoder.covered_heights(offset);
                let [low, high] = ends.map(|end| term.axes[0].locate_value(Value::from_height(end)).0);
                &term.table[low.min(high) * self.output.width()..(high + 2) * self.output.width()]
            }
        };
        Lanes::unpack(cells, usize::MAX).map(f32::abs).fold(0.0, f32::max)
    }
}
