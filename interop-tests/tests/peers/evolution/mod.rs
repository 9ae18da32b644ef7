//! Two versions of one protocol, with Java on either side of either.

mod java_calls;
mod java_serves;
mod stray_replies;

use std::path::PathBuf;

use interop_tests::Runtime;
use serde_json::{Value, json};

mod v1 {
    avro_ipc::include_protocol!("protocols/catalog-v1.avpr");
}

mod v2 {
    avro_ipc::include_protocol!("protocols/catalog-v2.avpr");
}

/// A stateful and a stateless transport, since their handshakes differ.
const PEERS: [(Runtime, &[&str]); 2] =
    [(Runtime::Java, &["netty", "http"]), (Runtime::Java1_8, &["netty"])];

fn path(version: &str) -> PathBuf {
    interop_tests::fixture(&format!("protocols/catalog-{version}.avpr"))
}

// One book in each version. Its other fields have the defaults that a reader fills in.

fn old_book() -> v1::Book {
    v1::Book {
        title: "Emma".into(),
        remarks: vec!["none".into()],
        format: v1::Format::Paper,
        year: 1815,
    }
}

fn old_book_json() -> Value {
    json!({"title": "Emma", "remarks": ["none"], "format": "PAPER", "year": 1815})
}

fn new_book() -> v2::Book {
    v2::Book {
        year: Some(1815),
        format: v2::Format::Paper,
        prices: [("EUR".to_owned(), 9.5)].into_iter().collect(),
        name: "Emma".into(),
    }
}

fn new_book_json() -> Value {
    json!({"year": {"int": 1815}, "format": "PAPER", "prices": {"EUR": 9.5}, "name": "Emma"})
}

fn with(mut record: Value, field: &str, value: Value) -> Value {
    record[field] = value;
    record
}
