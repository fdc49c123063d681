//! The values of an array as a CSV file would have them.

use std::borrow::Cow;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    ArrowTemporalType, Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type, DecimalType,
    DurationMicrosecondType, DurationMillisecondType, DurationNanosecondType, DurationSecondType,
};
use arrow_array::{Array, PrimitiveArray, downcast_integer_array, downcast_temporal_array};
use arrow_schema::{DataType, Field};

use super::numbers;

/// The text of each row of an array. Dates, times and durations follow ISO 8601, whatever unit they are stored in.
pub(crate) struct Cells<'a>(Box<dyn Fn(usize) -> Option<Cow<'a, str>> + Sync + 'a>);

impl<'a> Cells<'a> {
    /// `None` unless the array holds single values.
    pub fn new(field: &Field, array: &'a dyn Array) -> Option<Self> {
        match array.as_fixed_size_binary_opt() {
            Some(bytes) if field.extension_type_name() == Some("arrow.uuid") => {
                Some(Self::spelled(array, |row| uuid(bytes.value(row))))
            }
            _ => Self::of_array(array),
        }
    }

    pub fn of_array(array: &'a dyn Array) -> Option<Self> {
        Some(downcast_integer_array!(
            array => Self::spelled(array, |row| itoa::Buffer::new().format(array.value(row)).to_owned()),
            DataType::Float16 | DataType::Float32 | DataType::Float64 => {
                let numbers = numbers(array);
                Self(Box::new(move |row| (!numbers[row].is_nan()).then(|| numbers[row].to_string().into())))
            }
            DataType::Decimal32(..) => Self::decimals::<Decimal32Type>(array),
            DataType::Decimal64(..) => Self::decimals::<Decimal64Type>(array),
            DataType::Decimal128(..) => Self::decimals::<Decimal128Type>(array),
            DataType::Decimal256(..) => Self::decimals::<Decimal256Type>(array),
            DataType::Boolean => Self::read(array.as_boolean(), |a, row| if a.value(row) { "true" } else { "false" }),
            DataType::Utf8 => Self::read(array.as_string::<i32>(), |a, row| a.value(row)),
            DataType::LargeUtf8 => Self::read(array.as_string::<i64>(), |a, row| a.value(row)),
            DataType::Utf8View => Self::read(array.as_string_view(), |a, row| a.value(row)),
            DataType::Binary => Self::read(array.as_binary::<i32>(), |a, row| text(a.value(row))),
            DataType::LargeBinary => Self::read(array.as_binary::<i64>(), |a, row| text(a.value(row))),
            DataType::BinaryView => Self::read(array.as_binary_view(), |a, row| text(a.value(row))),
            DataType::FixedSizeBinary(_) => Self::read(array.as_fixed_size_binary(), |a, row| text(a.value(row))),
            DataType::Null => Self(Box::new(|_| None)),
            DataType::Dictionary(..) => {
                let dictionary = array.as_any_dictionary();
                let values = Self::of_array(dictionary.values())?;
                // With no values, every row is null.
                let keys = if dictionary.values().is_empty() { Vec::new() } else { dictionary.normalized_keys() };
                Self(Box::new(move |row| array.is_valid(row).then(|| values.get(keys[row]))?))
            }
            _ => return Self::times(array)
        ))
    }

    /// `None` for a null or a NaN.
    #[inline]
    pub fn get(&self, row: usize) -> Option<Cow<'a, str>> {
        self.0(row)
    }

    fn read<A: Array + ?Sized, T: Into<Cow<'a, str>>>(
        array: &'a A,
        value: impl Fn(&'a A, usize) -> T + Sync + 'a,
    ) -> Self {
        Self(Box::new(move |row| array.is_valid(row).then(|| value(array, row).into())))
    }

    fn spelled(array: &'a dyn Array, spell: impl Fn(usize) -> String + Sync + 'a) -> Self {
        Self::read(array, move |_, row| spell(row))
    }

    fn decimals<T: DecimalType>(array: &'a dyn Array) -> Self {
        Self::read(array.as_primitive::<T>(), PrimitiveArray::value_as_string)
    }

    fn times(array: &'a dyn Array) -> Option<Self> {
        use arrow_schema::TimeUnit::{Microsecond, Millisecond, Nanosecond, Second};
        Some(downcast_temporal_array!(
            array => Self::read(array, time),
            DataType::Duration(Second) => Self::read(array.as_primitive::<DurationSecondType>(), time),
            DataType::Duration(Millisecond) => Self::read(array.as_primitive::<DurationMillisecondType>(), time),
            DataType::Duration(Microsecond) => Self::read(array.as_primitive::<DurationMicrosecondType>(), time),
            DataType::Duration(Nanosecond) => Self::read(array.as_primitive::<DurationNanosecondType>(), time),
            _ => return None
        ))
    }
}

/// A time with a zone is given in UTC. One that the calendar cannot hold is given as its count and its type.
fn time<T: ArrowTemporalType>(array: &PrimitiveArray<T>, row: usize) -> String
where
    i64: From<T::Native>,
{
    let spelled = match array.data_type() {
        DataType::Date32 | DataType::Date64 => array.value_as_date(row).map(|date| date.to_string()),
        DataType::Timestamp(_, None) => array.value_as_datetime(row).map(|moment| moment.to_string()),
        DataType::Timestamp(..) => array.value_as_datetime(row).map(|moment| format!("{moment}Z")),
        DataType::Duration(_) => array.value_as_duration(row).map(|duration| duration.to_string()),
        _ => array.value_as_time(row).map(|time| time.to_string()),
    };
    spelled.unwrap_or_else(|| format!("{} as {}", i64::from(array.value(row)), array.data_type()))
}

/// Bytes as the text that they encode, or else with escapes.
fn text(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| bytes.escape_ascii().to_string().into(), Cow::from)
}

fn uuid(bytes: &[u8]) -> String {
    let dash = |at| if matches!(at, 4 | 6 | 8 | 10) { "-" } else { "" };
    bytes.iter().enumerate().map(|(at, byte)| format!("{}{byte:02x}", dash(at))).collect()
}
