//! The keys about the target, and about how much each row counts.

use super::feature::require;
use super::{Declaration, FamilyName, Task};
use crate::data::Kind;
use crate::family::{Family, Link};

pub(super) fn family(declared: &Declaration) -> Family {
    match (declared.task, declared.family.unwrap_or_default()) {
        (Task::Classification, _) => Family::Bernoulli,
        (Task::Regression, FamilyName::Normal) => Family::Normal,
        (Task::Regression, FamilyName::Poisson) => Family::Poisson,
        (Task::Regression, FamilyName::Gamma) => Family::Gamma,
        (Task::Regression, FamilyName::Fractional) => Family::Fractional,
        (Task::Regression, FamilyName::Tweedie) => {
            Family::Tweedie { power: declared.power.unwrap_or(Family::TWEEDIE_POWER) }
        }
    }
}

/// The key, the name and the kind of each declared column that says how much a row counts, or is its offset.
pub(super) fn columns(declared: &Declaration) -> impl Iterator<Item = (&'static str, &String, Kind)> {
    let all = [
        ("weight", &declared.weight, Kind::Number),
        ("count", &declared.count, Kind::Number),
        ("exposure", &declared.exposure, Kind::Number),
        ("group", &declared.group, Kind::Text),
        ("offset", &declared.offset, Kind::Number),
    ];
    all.into_iter().filter_map(|(key, name, kind)| Some((key, name.as_ref()?, kind)))
}

pub(super) fn check(declared: &Declaration) -> Result<(), String> {
    require(!declared.features.contains_key(&declared.target), || {
        format!("the target {:?} is also a feature; remove it from [features]", declared.target)
    })?;
    for (position, (key, name, _)) in columns(declared).enumerate() {
        require(*name != declared.target, || format!("`{key}` names the target; change it"))?;
        if let Some((other, ..)) = columns(declared).take(position).find(|(_, other, _)| *other == name) {
            return Err(format!("`{other}` and `{key}` both name {name:?}, which would count twice; keep one"));
        }
    }
    if let Some(name) = declared.offset.as_ref().filter(|name| declared.features.contains_key(*name)) {
        return Err(format!(
            "the offset {name:?} is also a feature; remove it from [features], or to learn a correction to it, declare a \
             feature of another name with it as the `formula`"
        ));
    }
    for (key, is_given) in [("positive", declared.positive.is_some()), ("base_rate", declared.base_rate.is_some())] {
        require(declared.task == Task::Classification || !is_given, || {
            format!("`{key}` does not apply to regression; remove it")
        })?;
    }
    require(declared.task == Task::Regression || declared.family.is_none(), || {
        "`family` applies to regression; set task = \"regression\", or remove it".into()
    })?;
    require(declared.exposure.is_none() || family(declared).link_kind() == Link::Log, || {
        "`exposure` needs a regression whose family is \"poisson\", \"gamma\" or \"tweedie\"; otherwise make the \
         target the amount for each unit, and name the units as `weight`"
            .into()
    })?;
    if let Some(power) = declared.power {
        require(declared.family == Some(FamilyName::Tweedie), || "`power` needs family = \"tweedie\"".into())?;
        require(power > 1.0 && power < 2.0, || {
            format!("`power` must lie between 1 and 2, which are the families \"poisson\" and \"gamma\"; got {power}")
        })?;
    }
    declared.base_rate.map_or(Ok(()), |rate| {
        require(rate > 0.0 && rate < 1.0, || {
            format!("`base_rate` must be a share between 0 and 1, such as 0.02; got {rate}")
        })
    })
}
