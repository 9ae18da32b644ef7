//! Decoding and resolution. The input is `WRITER|READER|DATA`, with both schemas in Avro IDL.

#![no_main]

use std::sync::LazyLock;

use avro_ipc::codec::{DataErrorKind, DecodeLimits, Decoder};
use avro_ipc::dynamic::Value;
use avro_ipc::schema::compatibility::{Mode, check_schemas};
use avro_ipc::schema::{Loader, Plan, Schema};
use avro_ipc::{Avro, Bytes, DataError, Map};

type Typed = Vec<Map<Option<Vec<Option<f64>>>>>;
static TYPED: LazyLock<Schema> = LazyLock::new(Typed::schema);

fn limits() -> DecodeLimits {
    DecodeLimits { max_empty_items: 1000, ..Default::default() }
}

fn parse(idl: &[u8]) -> Option<Schema> {
    Loader::new().parse_idl(str::from_utf8(idl).ok()?).ok()?.into_schema().ok()
}

/// The value, and how many bytes it took.
fn read(data: &[u8], reader: &Schema, plan: Option<&Plan>) -> Result<(Value, usize), DataError> {
    let mut input = Decoder::from_slice(data, limits());
    Ok((Value::read(&mut input, reader, plan)?, input.position()))
}

fn check_resolution(writer: &Schema, reader: &Schema, data: &[u8]) {
    let plan = Plan::new(writer, reader);
    match read(data, reader, Some(&plan)) {
        Ok((value, len)) => {
            // A decimal's precision and a UUID's form are enforced when writing, and not when reading.
            if let Err(error) = value.to_vec(reader) {
                let text = reader.to_string();
                assert!(
                    text.contains("\"decimal\"") || text.contains("\"uuid\""),
                    "it does not fit: {error}"
                );
            }
            if let Ok((_, written_len)) = read(data, writer, None) {
                assert_eq!(len, written_len, "skipping and reading disagree");
            }
        }
        Err(error) if error.kind() == DataErrorKind::Incompatible => {
            let report = check_schemas(reader, std::slice::from_ref(writer), Mode::Backward);
            assert!(!report.is_compatible(), "the report missed: {error}");
        }
        Err(_) => {}
    }
}

fn check_typed_against_dynamic(writer: &Schema, data: &[u8]) {
    let plan = Plan::new(writer, &TYPED);
    let typed = Decoder::new(&Bytes::copy_from_slice(data), limits()).read::<Typed>(Some(&plan));
    match (typed, read(data, &TYPED, Some(&plan))) {
        (Ok(typed), Ok((value, _))) => {
            assert_eq!(avro_ipc::codec::to_vec(&typed), value.to_vec(&TYPED));
        }
        (Err(_), Err(_)) => {}
        (Err(error), _) | (_, Err(error)) => assert_eq!(error.kind(), DataErrorKind::Limit),
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let parts: Vec<&[u8]> = input.splitn(3, |&byte| byte == b'|').collect();
    if let [writer, reader, data] = parts[..]
        && let Some(writer) = parse(writer)
    {
        check_resolution(&writer, &parse(reader).unwrap_or_else(|| writer.clone()), data);
        check_typed_against_dynamic(&writer, data);
    }
});
