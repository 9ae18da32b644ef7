//! One message in one datagram.

use std::sync::Arc;

use avro_ipc::codec::Encoder;
use avro_ipc::proto::framing::{Deframer, Framing};
use avro_ipc::proto::memory::Account;
use avro_ipc::{Bytes, Error, ErrorKind, Limits};

/// The size of Java's buffers. A larger datagram ends its server's only thread.
pub(super) const MAX_SIZE: usize = 16_384;
/// The length of a message's one buffer, and the terminator.
const FRAMING_SIZE: usize = 8;
/// A datagram that holds an empty message.
pub(super) const EMPTY_MESSAGE: [u8; 4] = [0; 4];

/// Room to receive a datagram, and to see that one is too large.
pub(super) fn buffer() -> Vec<u8> {
    vec![0; MAX_SIZE + 1]
}

/// The datagram for `message`, which `what` names in the error if it is too large.
pub(super) fn pack(what: &str, message: &Encoder) -> Result<Vec<u8>, Error> {
    let size = message.len() + FRAMING_SIZE;
    if size > MAX_SIZE {
        return Err(too_large(&format!("{what} of {size} bytes")));
    }
    let mut out = Encoder::with_capacity(size);
    Framing::Plain.frame(&mut out, 0, |out| out.append(message));
    Ok(out.into_vec())
}

/// The message in `datagram`. What follows its terminator is ignored, as Java ignores it.
pub(super) fn unpack(
    datagram: &[u8],
    limits: &Limits,
    account: &Arc<Account>,
) -> Result<Bytes, Error> {
    if datagram.len() > MAX_SIZE {
        return Err(too_large("a message"));
    }
    let (mut deframer, mut first) = (Deframer::new(Framing::Plain, limits, account.clone()), None);
    // A fault either follows the first message, or leaves none.
    let _ = deframer.feed(datagram, |frame| {
        first.get_or_insert(frame);
    });
    let unframed = || Error::new(ErrorKind::Malformed, "a datagram holds no whole Avro message");
    let frame = first.ok_or_else(unframed)?;
    frame.refusal.map_or(Ok(frame.bytes), Err)
}

fn too_large(what: &str) -> Error {
    let text = format!(
        "{what} is over the limit of {MAX_SIZE} bytes for a UDP datagram, framing and handshake \
         included"
    );
    Error::new(ErrorKind::TooLarge, text)
}
