//! Turning a client's messages into calls.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use avro_ipc_schema::Message;
use bytes::{Buf, Bytes};
use tokio::time::Instant;
use tracing::Span;

use super::{Answer, Body, Envelope, Head, too_late};
use crate::codec::Decoder;
use crate::message::{PREPAID, Pairing, Part, Payload, RequestParts, differing_names};
use crate::proto::dialect::{Dialect, Quirk, avro_js, ruby};
use crate::proto::framing::Framing;
use crate::proto::handshake::ServerHandshake;
use crate::proto::memory::{Account, Charge, Usage};
use crate::proto::time::instant_after;
use crate::quote::quote;
use crate::span::{self, Side};
use crate::telemetry::Subject;
use crate::{Error, ErrorKind, Extensions, Limits, Peer, Request, Status};

/// About what a call takes besides its bytes: the request, the handler's future and its task.
const CALL_OVERHEAD: usize = 1024;

/// What a server must do with a message.
#[derive(Debug)]
#[non_exhaustive]
pub enum Accepted {
    /// Run this call.
    Call(Job),
    /// Send this answer to a ping, once the calls before it have started.
    Ping(Answer),
    /// Send this answer; there is nothing to run.
    Answer(Answer),
    /// Send this answer and close: the handshake could not be read, or its protocol is not served.
    Refused(Answer),
}

/// A call that a server has accepted and not yet started.
#[derive(Debug)]
pub struct Job {
    pub(crate) request: Request,
    pub(crate) envelope: Envelope,
}

impl Job {
    /// The call.
    pub fn request(&self) -> &Request {
        &self.request
    }

    #[inline]
    pub(super) fn slot(&self) -> usize {
        self.request.slot()
    }

    /// The slots of all its service's messages, if that service runs one call at a time.
    #[inline]
    pub(super) fn sequential_slots(&self) -> Option<Range<usize>> {
        let Pairing { place, own, .. } = &*self.request.0.pairing;
        place.is_sequential.then(|| place.first_slot..place.first_slot + own.messages().len())
    }

    #[inline]
    pub(super) fn size(&self) -> usize {
        self.request.size()
    }

    /// The memory that the call takes until its parameters turn out to need more.
    #[inline]
    pub(super) fn memory(&self) -> usize {
        // The message holds the metadata's bytes too.
        let metadata = 2 * self.request.metadata().heap_size();
        let headers = self.request.context().peer().http_headers_size();
        self.size() + metadata + headers + CALL_OVERHEAD + PREPAID
    }

    /// Whether the client waits for an answer.
    #[inline]
    pub fn wants_answer(&self) -> bool {
        !self.envelope.is_silent()
    }

    /// Notes that the call was `delay` older than it looked, as when its bytes took long to come.
    pub fn backdate(&mut self, delay: Duration) {
        let deadline = &mut self.request.context_mut().deadline;
        *deadline = deadline.map(|deadline| deadline.checked_sub(delay).unwrap_or(deadline));
    }

    /// Turns the call away because its answer would come too late.
    pub fn refuse_as_late(self) -> Answer {
        self.refuse(&too_late())
    }

    /// Turns the call away with `error`, whose text the client sees.
    pub fn refuse(self, error: &Error) -> Answer {
        let span = span::of(Side::Server, &self.request).unwrap_or_else(Span::none);
        span::record(&span, Err(error));
        span.in_scope(|| {
            Subject::of(&self.request).refused("a call", &error.clone().for_peer().unsent())
        });
        self.envelope.seal(Body::refused(error))
    }

    /// Turns the call away in a manner that lets an avro-ipc client take it to another server.
    pub fn decline(self) -> Answer {
        self.envelope.seal(Body::unrun())
    }
}

/// A server's view of one client: the handshake, and then calls.
///
/// A stream has one for as long as it lasts, and a stateless transport one for each message.
#[derive(Debug)]
pub struct Session {
    server: Arc<ServerHandshake>,
    peer: Arc<Peer>,
    /// Present once a handshake has succeeded; later messages then carry none.
    pairing: Option<Arc<Pairing>>,
    /// For the metadata of the handshake, if there is any.
    charge: Option<Charge>,
    /// What the transport has attached for the calls.
    extensions: Extensions,
    is_stateless: bool,
    /// Whether it is a stream without serials, which is what Ruby and avro-js use.
    is_plain_stream: bool,
    /// What the last handshake showed of the client's library.
    dialect: Dialect,
    takes_notices: bool,
    has_had_calls: bool,
    /// Callers repeat themselves, and comparing one name is cheaper than hashing it.
    last_message: usize,
}

impl Session {
    /// A client that has not yet handshaken, and whose calls are charged to `account`.
    pub fn new(server: Arc<ServerHandshake>, mut peer: Peer, account: Arc<Account>) -> Self {
        peer.account = Some(account);
        let extensions = std::mem::take(&mut peer.extensions);
        let peer = Arc::new(peer);
        Self {
            server,
            peer,
            pairing: None,
            charge: None,
            extensions,
            is_stateless: false,
            is_plain_stream: false,
            dialect: Dialect::Standard,
            takes_notices: false,
            has_had_calls: false,
            last_message: 0,
        }
    }

    /// Makes it the session of a single message, after which the client sends another handshake.
    #[must_use]
    pub fn stateless(self) -> Self {
        Self { is_stateless: true, ..self }
    }

    /// Makes it the session of a stream that has this framing.
    pub(super) fn framed(self, framing: Framing) -> Self {
        Self { is_plain_stream: framing == Framing::Plain, ..self }
    }

    /// Takes the client to speak the server's own protocol, for a transport that has no handshake.
    #[must_use]
    pub fn without_handshake(mut self) -> Self {
        self.pairing = Some(self.server.assumed().clone());
        self
    }

    #[inline]
    pub(super) fn limits(&self) -> &Limits {
        self.server.limits()
    }

    /// Whether the client has said that it understands a go-away.
    pub(super) fn takes_notices(&self) -> bool {
        self.takes_notices
    }

    /// Whether the client has sent more than pings.
    pub(super) fn has_had_calls(&self) -> bool {
        self.has_had_calls
    }

    /// Whether the client's protocol has a one-way message.
    pub(super) fn has_one_ways(&self) -> bool {
        self.pairing.as_ref().is_some_and(|pairing| {
            let protocol = self.knows_one_ways(&pairing.peer, &pairing.own);
            protocol.messages().iter().any(Message::is_one_way)
        })
    }

    /// The side whose flags say what is one-way. It is the client that waits for a reply or chokes
    /// on one, so the server's count only if the client's text leaves them out.
    #[inline]
    fn knows_one_ways<T>(&self, client: T, server: T) -> T {
        if self.dialect == Dialect::AvroJs { server } else { client }
    }

    /// Whether `message` begins with the MD5 of the client's text. No call's metadata does so by chance.
    #[inline]
    fn repeats_handshake(&self, message: &[u8]) -> bool {
        self.is_plain_stream
            && self.pairing.as_ref().is_some_and(|pairing| message.starts_with(&pairing.peer_hash))
    }

    /// The library of a client whose handshake has `rest` behind it.
    fn dialect_of(&self, has_metadata: bool, rest: &[u8]) -> Dialect {
        if self.is_plain_stream && rest.is_empty() {
            return Dialect::AvroJs;
        }
        // Java's text can look like Ruby's, but its handshake has metadata. So can avsc's, but it has
        // serials on a stream, and over HTTP it does not call itself Ruby.
        let is_ruby = self.pairing.as_ref().is_some_and(|pairing| pairing.looks_like_ruby)
            && !has_metadata
            && (self.is_plain_stream || ruby::is_user_agent_of(&self.peer));
        if is_ruby { Dialect::Ruby } else { Dialect::Standard }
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
        let has_handshake = self.pairing.is_none() || self.repeats_handshake(&message);
        if has_handshake {
            match self.handshake(&mut message) {
                Ok(response) => envelope = response,
                Err(error) => {
                    self.subject().refused("a handshake", &error);
                    return Accepted::Refused(envelope.seal(Body::bare(&error)));
                }
            }
        }
        let is_bare = has_handshake && self.dialect == Dialect::AvroJs;
        let Some(pairing) = self.pairing.clone().filter(|_| !is_bare) else {
            return Accepted::Answer(envelope.seal(Body::Nothing));
        };
        envelope.is_avro_ipc = self.takes_notices;
        let mut input = Decoder::new(&message, pairing.limits);
        let head = match Head::read(&mut input) {
            Ok(head) => head,
            Err(error) => {
                let error = Error::from_data("cannot read the request", error);
                return Accepted::Answer(
                    self.reject(envelope, &error.classed(Status::InvalidArgument)),
                );
            }
        };
        envelope.is_avro_ipc |= head.is_avro_ipc();
        let Head { mut metadata, timeout, takes_notices, name } = head;
        if self.dialect == Dialect::AvroJs {
            envelope.quirk = avro_js::Id::take(&mut metadata).map_or(Quirk::None, Quirk::Id);
        }
        // A ping without a timeout is a fence or another library's, and expects no word.
        let reads_replies = timeout.is_some() || (envelope.is_avro_ipc && !name.is_empty());
        envelope.is_not_ready = reads_replies && !self.server.health().is_ready();
        if name.is_empty() {
            self.takes_notices |= takes_notices;
            let answer = envelope.seal(Body::Nothing);
            return if has_handshake { Accepted::Answer(answer) } else { Accepted::Ping(answer) };
        }
        self.has_had_calls = true;
        let index = match pairing.own.messages().get(self.last_message) {
            Some(last) if last.name().as_bytes() == name => Some(self.last_message),
            _ => str::from_utf8(name).ok().and_then(|name| pairing.own.message_index(name)),
        };
        let Some((index, theirs)) = index.and_then(|i| Some((i, pairing.peer_message(i)?))) else {
            return self.reject_message(envelope, &pairing, &String::from_utf8_lossy(name));
        };
        self.last_message = index;
        let ours = &pairing.own.messages()[index];
        let is_one_way = self.knows_one_ways(theirs, ours).is_one_way();
        if self.dialect == Dialect::Ruby && has_handshake && !envelope.is_avro_ipc {
            let written = if envelope.is_in_clients_protocol { theirs } else { ours };
            envelope.quirk = ruby::Errors::of(written).map_or(Quirk::None, Quirk::Errors);
        }
        envelope.set_one_way(is_one_way);
        if let Err(error) = pairing.check_room_for_plan(index, Part::Request) {
            return Accepted::Answer(
                self.reject(envelope, &error.classed(Status::ResourceExhausted)),
            );
        }
        let head_size = input.position();
        message.advance(head_size);
        let mut request = RequestParts::new(pairing, index, Payload::Received(message));
        request.context.metadata = metadata;
        request.context.deadline = timeout.map(|timeout| instant_after(now, timeout));
        (request.context.received_at, request.context.is_one_way) = (Some(now), is_one_way);
        request.context.peer = Some(self.peer.clone());
        request.context.extensions = match self.is_stateless {
            true => std::mem::take(&mut self.extensions),
            false => self.extensions.clone(),
        };
        request.context.call.get_or_init(Arc::default);
        Accepted::Call(Job { request: request.into(), envelope })
    }

    /// Answers with `error` a message of which only the beginning was kept.
    pub fn refuse(&mut self, beginning: Bytes, error: &Error, now: Instant) -> Accepted {
        self.subject().refused("a message", &error.clone().for_peer().unsent());
        let body = Body::refused(error);
        match self.accept(beginning, now) {
            Accepted::Call(job) => Accepted::Answer(job.envelope.seal(body)),
            Accepted::Answer(answer) if !self.is_established() => Accepted::Answer(answer),
            Accepted::Answer(answer) | Accepted::Ping(answer) => {
                Accepted::Answer(answer.envelope.seal(body))
            }
            Accepted::Refused(answer) if self.is_established() => Accepted::Refused(answer),
            Accepted::Refused(answer) => Accepted::Refused(answer.envelope.seal(Body::bare(error))),
        }
    }

    /// Takes the handshake off the front of `message`, and returns the envelope with our response.
    fn handshake(&mut self, message: &mut Bytes) -> Result<Envelope, Error> {
        let mut input = Decoder::new(message, self.server.limits().decode());
        let greeting = self.server.greet(&mut input, self.peer.address(), self.is_stateless)?;
        message.advance(greeting.size);
        let has_metadata = greeting.metadata.is_some();
        let metadata = greeting.metadata.unwrap_or_default();
        if let (size @ 1.., Some(account)) = (metadata.heap_size(), &self.peer.account) {
            if !account.budget().has_room_to_keep(size) {
                return Err(account.budget().exhausted("the metadata of the handshake"));
            }
            self.charge = Some(account.charge_for(Usage::Connections, size));
        }
        if self.is_established() {
            // Earlier calls keep the old peer, and a copy shares only a token that already exists.
            self.peer.gone();
        }
        let peer = Arc::make_mut(&mut self.peer);
        (peer.handshake_metadata, peer.pairing) = (metadata, greeting.pairing.clone());
        self.pairing = greeting.pairing;
        self.dialect = self.dialect_of(has_metadata, message);
        Ok(Envelope::with_handshake(greeting.response, greeting.is_in_clients_protocol))
    }

    fn subject(&self) -> Subject<'_> {
        let pairing = self.pairing.as_ref().unwrap_or_else(|| self.server.assumed());
        Subject::service(&pairing.own, self.peer.address())
    }

    /// Answers a call of a message that one of the two protocols lacks.
    #[cold]
    fn reject_message(&self, mut envelope: Envelope, pairing: &Pairing, name: &str) -> Accepted {
        let is_served = self.server.serves(pairing);
        let is_one_way = pairing.peer.message(name).is_some_and(|it| it.is_one_way());
        if is_one_way && !is_served && !self.is_stateless {
            // Java takes any answer to its first one-way call for success, but not a hang-up.
            envelope = Envelope::default();
        }
        envelope.set_one_way(is_one_way);
        if !is_served {
            let error = self.server.not_served(self.peer.protocol());
            // Once established, the client could send one-way calls and never hear that none runs.
            return Accepted::Refused(self.reject(envelope, &error));
        }
        let whose = if pairing.own.message(name).is_none() { "server" } else { "client" };
        let names = differing_names(&pairing.peer, &pairing.own);
        let text = format!("the {whose}'s protocol has no message {}{names}", quote(name));
        let error = Error::new(ErrorKind::Incompatible, text);
        Accepted::Answer(self.reject(envelope, &error.classed(Status::Unimplemented)))
    }

    #[cold]
    fn reject(&self, envelope: Envelope, error: &Error) -> Answer {
        self.subject().refused("a call", &error.clone().for_peer().unsent());
        envelope.seal(Body::refused(error))
    }
}
