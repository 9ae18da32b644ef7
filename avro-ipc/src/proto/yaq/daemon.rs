//! Putting a client's calls into the protocol of a daemon, which resolves nothing.

use std::sync::Arc;

use super::two_way;
use crate::codec::{DataError, Encoder};
use crate::dynamic::Value;
use crate::message::{Pairing, Part, Payload, RequestParts};
use crate::proto::client::Remote;
use crate::proto::memory::Account;
use crate::proto::reserved;
use crate::{Bytes, Error, Limits, Outcome, Reply, Request, Status};

/// A daemon whose protocol is known, as one connection sees it.
#[derive(Debug)]
pub struct Daemon {
    /// The daemon beside our protocol, by which its replies are read.
    remote: Remote,
    /// Its protocol beside ours, by which our parameters are read as it would have to.
    reversed: Pairing,
    /// Its protocol beside itself, which is all that the connection knows.
    with_itself: Arc<Pairing>,
}

impl Daemon {
    /// The daemon that a handshake has found. Its plans are charged to `account`.
    ///
    /// # Errors
    /// Fails if its protocol nests too deeply.
    pub fn new(remote: Remote, limits: &Limits, account: &Arc<Account>) -> Result<Self, Error> {
        let Pairing { own, peer, .. } = &**remote.pairing();
        let theirs = two_way(peer, limits)?;
        let with_itself = Arc::new(Pairing::with_itself(&theirs, limits));
        let reversed = Pairing::with_peer(theirs, own.clone(), limits, account);
        Ok(Self { remote, reversed, with_itself })
    }

    /// The limits for a connection to a daemon. It carries one call at a time, since calls that
    /// share a TCP segment may have a length cut in two. A daemon runs no more than one anyway.
    pub fn connection_limits(limits: &Limits) -> Limits {
        Limits { max_in_flight: 1, ..*limits }
    }

    /// The server of the connection that carries the translated calls.
    pub fn remote(&self) -> Remote {
        Remote::new(self.with_itself.clone(), Default::default())
    }

    /// The call as a two-way one of the daemon's protocol.
    ///
    /// # Errors
    /// Fails, with the call unsent, if the daemon lacks the message or the parameters do not resolve.
    pub fn translate(&self, request: &Request) -> Result<Request, Error> {
        if request.is_ping() {
            return Ok(request.clone());
        }
        let name = request.message().name();
        let Some(index) = self.reversed.own.message_index(name) else {
            return Err(self.remote.pairing().missing_on_server(request.0.index));
        };
        let payload = self.parameters(request, index).map_err(|error| {
            let context = format!("cannot write the parameters of {name:?} as the daemon has them");
            Error::from_data(context, error).classed(Status::InvalidArgument).unsent()
        })?;
        let mut parts = RequestParts::new(self.with_itself.clone(), index, payload);
        parts.context = request.context().clone();
        Ok(parts.into())
    }

    /// Each parameter is wrapped as `bytes`, by which the translator finds where its buffer ends.
    fn parameters(&self, request: &Request, index: usize) -> Result<Payload, DataError> {
        let ours = Payload::Received(request.0.payload.bytes().into_owned());
        let theirs = ours.resolved(&self.reversed, index, Part::Request)?.unwrap_or(ours);
        let bytes: Bytes = theirs.bytes().into_owned();
        let (mut input, mut out) = (self.reversed.decoder(&bytes), Encoder::new());
        let mut fields = self.reversed.own.messages()[index].parameters().fields().peekable();
        while let Some(field) = fields.next() {
            let start = input.position();
            let end = match fields.peek() {
                Some(_) => {
                    Value::read(&mut input, &field.ty().to_schema(), None)?;
                    input.position()
                }
                None => bytes.len(),
            };
            out.shared_bytes(&bytes.slice(start..end));
        }
        Ok(Payload::Encoded(out))
    }

    /// Makes the reply to a translated call one to `request` itself.
    ///
    /// # Errors
    /// Fails as [`Remote::read_reply`] does.
    pub fn restore(&self, request: &Request, mut reply: Reply) -> Result<Reply, Error> {
        if request.is_ping() {
            let mut answer = self.remote.read_reply(request, Bytes::new())?;
            answer.0.is_server_ready = reply.0.is_server_ready;
            return Ok(answer);
        }
        // A daemon sends a call's metadata back.
        reply.0.metadata.remove(&String::from_utf8_lossy(reserved::TIMEOUT));
        (reply.0.pairing, reply.0.index) = (self.remote.pairing().clone(), request.0.index);
        if request.message().is_one_way() && reply.outcome() == Outcome::Success {
            reply.0.payload = Payload::empty();
        }
        Ok(reply)
    }
}
