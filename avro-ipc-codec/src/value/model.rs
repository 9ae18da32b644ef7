//! [`Value`], with its accessors and its conversions from Rust's own types.

use std::ops::Index;

use bytes::Bytes;

use super::{Fixed, Record, Symbol};
use crate::logical::{
    BigDecimal, Date, Decimal, Duration, FixedDecimal, FixedUuid, LocalTimestampMicros,
    LocalTimestampMillis, LocalTimestampNanos, TimeMicros, TimeMillis, TimestampMicros,
    TimestampMillis, TimestampNanos, Uuid,
};
use crate::typed::Map;

/// A value of any Avro type. It displays as plain JSON; `{:#}` indents it.
///
/// A union has no variant of its own: its value is that of the branch. A value that was read, or
/// has been through [`fit`](Self::fit), has the variant of its type. One that you build can be
/// looser, such as a `Map` for a record or a `String` for an enum.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// A `null`.
    #[default]
    Null,
    /// A `boolean`.
    Boolean(bool),
    /// An `int`.
    Int(i32),
    /// A `long`.
    Long(i64),
    /// A `float`.
    Float(f32),
    /// A `double`.
    Double(f64),
    /// A `bytes`.
    Bytes(Bytes),
    /// A `string`. Also a `uuid` on `string` that has upper-case digits or is malformed.
    String(String),
    /// An `array`.
    Array(Vec<Value>),
    /// A `map`.
    Map(Map<Value>),
    /// A `record`, an `error`, or the parameters of a message.
    Record(Record),
    /// An `enum`.
    Enum(Symbol),
    /// A `fixed`. One with a logical type takes this variant only in a union where another branch
    /// has the same logical type, since nothing but its name tells the two apart.
    Fixed(Fixed),
    /// A `decimal` or `big-decimal`.
    Decimal(BigDecimal),
    /// A `uuid` on `fixed`, or one on `string` that is in lower case.
    Uuid(Uuid),
    /// A `date`.
    Date(Date),
    /// A `time-millis`.
    TimeMillis(TimeMillis),
    /// A `time-micros`.
    TimeMicros(TimeMicros),
    /// A `timestamp-millis`.
    TimestampMillis(TimestampMillis),
    /// A `timestamp-micros`.
    TimestampMicros(TimestampMicros),
    /// A `timestamp-nanos`.
    TimestampNanos(TimestampNanos),
    /// A `local-timestamp-millis`.
    LocalTimestampMillis(LocalTimestampMillis),
    /// A `local-timestamp-micros`.
    LocalTimestampMicros(LocalTimestampMicros),
    /// A `local-timestamp-nanos`.
    LocalTimestampNanos(LocalTimestampNanos),
    /// A `duration`.
    Duration(Duration),
}

impl Value {
    /// A `Map` of these entries, which also serves as a record or as a message's parameters.
    pub fn object<K: Into<String>>(entries: impl IntoIterator<Item = (K, Value)>) -> Self {
        Self::Map(entries.into_iter().collect())
    }

    /// The field of a record, or the entry of a map.
    pub fn get(&self, name: &str) -> Option<&Value> {
        match self {
            Self::Record(record) => record.get(name),
            Self::Map(entries) => entries.get(name),
            _ => None,
        }
    }

    /// Like [`get`](Self::get), for changing the value.
    pub fn get_mut(&mut self, name: &str) -> Option<&mut Value> {
        match self {
            Self::Record(record) => record.get_mut(name),
            Self::Map(entries) => entries.get_mut(name),
            _ => None,
        }
    }

    /// Whether this is `Null`.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The value of a `Boolean`.
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Boolean(value) = self { Some(*value) } else { None }
    }

    /// The value of an `Int` or `Long`, or the count that a date, time or timestamp is stored as.
    pub fn as_i64(&self) -> Option<i64> {
        match self {
            Self::Int(value) => Some((*value).into()),
            Self::Long(value) => Some(*value),
            _ => Some(self.as_count()?.1),
        }
    }

    /// The value of a `Float` or `Double`.
    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Float(value) => Some((*value).into()),
            Self::Double(value) => Some(*value),
            _ => None,
        }
    }

    /// The text of a `String`, or the symbol of an `Enum`.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            Self::Enum(symbol) => Some(symbol.as_str()),
            _ => None,
        }
    }

    /// The contents of a `Bytes` or `Fixed`.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Bytes(bytes) => Some(bytes),
            Self::Fixed(fixed) => Some(fixed.as_bytes()),
            _ => None,
        }
    }

    /// The items of an `Array`.
    pub fn as_array(&self) -> Option<&[Value]> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    /// The entries of a `Map`.
    pub fn as_map(&self) -> Option<&Map<Value>> {
        if let Self::Map(entries) = self { Some(entries) } else { None }
    }

    /// The fields of a `Record`.
    pub fn as_record(&self) -> Option<&Record> {
        if let Self::Record(record) = self { Some(record) } else { None }
    }

    /// The schema that a `Record`, `Enum` or `Fixed` carries.
    pub fn schema(&self) -> Option<&crate::schema::Schema> {
        match self {
            Self::Record(record) => Some(record.schema()),
            Self::Enum(symbol) => Some(symbol.schema()),
            Self::Fixed(fixed) => Some(fixed.schema()),
            _ => None,
        }
    }
}

/// Panics if [`Value::get`] would return `None`.
impl Index<&str> for Value {
    type Output = Value;

    #[track_caller]
    fn index(&self, name: &str) -> &Value {
        let Some(value) = self.get(name) else { panic!("the value has no field or key {name:?}") };
        value
    }
}

/// Panics unless the value is an array with that item.
impl Index<usize> for Value {
    type Output = Value;

    #[track_caller]
    fn index(&self, position: usize) -> &Value {
        &self.as_array().expect("the value is not an array")[position]
    }
}

macro_rules! value_from {
    ($($variant:ident: $($source:ty),+;)+) => {$($(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )+)+};
}

value_from! {
    Boolean: bool;
    Int: i32;
    Long: i64, u32;
    Float: f32;
    Double: f64;
    Bytes: Bytes, Vec<u8>;
    String: String, &str;
    Map: Map<Value>;
    Record: Record;
    Enum: Symbol;
    Fixed: Fixed;
    Decimal: BigDecimal;
    Uuid: Uuid, FixedUuid;
    Date: Date;
    TimeMillis: TimeMillis;
    TimeMicros: TimeMicros;
    TimestampMillis: TimestampMillis;
    TimestampMicros: TimestampMicros;
    TimestampNanos: TimestampNanos;
    LocalTimestampMillis: LocalTimestampMillis;
    LocalTimestampMicros: LocalTimestampMicros;
    LocalTimestampNanos: LocalTimestampNanos;
    Duration: Duration;
}

impl From<()> for Value {
    fn from((): ()) -> Self {
        Self::Null
    }
}

impl From<&[u8]> for Value {
    fn from(bytes: &[u8]) -> Self {
        Self::Bytes(Bytes::copy_from_slice(bytes))
    }
}

impl<const PRECISION: u32, const SCALE: u32> From<Decimal<PRECISION, SCALE>> for Value {
    fn from(number: Decimal<PRECISION, SCALE>) -> Self {
        Self::Decimal(number.into())
    }
}

impl<const SIZE: usize, const PRECISION: u32, const SCALE: u32>
    From<FixedDecimal<SIZE, PRECISION, SCALE>> for Value
{
    fn from(number: FixedDecimal<SIZE, PRECISION, SCALE>) -> Self {
        Self::Decimal(number.into())
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::Array(items.into_iter().map(Into::into).collect())
    }
}
