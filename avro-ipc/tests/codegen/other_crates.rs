//! The types of uuid, chrono, jiff, rust_decimal and bigdecimal, in derived and generated code.

use std::collections::{BTreeMap, HashMap};
use std::time::SystemTime;

use avro_ipc::logical::{self as own, BigDecimal, TimestampMillis};
use avro_ipc::schema::Schema;
use avro_ipc::{Avro, Channel, Context, Map, SystemError, codec};
use avro_ipc_build::Generator;
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use rust_decimal::Decimal;
use uuid::Uuid;

use crate::support::{evolve, round_trip};

fn of<T: std::str::FromStr<Err: std::fmt::Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

const ID: &str = "123e4567-e89b-12d3-a456-426614174000";

/// Checks that `text` has the same schema and bytes as a `T` and as an `L`.
macro_rules! same {
    ($text:expr => $logical:ty: $($theirs:ty),+) => {$(
        assert_eq!(<$theirs>::schema().to_string(), <$logical>::schema().to_string());
        assert_eq!(round_trip(&of::<$theirs>($text)), round_trip(&of::<$logical>($text)));
    )+};
}

#[test]
fn each_type_is_the_finest_logical_type_that_suits_it() {
    same!(ID => own::Uuid: Uuid);
    same!("1969-02-28" => own::Date: NaiveDate, jiff::civil::Date);
    same!("23:59:59.999999" => own::TimeMicros: NaiveTime, jiff::civil::Time);
    same!("1969-02-28T01:02:03.123456789Z" => own::TimestampNanos: DateTime<Utc>, jiff::Timestamp);
    same!("1969-02-28T01:02:03.123456789" => own::LocalTimestampNanos: NaiveDateTime, jiff::civil::DateTime);
    same!("-12.500" => BigDecimal: Decimal, bigdecimal::BigDecimal);
    let now = SystemTime::now();
    assert_eq!(round_trip(&now), round_trip(&DateTime::<Utc>::from(now)));
}

#[derive(Avro, Clone, Debug, Default, PartialEq)]
struct Sale {
    #[avro(logical = TimestampMillis, default)]
    at: DateTime<Utc>,
    #[avro(logical = Decimal<4, 2>, default = Some(Decimal::new(15, 1)))]
    price: Option<Decimal>,
    #[avro(logical = own::TimeMillis, default)]
    times: Vec<Option<NaiveTime>>,
    #[avro(logical = FixedUuid, default)]
    ids: Map<Uuid>,
    #[avro(logical = FixedDecimal<2, 4, 1>, default)]
    fees: BTreeMap<String, bigdecimal::BigDecimal>,
    #[avro(logical = TimestampMicros, default)]
    seen: Option<HashMap<String, jiff::Timestamp>>,
}

#[test]
fn an_attribute_chooses_the_logical_type_inside_containers_too() {
    #[derive(Avro, Debug, PartialEq)]
    #[avro(rename = "Sale")]
    struct Plain {
        #[avro(default)]
        at: TimestampMillis,
        #[avro(default = Some(of("1.50")))]
        price: Option<own::Decimal<4, 2>>,
        #[avro(default)]
        times: Vec<Option<own::TimeMillis>>,
        #[avro(default)]
        ids: Map<own::FixedUuid>,
        #[avro(default)]
        fees: BTreeMap<String, own::FixedDecimal<2, 4, 1>>,
        #[avro(default)]
        seen: Option<HashMap<String, own::TimestampMicros>>,
    }
    macro_rules! sample {
        ($name:ident) => {
            $name {
                at: of("2024-02-29T13:05:00.250Z"),
                price: Some(of("-99.9")),
                times: vec![None, Some(of("13:05:00.250"))],
                ids: Map::from([("a", of(ID))]),
                fees: [("b".to_owned(), of("2"))].into(),
                seen: Some([("c".to_owned(), of("2024-02-29T13:05:00.000001Z"))].into()),
            }
        };
    }
    assert_eq!(Sale::schema().to_string(), Plain::schema().to_string());
    assert_eq!(round_trip(&sample!(Sale)), round_trip(&sample!(Plain)));

    #[derive(Avro)]
    #[avro(rename = "Sale")]
    struct Older {
        at: i32,
    }
    let expected =
        Sale { at: of("1970-01-01T00:00:00.007Z"), price: Some(of("1.5")), ..Sale::default() };
    assert_eq!(evolve(&Older { at: 7 }), Ok(expected));
}

#[test]
fn a_value_that_does_not_fit_is_refused_with_its_field_and_what_to_do() {
    let refusal = |sale: Sale| codec::to_vec(&sale).unwrap_err().to_string();
    assert_eq!(
        refusal(Sale { at: of("2024-02-29T13:05:00.000000001Z"), ..Sale::default() }),
        "at: 1 ns after 2024-02-29T13:05:00Z is finer than timestamp-millis can hold; round it first, as with \
         `SubsecRound::trunc_subsecs`, or choose another logical type"
    );
    for (sale, expected) in [
        (Sale { at: of("2016-12-31T23:59:60Z"), ..Sale::default() }, "at: Avro has no leap second"),
        (
            Sale { times: vec![Some(of("23:59:60"))], ..Sale::default() },
            "times[0]: Avro has no leap",
        ),
        (Sale { price: Some(of("0.001")), ..Sale::default() }, "as with `round_dp`"),
        (Sale { price: Some(of("100")), ..Sale::default() }, "price: 100 has too many digits for"),
    ] {
        assert!(refusal(sale.clone()).contains(expected), "{}", refusal(sale));
    }
    let last = DateTime::from_timestamp_nanos(i64::MAX);
    round_trip(&last);
    let error = codec::to_vec(&(last + chrono::TimeDelta::nanoseconds(1))).unwrap_err();
    assert!(error.reason().contains("outside the range of timestamp-nanos"), "{error}");
}

#[test]
fn a_peers_value_that_does_not_fit_is_refused() {
    let error = evolve::<Vec<NaiveTime>, _>(&vec![own::TimeMicros(86_400_000_000)]).unwrap_err();
    assert_eq!(error.path(), "[0]");
    assert!(error.reason().contains("read it as a type of `avro_ipc::logical`"), "{error}");
    for days in [i32::MIN, i32::MAX] {
        assert!(evolve::<NaiveDate, _>(&own::Date(days)).is_err());
        assert!(evolve::<jiff::civil::Date, _>(&own::Date(days)).is_err());
    }
    for (text, expected) in [
        ("1E-28", Some("0.0000000000000000000000000001")),
        ("1E-29", None),
        ("10E-29", Some("0.0000000000000000000000000001")),
        ("0E-40", Some("0")),
        ("125E+3", Some("125000")),
        ("-79228162514264337593543950335.000000000000", Some("-79228162514264337593543950335")),
        ("79228162514264337593543950336", None),
        ("1E+2147483647", None),
        ("1E-2147483647", None),
    ] {
        let read = evolve::<Decimal, _>(&of::<BigDecimal>(text)).ok();
        assert_eq!(read.map(|number| number.to_string()).as_deref(), expected, "{text}");
    }
}

#[tokio::test]
async fn parameters_newtypes_and_variants_take_the_attribute() {
    #[derive(Avro, Debug, PartialEq)]
    struct Total(#[avro(logical = Decimal<9, 2>)] Decimal);

    #[derive(Avro, Debug, PartialEq)]
    enum Either {
        Coarse(#[avro(logical = TimeMillis)] NaiveTime),
        Fine(NaiveTime),
    }
    assert_eq!(round_trip(&Either::Coarse(of("00:00:00.001"))), [0, 2]);
    assert_eq!(round_trip(&Either::Fine(of("00:00:00.000001"))), [2, 2]);

    #[avro_ipc::service]
    trait Till {
        async fn add(
            &self,
            #[avro(logical = Decimal<4, 1>)] prices: Vec<Decimal>,
            #[avro(logical = Decimal<4, 2>)] tip: Option<Decimal>,
        ) -> Total {
            Total(prices.into_iter().chain(tip).sum())
        }
    }
    impl Till for () {}
    let client = TillClient::new(Channel::in_memory(TillServer::new(())));
    let total = client.add(&[of("1.5"), of("2")], Some(&of("0.25"))).await;
    assert_eq!(total.unwrap(), Total(of("3.75")));
    let error = client.add(&[of("0.25")], None).await.unwrap_err().to_string();
    assert!(error.contains("prices[0]: 0.25 has too many digits after the point"), "{error}");
}

macro_rules! ledger {
    ($module:ident $(, $library:ident)*) => {
        mod $module {
            #[cfg(feature = "serde")]
            avro_ipc::include_protocol!("tests/codegen/protocols/ledger.avdl", serde, logical_types($($library),*));
            #[cfg(not(feature = "serde"))]
            avro_ipc::include_protocol!("tests/codegen/protocols/ledger.avdl", logical_types($($library),*));
        }
    };
}

ledger!(plain);
ledger!(first, chrono, rust_decimal, uuid);
ledger!(second, jiff, bigdecimal);

#[test]
fn generated_types_have_the_chosen_crates_types_and_the_same_bytes() {
    let entry = first::Entry::default();
    assert_eq!((entry.id, entry.price), (of::<Uuid>(ID), Decimal::new(1250, 2)));
    assert_eq!((entry.fee.0, entry.exact), (Decimal::new(1, 3), Decimal::new(15, 1)));
    assert_eq!(entry.days, [None, NaiveDate::from_ymd_opt(1970, 1, 3)]);
    assert_eq!(second::Entry::default().closed, jiff::Timestamp::from_second(2).ok());

    let prices = Map::from([("a", of("-0.01"))]);
    for any in [
        plain::EntryAny::Null,
        own::TimeMillis(1).into(),
        own::TimeMicros(1000).into(),
        of::<own::Uuid>(ID).into(),
        of::<own::Decimal<4, 1>>("1.5").into(),
    ] {
        let plain = plain::Entry { any, prices: prices.clone(), ..Default::default() };
        let (first, second): (first::Entry, second::Entry) =
            (evolve(&plain).unwrap(), evolve(&plain).unwrap());
        assert_eq!(round_trip(&first), round_trip(&plain));
        assert_eq!(round_trip(&second), round_trip(&plain));
        #[cfg(feature = "serde")]
        {
            crate::plain_json::agrees(&first);
            crate::plain_json::agrees(&second);
        }
    }
}

#[cfg(feature = "serde")]
#[test]
fn serde_refuses_what_does_not_fit_and_names_the_field() {
    let entry = first::Entry { price: of("0.125"), ..Default::default() };
    let error = serde_json::to_string(&entry).unwrap_err().to_string();
    assert!(error.starts_with("price: 0.125 has too many digits after the point"), "{error}");
    let error = serde_json::from_str::<second::Entry>(r#"{"day": "+010000-01-01"}"#).unwrap_err();
    assert!(error.to_string().starts_with("day: +010000-01-01 is outside the range"), "{error}");
}

#[tokio::test]
async fn generated_services_take_and_return_the_chosen_types() {
    struct Clock;
    impl first::Ledger for Clock {
        async fn shift(
            &self,
            _: &Context,
            at: DateTime<Utc>,
            by: Option<Decimal>,
            ids: Vec<Uuid>,
        ) -> Result<Option<DateTime<Utc>>, SystemError> {
            assert_eq!(ids, [of::<Uuid>(ID)]);
            Ok(by.map(|by| at + chrono::TimeDelta::milliseconds(by.mantissa() as i64)))
        }
    }
    let channel = Channel::in_memory(first::LedgerServer::new(Clock));
    let (plain, first) =
        (plain::LedgerClient::new(channel.clone()), first::LedgerClient::new(channel));
    let shifted = plain.shift(TimestampMillis(1), Some(&of("0.02")), &[of(ID)]).await;
    assert_eq!(shifted.unwrap(), Some(TimestampMillis(3)));
    let shifted = first.shift(DateTime::UNIX_EPOCH, Some(&of("0.02")), &[of(ID)]).await;
    assert_eq!(shifted.unwrap(), DateTime::from_timestamp_millis(2));
}

/// The generator cannot ask the crates for their ranges, so this holds its copies of them to the truth.
#[test]
fn a_default_counts_only_if_the_chosen_type_holds_it() {
    let has_default = |library: &str, ty: &str, default: &str| {
        let field = format!(r#"{{"name": "f", "type": {ty}, "default": {default}}}"#);
        let record = format!(r#"{{"type": "record", "name": "R", "fields": [{field}]}}"#);
        let generator = Generator::new().schema("r", Schema::parse(&record).unwrap());
        generator.logical_types(library).generate().unwrap().code().contains("Default for R")
    };
    let local = |time| own::LocalTimestampMillis::from_nanos_floor(time).unwrap().0;
    let civil =
        |time: jiff::civil::DateTime| time.duration_since(of("1970-01-01T00:00")).as_nanos();
    let chrono =
        [DateTime::<Utc>::MIN_UTC, DateTime::<Utc>::MAX_UTC].map(|it| it.timestamp_millis());
    let jiff = [jiff::Timestamp::MIN, jiff::Timestamp::MAX].map(|it| it.as_millisecond());
    let civil = [jiff::civil::DateTime::MIN, jiff::civil::DateTime::MAX].map(civil).map(local);
    for (library, logical, [least, most]) in [
        ("chrono", "timestamp-millis", chrono),
        ("chrono", "time-micros", [0, 86_399_999_999]),
        ("jiff", "timestamp-millis", jiff),
        ("jiff", "local-timestamp-millis", civil),
    ] {
        let ty = format!(r#"{{"type": "long", "logicalType": "{logical}"}}"#);
        let counts = [least - 1, least, most, most + 1];
        let found = counts.map(|count| has_default(library, &ty, &count.to_string()));
        assert_eq!(found, [false, true, true, false], "{library}, {logical}");
    }
    let decimal = r#"{"type": "bytes", "logicalType": "decimal", "precision": 30, "scale": 29}"#;
    assert!(has_default("rust_decimal", decimal, r#""\u000a""#));
    assert!(!has_default("rust_decimal", decimal, r#""\u0001""#));
    assert!(has_default("bigdecimal", decimal, r#""\u0001""#));
}
