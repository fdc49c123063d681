//! An evaluation as tables of text, for the terminal and the report alike.

use std::fmt;

use monobound_support::words::{self, Table, count, digits, fixed, percent, short};

use super::{AtThreshold, Band, Evaluation, Figures, Metrics};
use crate::ensemble::Thresholds;

impl Figures {
    fn range(&self, ends: [f64; 2]) -> String {
        ends.map(|end| fixed(end, self.unit)).join(" to ")
    }

    fn band_cells(&self, name: String, band: &Band) -> [String; 5] {
        let [predicted, observed] = [band.predicted, band.observed].map(|number| fixed(number, self.unit));
        [name, count(band.rows), predicted, observed, self.range(band.interval)]
    }

    /// The figures at one of the thresholds.
    pub fn at(&self, threshold: f64) -> Option<&AtThreshold> {
        self.thresholds.iter().find(|at| at.threshold == threshold)
    }

    /// Predictions beside outcomes, band by band.
    pub fn calibration_table(&self) -> Table {
        let cells = |band: &Band| self.band_cells(self.range([band.from, band.to]), band);
        Table::new(["predictions", "rows", "predicted", "observed", "95% interval"], self.calibration.iter().map(cells))
    }

    /// The unsure share at each ε.
    pub fn epsilon_table(&self) -> Table {
        let rows = self.epsilons.iter().map(|at| [short(at.epsilon), count(at.unsure), percent(at.unsure_share)]);
        Table::new(["epsilon", "unsure", "of all rows"], rows)
    }

    /// What becomes of the unsure rows at each threshold.
    pub fn threshold_table(&self) -> Table {
        let cells = |at: &AtThreshold| {
            let [above, below, referred] = [at.above, at.below, at.referred].map(count);
            [at.threshold.to_string(), above, below, referred, percent(at.referred_share)]
        };
        let header = ["threshold", "above by a bound", "below by a bound", "referred", "of all rows"];
        Table::new(header, self.thresholds.iter().map(cells))
    }

    /// The outcomes of the rows that a bound decided, at one threshold or at all.
    pub fn outcome_table(&self, threshold: Option<f64>) -> Table {
        let chosen = self.thresholds.iter().filter(|at| threshold.is_none_or(|threshold| threshold == at.threshold));
        let side = |name: &str, outcomes: fn(&AtThreshold) -> &Option<Band>| {
            let cells =
                |at: &AtThreshold| Some(self.band_cells(format!("{name} {}", at.threshold), outcomes(at).as_ref()?));
            chosen.clone().filter_map(cells).collect::<Vec<_>>()
        };
        let rows = [side("above", |at| &at.above_outcomes), side("below", |at| &at.below_outcomes)].concat();
        Table::new(["decided", "rows", "mean bound", "observed", "95% interval"], rows)
    }

    fn write(&self, formatter: &mut fmt::Formatter<'_>, threshold: Option<f64>) -> fmt::Result {
        let outcomes =
            "Outcomes of the rows decided by a bound. They should reach a lower bound, and stay under an upper one";
        let tables = [
            ("Calibration, in bands of the prediction", self.calibration_table()),
            ("Unsure rows, by epsilon", self.epsilon_table()),
            ("Bounds and referrals, by threshold", self.threshold_table()),
            (outcomes, self.outcome_table(threshold)),
        ];
        let mut filled = tables.iter().filter(|(_, table)| !table.rows.is_empty());
        filled.try_for_each(|(title, table)| write!(formatter, "\n\n{title}:{table}"))
    }
}

impl Evaluation {
    /// The policy's threshold, if it has just one.
    pub fn threshold(&self) -> Option<f64> {
        if let Thresholds::One(threshold) = self.policy.thresholds? { Some(threshold) } else { None }
    }

    /// How many rows are unsure and referred, and their average prediction and outcome: in all, and for each group.
    pub fn rate_table(&self) -> Table {
        self.by_group(|figures| {
            let unsure = percent(figures.unsure as f64 / figures.rows as f64);
            let mut cells = vec![("rows", count(figures.rows)), ("unsure", unsure)];
            let at = self.threshold().and_then(|threshold| figures.at(threshold));
            cells.extend(at.map(|at| ("referred", percent(at.referred_share))));
            let averages =
                figures.outcomes.iter().flat_map(|all| [("predicted", all.predicted), ("observed", all.observed)]);
            cells.extend(averages.map(|(name, average)| (name, fixed(average, figures.unit))));
            cells
        })
    }

    /// The metrics, in all and for each group.
    pub fn metric_table(&self) -> Table {
        let shown =
            |value: f64| if (0.01..10.0).contains(&value.abs()) { format!("{value:.4}") } else { digits(value, 4) };
        self.by_group(|figures| {
            let metrics = figures.metrics.iter().flat_map(Metrics::named);
            metrics.map(|(name, value)| (name, value.map_or("–".into(), shown))).collect()
        })
    }

    fn by_group(&self, named: impl Fn(&Figures) -> Vec<(&'static str, String)>) -> Table {
        let groups = self.groups.iter().map(|group| (group.group.as_str(), &group.figures));
        let rows = std::iter::once(("all rows", &self.overall)).chain(groups).map(|(name, figures)| {
            std::iter::once(name.to_owned()).chain(named(figures).into_iter().map(|(_, cell)| cell)).collect::<Vec<_>>()
        });
        let names = named(&self.overall).into_iter().map(|(name, _)| name);
        Table::new(std::iter::once(self.by.as_deref().unwrap_or("")).chain(names), rows)
    }
}

impl fmt::Display for Evaluation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rows, epsilon) = (words::rows(self.overall.rows), short(self.policy.epsilon));
        write!(
            formatter,
            "{rows}, each confident when training covers it and its {} is below {epsilon}.",
            self.policy.measure
        )?;
        write!(formatter, "\n{}", self.rate_table())?;
        if self.overall.metrics.is_some() {
            write!(formatter, "\n{}", self.metric_table())?;
        }
        self.overall.write(formatter, self.threshold())?;
        for group in &self.groups {
            let (column, rows) = (self.by.as_deref().unwrap_or_default(), words::rows(group.figures.rows));
            write!(formatter, "\n\n== {column}: {} ({rows}) ==", group.group)?;
            group.figures.write(formatter, self.threshold())?;
        }
        Ok(())
    }
}
