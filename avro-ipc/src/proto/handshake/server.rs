//! The server's half of the handshake, shared by all its connections.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use avro_ipc_schema::Protocol;

use super::cache::ProtocolCache;
use super::records::{HandshakeRequest, HandshakeResponse, Match, pair_with_text};
use crate::codec::{Decoder, Encoder};
use crate::message::Pairing;
use crate::proto::memory::{Account, MemoryBudget};
use crate::{Error, ErrorKind, Health, Limits, Metadata, lock};

/// A server's protocol, with what it remembers of its clients'.
pub struct ServerHandshake {
    limits: Limits,
    metadata: Metadata,
    health: Health,
    pub(crate) with_itself: Arc<Pairing>,
    cache: Arc<Mutex<ProtocolCache>>,
    /// For clients' protocols, which connections share.
    account: Arc<Account>,
    /// Our encoded response for each [`Match`].
    responses: [OnceLock<Arc<Encoder>>; 3],
}

/// The result of reading a client's handshake.
pub(crate) struct Greeting {
    pub(crate) response: Arc<Encoder>,
    /// `None` if the client must send its protocol's text first.
    pub(crate) pairing: Option<Arc<Pairing>>,
    pub(crate) metadata: Metadata,
}

impl ServerHandshake {
    /// A server of `protocol`, with a memory budget of its own, whose handshakes carry `metadata`.
    pub fn new(protocol: &Protocol, metadata: Metadata, limits: Limits) -> Self {
        let cache_size = limits.max_protocol_cache_size.min(limits.max_memory / 8);
        Self {
            limits,
            metadata,
            health: Health::default(),
            with_itself: Arc::new(Pairing::with_itself(protocol, &limits)),
            cache: Arc::new(Mutex::new(ProtocolCache::new(cache_size))),
            account: MemoryBudget::new(&limits).account(),
            responses: Default::default(),
        }
    }

    /// Has the server answer to `health`, in place of a handle of its own.
    #[must_use]
    pub fn with_health(self, health: Health) -> Self {
        Self { health, ..self }
    }

    /// Whether the server wants calls.
    #[inline]
    pub fn health(&self) -> &Health {
        &self.health
    }

    /// The server's limits.
    #[inline]
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// The server's memory budget.
    pub fn budget(&self) -> &Arc<MemoryBudget> {
        self.account.budget()
    }

    pub(crate) fn greet(&self, input: &mut Decoder<'_>) -> Result<Greeting, Error> {
        let request = HandshakeRequest::read(input).map_err(|error| {
            Error::caused_by(ErrorKind::Malformed, "cannot read the client's handshake", error)
        })?;
        let pairing = self.pairing_for(&request)?;
        let matched = match pairing {
            None => Match::None,
            Some(_) if request.server_hash == self.with_itself.own.md5() => Match::Both,
            Some(_) => Match::Client,
        };
        let response =
            self.responses[matched as usize].get_or_init(|| self.response(matched)).clone();
        Ok(Greeting { response, pairing, metadata: request.metadata })
    }

    fn response(&self, matched: Match) -> Arc<Encoder> {
        let own = &self.with_itself.own;
        // Java and Python need the text in NONE even when they guessed our hash.
        let introduce = matched != Match::Both;
        let mut response = Encoder::default();
        HandshakeResponse {
            matched,
            server_protocol: introduce.then(|| own.text()),
            server_hash: introduce.then(|| own.md5()),
            metadata: self.metadata.clone(),
        }
        .write(&mut response);
        Arc::new(response)
    }

    fn pairing_for(&self, request: &HandshakeRequest<'_>) -> Result<Option<Arc<Pairing>>, Error> {
        let (own, hash) = (&self.with_itself.own, request.client_hash);
        let known = if hash == own.md5() {
            Some(self.with_itself.clone())
        } else {
            lock(&self.cache).get(&hash)
        };
        let Some(text) = request.client_protocol else { return Ok(known) };
        // Text under a false hash serves its own connection only, so it cannot poison another's.
        let genuine = text.len() <= self.limits.max_protocol_size
            && avro_ipc_schema::md5(text.as_bytes()) == hash;
        if genuine && known.is_some() {
            return Ok(known);
        }
        let mut pairing = pair_with_text(own, text, "client", &self.limits, &self.account)?;
        pairing.cache = Arc::downgrade(&self.cache);
        let pairing = Arc::new(pairing);
        if genuine {
            lock(&self.cache).insert(hash, pairing.clone());
        }
        Ok(Some(pairing))
    }
}

impl fmt::Debug for ServerHandshake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ServerHandshake").field(&self.with_itself).finish()
    }
}
