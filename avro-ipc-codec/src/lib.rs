//! Avro's binary encoding for Rust types and dynamic values, with no async runtime.
//!
//! `avro-ipc` re-exports this crate. Depend on it directly in a crate that only defines data types
//! or reads files.
//!
//! ```
//! use avro_ipc_codec::{Avro, typed};
//!
//! #[derive(Avro, Debug, PartialEq)]
//! struct Point {
//!     x: i32,
//!     y: i32,
//! }
//!
//! let bytes = typed::to_vec(&Point { x: 1, y: -1 })?;
//! assert_eq!(typed::from_slice::<Point>(&bytes)?, Point { x: 1, y: -1 });
//! # Ok::<(), avro_ipc_codec::DataError>(())
//! ```

pub mod binary;
pub mod logical;
#[doc(hidden)]
pub mod private;
pub mod quote;
pub mod typed;
pub mod value;

pub use avro_ipc_macros::CodecAvro as Avro;
pub use avro_ipc_schema as schema;
pub use bytes::Bytes;

pub use crate::binary::DataError;
pub use crate::typed::{Avro, Map};
