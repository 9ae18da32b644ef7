//! A server after its handshake: how a client writes calls to it and reads its replies.

use std::sync::Arc;

use bytes::{Buf, Bytes};
use tokio::time::Instant;

use super::records::malformed;
use super::{TIMEOUT_KEY, UNRUN_KEY, too_large};
use crate::codec::{DataError, Decoder, Encoder};
use crate::pairing::{Pairing, Part};
use crate::payload::Payload;
use crate::request::PING;
use crate::{Error, ErrorKind, Limits, Metadata, Outcome, Reply, Request};

/// A server whose protocol a handshake has settled.
pub struct Remote {
    pairing: Arc<Pairing>,
    handshake_metadata: Metadata,
}

impl Remote {
    pub(super) fn new(pairing: Arc<Pairing>, handshake_metadata: Metadata) -> Self {
        Self { pairing, handshake_metadata }
    }

    /// Writes a ping: no metadata, and the empty message name.
    pub fn write_ping(out: &mut Encoder) {
        out.raw(&[0, 0]);
    }

    /// Whether `message` is the answer to a ping, which is never an error.
    pub fn is_ping_reply(message: &[u8]) -> bool {
        matches!(message, [] | [0, 0])
    }

    /// Writes a call for a connection that this handshake established.
    ///
    /// # Errors
    /// Fails, leaving part of the call in `out`, if it is too large or the server cannot take it.
    #[inline]
    pub fn write_request(
        &self,
        request: &Request,
        out: &mut Encoder,
        now: Instant,
        limits: &Limits,
    ) -> Result<(), Error> {
        if request.0.index != PING {
            let ours = request.message();
            let theirs = self.pairing.peer_message(request.0.index);
            let theirs = theirs.ok_or_else(|| self.pairing.missing_on_server(request.0.index))?;
            if ours.is_one_way() != theirs.is_one_way() {
                let text = format!("{:?} is one-way in only one of the two protocols", ours.name());
                return Err(Error::new(ErrorKind::Incompatible, text).unsent());
            }
        }
        write_request(request, out, now, out.len(), limits)
    }

    /// The reply that a one-way call gets once it is sent.
    #[inline]
    pub fn sent(&self, request: &Request) -> Reply {
        Reply::empty(self.pairing.clone(), request.0.index, Metadata::new())
    }

    /// Reads the reply to `request`.
    ///
    /// # Errors
    /// Fails if it is malformed, or says that the server is stopping and did not run the call.
    #[inline]
    pub fn read_reply(&self, request: &Request, mut message: Bytes) -> Result<Reply, Error> {
        let index = request.0.index;
        if index == PING {
            return Ok(Reply::empty(self.pairing.clone(), PING, self.handshake_metadata.clone()));
        }
        if self.pairing.peer_message(index).is_none() {
            return Err(self.pairing.missing_on_server(index));
        }
        let one_way = request.message().is_one_way();
        if message.is_empty() {
            let text = "the server sent no response; it failed outside the handler";
            return if one_way { Ok(self.sent(request)) } else { Err(malformed(text)) };
        }
        let mut input = Decoder::new(&message, self.pairing.limits);
        let head = read_head(&mut input, &message)
            .map_err(|e| Error::from_data("cannot read the reply", e))?;
        let (metadata, Some(outcome)) = head else {
            let text = "the server is shutting down and did not run the call";
            return Err(Error::new(ErrorKind::Connection, text).unsent());
        };
        if one_way && outcome == Outcome::Success {
            return Ok(Reply::empty(self.pairing.clone(), index, metadata));
        }
        let head_size = input.position();
        message.advance(head_size);
        let payload = Payload::Received(message);
        Ok(Reply::new(self.pairing.clone(), index, metadata, outcome, payload))
    }
}

/// Reads a reply's metadata and outcome. There is no outcome if the call was not run.
#[inline]
fn read_head(
    input: &mut Decoder<'_>,
    message: &[u8],
) -> Result<(Metadata, Option<Outcome>), DataError> {
    let (metadata, unrun) = Metadata::read(input, UNRUN_KEY)?;
    let outcome = match (input.boolean()?, message.get(input.position())) {
        (false, _) => Outcome::Success,
        (true, Some(0)) => Outcome::SystemError,
        (true, _) => Outcome::DeclaredError,
    };
    Ok((metadata, Some(outcome).filter(|&o| unrun.is_none() || o != Outcome::SystemError)))
}

/// Writes metadata, message name and parameters, as part of a message that began at `start`.
#[inline]
pub(super) fn write_request(
    request: &Request,
    out: &mut Encoder,
    now: Instant,
    start: usize,
    limits: &Limits,
) -> Result<(), Error> {
    let message = request.message();
    let mut digits = itoa::Buffer::new();
    // Nobody waits for a one-way call's handler, so the deadline means nothing to it.
    let timeout = request.0.context.deadline.filter(|_| !message.is_one_way()).map(|deadline| {
        let left = deadline.saturating_duration_since(now);
        let millis = left.as_secs() * 1000 + u64::from(left.subsec_millis());
        (TIMEOUT_KEY, digits.format(millis).as_bytes())
    });
    request.0.context.metadata.write(out, timeout);
    out.string(if request.0.index == PING { "" } else { message.name() });
    let written = request.0.payload.write(out, &request.0.pairing, request.0.index, Part::Request);
    written.map_err(Error::unsent)?;
    match out.len() - start {
        size if size > limits.max_message_size => {
            Err(too_large("the request", size, limits.max_message_size).unsent())
        }
        _ => Ok(()),
    }
}
