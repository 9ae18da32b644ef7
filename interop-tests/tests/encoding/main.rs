//! Avro outside a call, against Java: the binary encoding, resolution and logical types.

mod differential;
mod logical;
#[path = "../../../avro-ipc/tests/dynamic/random_schemas.rs"]
mod random_schemas;

use serde_json::Value;

/// The bytes that Java returned.
fn unhex(text: &Value) -> Vec<u8> {
    hex::decode(text.as_str().unwrap()).unwrap()
}
