//! A server after its handshake: how a client writes calls to it and reads its replies.

use std::sync::Arc;

use avro_ipc_schema::Protocol;
use bytes::{Buf, Bytes};
use tokio::time::Instant;

use super::outgoing::write_call_with;
use crate::codec::{DataError, DecodeLimits, Decoder, Encoder};
use crate::message::{PING, Pairing, Payload, Verdict};
use crate::proto::dialect::{Dialect, avro_js, ruby};
use crate::proto::reserved;
use crate::{Error, ErrorKind, Limits, Metadata, Outcome, Reply, Request, Status};

/// A server whose protocol is known.
#[derive(Debug)]
pub struct Remote {
    pairing: Arc<Pairing>,
    handshake_metadata: Metadata,
    dialect: Dialect,
}

impl Remote {
    pub(crate) fn new(pairing: Arc<Pairing>, handshake_metadata: Metadata) -> Self {
        Self { pairing, handshake_metadata, dialect: Dialect::Standard }
    }

    pub(crate) fn speaking(self, dialect: Dialect) -> Self {
        Self { dialect, ..self }
    }

    /// A server that is taken to speak `protocol`, for a transport that has no handshake.
    pub fn without_handshake(protocol: &Protocol, limits: &Limits) -> Self {
        Self::new(Arc::new(Pairing::with_itself(protocol, limits)), Metadata::new())
    }

    /// What the answer to a ping says of the one-way calls before it. `None` if `message` is no such
    /// answer, since that is never an error.
    pub(super) fn read_ping_reply(message: &[u8]) -> Option<Result<(), Error>> {
        if message.is_empty() {
            return Some(Ok(()));
        }
        let mut input = Decoder::from_slice(message, DecodeLimits::default());
        let (_, Notes { one_way_failure, verdict, .. }) = Notes::read(&mut input).ok()?;
        let failure = one_way_failure.map(String::from_utf8_lossy);
        (input.boolean() == Ok(false)).then(|| match failure {
            Some(text) => {
                let text = format!("a one-way call failed: {text}");
                Err(Error::remote(&text, Verdict::of(verdict.status)))
            }
            None => Ok(()),
        })
    }

    /// Writes a call with the time that it has left at `now`, and no handshake before it.
    ///
    /// # Errors
    /// Fails, leaving part of the call in `out`, if it is late or too large, or the server cannot take it.
    #[inline]
    pub fn write_call(
        &self,
        request: &Request,
        now: Instant,
        out: &mut Encoder,
        limits: &Limits,
    ) -> Result<(), Error> {
        self.write_call_with(request, now, out, None, limits)
    }

    /// Like [`write_call`](Self::write_call), with one more `entry` in the metadata.
    #[inline]
    pub(super) fn write_call_with(
        &self,
        request: &Request,
        now: Instant,
        out: &mut Encoder,
        entry: Option<(&[u8], &[u8])>,
        limits: &Limits,
    ) -> Result<(), Error> {
        self.check_message(request)?;
        write_call_with(request, now, out, out.len(), entry, limits)
    }

    #[inline]
    fn check_message(&self, request: &Request) -> Result<(), Error> {
        if request.0.index != PING {
            let ours = request.message();
            let theirs = self.pairing.peer_message(request.0.index);
            let theirs = theirs.ok_or_else(|| self.pairing.missing_on_server(request.0.index))?;
            if ours.is_one_way() != theirs.is_one_way() && self.dialect != Dialect::AvroJs {
                let text = format!("{:?} is one-way in only one of the two protocols", ours.name());
                return Err(Error::new(ErrorKind::Incompatible, text).unsent());
            }
        }
        Ok(())
    }

    pub(crate) fn pairing(&self) -> &Arc<Pairing> {
        &self.pairing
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
            let mut reply =
                Reply::empty(self.pairing.clone(), PING, self.handshake_metadata.clone());
            // Most servers answer a ping with nothing at all.
            let notes = Notes::read(&mut Decoder::new(&message, self.pairing.limits));
            reply.0.is_server_ready = !notes.is_ok_and(|(_, notes)| notes.is_not_ready);
            return Ok(reply);
        }
        if self.pairing.peer_message(index).is_none() {
            return Err(self.pairing.missing_on_server(index));
        }
        let one_way = request.message().is_one_way();
        if message.is_empty() {
            let text = "the server sent no response; it failed outside the handler";
            // Ruby knows no one-way calls, and answers every call that it has run.
            return if one_way && self.dialect != Dialect::Ruby {
                Ok(self.sent(request))
            } else {
                Err(Error::new(ErrorKind::Malformed, text))
            };
        }
        let mut input = Decoder::new(&message, self.pairing.limits);
        let (mut metadata, notes, mut outcome) = read_head(&mut input, &message)
            .map_err(|e| Error::from_data("cannot read the reply", e))?;
        if notes.is_unrun && outcome == Outcome::SystemError {
            let text = "the server is shutting down and did not run the call";
            return Err(Error::new(ErrorKind::Connection, text).unsent());
        }
        let (verdict, is_server_ready, head_size) =
            (notes.verdict, !notes.is_not_ready, input.position());
        message.advance(head_size);
        if outcome != Outcome::Success {
            (outcome, message) = self.standard_error(index, outcome, message)?;
        }
        if self.dialect == Dialect::AvroJs {
            avro_js::Id::take(&mut metadata);
        }
        let is_empty = one_way && outcome == Outcome::Success;
        let payload = if is_empty { Payload::empty() } else { Payload::Received(message) };
        let mut reply = Reply::new(self.pairing.clone(), index, metadata, outcome, payload);
        (reply.0.verdict, reply.0.is_server_ready) = (verdict, is_server_ready);
        Ok(reply)
    }

    /// The `error` of our message at `index`, as the specification numbers it.
    #[cold]
    fn standard_error(
        &self,
        index: usize,
        outcome: Outcome,
        error: Bytes,
    ) -> Result<(Outcome, Bytes), Error> {
        let is_ruby = self.dialect == Dialect::Ruby && self.pairing.looks_like_ruby;
        match self.pairing.peer_message(index).and_then(ruby::Errors::of) {
            Some(errors) if is_ruby => {
                let error = errors.read_from_ruby(&error);
                Ok((kind_of_error(error.first()), error))
            }
            Some(_) if error.is_empty() => {
                let text = format!("the server's reply ends before its error, {}", ruby::HINT);
                Err(Error::new(ErrorKind::Malformed, text))
            }
            _ => Ok((outcome, error)),
        }
    }
}

#[inline]
fn kind_of_error(first_byte: Option<&u8>) -> Outcome {
    if first_byte == Some(&0) { Outcome::SystemError } else { Outcome::DeclaredError }
}

#[inline]
fn read_head<'a>(
    input: &mut Decoder<'a>,
    message: &[u8],
) -> Result<(Metadata, Notes<'a>, Outcome), DataError> {
    let (metadata, notes) = Notes::read(input)?;
    let outcome = match input.boolean()? {
        false => Outcome::Success,
        true => kind_of_error(message.get(input.position())),
    };
    Ok((metadata, notes, outcome))
}

/// What an avro-ipc server says under the reserved keys of an answer's metadata.
struct Notes<'a> {
    verdict: Verdict,
    is_unrun: bool,
    is_not_ready: bool,
    one_way_failure: Option<&'a [u8]>,
}

impl<'a> Notes<'a> {
    /// Reads an answer's metadata, and parts the notes from the rest. A garbled number is left out.
    #[inline]
    fn read(input: &mut Decoder<'a>) -> Result<(Metadata, Self), DataError> {
        let mut notes = Self {
            verdict: Verdict::NONE,
            is_unrun: false,
            is_not_ready: false,
            one_way_failure: None,
        };
        let metadata = Metadata::read(input, |key, value| {
            let number = || reserved::decimal(value).map(|it| it.try_into().unwrap_or(u32::MAX));
            match key {
                reserved::STATUS => {
                    notes.verdict.status =
                        number().and_then(Status::from_code).unwrap_or(Status::Unknown);
                    notes.verdict.is_chosen = true;
                }
                reserved::RETRY_AFTER => notes.verdict.retry_after = number(),
                reserved::NOT_STARTED => notes.verdict.is_refusal = true,
                reserved::UNRUN => notes.is_unrun = true,
                reserved::NOT_READY => notes.is_not_ready = true,
                reserved::REFUSED => notes.one_way_failure = Some(value),
                _ => return false,
            }
            true
        })?;
        Ok((metadata, notes))
    }
}
