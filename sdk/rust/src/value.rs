use std::borrow::Cow;
use std::fmt;

use crate::wire::{array, text};

/// The family of a column's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// Signed integers.
    Int = 1,
    /// Unsigned integers, YEAR and BIT.
    Uint,
    /// FLOAT.
    Float,
    /// DOUBLE.
    Double,
    /// Text such as `-12.50`.
    Decimal,
    /// Also ENUM, SET, UUID and INET.
    Text,
    /// Binary and spatial types.
    Bytes,
    /// Text such as `2026-12-25`.
    Date,
    /// Text such as `-838:59:59`.
    Time,
    /// Text such as `2026-12-25 10:00:00`.
    DateTime,
    /// Text such as `2026-12-25T10:00:00.123Z`.
    Timestamp,
    /// JSON text.
    Json,
    /// VECTOR.
    Vector,
}

impl Kind {
    pub(crate) fn from_wire(number: u8) -> Self {
        use Kind::*;
        [Int, Uint, Float, Double, Decimal, Text, Bytes, Date, Time, DateTime, Timestamp, Json, Vector][usize::from(number) - 1]
    }
}

/// A column's value.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// SQL NULL.
    Null,
    /// The binlog did not carry the column.
    Absent,
    /// A signed integer.
    Int(i64),
    /// An unsigned integer, YEAR or BIT.
    Uint(u64),
    /// A FLOAT.
    Float(f32),
    /// A DOUBLE.
    Double(f64),
    /// Text, a DECIMAL, JSON, a date or a time.
    Text(Cow<'a, str>),
    /// A binary or spatial value.
    Bytes(Cow<'a, [u8]>),
    /// A VECTOR.
    Vector(Vec<f32>),
}

impl<'a> Value<'a> {
    pub(crate) fn decode(kind: Kind, data: &'a [u8]) -> Self {
        match kind {
            Kind::Int => Self::Int(i64::from_le_bytes(array(data))),
            Kind::Uint => Self::Uint(u64::from_le_bytes(array(data))),
            Kind::Float => Self::Float(f32::from_le_bytes(array(data))),
            Kind::Double => Self::Double(f64::from_le_bytes(array(data))),
            Kind::Bytes => Self::Bytes(data.into()),
            Kind::Vector => Self::Vector(data.chunks(4).map(|n| f32::from_le_bytes(array(n))).collect()),
            _ => Self::Text(text(data).into()),
        }
    }

    /// Tells whether this is neither NULL nor absent.
    pub fn is_present(&self) -> bool {
        !matches!(self, Self::Null | Self::Absent)
    }

    /// Copies what is borrowed, so that the value can outlive its change.
    pub fn into_owned(self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Absent => Value::Absent,
            Self::Int(n) => Value::Int(n),
            Self::Uint(n) => Value::Uint(n),
            Self::Float(n) => Value::Float(n),
            Self::Double(n) => Value::Double(n),
            Self::Text(text) => text.into_owned().into(),
            Self::Bytes(bytes) => bytes.into_owned().into(),
            Self::Vector(numbers) => Value::Vector(numbers),
        }
    }

    pub(crate) fn kind(&self) -> Kind {
        match self {
            Self::Null | Self::Absent | Self::Text(_) => Kind::Text,
            Self::Int(_) => Kind::Int,
            Self::Uint(_) => Kind::Uint,
            Self::Float(_) => Kind::Float,
            Self::Double(_) => Kind::Double,
            Self::Bytes(_) => Kind::Bytes,
            Self::Vector(_) => Kind::Vector,
        }
    }

    /// Text stands for the kinds that are written as text, whose syntax Sluice checks.
    pub(crate) fn fits(&self, column: Kind) -> bool {
        match self {
            Self::Null | Self::Absent => true,
            Self::Text(_) => !matches!(column, Kind::Int | Kind::Uint | Kind::Float | Kind::Double | Kind::Vector),
            _ => self.kind() == column,
        }
    }
}

/// Numbers in decimal and text as it is. NULL and absent are empty.
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Null | Self::Absent => Ok(()),
            Self::Int(n) => n.fmt(f),
            Self::Uint(n) => n.fmt(f),
            Self::Float(n) => n.fmt(f),
            Self::Double(n) => n.fmt(f),
            Self::Text(text) => text.fmt(f),
            Self::Bytes(bytes) => String::from_utf8_lossy(bytes).fmt(f),
            Self::Vector(numbers) => write!(f, "{numbers:?}"),
        }
    }
}

macro_rules! into_value {
    ($($source:ty => $variant:ident),*) => {$(
        impl<'a> From<$source> for Value<'a> {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

into_value!(i32 => Int, i64 => Int, u32 => Uint, u64 => Uint, f32 => Float, f64 => Double, Vec<f32> => Vector);
into_value!(&'a str => Text, String => Text, Cow<'a, str> => Text, &'a [u8] => Bytes, Vec<u8> => Bytes);

/// `None` is NULL.
impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// A type that [`Row::get`](crate::Row::get) can read a column as.
pub trait FromValue<'a>: Sized {
    /// Converts a value that is present, or gives `None` if this type cannot hold it.
    fn from_value(value: Value<'a>) -> Option<Self>;
}

macro_rules! from_value {
    ($target:ty: $($pattern:pat => $result:expr),*) => {
        impl<'a> FromValue<'a> for $target {
            fn from_value(value: Value<'a>) -> Option<Self> {
                match value {
                    $($pattern => $result,)*
                    _ => None,
                }
            }
        }
    };
}

from_value!(i64: Value::Int(n) => Some(n), Value::Uint(n) => n.try_into().ok());
from_value!(u64: Value::Uint(n) => Some(n), Value::Int(n) => n.try_into().ok());
from_value!(bool: Value::Int(n) => Some(n != 0), Value::Uint(n) => Some(n != 0));
from_value!(f64: Value::Int(n) => Some(n as f64), Value::Uint(n) => Some(n as f64),
    Value::Float(n) => Some(n.into()), Value::Double(n) => Some(n), Value::Text(text) => text.parse().ok());
from_value!(&'a str: Value::Text(Cow::Borrowed(text)) => Some(text));
from_value!(String: Value::Text(text) => Some(text.into_owned()));
from_value!(&'a [u8]: Value::Bytes(Cow::Borrowed(bytes)) => Some(bytes), Value::Text(Cow::Borrowed(text)) => Some(text.as_bytes()));
from_value!(Vec<f32>: Value::Vector(numbers) => Some(numbers));
