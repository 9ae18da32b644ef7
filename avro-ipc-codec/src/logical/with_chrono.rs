//! Conversions to and from chrono's types.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Timelike, Utc};

use super::calendar::{DAY, SECOND};
use super::mapped::foreign;
use super::time::convert_by_nanos;
use super::{
    ConversionError, Date, LocalTimestampMicros, LocalTimestampMillis, LocalTimestampNanos,
    TimeMicros, TimeMillis, TimestampMicros, TimestampMillis, TimestampNanos,
};

fn to_nanos(time: DateTime<Utc>) -> Result<i128, ConversionError> {
    match i128::from(time.nanosecond()) {
        SECOND.. => {
            Err(ConversionError::new(format!("Avro has no leap second such as {}", time.time())))
        }
        fraction => Ok(i128::from(time.timestamp()) * SECOND + fraction),
    }
}

fn from_nanos(nanos: i128) -> Option<DateTime<Utc>> {
    let seconds = nanos.div_euclid(SECOND).try_into().ok()?;
    DateTime::from_timestamp(seconds, nanos.rem_euclid(SECOND) as u32)
}

convert_by_nanos! {
    Date => NaiveDate,
    |date| to_nanos(date.and_time(NaiveTime::MIN).and_utc()),
    |nanos| Some(from_nanos(nanos)?.date_naive())
}

convert_by_nanos! {
    TimeMillis, TimeMicros => NaiveTime,
    |time| to_nanos(DateTime::UNIX_EPOCH.date_naive().and_time(time).and_utc()),
    |nanos| Some(from_nanos(nanos).filter(|_| (0..DAY).contains(&nanos))?.time())
}

convert_by_nanos! {
    TimestampMillis, TimestampMicros, TimestampNanos => DateTime<Utc>, to_nanos, from_nanos
}

convert_by_nanos! {
    LocalTimestampMillis, LocalTimestampMicros, LocalTimestampNanos => NaiveDateTime,
    |time| to_nanos(time.and_utc()),
    |nanos| Some(from_nanos(nanos)?.naive_utc())
}

const ROUNDING: &str = "round it first, as with `SubsecRound::trunc_subsecs`";

foreign!(NaiveDate => Date, ROUNDING);
foreign!(NaiveTime => TimeMicros, ROUNDING);
foreign!(DateTime<Utc> => TimestampNanos, ROUNDING);
foreign!(NaiveDateTime => LocalTimestampNanos, ROUNDING);
