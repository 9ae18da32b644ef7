//! Every logical type against Java's own conversions, typed and dynamic.
//!
//! Java and a third-party Rust library each parse the same text, so that neither side's idea of
//! what the bytes mean comes from us.

use std::fmt::Debug;
use std::str::FromStr;

use avro_ipc::dynamic::Value;
use avro_ipc::logical::{
    BigDecimal, Date, Decimal, Duration, FixedDecimal, FixedUuid, LocalTimestampMicros,
    LocalTimestampMillis, LocalTimestampNanos, TimeMicros, TimeMillis, TimestampMicros,
    TimestampMillis, TimestampNanos, Uuid,
};
use avro_ipc::{Avro, codec};
use interop_tests::{Peer, Runtime};
use serde_json::json;

use crate::unhex;

/// Checks the bytes of a value that Java prints as `text`.
#[track_caller]
fn check_bytes<T: Avro + Debug + PartialEq>(java: &mut Peer, text: &str, value: &T) {
    let schema = T::schema();
    let ours = codec::to_vec(value).unwrap();
    let arguments = json!({"schema": schema.to_string(), "text": text, "hex": hex::encode(&ours)});
    assert_eq!(java.ask("decode_logical", arguments.clone()), text, "{schema}");

    let theirs = unhex(&java.ask("encode_logical", arguments));
    assert_eq!(theirs, ours, "{text} as {schema}");
    assert_eq!(&codec::from_slice::<T>(&theirs).unwrap(), value);
    let dynamic = Value::from_slice(&theirs, &schema).unwrap();
    assert_eq!(dynamic.to_vec(&schema).unwrap(), theirs, "{text} as {schema}");
}

/// Checks our type `T` and its conversions to and from the library type `L`.
#[track_caller]
fn check<T, L>(java: &mut Peer, texts: &[&str])
where
    T: Avro + Clone + Debug + PartialEq + FromStr<Err: Debug> + TryFrom<L, Error: Debug>,
    L: Clone + Debug + PartialEq + FromStr<Err: Debug> + TryFrom<T, Error: Debug>,
{
    for text in texts {
        let library: L = text.parse().unwrap();
        let value = T::try_from(library.clone()).unwrap();
        check_bytes(java, text, &value);
        assert_eq!(text.parse::<T>().unwrap(), value);
        assert_eq!(L::try_from(value).unwrap(), library);
    }
}

#[test]
fn decimals() {
    type Library = bigdecimal::BigDecimal;
    let java = &mut Peer::start(Runtime::Java);
    // Around the sizes at which two's complement needs another byte.
    let cents = ["0.00", "-0.01", "1.27", "1.28", "-1.28", "-1.29", "327.68", "-9999999.99"];
    check::<Decimal<9, 2>, Library>(java, &cents);
    check::<FixedDecimal<4, 9, 2>, Library>(java, &cents);
    check::<FixedDecimal<20, 9, 2>, Library>(java, &cents);

    let wide = ["-123456789012345678901234567890123456789012345.67890", "1.00000"];
    check::<Decimal<60, 5>, Library>(java, &wide);
    check::<FixedDecimal<26, 60, 5>, Library>(java, &wide);
    check::<BigDecimal, Library>(java, &[&cents[..], &wide, &["0", "1.25E+30", "-1E-40"]].concat());
}

#[test]
fn uuids_and_durations() {
    let java = &mut Peer::start(Runtime::Java);
    let uuids = ["123e4567-e89b-12d3-a456-426614174000", "ffffffff-0000-0000-8000-0000000000ff"];
    check::<Uuid, uuid::Uuid>(java, &uuids);
    check::<FixedUuid, uuid::Uuid>(java, &uuids);

    for (months, days, millis) in [(0, 0, 0), (1, 2, 3500), (u32::MAX, 1 << 31, 0x0102_0304)] {
        check_bytes(java, &format!("{months} {days} {millis}"), &Duration { months, days, millis });
    }
}

/// Checks a type against both jiff and chrono.
macro_rules! check_times {
    ($java:ident, $jiff:ty, $chrono:ty, $($ours:ty: $texts:expr),+) => {$(
        check::<$ours, $jiff>($java, &$texts);
        check::<$ours, $chrono>($java, &$texts);
    )+};
}

#[test]
fn dates_and_times() {
    use jiff::civil;
    let java = &mut Peer::start(Runtime::Java);
    check_times!(java, civil::Date, chrono::NaiveDate,
        Date: ["1970-01-01", "1969-12-31", "2024-02-29", "1582-10-10", "0001-01-01", "9999-12-31"]);
    check_times!(java, civil::Time, chrono::NaiveTime,
        TimeMillis: ["00:00:00.001", "13:05:09", "23:59:59.999"],
        TimeMicros: ["00:00:00.000001", "23:59:59.999999"]);
    check_times!(java, jiff::Timestamp, chrono::DateTime<chrono::Utc>,
        TimestampMillis: ["1970-01-01T00:00:00Z", "1969-12-31T23:59:59.999Z", "2400-02-29T13:05:09.250Z"],
        TimestampMicros: ["1900-01-01T00:00:00.000001Z", "2024-02-29T13:05:09.123456Z"],
        TimestampNanos: ["1900-01-01T00:00:01Z", "2262-04-11T23:47:16.854775807Z"]);
    check_times!(java, civil::DateTime, chrono::NaiveDateTime,
        LocalTimestampMillis: ["1969-12-31T23:59:59.999", "2024-03-31T02:30:01"],
        LocalTimestampMicros: ["1969-12-31T23:59:59.999999", "2024-02-29T13:05:09.123456"],
        LocalTimestampNanos: ["1900-01-01T00:00:01", "2024-02-29T13:05:09.123456789"]);
}

/// Java 1.12.1 reads these correctly, but writes them almost a second late.
#[test]
fn fractions_in_nanoseconds_before_1970() {
    let mut java = Peer::start(Runtime::Java);
    let mut check = |schema: avro_ipc::schema::Schema, bytes: Vec<u8>, text: &str| {
        let arguments = json!({"schema": schema.to_string(), "hex": hex::encode(bytes)});
        assert_eq!(java.ask("decode_logical", arguments), text);
    };
    let text = "1969-12-31T23:59:59.999999999Z";
    let instant: TimestampNanos = text.parse().unwrap();
    check(TimestampNanos::schema(), codec::to_vec(&instant).unwrap(), text);

    let text = "1900-01-01T00:00:00.000000001";
    let local: LocalTimestampNanos = text.parse().unwrap();
    check(LocalTimestampNanos::schema(), codec::to_vec(&local).unwrap(), text);
}
