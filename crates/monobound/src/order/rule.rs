//! One declared constraint: in words, and as a move to try.

use std::fmt;

use monobound_support::words::list;
use serde::Serialize;

use crate::spec::{Feature, Placement, Relation, Shape, Spec, Symbol};
use crate::value::Value;

/// One declared constraint. Its `Display` is a sentence.
#[derive(Clone, Copy, Debug)]
pub struct Rule<'a> {
    spec: &'a Spec,
    pub(crate) feature: usize,
    /// For a pair, the less important feature.
    pub(crate) outranked: Option<usize>,
}

impl<'a> Rule<'a> {
    /// Each monotone feature's rule, and then each pair's.
    pub(crate) fn all(spec: &'a Spec) -> impl Iterator<Item = Self> {
        let monotone = (0..spec.features().len()).filter(|&at| spec.features()[at].is_monotone());
        let pairs = spec.groups().iter().flat_map(|group| group.pairs()).map(|pair| Self::pair(spec, pair));
        monotone.map(|feature| Self::alone(spec, feature)).chain(pairs)
    }

    pub(crate) fn alone(spec: &'a Spec, feature: usize) -> Self {
        Self { spec, feature, outranked: None }
    }

    pub(crate) fn pair(spec: &'a Spec, (more, less): (usize, usize)) -> Self {
        Self { spec, feature: more, outranked: Some(less) }
    }

    /// The reason that the spec gives for the feature, or for the more important of a pair.
    pub(crate) fn why(&self) -> Option<&'a str> {
        self.spec.features()[self.feature].why.as_deref()
    }

    fn is_strong(&self) -> bool {
        self.spec.group_of(self.feature).is_some_and(|group| group.relation() == Relation::Strong)
    }

    fn describe_signs(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rests = |other: &&Feature| other.followed().is_some_and(|formula| formula.rests_on_signs(self.feature));
        let names = Vec::from_iter(self.spec.features().iter().filter(rests).map(|other| &other.name));
        match names.is_empty() {
            true => Ok(()),
            false => write!(formatter, " This needs the parts of {} to keep their usual signs.", list(names)),
        }
    }

    /// Sets two copies of a row so that the rule puts the first no higher. `low` is less than `high`. Returns whether
    /// the move exists: none ends on a special code, or takes a formula the wrong way.
    #[must_use]
    pub(crate) fn stage(&self, [low, high]: [f64; 2], under: &mut [Value], over: &mut [Value]) -> bool {
        [under[self.feature], over[self.feature]] = [low, high].map(Value::from_height);
        let Some(less) = self.outranked else {
            // A formula's own rule is about its curve, with all else held.
            if self.spec.features()[self.feature].followed().is_some() {
                return true;
            }
            self.spec.follow(under);
            self.spec.follow(over);
            return self.spec.keeps_directions(under, over);
        };
        // A weak pair is swapped. A strong one moves that amount from wherever the less important stands.
        let start = if self.is_strong() { over[less].height_or(low) } else { low };
        let end = if self.is_strong() { start + (high - low) } else { high };
        [under[less], over[less]] = [end, start].map(Value::from_height);
        let feature = &self.spec.features()[less];
        !feature.is_code(feature.number(end))
    }
}

impl fmt::Display for Rule<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let feature = &self.spec.features()[self.feature];
        let (name, never) = (&feature.name, if feature.shape == Shape::Decreasing { "raises" } else { "lowers" });
        let Some(less) = self.outranked.map(|less| &self.spec.features()[less].name) else {
            let range = match feature.within {
                [low, high] if low.is_finite() && high.is_finite() => format!(", from {low} to {high}"),
                [low, _] if low.is_finite() => format!(", from {low} up"),
                [_, high] if high.is_finite() => format!(", up to {high}"),
                _ => String::new(),
            };
            return match &feature.order[..] {
                [first, .., last] => write!(formatter, "Moving {name} from {first} toward {last}"),
                _ => write!(formatter, "A higher {name}"),
            }
            .and_then(|()| write!(formatter, " never {never} the prediction{range}."))
            .and_then(|()| Placement::ENDS.into_iter().try_for_each(|end| describe_end(formatter, feature, end)))
            .and_then(|()| self.describe_signs(formatter));
        };
        let action = if self.is_strong() { "moving an amount" } else { "swapping so that the larger value goes" };
        write!(formatter, "{name} outranks {less}: {action} from the second to the first never {never} the prediction.")
    }
}

fn describe_end(formatter: &mut fmt::Formatter<'_>, feature: &Feature, end: Placement) -> fmt::Result {
    let codes = feature.special.iter().filter(|code| code.placement == end).map(|code| match &code.value {
        Symbol::Number(number) => number.to_string(),
        Symbol::Text(text) => format!("{text:?}"),
    });
    let placed: Vec<String> = codes.chain((feature.missing == end).then(|| "a missing value".into())).collect();
    if placed.is_empty() { Ok(()) } else { write!(formatter, " The {end} of all is {}.", placed.join(" or ")) }
}

impl Serialize for Rule<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
