//! Avro schemas and protocols: model, parsers, printer, hashes and resolution plans.
//!
//! A [`Schema`] or [`Protocol`] is immutable and cheap to clone. It comes from JSON text, from files
//! through a [`Loader`], or from code through a [`Builder`], and is read through [`Type`] views. A
//! [`Plan`] says how to read one schema's data as another, and [`compatibility`] reports what would
//! fail.
//!
//! ```
//! use avro_ipc_schema::{Kind, Plan, Schema};
//!
//! let old = Schema::parse(r#"{"type": "array", "items": "int"}"#)?;
//! let new = Schema::parse(r#"{"type": "array", "items": "long"}"#)?;
//! assert!(matches!(new.root().kind(), Kind::Array(items) if items.label() == "long"));
//! assert!(Plan::new(&old, &new).is_same());
//! # Ok::<(), avro_ipc_schema::ParseError>(())
//! ```

mod builder;
pub mod compatibility;
mod error;
mod fingerprint;
#[doc(hidden)]
pub mod heap;
mod idl;
pub mod json;
mod load;
mod model;
mod parse;
#[doc(hidden)]
pub mod plan;
mod print;

pub use builder::{Builder, FieldDef, MessageDef, NamedDef, ProtocolDef};
pub use error::{ParseError, Warning};
pub use json::Json;
pub use load::{Document, Loader};
pub use model::{
    Enum, Field, Kind, Logical, Message, Name, Order, Protocol, Record, Schema, Type, TypeId, Union,
};
#[doc(inline)]
pub use plan::{Plan, Step};

/// How deeply schemas and JSON values may nest unless the caller says otherwise.
pub const DEFAULT_MAX_DEPTH: usize = 256;

/// The MD5 of `bytes`, which is how the handshake names a protocol's text.
#[doc(hidden)]
pub fn md5(bytes: &[u8]) -> [u8; 16] {
    md5::compute(bytes).0
}
