//! What to give a learner that knows only plain monotone constraints, so that it obeys a whole spec.

use crate::encode::{Encoder, Rows, Value, is_beyond};
use crate::order::Coordinate;
use crate::spec::{Relation, Shape};

/// The columns of a learner's matrix. A model that never falls in any [rising](Input::rises) column obeys the spec,
/// strong and weak pairs included, whatever it does with the others.
#[derive(Clone, Debug)]
pub struct Inputs<'a> {
    encoder: &'a Encoder,
    columns: Vec<Input>,
}

/// One column of the matrix. NaN is a missing value.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Input {
    /// What it holds, such as `late_90 + late_30`.
    pub name: String,
    /// Whether the learner must be constrained to increase in it.
    pub rises: bool,
    /// Whether it holds the numbers of categories, from 0.
    pub is_categorical: bool,
    /// The feature that it reads, or the first of several that share their keys.
    feature: usize,
    reading: Reading,
    /// For a feature with values beyond its ends, the least and greatest height of the quantities in its list.
    quantities: Option<[f64; 2]>,
}

#[derive(Clone, Debug)]
enum Reading {
    Height(Coordinate),
    /// The height where it lies outside `within`. No move changes it, so the learner may use it freely.
    Unmoving,
    /// 1 at this level: a special code, or a missing value that a sum would hide.
    Flag(usize),
    /// Commonest first. Those past this position share it.
    Category(usize),
}

impl<'a> Inputs<'a> {
    /// Lays out the matrix. Beyond `most_categories`, a feature's rarest categories are pooled.
    pub fn new(encoder: &'a Encoder, most_categories: usize) -> Self {
        let (spec, mut columns) = (encoder.spec(), Vec::new());
        for (at, (feature, profile)) in spec.declared_features().iter().zip(encoder.profiles()).enumerate() {
            let quantities = feature.has_ends().then(|| quantities(encoder, at));
            let mut add = |name: String, rises, reading| {
                let is_categorical = matches!(reading, Reading::Category(_));
                columns.push(Input { name, rises, is_categorical, feature: at, reading, quantities });
            };
            if feature.shape == Shape::Categorical {
                add(feature.name.clone(), false, Reading::Category(most_categories.saturating_sub(1)));
                continue;
            }
            let group = spec.group_of(at);
            let coordinates = match group {
                None => vec![Coordinate::Feature(at)],
                Some(group) if group.features()[0] == at => encoder.embedding(group),
                Some(_) => Vec::new(),
            };
            for coordinate in coordinates {
                add(name(encoder, &coordinate), group.is_some(), Reading::Height(coordinate));
            }
            if feature.within.iter().any(|end| end.is_finite()) {
                add(format!("{} where not monotone", feature.name), false, Reading::Unmoving);
            }
            let first = usize::from(group.is_none_or(|group| group.relation() == Relation::Alone));
            for level in (first..profile.level_rows.len()).filter(|&level| profile.level_rows[level] > 0) {
                let name = format!("{} is {}", feature.name, encoder.decode(at, Value::from_level(level)));
                add(name, false, Reading::Flag(level));
            }
        }
        Self { encoder, columns }
    }

    /// The columns, in order.
    pub fn columns(&self) -> &[Input] {
        &self.columns
    }

    /// The matrix for some points, row by row.
    pub fn matrix(&self, points: &Rows) -> Vec<f64> {
        let mut matrix = Vec::with_capacity(points.len() * self.columns.len());
        for point in points {
            matrix.extend(self.columns.iter().map(|input| self.read(input, point)));
        }
        matrix
    }

    fn read(&self, input: &Input, point: &[Value]) -> f64 {
        let (feature, profile) =
            (&self.encoder.spec().features()[input.feature], &self.encoder.profiles()[input.feature]);
        let own = point[input.feature];
        let height = match &input.reading {
            Reading::Flag(level) => return f64::from(own.level() == Some(*level)),
            Reading::Category(last) => {
                let seen = own
                    .level()
                    .filter(|&level| level > 0 && profile.level_rows.get(level).is_some_and(|&rows| rows > 0));
                return seen.map_or(f64::NAN, |level| (level - 1).min(*last) as f64);
            }
            // Or a tree could split 0.1 + 0.2 from 0.3, which the order holds equal.
            Reading::Height(sum @ Coordinate::Sum { .. }) => return rounded(sum.read(point).height()),
            Reading::Height(coordinate) => coordinate.read(point).height(),
            Reading::Unmoving if feature.can_move(own.height()) => f64::NAN,
            Reading::Unmoving => own.height(),
        };
        if feature.bins.is_some() && !height.is_nan() {
            return feature.sign() * profile.edges.partition_point(|&edge| edge <= feature.number(height)) as f64;
        }
        input.quantities.map_or(height, |range| of_ordinary_size(height, range))
    }
}

fn quantities(encoder: &Encoder, at: usize) -> [f64; 2] {
    let list = encoder.spec().group_of(at).into_iter().flat_map(|group| group.features());
    let ranges = list.filter_map(|&other| encoder.profiles()[other].range);
    let whole = ranges.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
    encoder.spec().features()[at].heights(whole.unwrap_or_default())
}

/// Learners work in single precision, or scale their inputs. So a value beyond an end is put a quarter of the range past
/// it, and no quantity may then leave the range.
fn of_ordinary_size(height: f64, [least, most]: [f64; 2]) -> f64 {
    let step = if least < most { (most - least) / 4.0 } else { 1.0 + most.abs() };
    height.clamp(least, most) + if is_beyond(height) { step.copysign(height) } else { 0.0 }
}

/// To about nine significant digits, the tolerance of the order.
fn rounded(number: f64) -> f64 {
    const DROPPED: u32 = 22;
    f64::from_bits((number.to_bits() + (1 << (DROPPED - 1))) >> DROPPED << DROPPED)
}

fn name(encoder: &Encoder, coordinate: &Coordinate) -> String {
    let signed = |&at: &usize| {
        let feature = &encoder.spec().features()[at];
        format!("{}{}", if feature.shape == Shape::Decreasing { "-" } else { "" }, feature.name)
    };
    let names: Vec<String> = coordinate.features().iter().map(signed).collect();
    match coordinate {
        Coordinate::Ranked { rank, .. } if names.len() > 1 => format!("rank {} of {}", rank + 1, names.join(", ")),
        _ => names.join(" + "),
    }
}
