//! Looking for two rows that a model puts in the wrong order. Finding none is evidence, not proof.

use monobound_support::sample;
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::{Members, Outside};
use crate::encode::{Rows, Value};
use crate::ensemble::{Ensemble, Violation};
use crate::order::{Pairs, Rule, Side, reaches};
use crate::progress::Meter;
use crate::{Error, Progress, Result};

/// Pairs of rows tried for each rule.
const TRIALS: usize = 4000;
/// Rows whose values join the grid as the steps to try, since a model can dip between grid values.
const STEP_ROWS: usize = 1000;
/// In half of the trials, each feature takes a grid value with this chance, as a witness changes only some fields.
const GRID_SHARE: f64 = 0.3;
/// Rows scored twice, among different neighbours.
const REPEATED_ROWS: usize = 256;

impl<F: Members> Outside<'_, F> {
    /// Tries every declared move on every member, from these rows and from mixtures of them with grid values, where
    /// witnesses lie. Only points that the reference data supports are scored.
    ///
    /// # Errors
    /// The worst [`Violation`] of the first rule that is broken, as [`Error::Ensemble`]; and [`Error::Option`] when a
    /// row's prediction changes from one call to the next.
    pub fn probe(&self, rows: &Rows, progress: &dyn Progress) -> Result<()> {
        self.check_repeatable(rows)?;
        let rules: Vec<Rule<'_>> = Rule::all(self.encoder.spec()).collect();
        let (meter, mut random) = (Meter::new(progress, rules.len()), ChaCha8Rng::seed_from_u64(0));
        for rule in rules {
            let points = self.trials(rule, rows, &mut random);
            let predictions = if points.is_empty() { Vec::new() } else { self.ask(&points)?.predictions };
            let wrong =
                predictions.chunks(2).enumerate().filter(|(_, pair)| <dyn Ensemble>::exceeds(self, pair[0], pair[1]));
            if let Some((trial, pair)) = wrong.max_by(|(_, a), (_, b)| (a[0] - a[1]).total_cmp(&(b[0] - b[1]))) {
                let (member, first) = (2 * trial / points.len(), 2 * trial % points.len());
                let heading = format!("member {member} breaks a declared rule. {rule}");
                return Err(Violation::error(
                    &self.encoder,
                    heading,
                    [points.row(first), points.row(first + 1)],
                    [pair[0], pair[1]],
                    Some(member),
                ));
            }
            meter.advance(1)?;
        }
        Ok(())
    }

    fn check_repeatable(&self, rows: &Rows) -> Result<()> {
        let chosen = sample(rows.len(), REPEATED_ROWS, 0);
        let half: Vec<usize> = (0..chosen.len()).rev().step_by(2).collect();
        let first = self.ask(&self.rows(chosen.iter().map(|&row| rows.row(row))))?.predictions;
        let again = self.ask(&self.rows(half.iter().map(|&at| rows.row(chosen[at]))))?.predictions;
        let expected = first.chunks(chosen.len()).flat_map(|member| half.iter().map(|&at| member[at]));
        match expected
            .zip(again)
            .find(|&(a, b)| <dyn Ensemble>::exceeds(self, a, b) || <dyn Ensemble>::exceeds(self, b, a))
        {
            None => Ok(()),
            Some((a, b)) => Err(Error::Option(format!(
                "a member predicted {a} for a row, and then {b} for the same row among others; a witness needs a \
                 prediction that depends on its row alone, so turn off dropout and any scaling by the batch"
            ))),
        }
    }

    /// Pairs of points, of which the rule puts the first no higher.
    fn trials(&self, rule: Rule<'_>, rows: &Rows, random: &mut ChaCha8Rng) -> Rows {
        let (encoder, features) = (&*self.encoder, self.encoder.spec().features());
        let (steps, mut points) = (self.steps(rule.feature, rows), self.rows([]));
        for trial in 0..if steps.len() < 2 { 0 } else { TRIALS } {
            let mut under = rows.row(random.random_range(0..rows.len())).to_vec();
            for (at, value) in under.iter_mut().enumerate().filter(|_| trial % 4 >= 2) {
                if let Some(&number) =
                    encoder.profiles()[at].grid.choose(random).filter(|_| random.random_bool(GRID_SHARE))
                {
                    *value = Value::from_height(features[at].height(number));
                }
            }
            // Every single step in turn finds a local dip, and longer moves find a slow decline.
            let (low, length) = if trial % 2 == 0 {
                (trial / 2 % (steps.len() - 1), 1)
            } else {
                let length = ((steps.len() as f64).powf(random.random()) as usize).min(steps.len() - 1);
                (random.random_range(0..steps.len() - length), length)
            };
            encoder.spec().follow(&mut under);
            let mut over = under.clone();
            let is_supported = |point: &[Value]| encoder.unsupported(point).is_none();
            if rule.stage([steps[low], steps[low + length]], &mut under, &mut over)
                && is_supported(&under)
                && is_supported(&over)
                && reaches(encoder.spec(), &over, &under, Side::Lower, Pairs::Declared)
            {
                points.push(&under);
                points.push(&over);
            }
        }
        points
    }

    /// The heights that a feature is moved between, ascending.
    fn steps(&self, at: usize, rows: &Rows) -> Vec<f64> {
        let feature = &self.encoder.spec().features()[at];
        let grid = self.encoder.profiles()[at].grid.iter().map(|&number| feature.height(number));
        let seen = (0..rows.len()).step_by(rows.len().div_ceil(STEP_ROWS)).map(|row| rows.row(row)[at].height());
        let mut steps: Vec<f64> = grid.chain(seen).filter(|&height| feature.can_move(height)).collect();
        steps.sort_by(f64::total_cmp);
        steps.dedup();
        steps
    }
}
