//! Avro's logical types as plain Rust types.
//!
//! | Logical type | Rust type | Text form | Converts to and from |
//! |---|---|---|---|
//! | `decimal` | [`Decimal`], [`FixedDecimal`] | `-12.50` | `rust_decimal::Decimal`, `bigdecimal::BigDecimal` |
//! | `big-decimal` | [`BigDecimal`] | `-12.50`, `125E+3` | The same |
//! | `uuid` | [`Uuid`], [`FixedUuid`] | `123e4567-e89b-12d3-a456-426614174000` | `uuid::Uuid` |
//! | `date` | [`Date`] | `2024-02-29` | jiff's `Date`, chrono's `NaiveDate` |
//! | `time-*` | [`TimeMillis`], [`TimeMicros`] | `13:05:00.250` | jiff's `Time`, chrono's `NaiveTime` |
//! | `timestamp-*` | [`TimestampMillis`], [`TimestampMicros`], [`TimestampNanos`] | `2024-02-29T13:05:00.250Z` | `SystemTime`, jiff's `Timestamp`, chrono's `DateTime` |
//! | `local-timestamp-*` | [`LocalTimestampMillis`], [`LocalTimestampMicros`], [`LocalTimestampNanos`] | `2024-02-29T13:05:00.250` | jiff's `DateTime`, chrono's `NaiveDateTime` |
//! | `duration` | [`Duration`] | `P1M2DT3.500S` | jiff's `Span` |
//!
//! The text form is what `Display`, `FromStr`, plain JSON and serde use. The conversions come with
//! the feature named after the crate. None of them rounds or wraps: one that could lose anything is
//! a `TryFrom` that fails with a [`ConversionError`].
//!
//! Except for `Span`, the types in the last column implement `Avro` themselves, as the finest logical
//! type that suits them. `#[avro(logical = TimestampMillis)]` on a field chooses another.
//!
//! ```
//! use avro_ipc_codec::logical::{Decimal, TimestampMillis};
//!
//! let price: Decimal<9, 2> = "-12.5".parse()?;
//! assert_eq!(price.unscaled(), Some(-1250));
//! assert!("0.125".parse::<Decimal<9, 2>>().is_err());
//! assert_eq!("2000-01-01T12:00:00+02:00".parse(), Ok(TimestampMillis(946_720_800_000)));
//! # Ok::<(), avro_ipc_codec::logical::ConversionError>(())
//! ```

mod big_decimal;
mod calendar;
mod decimal;
mod duration;
mod encoding;
mod error;
pub(crate) mod mapped;
mod time;
mod unscaled;
mod uuid;
#[cfg(feature = "bigdecimal")]
mod with_bigdecimal;
#[cfg(feature = "chrono")]
mod with_chrono;
#[cfg(feature = "jiff")]
mod with_jiff;
#[cfg(feature = "rust_decimal")]
mod with_rust_decimal;
#[cfg(feature = "serde")]
mod with_serde;

pub use self::big_decimal::BigDecimal;
pub use self::decimal::{Decimal, FixedDecimal};
pub use self::duration::Duration;
pub use self::error::ConversionError;
pub use self::time::{
    Date, LocalTimestampMicros, LocalTimestampMillis, LocalTimestampNanos, TimeMicros, TimeMillis,
    TimestampMicros, TimestampMillis, TimestampNanos,
};
pub use self::uuid::{FixedUuid, Uuid};
