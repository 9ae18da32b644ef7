//! The logical types' encodings and text forms.

use std::fmt::{Debug, Display};
use std::str::FromStr;
use std::time::{SystemTime, UNIX_EPOCH};

use avro_ipc::Avro;
use avro_ipc::codec::{self, DataErrorKind};
use avro_ipc::dynamic::Value;
use avro_ipc::logical::*;

/// Checks that text, the typed form and the dynamic form all agree with `bytes`.
#[track_caller]
fn check<T>(text: &str, bytes: &[u8])
where
    T: Avro + Clone + Debug + Display + PartialEq + FromStr<Err = ConversionError> + Into<Value>,
{
    let typed: T = text.parse().unwrap();
    assert_eq!(typed.to_string(), text);
    assert_eq!(codec::to_vec(&typed).unwrap(), bytes);
    assert_eq!(codec::from_slice::<T>(bytes).unwrap(), typed);
    assert_eq!(Value::from_slice(bytes, &T::schema()).unwrap(), typed.clone().into());
    assert_eq!(typed.into().to_vec(&T::schema()).unwrap(), bytes);
}

fn long(count: i64) -> Vec<u8> {
    codec::to_vec(&count).unwrap()
}

#[test]
fn decimals_are_shortest_on_bytes_and_sign_extended_on_fixed() {
    check::<Decimal<9, 2>>("0.00", &[2, 0]);
    check::<Decimal<9, 2>>("1.27", &[2, 0x7f]);
    check::<Decimal<9, 2>>("1.28", &[4, 0, 0x80]);
    check::<Decimal<9, 2>>("-1.28", &[2, 0x80]);
    check::<Decimal<9, 2>>("-1.29", &[4, 0xff, 0x7f]);
    check::<FixedDecimal<4, 9, 2>>("-0.01", &[0xff; 4]);
    check::<FixedDecimal<4, 9, 2>>("1.28", &[0, 0, 0, 0x80]);
    check::<BigDecimal>("-0.001", &[6, 2, 0xff, 6]);
    check::<BigDecimal>("5E+3", &[6, 2, 5, 5]);
    // Minus 2^128, the first power of 256 past what an i128 holds.
    let wide = [[0xff; 4].as_slice(), &[0; 16]].concat();
    check::<FixedDecimal<20, 45, 0>>("-340282366920938463463374607431768211456", &wide);
    assert_eq!(
        codec::from_slice::<Decimal<9, 2>>(&[6, 0xff, 0xff, 0xfe]).unwrap().unscaled(),
        Some(-2)
    );
}

#[test]
fn a_decimal_is_never_rounded() {
    type Price = Decimal<4, 2>;
    assert_eq!("+1.5e1".parse::<Price>().unwrap().unscaled(), Some(1500));
    assert_eq!("1.2300000".parse::<Price>().unwrap().unscaled(), Some(123));
    assert_eq!("0e999999999".parse::<Price>().unwrap().unscaled(), Some(0));
    for text in
        ["100", "0.001", "1e999999999", "1e-999999999", "", "-", ".", "1,5", "--1", "1e", "NaN"]
    {
        assert!(text.parse::<Price>().is_err(), "{text}");
    }
    assert!(Price::from_unscaled(-9999).is_ok() && Price::from_unscaled(-10_000).is_err());
}

#[test]
fn a_peers_decimal_with_too_many_digits_is_kept_but_not_sent_on() {
    let long_one = codec::from_slice::<Decimal<2, 1>>(&[4, 0x27, 0x10]).unwrap();
    assert_eq!(long_one.to_string(), "1000.0");
    assert_eq!(codec::to_vec(&long_one).unwrap_err().kind(), DataErrorKind::Invalid);
}

#[test]
fn a_peer_cannot_make_a_decimal_expensive_to_print() {
    let [largest, huge] = [4096, 4097].map(|len| codec::to_vec(&vec![1u8; len]).unwrap());
    assert!(codec::from_slice::<Decimal<9, 2>>(&largest).is_ok());
    assert_eq!(codec::from_slice::<Decimal<9, 2>>(&huge).unwrap_err().kind(), DataErrorKind::Limit);
    assert_eq!(BigDecimal::new(1, i32::MAX).to_string(), "1E-2147483647");
    assert_eq!("1E+2147483648".parse(), Ok(BigDecimal::new(1, i32::MIN)));
}

#[test]
fn decimals_sort_by_value() {
    let large = "9".repeat(50);
    let texts = [&format!("-{large}"), "-129", "-128", "-1", "0", "127", "128", &large];
    let numbers = texts.map(|text| text.parse::<Decimal<50, 0>>().unwrap());
    assert!(numbers.windows(2).all(|pair| pair[0] < pair[1]));
}

#[test]
fn uuids_and_durations_have_the_specified_layout() {
    let text = "00112233-4455-6677-8899-aabbccddeeff";
    check::<Uuid>(text, &[&[72], text.as_bytes()].concat());
    check::<FixedUuid>(text, &0x0011_2233_4455_6677_8899_aabb_ccdd_eeff_u128.to_be_bytes());
    assert_eq!(text.to_uppercase().parse::<Uuid>(), text.parse());
    assert!(text.replace('-', "0").parse::<Uuid>().is_err());

    check::<Duration>("P1M2DT0.259S", &[1, 0, 0, 0, 2, 0, 0, 0, 3, 1, 0, 0]);
    assert_eq!(
        "P1Y1M1W1DT1H1M1.5S".parse(),
        Ok(Duration { months: 13, days: 8, millis: 3_661_500 })
    );
    for text in ["P", "PT", "P1", "P-1D", "P1D1M", "PT0.0001S", "PT4294968S"] {
        assert!(text.parse::<Duration>().is_err(), "{text}");
    }
}

#[test]
fn a_peers_uuid_that_is_not_one_is_malformed() {
    let error = codec::from_slice::<Uuid>(b"\x06n/a").unwrap_err();
    assert_eq!(error.kind(), DataErrorKind::Malformed, "{error}");
}

#[test]
fn dates_and_times_count_from_the_epoch() {
    check::<Date>("2024-02-29", &long(19_782));
    check::<Date>("0000-01-01", &long(-719_528));
    check::<Date>("+5881580-07-11", &long(i32::MAX.into()));
    check::<TimeMillis>("23:59:59.999", &long(86_399_999));
    check::<TimeMicros>("00:00:00.000001", &long(1));
    check::<TimestampMillis>("2000-01-01T10:00:00Z", &long(946_720_800_000));
    check::<TimestampMillis>("-292275055-05-16T16:47:04.192Z", &long(i64::MIN));
    check::<TimestampMicros>("1969-12-31T23:59:59.999999Z", &long(-1));
    check::<TimestampNanos>("2262-04-11T23:47:16.854775807Z", &long(i64::MAX));
    check::<LocalTimestampMillis>("2000-01-01T12:00:00", &long(946_728_000_000));
    check::<LocalTimestampMicros>("1970-01-01T00:00:00.001", &long(1000));
    check::<LocalTimestampNanos>("1970-01-01T00:00:00.000000001", &long(1));
    for text in ["2000-01-01T12:00:00+02:00", "2000-01-01 04:30-0530", "2000-01-01t11:00:00.0+01"] {
        assert_eq!(text.parse(), Ok(TimestampMillis(946_720_800_000)), "{text}");
    }
}

#[test]
fn a_time_that_is_unclear_too_fine_or_out_of_range_is_refused() {
    for text in [
        "2000-01-01T12:00:00",
        "2000-01-01",
        "2000-01-01T12:00:00.0001Z",
        "2000-01-01T23:59:60Z",
        "é-",
    ] {
        assert!(text.parse::<TimestampMillis>().is_err(), "{text}");
    }
    for text in ["1900-02-29", "2024-13-01", "24-01-01", "01/02/2024", "+9999999-01-01"] {
        assert!(text.parse::<Date>().is_err(), "{text}");
    }
    assert!("2000-01-01T12:00:00Z".parse::<LocalTimestampMillis>().is_err());
    assert!("2263-01-01T00:00:00Z".parse::<TimestampNanos>().is_err());
    assert!("24:00:00".parse::<TimeMillis>().is_err());
    assert_eq!(TimeMillis(-1).to_string(), "-1 (time-millis out of range)");
}

#[test]
fn system_time_converts_exactly_or_not_at_all() {
    let before = UNIX_EPOCH - std::time::Duration::from_micros(1500);
    assert_eq!(before.try_into(), Ok(TimestampMicros(-1500)));
    assert_eq!(SystemTime::try_from(TimestampMicros(-1500)), Ok(before));
    assert!(TimestampMillis::try_from(before).is_err());
    assert_eq!(TimestampMillis::from_nanos_floor(-1_500_000), Ok(TimestampMillis(-2)));
    assert!(TimestampMillis::now() > "2020-01-01T00:00Z".parse().unwrap());
}
