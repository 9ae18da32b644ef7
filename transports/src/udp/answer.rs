//! Fitting a server's answer into a datagram.

use avro_ipc::codec::{DecodeLimits, Decoder, Encoder};
use avro_ipc::proto::server::Answer;
use avro_ipc::{DataError, Error, Limits};

use super::datagram::pack;

/// A handshake response that says BOTH, and has no text, hash or metadata.
const BOTH: [u8; 4] = [0; 4];

/// The datagram for `answer`. One that is too large becomes a system error, which is also returned.
pub(super) fn datagram_for(answer: &Answer, limits: &Limits) -> (Option<Vec<u8>>, Option<Error>) {
    let mut message = Encoder::new();
    answer.write(&mut message, limits);
    let error = match pack("the reply", &message) {
        Ok(datagram) => return (Some(datagram), None),
        Err(error) => error,
    };
    let message = message.into_vec();
    let datagram = match handshake_size(&message) {
        // A system error can be read under any protocol, so it can do without the server's text.
        Ok(size) if size < message.len() => {
            failure(&message[..size], &error).or_else(|| failure(&BOTH, &error))
        }
        // No call has run, and it is the handshake that does not fit.
        _ => refusal(&Error::caused_by(
            error.kind(),
            "cannot send the server's protocol",
            error.clone(),
        )),
    };
    (datagram, Some(error))
}

/// A system error without a handshake, which tells a client that nothing has run.
pub(super) fn refusal(error: &Error) -> Option<Vec<u8>> {
    system_error(Encoder::new(), error)
}

/// A system error with its status, behind `handshake`. `None` if the two do not fit.
fn failure(handshake: &[u8], error: &Error) -> Option<Vec<u8>> {
    let mut out = Encoder::new();
    out.raw(handshake);
    out.count(1);
    out.string("avro-ipc-status");
    out.string(&error.status().code().to_string());
    system_error(out, error)
}

/// Ends the metadata in `out`, and adds the error flag and the first branch of the error union.
fn system_error(mut out: Encoder, error: &Error) -> Option<Vec<u8>> {
    out.count(0);
    out.boolean(true);
    out.long(0);
    out.string(&error.to_string());
    pack("the error", &out).ok()
}

/// The size of the handshake response at the start of `message`.
fn handshake_size(message: &[u8]) -> Result<usize, DataError> {
    let mut input = Decoder::from_slice(message, DecodeLimits::default());
    input.symbol(3)?;
    if input.branch(2)? == 1 {
        input.byte_slice()?;
    }
    if input.branch(2)? == 1 {
        input.fixed(16)?;
    }
    if input.branch(2)? == 1 {
        while let entries @ 1.. = input.block_len()? {
            for _key_or_value in 0..2 * entries {
                input.byte_slice()?;
            }
        }
    }
    Ok(input.position())
}
