//! An evaluation as tables of text, for the terminal and the report alike.

use monobound_support::words::{Table, count, digits, fixed, percent, short};

use super::{
    AtThreshold, Band, Comparison, Coverage, DecisionBand, Difference, Evaluation, Figures, Gap, Lift, Metrics, Totals,
};
use crate::predict::Decision;
use crate::review::stability::p_text;

const NONE: &str = "–";
/// The columns of a [`Band`].
const OUTCOMES: [&str; 5] = ["predicted", "observed", "95% interval", "p", "gap"];

impl Gap {
    /// As a table's cell.
    #[doc(hidden)]
    pub fn mark(self) -> &'static str {
        match self {
            Self::None => "",
            Self::TooFewRows => "too few rows",
            Self::Chance => "may be chance",
            Self::Small => "small",
            Self::Clear => "CLEAR",
        }
    }
}

impl DecisionBand {
    pub(super) fn name(&self) -> String {
        decided(self.decision)
    }
}

fn decided(decision: Decision) -> String {
    if decision == Decision::Refer { "referred".into() } else { format!("decided {decision}") }
}

fn figure(value: f64) -> String {
    if (0.01..10.0).contains(&value.abs()) { format!("{value:.4}") } else { digits(value, 4) }
}

/// A table without the columns that have nothing to show.
fn table<'a>(header: impl IntoIterator<Item = &'a str>, rows: impl IntoIterator<Item = Vec<String>>) -> Table {
    let mut table = Table::new(header, rows);
    for column in (1..table.header.len()).rev() {
        if table.rows.iter().all(|row| ["", NONE].contains(&row[column].as_str())) {
            table.header.remove(column);
            table.rows.iter_mut().for_each(|row| drop(row.remove(column)));
        }
    }
    table
}

#[doc(hidden)]
impl Figures {
    fn amount(&self, number: Option<f64>) -> String {
        number.map_or(NONE.into(), |number| fixed(number, self.unit))
    }

    fn range(&self, ends: [f64; 2]) -> String {
        ends.map(|end| fixed(end, self.unit)).join(" to ")
    }

    /// The leading cells, and then those of [`OUTCOMES`].
    fn row(&self, leading: impl Into<Vec<String>>, band: Option<&Band>) -> Vec<String> {
        let cells = band.map(|band| {
            let [predicted, observed] = [band.predicted, band.observed].map(|number| fixed(number, self.unit));
            [predicted, observed, self.range(band.interval), p_text(band.p_value), band.gap.mark().into()]
        });
        [leading.into(), cells.unwrap_or_default().into()].concat()
    }

    /// Predictions beside outcomes, band by band.
    pub fn calibration_table(&self) -> Table {
        let cells = |band: &Band| self.row([self.range([band.from, band.to]), count(band.rows)], Some(band));
        table(["predictions", "rows"].into_iter().chain(OUTCOMES), self.calibration.iter().map(cells))
    }

    /// Each decision's share, and its predictions beside its outcomes.
    pub fn decision_table(&self) -> Table {
        let cells = |band: &DecisionBand| {
            let leading = [band.name(), count(band.rows), percent(band.share), count(band.unsure)];
            let mut cells = self.row(leading, band.outcomes.as_ref());
            cells[4] = self.amount(band.expected);
            cells
        };
        table(["", "rows", "share", "unsure"].into_iter().chain(OUTCOMES), self.bands.iter().map(cells))
    }

    /// Bounds beside outcomes.
    pub fn interval_table(&self) -> Table {
        let cells = |Coverage { name, lower, upper }: &Coverage| {
            let worst = lower.iter().chain(upper).max_by_key(|band| band.gap)?;
            let [lower, upper] = [lower, upper].map(|band| self.amount(band.as_ref().map(|band| band.predicted)));
            let (observed, interval) = (fixed(worst.observed, self.unit), self.range(worst.interval));
            Some(vec![name.clone(), count(worst.rows), lower, upper, observed, interval, worst.gap.mark().into()])
        };
        let header = ["", "rows", "mean lower", "mean upper", "observed", "95% interval", "gap"];
        table(header, self.intervals.iter().filter_map(cells))
    }

    /// The unsure share at each ε.
    pub fn epsilon_table(&self) -> Table {
        let rows = self.epsilons.iter().map(|at| [short(at.epsilon), count(at.unsure), percent(at.unsure_share)]);
        Table::new(["epsilon", "unsure", "of all rows"], rows)
    }

    /// What bounds decide at each threshold, and what is referred.
    pub fn threshold_table(&self) -> Table {
        let cells = |at: &AtThreshold| {
            let [above, below, referred] = [at.above, at.below, at.referred].map(count);
            let too_close = if at.too_close == 0 { NONE.into() } else { count(at.too_close) };
            vec![at.threshold.to_string(), above, below, referred, percent(at.referred_share), too_close]
        };
        let header = ["threshold", "above by a bound", "below by a bound", "referred", "of all rows", "as too close"];
        table(header, self.thresholds.iter().map(cells))
    }
}

#[doc(hidden)]
impl Evaluation {
    /// The average prediction and outcome: in all, and for each group.
    pub fn rate_table(&self) -> Table {
        self.by_group(["rows", "unsure"].into_iter().chain(OUTCOMES), |figures| {
            let unsure = percent(figures.unsure as f64 / figures.rows as f64);
            figures.row([count(figures.rows), unsure], figures.outcomes.as_ref())
        })
    }

    /// The metrics, in all and for each group.
    pub fn metric_table(&self) -> Table {
        let names = Vec::from_iter(self.overall.metrics.iter().flat_map(Metrics::named).map(|(name, _)| name));
        let mut table = self.by_group(names.iter().copied(), |figures| {
            let values = figures.metrics.iter().flat_map(Metrics::named).map(|(_, value)| value);
            values
                .chain(std::iter::repeat(None))
                .take(names.len())
                .map(|value| value.map_or(NONE.into(), figure))
                .collect()
        });
        table.rows.retain(|_| !names.is_empty());
        table
    }

    /// For one decision, each group's share with its interval; and for approvals, its ratio to the reference group's.
    pub fn share_table(&self, band: usize) -> Table {
        let (name, decision) = (self.overall.bands[band].name(), self.overall.bands[band].decision);
        let reference = self.approvals.as_ref().filter(|of| of.decision == decision).map(|of| &of.reference);
        let ratio = reference.map_or(String::new(), |reference| format!("ratio to {reference}"));
        let cells = |name: &str, figures: &Figures, small: bool| {
            let DecisionBand { share, share_interval, ratio, ratio_interval, .. } = figures.bands[band];
            let decimals = |ratio: f64| format!("{ratio:.2}");
            let ratios = [ratio.map(decimals), ratio_interval.map(|ends| ends.map(decimals).join(" to "))];
            let [ratio, ends] = ratios.map(|cell| cell.filter(|_| reference.is_some() && !small).unwrap_or_default());
            let mark = if small { Gap::TooFewRows.mark() } else { "" };
            vec![name.into(), percent(share), share_interval.map(percent).join(" to "), ratio, ends, mark.into()]
        };
        let groups = self.groups.iter().map(|group| cells(&group.group, &group.figures, group.small));
        let header = [self.by.as_deref().unwrap_or(""), &name, "95% interval", &ratio, "its 95% interval", ""];
        table(header, std::iter::once(cells("all rows", &self.overall, false)).chain(groups))
    }

    /// The bands of the double-lift plot; no rows without a comparison, or without outcomes.
    pub fn double_lift_table(&self) -> Table {
        let cells = |lift: &Lift| {
            let contrast = [lift.from, lift.to].map(short).join(" to ");
            let [this, other, observed] =
                [lift.this, lift.other, lift.observed].map(|mean| fixed(mean, self.overall.unit));
            vec![contrast, count(lift.rows), this, other, observed, self.overall.range(lift.interval)]
        };
        let is_difference = matches!(self.overall.metrics, Some(Metrics::Regression { .. }));
        let contrast = if is_difference { "this less the other" } else { "this over the other" };
        let lifts = self.against.iter().flat_map(|against| &against.double_lift);
        Table::new([contrast, "rows", "this model", "the other", "observed", "95% interval"], lifts.map(cells))
    }

    /// Each model's share of each decision, with its predictions and their outcomes.
    fn totals_table(&self, against: &Comparison) -> Table {
        let lines = |totals: &Totals| {
            [(0, "this model"), (1, "the other")].map(|(side, model)| {
                let rows = totals.decision.map_or("all rows".into(), decided);
                let leading = [format!("{rows}, {model}"), count(totals.rows[side]), percent(totals.shares[side])];
                self.overall.row(leading, totals.outcomes[side].as_ref())[..6].to_vec()
            })
        };
        table(["", "rows", "share"].iter().chain(&OUTCOMES[..3]).copied(), against.totals.iter().flat_map(lines))
    }

    fn by_group<'a>(
        &'a self,
        header: impl IntoIterator<Item = &'a str>,
        cells: impl Fn(&Figures) -> Vec<String>,
    ) -> Table {
        let groups = self.groups.iter().map(|group| (group.group.as_str(), &group.figures));
        let rows = std::iter::once(("all rows", &self.overall)).chain(groups);
        let rows = rows.map(|(name, figures)| [vec![name.to_owned()], cells(figures)].concat());
        table(std::iter::once(self.by.as_deref().unwrap_or("")).chain(header), rows)
    }

    /// The comparison with another model, as tables under their titles. A table may have no rows.
    pub fn comparison_tables(&self) -> Vec<(&'static str, Table)> {
        let Some(against @ Comparison { favourable, differences, decisions, swapped_in, swapped_out, curves, .. }) =
            &self.against
        else {
            return Vec::new();
        };
        let difference = |of: &Difference| {
            let [this, other] = [of.this, of.other].map(figure);
            let interval = of.interval.map_or(NONE.into(), |ends| ends.map(|end| digits(end, 2)).join(" to "));
            vec![
                of.measure.into(),
                this,
                other,
                digits(of.difference, 2),
                interval,
                of.p_value.map_or(NONE.into(), p_text),
            ]
        };
        // Rows that are picked for the models' disagreement are no test of calibration, so they get no mark.
        let outcomes = |leading: Vec<String>, band: Option<&Band>| {
            let mut cells = self.overall.row(leading, band);
            cells.truncate(cells.len() - 2);
            cells
        };
        let transitions = decisions.iter().map(|rows| {
            let change = if rows.from == rows.to {
                format!("{} in both", rows.to)
            } else {
                format!("{} to {}", rows.from, rows.to)
            };
            outcomes(vec![change, count(rows.rows), percent(rows.share)], rows.outcomes.as_ref())
        });
        let swaps = [
            (format!("in: {favourable} by this model alone"), swapped_in),
            (format!("out: {favourable} by the other alone"), swapped_out),
        ];
        let swaps = swaps
            .into_iter()
            .filter_map(|(name, band)| band.as_ref().map(|band| outcomes(vec![name, count(band.rows)], Some(band))));
        let with_outcomes = |leading: &[&'static str]| [leading, &OUTCOMES[..3]].concat();
        let moved = curves.iter().take(5).map(|curve| vec![curve.feature.clone(), digits(curve.distance, 2)]);
        let accuracy = ["", "this model", "the other", "difference", "95% interval", "p"];
        vec![
            ("Accuracy", table(accuracy, differences.iter().map(difference))),
            ("Totals", self.totals_table(against)),
            ("Double lift, in which the outcomes follow the better model", self.double_lift_table()),
            (
                "Decisions, from the other model's to this one's",
                table(with_outcomes(&["", "rows", "share"]), transitions),
            ),
            ("The rows swapped in and out", table(with_outcomes(&["", "rows"]), swaps)),
            ("The curves that moved most, on the scale of the link", table(["feature", "typical difference"], moved)),
        ]
    }
}
