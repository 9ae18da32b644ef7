//! The JSON reader and printer.

use avro_ipc_schema::Json;

use crate::assert_says;

#[test]
fn values_keep_their_order_and_exact_integers() {
    for (text, printed) in [
        (r#"{"b": 1, "a": 2, "b": 3}"#, r#"{"b":3,"a":2}"#),
        (
            "[9223372036854775807, -9223372036854775809]",
            "[9223372036854775807,-9223372036854775809]",
        ),
        ("[NaN, Infinity, -Infinity]", r#"["NaN","Infinity","-Infinity"]"#),
        ("[1e7, 1e-3, 25e-5, -0, -0.0]", "[1.0E7,0.001,2.5E-4,0,-0.0]"),
        (r#""\ud83d\ude00\u00e9\u001f\/""#, "\"😀é\\u001F/\""),
        ("/**/ [ // a\r [], {} ] // b", "[[],{}]"),
    ] {
        assert_eq!(Json::parse(text).unwrap().to_string(), printed);
    }
}

#[test]
fn the_alternate_form_is_indented() {
    let value = Json::parse(r#"{"a":[1,{}],"b":[]}"#).unwrap();
    assert_eq!(format!("{value:#}"), "{\n  \"a\": [\n    1,\n    {}\n  ],\n  \"b\": []\n}");
}

#[test]
fn faults_are_named() {
    for (text, cause) in [
        ("", "found the end of the text"),
        ("[1,]", "trailing comma"),
        ("[1 2]", "expected `,` or `]`, found `2`"),
        ("{a:1}", "expected a string in double quotes"),
        ("\"open", "not closed"),
        ("/* open", "never closed"),
        (r#""\ud83d""#, "invalid escape"),
        (r#""\u+123""#, "invalid escape"),
        (r#""\é""#, "invalid escape"),
        ("1 1", "expected the end of the text"),
    ] {
        assert_says(Json::parse(text).unwrap_err(), cause);
    }
    for number in ["01", "1.", ".5", "+1", "1e", "0x1", "nan", "inf", "1L", "--1"] {
        assert_says(Json::parse(number).unwrap_err(), "expected a JSON value");
    }
}

fn random_value(rng: &mut fastrand::Rng, depth: u32) -> Json {
    let text = |rng: &mut fastrand::Rng| -> String {
        (0..rng.u8(..5)).map(|_| if rng.bool() { rng.char(..'~') } else { rng.char(..) }).collect()
    };
    match rng.u8(..if depth == 0 { 4 } else { 6 }) {
        0 => rng.bool().into(),
        1 => (rng.i64(..) >> rng.u8(..64)).into(),
        2 => Some(f64::from_bits(rng.u64(..)))
            .filter(|x| x.is_finite())
            .map_or(Json::Null, Json::Float),
        3 => text(rng).into(),
        4 => Json::Array((0..rng.u8(..4)).map(|_| random_value(rng, depth - 1)).collect()),
        _ => Json::Object(
            (0..rng.u8(..4)).map(|_| (text(rng), random_value(rng, depth - 1))).collect(),
        ),
    }
}

#[test]
fn what_is_printed_reads_back() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let value = random_value(&mut rng, 3);
        assert_eq!(Json::parse(&value.to_string()).unwrap(), value);
        assert_eq!(Json::parse(&format!("{value:#}")).unwrap(), value);
    }
}
