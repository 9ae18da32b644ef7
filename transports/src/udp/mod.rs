//! Avro RPC in UDP datagrams, as Java's `DatagramServer` and `DatagramTransceiver` speak it.
//!
//! A datagram holds one message with its own handshake, and gets one datagram in answer. Nothing
//! in an answer names its call.
//!
//! This module uses only the public API of `avro-ipc`, and nothing from the rest of this crate.

mod answer;
mod client;
mod datagram;
mod port;
mod server;

pub(crate) use self::client::UdpTransceiver;
pub(crate) use self::server::{Listener, TRUSTED_NETWORK};
