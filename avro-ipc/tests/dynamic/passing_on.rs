//! Data that is only passed on comes out as it went in, even where it has a more usual spelling.

use avro_ipc::dynamic::Value;
use avro_ipc::logical::{BigDecimal, Uuid};
use avro_ipc::schema::{Json, Schema};

use crate::{schema, value};

const UUID: &str = "{'type': 'string', 'logicalType': 'uuid'}";
const FIXED_UUID: &str = "{'type': 'fixed', 'name': 'Id', 'size': 16, 'logicalType': 'uuid'}";
const DECIMAL: &str = "{'type': 'bytes', 'logicalType': 'decimal', 'precision': 4, 'scale': 2}";
const MIXED_CASE: &str = "A1B2C3D4-0000-4000-8000-00000000abcF";

/// Checks writing, fitting and Avro's JSON encoding, and returns the value that was read.
#[track_caller]
fn pass_on(bytes: &[u8], schema: &Schema) -> Value {
    let read = Value::from_slice(bytes, schema).unwrap();
    let json = Json::parse(&read.to_avro_json(schema).unwrap().to_string()).unwrap();
    for passed in
        [&read, &read.fit(schema).unwrap(), &Value::from_avro_json(&json, schema).unwrap()]
    {
        assert_eq!(passed.to_vec(schema).unwrap(), bytes, "{passed:?} as {schema}");
    }
    read
}

#[test]
fn a_uuid_keeps_its_case() {
    for text in [MIXED_CASE.to_owned(), MIXED_CASE.to_uppercase(), MIXED_CASE.to_lowercase()] {
        for (ty, before, after) in [
            (UUID.to_owned(), &b""[..], &b""[..]),
            (format!("['null', {UUID}]"), b"\x02", b""),
            (format!("['bytes', {FIXED_UUID}, {UUID}]"), b"\x04", b""),
            (format!("{{'type': 'map', 'values': {UUID}}}"), b"\x02\x02k", b"\0"),
        ] {
            let (schema, bytes) = (schema(&ty), [before, b"\x48", text.as_bytes(), after].concat());
            let plain = pass_on(&bytes, &schema).to_json(&schema).unwrap().to_string();
            assert!(plain.contains(&text), "{plain}");
            assert_eq!(value(&schema, &plain).to_vec(&schema).unwrap(), bytes);
        }
    }
}

#[test]
fn a_uuid_in_upper_case_still_converts_to_its_16_bytes() {
    let id: Uuid = MIXED_CASE.parse().unwrap();
    let read = value(&schema(UUID), &format!("'{MIXED_CASE}'"));
    assert_eq!(read.to_typed::<Uuid>().unwrap(), id);
    assert_eq!(read.to_vec(&schema(FIXED_UUID)).unwrap(), id.0);
}

#[test]
fn a_decimal_keeps_its_leading_sign_bytes() {
    let big = "{'type': 'bytes', 'logicalType': 'big-decimal'}";
    for (ty, bytes, number) in [
        (DECIMAL, &b"\x06\0\0\x7f"[..], "1.27"),
        (DECIMAL, b"\x04\xff\xff", "-0.01"),
        (DECIMAL, b"\x04\0\0", "0.00"),
        (big, b"\x0a\x06\0\0\x7f\x04", "1.27"),
    ] {
        assert_eq!(pass_on(bytes, &schema(ty)), number.parse::<BigDecimal>().unwrap().into());
    }
}

#[test]
fn a_decimal_from_a_fixed_is_shortest_as_bytes() {
    let fixed = schema(&DECIMAL.replace("'bytes'", "'fixed', 'name': 'F', 'size': 4"));
    assert_eq!(pass_on(b"\0\0\0\x7f", &fixed).to_vec(&schema(DECIMAL)).unwrap(), b"\x02\x7f");
}

#[test]
fn odd_numbers_and_times_are_kept() {
    pass_on(&(-0f64).to_le_bytes(), &schema("'double'"));
    pass_on(&f32::from_bits(1).to_le_bytes(), &schema("'float'"));
    pass_on(b"\x01", &schema("{'type': 'int', 'logicalType': 'time-millis'}"));
    let (float, signalling) = (schema("'float'"), 0x7fa0_0001u32.to_le_bytes());
    assert_eq!(Value::from_slice(&signalling, &float).unwrap().to_vec(&float).unwrap(), signalling);
}
