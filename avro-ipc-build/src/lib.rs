//! Generates Rust types, clients and servers from Avro protocols.
