//! The rows, from confident to bounded to referred: each bar opens up the last part of the one above.

use maud::{Markup, html};
use monobound::order::Side;
use monobound::{Decision, Prediction, Result};
use monobound_support::words::{self, count, percent};

use crate::Report;
use crate::draw::{
    BLUE, GREY, HEADING, INK, LIGHT_TEAL, MARGIN, MUTED, ORANGE, RED, TEAL, WIDTH, picture, rectangle, text, through,
};

const BAR: f64 = 20.0;
const LINE: f64 = 16.0;
const FUNNEL: f64 = 20.0;

/// What a part of a bar is called, its colour and its rows.
type Part = (&'static str, &'static str, usize);

impl Report<'_> {
    fn stages(&self) -> Result<Vec<(&'static str, Vec<Part>)>> {
        let predictions = self.bounded()?;
        let unsure: Vec<Prediction<'_>> = predictions.iter().filter(|row| !row.is_confident()).collect();
        let among = |test: &dyn Fn(&Prediction<'_>) -> bool| unsure.iter().filter(|row| test(row)).count();
        let first = vec![("Confident", BLUE, predictions.len() - unsure.len()), ("Unsure", ORANGE, unsure.len())];
        let witnesses = |row: &Prediction<'_>| Side::ALL.iter().filter(|&&side| row.bound(side).is_some()).count();
        // Which rows are left over, and whether a larger budget could not change that.
        let (second, name, proven) = match self.policy().thresholds {
            Some(threshold) => {
                let decided = |decision| among(&|row| row.decision(threshold) == decision);
                let deciding = |row: &Prediction<'_>| Side::deciding(row.score.mean, threshold.ends()[0]);
                let parts = vec![
                    ("Above the threshold, by a bound", TEAL, decided(Decision::Above)),
                    ("Below the threshold, by a bound", LIGHT_TEAL, decided(Decision::Below)),
                    ("Referred to a person", RED, decided(Decision::Refer)),
                ];
                (
                    parts,
                    "referred",
                    among(&|row| row.decision(threshold) == Decision::Refer && row.is_exact(deciding(row))),
                )
            }
            None => {
                let parts = vec![
                    ("Bounded on both sides", TEAL, among(&|row| witnesses(row) == 2)),
                    ("Bounded on one side", LIGHT_TEAL, among(&|row| witnesses(row) == 1)),
                    ("Without a bound", RED, among(&|row| witnesses(row) == 0)),
                ];
                (
                    parts,
                    "without a bound",
                    among(&|row| witnesses(row) == 0 && Side::ALL.iter().all(|&side| row.is_exact(side))),
                )
            }
        };
        let third = vec![
            ("Proven: no witness would do", RED, proven),
            ("The search stopped first", GREY, second[2].2 - proven),
        ];
        let stages = [("", first), ("unsure", second), (name, third)];
        Ok(stages.into_iter().filter(|(_, parts)| total(parts) > 0).collect())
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
            for &(label, colour, rows) in parts {
                y += LINE;
                shapes.push(rectangle([MARGIN, y + 1.0], [10.0, 10.0], colour));
                shapes.push(text([MARGIN + 15.0, y + 10.0], "start", INK, label));
                shapes.push(text([WIDTH - 62.0, y + 10.0], "end", INK, &count(rows)));
                shapes.push(text([WIDTH - MARGIN, y + 10.0], "end", MUTED, &percent(rows as f64 / all as f64)));
            }
            y += LINE + 1.0;
            // A part with any rows is wide enough to see.
            let share = |rows: usize| if rows == 0 { 0.0 } else { (rows as f64 / total(parts) as f64).max(0.005) };
            let unit = room / parts.iter().map(|part| share(part.2)).sum::<f64>();
            let (mut x, mut last) = (MARGIN, (MARGIN, GREY));
            for &(_, colour, rows) in parts {
                shapes.push(rectangle([x, y], [unit * share(rows), BAR], colour));
                (last, x) = ((x, colour), x + unit * share(rows));
            }
            y += BAR;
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
