//! Typed Avro RPC on tokio and tower.
//!
//! A protocol file or an annotated trait gives a typed client and a server skeleton. The client
//! wraps a [`Requestor`], which sends each call as a [`Request`] into a [`Channel`]. The skeleton
//! wraps a [`Responder`], which turns it into a [`Reply`]. Channels and responders are tower
//! services, so [layers](layer) fit on both. The `avro-ipc-transports` crate joins them over a
//! network, and [`Channel::in_memory`] joins them in a test.

// Lets code that the macros generate inside this crate name it.
extern crate self as avro_ipc;

pub mod client;
pub mod codec;
pub mod dynamic;
pub mod layer;
mod limits;
mod message;
#[doc(hidden)]
pub mod private;
pub mod proto;
mod rethrow;
pub mod server;
mod span;
pub mod telemetry;
#[cfg(feature = "opentelemetry")]
mod trace_context;

pub use avro_ipc_codec::logical;
use avro_ipc_codec::quote;
pub use avro_ipc_macros::{Avro, service};
pub use avro_ipc_schema as schema;
pub use bytes::Bytes;

pub use crate::client::{Call, CallError, Channel, Requestor, Transceiver, Wait};
pub use crate::codec::{Avro, DataError, Map};
pub use crate::limits::Limits;
pub use crate::message::{
    Context, Error, ErrorKind, Extensions, Metadata, Outcome, Peer, Reply, ReplyFuture, Request,
    Status, SystemError,
};
pub use crate::proto::server::Health;
pub use crate::rethrow::Rethrow;
pub use crate::server::Responder;

/// Locks state that no user code runs under, so that a poisoned lock holds nothing half done.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
