//! The server's half of the handshake, shared by all its connections.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use bytes::Bytes;
use tokio::time::Instant;

use super::cache::ProtocolCache;
use super::records::{HandshakeRequest, HandshakeResponse, Match, parse_protocol};
use super::{Accepted, Answer, Session};
use crate::codec::{Decoder, Encoder};
use crate::pairing::Pairing;
use crate::{Error, ErrorKind, Limits, Metadata, Peer, Responder};

/// A responder, with what its server remembers of clients' protocols.
pub struct ServerHandshake {
    pub(super) responder: Responder,
    limits: Limits,
    with_itself: Arc<Pairing>,
    cache: Mutex<ProtocolCache>,
    /// Our encoded response for each [`Match`].
    responses: [OnceLock<Arc<Encoder>>; 3],
}

/// The result of reading a client's handshake.
pub(super) struct Greeting {
    pub(super) response: Arc<Encoder>,
    /// `None` if the client must send its protocol's text first.
    pub(super) pairing: Option<Arc<Pairing>>,
    pub(super) metadata: Metadata,
}

impl ServerHandshake {
    /// A server that knows only its own protocol so far.
    pub fn new(responder: Responder, limits: Limits) -> Self {
        let with_itself = Arc::new(Pairing::with_itself(responder.protocol(), limits.decode()));
        let cache = Mutex::new(ProtocolCache::new(limits.max_protocol_cache_size));
        Self { responder, limits, with_itself, cache, responses: Default::default() }
    }

    /// The server's limits.
    #[inline]
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// Answers a message of a stateless transport, which carries its own handshake.
    ///
    /// If this future is dropped, the handler is told and runs on. `guard` is kept until it ends.
    pub async fn answer_alone(
        self: &Arc<Self>,
        peer: Peer,
        message: Bytes,
        guard: impl Send + 'static,
    ) -> Answer {
        let mut session = Session::new(self.clone(), peer.renewed());
        match session.accept(message, Instant::now()) {
            Accepted::Answer(answer) | Accepted::Refused(answer) => answer,
            Accepted::Call(job) => job.start(self).detached(guard).await,
        }
    }

    pub(super) fn greet(&self, input: &mut Decoder<'_>) -> Result<Greeting, Error> {
        let request = HandshakeRequest::read(input).map_err(|error| {
            Error::caused_by(ErrorKind::Malformed, "cannot read the client's handshake", error)
        })?;
        let pairing = self.pairing_for(&request)?;
        let matched = match pairing {
            None => Match::None,
            Some(_) if request.server_hash == self.responder.protocol().md5() => Match::Both,
            Some(_) => Match::Client,
        };
        let response =
            self.responses[matched as usize].get_or_init(|| self.response(matched)).clone();
        Ok(Greeting { response, pairing, metadata: request.metadata })
    }

    fn response(&self, matched: Match) -> Arc<Encoder> {
        let own = self.responder.protocol();
        // Java and Python need the text in NONE even when they guessed our hash.
        let introduce = matched != Match::Both;
        let mut response = Encoder::default();
        HandshakeResponse {
            matched,
            server_protocol: introduce.then(|| own.text()),
            server_hash: introduce.then(|| own.md5()),
            metadata: self.responder.handshake_metadata.clone(),
        }
        .write(&mut response);
        Arc::new(response)
    }

    fn pairing_for(&self, request: &HandshakeRequest<'_>) -> Result<Option<Arc<Pairing>>, Error> {
        let (own, hash) = (self.responder.protocol(), request.client_hash);
        let known = if hash == own.md5() {
            Some(self.with_itself.clone())
        } else {
            self.cache().get(&hash)
        };
        let Some(text) = request.client_protocol else { return Ok(known) };
        // Text under a false hash serves its own connection only, so it cannot poison another's.
        let genuine = text.len() <= self.limits.max_protocol_size
            && avro_ipc_schema::md5(text.as_bytes()) == hash;
        if genuine && known.is_some() {
            return Ok(known);
        }
        let client = parse_protocol(text, "client", &self.limits)?;
        let pairing = Arc::new(Pairing::new(own.clone(), client, self.limits.decode()));
        if genuine {
            self.cache().insert(hash, text.len(), pairing.clone());
        }
        Ok(Some(pairing))
    }

    fn cache(&self) -> MutexGuard<'_, ProtocolCache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
