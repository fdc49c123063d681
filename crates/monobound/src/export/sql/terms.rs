//! From `heights` to the sums of terms.

use super::axes::Axes;
use super::dialect::number;
use super::query::Query;
use super::{cells, formulas};
use crate::ensemble::{Additive, Ensemble, Mean};
use crate::lanes::LANES;
use crate::model::Model;

/// Adds the steps up to the members' `sums`, any `central` sum, the offset's `known` part of both, and whether training
/// has `covered` the row.
pub(super) fn sum(model: &Model, query: &mut Query) {
    let dialect = query.dialect;
    let (mut axes, mut start) = (Axes::new(dialect, "", model.spec().features().len()), 0);
    for term in model.terms() {
        axes.table(start, term.axes.iter().map(|axis| (axis, true)), &[]);
        start += term.central.len();
    }
    let (covered, corners) = (axes.support(model.encoder()), axes.corners());
    let [cell, weight] = axes.locate(query);
    query.step("covered", "Whether training covers the row.", covered + &formulas::usual_signs(model.encoder()));
    query.step(
        "shares",
        "The weight of each corner around the row, in every table.",
        dialect.each("corner", corners, &weight),
    );
    query.step("corners", "Those that have any.", dialect.those("corner", corners, "shares[corner] > 0"));
    query.step("cells", "Their cells.", dialect.map("corner", "corners", &cell));
    query.step("weights", "Their weights.", dialect.map("corner", "corners", "shares[corner]"));

    let table = |member: usize| {
        let cells = model.terms().iter().flat_map(|term| term.table.chunks(model.output().width()));
        let values = cells.map(|cell| format!("{:e}", cell[member / LANES].0[member % LANES]));
        query.constant(format!("member_{}", member + 1), &dialect.doubles(values))
    };
    let tables = Vec::from_iter((0..model.members()).map(table));
    query.step("sums", "Each member's sum of terms.", dialect.weighted_sums(&tables, "cells", "weights"));
    if let Some(at) = model.spec().offset() {
        let (unit, origin) = (number(model.output().link_unit()), number(model.at_no_offset()));
        let known = format!("CASE WHEN readable THEN {} / {unit} + {origin} END", cells::height(at));
        query.step("known", "The offset's part of the sums.", known);
    }
    if model.mean() == Mean::Central {
        let table = query.doubles("central_model", model.terms().iter().flat_map(|term| term.central.iter().copied()));
        query.step(
            "central",
            "The central model's.",
            format!("({})[1]", dialect.weighted_sums(&[table], "cells", "weights")),
        );
    }
}
