//! What a pair costs the search.
//!
//! The search lists every combination of the grid values in a block of monotone features. A pair of two monotone inputs
//! joins their blocks, whose combinations multiply. A pair with anything else joins none.

use super::margin::Input;
use crate::encode::Encoder;
use crate::spec::merge_overlapping;

/// The search lists a block of up to this many combinations at once. Larger ones are slow, and rarely proven.
const MOST_COMBINATIONS: f64 = 4096.0;
/// Those of two default grids. Joining them doubles a pair's price.
const USUAL_COMBINATIONS: f64 = 1024.0;
/// A smaller effect is not worth the time that scoring any pair takes.
const LEAST_EFFECT: f64 = 0.015;

/// The search's blocks, as the pairs so far leave them.
pub(super) struct Blocks<'a> {
    encoder: &'a Encoder,
    blocks: Vec<Vec<usize>>,
}

impl<'a> Blocks<'a> {
    pub(crate) fn new(encoder: &'a Encoder) -> Self {
        let spec = encoder.spec();
        let monotone =
            |grove: &Vec<usize>| grove.iter().copied().filter(|&at| spec.features()[at].is_monotone()).collect();
        let groves = spec.groves().iter().map(monotone).filter(|grove: &Vec<usize>| !grove.is_empty());
        Self {
            encoder,
            blocks: merge_overlapping(spec.groups().iter().map(|group| group.features().to_vec()).chain(groves)),
        }
    }

    /// The least root mean square, on the link's scale, that a pair must add to be worth having. `None` when it would
    /// make too large a block.
    pub(crate) fn least_effect(&self, pair: [&Input; 2]) -> Option<f64> {
        let grid = |&feature: &usize| self.encoder.profiles()[feature].grid.len().max(1) as f64;
        let combinations = self.joined(pair).map_or(0.0, |block| block.iter().map(grid).product());
        (combinations <= MOST_COMBINATIONS).then(|| LEAST_EFFECT * (1.0 + combinations / USUAL_COMBINATIONS).sqrt())
    }

    pub(crate) fn join(&mut self, pair: [&Input; 2]) {
        let joined = self.joined(pair);
        self.blocks = merge_overlapping(std::mem::take(&mut self.blocks).into_iter().chain(joined));
    }

    /// The block that a pair would make of two.
    fn joined(&self, pair: [&Input; 2]) -> Option<Vec<usize>> {
        let block =
            |input: &Input| self.blocks.iter().find(|block| input.moves && block.contains(&input.features()[0]));
        let (first, second) = (block(pair[0])?, block(pair[1])?);
        (first != second).then(|| [&first[..], second].concat())
    }
}
