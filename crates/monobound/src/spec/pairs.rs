//! The pairs that `interactions` lists.

use super::feature::require;
use super::{Declaration, Interactions};
use crate::limits;

/// Each pair once, as positions of features; `None` when the fit is to find them.
pub(super) fn listed(declared: &Declaration) -> Result<Option<Vec<[usize; 2]>>, String> {
    let lists = match &declared.interactions {
        Interactions::Auto => return Ok(None),
        Interactions::None => &[][..],
        Interactions::Pairs(lists) => lists,
    };
    require(lists.len() <= limits::PAIRS, || {
        format!("`interactions` may list at most {} pairs; got {}", limits::PAIRS, lists.len())
    })?;
    let position = |name: &String| {
        let position = declared.features.get_index_of(name);
        position.ok_or_else(|| format!("`interactions` names {name:?}, which is not under [features]; add it there"))
    };
    let mut pairs = Vec::new();
    for list in lists {
        let pair = match list.iter().map(position).collect::<Result<Vec<_>, _>>()?[..] {
            [first, second] if first != second => [first.min(second), first.max(second)],
            _ => return Err(format!("each list in `interactions` must name two different features; got {list:?}")),
        };
        if !pairs.contains(&pair) {
            pairs.push(pair);
        }
    }
    Ok(Some(pairs))
}
