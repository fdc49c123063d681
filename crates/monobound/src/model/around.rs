//! The model as a search around one row sees it.
//!
//! A surface over a block's input and something that cannot move is then just a curve. Folding it into that input's own
//! curve makes a candidate quicker to work out, and a bound on a region tighter.

use std::borrow::Cow;
use std::cell::OnceCell;

use fearless_simd::dispatch;

use super::term::{Tap, add_terms};
use super::{Axis, Model, Term};
use crate::encode::{Rows, Value};
use crate::ensemble::{Corners, Summands, Sums, Vertices};
use crate::spec::Spec;

pub(super) struct Around<'a> {
    model: &'a Model,
    row: &'a [Value],
    /// The terms of each of its foldable blocks, once they are needed.
    folded: Vec<OnceCell<Vec<Cow<'a, Term>>>>,
}

/// Only a block of several features has so many candidates that folding pays.
pub(super) fn is_foldable<'a>(spec: &Spec, features: &[usize], mut terms: impl Iterator<Item = &'a Term>) -> bool {
    features.len() > 1 && terms.any(|term| moving_side(spec, term, features).is_some())
}

/// For a surface of which just one axis moves with these features, that one's position.
fn moving_side(spec: &Spec, term: &Term, features: &[usize]) -> Option<usize> {
    let moves = |axis: &Axis| {
        axis.knots.len() > 1 && spec.movers(&axis.coordinate.features()[0]).iter().any(|at| features.contains(at))
    };
    match &term.axes[..] {
        [first, second] if moves(first) != moves(second) => Some(usize::from(moves(second))),
        _ => None,
    }
}

/// Whether a curve over `axis` can hold one over `other` exactly.
fn refines(axis: &Axis, other: &Axis) -> bool {
    let mut knots = axis.knots.iter();
    (&axis.coordinate, axis.binned) == (&other.coordinate, other.binned)
        && axis.slots >= other.slots
        && other.knots.iter().all(|knot| knots.any(|own| own == knot))
}

impl<'a> Around<'a> {
    pub(super) fn new(model: &'a Model, row: &'a [Value]) -> Self {
        Self { model, row, folded: vec![OnceCell::new(); model.foldable.len()] }
    }

    fn fold(&self, block: usize) -> Vec<Cow<'a, Term>> {
        let mut terms: Vec<Cow<'a, Term>> = Vec::new();
        for term in self.model.terms_of(Some(block)) {
            let curve = moving_side(self.model.spec(), term, &self.model.blocks[block]).and_then(|side| {
                let holds = |axes: &[Axis]| matches!(axes, [axis] if refines(axis, &term.axes[side]));
                Some((side, terms.iter_mut().find(|curve| holds(&curve.axes))?))
            });
            match curve {
                Some((side, curve)) => add_slice(self.model, term, side, self.row, curve.to_mut()),
                None => terms.push(Cow::Borrowed(term)),
            }
        }
        terms
    }

    /// A search moves only the inputs of formulas, and leaves it to this to work them out.
    fn add_terms<'b>(&self, terms: impl Iterator<Item = &'b Term> + Clone, points: &Rows, sums: Sums<'_>) {
        let points = self.model.spec().following(points);
        add_terms(self.model.simd, terms, (&points, 0), self.model.output.width(), sums);
    }

    fn terms_of(&self, block: Option<usize>) -> impl Iterator<Item = &Term> + Clone {
        let place = self.model.foldable.iter().position(|&own| Some(own) == block);
        let folded = place.map(|at| self.folded[at].get_or_init(|| self.fold(self.model.foldable[at])));
        let plain = folded.is_none().then(|| self.model.terms_of(block));
        folded.into_iter().flatten().map(|term| &**term).chain(plain.into_iter().flatten())
    }
}

/// Adds to a curve the line of a surface that runs along its `side` and through the row.
fn add_slice(model: &Model, surface: &Term, side: usize, row: &[Value], Term { axes, central, table }: &mut Term) {
    let (width, along) = (model.output.width(), &surface.axes[side]);
    let mut places = [surface.axes[1 - side].locate(row); 2];
    let knots = axes[0].knots.iter().copied().map(Value::from_height);
    let values = knots.chain((0..axes[0].slots).map(Value::from_level));
    dispatch!(model.simd, simd => for ((central, members), value) in central.chunks_exact_mut(1).zip(table.chunks_exact_mut(width)).zip(values) {
        places[side] = along.locate_value(value);
        let [(line, down), (position, across)] = places;
        let stride = surface.axes[1].size();
        let taps = Tap::on_surface((line * stride + position) as u32, stride as u32, down, across);
        surface.add_taps::<_, 2, 2>(simd, |_| taps, width, Sums { central, members });
    });
}

impl Summands for Around<'_> {
    fn add(&self, block: Option<usize>, points: &Rows, sums: Sums<'_>) {
        self.add_terms(self.terms_of(block), points, sums);
    }

    fn add_reading(&self, block: usize, feature: usize, points: &Rows, sums: Sums<'_>) {
        let reads = |term: &&Term| term.features().any(|read| self.model.spec().movers(&read).contains(&feature));
        self.add_terms(self.terms_of(Some(block)).filter(reads), points, sums);
    }

    fn hulls(
        &self,
        block: usize,
        corners: Corners<'_>,
        most: usize,
        out: &mut Vertices,
        counts: &mut Vec<usize>,
    ) -> bool {
        let width = self.model.output.width();
        let end = out.central.len() + most;
        for term in self.terms_of(Some(block)) {
            let start = out.central.len();
            if !dispatch!(self.model.simd, simd => term.hull(simd, corners, width, end, out)) {
                return false;
            }
            counts.push(out.central.len() - start);
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::ensemble::Ensemble;
    use crate::lanes::Lanes;
    use crate::tests::support::{Table, random};

    #[test]
    fn folded_terms_add_up_to_the_models_own_wherever_the_list_moves() {
        let mut random = random(0);
        let mut draw = || if random.random_bool(0.1) { f64::NAN } else { random.random_range(0.0..4.0) };
        let rows: Vec<Vec<f64>> = (0..2000).map(|_| vec![draw(), draw(), draw(), draw().floor()]).collect();
        // Without noise the sums would grow until their own rounding passed the tolerance.
        let outcome = |row: &Vec<f64>| f64::from((row[0] * row[2] + row[1] > 4.0) != random.random_bool(0.1));
        let table = Table::of_rows(&rows).with("y", rows.iter().map(outcome));
        let model = table.fit(
            "target = 'y'\nstrong = [['x0', 'x1']]\ninteractions = [['x0', 'x2'], ['x3', 'x1']]\n\
             features = { x0 = 'increasing', x1 = 'increasing', x2 = 'free', x3 = 'categorical' }",
        );
        let points = model.encoder().read(&table.batch()).unwrap().encode();
        for row in points.iter().take(50) {
            let mut moved = Rows::new(4);
            points.iter().take(30).for_each(|other| moved.push(row)[..2].copy_from_slice(&other[..2]));
            let around = Around::new(&model, row);
            assert!(around.terms_of(Some(0)).all(|term| term.axes.len() == 1));
            let plain = model.member_sums(0..model.terms.len(), &moved);
            let (mut central, mut folded) = (vec![0.0; moved.len()], vec![Lanes::default(); plain.len()]);
            for block in [None, Some(0)] {
                around.add(block, &moved, Sums { central: &mut central, members: &mut folded });
            }
            let both = model.central_sums(0..model.terms.len(), &moved).into_iter().zip(central);
            assert!(both.map(|(plain, folded)| (plain - folded).abs()).fold(0.0, f64::max) < 1e-6);
            let both = Lanes::unpack(&plain, usize::MAX).zip(Lanes::unpack(&folded, usize::MAX));
            assert!(both.map(|(plain, folded)| (plain - folded).abs()).fold(0.0, f32::max) < 1e-5);
        }
    }
}
