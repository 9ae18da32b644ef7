//! Avro schemas and protocols: model, parsers, printer, hashes and resolution plans.

mod builder;
pub mod compatibility;
mod error;
mod fingerprint;
mod idl;
pub mod json;
mod load;
mod model;
mod parse;
pub mod plan;
mod print;

pub use builder::{Builder, FieldDef, MessageDef, NamedDef, ProtocolDef};
pub use error::{ParseError, Warning};
pub use json::Json;
pub use load::{Document, Loader};
pub use model::{
    Enum, Field, Kind, Logical, Message, Name, Order, Protocol, Record, Schema, Type, TypeId, Union,
};
pub use plan::{Plan, Step};

/// How deeply schemas and JSON values may nest unless the caller says otherwise.
pub const DEFAULT_MAX_DEPTH: usize = 256;

/// The MD5 of `bytes`, which is how the handshake names a protocol's text.
pub fn md5(bytes: &[u8]) -> [u8; 16] {
    md5::compute(bytes).0
}
