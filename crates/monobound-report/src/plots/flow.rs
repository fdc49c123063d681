//! What becomes of the rows: each bar opens up the last part of the one above.

use maud::{Markup, html};
use monobound::order::Side;
use monobound::review::{DecisionBand, Figures};
use monobound::{Decision, Prediction, Result};
use monobound_support::words::{self, count, percent};

use crate::Report;
use crate::draw::{
    BLUE, GREY, HEADING, INK, LIGHT_BLUE, LIGHT_TEAL, MARGIN, MID_BLUE, MUTED, ORANGE, RED, TEAL, WIDTH, picture,
    rectangle, text, through,
};

const BAR: f64 = 20.0;
const LINE: f64 = 16.0;
const FUNNEL: f64 = 20.0;

/// What a part of a bar is called, its colour and its rows.
type Part = (&'static str, &'static str, usize);

/// What a bar's rows are called, and its parts.
type Stage = (&'static str, Vec<Part>);

/// With a threshold: each decision, and then the reasons for a referral.
fn by_decision(figures: &Figures, decided: &[DecisionBand], referred: &DecisionBand) -> Vec<Stage> {
    let confident = |band: &DecisionBand| match (band.decision, band.rows - band.unsure) {
        (Decision::Below, rows) => ("Confident, and decided below", LIGHT_BLUE, rows),
        (Decision::Between, rows) => ("Confident, and decided between", MID_BLUE, rows),
        (_, rows) => ("Confident, and decided above", BLUE, rows),
    };
    let rest = [
        ("Unsure, and decided by a bound", TEAL, decided.iter().map(|band| band.unsure).sum()),
        ("Referred to a person", RED, referred.rows),
    ];
    let reasons = [
        ("Its interval spans the cut-off", ORANGE, referred.rows - referred.unsure),
        ("Unusual; no witness settles it", RED, referred.unsure - figures.search_stopped),
        ("Unusual; the search stopped early", GREY, figures.search_stopped),
    ];
    let reasons = reasons.into_iter().filter(|reason| reason.2 > 0).collect();
    vec![("", decided.iter().map(confident).chain(rest).collect()), ("referred", reasons)]
}

impl Report<'_> {
    /// Without a threshold: the unsure rows, their bounds, and whether a larger budget could find one.
    fn by_bounds(&self) -> Result<Vec<Stage>> {
        let predictions = self.bounded()?;
        let unsure: Vec<Prediction<'_>> = predictions.iter().filter(|row| !row.is_confident()).collect();
        let with = |bounds: usize| {
            unsure.iter().filter(move |row| Side::ALL.iter().filter_map(|&side| row.bound(side)).count() == bounds)
        };
        let proven = with(0).filter(|row| Side::ALL.iter().all(|&side| row.is_exact(side))).count();
        let first = vec![("Confident", BLUE, predictions.len() - unsure.len()), ("Unsure", ORANGE, unsure.len())];
        let second = vec![
            ("Bounded on both sides", TEAL, with(2).count()),
            ("Bounded on one side", LIGHT_TEAL, with(1).count()),
            ("Without a bound", RED, with(0).count()),
        ];
        let third = vec![
            ("Proven: no witness would do", RED, proven),
            ("The search stopped first", GREY, with(0).count() - proven),
        ];
        Ok(vec![("", first), ("unsure", second), ("without a bound", third)])
    }

    fn stages(&self) -> Result<Vec<Stage>> {
        let figures = &self.evaluation()?.overall;
        let mut stages = match figures.bands.split_last() {
            Some((referred, decided)) => by_decision(figures, decided, referred),
            None => self.by_bounds()?,
        };
        stages.retain(|(_, parts)| total(parts) > 0);
        Ok(stages)
    }

    pub(crate) fn flow(&self) -> Result<Markup> {
        let (stages, all, room) = (self.stages()?, self.scored.len(), WIDTH - 2.0 * MARGIN);
        let (mut y, mut shapes) = (HEADING + 2.0, Vec::new());
        for (stage, (name, parts)) in stages.iter().enumerate() {
            let heading = if stage == 0 {
                format!("All {}", words::rows(all))
            } else {
                format!("The {} {name}", count(total(parts)))
            };
            shapes.push(html! { g font-weight="600" { (text([MARGIN, y + 10.0], "start", INK, &heading)) } });
            // A part with any rows is wide enough to see.
            let share = |rows: usize| if rows == 0 { 0.0 } else { (rows as f64 / total(parts) as f64).max(0.005) };
            let unit = room / parts.iter().map(|part| share(part.2)).sum::<f64>();
            let (mut x, mut last, top) = (MARGIN, (MARGIN, GREY), y + LINE * (parts.len() + 1) as f64 + 1.0);
            for &(label, colour, rows) in parts {
                y += LINE;
                shapes.push(html! {
                    (rectangle([MARGIN, y + 1.0], [10.0, 10.0], colour))
                    g.bar {
                        (text([MARGIN + 15.0, y + 10.0], "start", INK, label))
                        (text([WIDTH - 62.0, y + 10.0], "end", INK, &count(rows)))
                        (text([WIDTH - MARGIN, y + 10.0], "end", MUTED, &percent(rows as f64 / all as f64)))
                        (rectangle([x, top], [unit * share(rows), BAR], colour))
                    }
                });
                (last, x) = ((x, colour), x + unit * share(rows));
            }
            y = top + BAR;
            if let Some((_, next)) = stages.get(stage + 1) {
                let (end, floor) = (MARGIN + room, y + FUNNEL + LINE * (next.len() + 1) as f64 + 5.0);
                let outline = through([[last.0, y], [end, y], [end, floor], [MARGIN, floor], [MARGIN, y + FUNNEL]]);
                shapes.push(html! { path d={ (outline) "Z" } fill=(last.1) opacity="0.1" {} });
                y += FUNNEL + 4.0;
            }
        }
        Ok(picture("What becomes of the rows", y + 4.0, &html! { @for shape in shapes { (shape) } }))
    }
}

fn total(parts: &[Part]) -> usize {
    parts.iter().map(|part| part.2).sum()
}
