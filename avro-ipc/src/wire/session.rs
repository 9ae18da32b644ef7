//! A server's view of one connection: the handshake, and then calls.

use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use tokio::time::Instant;

use super::answer::{Body, Envelope};
use super::{Answer, Job, ServerHandshake, TIMEOUT_KEY, instant_after};
use crate::codec::{DataError, Decoder};
use crate::pairing::Pairing;
use crate::payload::Payload;
use crate::quote::quote;
use crate::{Error, ErrorKind, Metadata, Peer, Request};

/// What a server must do with a message.
pub enum Accepted {
    /// Run this call.
    Call(Job),
    /// Send this answer; there is nothing to run.
    Answer(Answer),
    /// Send this answer and close: the handshake could not be read.
    Refused(Answer),
}

/// A server's view of one connection. Dropping it tells the handlers that the caller has gone.
pub struct Session {
    server: Arc<ServerHandshake>,
    peer: Arc<Peer>,
    /// Present once a handshake has succeeded; later messages then carry none.
    pairing: Option<Arc<Pairing>>,
    /// Callers repeat themselves, and comparing one name is cheaper than hashing it.
    last_message: usize,
}

impl Session {
    /// A connection from `peer` that has not yet handshaken.
    pub fn new(server: Arc<ServerHandshake>, peer: Peer) -> Self {
        Self { server, peer: Arc::new(peer), pairing: None, last_message: 0 }
    }

    /// Whether a handshake has succeeded.
    pub fn is_established(&self) -> bool {
        self.pairing.is_some()
    }

    /// Tells the handlers that the caller has gone.
    pub fn cancel(&self) {
        self.peer.gone().cancel();
    }

    /// Reads a message that arrived at `now`.
    #[inline]
    pub fn accept(&mut self, mut message: Bytes, now: Instant) -> Accepted {
        let mut envelope = Envelope::default();
        if self.pairing.is_none() {
            match self.handshake(&mut message) {
                Ok(response) => envelope = response,
                Err(error) => {
                    let peer = self.peer.address().map(tracing::field::display);
                    tracing::warn!(target: "avro_ipc", peer, %error, "refused a handshake");
                    return Accepted::Refused(envelope.seal(Body::Failed(error.to_string())));
                }
            }
        }
        let Some(pairing) = self.pairing.clone() else {
            return Accepted::Answer(envelope.seal(Body::Nothing));
        };
        let mut input = Decoder::new(&message, pairing.limits);
        let (metadata, timeout, name) = match read_head(&mut input) {
            Ok((_, _, [])) => return Accepted::Answer(envelope.seal(Body::Nothing)),
            Ok(head) => head,
            Err(error) => {
                return self.reject(envelope, &Error::from_data("cannot read the request", error));
            }
        };
        let index = match pairing.own.messages().get(self.last_message) {
            Some(last) if last.name().as_bytes() == name => Some(self.last_message),
            _ => str::from_utf8(name).ok().and_then(|name| pairing.own.message_index(name)),
        };
        let Some((index, theirs)) = index.and_then(|i| Some((i, pairing.peer_message(i)?))) else {
            let name = String::from_utf8_lossy(name);
            let theirs = pairing.peer.message(&name);
            envelope.set_one_way(theirs.is_some_and(|message| message.is_one_way()));
            let whose = if index.is_none() { "server" } else { "client" };

            let text = format!("the {whose}'s protocol has no message {}", quote(&name));
            return self.reject(envelope, &Error::new(ErrorKind::Incompatible, text));
        };
        self.last_message = index;
        // The client's flag decides, since it is the client that waits for a reply or chokes on one.
        envelope.set_one_way(theirs.is_one_way());
        let head_size = input.position();
        message.advance(head_size);
        let mut request = Request::new(pairing, index, Payload::Received(message));
        request.0.context.metadata = metadata;
        request.0.context.deadline = timeout.map(|timeout| instant_after(now, timeout));
        request.0.context.peer = Some(self.peer.clone());
        Accepted::Call(Job { request, envelope })
    }

    /// Answers with `error` a message of which only the beginning was kept.
    pub fn refuse(&mut self, beginning: Bytes, error: &Error) -> Accepted {
        let peer = self.peer.address().map(tracing::field::display);
        tracing::warn!(target: "avro_ipc", peer, %error, "refused a message");
        let body = Body::Failed(error.to_string());
        match self.accept(beginning, Instant::now()) {
            Accepted::Call(job) => Accepted::Answer(job.envelope.seal(body)),
            Accepted::Answer(answer) if !self.is_established() => Accepted::Answer(answer),
            Accepted::Answer(answer) => Accepted::Answer(answer.envelope.seal(body)),
            Accepted::Refused(answer) => Accepted::Refused(answer.envelope.seal(body)),
        }
    }

    /// Takes the handshake off the front of `message`, and returns the envelope with our response.
    fn handshake(&mut self, message: &mut Bytes) -> Result<Envelope, Error> {
        let mut input = Decoder::new(message, self.server.limits().decode());
        let greeting = self.server.greet(&mut input)?;
        let size = input.position();
        message.advance(size);
        Arc::make_mut(&mut self.peer).handshake_metadata = greeting.metadata;
        self.pairing = greeting.pairing;
        Ok(Envelope::with_handshake(greeting.response))
    }

    #[cold]
    fn reject(&self, envelope: Envelope, error: &Error) -> Accepted {
        let peer = self.peer.address().map(tracing::field::display);
        tracing::warn!(target: "avro_ipc", peer, %error, "refused a call");
        Accepted::Answer(envelope.seal(Body::Failed(error.to_string())))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if Peer::is_watched(&mut self.peer) {
            self.cancel();
        }
    }
}

/// Reads a call's metadata, the caller's timeout and the message name.
#[inline]
fn read_head<'a>(
    input: &mut Decoder<'a>,
) -> Result<(Metadata, Option<Duration>, &'a [u8]), DataError> {
    let (metadata, timeout) = Metadata::read(input, TIMEOUT_KEY)?;
    let append = |number: u64, digit: &u8| {
        number.checked_mul(10)?.checked_add(char::from(*digit).to_digit(10)?.into())
    };
    let millis = timeout
        .filter(|digits| !digits.is_empty())
        .and_then(|digits| digits.iter().try_fold(0, append));
    Ok((metadata, millis.map(Duration::from_millis), input.byte_slice()?))
}
