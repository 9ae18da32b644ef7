//! serde support. Every type is its text form, except that in formats which are not meant for
//! people a date or time is its integer.

use std::fmt;
use std::str::FromStr;

use serde::de::{self, Deserialize, Deserializer, Visitor};
use serde::{Serialize, Serializer};

use super::{
    BigDecimal, ConversionError, Date, Decimal, Duration, FixedDecimal, FixedUuid,
    LocalTimestampMicros, LocalTimestampMillis, LocalTimestampNanos, TimeMicros, TimeMillis,
    TimestampMicros, TimestampMillis, TimestampNanos, Uuid,
};

/// Takes the text form, or an integer if `from_integer` makes something of it.
struct TextVisitor<T> {
    from_integer: fn(i64) -> Option<T>,
}

impl<T: FromStr<Err = ConversionError>> Visitor<'_> for TextVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the text form of {}", std::any::type_name::<T>())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, count: i64) -> Result<T, E> {
        (self.from_integer)(count)
            .ok_or_else(|| E::invalid_value(de::Unexpected::Signed(count), &self))
    }

    fn visit_u64<E: de::Error>(self, count: u64) -> Result<T, E> {
        self.visit_i64(count.try_into().map_err(E::custom)?)
    }
}

macro_rules! as_text {
    ($type:ty $(, $parameter:ident: $kind:ty)*) => {
        impl<$(const $parameter: $kind),*> Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de, $(const $parameter: $kind),*> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_str(TextVisitor { from_integer: |_| None })
            }
        }
    };
}

as_text!(BigDecimal);
as_text!(Decimal<PRECISION, SCALE>, PRECISION: u32, SCALE: u32);
as_text!(FixedDecimal<SIZE, PRECISION, SCALE>, SIZE: usize, PRECISION: u32, SCALE: u32);
as_text!(Duration);
as_text!(Uuid);
as_text!(FixedUuid);

macro_rules! as_text_or_count {
    ($($type:ident),+) => {$(
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                if serializer.is_human_readable() && Self::from_nanos(self.as_nanos()).is_ok() {
                    serializer.collect_str(self)
                } else {
                    self.0.serialize(serializer)
                }
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                if deserializer.is_human_readable() {
                    let from_integer = |count| TryFrom::try_from(count).ok().map(Self);
                    deserializer.deserialize_any(TextVisitor { from_integer })
                } else {
                    Deserialize::deserialize(deserializer).map(Self)
                }
            }
        }
    )+};
}

as_text_or_count!(Date, TimeMillis, TimeMicros, TimestampMillis, TimestampMicros, TimestampNanos);
as_text_or_count!(LocalTimestampMillis, LocalTimestampMicros, LocalTimestampNanos);
