//! Byte streams to peers: addresses, dialling and listening, and TLS, compression and SASL.

pub(crate) mod address;
pub(crate) mod backoff;
#[cfg(feature = "deflate")]
mod deflate;
pub(crate) mod dialer;
mod kernel;
pub(crate) mod listener;
pub(crate) mod monitor;
pub(crate) mod sasl;
pub(crate) mod socket;
pub(crate) mod stack;
pub(crate) mod tcp;
pub(crate) mod timer;
#[cfg(feature = "tls")]
pub(crate) mod tls;
mod yaq_guard;
