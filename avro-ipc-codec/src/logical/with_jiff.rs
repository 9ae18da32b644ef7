//! Conversions to and from jiff's types.

use jiff::civil::{self, DateTime};
use jiff::{SignedDuration, Span, Timestamp};

use super::calendar::SECOND;
use super::mapped::foreign;
use super::time::convert_by_nanos;
use super::{
    ConversionError, Date, Duration, LocalTimestampMicros, LocalTimestampMillis,
    LocalTimestampNanos, TimeMicros, TimeMillis, TimestampMicros, TimestampMillis, TimestampNanos,
};

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

fn duration(nanos: i128) -> Option<SignedDuration> {
    Some(SignedDuration::new((nanos / SECOND).try_into().ok()?, (nanos % SECOND) as i32))
}

convert_by_nanos! {
    Date => civil::Date,
    |date| Ok(date.duration_since(EPOCH.date()).as_nanos()),
    |nanos| Some(EPOCH.checked_add(duration(nanos)?).ok()?.date())
}

convert_by_nanos! {
    TimeMillis, TimeMicros => civil::Time,
    |time| Ok(time.duration_since(civil::Time::midnight()).as_nanos()),
    |nanos| civil::Time::midnight().checked_add(duration(nanos)?).ok()
}

convert_by_nanos! {
    TimestampMillis, TimestampMicros, TimestampNanos => Timestamp,
    |time| Ok(time.as_nanosecond()),
    |nanos| Timestamp::from_duration(duration(nanos)?).ok()
}

convert_by_nanos! {
    LocalTimestampMillis, LocalTimestampMicros, LocalTimestampNanos => DateTime,
    |time| Ok(time.duration_since(EPOCH).as_nanos()),
    |nanos| EPOCH.checked_add(duration(nanos)?).ok()
}

const ROUNDING: &str = "round it first, as with `round`";

foreign!(civil::Date => Date, ROUNDING);
foreign!(civil::Time => TimeMicros, ROUNDING);
foreign!(Timestamp => TimestampNanos, ROUNDING);
foreign!(DateTime => LocalTimestampNanos, ROUNDING);

impl TryFrom<Duration> for Span {
    type Error = ConversionError;

    fn try_from(duration: Duration) -> Result<Self, ConversionError> {
        Span::new()
            .try_months(i64::from(duration.months))
            .and_then(|span| span.try_days(i64::from(duration.days)))
            .and_then(|span| span.try_milliseconds(i64::from(duration.millis)))
            .map_err(|_| ConversionError::range(duration, "Span"))
    }
}

impl TryFrom<Span> for Duration {
    type Error = ConversionError;

    fn try_from(span: Span) -> Result<Self, ConversionError> {
        let months = i128::from(span.get_years()) * 12 + i128::from(span.get_months());
        let days = i128::from(span.get_weeks()) * 7 + i128::from(span.get_days());
        let clock = SignedDuration::try_from(span.years(0).months(0).weeks(0).days(0));
        let nanos = clock.map_err(|_| ConversionError::range(span, "duration"))?.as_nanos();
        if nanos % 1_000_000 != 0 {
            return Err(ConversionError::new(format!("{span} is finer than duration can hold")));
        }
        Self::from_parts(months, days, nanos / 1_000_000)
            .ok_or_else(|| ConversionError::range(span, "duration"))
    }
}
