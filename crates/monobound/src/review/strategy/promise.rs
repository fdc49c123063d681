//! The loosest threshold at which outcomes bear out a promise, by Learn-then-Test (Angelopoulos and others, 2021).
//!
//! Thresholds are tried from the strictest on, each with an exact binomial test, under the fallback procedure (Wiens,
//! 2003). The chance of error is shared out among a few *starts* before any outcome is seen. A threshold that passes
//! hands its share on to the next, and one that fails loses it. So the chance that any threshold passes wrongly is at
//! most the whole, whatever the model.

use monobound_support::words::{count, digits};

use super::cutoffs::{ApprovalSide, Cutoff};
use crate::ensemble::{Policy, Promise, percentage};
use crate::predict::Predictions;
use crate::review::evidence::Evidence;
use crate::review::inference::binomial_cdf;
use crate::spec::Adverse;

/// A promise that is yet to be tested.
#[derive(Clone, Copy)]
pub(super) struct Claim {
    pub rate: f64,
    pub confidence: f64,
}

impl Claim {
    /// The predictions' policy with the loosest threshold that passes, and the promise; or why there is none. `shift`
    /// is what these same outcomes have added to the predictions, which must not guide the test.
    pub(super) fn test(
        self,
        approval: ApprovalSide,
        predictions: &Predictions<'_>,
        evidence: &Evidence,
        shift: f64,
    ) -> Result<Policy, String> {
        let (mut policy, counts) = (predictions.policy().clone(), evidence.independent_cases());
        let bad = |rate: f64| if approval.adverse == Adverse::High { rate } else { 1.0 - rate };
        let cutoffs = approval.cutoffs(predictions, policy.tolerance, |row| {
            let mean = predictions.ensemble.family().shifted(predictions.mean(row), -shift);
            [1.0, bad(mean), bad(evidence.target.values[row])].map(|each| counts[row] * each)
        });
        let cases = counts.iter().sum::<f64>();
        let passed = self.loosest(&cutoffs).ok_or_else(|| self.failure(&cutoffs, cases))?;
        policy.thresholds = Some(approval.thresholds(passed.threshold));
        policy.promised = None;
        let promise = Promise {
            rate: self.rate,
            confidence: self.confidence,
            adverse: approval.adverse,
            cases: cases as u64,
            approved: passed.cases as u64,
            bad: passed.bad as u64,
            one_per_group: evidence.has_groups(),
            tested: policy.fingerprint(),
            search: predictions.options.search_in_words(),
        };
        policy.promised = Some(promise);
        Ok(policy)
    }

    /// The fewest cases that could pass, were none of them bad.
    fn fewest_cases(self) -> f64 {
        (libm::log1p(-self.confidence) / libm::log1p(-self.rate)).ceil()
    }

    /// Each cut-off's share of the chance of error. Half goes to the one that is likeliest to pass if the predictions
    /// are right. In case they are not, the rest is split among those that approve a half, a quarter, and so on.
    fn shares(self, cutoffs: &[Cutoff]) -> Vec<f64> {
        let first_with = |cases: f64| cutoffs.partition_point(|cutoff| cutoff.cases < cases);
        let all = cutoffs.last().map_or(0.0, |last| last.cases);
        let halves = std::iter::successors(Some(all / 2.0), |cases| Some(cases / 2.0));
        let halves = Vec::from_iter(halves.take_while(|&cases| cases >= self.fewest_cases()).map(first_with));
        let margin = |&at: &usize| (self.rate * cutoffs[at].cases - cutoffs[at].expected) / cutoffs[at].cases.sqrt();
        let likeliest = (first_with(self.fewest_cases())..cutoffs.len()).max_by(|a, b| margin(a).total_cmp(&margin(b)));
        let mut shares = vec![0.0; cutoffs.len()];
        halves.iter().for_each(|&at| shares[at] += 0.5 / halves.len() as f64);
        likeliest.into_iter().for_each(|at| shares[at] += if halves.is_empty() { 1.0 } else { 0.5 });
        shares
    }

    fn loosest(self, cutoffs: &[Cutoff]) -> Option<&Cutoff> {
        let (mut level, mut passed) = (0.0, None);
        for (cutoff, share) in cutoffs.iter().zip(self.shares(cutoffs)) {
            level += share * (1.0 - self.confidence);
            if level > 0.0 && binomial_cdf(cutoff.bad, cutoff.cases, self.rate) <= level {
                passed = Some(cutoff);
            } else {
                level = 0.0;
            }
        }
        passed
    }

    fn failure(self, cutoffs: &[Cutoff], cases: f64) -> String {
        let whole = |cases: f64| count(cases as usize);
        let shares = self.shares(cutoffs);
        let starts = cutoffs.iter().zip(shares).filter(|&(_, share)| share > 0.0).map(|(cutoff, _)| cutoff);
        let why = match starts.max_by(|a, b| (b.bad / b.cases).total_cmp(&(a.bad / a.cases))) {
            None => format!("It takes at least {} approved cases, even if none is bad.", whole(self.fewest_cases())),
            Some(best) => format!(
                "At the best threshold tried, {} of {} approved cases were bad ({}%). Give more outcomes, or promise less.",
                whole(best.bad),
                whole(best.cases),
                digits(100.0 * best.bad / best.cases, 3),
            ),
        };
        let [rate, confidence] = [self.rate, self.confidence].map(percentage);
        format!(
            "No threshold can keep a promise of {rate} with {confidence} confidence on {} cases. {why}",
            whole(cases)
        )
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// The share of draws whose threshold breaks a promise of 5%, and the mean share approved. `risk` and `predicted`
    /// are functions of a row's rank, from 0 to 1.
    fn trial(risk: fn(f64) -> f64, predicted: fn(f64) -> f64) -> (f64, f64) {
        const ROWS: usize = 2000;
        const DRAWS: usize = 600;
        let (claim, mut random) = (Claim { rate: 0.05, confidence: 0.9 }, ChaCha8Rng::seed_from_u64(0));
        let rank = |row: usize| row as f64 / ROWS as f64;
        let (mut broken, mut approved) = (0.0, 0.0);
        for _ in 0..DRAWS {
            let add = |sums: &mut Cutoff, row: usize| {
                sums.cases += 1.0;
                sums.expected += predicted(rank(row));
                sums.bad += f64::from(random.random_bool(risk(rank(row))));
                Some(*sums)
            };
            let cutoffs = Vec::from_iter((0..ROWS).scan(Cutoff::default(), add).skip(9).step_by(10));
            if let Some(passed) = claim.loosest(&cutoffs) {
                let true_bad: f64 = (0..passed.cases as usize).map(|row| risk(rank(row))).sum();
                broken += f64::from(true_bad > claim.rate * passed.cases);
                approved += passed.cases / ROWS as f64;
            }
        }
        (broken / DRAWS as f64, approved / DRAWS as f64)
    }

    #[test]
    fn a_promise_is_seldom_broken_whatever_the_model() {
        // The best threshold approves 63%.
        let risk = |rank: f64| 0.01 + 0.3 * rank * rank;
        let models: [fn(f64) -> f64; 3] = [risk, |rank| 0.01 * rank, |rank| 0.2 + 0.5 * rank];
        for predicted in models {
            let (broken, approved) = trial(risk, predicted);
            assert!(broken <= 0.1 && approved > 0.4, "{broken} {approved}");
        }
        // Every threshold breaks it, and only just.
        assert!(trial(|_| 0.0501, |rank| 0.1 * rank).0 <= 0.1);
    }
}
