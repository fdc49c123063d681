//! From the heights that are read to the formulas' results.

use super::dialect::{array, double, number};
use super::query::Query;
use crate::limits;
use crate::spec::{Expression, Feature, Formula, Operator};

/// Adds the step that works them out from the array `heights`. Returns the result for the variable `feature`, which is
/// null unless it has a formula whose inputs are quantities and whose divisors are not zero.
pub(super) fn work_out(features: &[Feature], heights: &str, query: &mut Query) -> String {
    let input = |formula: &Formula, column: usize| {
        let at = formula.inputs[column].raw;
        let (height, sign) = (format!("{heights}[{}]", at + 1), if features[at].sign() < 0.0 { "-" } else { "" });
        format!("CASE WHEN abs({height}) <= {} THEN {sign}{height} END", number(limits::MAGNITUDE))
    };
    let result = |feature: &Feature| match feature.formula() {
        Some(formula) => arithmetic(&formula.expression, &|column| input(formula, column)),
        None => double("NULL"),
    };
    query.step("formulas", "Each formula's result.", array(features.iter().map(result))) + "[feature]"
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
