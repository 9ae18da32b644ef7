//! The metadata keys and the two messages that avro-ipc peers add to Avro RPC. Others ignore the
//! keys, and are never sent the messages.

/// In a call: the milliseconds that the caller will still wait, in decimal.
pub(crate) const TIMEOUT: &str = "avro-ipc-timeout";
/// In a reply: the server did not run the call, and wants no more on this connection.
pub(crate) const UNRUN: &str = "avro-ipc-unrun";
/// In the ping that carries a handshake: the client understands [`GO_AWAY`], [`WORKING`] and [`REFUSED`].
pub(crate) const NOTICES: &str = "avro-ipc-notices";
/// In the answer to a ping: why a one-way call on this connection was not run.
pub(crate) const REFUSED: &str = "avro-ipc-refused";

/// A message that answers no call, by which a server asks its client to send no more of them.
/// It is a metadata map with no error flag behind it, so no reply can look the same.
pub(crate) const GO_AWAY: &[u8] = b"\x02\x20avro-ipc-go-away\x00\x00";
/// A message of the same kind, which says that a ping still waits behind calls that are being run.
pub(crate) const WORKING: &[u8] = b"\x02\x20avro-ipc-working\x00\x00";
