//! Dates, times of day and timestamps: each is the integer that goes on the wire.

use std::fmt;
use std::str::FromStr;
use std::time::{SystemTime, UNIX_EPOCH};

use super::ConversionError;
use super::calendar::{self, DAY, SECOND};
use super::mapped::foreign;

const MILLISECOND: i128 = 1_000_000;
const MICROSECOND: i128 = 1_000;

macro_rules! counted {
    ($(#[$doc:meta])* $name:ident($raw:ty), $avro:literal, $unit:expr, $valid:expr,
     $write:ident, $parse:ident, $example:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub $raw);

        impl $name {
            /// The same count in nanoseconds.
            pub fn as_nanos(self) -> i128 {
                i128::from(self.0) * $unit
            }

            /// Converts a count of nanoseconds. Fails if it is out of range or finer than this
            /// type's unit.
            pub fn from_nanos(nanos: i128) -> Result<Self, ConversionError> {
                let floor = Self::from_nanos_floor(nanos)?;
                match nanos - floor.as_nanos() {
                    0 => Ok(floor),
                    excess => Err(ConversionError::inexact(format!(
                        "{excess} ns after {floor} is finer than {} can hold", $avro
                    ))),
                }
            }

            /// Converts a count of nanoseconds, rounding down. Fails if it is out of range.
            pub fn from_nanos_floor(nanos: i128) -> Result<Self, ConversionError> {
                match nanos.div_euclid($unit).try_into() {
                    Ok(count) if ($valid).contains(&nanos) => Ok(Self(count)),
                    _ => Err(ConversionError::range(format_args!("{nanos} ns"), $avro)),
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                if ($valid).contains(&self.as_nanos()) {
                    calendar::$write(f, self.as_nanos())
                } else {
                    write!(f, "{} ({} out of range)", self.0, $avro)
                }
            }
        }

        impl FromStr for $name {
            type Err = ConversionError;

            fn from_str(text: &str) -> Result<Self, ConversionError> {
                let expected = concat!("a ", $avro, " such as ", $example);
                let nanos = calendar::$parse(text);
                Self::from_nanos(nanos.ok_or_else(|| ConversionError::syntax(text, expected))?)
            }
        }
    };
}

counted! {
    /// The `date` logical type: days since 1970-01-01.
    Date(i32), "date", DAY, i128::MIN.., write_date, parse_date, "2024-02-29"
}

counted! {
    /// The `time-millis` logical type: milliseconds since midnight.
    TimeMillis(i32), "time-millis", MILLISECOND, 0..DAY, write_time, parse_time, "13:05:00.250"
}

counted! {
    /// The `time-micros` logical type: microseconds since midnight.
    TimeMicros(i64), "time-micros", MICROSECOND, 0..DAY, write_time, parse_time, "13:05:00.250"
}

macro_rules! timestamps {
    ($instant:ident, $local:ident, $instant_avro:literal, $local_avro:literal, $unit:expr, $units:literal) => {
        counted! {
            #[doc = concat!("The `", $instant_avro, "` logical type: ", $units, " since 1970-01-01T00:00:00Z.")]
            $instant(i64), $instant_avro, $unit, i128::MIN.., write_instant, parse_instant,
            "2024-02-29T13:05:00Z, with Z or an offset"
        }

        counted! {
            #[doc = concat!("The `", $local_avro, "` logical type: ", $units, " since 1970-01-01T00:00:00 on a clock in no particular zone.")]
            $local(i64), $local_avro, $unit, i128::MIN.., write_local, parse_local,
            "2024-02-29T13:05:00, without an offset"
        }

        impl $instant {
            /// The system clock, rounded down to this type's unit.
            ///
            /// # Panics
            /// If the clock is outside this type's range, which for nanoseconds ends in 2262.
            pub fn now() -> Self {
                Self::from_nanos_floor(system_nanos(SystemTime::now()))
                    .expect("the system clock is within a timestamp's range")
            }
        }

        impl TryFrom<SystemTime> for $instant {
            type Error = ConversionError;

            fn try_from(time: SystemTime) -> Result<Self, ConversionError> {
                Self::from_nanos(system_nanos(time))
            }
        }

        impl TryFrom<$instant> for SystemTime {
            type Error = ConversionError;

            fn try_from(time: $instant) -> Result<Self, ConversionError> {
                system_time(time.as_nanos()).ok_or_else(|| ConversionError::range(time, "SystemTime"))
            }
        }
    };
}

timestamps! {
    TimestampMillis, LocalTimestampMillis, "timestamp-millis", "local-timestamp-millis",
    MILLISECOND, "milliseconds"
}
timestamps! {
    TimestampMicros, LocalTimestampMicros, "timestamp-micros", "local-timestamp-micros",
    MICROSECOND, "microseconds"
}
timestamps! {
    TimestampNanos, LocalTimestampNanos, "timestamp-nanos", "local-timestamp-nanos",
    1, "nanoseconds"
}

foreign!(SystemTime => TimestampNanos);

fn system_nanos(time: SystemTime) -> i128 {
    match time.duration_since(UNIX_EPOCH) {
        Ok(after) => after.as_nanos() as i128,
        Err(before) => -(before.duration().as_nanos() as i128),
    }
}

fn system_time(nanos: i128) -> Option<SystemTime> {
    let seconds = (nanos.abs() / SECOND).try_into().ok()?;
    let distance = std::time::Duration::new(seconds, (nanos.abs() % SECOND) as u32);
    let time =
        if nanos < 0 { UNIX_EPOCH.checked_sub(distance) } else { UNIX_EPOCH.checked_add(distance) };
    // Some platforms count in units coarser than a nanosecond.
    time.filter(|&time| system_nanos(time) == nanos)
}

/// Implements `TryFrom` both ways between types of this module and a library's type, given the
/// library type's count of nanoseconds and its inverse.
#[cfg(any(feature = "chrono", feature = "jiff"))]
macro_rules! convert_by_nanos {
    ($($ours:ty),+ => $theirs:ty, $to_nanos:expr, $from_nanos:expr) => {$(
        impl TryFrom<$theirs> for $ours {
            type Error = ConversionError;

            fn try_from(time: $theirs) -> Result<Self, ConversionError> {
                let to_nanos: fn($theirs) -> Result<i128, ConversionError> = $to_nanos;
                Self::from_nanos(to_nanos(time)?)
            }
        }

        impl TryFrom<$ours> for $theirs {
            type Error = ConversionError;

            fn try_from(time: $ours) -> Result<Self, ConversionError> {
                let from_nanos: fn(i128) -> Option<$theirs> = $from_nanos;
                from_nanos(time.as_nanos())
                    .ok_or_else(|| ConversionError::range(time, stringify!($theirs)))
            }
        }
    )+};
}
#[cfg(any(feature = "chrono", feature = "jiff"))]
pub(super) use convert_by_nanos;
