//! The columns that say how much each row counts.

use crate::data::{Batch, NO_LABEL};
use crate::encode::{Labels, read_numbers};
use crate::{Error, Result, limits};

/// The column that the key `weight`, `count` or `exposure` names.
pub(super) fn read_factor(key: &str, name: &str, batch: &Batch<'_>) -> Result<Vec<f64>> {
    let factors = read_numbers(name, batch.column(name)?)?;
    for (row, &factor) in factors.iter().enumerate() {
        let problem = if factor.is_nan() {
            "missing; use 0 to leave a row out".into()
        } else if factor < 0.0 {
            format!("negative ({factor}); use 0 to leave a row out")
        } else if key == "count" && (factor.fract() != 0.0 || factor > limits::COUNT) {
            format!("{factor}, but must be a whole number up to {:e}; for importance, use `weight`", limits::COUNT)
        } else {
            continue;
        };
        return Err(Error::in_cell(row, name, format!("the {key} is {problem}")));
    }
    if factors.iter().all(|&factor| factor == 0.0) {
        return Err(Error::in_column(name, format!("every {key} is zero; give some rows a positive {key}")));
    }
    Ok(factors.into_owned())
}

/// Each row's product of the factors that are given, relative to the largest.
pub(super) fn relative_product(rows: usize, factors: &[Option<Vec<f64>>]) -> Result<Vec<f64>> {
    let mut products = vec![1.0; rows];
    for factors in factors.iter().flatten() {
        let largest = products.iter().zip(factors).map(|(product, factor)| product * factor).fold(0.0, f64::max);
        if largest == 0.0 {
            return Err(Error::in_table("every row has a weight, a count or an exposure of zero"));
        }
        products.iter_mut().zip(factors).for_each(|(product, factor)| *product = *product * factor / largest);
    }
    Ok(products)
}

pub(super) fn read_groups(name: &str, batch: &Batch<'_>, weights: &[f64]) -> Result<Vec<u32>> {
    let mut groups = Labels::read(batch.column(name)?).codes;
    for (row, group) in groups.iter_mut().enumerate().filter(|(_, group)| **group == NO_LABEL) {
        if weights[row] > 0.0 {
            return Err(Error::in_cell(
                row,
                name,
                "the group is missing; fill it in, with a new name if it is unknown",
            ));
        }
        *group = 0;
    }
    Ok(groups)
}
