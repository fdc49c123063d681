//! Shares of rows against the threshold and ε, and outcomes against predictions.

use maud::Markup;
use monobound::review::{Band, Comparison, Figures, Gap, Lift, Referrals};
use monobound::{Decision, Result};
use rayon::prelude::*;

use crate::Report;
use crate::draw::{Axis, BLUE, Chart, GREY, INK, Key, LIGHT_BLUE, MUTED, ORANGE, RED, Scale};

const HEIGHT: f64 = 170.0;
const THRESHOLDS: usize = 200;

impl Report<'_> {
    pub(crate) fn referrals_by_threshold(&self) -> Result<Markup> {
        let (predictions, rows) = (self.bounded()?, self.scored.len() as f64);
        let unsure: Vec<_> = predictions.iter().filter(|row| !row.is_confident()).collect();
        let referred = |threshold: f64| {
            let decider = predictions.decider_at(threshold);
            predictions.iter().filter(|row| row.decided_by(&decider) == Decision::Refer).count() as f64 / rows
        };
        let thresholds = || self.policy().thresholds.into_iter().flat_map(|thresholds| thresholds.ends());
        let table = &self.evaluation()?.overall.thresholds;
        let tabled = || table.iter().map(|at| at.threshold).chain(thresholds());
        let means = self.scored.iter().map(|row| row.score.mean).chain(tabled());
        let x = if self.is_probability() { Scale::linear(0.0, 1.0) } else { Scale::around(means) };
        let even = (0..=THRESHOLDS).map(|step| x.number_at(step as f64 / THRESHOLDS as f64));
        let mut tried: Vec<f64> = even.chain(tabled()).collect();
        tried.sort_by(f64::total_cmp);
        let shares: Vec<[f64; 2]> = tried.par_iter().map(|&at| [x.place(at), referred(at)]).collect();
        let most = shares.iter().map(|[_, share]| *share).fold(unsure.len() as f64 / rows, f64::max);
        let y = Scale::around([0.0, (1.05 * most).min(1.0)]);
        let axes = (x.axis("threshold"), y.percent_axis("share of all rows"));
        let mut chart = Chart::new("Referrals against the threshold", axes.0, axes.1, HEIGHT).ruled();
        let all_unsure = y.place(unsure.len() as f64 / rows);
        chart.line([[0.0, all_unsure], [1.0, all_unsure]], ORANGE, 2.0);
        chart.line(shares.into_iter().map(|[place, share]| [place, y.place(share)]), RED, 2.0);
        let mut keys = vec![Key::Line(ORANGE, "unsure"), Key::Line(RED, "referred")];
        for threshold in thresholds() {
            chart.dashes([0.0, 1.0].map(|y| [x.place(threshold), y]), INK);
        }
        chart.dots(table.iter().map(|at| [x.place(at.threshold), y.place(at.referred_share)]), RED, 5.0);
        keys.extend(thresholds().next().map(|_| Key::Dashes(INK, "in force")));
        Ok(chart.finish(&keys))
    }

    pub(crate) fn referrals_by_epsilon(&self) -> Result<Markup> {
        let (unsure, referred) = (&self.evaluation()?.overall.epsilons, self.referrals()?);
        let x = Scale::log(unsure[0].epsilon / 1.2, unsure[unsure.len() - 1].epsilon * 1.2);
        let whisker = |rate: &Referrals| [-2.0, 2.0].map(|errors| (rate.share + errors * rate.error).clamp(0.0, 1.0));
        let shares = unsure.iter().map(|rate| rate.unsure_share).chain(referred.iter().flat_map(whisker));
        let y = Scale::around(shares.chain([0.0]));
        let title = if referred.is_empty() { "Unsure rows against ε" } else { "Referrals against ε" };
        let mut chart = Chart::new(title, x.axis("ε (log scale)"), y.percent_axis("share of all rows"), HEIGHT).ruled();
        chart.dashes([0.0, 1.0].map(|y| [x.place(self.policy().epsilon), y]), INK);
        let at = |epsilon: f64, share: f64| [x.place(epsilon), y.place(share)];
        for rate in referred.iter().filter(|rate| rate.error > 0.0) {
            chart.line(whisker(rate).map(|share| at(rate.epsilon, share)), RED, 1.0);
        }
        let unsure: Vec<_> = unsure.iter().map(|rate| at(rate.epsilon, rate.unsure_share)).collect();
        let referred: Vec<_> = referred.iter().map(|rate| at(rate.epsilon, rate.share)).collect();
        let mut keys = Vec::new();
        for (points, colour, name) in [(unsure, ORANGE, "unsure"), (referred, RED, "referred")] {
            keys.extend(points.first().map(|_| Key::Line(colour, name)));
            chart.line(points.clone(), colour, 2.0);
            chart.dots(points, colour, 5.0);
        }
        keys.push(Key::Dashes(INK, "in force"));
        Ok(chart.finish(&keys))
    }
}

/// `None` without outcomes.
pub fn calibration(title: &str, Figures { calibration: bands, .. }: &Figures) -> Option<Markup> {
    let scale = Scale::around(bands.iter().flat_map(|band| [band.predicted, band.interval[0], band.interval[1]]));
    let mut chart = Chart::new(title, scale.axis("predicted"), scale.axis("observed"), 200.0).ruled();
    chart.dashes([[0.0, 0.0], [1.0, 1.0]], MUTED);
    for band in bands {
        chart.line(band.interval.map(|end| [band.predicted, end].map(|at| scale.place(at))), LIGHT_BLUE, 5.0);
    }
    let (dot, is_off) = (
        |band: &Band| [band.predicted, band.observed].map(|at| scale.place(at)),
        |band: &&Band| band.gap == Gap::Clear,
    );
    chart.dots(bands.iter().map(dot), BLUE, 6.0);
    chart.dots(bands.iter().filter(is_off).map(dot), RED, 10.0);
    let mut keys =
        vec![Key::Patch(BLUE, "a band of rows"), Key::Patch(LIGHT_BLUE, "95% interval"), Key::Dashes(MUTED, "ideal")];
    keys.extend(bands.iter().find(is_off).map(|_| Key::Patch(RED, "a clear gap")));
    (!bands.is_empty()).then(|| chart.finish(&keys))
}

/// `None` without outcomes.
pub fn double_lift(Comparison { double_lift: bands, .. }: &Comparison) -> Option<Markup> {
    let y = Scale::around(bands.iter().flat_map(|band| [band.this, band.other, band.interval[0], band.interval[1]]));
    let place = |at: usize| (at as f64 + 0.5) / bands.len() as f64;
    let ticks = (0..bands.len()).map(|at| (place(at), (at + 1).to_string())).collect();
    let x = Axis { title: "band: this model lower to higher".into(), ticks };
    let mut chart = Chart::new("Double lift", x, y.axis("mean"), HEIGHT).ruled();
    let points =
        |mean: fn(&Lift) -> f64| bands.iter().enumerate().map(move |(at, band)| [place(at), y.place(mean(band))]);
    for (at, band) in bands.iter().enumerate() {
        chart.line(band.interval.map(|end| [place(at), y.place(end)]), GREY, 4.0);
    }
    chart.line(points(|band| band.other), ORANGE, 2.0);
    chart.line(points(|band| band.this), BLUE, 2.0);
    chart.dots(points(|band| band.observed), INK, 6.0);
    let keys = [
        Key::Line(BLUE, "this model"),
        Key::Line(ORANGE, "the other"),
        Key::Patch(INK, "observed"),
        Key::Patch(GREY, "95% interval"),
    ];
    (!bands.is_empty()).then(|| chart.finish(&keys))
}
