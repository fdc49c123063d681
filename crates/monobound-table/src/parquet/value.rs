//! What a stored value means.

use std::borrow::Cow;

use chrono::DateTime;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::schema::types::ColumnDescriptor;

use crate::MAX_CELL_BYTES;
use crate::error::{Fault, too_long};

const NANOS_IN_SECOND: i128 = 1_000_000_000;
pub(super) const NANOS_IN_DAY: i128 = 86_400 * NANOS_IN_SECOND;

/// A value as it is stored.
#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    Flag(bool),
    Integer(i128),
    Float(f64),
    Bytes(&'a [u8]),
}

/// How a column's values are to be understood.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Meaning {
    Flag,
    Integer { unsigned: bool },
    Float,
    Decimal { scale: u32 },
    Text,
    Uuid,
    Date,
    Time { nanos_in_unit: i128 },
    Timestamp { nanos_in_unit: i128, utc: bool },
}

impl Meaning {
    /// `None` for a column that does not hold numbers, text or times.
    pub fn of(column: &ColumnDescriptor) -> Option<Self> {
        use ConvertedType as Old;
        let nanos = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => 1_000_000,
            TimeUnit::MICROS => 1_000,
            TimeUnit::NANOS => 1,
        };
        Some(match (column.logical_type_ref(), column.converted_type(), column.physical_type()) {
            (Some(LogicalType::Timestamp(time)), ..) => {
                Self::Timestamp { nanos_in_unit: nanos(&time.unit), utc: time.is_adjusted_to_u_t_c }
            }
            (Some(LogicalType::Time(time)), ..) => Self::Time { nanos_in_unit: nanos(&time.unit) },
            (Some(LogicalType::Uuid), ..) => Self::Uuid,
            (Some(LogicalType::Float16), ..) | (_, Old::INTERVAL | Old::BSON, _) => return None,
            (_, Old::TIMESTAMP_MILLIS, _) => Self::Timestamp { nanos_in_unit: 1_000_000, utc: true },
            (_, Old::TIMESTAMP_MICROS, _) => Self::Timestamp { nanos_in_unit: 1_000, utc: true },
            (_, Old::TIME_MILLIS, _) => Self::Time { nanos_in_unit: 1_000_000 },
            (_, Old::TIME_MICROS, _) => Self::Time { nanos_in_unit: 1_000 },
            (_, Old::DATE, _) => Self::Date,
            (_, Old::DECIMAL, _) => Self::Decimal { scale: column.type_scale().try_into().ok().filter(|&s| s <= 38)? },
            (_, Old::UINT_8 | Old::UINT_16 | Old::UINT_32 | Old::UINT_64, _) => Self::Integer { unsigned: true },
            (.., Type::INT32 | Type::INT64) => Self::Integer { unsigned: false },
            (.., Type::INT96) => Self::Timestamp { nanos_in_unit: 1, utc: false },
            (.., Type::BOOLEAN) => Self::Flag,
            (.., Type::FLOAT | Type::DOUBLE) => Self::Float,
            (.., Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY) => Self::Text,
        })
    }

    /// Unsigned integers are stored in the bits of signed ones.
    #[inline]
    pub fn int32(self, stored: i32) -> i128 {
        if self == (Self::Integer { unsigned: true }) { stored.cast_unsigned().into() } else { stored.into() }
    }

    #[inline]
    pub fn int64(self, stored: i64) -> i128 {
        if self == (Self::Integer { unsigned: true }) { stored.cast_unsigned().into() } else { stored.into() }
    }

    /// A value as a CSV file would have it. Dates and times follow ISO 8601.
    pub fn text(self, value: Value<'_>) -> Result<Cow<'_, str>, Fault> {
        let unreadable = |what: &str| Fault::new(format!("holds {what}; convert the column to numbers or to text"));
        let moment = |nanos: i128| {
            let seconds = i64::try_from(nanos.div_euclid(NANOS_IN_SECOND)).ok();
            let moment = seconds.and_then(|s| DateTime::from_timestamp(s, nanos.rem_euclid(NANOS_IN_SECOND) as u32));
            moment.map(|moment| moment.naive_utc()).ok_or_else(|| unreadable("a time that is out of range"))
        };
        Ok(match (self, value) {
            (_, Value::Flag(flag)) => if flag { "true" } else { "false" }.into(),
            (_, Value::Float(number)) => number.to_string().into(),
            (Self::Decimal { scale }, Value::Integer(units)) => decimal(units, scale).into(),
            (Self::Decimal { scale }, Value::Bytes(bytes)) => {
                decimal(big_endian(bytes).ok_or_else(|| unreadable("a decimal of over 38 digits"))?, scale).into()
            }
            (Self::Date, Value::Integer(days)) => moment(days * NANOS_IN_DAY)?.date().to_string().into(),
            (Self::Time { nanos_in_unit }, Value::Integer(n)) => moment(n * nanos_in_unit)?.time().to_string().into(),
            (Self::Timestamp { nanos_in_unit, utc }, Value::Integer(n)) => {
                format!("{}{}", moment(n * nanos_in_unit)?, if utc { "Z" } else { "" }).into()
            }
            (_, Value::Integer(integer)) => itoa::Buffer::new().format(integer).to_owned().into(),
            (Self::Uuid, Value::Bytes(bytes)) => {
                let dash = |at| if matches!(at, 4 | 6 | 8 | 10) { "-" } else { "" };
                bytes.iter().enumerate().map(|(at, byte)| format!("{}{byte:02x}", dash(at))).collect()
            }
            (_, Value::Bytes(bytes)) if bytes.len() > MAX_CELL_BYTES => return Err(too_long("cell", MAX_CELL_BYTES)),
            (_, Value::Bytes(bytes)) => {
                str::from_utf8(bytes).map_err(|_| unreadable("bytes that are not text"))?.into()
            }
        })
    }
}

fn decimal(units: i128, scale: u32) -> String {
    let (sign, size, one) = (if units < 0 { "-" } else { "" }, units.unsigned_abs(), 10_u128.pow(scale));
    match scale as usize {
        0 => units.to_string(),
        digits => format!("{sign}{}.{:0digits$}", size / one, size % one),
    }
}

/// A two's complement integer of any length, if it fits.
fn big_endian(bytes: &[u8]) -> Option<i128> {
    let sign = -i128::from(*bytes.first()? >> 7);
    bytes.iter().try_fold(sign, |sum, &byte| Some(sum.checked_mul(256)? + i128::from(byte)))
}
