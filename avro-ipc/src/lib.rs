//! Typed Avro RPC on tokio and tower.

// Lets code that the macros generate inside this crate name it.
extern crate self as avro_ipc;

pub mod codec;
pub mod dynamic;
pub mod logical;
#[doc(hidden)]
pub mod private;

pub use avro_ipc_schema as schema;
pub use bytes::Bytes;
pub use codec::{Avro, DataError, Map};
