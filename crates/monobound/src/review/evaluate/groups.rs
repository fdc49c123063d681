//! A table's rows, split by the values of one column, and how the groups' decisions compare.

use monobound_support::words::digits;
use serde::Serialize;

use super::{DecisionBand, GroupFigures};
use crate::data::Batch;
use crate::encode::{Distribution, Labels};
use crate::predict::Decision;
use crate::review::inference::ratio_interval;
use crate::{Error, Result};

/// A column with more values is cut into bands if it holds numbers, and otherwise refused.
const MOST_GROUPS: usize = 50;
const BANDS: usize = 5;

/// Groups of rows, in the order of their values, with the rows that have none last.
#[derive(Clone, Debug)]
pub(super) struct Groups {
    pub column: String,
    pub members: Vec<(String, Vec<usize>)>,
}

impl Groups {
    /// One group for each value of a column; for more than 50 numbers, five bands of about equal size.
    pub(crate) fn read(batch: &Batch<'_>, column: &str) -> Result<Self> {
        let Labels { codes, names } = Labels::read(batch.column(column)?);
        let numbers: Option<Vec<f64>> =
            names.iter().map(|name| name.parse().ok().filter(|number: &f64| number.is_finite())).collect();
        let mut order: Vec<usize> = (0..names.len()).collect();
        match &numbers {
            Some(numbers) => order.sort_by(|&a, &b| numbers[a].total_cmp(&numbers[b])),
            None => order.sort_by_cached_key(|&label| names[label].to_lowercase()),
        }
        let sets: Vec<(String, &[usize])> = match &numbers {
            _ if names.len() <= MOST_GROUPS => order.chunks(1).map(|set| (names[set[0]].clone(), set)).collect(),
            Some(numbers) => {
                let sample = Distribution::new(codes.iter().filter_map(|&code| numbers.get(code as usize).copied()));
                let band = |label: usize| BANDS * sample.count_below(numbers[label]) / sample.size();
                let name = |set: &[usize]| match [set[0], set[set.len() - 1]].map(|label| digits(numbers[label], 6)) {
                    [from, to] if from == to => from,
                    [from, to] => format!("{from} to {to}"),
                };
                order.chunk_by(|&a, &b| band(a) == band(b)).map(|set| (name(set), set)).collect()
            }
            None => {
                let problem =
                    format!("has {} values, and the limit for groups is {MOST_GROUPS}; merge some", names.len());
                return Err(Error::in_column(column, problem));
            }
        };
        let mut group_of = vec![0; names.len()];
        for (group, (_, set)) in sets.iter().enumerate() {
            set.iter().for_each(|&label| group_of[label] = group);
        }
        let missing = sets.len();
        let mut members: Vec<_> =
            sets.into_iter().map(|(name, _)| name).chain(["(missing)".into()]).map(|name| (name, Vec::new())).collect();
        for (row, &code) in codes.iter().enumerate() {
            members[group_of.get(code as usize).copied().unwrap_or(missing)].1.push(row);
        }
        members.retain(|(_, rows)| !rows.is_empty());
        Ok(Self { column: column.to_owned(), members })
    }
}

/// What each group's approvals are set against.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Approvals {
    /// The decision that approves.
    pub decision: Decision,
    /// The group with the highest share of it, among those that are not small.
    pub reference: String,
}

impl Approvals {
    pub(super) fn new(groups: &[GroupFigures], decision: Decision) -> Option<Self> {
        let is_highest = |band: &DecisionBand| band.ratio.is_some() && band.ratio_interval.is_none();
        let group = groups.iter().find(|group| group.figures.band(decision).is_some_and(is_highest))?;
        Some(Self { decision, reference: group.group.clone() })
    }
}

/// Sets each group's share of each decision against the highest. A few rows can have any share, so a small group is
/// never the standard.
pub(super) fn compare_shares(groups: &mut [GroupFigures]) {
    for band in 0..groups.first().map_or(0, |group| group.figures.bands.len()) {
        let shares = groups.iter().map(|group| &group.figures.bands[band]).map(|own| (own.share, own.size));
        let large = shares.enumerate().filter(|&(at, (share, _))| share > 0.0 && !groups[at].small);
        let Some((best, highest)) = large.max_by(|a, b| a.1.0.total_cmp(&b.1.0)) else { continue };
        for (at, group) in groups.iter_mut().enumerate() {
            let own = &mut group.figures.bands[band];
            own.ratio = Some(own.share / highest.0);
            own.ratio_interval = (at != best).then(|| match own.share {
                // Katz's interval gives a share of 0 or 1 no sampling error, so Wilson's is scaled instead.
                0.0 | 1.0 => own.share_interval.map(|end| end / highest.0),
                _ => ratio_interval([(own.share, own.size), highest]),
            });
        }
    }
}
