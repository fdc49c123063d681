//! Arrow arrays as the library's numbers and labels. Parquet files and Python's Arrow tables both come this way.

mod cells;
mod narrow;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float16Type, Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, downcast_integer_array};
use arrow_schema::Field;
use half::slice::HalfFloatSliceExt;
use monobound::data::NO_LABEL;

pub(crate) use self::cells::Cells;
pub use arrow_schema::DataType;

pub use self::narrow::{restore_codes, widen_halves, widen_singles};
use crate::table::Dictionary;

/// What a column holds, whatever its width and layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// Integers, floats or decimals; or nothing but nulls.
    Numbers,
    /// True and false.
    Flags,
    /// Text, which may spell numbers.
    Text,
    /// Dates, times or durations. They are stored as counts of a unit that the writer chose, so they are no numbers.
    Times,
    /// Bytes of a fixed length, such as UUIDs.
    Identifiers,
    /// Lists, structs and whatever else is not a single value.
    Other,
}

impl Content {
    /// The content of a column of this field.
    pub fn of(field: &Field) -> Self {
        use DataType::*;
        match value_type(field.data_type()) {
            _ if field.extension_type_name() == Some("pandas.period") => Self::Times,
            Null => Self::Numbers,
            Boolean => Self::Flags,
            Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView => Self::Text,
            FixedSizeBinary(_) => Self::Identifiers,
            Interval(_) => Self::Other,
            other if other.is_numeric() => Self::Numbers,
            other if other.is_temporal() => Self::Times,
            _ => Self::Other,
        }
    }
}

/// The type of a column's values, whether or not it keeps them in a dictionary.
pub(crate) fn value_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => value_type(values),
        plain => plain,
    }
}

/// An array of [numbers](Content::Numbers) or [flags](Content::Flags) as doubles, with NaN for a null.
///
/// # Panics
/// When the array holds anything else.
pub fn numbers(array: &dyn Array) -> Vec<f64> {
    let mut converted = downcast_integer_array!(
        array => array.values().iter().map(|&integer| integer as f64).collect(),
        DataType::Float64 => array.as_primitive::<Float64Type>().values().to_vec(),
        DataType::Float32 => widen_singles(array.as_primitive::<Float32Type>().values()),
        DataType::Float16 => widen_halves(array.as_primitive::<Float16Type>().values().reinterpret_cast()),
        DataType::Boolean => array.as_boolean().values().iter().map(f64::from).collect(),
        _ if array.logical_null_count() == array.len() => vec![f64::NAN; array.len()],
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let values = numbers(dictionary.values());
            dictionary.normalized_keys().into_iter().map(|key| values[key]).collect()
        }
        // A decimal goes through its digits, since scaling its integer can miss the nearest double.
        _ => {
            let cells = Cells::of_array(array).expect("numbers are single values");
            (0..array.len()).map(|row| cells.get(row).map_or(f64::NAN, |text| text.parse().expect("digits"))).collect()
        }
    );
    if let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) {
        (!nulls.inner()).set_indices().for_each(|row| converted[row] = f64::NAN);
    }
    converted
}

/// The arrays of one column as the codes and labels of a [text column](monobound::data::Column::Text). A null or a NaN has no label.
///
/// # Panics
/// When the column's content is [`Content::Other`].
pub fn labels(field: &Field, arrays: &[ArrayRef]) -> (Vec<u32>, Vec<String>) {
    let (mut codes, mut labels) = (Vec::with_capacity(arrays.iter().map(Array::len).sum()), Dictionary::default());
    // A decimal is the same label whatever its scale.
    let has_fraction = value_type(field.data_type()).is_decimal();
    for array in arrays {
        let cells = Cells::new(field, array).expect("labels are single values");
        let mut code = |row: usize| {
            let Some(text) = cells.get(row) else { return NO_LABEL };
            let is_padded = has_fraction && text.contains('.');
            let text = if is_padded { text.trim_end_matches('0').trim_end_matches('.') } else { &text };
            labels.get_index_of(text).unwrap_or_else(|| labels.insert_full(text.to_owned()).0) as u32
        };
        match identities(array) {
            Some(identities) => {
                let mut known = foldhash::HashMap::default();
                let rows = identities.into_iter().enumerate();
                codes.extend(rows.map(|(row, identity)| match array.is_valid(row) {
                    true => *known.entry(identity).or_insert_with(|| code(row)),
                    false => NO_LABEL,
                }));
            }
            None => codes.extend((0..array.len()).map(code)),
        }
    }
    (codes, labels.into_iter().collect())
}

/// For each row, an integer that stands for its value, so that each value is spelled only once.
fn identities(array: &dyn Array) -> Option<Vec<u64>> {
    #[allow(clippy::unnecessary_cast, reason = "the macro repeats the cast for every type of integer")]
    Some(downcast_integer_array!(
        array => array.values().iter().map(|&integer| integer as u64).collect(),
        DataType::Dictionary(..) => identities(array.as_any_dictionary().keys())?,
        other if other.is_floating() => numbers(array).into_iter().map(f64::to_bits).collect(),
        _ => return None
    ))
}
