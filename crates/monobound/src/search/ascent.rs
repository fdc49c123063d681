//! A first witness, by coordinate ascent on the mean less a rising penalty for doubt:
//! sign × mean − penalty × max(0, √uncertainty − √ε).
//!
//! It asks only for the scores of one coordinate's choices at a time, so it needs no additive model.

use super::Score;
use super::state::SearchState;

/// The penalty grows by this after each round of the coordinates.
const GROWTH: f64 = 1.5;
const LAST_PENALTY: f64 = 100.0;

/// Which coordinate to sweep next, and which of its choices to take.
pub(super) struct Ascent {
    coordinates: usize,
    sign: f64,
    sd_limit: f64,
    /// The gain that one unit of standard deviation is worth at first.
    gain_per_sd: f64,
    penalty: f64,
    swept: usize,
    /// Sweeps since the point last moved or was in doubt.
    calm: usize,
}

impl Ascent {
    pub(crate) fn new(coordinates: usize, state: &SearchState<'_>) -> Self {
        let (sign, sd_limit) = (state.side.sign(), state.settings.epsilon.sqrt());
        Self {
            coordinates,
            sign,
            sd_limit,
            gain_per_sd: state.settings.unit / sd_limit,
            penalty: 1.0,
            swept: 0,
            calm: 0,
        }
    }

    /// `None` once the point is confident and cannot be improved, or the penalty has risen in vain.
    pub(crate) fn coordinate(&self) -> Option<usize> {
        (self.calm < self.coordinates && self.penalty < LAST_PENALTY).then(|| self.swept % self.coordinates)
    }

    /// The best of the coordinate's choices, given their scores with the other coordinates held.
    pub(crate) fn choose(&mut self, current: usize, scores: &[Score]) -> usize {
        let excess = |score: &Score| (score.uncertainty.sqrt() - self.sd_limit).max(0.0);
        let worth = |score: &Score| self.sign * score.mean - self.penalty * self.gain_per_sd * excess(score);
        let keep_better =
            |best: (usize, f64), (choice, worth): (usize, f64)| if worth > best.1 { (choice, worth) } else { best };
        let (choice, _) = scores.iter().map(worth).enumerate().fold((current, worth(&scores[current])), keep_better);
        self.calm = if choice == current && excess(&scores[choice]) == 0.0 { self.calm + 1 } else { 0 };
        self.swept += 1;
        if self.swept.is_multiple_of(self.coordinates) {
            self.penalty *= GROWTH;
        }
        choice
    }
}
