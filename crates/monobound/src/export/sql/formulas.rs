//! From the heights that are read to the formulas' results.

use super::dialect::{array, double, number};
use super::query::Query;
use crate::encode::{Divisor, Encoder};
use crate::limits;
use crate::spec::{Expression, Feature, Formula, Operator};

/// Adds the step that works them out from the array `heights`. Returns the result for the variable `feature`, which is
/// null unless it has a formula whose inputs are quantities and whose divisors are not zero.
pub(super) fn work_out(features: &[Feature], heights: &str, query: &mut Query) -> String {
    let result = |feature: &Feature| match feature.formula() {
        Some(formula) => arithmetic(&formula.expression, &|column| input(features, formula, column, heights)),
        None => double("NULL"),
    };
    query.step("formulas", "Each formula's result.", array(features.iter().map(result))) + "[feature]"
}

/// For each divisor that a direction rests on, the further condition that it has its usual sign.
pub(super) fn usual_signs(encoder: &Encoder) -> String {
    let features = encoder.spec().features();
    let condition = |Divisor { feature, expression, sign }: &Divisor| {
        let formula = features[*feature].formula()?;
        let divisor = arithmetic(expression, &|column| input(features, formula, column, "heights"));
        let is_reversed = format!("formulas[{}] IS NOT NULL AND {} * {divisor} < 0", feature + 1, number(*sign));
        Some(format!(" AND NOT coalesce({is_reversed}, FALSE)"))
    };
    encoder.divisors().iter().filter_map(condition).collect()
}

/// The number in one of a formula's columns; null unless it is a quantity.
fn input(features: &[Feature], formula: &Formula, column: usize, heights: &str) -> String {
    let at = formula.inputs[column].raw;
    let (height, sign) = (format!("{heights}[{}]", at + 1), if features[at].sign() < 0.0 { "-" } else { "" });
    format!("CASE WHEN abs({height}) <= {} THEN {sign}{height} END", number(limits::MAGNITUDE))
}

/// The same operations in the same order, and so the same result to the bit.
fn arithmetic(expression: &Expression, input: &impl Fn(usize) -> String) -> String {
    match expression {
        Expression::Number(constant) => double(&number(*constant)),
        Expression::Column(column) => input(*column),
        Expression::Operation(operator, sides) => {
            let [left, right] = sides.each_ref().map(|side| arithmetic(side, input));
            match operator {
                Operator::Add => format!("({left} + {right})"),
                Operator::Subtract => format!("({left} - {right})"),
                Operator::Multiply => format!("({left} * {right})"),
                Operator::Divide => format!("({left} / nullif({right}, 0))"),
            }
        }
    }
}
