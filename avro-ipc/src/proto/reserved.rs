//! The metadata keys and the two messages that avro-ipc peers add to Avro RPC. Others ignore the
//! keys, and are never sent the messages.

/// In a call: the milliseconds that the caller will still wait, in decimal.
pub(crate) const TIMEOUT: &[u8] = b"avro-ipc-timeout";
/// In a reply: the server did not run the call, and wants no more on this connection.
pub(crate) const UNRUN: &[u8] = b"avro-ipc-unrun";
/// In a system error: its gRPC status code, in decimal.
pub(crate) const STATUS: &[u8] = b"avro-ipc-status";
/// In a system error: the milliseconds to wait before calling again, in decimal.
pub(crate) const RETRY_AFTER: &[u8] = b"avro-ipc-retry-after";
/// In a system error: the call has had no effect.
pub(crate) const NOT_STARTED: &[u8] = b"avro-ipc-not-started";
/// In any answer to a message with a [`TIMEOUT`]: the server would rather get no calls for now.
pub(crate) const NOT_READY: &[u8] = b"avro-ipc-not-ready";
/// In a ping or a one-way call that carries a handshake: the client understands statuses,
/// [`GO_AWAY`], [`WORKING`] and [`REFUSED`].
pub(crate) const NOTICES: &[u8] = b"avro-ipc-notices";
/// In the answer to a ping: why a one-way call on this connection was not run.
pub(crate) const REFUSED: &[u8] = b"avro-ipc-refused";

/// How the text begins with which a router refuses a handshake, since that can carry no status.
pub(crate) const NOT_SERVED: &str = "no service for ";

/// A message that answers no call, by which a server asks its client to send no more of them.
/// It is a metadata map with no error flag behind it, so no reply can look the same.
pub(crate) const GO_AWAY: &[u8] = b"\x02\x20avro-ipc-go-away\x00\x00";
/// A message of the same kind, which says that a ping still waits behind calls that are being run.
pub(crate) const WORKING: &[u8] = b"\x02\x20avro-ipc-working\x00\x00";

/// Reads a number of plain decimal digits.
#[inline]
pub(crate) fn decimal(digits: &[u8]) -> Option<u64> {
    let append = |number: u64, digit: &u8| {
        number.checked_mul(10)?.checked_add(char::from(*digit).to_digit(10)?.into())
    };
    digits.first().and_then(|_| digits.iter().try_fold(0, append))
}
