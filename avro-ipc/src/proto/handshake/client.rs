//! The client's half of the handshake, and what it remembers of a server.

use std::sync::{Arc, Mutex};

use avro_ipc_schema::Protocol;
use bytes::Bytes;
use tokio::time::Instant;

use super::records::{HandshakeRequest, HandshakeResponse, Match, Md5, malformed, pair_with_text};
use crate::codec::{Decoder, Encoder};
use crate::message::Pairing;
use crate::proto::client::{Remote, write_call, write_ping};
use crate::proto::dialect::{Dialect, avro_js, ruby};
use crate::proto::memory::{Account, MemoryBudget};
use crate::proto::reserved;
use crate::{Error, ErrorKind, Limits, Metadata, Reply, Request, Status, lock};

/// How Java begins its answer to a handshake that it cannot read: a system error with no
/// handshake before it. No `HandshakeResponse` begins so.
const BARE_ERROR: [u8; 3] = [0, 1, 0];

/// The client's half of the handshake with one server.
#[derive(Debug)]
pub struct ClientHandshake {
    account: Arc<Account>,
    limits: Limits,
    metadata: Metadata,
    dialect: Dialect,
    /// The server's last known protocol, for each protocol of ours that has called it.
    known: Mutex<Vec<Guess>>,
}

/// The protocol that the server is thought to have.
#[derive(Clone, Debug)]
struct Guess {
    hash: Md5,
    pairing: Arc<Pairing>,
    /// Whether it is from the server's text, and not merely our own protocol.
    is_from_server: bool,
    /// Whether that text has the form in which avro-js prints it.
    looks_like_avro_js: bool,
}

impl ClientHandshake {
    /// Handshakes will carry `metadata`, and the server's protocol is charged to `budget`.
    pub fn new(limits: Limits, metadata: Metadata, budget: &Arc<MemoryBudget>) -> Self {
        let dialect = Dialect::Standard;
        Self { account: budget.account(), limits, metadata, dialect, known: Mutex::default() }
    }

    /// Has the client speak `dialect`, in its handshakes and in the calls that follow them.
    #[must_use]
    pub fn with_dialect(self, dialect: Dialect) -> Self {
        Self { dialect, ..self }
    }

    /// The dialect that the client speaks.
    #[inline]
    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// Starts a handshake for `protocol`.
    pub fn attempt(&self, protocol: &Protocol) -> Attempt<'_> {
        let own = protocol.md5();
        let known = lock(&self.known).iter().find(|guess| guess.pairing.own.md5() == own).cloned();
        let guess = known.unwrap_or_else(|| {
            self.remember(own, Pairing::with_itself(protocol, &self.limits), None)
        });
        Attempt {
            handshake: self,
            guess,
            with_text: false,
            is_told: false,
            was_asked_as_by_avro_js: false,
        }
    }

    fn remember(&self, hash: Md5, pairing: Pairing, servers_text: Option<&str>) -> Guess {
        let is_from_server = servers_text.is_some();
        let looks_like_avro_js =
            servers_text.is_some_and(|text| avro_js::has_printed(text, &pairing.peer));
        let guess = Guess { hash, pairing: Arc::new(pairing), is_from_server, looks_like_avro_js };
        let mut known = lock(&self.known);
        known.retain(|old| old.pairing.own.md5() != guess.pairing.own.md5());
        known.push(guess.clone());
        guess
    }
}

/// One handshake: a request without our protocol's text and, if the server asks, one with it.
#[derive(Debug)]
pub struct Attempt<'a> {
    handshake: &'a ClientHandshake,
    guess: Guess,
    with_text: bool,
    /// Whether the last answer named the server's protocol. A router's NONE need not.
    is_told: bool,
    was_asked_as_by_avro_js: bool,
}

impl Attempt<'_> {
    fn write(&self, out: &mut Encoder) {
        let own = &self.guess.pairing.own;
        let text = self.with_text.then(|| match self.handshake.dialect {
            Dialect::Ruby => ruby::readable_text(own),
            _ => own.text().into(),
        });
        self.write_as(own.md5(), text.as_deref(), out);
    }

    fn write_as(&self, client_hash: Md5, client_protocol: Option<&str>, out: &mut Encoder) {
        let request = HandshakeRequest {
            client_hash,
            client_protocol,
            server_hash: self.guess.hash,
            metadata: Some(self.handshake.metadata.clone()),
        };
        request.write(out);
    }

    /// Writes the handshake with a ping behind it, to open a [`ClientConnection`].
    ///
    /// [`ClientConnection`]: crate::proto::client::ClientConnection
    pub fn write_ping(&self, out: &mut Encoder) {
        self.write(out);
        if self.handshake.dialect != Dialect::AvroJs {
            write_ping(out, Some((reserved::NOTICES, b"")));
        }
    }

    /// Whether [`write_call`](Self::write_call) will leave `request` out, and only ask for the
    /// server's protocol, because the server might not survive it.
    pub fn only_asks(&self, request: &Request) -> bool {
        self.handshake.dialect == Dialect::Ruby
            && !self.with_text
            && (!self.guess.is_from_server || !self.server_has(request))
    }

    /// No protocol has the message of a ping.
    fn server_has(&self, request: &Request) -> bool {
        self.guess.pairing.peer_message(request.0.index).is_some()
    }

    /// Checks the answers so far, for a socket without serials.
    ///
    /// # Errors
    /// Fails if they come from a library whose dialect was not chosen.
    pub fn check_dialect(&self) -> Result<(), Error> {
        let seems_avro_js = self.was_asked_as_by_avro_js || self.guess.looks_like_avro_js;
        match seems_avro_js && self.handshake.dialect != Dialect::AvroJs {
            true => Err(avro_js::not_chosen()),
            false => Ok(()),
        }
    }

    /// Names the likely dialect, where that explains the `error` of an HTTP request.
    pub fn explain(&self, request: &Request, error: Error) -> Error {
        let is_crash = request.is_ping() && error.http_status() == Some(500);
        if is_crash && self.guess.pairing.looks_like_ruby && self.handshake.dialect != Dialect::Ruby
        {
            let text = format!("the server answered a ping with HTTP status 500, {}", ruby::HINT);
            return Error::from_http_status(500, text);
        }
        error
    }

    fn remote(&self, metadata: Metadata) -> Remote {
        Remote::new(self.guess.pairing.clone(), metadata).speaking(self.handshake.dialect)
    }

    /// Writes the handshake with a call behind it, as a stateless transport does for every call.
    ///
    /// # Errors
    /// Fails if the request is too large or out of time.
    pub fn write_call(
        &self,
        request: &Request,
        now: Instant,
        out: &mut Encoder,
    ) -> Result<(), Error> {
        if self.only_asks(request) {
            self.write_as(ruby::STRANGER, None, out);
            write_ping(out, None);
            return Ok(());
        }
        let start = out.len();
        self.write(out);
        write_call(request, now, out, start, true, &self.handshake.limits)
    }

    /// Like [`read`](Self::read), for the answer to [`write_call`](Self::write_call).
    ///
    /// # Errors
    /// Fails if the handshake does, or if the reply is malformed.
    pub fn read_reply(
        &mut self,
        request: &Request,
        message: &Bytes,
    ) -> Result<Option<Reply>, Error> {
        let has_only_asked = self.only_asks(request);
        if let Some((remote, response)) = self.read(message)? {
            if has_only_asked && !request.is_ping() {
                let text = "the server accepts a protocol that it has not seen, so it does not \
                            seem to be Ruby's; leave out ?peer=ruby";
                return Err(malformed(text).unsent());
            }
            return remote.read_reply(request, response).map(Some);
        }
        if self.handshake.dialect == Dialect::Ruby && !self.server_has(request) {
            return match request.is_ping() {
                true => Ok(Some(self.remote(Metadata::new()).sent(request))),
                false => Err(self.guess.pairing.missing_on_server(request.0.index)),
            };
        }
        // A client without messages came only for the server's protocol, which NONE has
        // brought. Python would fail on that client's text.
        let own = request.protocol();
        let is_done = own.messages().is_empty() && self.is_told && self.guess.hash != own.md5();
        Ok(is_done.then(|| self.remote(Metadata::new()).sent(request)))
    }

    /// Reads the server's answer, and returns what follows its handshake. `None` means that the
    /// server ran nothing and the request must be written again, which happens at most once.
    ///
    /// # Errors
    /// Fails if the server refuses the handshake or cannot be understood.
    pub fn read(&mut self, message: &Bytes) -> Result<Option<(Remote, Bytes)>, Error> {
        let limits = &self.handshake.limits;
        if message.is_empty() {
            let text = "the server answered the handshake with an empty message";
            return Err(malformed(
                match self.with_text && self.handshake.dialect == Dialect::Standard {
                    true => format!("{text}, {}", ruby::HINT),
                    false => text.to_owned(),
                },
            ));
        }
        if message.starts_with(&BARE_ERROR) {
            return Err(refusal(message, limits));
        }
        let mut input = Decoder::new(message, limits.decode());
        let response = HandshakeResponse::read(&mut input).map_err(|error| {
            Error::caused_by(ErrorKind::Malformed, "cannot read the server's handshake", error)
        })?;
        let rest = message.slice(input.position()..);
        self.is_told = response.server_hash.is_some();
        self.was_asked_as_by_avro_js |= avro_js::asks_for_text(&response.metadata);
        let wants_text = self.handshake.dialect == Dialect::Ruby && !self.guess.is_from_server;
        match (response.server_protocol, response.server_hash) {
            (Some(text), Some(hash)) if hash != self.guess.hash || wants_text => {
                let (own, account) = (&self.guess.pairing.own, &self.handshake.account);
                let pairing = pair_with_text(|_| own, text, "server", limits, account)?;
                self.guess = self.handshake.remember(hash, pairing, Some(text));
            }
            (None, _) | (_, None) if response.matched == Match::Client => {
                return Err(malformed("the server has another protocol but did not send it"));
            }
            _ => {}
        }
        if response.matched != Match::None {
            return Ok(Some((self.remote(response.metadata), rest)));
        }
        if std::mem::replace(&mut self.with_text, true) {
            return Err(match avro_js::reason_for_none(&response.metadata) {
                Some(reason) => refused_because(reason),
                None => refusal(&rest, limits),
            });
        }
        Ok(None)
    }
}

/// The error for a refused handshake, with the system error in `reason` if there is one.
fn refusal(reason: &[u8], limits: &Limits) -> Error {
    let reason = reason
        .strip_prefix(&BARE_ERROR)
        .and_then(|text| Decoder::from_slice(text, limits.decode()).byte_slice().ok())
        .map_or("no reason given".into(), String::from_utf8_lossy);
    refused_because(&reason)
}

fn refused_because(reason: &str) -> Error {
    let text = format!("the server refused the handshake: {reason}");
    let error = Error::new(ErrorKind::Incompatible, text).unsent();
    if reason.starts_with(reserved::NOT_SERVED) {
        error.classed(Status::Unimplemented)
    } else {
        error
    }
}
