//! Tests of the public interface.

mod allocator;
mod builder;
mod compatibility;
mod corpus;
mod idl;
mod json;
mod limits;
mod memory;
mod parse;
mod plan;
mod print;

use avro_ipc_schema::{Protocol, Schema};

/// Lets JSON be written with single quotes.
fn json(text: &str) -> String {
    text.replace('\'', "\"")
}

#[track_caller]
fn schema(text: &str) -> Schema {
    Schema::parse(&json(text)).unwrap()
}

#[track_caller]
fn protocol(text: &str) -> Protocol {
    Protocol::parse(&json(text)).unwrap()
}

fn record(name: &str, fields: &str) -> String {
    format!("{{'type':'record','name':'{name}','fields':[{fields}]}}")
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[track_caller]
fn assert_says(message: impl ToString, expected: &str) {
    let message = message.to_string();
    assert!(message.contains(expected), "{expected:?} is not in: {message}");
}
