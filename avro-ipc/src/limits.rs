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
    /// Bytes that all its peers together can make a server, or a channel, hold: protocols, arriving
    /// messages, decoded parameters and unsent replies. Past it the heaviest connections wait.
    /// Default 1 GiB.
    pub max_memory: usize,
    /// The most of `max_memory` that may be messages which are arriving or wait to start.
    /// Default 1 GiB.
    pub max_unfinished_bytes: usize,
    /// Bytes of its clients' protocols and plans that a server keeps for later connections. Default 64 MiB.
    pub max_protocol_cache_size: usize,
    /// A client's deadline for connecting, handshake and call together. Default 30 s.
    pub call_timeout: Duration,
    /// Time for a client to resolve a name and connect. Default 10 s.
    pub connect_timeout: Duration,
    /// Time for each of the TLS, SASL and Avro handshakes. On a server the last is the time in which
    /// a first message must begin. Default 10 s.
    pub handshake_timeout: Duration,
    /// Time in which a message under way must end or advance by 64 KiB. Default 30 s.
    pub stall_timeout: Duration,
    /// Time that a stopping server gives the calls it has received. Default 30 s.
    pub drain_timeout: Duration,
    /// How long a busy connection watches for its next message before it lets the thread sleep.
    /// It stops watching while messages come further apart than this, and only watches on a runtime
    /// with one worker. HTTP cannot use it. Default zero, which turns it off.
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
            max_memory: 1024 * MIB,
            max_unfinished_bytes: 1024 * MIB,
            max_protocol_cache_size: 64 * MIB,
            call_timeout: Duration::from_secs(30),
            connect_timeout: Duration::from_secs(10),
            handshake_timeout: Duration::from_secs(10),
            stall_timeout: Duration::from_secs(30),
            drain_timeout: Duration::from_secs(30),
            busy_poll: Duration::ZERO,
        }
    }
}

impl Limits {
    /// Checks the size of a message that is about to be sent.
    #[inline]
    pub(crate) fn check_size(&self, what: &str, size: usize) -> Result<(), Error> {
        if size <= self.max_message_size {
            return Ok(());
        }
        Err(too_large(what, size, self.max_message_size, "Limits::max_message_size"))
    }

    pub(crate) fn decode(&self) -> DecodeLimits {
        let Self { max_depth, max_empty_items, max_expansion, .. } = *self;
        DecodeLimits { max_depth, max_empty_items, max_expansion }
    }
}

/// The error for a message of `size` bytes that is over the `limit` which `setting` names.
#[cold]
pub(crate) fn too_large(
    what: &str,
    size: impl std::fmt::Display,
    limit: usize,
    setting: &str,
) -> Error {
    let text = format!("{what} of {size} bytes is over the limit of {limit} bytes ({setting})");
    Error::new(ErrorKind::TooLarge, text).for_peer()
}
