//! A server after its handshake: how a client writes calls to it and reads its replies.

use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};

use super::UNRUN_KEY;
use super::outgoing::{LastHead, write_head, write_parameters};
use super::records::malformed;
use crate::codec::{DataError, Decoder, Encoder};
use crate::pairing::Pairing;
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

    /// Writes a call that has this much time `left`, for a connection that this handshake established.
    ///
    /// # Errors
    /// Fails, leaving part of the call in `out`, if it is late or too large, or the server cannot take it.
    #[inline]
    pub fn write_request(
        &self,
        request: &Request,
        out: &mut Encoder,
        left: Duration,
        last: &mut LastHead,
        limits: &Limits,
    ) -> Result<(), Error> {
        let start = out.len();
        last.repeat_or(request, left, out, |out| {
            self.check_message(request)?;
            write_head(request, left, out)
        })?;
        write_parameters(request, out, start, limits)
    }

    fn check_message(&self, request: &Request) -> Result<(), Error> {
        if request.0.index != PING {
            let ours = request.message();
            let theirs = self.pairing.peer_message(request.0.index);
            let theirs = theirs.ok_or_else(|| self.pairing.missing_on_server(request.0.index))?;
            if ours.is_one_way() != theirs.is_one_way() {
                let text = format!("{:?} is one-way in only one of the two protocols", ours.name());
                return Err(Error::new(ErrorKind::Incompatible, text).unsent());
            }
        }
        Ok(())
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
