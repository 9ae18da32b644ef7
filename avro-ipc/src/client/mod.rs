//! The client's side: from a stub's method to a [`Transceiver`].

mod blocking;
mod call;
mod channel;
mod closing;
mod in_memory;
mod over_service;
mod parent;
mod requestor;
mod transceiver;

pub use self::blocking::Wait;
pub use self::call::{Call, CallError};
pub use self::channel::Channel;
pub use self::closing::{CallsInProgress, with_graceful_close};
pub use self::requestor::Requestor;
pub use self::transceiver::{CloseFuture, Transceiver, closed};
