//! Where the model is unsure, and what another ε would do.

use maud::{Markup, html};
use monobound::Result;
use monobound_support::words::{percent, short};
use rayon::prelude::*;

use super::{figure, folded, table};
use crate::Report;
use crate::plots::Layout;

impl Report<'_> {
    pub(super) fn doubt(&self, layouts: &[Layout<'_>]) -> Result<Markup> {
        let scatter = self.scatter();
        let plots: Vec<Markup> =
            self.by_importance(true)?.par_iter().map(|&at| self.variance(&layouts[at], &scatter)).collect();
        let variances = html! {
            p {
                "The vertical scale is logarithmic, and the line is the median of all rows. The dots are separate "
                "samples of the confident and the unsure rows, so the unsure may look commoner than they are. "
                "A variance under a hundred-thousandth of ε is drawn at that height."
            }
            div.many { @for plot in plots { (figure(&plot, "")) } }
        };
        Ok(html! {
            div.pair {
                div {
                    p {
                        "The model has an ensemble of members, whose disagreement measures its doubt. A row is "
                        em { "unsure" } " when the members' " (self.variance_name()) " reaches ε, here "
                        (short(self.policy().epsilon)) ", or when training does not cover its values. Any other row is "
                        em { "confident" } "."
                    }
                    p {
                        "Doubt that comes from a feature with a rule can often be bounded away. Doubt that comes from "
                        "any other feature cannot: it takes more data, or a new rule."
                    }
                }
                (figure(
                    &self.importance_bars(true)?,
                    "Each feature's share of the Shapley importance for the variance.",
                ))
            }
            (folded("Variance against each feature", &variances))
            (folded("At other values of ε", &self.other_epsilons()?))
        })
    }

    fn other_epsilons(&self) -> Result<Markup> {
        let (figures, referrals) = (&self.evaluation()?.overall, self.referrals()?);
        let mut epsilons = figures.epsilon_table();
        epsilons.header.extend(referrals.first().map(|_| "referred".into()));
        for (row, rate) in epsilons.rows.iter_mut().zip(referrals) {
            row.push(format!("{}{}", if rate.error > 0.0 { "≈ " } else { "" }, percent(rate.share)));
        }
        let caption = match referrals.iter().any(|rate| rate.error > 0.0) {
            true => {
                "A smaller ε asks more of a confident row. Shares marked ≈ come from searching a sample of the \
                 unsure rows; whiskers are two standard errors."
            }
            false if referrals.is_empty() => {
                "A smaller ε asks more of a confident row. Give a threshold to see referrals here too."
            }
            false => "A smaller ε asks more of a confident row.",
        };
        Ok(html! { div.pair { (figure(&self.referrals_by_epsilon()?, caption)) (table(&epsilons)) } })
    }
}
