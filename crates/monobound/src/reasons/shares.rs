//! Every feature's share in a row's difference from a cohort: the sum of its shares in the terms.

use foldhash::HashMap;
use indexmap::IndexMap;

use super::game::{Game, MOST_PLAYERS, Share};
use crate::cohorts::Cohort;
use crate::encode::Value;
use crate::model::Model;
use crate::{Error, Result};

/// The shares that one [`Memo`] may hold for the terms of one list.
const MOST_REMEMBERED: usize = 1 << 19;

pub(crate) struct Shares<'a> {
    pub cohort: &'a Cohort,
    /// The games, gathered by the features of the lists that they read.
    parts: IndexMap<Vec<usize>, Vec<Game<'a>>>,
}

/// For each part, its games' tables by the values of its lists. Lists are mostly of counts, so the same values recur.
#[derive(Default)]
pub(crate) struct Memo {
    parts: Vec<HashMap<Vec<Value>, Vec<Vec<Share>>>>,
    key: Vec<Value>,
}

impl<'a> Shares<'a> {
    pub fn new(model: &Model, cohort: &'a Cohort) -> Result<Self> {
        let mut parts: IndexMap<_, Vec<_>> = IndexMap::new();
        for term in model.terms().iter().filter(|term| !term.axes.is_empty()) {
            let game = Game::new(model, term, cohort);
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
        Ok(Self { cohort, parts })
    }

    /// Overwrites `shares` with those of a row. `memo` saves work and changes no result.
    pub fn of(&self, row: &[Value], memo: &mut Memo, shares: &mut [Share]) {
        shares.fill(Share::default());
        memo.parts.resize_with(self.parts.len(), HashMap::default);
        for ((features, games), known) in self.parts.iter().zip(&mut memo.parts) {
            memo.key.clear();
            memo.key.extend(features.iter().map(|&feature| row[feature]));
            let mut add =
                |tables: &[Vec<Share>]| games.iter().zip(tables).for_each(|(game, table)| game.add(table, row, shares));
            if let Some(tables) = known.get(&memo.key) {
                add(tables);
                continue;
            }
            let tables: Vec<_> = games.iter().map(|game| game.tabulate(row)).collect();
            add(&tables);
            if known.len() * tables.iter().map(|table| table.len() + 8).sum::<usize>() > MOST_REMEMBERED {
                known.clear();
            }
            known.insert(memo.key.clone(), tables);
        }
    }
}
