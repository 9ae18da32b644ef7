//! Dynamic values, logical types, and the dynamic client and server.

mod binary;
mod conversions;
mod fitting;
mod json;
mod logical;
mod passing_on;
mod properties;
mod random_schemas;
mod rpc;
mod samples;
#[cfg(feature = "serde")]
mod serde_types;

use avro_ipc::DataError;
use avro_ipc::codec::{DecodeLimits, Decoder};
use avro_ipc::dynamic::Value;
use avro_ipc::schema::{Json, Plan, Schema};

/// Parses a schema written with single quotes, which keeps the tests readable.
fn schema(text: &str) -> Schema {
    Schema::parse(&text.replace('\'', "\"")).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn json(text: &str) -> Json {
    Json::parse(&text.replace('\'', "\"")).unwrap()
}

fn value(schema: &Schema, text: &str) -> Value {
    Value::from_json(&json(text), schema).unwrap_or_else(|error| panic!("{text}: {error}"))
}

/// Reads `bytes` by `plan`, and checks that a success used all of them.
fn resolve(bytes: &[u8], plan: &Plan) -> Result<Value, DataError> {
    let mut input = Decoder::from_slice(bytes, DecodeLimits::default());
    let value = Value::read(&mut input, plan.reader(), Some(plan))?;
    assert_eq!(input.remaining(), 0, "bytes are left after {value:?}");
    Ok(value)
}

const ORDER: &str = "{'type': 'record', 'name': 'shop.Order', 'fields': [
    {'name': 'orderId', 'type': 'long'},
    {'name': 'status', 'type': {'type': 'enum', 'name': 'Status', 'symbols': ['PENDING', 'PAID']}, 'default': 'PENDING'},
    {'name': 'items', 'default': [], 'type': {'type': 'array', 'items': {'type': 'record', 'name': 'Item', 'fields': [
        {'name': 'quantity', 'type': 'int'},
        {'name': 'price', 'type': {'type': 'bytes', 'logicalType': 'decimal', 'precision': 6, 'scale': 2}}
    ]}}},
    {'name': 'tags', 'type': {'type': 'map', 'values': 'string'}, 'default': {}},
    {'name': 'coupon', 'type': ['null', 'string'], 'default': null}
]}";

const LIST: &str =
    "{'type': 'record', 'name': 'Node', 'fields': [{'name': 'next', 'type': ['null', 'Node']}]}";
