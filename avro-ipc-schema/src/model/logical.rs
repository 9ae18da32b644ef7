//! The logical types of the specification, recognised from a type's properties.

use super::Shape;
use crate::json::{Json, Object};

/// A valid logical type. An unknown or invalid one leaves the underlying type as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Logical {
    /// `decimal`, on `bytes` or a `fixed`.
    Decimal {
        /// The most digits that a value may have.
        precision: u32,
        /// How many of them follow the point.
        scale: u32,
    },
    /// `big-decimal`, on `bytes`: each value carries its scale.
    BigDecimal,
    /// `uuid`, on `string` or a `fixed` of 16 bytes.
    Uuid,
    /// `date`, on `int`.
    Date,
    /// `time-millis`, on `int`.
    TimeMillis,
    /// `time-micros`, on `long`.
    TimeMicros,
    /// `timestamp-millis`, on `long`.
    TimestampMillis,
    /// `timestamp-micros`, on `long`.
    TimestampMicros,
    /// `timestamp-nanos`, on `long`.
    TimestampNanos,
    /// `local-timestamp-millis`, on `long`.
    LocalTimestampMillis,
    /// `local-timestamp-micros`, on `long`.
    LocalTimestampMicros,
    /// `local-timestamp-nanos`, on `long`.
    LocalTimestampNanos,
    /// `duration`, on a `fixed` of 12 bytes.
    Duration,
}

impl Logical {
    /// The value of the `logicalType` property.
    pub fn name(self) -> &'static str {
        match self {
            Logical::Decimal { .. } => "decimal",
            Logical::BigDecimal => "big-decimal",
            Logical::Uuid => "uuid",
            Logical::Date => "date",
            Logical::TimeMillis => "time-millis",
            Logical::TimeMicros => "time-micros",
            Logical::TimestampMillis => "timestamp-millis",
            Logical::TimestampMicros => "timestamp-micros",
            Logical::TimestampNanos => "timestamp-nanos",
            Logical::LocalTimestampMillis => "local-timestamp-millis",
            Logical::LocalTimestampMicros => "local-timestamp-micros",
            Logical::LocalTimestampNanos => "local-timestamp-nanos",
            Logical::Duration => "duration",
        }
    }

    /// The properties that declare this logical type.
    pub(crate) fn props(self) -> Object {
        let mut props = Object::from([("logicalType".to_owned(), self.name().into())]);
        if let Logical::Decimal { precision, scale } = self {
            props.insert("precision".to_owned(), precision.into());
            props.insert("scale".to_owned(), scale.into());
        }
        props
    }

    pub(crate) fn recognise(shape: &Shape, props: &Object) -> Option<Logical> {
        use Logical::*;
        let name = props.get("logicalType")?.as_str()?;
        let candidates: &[Logical] = match shape {
            Shape::Bytes if name == "decimal" => return decimal(props, u32::MAX),
            Shape::Fixed(size) if name == "decimal" => return decimal(props, digits_in(*size)),
            Shape::Bytes => &[BigDecimal],
            Shape::String | Shape::Fixed(16) => &[Uuid],
            Shape::Fixed(12) => &[Duration],
            Shape::Int => &[Date, TimeMillis],
            Shape::Long => &[
                TimeMicros,
                TimestampMillis,
                TimestampMicros,
                TimestampNanos,
                LocalTimestampMillis,
                LocalTimestampMicros,
                LocalTimestampNanos,
            ],
            _ => &[],
        };
        candidates.iter().copied().find(|candidate| candidate.name() == name)
    }
}

fn decimal(props: &Object, max_precision: u32) -> Option<Logical> {
    let number = |value: &Json| u32::try_from(i32::try_from(value.as_i64()?).ok()?).ok();
    let precision = number(props.get("precision")?)?;
    let scale = props.get("scale").map_or(Some(0), number)?;
    ((1..=max_precision).contains(&precision) && scale <= precision)
        .then_some(Logical::Decimal { precision, scale })
}

/// How many decimal digits always fit a signed integer of `size` bytes.
fn digits_in(size: u32) -> u32 {
    ((8.0 * f64::from(size) - 1.0) * std::f64::consts::LOG10_2) as u32
}
