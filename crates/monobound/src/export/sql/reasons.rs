//! From `heights` and `mean` to reason codes, ranked as [`Ranker`](crate::reasons::Ranker) does.
//!
//! A Shapley value is a weighted sum of coalitions' worths, and a worth is a weighted sum of a table's cells.

use super::axes::Axes;
use super::cells::LEVELS;
use super::dialect::{array, case, number};
use super::query::Query;
use crate::reasons::{LEAST_EFFECT, PRINCIPAL, Reasons, ReferenceGroup, SIGNIFICANT_Z};
use crate::spec::Adverse;
use crate::{Error, Result};

/// The most cells that a row may read. Their number doubles with each feature of a list.
const MOST_CORNERS: usize = 200_000;

/// Items of an array, counted from 1, each with a factor.
type Sum = Vec<(usize, f64)>;

/// What the features' effects against the cohorts are made of.
struct EffectTables {
    axes: Axes,
    table: Vec<f64>,
    /// Sums of corners.
    worths: Vec<Sum>,
}

impl EffectTables {
    /// For each feature, as sums of worths: its Shapley value, its effect alone, and the members' spread.
    fn add(&mut self, reference: &ReferenceGroup<'_>) -> Result<[Vec<Sum>; 3]> {
        let [mut effects, mut alone, mut spreads] = [(); 3].map(|()| vec![Sum::new(); reference.spreads.len()]);
        for part in reference.shares.parts() {
            for coalition in part.coalitions {
                let mut worth = Sum::new();
                for (chance, drawn) in coalition.draws {
                    let corners = self.axes.table(self.table.len(), part.axes.iter().copied(), &drawn);
                    worth.extend(corners.map(|corner| (corner, chance)));
                }
                if self.axes.corners() > MOST_CORNERS {
                    return Err(Error::Option(format!(
                        "this model's lists or groves are too long for reasons in SQL, as each row would read over \
                         {MOST_CORNERS} cells; export it without reasons, and take them from `predict`"
                    )));
                }
                self.worths.push(worth);
                for (feature, share) in coalition.shares {
                    effects[feature].push((self.worths.len(), share.effect));
                    alone[feature].extend((share.alone != 0.0).then_some((self.worths.len(), share.alone)));
                }
            }
            self.table.extend(part.table);
        }
        for (sum, spread) in spreads.iter_mut().zip(&reference.spreads) {
            let corners = self.axes.table(self.table.len(), [(&spread.axis, true)].into_iter(), &[]);
            self.worths.push(corners.map(|corner| (corner, 1.0)).collect());
            self.table.extend(spread.deviations.iter().copied().map(f64::from));
            sum.push((self.worths.len(), 1.0));
        }
        Ok([effects, alone, spreads])
    }
}

/// The array of these sums of the items of `source`. Their constants are named after `name`.
fn sums(query: &mut Query, name: &str, source: &str, sums: &[Sum]) -> String {
    let (dialect, mut end) = (query.dialect, 0);
    let ends = sums.iter().map(|sum| {
        end += sum.len();
        end
    });
    let ends = query.integers(format!("{name}_ends"), [0].into_iter().chain(ends));
    let items = query.integers(format!("{name}_items"), sums.iter().flatten().map(|&(item, _)| item));
    let factors = query.doubles(format!("{name}_factors"), sums.iter().flatten().map(|&(_, factor)| factor));
    let product = format!("{factors}[{ends}[total] + part] * {source}[{items}[{ends}[total] + part]]");
    let products = dialect.each("part", format!("{ends}[total + 1] - {ends}[total]"), &product);
    dialect.each("total", sums.len(), &format!("coalesce({}, 0)", dialect.aggregate("sum", &products)))
}

/// Adds the steps up to the array `reasons`, which holds the first `count` codes.
pub(super) fn rank(reasons: &Reasons<'_>, count: usize, query: &mut Query) -> Result<()> {
    let (dialect, ranker, references) = (query.dialect, &reasons.ranker, &reasons.references);
    let (features, codes) = (ranker.best.len(), ranker.codes.len());
    let mut tables = EffectTables {
        axes: Axes::new(dialect, "reason_", references[0].spreads.len()),
        table: Vec::new(),
        worths: Vec::new(),
    };
    let of_cohorts = references.iter().map(|reference| tables.add(reference)).collect::<Result<Vec<_>>>()?;
    let corners = tables.axes.corners();
    let [cell, weight] = tables.axes.locate(query);
    query.doubles("reason_table", tables.table);
    let value = format!("coalesce({weight} * reason_table[{cell}], 0)");
    query.step("reason_cells", "The weighted cells that reasons read.", dialect.each("corner", corners, &value));
    let worths = sums(query, "worths", "reason_cells", &tables.worths);
    query.step("worths", "The worth of each coalition of each term's features.", worths);

    let fails = |reference: &ReferenceGroup<'_>| {
        format!("mean {} {}", if ranker.adverse == Adverse::High { ">=" } else { "<" }, number(reference.cut_off))
    };
    for (part, (name, purpose)) in [
        (
            "effects",
            "Each feature's Shapley value, against the rows that just pass the last cut-off that this one fails.",
        ),
        ("alone", "Its effect alone."),
        ("spreads", "The members' standard deviation of its effect."),
    ]
    .into_iter()
    .enumerate()
    {
        let own = |(at, own): (usize, &[Vec<Sum>; 3])| sums(query, &format!("{name}_{}", at + 1), "worths", &own[part]);
        let each = Vec::from_iter(of_cohorts.iter().enumerate().map(own));
        let later = references.iter().map(fails).zip(each.iter().cloned()).skip(1);
        query.step(name, purpose, case(later, &each[0]));
    }

    let [sign, least] = [ranker.adverse.sign(), LEAST_EFFECT.into()].map(number);
    query.doubles("best", ranker.best.iter().map(|best| best.max(-LEVELS)));
    let blame = format!(
        "CASE WHEN heights[feature] < {LEVELS:e} AND {sign} * heights[feature] <= best[feature]
      OR {sign} * alone[feature] < -{least} / 100 THEN least({sign} * effects[feature], 0) ELSE {sign} * effects[feature] END"
    );
    query.step("blames", "A value that could be no better is no reason.", dialect.each("feature", features, &blame));
    query.step("squares", "The spreads as variances.", dialect.map("spread", "spreads", "spread * spread"));
    let by_code = Vec::from_iter(ranker.codes.values().map(|own| own.iter().map(|at| (at + 1, 1.0)).collect()));
    for (name, source) in [("code_effects", "blames"), ("code_variances", "squares")] {
        let totals = sums(query, name, source, &by_code);
        query.step(name, "The totals of the features that share a code.", totals);
    }
    query.step("largest", "The largest effect.", dialect.aggregate("max", "code_effects"));
    let given = format!(
        "CASE WHEN code_effects[code] >= {least} AND ({} AND code_effects[code] >= {PRINCIPAL} * largest
      OR code_effects[code] >= {SIGNIFICANT_Z} * sqrt(code_variances[code])) THEN -code_effects[code] ELSE 0 END",
        fails(&references[0])
    );
    query.step("given", "The effects that are principal or borne out, negated.", dialect.each("code", codes, &given));
    query.step("ordered", "The largest first.", dialect.sorted("given"));
    query.constant("reason_codes", &array(ranker.codes.keys().map(|code| dialect.text(code))));
    let [tied, ahead] = ["=", "<"].map(|is| dialect.those("code", codes, &format!("given[code] {is} ordered[place]")));
    let reason = format!(
        "CASE WHEN readable AND ordered[place] < 0
      THEN reason_codes[({tied})[place - coalesce(array_length({ahead}, 1), 0)]] END"
    );
    query.step("reasons", "Their codes. Ties go to the earlier feature.", dialect.each("place", count, &reason));
    Ok(())
}
