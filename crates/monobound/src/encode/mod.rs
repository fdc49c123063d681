//! From the user's values to a model's inputs: codes, caps, grids and support.
//!
//! None of this depends on the model, so an outside ensemble gets it too.

mod bins;
mod categories;
mod decode;
mod distribution;
mod divisors;
mod holes;
mod labels;
mod leeway;
mod lexicon;
mod population;
mod profile;
mod sample;
mod sketch;
mod source;
mod support;
mod target;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use decode::Decoded;
pub(crate) use decode::{missing_flag, series};
pub(crate) use distribution::{Distribution, sort_key};
pub(crate) use divisors::Divisor;
pub use labels::Labels;
pub(crate) use labels::read_numbers;
pub(crate) use leeway::{reach, unrounded};
pub(crate) use population::{Histogram, Population, PopulationSample};
pub use profile::Profile;
pub(crate) use profile::by_case;
pub use sample::Sample;
pub use source::Source;
pub use support::{Doubt, SumRange};
pub use target::Target;

pub(crate) use crate::value::is_beyond;
pub use crate::value::{Rows, Value};

use crate::data::{Batch, Column, Notation};
pub use crate::label::{event, label_key, yes_or_no, yes_or_no_among_numbers};
use crate::order::Coordinate;
use crate::spec::{Feature, Group, Matching, Placement, Relation, Shape, Spec};
use crate::{Error, Result, limits};
use lexicon::Lexicon;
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
    divisors: Vec<Divisor>,
    lexicons: Vec<Lexicon>,
    notation: Notation,
}

/// Whose model a table is encoded for.
#[derive(Clone, Copy, PartialEq)]
enum Learner {
    /// The default recipe, whose rows are put in a canonical order.
    Own,
    /// Someone else's, whose weights must follow the table's own order.
    Outside,
    /// The paper's recipe. It supports the whole of each training range, and nothing else.
    Paper,
}

impl Encoder {
    /// Learns the ranges, holes, categories, bins and grids of the training data, and encodes it.
    ///
    /// # Errors
    /// [`Error::Data`] when a column is absent, or holds values that do not suit it.
    pub(crate) fn fit(spec: &Spec, batch: &Batch<'_>) -> Result<(Self, Sample)> {
        Self::fit_for(Learner::Own, spec, batch, Target::read(spec, batch, None)?)
    }

    /// The same for the paper's recipe.
    pub(crate) fn fit_as_in_paper(spec: &Spec, batch: &Batch<'_>) -> Result<(Self, Sample)> {
        Self::fit_for(Learner::Paper, spec, batch, Target::read(spec, batch, None)?)
    }

    /// The same for an outside model, with the rows in the batch's order.
    pub(crate) fn fit_to(spec: &Spec, batch: &Batch<'_>, target: Target) -> Result<(Self, Sample)> {
        Self::fit_for(Learner::Outside, spec, batch, target)
    }

    fn fit_for(learner: Learner, spec: &Spec, batch: &Batch<'_>, target: Target) -> Result<(Self, Sample)> {
        let features = spec.features();
        let with_categories = |feature: &Feature| match feature.shape {
            Shape::Categorical => {
                let categories = categories::find(feature, batch.column(&feature.name)?, &target)?;
                Ok(Profile { categories, ..Profile::default() })
            }
            _ => Ok(Profile::default()),
        };
        let mut profiles = features.iter().map(with_categories).collect::<Result<Vec<_>>>()?;
        let rows =
            Source::new(features, &profiles, &lexicons(features, &profiles), &Notation::default(), batch, false)?
                .encode();
        let sample = Sample { rows, target }.without_weightless_rows();
        let Sample { rows, target } = if learner == Learner::Own { sample.in_canonical_order(spec) } else { sample };
        check_directions(spec, &rows)?;
        profiles.par_iter_mut().zip(features).enumerate().for_each(|(position, (profile, feature))| {
            profile.observe(feature, position, &rows, &target);
            if !feature.is_declared() {
                profile.median =
                    profile::by_case(profile::numbers_of(feature, &[position], &rows), &target).quantile(0.5);
                return;
            }
            let numbers = |list| profile::by_case(profile::numbers_of(feature, list, &rows), &target);
            let alone = [position];
            let own = numbers(&alone);
            let quantities = own.quantities();
            profile.median = quantities.quantile(0.5);
            if learner != Learner::Paper {
                profile.observe_support(feature, &quantities);
            }
            if feature.action.is_some() {
                profile.observe_percentiles(&quantities);
            }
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
            let heights = profile::by_case(rows.iter().map(|row| sum.read(row).height()).enumerate(), &target);
            SumRange::new(sum, &heights, learner != Learner::Paper)
        };
        encoder.sum_ranges = encoder.sums().into_par_iter().map(observe).collect();
        Ok((encoder, Sample { rows, target }))
    }

    /// Also tells apart the categories of this batch that training did not see. They remain unsupported.
    pub(crate) fn with_categories_of(&self, batch: &Batch<'_>) -> Result<Self> {
        let labels = |feature: &Feature| match feature.shape {
            Shape::Categorical => Ok(Labels::read(batch.column(&feature.name)?).names),
            _ => Ok(Vec::new()),
        };
        let labels = self.spec.features().iter().map(labels).collect::<Result<Vec<_>>>()?;
        Ok(self.with_categories(|feature| labels[feature].clone()))
    }

    /// The same, for each categorical feature's `labels`.
    pub(crate) fn with_categories(&self, labels: impl Fn(usize) -> Vec<String>) -> Self {
        let mut profiles = self.profiles.clone();
        for (at, (feature, profile)) in self.spec.features().iter().zip(&mut profiles).enumerate() {
            if feature.shape == Shape::Categorical {
                profile
                    .categories
                    .extend(labels(at).into_iter().filter(|label| self.label_position(at, label).is_none()));
                profile.level_rows.resize(profile.level_count(feature), 0);
            }
        }
        Self::assemble(self.spec.clone(), profiles, self.sum_ranges.clone()).with_notation(self.notation.clone())
    }

    /// Which of a feature's categories a label names; or which of its grades, and then of its codes that are text.
    pub(crate) fn label_position(&self, feature: usize, label: &str) -> Option<usize> {
        self.lexicons[feature].position(label)
    }

    pub(crate) fn with_notation(self, notation: Notation) -> Self {
        Self { notation, ..self }
    }

    pub(crate) fn set_reason_codes(&mut self, codes: impl Iterator<Item = String>) {
        self.spec.set_reason_codes(codes);
    }

    fn assemble(spec: Spec, profiles: Vec<Profile>, sum_ranges: Vec<SumRange>) -> Self {
        let covered = |(feature, profile)| Coverage::new(feature, profile, spec.family().link_kind());
        let coverage: Vec<_> = spec.features().iter().zip(&profiles).map(covered).collect();
        let lexicons = lexicons(spec.features(), &profiles);
        let (screen, divisors) = (Screen::new(&coverage, &profiles), Divisor::all(spec.features(), &profiles));
        Self { spec, profiles, sum_ranges, coverage, screen, divisors, lexicons, notation: Notation::default() }
    }

    /// The spec.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// What training showed of each feature.
    pub fn profiles(&self) -> &[Profile] {
        &self.profiles
    }

    /// How the training table was written. [`read`](Self::read) takes the same cells as missing.
    pub fn notation(&self) -> &Notation {
        &self.notation
    }

    /// The training ranges of the strong groups' sums.
    pub(crate) fn sum_ranges(&self) -> &[SumRange] {
        &self.sum_ranges
    }

    pub(crate) fn divisors(&self) -> &[Divisor] {
        &self.divisors
    }

    /// Finds the features in a batch, by name, and checks their values.
    ///
    /// # Errors
    /// [`Error::Data`] when a column is absent, or holds values that do not suit it.
    pub fn read<'a>(&'a self, batch: &Batch<'a>) -> Result<Source<'a>> {
        Source::new(self.spec.features(), &self.profiles, &self.lexicons, &self.notation, batch, false)
    }

    /// The same for points such as witnesses, whose monotone features all have columns, formulas or not.
    pub(crate) fn read_points<'a>(&'a self, batch: &Batch<'a>) -> Result<Source<'a>> {
        Source::new(self.spec.features(), &self.profiles, &self.lexicons, &self.notation, batch, true)
    }

    /// One feature's value in the first cell of a column, or what is wrong with the cell.
    pub(crate) fn read_cell(&self, at: usize, column: Column<'_>) -> std::result::Result<Value, String> {
        let (feature, profile, lexicon) = (&self.spec.features()[at], &self.profiles[at], &self.lexicons[at]);
        match source::Prepared::new(feature, profile, lexicon, &self.notation, column) {
            Ok(prepared) => Ok(prepared.value(feature, 0)),
            Err(Error::Data { problem, .. }) => Err(problem),
            Err(other) => Err(other.to_string()),
        }
    }

    /// A feature's position, and the value of it that a text spells, as an option gives them.
    pub(crate) fn read_setting(&self, name: &str, text: &str) -> std::result::Result<(usize, Value), String> {
        let names = || self.spec.predictors().iter().map(|feature| &feature.name);
        let at = names().position(|other| other == name);
        let at = at.ok_or_else(|| format!("there is no such feature; choose from {:?}", Vec::from_iter(names())))?;
        let value = self.read_cell(at, Column::Cells { codes: &[0], labels: &[text.to_owned()] })?;
        if self.spec.features()[at].shape == Shape::Categorical && self.unsupported_value(at, value).is_some() {
            return Err(format!("{text:?} was not seen in training; name one of its categories"));
        }
        Ok((at, value))
    }

    /// How a cell is matched against the category at this position: by its spelling where the fit kept it apart from a
    /// similar one, or the spec asks for that.
    pub(crate) fn matching(&self, feature: usize, category: usize) -> Matching {
        self.lexicons[feature].matching(&self.profiles[feature].categories[category])
    }

    /// The keys of the other spellings of a feature's label, if it is the yes or the no of a yes/no feature.
    pub(crate) fn synonyms(&self, feature: usize, label: &str) -> impl Iterator<Item = &'static str> {
        self.lexicons[feature].synonyms(label)
    }

    /// Whether two texts name the same value of a feature.
    pub(crate) fn are_alike(&self, feature: usize, texts: [&str; 2]) -> bool {
        match texts.map(|text| self.lexicons[feature].position(text)) {
            [None, None] => label_key(texts[0]) == label_key(texts[1]),
            [first, second] => first == second,
        }
    }

    /// Coordinates of a group such that any function that rises in each obeys the group's constraints.
    pub(crate) fn embedding(&self, group: &Group) -> Vec<Coordinate> {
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

/// Where a formula's direction rests on signs, the spec alone cannot show a contradiction, but the rows can.
fn check_directions(spec: &Spec, rows: &Rows) -> Result<()> {
    for (at, feature) in spec.features().iter().enumerate() {
        let Some(formula) = feature.followed() else { continue };
        for &mover in spec.movers(&at) {
            let slopes = || rows.iter().filter_map(|row| formula.slope(spec.features(), mover, row));
            if slopes().filter(|&slope| slope < 0.0).count() > slopes().filter(|&slope| slope > 0.0).count() {
                let (name, input) = (&feature.name, &spec.features()[mover]);
                return Err(Error::Spec(format!(
                    "feature {name:?}: it is {}, which in most rows contradicts its input {:?} being {}; change the \
                     shape of one",
                    feature.shape, input.name, input.shape
                )));
            }
        }
    }
    Ok(())
}

fn lexicons(features: &[Feature], profiles: &[Profile]) -> Vec<Lexicon> {
    features.iter().zip(profiles).map(|(feature, profile)| Lexicon::new(feature, profile)).collect()
}

/// The parts of an encoder that are not derived from others.
#[derive(Serialize, Deserialize)]
struct Stored {
    spec: Spec,
    features: indexmap::IndexMap<String, Profile>,
    /// Those of the offset, and of what only formulas read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    columns: Vec<Profile>,
    sums: Vec<SumRange>,
    #[serde(default, skip_serializing_if = "Notation::is_plain")]
    notation: Notation,
}

impl From<Encoder> for Stored {
    fn from(mut encoder: Encoder) -> Self {
        let columns = encoder.profiles.split_off(encoder.spec.declared_features().len());
        let features = encoder.spec.declared().features.keys().cloned().zip(encoder.profiles).collect();
        Self { spec: encoder.spec, features, columns, sums: encoder.sum_ranges, notation: encoder.notation }
    }
}

impl TryFrom<Stored> for Encoder {
    type Error = String;

    fn try_from(Stored { spec, features, columns, sums, notation }: Stored) -> std::result::Result<Self, String> {
        if !features.keys().eq(spec.declared().features.keys())
            || features.len() + columns.len() != spec.features().len()
        {
            return Err("its features are not those of its spec".into());
        }
        let encoder =
            Self::assemble(spec, features.into_values().chain(columns).collect(), sums).with_notation(notation);
        for (feature, profile) in encoder.spec.features().iter().zip(&encoder.profiles) {
            let is_grade = |value: f64| value.fract() == 0.0 && (0.0..feature.order.len() as f64).contains(&value);
            let searchable = |&value: &f64| {
                let exists =
                    (feature.floor..=feature.cap).contains(&value) && (feature.order.is_empty() || is_grade(value));
                let is_end = Placement::ENDS.into_iter().any(|end| feature.has_end(end) && end.number() == Some(value));
                (is_end || exists && !is_beyond(value)) && feature.can_move(Value::of_number(feature, value).height())
            };
            let grid_is_sound = profile.grid.is_sorted_by(|a, b| a < b)
                && profile.grid.iter().all(searchable)
                && profile.percentiles.is_sorted_by(|a, b| a[0] < b[0] && a[1] <= b[1]);
            let levels_fit = profile.level_rows.len() == profile.level_count(feature);
            if !(grid_is_sound && levels_fit && profile.grid.len() <= limits::GRID + Placement::ENDS.len()) {
                return Err(format!("the grid or the levels of {:?} do not fit its spec", feature.name));
            }
        }
        if !encoder.sums().iter().eq(encoder.sum_ranges.iter().map(|sum| &sum.coordinate)) {
            return Err("its sums are not those of its strong lists".into());
        }
        Ok(encoder)
    }
}
