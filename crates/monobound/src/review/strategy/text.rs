//! A strategy as sentences and tables.

use std::fmt;

use monobound_support::words::{self, Table, count, fixed, percent, short};

use super::{Alternative, Budget, Share, Strategy};

const NONE: &str = "–";

impl Strategy {
    fn referred(&self) -> f64 {
        self.bands.last().map_or(0.0, |band| band.share)
    }

    /// Whether the budget was met, and if not, why.
    fn verdict(&self, budget: f64) -> String {
        let (asked, referred) = (percent(budget), percent(self.referred()));
        if !self.within_budget {
            format!(
                "A share of {asked} cannot be reached: {} of these rows are unusual and have no witness, so any \
                 tolerance refers them. Allow at least that share, or fit the model to data that covers them.",
                percent(self.least_referred)
            )
        } else if self.policy.tolerance == 0.0 && self.referred() < budget - 0.5 / self.rows as f64 {
            format!("The budget of {asked} is not used up: even with no tolerance, only {referred} are referred.")
        } else {
            format!("For a budget of {asked}, this policy refers {referred} of these rows.")
        }
    }

    /// The names and the cells of a band's expected rate and, if there are outcomes, its observed one.
    fn rates(&self, band: &Share) -> impl Iterator<Item = (&'static str, String)> {
        let has_outcomes = self.bands.iter().any(|band| band.observed.is_some());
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
            let rates = self.rates(&bands[0]).map(|(_, cell)| cell);
            [threshold.to_string()].into_iter().chain(shares).chain(rates).collect::<Vec<_>>()
        };
        let rates = self.rates(&self.bands[0]).map(|(name, _)| format!("{name} below"));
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
        write!(formatter, "Policy {}: {}.", self.policy.fingerprint(), self.policy)?;
        let mut sentences = self.refer.map(|budget| self.verdict(budget)).into_iter().chain(self.promise.clone());
        sentences.try_for_each(|sentence| write!(formatter, "\n{sentence}"))?;
        write!(formatter, "\n\nOn these {}:{}", words::rows(self.rows), self.band_table())?;
        write!(formatter, "\n\nAt other thresholds, with the same tolerance:{}", self.threshold_table())?;
        if !self.budgets.is_empty() {
            write!(formatter, "\n\nFor other budgets, at the same level:{}", self.budget_table())?;
        }
        Ok(())
    }
}
