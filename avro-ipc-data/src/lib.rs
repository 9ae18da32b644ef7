//! Avro outside a call, with the same types and the same resolution as inside one.
//!
//! - [`container`] reads, writes and appends to object container files.
//! - [`message`] frames single values: the specification's single-object encoding, and Confluent's
//!   framing for Kafka.
//! - `registry`, with the feature of that name, is a client for the Confluent Schema Registry.

mod binding;
mod cache;
pub mod container;
mod error;
pub mod message;
#[cfg(feature = "registry")]
pub mod registry;

pub use error::{Error, ErrorKind};
