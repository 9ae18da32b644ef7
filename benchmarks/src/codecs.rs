//! avro-ipc's codecs. Every sample is read from bytes that a rival wrote.

use std::hint::black_box;

use anyhow::{Result, ensure};
use avro_ipc::codec::{self, DecodeLimits, Decoder, Encoder};
use avro_ipc::dynamic::Value;
use avro_ipc::schema::{Plan, Schema};
use avro_ipc::{Avro, Bytes, DataError};
use benchmark_harness::{Operation, Rounds, System, decoding, repeat};

use crate::generated::{Order, newer};
use crate::typed::encoded_order;
use crate::{derived, files};

pub(crate) fn order_rounds(system: System, operation: Operation) -> Result<Rounds> {
    let (schema, newer) = (Order::schema(), newer::Order::schema());
    if !system.is_ours() {
        return benchmark_rivals::order_rounds(
            system,
            operation,
            &schema.to_string(),
            &newer.to_string(),
        );
    }
    let bytes = encoded_order::<Order>()?.into();
    match (operation, system) {
        (Operation::Resolve, System::Derived) => resolving::<derived::NewerOrder>(bytes),
        (Operation::Resolve, _) => resolving::<newer::Order>(bytes),
        (Operation::DecodeDynamic, _) => dynamic(bytes, schema, Operation::Decode),
        (Operation::ResolveDynamic, _) => {
            let plan = Plan::new(&schema, &newer);
            let expected = Value::from_slice(&encoded_newer_order()?, &newer)?;
            decoding(&expected, move || Ok(Value::read(&mut input(&bytes), &newer, Some(&plan))?))
        }
        (Operation::WriteFile(codec), _) => files::rounds(codec, true),
        (Operation::ReadFile(codec), _) => files::rounds(codec, false),
        (_, System::Derived) => typed::<derived::Order>(bytes, operation),
        _ => typed::<Order>(bytes, operation),
    }
}

fn encoded_newer_order() -> Result<Vec<u8>> {
    benchmark_rivals::encoded_newer_order(&newer::Order::schema().to_string())
}

fn resolving<T: Avro + PartialEq>(bytes: Bytes) -> Result<Rounds> {
    let plan = Plan::new(&Order::schema(), &T::schema());
    let expected: T = codec::from_slice(&encoded_newer_order()?)?;
    decoding(&expected, move || Ok(input(&bytes).read(Some(&plan))?))
}

/// Encodes or decodes a generated or derived type.
pub(crate) fn typed<T: Avro + PartialEq + 'static>(
    bytes: Bytes,
    operation: Operation,
) -> Result<Rounds> {
    rounds(bytes, operation, T::encode, T::decode)
}

/// Encodes or decodes a dynamic value.
pub(crate) fn dynamic(bytes: Bytes, schema: Schema, operation: Operation) -> Result<Rounds> {
    let reader = schema.clone();
    let encode = move |value: &Value, out: &mut Encoder| value.write(out, &schema);
    rounds(bytes, operation, encode, move |input| Value::read(input, &reader, None))
}

fn rounds<T: PartialEq + 'static>(
    bytes: Bytes,
    operation: Operation,
    encode: impl Fn(&T, &mut Encoder) -> Result<(), DataError> + 'static,
    decode: impl Fn(&mut Decoder<'_>) -> Result<T, DataError> + 'static,
) -> Result<Rounds> {
    let value = decode(&mut input(&bytes))?;
    let mut out = Encoder::default();
    encode(&value, &mut out)?;
    // A hash map writes its entries in any order, so the bytes themselves may differ.
    let written = out.clone().into_bytes();
    let same = written.len() == bytes.len() && decode(&mut input(&written))? == value;
    ensure!(same, "the value was written wrongly");
    if operation == Operation::Decode {
        return decoding(&value, move || Ok(decode(&mut input(&bytes))?));
    }
    Ok(repeat(1, move || {
        out.clear();
        Ok(encode(black_box(&value), black_box(&mut out))?)
    }))
}

fn input(bytes: &Bytes) -> Decoder<'_> {
    Decoder::new(black_box(bytes), DecodeLimits::default())
}
