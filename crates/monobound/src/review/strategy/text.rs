//! A strategy as sentences and tables.

use std::fmt;

use monobound_support::words::{self, Table, count, fixed, percent, short};

use super::{Alternative, Budget, Share, Strategy};
use crate::predict::Decision;

const NONE: &str = "–";

pub(super) fn missed_budget(budget: f64, least_referred: f64) -> String {
    format!(
        "A share of {} cannot be reached: {} of these rows are unusual and have no witness, so any tolerance refers \
         them. Allow at least that share, or fit the model to data that covers them.",
        percent(budget),
        percent(least_referred)
    )
}

pub(super) fn emptied_promise([tolerance, usual]: [f64; 2], usually_referred: f64) -> String {
    format!(
        "The budget has emptied that promise: it takes a tolerance of {}, where {} is usual and would refer {}. Allow \
         more referrals, or fit the model to more rows.",
        short(tolerance),
        short(usual),
        percent(usually_referred)
    )
}

impl Strategy {
    fn share(&self, decision: Decision) -> f64 {
        self.bands.iter().find(|band| band.decision == decision).map_or(0.0, |band| band.share)
    }

    /// How each aim was met, or why one was not.
    fn verdicts(&self) -> Vec<String> {
        if let Some(failure) = &self.failure {
            return vec![failure.clone()];
        }
        let (approved, referred) = (percent(self.share(self.favourable)), self.share(Decision::Refer));
        let approve =
            |share| format!("For a target of {}, this policy approves {approved} of these rows.", percent(share));
        let refer = |budget: f64| {
            let is_unspent = self.policy.tolerance == 0.0 && referred < budget - 0.5 / self.rows as f64;
            let [budget, referred] = [budget, referred].map(percent);
            if is_unspent {
                format!("The budget of {budget} is not used up: even with no tolerance, only {referred} are referred.")
            } else {
                format!("For a budget of {budget}, this policy refers {referred} of these rows.")
            }
        };
        let promised = self.policy.promised.as_ref().map(|promise| format!("Promise: {promise}"));
        [promised, self.approve.map(approve), self.refer.map(refer)].into_iter().flatten().collect()
    }

    /// The names and the cells of a band's expected rate and, if there are outcomes, its observed one.
    fn rates(&self, band: &Share) -> impl Iterator<Item = (&'static str, String)> {
        let has_outcomes = self.thresholds.iter().flat_map(|at| &at.bands).any(|band| band.observed.is_some());
        let rates = [("expected", band.expected), ("observed", band.observed)].into_iter();
        let cell = |(name, rate): (_, Option<f64>)| (name, rate.map_or(NONE.into(), |rate| fixed(rate, self.unit)));
        rates.take(1 + usize::from(has_outcomes)).map(cell)
    }

    fn band_table(&self) -> Table {
        let cells = |band: &Share| {
            let own = [band.decision.to_string(), count(band.rows), percent(band.share)];
            own.into_iter().chain(self.rates(band).map(|(_, cell)| cell)).collect::<Vec<_>>()
        };
        let header = ["decision", "rows", "share"].into_iter().chain(self.rates(&self.bands[0]).map(|(name, _)| name));
        Table::new(header, self.bands.iter().map(cells))
    }

    fn threshold_table(&self) -> Table {
        let cells = |Alternative { threshold, bands }: &Alternative| {
            let shares = bands.iter().map(|band| percent(band.share));
            let rates = self.rates(&bands[usize::from(self.favourable == Decision::Above)]).map(|(_, cell)| cell);
            [threshold.to_string()].into_iter().chain(shares).chain(rates).collect::<Vec<_>>()
        };
        let rates = self.rates(&self.thresholds[0].bands[0]).map(|(name, _)| format!("{name} {}", self.favourable));
        let header = ["threshold", "below", "above", "referred"].map(String::from).into_iter().chain(rates);
        Table::new(header, self.thresholds.iter().map(cells))
    }

    fn budget_table(&self) -> Table {
        let cells = |budget: &Budget| {
            let tolerance = budget.tolerance.map_or("cannot be reached".into(), short);
            [percent(budget.refer), tolerance, budget.referred.map_or(NONE.into(), percent)]
        };
        Table::new(["budget", "tolerance", "referred"], self.budgets.iter().map(cells))
    }
}

impl fmt::Display for Strategy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.recalibration.iter().try_for_each(|recalibration| writeln!(formatter, "{recalibration}"))?;
        write!(formatter, "Policy {}: {}.", self.policy.fingerprint(), self.policy)?;
        let mut sentences = self.verdicts().into_iter().chain(self.promise.clone()).chain(self.caution.clone());
        sentences.try_for_each(|sentence| write!(formatter, "\n{sentence}"))?;
        if !self.bands.is_empty() {
            write!(formatter, "\n\nOn these {}:{}", words::rows(self.rows), self.band_table())?;
        }
        write!(formatter, "\n\nAt other thresholds, with the same tolerance:{}", self.threshold_table())?;
        if !self.budgets.is_empty() {
            write!(formatter, "\n\nFor other budgets, at the same level:{}", self.budget_table())?;
        }
        Ok(())
    }
}
