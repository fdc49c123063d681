//! How far each feature's curve differs between two models.

use monobound_support::sample;
use serde::Serialize;

use crate::Result;
use crate::encode::{Rows, Value};
use crate::family::{Family, Link};
use crate::predict::Predictions;
use crate::shapley::typical_row;

/// The rows over which curves are compared.
const ROWS: usize = 1000;

/// How far one feature's curve differs between the models.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Movement {
    /// The feature's name.
    pub feature: String,
    /// The root mean square difference over the rows, on the scale of the link, after each curve is centred.
    pub distance: f64,
    /// Some rows' values as this model encodes them, with this model's effect and the other's.
    #[doc(hidden)]
    #[serde(skip)]
    pub points: Vec<(Value, [f64; 2])>,
}

/// A feature that a model lacks has a flat curve in it.
pub(super) fn movements(family: Family, models: [&Predictions<'_>; 2]) -> Result<Vec<Movement>> {
    let rows = sample(models[0].len(), ROWS, 0);
    let [this, mut other] = [curves(family, models[0], &rows)?, curves(family, models[1], &rows)?];
    let flat = || vec![(Value::MISSING, 0.0); rows.len()];
    let movement = |feature: String, [this, other]: [Curve; 2], is_own: bool| {
        let points: Vec<_> = this.iter().zip(other).map(|(this, other)| (this.0, [this.1, other.1])).collect();
        let squares: f64 = points.iter().map(|(_, [this, other])| (this - other).powi(2)).sum();
        let distance = (squares / points.len() as f64).sqrt();
        Movement { feature, distance, points: if is_own { points } else { Vec::new() } }
    };
    let mut movements = Vec::new();
    for (feature, curve) in this {
        let before = other.iter().position(|(name, _)| *name == feature).map_or_else(flat, |at| other.remove(at).1);
        movements.push(movement(feature, [curve, before], true));
    }
    movements.extend(other.into_iter().map(|(feature, curve)| movement(feature, [flat(), curve], false)));
    movements.sort_by(|a, b| b.distance.total_cmp(&a.distance));
    Ok(movements)
}

type Curve = Vec<(Value, f64)>;

/// For each feature, the link of the prediction when the baseline takes each row's value, less its mean over the rows.
fn curves(family: Family, model: &Predictions<'_>, rows: &[usize]) -> Result<Vec<(String, Curve)>> {
    let (ensemble, baseline) = (model.ensemble, typical_row(model.ensemble));
    let encoded: Vec<Rows> = rows.iter().map(|&row| model.source.encode_row(row)).collect();
    let link = |mean: f64| match family.link_kind() {
        Link::Identity => mean,
        Link::Logit => family.link(mean.clamp(1e-9, 1.0 - 1e-9)),
        Link::Log => family.link(mean.max(1e-9 * ensemble.unit())),
    };
    let curve = |(position, name): (usize, &String)| {
        let mut points = Rows::new(baseline.len());
        encoded.iter().for_each(|row| points.push(&baseline)[position] = row.row(0)[position]);
        let linked: Vec<f64> = ensemble.means(&points)?.into_iter().map(link).collect();
        let centre = linked.iter().sum::<f64>() / rows.len() as f64;
        let effects = points.iter().zip(linked).map(|(point, linked)| (point[position], linked - centre));
        Ok((name.clone(), effects.collect()))
    };
    ensemble.encoder().spec().declared_features().iter().map(|feature| &feature.name).enumerate().map(curve).collect()
}
