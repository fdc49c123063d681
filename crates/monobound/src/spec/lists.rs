//! From the names in `strong`, `weak`, `groves` and `interactions` to sets of features.

use std::collections::BTreeSet;

use super::feature::require;
use super::{Declaration, Feature, Group, Interactions, Relation, merge_overlapping};
use crate::limits;

/// One group for each set of monotone features that lists join, and for each that stands alone.
pub(super) fn groups(declared: &Declaration, features: &[Feature]) -> Result<Vec<Group>, String> {
    let strong = resolve(declared, "strong", &declared.strong, limits::LIST)?;
    let weak = resolve(declared, "weak", &declared.weak, limits::LIST)?;
    let in_strong: BTreeSet<usize> = strong.iter().flatten().copied().collect();
    if let Some(&both) = weak.iter().flatten().find(|feature| in_strong.contains(feature)) {
        let name = &features[both].name;
        return Err(format!("{name:?} is in both a strong and a weak list; keep one (strong implies weak)"));
    }
    for &feature in &in_strong {
        if let Some(key) = declared.features[feature].keys().find(|key| ["bins", "order", "within"].contains(key)) {
            return Err(format!(
                "{:?} has `{key}`, but amounts move between the features of a strong list; remove it, or make the list weak",
                features[feature].name
            ));
        }
        require(!features[feature].has_ends(), || {
            format!(
                "{:?} has a missing value or a code that is \"largest\" or \"smallest\", which has no amount to move between \
                 the features of a strong list; write \"apart\", or make the list weak",
                features[feature].name
            )
        })?;
    }
    let lists: Vec<Vec<usize>> = strong.into_iter().chain(weak).collect();
    let pairs: BTreeSet<_> = lists.iter().flat_map(|list| list.windows(2)).map(|pair| (pair[0], pair[1])).collect();
    pairs.iter().try_for_each(|&(more, less)| check_pair(&features[more], &features[less]))?;

    let alone = (0..features.len()).filter(|&feature| features[feature].is_monotone()).map(|feature| vec![feature]);
    let group = |members: Vec<usize>| {
        let names: Vec<&str> = members.iter().map(|&feature| features[feature].name.as_str()).collect();
        require(members.len() <= limits::LIST, || {
            format!("lists may join at most {} features; these join {}: {names:?}", limits::LIST, names.len())
        })?;
        let relation = match members[..] {
            [_] => Relation::Alone,
            _ if in_strong.contains(&members[0]) => Relation::Strong,
            _ => Relation::Weak,
        };
        let group = Group::new(members, relation, &pairs)
            .ok_or_else(|| format!("the lists over {names:?} form a cycle of importance; drop one of its pairs"))?;
        require(
            group.is_chain() || names.len() <= limits::BRANCHING_WEAK_LIST || relation == Relation::Strong,
            || {
                let most = limits::BRANCHING_WEAK_LIST;
                format!("weak lists that are not one chain may join at most {most} features; these join {names:?}")
            },
        )?;
        Ok(group)
    };
    merge_overlapping(alone.chain(lists)).into_iter().map(group).collect()
}

/// Each grove, with the whole of every list that it touches. Groves that share a feature become one.
pub(super) fn groves(declared: &Declaration, groups: &[Group]) -> Result<Vec<Vec<usize>>, String> {
    let groves = resolve(declared, "groves", &declared.groves, limits::GROVE)?;
    let touched = groups.iter().map(|group| group.features().to_vec());
    let touched = touched.filter(|group| groves.iter().flatten().any(|feature| group.contains(feature)));
    let merged = merge_overlapping(touched.chain(groves.iter().cloned()));
    let largest = merged.iter().map(Vec::len).max().unwrap_or(0);
    require(largest <= limits::GROVE, || {
        format!("a grove may hold at most {} features, with the lists it touches; got {largest}", limits::GROVE)
    })?;
    Ok(merged)
}

/// Each pair once, as positions of features; `None` when the fit is to find them.
pub(super) fn pairs(declared: &Declaration) -> Result<Option<Vec<[usize; 2]>>, String> {
    let lists = match &declared.interactions {
        Interactions::Auto => return Ok(None),
        Interactions::None => &[][..],
        Interactions::Pairs(lists) => lists,
    };
    require(lists.len() <= limits::PAIRS, || {
        format!("`interactions` may list at most {} pairs; got {}", limits::PAIRS, lists.len())
    })?;
    let mut pairs = Vec::new();
    for list in lists {
        let pair = match positions(declared, "interactions", list)?[..] {
            [first, second] if first != second => [first.min(second), first.max(second)],
            _ => return Err(format!("each list in `interactions` must name two different features; got {list:?}")),
        };
        if !pairs.contains(&pair) {
            pairs.push(pair);
        }
    }
    Ok(Some(pairs))
}

fn positions(declared: &Declaration, key: &str, names: &[String]) -> Result<Vec<usize>, String> {
    let position = |name: &String| {
        let position = declared.features.get_index_of(name);
        position.ok_or_else(|| format!("`{key}` names {name:?}, which is not under [features]; add it there"))
    };
    names.iter().map(position).collect()
}

fn resolve(declared: &Declaration, key: &str, lists: &[Vec<String>], most: usize) -> Result<Vec<Vec<usize>>, String> {
    let resolve_one = |list: &Vec<String>| {
        require((2..=most).contains(&list.len()), || {
            format!("each list in `{key}` must name from 2 to {most} features; got {}", list.len())
        })?;
        require(list.iter().collect::<BTreeSet<_>>().len() == list.len(), || {
            let cycle = if key == "groves" { "" } else { ", a cycle of importance" };
            format!("a list in `{key}` names a feature twice{cycle}: {list:?}")
        })?;
        positions(declared, key, list)
    };
    lists.iter().map(resolve_one).collect()
}

fn check_pair(more: &Feature, less: &Feature) -> Result<(), String> {
    let (first, second) = (&more.name, &less.name);
    require(more.is_monotone() && more.shape == less.shape, || {
        format!(
            "{first:?} ({}) and {second:?} ({}) are in one list, so both must be increasing or both decreasing",
            more.shape, less.shape
        )
    })?;
    match more.differs_from(less) {
        Some(key) => Err(format!("{first:?} and {second:?} are in one list, so they must have the same `{key}`")),
        None => Ok(()),
    }
}
