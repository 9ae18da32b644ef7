//! The sizes and times that bound a client or a server.

use std::time::Duration;

use crate::codec::DecodeLimits;
use crate::{Error, ErrorKind};

const MIB: usize = 1 << 20;

/// The sizes and times that bound one client or one server.
///
/// ```
/// let limits = avro_ipc::Limits { max_message_size: 1 << 20, ..Default::default() };
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Bytes in one message, sent or received, after decompression. Default 64 MiB.
    pub max_message_size: usize,
    /// Bytes in a peer's protocol text. Default 4 MiB.
    pub max_protocol_size: usize,
    /// Nesting of data and of a peer's schemas. Default 256.
    pub max_depth: usize,
    /// Items in one message that take no bytes, such as the nulls of an array. Default 100,000.
    pub max_empty_items: usize,
    /// Bytes of memory that a decoded message may take for each of its own. One under 512 KiB counts
    /// as that large. Default 128.
    pub max_expansion: usize,
    /// Calls in flight on one connection; further ones wait. Default 1,024.
    pub max_in_flight: usize,
    /// Open connections of a server; further ones wait to be accepted. Default 65,536.
    pub max_connections: usize,
    /// Bytes that a whole server holds of messages that are still arriving. Default 1 GiB.
    pub max_unfinished_bytes: usize,
    /// Bytes, roughly, that a server keeps of its clients' protocols and plans. Default 64 MiB.
    pub max_protocol_cache_size: usize,
    /// A client's deadline for connecting, handshake and call together. Default 30 s.
    pub call_timeout: Duration,
    /// Time for a client to resolve a name and connect. Default 10 s.
    pub connect_timeout: Duration,
    /// Time for each of the TLS, SASL and (on a client) Avro handshakes. Default 10 s.
    pub handshake_timeout: Duration,
    /// Time in which a message under way must end or advance by 64 KiB. Default 30 s.
    pub stall_timeout: Duration,
    /// Time that a stopping server gives the calls it has received. Default 30 s.
    pub drain_timeout: Duration,
    /// How long a busy connection watches for its next message before it lets the thread sleep.
    /// It stops watching while messages come further apart than this, and only watches on a runtime
    /// with one worker. Over HTTP, one task watches for a whole client or server.
    /// Default 100 µs; zero turns it off.
    pub busy_poll: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        let decode = DecodeLimits::default();
        Self {
            max_message_size: 64 * MIB,
            max_protocol_size: 4 * MIB,
            max_depth: decode.max_depth,
            max_empty_items: decode.max_empty_items,
            max_expansion: decode.max_expansion,
            max_in_flight: 1024,
            max_connections: 65_536,
            max_unfinished_bytes: 1024 * MIB,
            max_protocol_cache_size: 64 * MIB,
            call_timeout: Duration::from_secs(30),
            connect_timeout: Duration::from_secs(10),
            handshake_timeout: Duration::from_secs(10),
            stall_timeout: Duration::from_secs(30),
            drain_timeout: Duration::from_secs(30),
            busy_poll: Duration::from_micros(100),
        }
    }
}

impl Limits {
    pub(crate) fn decode(&self) -> DecodeLimits {
        let Self { max_depth, max_empty_items, max_expansion, .. } = *self;
        DecodeLimits { max_depth, max_empty_items, max_expansion }
    }
}

/// The error for a message of `size` bytes that is over `limit`. `what` names the message.
#[cold]
pub fn too_large(what: &str, size: impl std::fmt::Display, limit: usize) -> Error {
    let text = format!(
        "{what} of {size} bytes is over the limit of {limit} bytes (Limits::max_message_size)"
    );
    Error::new(ErrorKind::TooLarge, text).for_peer()
}
