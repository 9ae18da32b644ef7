//! Typed Avro RPC on tokio and tower.
//!
//! A protocol file or an annotated trait gives a typed client and a server skeleton. The client
//! wraps a [`Requestor`], which sends each call as a [`Request`] into a [`Channel`]. The skeleton
//! wraps a [`Responder`], which turns it into a [`Reply`]. Channels and responders are tower
//! services, so [layers](layer) fit on both. The `avro-ipc-transports` crate joins them over a
//! network, and [`Channel::in_memory`] joins them in a test.

// Lets code that the macros generate inside this crate name it.
extern crate self as avro_ipc;

mod call;
mod channel;
pub mod codec;
mod context;
pub mod dynamic;
mod error;
mod extensions;
mod in_memory;
pub mod layer;
mod limits;
pub mod logical;
mod metadata;
mod pairing;
mod payload;
#[doc(hidden)]
pub mod private;
mod quote;
mod reply;
mod request;
mod requestor;
mod responder;
mod span;
mod system_error;
#[doc(hidden)]
pub mod wire;

pub use avro_ipc_macros::{Avro, service};
pub use avro_ipc_schema as schema;
pub use bytes::Bytes;

pub use crate::call::{Call, CallError};
#[doc(hidden)]
pub use crate::channel::Transceiver;
pub use crate::channel::{Channel, ReplyFuture};
pub use crate::codec::{Avro, DataError, Map};
pub use crate::context::{Context, Peer};
pub use crate::error::{Error, ErrorKind};
pub use crate::extensions::Extensions;
pub use crate::limits::Limits;
pub use crate::metadata::Metadata;
pub use crate::reply::{Outcome, Reply};
pub use crate::request::Request;
pub use crate::requestor::Requestor;
pub use crate::responder::Responder;
pub use crate::system_error::SystemError;
