//! From the user's values to a model's inputs: codes, caps, grids and support.
//!
//! None of this depends on the model, so an outside ensemble gets it too.

mod bins;
mod decode;
mod distribution;
mod holes;
mod labels;
mod profile;
mod source;
mod support;
mod target;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use decode::Decoded;
pub(crate) use distribution::{Distribution, sort_key};
pub use labels::Labels;
pub(crate) use labels::read_numbers;
pub use profile::Profile;
pub use source::Source;
pub use support::{Doubt, SumRange};
pub use target::Target;

pub use crate::value::{Rows, Value};

use crate::data::Batch;
pub use crate::label::{event, label_key};
use crate::order::Coordinate;
use crate::spec::{Feature, Group, Relation, Shape, Spec};
use crate::{Error, Result, limits};
use source::{Positions, positions};
use support::{Coverage, Screen};

/// A spec, with what the training data showed of its features.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct Encoder {
    spec: Spec,
    profiles: Vec<Profile>,
    sum_ranges: Vec<SumRange>,
    coverage: Vec<Coverage>,
    screen: Screen,
    label_positions: Vec<Positions>,
}

/// Training data, encoded, without its rows of weight zero.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sample {
    /// The features.
    pub rows: Rows,
    /// The outcomes and weights.
    pub target: Target,
}

impl Encoder {
    /// Learns the ranges, holes, categories, bins and grids of the training data, and encodes it.
    ///
    /// # Errors
    /// [`Error::Data`] when a column is absent, or holds values that do not suit it.
    pub fn fit(spec: &Spec, batch: &Batch<'_>) -> Result<(Self, Sample)> {
        Self::fit_to(spec, batch, Target::read(spec, batch, None)?)
    }

    pub(crate) fn fit_to(spec: &Spec, batch: &Batch<'_>, target: Target) -> Result<(Self, Sample)> {
        Self::fit_with(spec, batch, target, holes::find)
    }

    /// As the paper has it: the whole of each training range is supported.
    pub(crate) fn fit_without_holes(spec: &Spec, batch: &Batch<'_>) -> Result<(Self, Sample)> {
        Self::fit_with(spec, batch, Target::read(spec, batch, None)?, |_| Vec::new())
    }

    fn fit_with(
        spec: &Spec,
        batch: &Batch<'_>,
        mut target: Target,
        find_holes: fn(&Distribution) -> Vec<[f64; 2]>,
    ) -> Result<(Self, Sample)> {
        let features = spec.features();
        let with_categories =
            |feature| Ok(Profile { categories: categories(feature, batch, &target)?, ..Profile::default() });
        let mut profiles = features.iter().map(with_categories).collect::<Result<Vec<_>>>()?;
        let mut rows = Source::new(features, &label_positions(features, &profiles), batch)?.encode();
        target.drop_weightless_rows(&mut rows);
        profiles.par_iter_mut().zip(features).enumerate().for_each(|(position, (profile, feature))| {
            profile.observe(feature, position, &rows, &target);
            let numbers = |list| Distribution::new(profile::numbers_of(feature, list, &rows).map(|(_, number)| number));
            let alone = [position];
            let own = numbers(&alone);
            profile.holes = find_holes(&own);
            if feature.is_monotone() || feature.bins.is_some() {
                let list = spec.group_of(position).map_or(&alone[..], Group::features);
                let pooled = if list == alone { own } else { numbers(list) };
                profile.observe_pooled(feature, list, &pooled, &rows, &target);
            }
        });
        for list in spec.groups().iter().map(Group::features) {
            let holes: Vec<_> = list.iter().flat_map(|&at| profiles[at].holes.clone()).collect();
            list.iter().for_each(|&at| profiles[at].add_to_grid(&features[at], &holes));
        }
        let mut encoder = Self::assemble(spec.clone(), profiles, Vec::new());
        let observe = |sum: Coordinate| {
            let heights = Distribution::new(rows.iter().map(|row| sum.read(row).height()));
            SumRange::new(sum, &heights, Vec::new())
        };
        encoder.sum_ranges = encoder.sums().into_par_iter().map(observe).collect();
        Ok((encoder, Sample { rows, target }))
    }

    /// Also tells apart the categories of this batch that training did not see. They remain unsupported.
    pub(crate) fn with_categories_of(&self, batch: &Batch<'_>) -> Result<Self> {
        let mut profiles = self.profiles.clone();
        for ((feature, profile), known) in self.spec.features().iter().zip(&mut profiles).zip(&self.label_positions) {
            if feature.shape == Shape::Categorical {
                let labels = Labels::read(batch.column(&feature.name)?).names;
                profile.categories.extend(labels.into_iter().filter(|label| !known.contains_key(&label_key(label))));
                profile.level_rows.resize(profile.level_count(feature), 0);
            }
        }
        Ok(Self::assemble(self.spec.clone(), profiles, self.sum_ranges.clone()))
    }

    fn assemble(spec: Spec, profiles: Vec<Profile>, sum_ranges: Vec<SumRange>) -> Self {
        let covered = |(feature, profile)| Coverage::new(feature, profile);
        let coverage: Vec<_> = spec.features().iter().zip(&profiles).map(covered).collect();
        let label_positions = label_positions(spec.features(), &profiles);
        let screen = Screen::new(&coverage, &profiles);
        Self { spec, profiles, sum_ranges, coverage, screen, label_positions }
    }

    /// The spec.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// What training showed of each feature.
    pub fn profiles(&self) -> &[Profile] {
        &self.profiles
    }

    /// The training ranges of the strong groups' sums.
    pub fn sum_ranges(&self) -> &[SumRange] {
        &self.sum_ranges
    }

    /// Finds the features in a batch, by name, and checks their values.
    ///
    /// # Errors
    /// [`Error::Data`] when a column is absent, or holds values that do not suit it.
    pub fn read<'a>(&'a self, batch: &Batch<'a>) -> Result<Source<'a>> {
        Source::new(self.spec.features(), &self.label_positions, batch)
    }

    /// Coordinates of a group such that any function that rises in each obeys the group's constraints.
    pub fn embedding(&self, group: &Group) -> Vec<Coordinate> {
        group.principal_sets().flat_map(|set| Coordinate::of_set(group, set, self.stand_in(group))).collect()
    }

    /// The height that a group's coordinates read for a missing value or a special code.
    pub(crate) fn stand_in(&self, group: &Group) -> f64 {
        let first = group.features()[0];
        self.spec.features()[first].height(self.profiles[first].median.unwrap_or(0.0))
    }

    fn sums(&self) -> Vec<Coordinate> {
        let strong = self.spec.groups().iter().filter(|group| group.relation() == Relation::Strong);
        let sums = strong.flat_map(|group| {
            let sets = group.closed_sets().filter(|set| set.len() > 1);
            sets.flat_map(|set| Coordinate::of_set(group, set, self.stand_in(group)))
        });
        sums.collect()
    }
}

fn categories(feature: &Feature, batch: &Batch<'_>, target: &Target) -> Result<Vec<String>> {
    if feature.shape != Shape::Categorical {
        return Ok(Vec::new());
    }
    let labels = Labels::read(batch.column(&feature.name)?);
    let categories = labels.by_weight(|row| target.weights[row]);
    if categories.len() > limits::CATEGORIES {
        let (count, most) = (categories.len(), limits::CATEGORIES);
        let problem = format!("has {count} categories, and the limit is {most}; group them, or drop an identifier");
        return Err(Error::in_column(&feature.name, problem));
    }
    Ok(categories.into_iter().map(str::to_owned).collect())
}

fn label_positions(features: &[Feature], profiles: &[Profile]) -> Vec<Positions> {
    let labels = features.iter().zip(profiles);
    labels
        .map(|(feature, profile)| {
            positions(if feature.order.is_empty() { &profile.categories } else { &feature.order })
        })
        .collect()
}

/// The parts of an encoder that are not derived from others.
#[derive(Serialize, Deserialize)]
struct Stored {
    spec: Spec,
    features: indexmap::IndexMap<String, Profile>,
    sums: Vec<SumRange>,
}

impl From<Encoder> for Stored {
    fn from(encoder: Encoder) -> Self {
        let features = encoder.spec.declared().features.keys().cloned().zip(encoder.profiles).collect();
        Self { spec: encoder.spec, features, sums: encoder.sum_ranges }
    }
}

impl TryFrom<Stored> for Encoder {
    type Error = String;

    fn try_from(Stored { spec, features, sums }: Stored) -> std::result::Result<Self, String> {
        if !features.keys().eq(spec.declared().features.keys()) {
            return Err("its features are not those of its spec".into());
        }
        let encoder = Self::assemble(spec, features.into_values().collect(), sums);
        for (feature, profile) in encoder.spec.features().iter().zip(&encoder.profiles) {
            let is_grade = |value: f64| value.fract() == 0.0 && (0.0..feature.order.len() as f64).contains(&value);
            let searchable = |&value: &f64| {
                let exists = value <= feature.cap && (feature.order.is_empty() || is_grade(value));
                exists && feature.can_move(Value::of_number(feature, value).height())
            };
            let grid_is_sound = profile.grid.is_sorted_by(|a, b| a < b) && profile.grid.iter().all(searchable);
            let levels_fit = profile.level_rows.len() == profile.level_count(feature);
            if !(grid_is_sound && levels_fit && profile.grid.len() <= limits::GRID) {
                return Err(format!("the grid or the levels of {:?} do not fit its spec", feature.name));
            }
        }
        if !encoder.sums().iter().eq(encoder.sum_ranges.iter().map(|sum| &sum.coordinate)) {
            return Err("its sums are not those of its strong lists".into());
        }
        Ok(encoder)
    }
}
