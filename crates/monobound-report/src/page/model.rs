//! The sections on the model itself: its rules, and what it learned.

use maud::{Markup, html};
use monobound::encode::Value;
use monobound::review::relevance;
use monobound::{Link, Model, Result};
use monobound_support::words::{Table, count, digits, fixed, list};
use rayon::prelude::*;

use super::{figure, table};
use crate::Report;
use crate::plots::Layout;

/// The interactions that get a heat map.
const DRAWN_PAIRS: usize = 3;
const HEAT_MAP: &str = "The other features are at the baseline. For a number, missing values and codes are left out: \
                        its curve has them.";

impl Report<'_> {
    /// Where the effect of a missing value or a code falls among those of its feature's ordered values.
    fn placement(&self, position: usize, value: Value) -> Result<Vec<String>> {
        let (feature, profile) = (&self.spec().features()[position], &self.encoder().profiles()[position]);
        let grid = profile.grid.iter().map(|&number| Value::from_height(feature.height(number)));
        let values: Vec<Value> = std::iter::once(value).chain(grid).collect();
        let (_, scores) = self.vary(self.shapley.baseline(), [position], values.iter().map(|&value| [value]))?;
        let name = |at: usize| self.encoder().decode(position, values[at]).to_digits(profile.digits(4));
        let (own, ordered) = (scores[0].mean, 1..values.len());
        let crossing = (2..values.len()).find(|&at| (scores[at - 1].mean < own) != (scores[at].mean < own));
        let place = match crossing {
            _ if ordered.is_empty() => "alone".into(),
            Some(at) => format!("between {} and {}", name(at - 1), name(at)),
            None if ordered.clone().all(|at| scores[at].mean < own) => "above every value".into(),
            None => "at or below every value".into(),
        };
        let rows = value.level().map_or(0, |level| profile.level_rows[level]);
        Ok(vec![format!("{} = {}", feature.name, name(0)), count(rows), fixed(own, self.ensemble.unit()), place])
    }

    pub(super) fn rules(&self) -> Result<Markup> {
        let checks = self.checks()?;
        let apart = self.encoder().uncovered().map(|(position, value)| self.placement(position, value));
        let apart =
            Table::new(["", "training rows", "prediction", "its effect falls"], apart.collect::<Result<Vec<_>>>()?);
        let free: Vec<_> = self.spec().predictors().iter().filter(|feature| !feature.is_monotone()).collect();
        Ok(html! {
            p {
                "The rules are what the model's author declared to be true. Every bound rests on them. "
                @if self.model.is_some() {
                    "The model, with each of its members, is certified to obey them for "
                    @if apart.rows.is_empty() { "every input" } @else { "every value but those listed below" }
                    ", and the certificate is checked whenever the model is opened. As a second check, each"
                } @else {
                    "This model has no certificate, so each"
                }
                " rule's move was tried on rows of this data."
            }
            @if !checks.is_empty() {
                table.rules #checks {
                    thead { tr { th { "Rule, and the reason given" } th { "Check" } } }
                    tbody {
                        @for check in checks {
                            tr {
                                td {
                                    (check.rule) " " a.curve href={ "#curve-" (check.feature) } { "See its curve" }
                                    @if let Some(why) = check.why { small { "Reason: " (why) } }
                                }
                                td {
                                    @match (check.trials, check.violations) {
                                        (0, _) => { "Not tried" small { "only one value" } }
                                        (trials, 0) => {
                                            span.holds { "Holds" } small { "in " (count(trials)) " trials" }
                                        }
                                        (trials, broken) => {
                                            span.broken { "Broken" }
                                            small { "in " (count(broken)) " of " (count(trials)) }
                                        }
                                    }
                                }
                            }
                        }
                    }
                }
            }
            @if !free.is_empty() {
                p {
                    "No rule applies to " (list(free.iter().map(|feature| &feature.name))) ". A witness never changes "
                    "these."
                }
            }
            @if !apart.rows.is_empty() {
                h3 { "Missing values and codes that no rule covers" }
                p {
                    "Each has an effect of its own, shown here with the other features at the baseline. So a change "
                    "from one of these to a number can move the prediction either way, and a witness never makes it. "
                    "If one lies beyond an end of its feature, as “never” does, declare it " code { "\"largest\"" } " or "
                    code { "\"smallest\"" } " in the spec."
                }
                (table(&apart))
            }
        })
    }

    /// The pairs of features that the model joins, and the error that its form leaves.
    fn interactions(&self, model: &Model) -> Result<Markup> {
        let (pairs, chosen) = (model.interactions(), self.chosen_pair()?);
        let names = pairs.iter().map(|pair| pair.map(|at| self.spec().features()[at].name.as_str()).join(" × "));
        let undrawn =
            pairs.iter().filter(|&&[first, second]| ![Some([first, second]), Some([second, first])].contains(&chosen));
        let left_out = undrawn.clone().count().saturating_sub(DRAWN_PAIRS);
        let maps = undrawn.take(DRAWN_PAIRS).map(|&pair| self.heat_map(pair)).collect::<Result<Vec<_>>>()?;
        let is_standardised = self.spec().family().link_kind() == Link::Identity;
        let unit = if is_standardised { model.training().target_variance.sqrt() } else { 1.0 };
        let form_error = unit * model.training().form_error;
        Ok(html! {
            h3 { "Interactions" }
            p {
                @if let Some(trees) = model.trees() {
                    (trees) " In trees, the effect of any feature may depend on the others. "
                    @if !pairs.is_empty() { "Our own fit has a surface for each of these pairs: " (list(names)) ". " }
                } @else if pairs.is_empty() {
                    "The model has none: in " (self.link_name()) ", the effects of its features and lists add up. "
                } @else {
                    "In each of these pairs, the effect of one feature depends on the other: " (list(names)) ". "
                }
                @if form_error > 0.0 {
                    "What its form still misses, the " em { "form error" } ", has a standard deviation of "
                    (digits(form_error, 2)) " in " (self.link_name()) ". "
                    @if self.policy().level.is_some() { "Every interval allows for it." }
                    @else { "The paper's rule makes no allowance for it." }
                } @else {
                    "Its bounds make no allowance for a " em { "form error" } ": a pattern that all its members miss."
                }
            }
            @if !maps.is_empty() { div.many { @for map in maps { (figure(&map, "")) } } }
            @if left_out > 0 {
                p {
                    "The heat maps show " (pairs.len() - left_out) " of these " (pairs.len()) " pairs. To see another, "
                    "give it as " code { "--pair" } "."
                }
            }
        })
    }

    pub(super) fn learned(&self, layouts: &[Layout<'_>]) -> Result<Markup> {
        let order = self.by_importance(false)?;
        let is_tariff = self.spec().family().link_kind() == Link::Log;
        let experience = |at: usize| is_tariff.then(|| self.experience(&layouts[at])).flatten();
        let curve = |&at: &usize| self.curve(&layouts[at], experience(at).as_deref());
        let curves: Vec<Markup> = order.par_iter().map(curve).collect::<Result<_>>()?;
        let declared = self.spec().declared_features();
        let matters = |at: usize| self.model?.training().matters(&declared.get(at)?.name);
        let importance = self.importance()?;
        let total: f64 = importance.features.iter().map(|part| part.mean).sum();
        let error = importance.features.iter().map(|part| part.mean_error / total).fold(0.0, f64::max);
        let error = if error > 0.0 {
            format!(" Standard errors are at most {} points.", digits(100.0 * error, 1))
        } else {
            String::new()
        };
        let (_, baseline) = self.vary(self.shapley.baseline(), [], [[]])?;
        let mut predictions: Vec<f64> = self.scored.iter().map(|row| row.score.mean).collect();
        let mut ranked = |rank: usize| *predictions.select_nth_unstable_by(rank, f64::total_cmp).1;
        let median = ranked((self.scored.len() - 1) / 2).midpoint(ranked(self.scored.len() / 2));
        let [baseline, median] = [baseline[0].mean, median].map(|mean| fixed(mean, self.ensemble.unit()));
        let heat_map = self.chosen_pair()?.map(|pair| self.heat_map(pair)).transpose()?;
        Ok(html! {
            p {
                "Features are measured against a " em { "baseline" } " row, listed under “Model and policy”. Unless "
                "it was set, it has each feature's training median, or its commonest category. Its prediction is "
                (baseline) ", and the median prediction for this data is " (median) "."
            }
            div.pair {
                (figure(
                    &self.importance_bars(false)?,
                    &format!("Each feature's share of the whole. {}{error}", importance.basis()),
                ))
                @if let Some(heat_map) = heat_map { (figure(&heat_map, HEAT_MAP)) }
            }
            @if matters(0).is_some() {
                h3 { "Which features matter" }
                p #matter {
                    (relevance(declared.iter().enumerate().map(|(at, it)| (it.name.as_str(), matters(at) == Some(true)))))
                    " A curve's band cannot tell: under a rule, even that of noise never falls. So each curve is tested "
                    "without its rule, at the 5% level. Features that stand in for each other can all fail the test."
                }
            }
            @if let Some(model) = self.model { (self.interactions(model)?) }
            h3 { "Each feature's curve" }
            p {
                "The prediction as one feature moves over its training range, with the others at the baseline. The "
                "band is the "
                @if self.policy().level.is_some() {
                    strong { (self.band_name()) " for the expected outcome" } ", as a confident row gets it. "
                } @else {
                    strong { "spread of the ensemble's members" } ", two standard deviations each way. "
                }
                "It shows how firmly the training data fixes the curve; it is not a range for outcomes. Where it is "
                "orange the model is unsure, and only witnesses give bounds. The panel underneath shows where this "
                "data's rows lie, on a square-root scale. Each plot has its own vertical scale."
                @if experience(0).is_some() {
                    " Dots give the observed rate of the rows there, and their average prediction, where they have a "
                    "hundredth of the exposure. Unlike the curve, both carry the effects of the other features."
                }
            }
            div.many {
                @for (&at, curve) in order.iter().zip(curves) {
                    figure id={ "curve-" (at) } {
                        (curve)
                        @if matters(at) == Some(false) { figcaption { "The training data do not show this effect." } }
                    }
                }
            }
        })
    }
}
