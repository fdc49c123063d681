//! Every feature's share in a row's difference from a cohort: the sum of its shares in the terms.

use fearless_simd::{Level, dispatch};
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::Share;
use super::term::{Coalition, Game, MOST_PLAYERS, Part};
use crate::cohorts::Cohort;
use crate::encode::{Rows, Value};
use crate::model::{Model, RUN};
use crate::{Error, Result};

/// The shares that one [`Memo`] may hold for the terms of one list.
const MOST_REMEMBERED: usize = 1 << 19;

pub(crate) struct Shares<'a> {
    /// The games, gathered by the features of the lists that they read.
    parts: IndexMap<Vec<usize>, Vec<Game<'a>>>,
}

/// For each part, its games' tables by the values of its lists. Lists are mostly of counts, so the same values recur.
pub(crate) type Memo = Vec<IndexMap<Vec<Value>, Vec<Vec<Share>>, RandomState>>;

impl<'a> Shares<'a> {
    pub(crate) fn new(model: &Model, cohort: &'a Cohort) -> Result<Self> {
        let mut parts: IndexMap<_, Vec<_>> = IndexMap::new();
        for term in model.terms().iter().filter(|term| !term.axes.is_empty()) {
            let game = Game::new(term, cohort);
            if game.players().len() > MOST_PLAYERS {
                return Err(Error::Option(format!(
                    "a surface of this model joins {} features, and reasons can be shared out among {MOST_PLAYERS}; fit it \
                     without that interaction",
                    game.players().len()
                )));
            }
            let lists = game
                .listed()
                .iter()
                .map(|at| model.spec().group_of(*at).map_or(std::slice::from_ref(at), |list| list.features()));
            let mut features: Vec<usize> = lists.flatten().copied().collect();
            features.sort_unstable();
            features.dedup();
            parts.entry(features).or_default().push(game);
        }
        Ok(Self { parts })
    }

    /// The same shares, spelled out for another program to add up.
    pub(crate) fn parts(&self) -> impl Iterator<Item = Part<'_, impl Iterator<Item = Coalition>>> {
        self.parts.values().flatten().flat_map(Game::parts)
    }

    /// Each row's share of each feature, row after row. `memo` saves work and changes no result.
    pub(crate) fn of(&self, rows: &Rows, memo: &mut Memo) -> Vec<Share> {
        let mut shares = vec![Share::default(); rows.values.len()];
        memo.resize_with(self.parts.len(), IndexMap::default);
        for (run, shares) in shares.chunks_mut(RUN * rows.width).enumerate() {
            let run = run * RUN..run * RUN + shares.len() / rows.width;
            for ((features, games), known) in self.parts.iter().zip(&mut *memo) {
                let size = known.first().map_or(0, |(_, tables)| tables.iter().map(|table| table.len() + 8).sum());
                if (known.len().max(1) - 1) * size > MOST_REMEMBERED {
                    known.clear();
                }
                let mut key = Vec::with_capacity(features.len());
                let entry = |row: &[Value]| {
                    key.clear();
                    key.extend(features.iter().map(|&feature| row[feature]));
                    let tables = || games.iter().map(|game| game.tabulate(row)).collect();
                    known.get_index_of(&key).unwrap_or_else(|| known.insert_full(key.clone(), tables()).0)
                };
                let entries: Vec<usize> = run.clone().map(|row| rows.row(row)).map(entry).collect();
                dispatch!(Level::new(), simd => for (position, game) in games.iter().enumerate() {
                    let tables: Vec<&[Share]> = entries.iter().map(|&entry| &known[entry][position][..]).collect();
                    game.add(simd, &tables, rows, run.start, shares);
                });
            }
        }
        shares
    }
}
