//! Conversions between the logical types and other crates', which also serve as oracles for text.

#[cfg(feature = "bigdecimal")]
#[test]
fn bigdecimal_agrees_on_numbers_of_every_length() {
    use avro_ipc::logical::{BigDecimal, Decimal};

    let mut rng = fastrand::Rng::with_seed(1);
    for length in (1..120).chain([4096]) {
        let bytes: Vec<u8> = (0..length).map(|_| rng.u8(..)).collect();
        let ours = BigDecimal::from_unscaled_bytes(&bytes, rng.i32(-5..200)).unwrap();
        let theirs = bigdecimal::BigDecimal::from(ours.clone());
        assert_eq!(ours.to_string().parse::<bigdecimal::BigDecimal>().unwrap(), theirs);
        assert_eq!(u64::from(ours.precision()), theirs.digits());
        assert_eq!(ours.to_string().parse().as_ref(), Ok(&ours));
        assert_eq!(theirs.try_into(), Ok(ours));
    }
    let price =
        |text: &str| Decimal::<4, 2>::try_from(text.parse::<bigdecimal::BigDecimal>().unwrap());
    assert_eq!(price("-1.5").unwrap().unscaled(), Some(-150));
    assert!(price("1.505").is_err() && price("100").is_err());
}

#[cfg(feature = "uuid")]
#[test]
fn uuid_agrees() {
    let theirs = uuid::Uuid::from_u128(0x0123_4567_89ab_cdef_0f1e_2d3c_4b5a_6978);
    let ours = avro_ipc::logical::Uuid::from(theirs);
    assert_eq!((ours.to_string(), uuid::Uuid::from(ours)), (theirs.to_string(), theirs));
}

/// Converts `$ours` and back, and checks that the library reads our text as the same value.
#[cfg(any(feature = "chrono", feature = "jiff"))]
macro_rules! agree {
    ($ours:expr, $theirs:ty) => {{
        let ours = $ours;
        let theirs = <$theirs>::try_from(ours).unwrap();
        assert_eq!(ours.to_string().parse::<$theirs>().unwrap(), theirs);
        assert_eq!(theirs.try_into(), Ok(ours));
    }};
}

#[cfg(any(feature = "chrono", feature = "jiff"))]
macro_rules! check_library {
    ($date:ty, $time:ty, $instant:ty, $local:ty) => {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let millis = rng.i64(-200_000_000_000_000..200_000_000_000_000);
            agree!(Date(rng.i32(-4_000_000..2_900_000)), $date);
            agree!(TimeMillis(rng.i32(0..86_400_000)), $time);
            agree!(TimeMicros(rng.i64(0..86_400_000_000)), $time);
            agree!(TimestampMillis(millis), $instant);
            agree!(TimestampMicros(millis * 1000 + 1), $instant);
            agree!(TimestampNanos(rng.i64(..)), $instant);
            agree!(LocalTimestampMillis(millis), $local);
            agree!(LocalTimestampMicros(millis * 1000 + 1), $local);
            agree!(LocalTimestampNanos(rng.i64(..)), $local);
        }
        assert!(<$date>::try_from(Date(i32::MAX)).is_err());
        assert!(<$time>::try_from(TimeMillis(86_400_000)).is_err());
        assert!(<$time>::try_from(TimeMillis(-1)).is_err());
        assert!(<$instant>::try_from(TimestampMillis(i64::MIN)).is_err());
        assert!(
            TimestampMillis::try_from(<$instant>::try_from(TimestampMicros(1)).unwrap()).is_err()
        );
        assert!(
            TimestampNanos::try_from("2300-01-01T00:00:00Z".parse::<$instant>().unwrap()).is_err()
        );
    };
}

#[cfg(feature = "jiff")]
#[test]
fn jiff_agrees() {
    use avro_ipc::logical::*;
    use jiff::{Span, Timestamp, civil};

    check_library!(civil::Date, civil::Time, Timestamp, civil::DateTime);
    let span = Span::new().years(1).weeks(1).hours(1).milliseconds(5);
    let duration = Duration { months: 12, days: 7, millis: 3_600_005 };
    assert_eq!(span.try_into(), Ok(duration));
    assert_eq!(Span::try_from(duration).unwrap().try_into(), Ok(duration));
    assert!(
        Duration::try_from(span.negate()).is_err()
            && Duration::try_from(span.nanoseconds(1)).is_err()
    );
    assert!(Span::try_from(Duration { months: u32::MAX, ..duration }).is_err());
}

#[cfg(feature = "chrono")]
#[test]
fn chrono_agrees() {
    use avro_ipc::logical::*;
    use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};

    check_library!(NaiveDate, NaiveTime, DateTime<Utc>, NaiveDateTime);
    let leap_second = NaiveTime::from_hms_milli_opt(12, 0, 59, 1500).unwrap();
    assert!(TimeMillis::try_from(leap_second).is_err());
}
