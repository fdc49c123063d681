//! Every feature's share in a row's difference from a cohort: the sum of its shares in the terms and trees.

use fearless_simd::{Level, dispatch};
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::term::{Coalition, MOST_PLAYERS, Part, TermGame};
use super::{Share, forest};
use crate::encode::{Rows, Value};
use crate::ensemble::Additive;
use crate::model::cohorts::Cohort;
use crate::model::{Model, RUN};
use crate::{Error, Result};

/// The shares that one [`Memo`] may hold for the terms of one list.
const MOST_REMEMBERED: usize = 1 << 19;
/// About what it costs to keep a table, in shares, so that many small ones count too.
const OVERHEAD: usize = 8;

pub(crate) struct Shares<'a> {
    /// One game for each term, gathered by the features of the lists that they read.
    parts: IndexMap<Vec<usize>, Vec<TermGame<'a>>>,
    /// The trees that predict, and the weight of the terms beside them.
    trees: Option<(forest::ForestGame<'a>, f32)>,
    /// The weight does not apply to this feature.
    offset: Option<usize>,
}

/// Shares that are already worked out, by the values of a list's features. Those are mostly counts, so they recur.
#[derive(Default)]
pub(crate) struct Memo {
    /// For each part, its games' tables.
    parts: Vec<IndexMap<Vec<Value>, Vec<Vec<Share>>, RandomState>>,
    trees: forest::Memo,
}

impl<'a> Shares<'a> {
    pub(crate) fn new(model: &'a Model, cohort: &'a Cohort) -> Result<Self> {
        let mut parts: IndexMap<_, Vec<_>> = IndexMap::new();
        let game = |trees, unit| forest::ForestGame::new(trees, unit, model.spec(), cohort);
        if let Some(champion) = model.champion() {
            return Ok(Self { parts, trees: Some((game(champion, model.output().link_unit()), 0.0)), offset: None });
        }
        for term in model.terms().iter().filter(|term| !term.axes.is_empty()) {
            let game = TermGame::new(term, cohort);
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
        Ok(Self {
            parts,
            trees: model.boosted().map(|own| (game(&own.forest, 1.0), own.weight as f32)),
            offset: model.spec().offset(),
        })
    }

    /// The shares of a model without trees, spelled out for another program to add up.
    pub(crate) fn parts(&self) -> impl Iterator<Item = Part<'_, impl Iterator<Item = Coalition>>> {
        self.parts.values().flatten().flat_map(TermGame::parts)
    }

    /// Each row's share of each feature, row after row. `memo` saves work and changes no result.
    pub(crate) fn of(&self, rows: &Rows, memo: &mut Memo) -> Vec<Share> {
        let mut shares = vec![Share::default(); rows.values.len()];
        memo.parts.resize_with(self.parts.len(), IndexMap::default);
        for (run, shares) in shares.chunks_mut(RUN * rows.width).enumerate() {
            let run = run * RUN..run * RUN + shares.len() / rows.width;
            for ((features, games), known) in self.parts.iter().zip(&mut memo.parts) {
                let size =
                    known.first().map_or(0, |(_, tables)| tables.iter().map(|table| table.len() + OVERHEAD).sum());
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
        if let Some((game, weight)) = &self.trees {
            for (row, shares) in rows.iter().zip(shares.chunks_mut(rows.width)) {
                for (_, share) in shares.iter_mut().enumerate().filter(|&(at, _)| Some(at) != self.offset) {
                    *share = Share { effect: weight * share.effect, alone: weight * share.alone };
                }
                dispatch!(Level::new(), _ => game.add(row, &mut memo.trees, shares));
            }
        }
        shares
    }
}
