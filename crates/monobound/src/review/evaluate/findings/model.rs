//! The findings on the rules, and on whether the rows suit an evaluation.

use monobound_support::words::{count, list};

use super::{Finding, Grounds, Status, Topic, some_of};
use crate::review::RuleCheck;

impl Grounds<'_> {
    pub(super) fn rules(&self, checks: &[RuleCheck<'_>]) -> Finding {
        let (ensemble, encoder) = (self.predictions.ensemble, self.predictions.ensemble.encoder());
        let trials = count(checks.iter().map(|check| check.trials).sum());
        let name =
            |(at, value): (usize, _)| format!("{} = {}", encoder.spec().features()[at].name, encoder.decode(at, value));
        let apart = some_of(encoder.uncovered().map(name), 3);
        let but = apart.first().map_or(String::new(), |_| format!(" No rule covers {}.", list(&apart)));
        let (status, headline, grounds) = match checks.iter().filter(|check| check.violations > 0).count() {
            _ if checks.is_empty() => {
                (Status::Note, "No rules are declared.", "So no unsure row can have a bound.".into())
            }
            0 if ensemble.certified().is_some() => {
                let inputs = if apart.is_empty() { " for every input" } else { "" };
                let grounds = format!("They are certified{inputs}, and none of {trials} trials broke one.{but}");
                (Status::Pass, "The rules hold.", grounds)
            }
            0 => {
                let grounds = format!("There were {trials}; that is a test, not a proof.{but}");
                (Status::Pass, "The rules held in every trial.", grounds)
            }
            broken => {
                let grounds = format!("{broken} of {} failed in trials, so no bound can be trusted.", checks.len());
                (Status::Warning, "Rules are broken.", grounds)
            }
        };
        Finding::new(Topic::Rules, status, headline, grounds)
    }

    pub(super) fn on_data(&self) -> Vec<Finding> {
        // An outside model's members need not have been fitted to the rows that it was given.
        let is_training = self.evidence.is_training && self.predictions.ensemble.certified().is_some();
        let training = is_training.then(|| {
            let grounds = "Judge accuracy on rows that the model has not seen.";
            Finding::new(Topic::Data, Status::Warning, "This looks like the training data.", grounds)
        });
        let reweighted = self.evidence.target.is_reweighted.then(|| {
            let grounds = "Their outcomes are weighted back to the base rate. Shares of rows are the sample's own.";
            Finding::new(
                Topic::Data,
                Status::Note,
                "The rows are taken as sampled by outcome, as in training.",
                grounds,
            )
        });
        let (target, sampled_rate) = (&self.evidence.target, self.predictions.ensemble.target_mean());
        let may_be_sampled = self.evidence.has_outcomes && !target.is_reweighted && target.looks_sampled(sampled_rate);
        let hint = may_be_sampled.then(|| {
            let grounds = "They are judged as they are. If they were sampled by outcome in the same way, say so with \
                           --sampled, or sampled=True in Python.";
            Finding::new(
                Topic::Data,
                Status::Note,
                "The rate is nearer to the training rows' than to the base rate.",
                grounds,
            )
        });
        training.into_iter().chain(reweighted).chain(hint).collect()
    }
}
