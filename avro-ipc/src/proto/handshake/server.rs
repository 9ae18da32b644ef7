//! The server's half of the handshake, shared by all its connections.

use std::fmt;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use avro_ipc_schema::Protocol;

use super::cache::ProtocolCache;
use super::first_contact::{FirstContact, Response};
use super::records::{HandshakeRequest, Match, pair_with_text};
use super::service::{Offer, Services};
use crate::codec::{Decoder, Encoder};
use crate::message::Pairing;
use crate::proto::memory::{Account, MemoryBudget};
use crate::proto::reserved::NOT_SERVED;
use crate::proto::server::Head;
use crate::quote::quote;
use crate::{Error, ErrorKind, Health, Limits, Metadata, Status, lock};

/// A server's protocols, with what it remembers of its clients'.
pub struct ServerHandshake {
    limits: Limits,
    health: Health,
    services: Services,
    cache: Arc<Mutex<ProtocolCache>>,
    /// For clients' protocols, which connections share.
    account: Arc<Account>,
}

/// The result of reading a client's handshake.
pub(crate) struct Greeting {
    /// The bytes that the handshake took.
    pub(crate) size: usize,
    pub(crate) response: Arc<Encoder>,
    /// Whether the client is left to believe that the server speaks the client's own protocol.
    pub(crate) is_in_clients_protocol: bool,
    /// `None` if the client must send its protocol's text first.
    pub(crate) pairing: Option<Arc<Pairing>>,
    /// Java sends an empty map where other libraries send none.
    pub(crate) metadata: Option<Metadata>,
}

impl ServerHandshake {
    /// A server of `protocol`, with a memory budget of its own, whose handshakes carry `metadata`.
    pub fn new(protocol: &Protocol, metadata: Metadata, limits: Limits) -> Self {
        let offer = Offer { metadata, ..Offer::new(protocol.clone()) };
        Self::offering(std::iter::once(offer), false, limits)
    }

    /// A server of one protocol or more. Unless it `checks_names`, every client gets the first.
    pub(crate) fn offering(
        offers: impl Iterator<Item = Offer>,
        checks_names: bool,
        limits: Limits,
    ) -> Self {
        let cache_size = limits.max_protocol_cache_size.min(limits.max_memory / 8);
        Self {
            limits,
            health: Health::default(),
            services: Services::new(offers, checks_names, &limits),
            cache: Arc::new(Mutex::new(ProtocolCache::new(cache_size))),
            account: MemoryBudget::new(&limits).account(),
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

    /// The pairing for a client that has not said what it speaks. Among several services, none is.
    pub(crate) fn assumed(&self) -> &Arc<Pairing> {
        match &self.services.served[..] {
            [only] => &only.with_itself,
            _ => &self.services.unknown.with_itself,
        }
    }

    /// Whether the client of `pairing` has a service here.
    pub(crate) fn serves(&self, pairing: &Pairing) -> bool {
        self.services.of(pairing).is_some()
    }

    /// The error for a client that has no service here.
    #[cold]
    pub(crate) fn not_served(&self, client: Option<&Protocol>) -> Error {
        let client = client.map_or("a call without a handshake".to_owned(), |protocol| {
            format!("the protocol {}", quote(protocol.full_name()))
        });
        let served = self.services.served.iter().map(|it| it.offer.protocol.full_name());
        let served = Vec::from_iter(served).join(", ");
        let text = format!("{NOT_SERVED}{client}; this server has {served}");
        Error::new(ErrorKind::Incompatible, text).classed(Status::Unimplemented)
    }

    /// Reads the handshake at the start of `input`, from the client at `peer`.
    pub(crate) fn greet(
        &self,
        input: &mut Decoder<'_>,
        peer: Option<SocketAddr>,
        is_stateless: bool,
    ) -> Result<Greeting, Error> {
        let request = HandshakeRequest::read(input).map_err(|error| {
            Error::caused_by(ErrorKind::Malformed, "cannot read the client's handshake", error)
        })?;
        let (size, pairing) = (input.position(), self.pairing_for(&request)?);
        let contact = || FirstContact::new(&request, Head::read(input).ok(), is_stateless);
        let Response { matched, bytes: response, is_in_clients_protocol } =
            self.respond(&request, pairing.as_deref(), contact)?;
        tracing::debug!(
            target: "avro_ipc",
            peer = peer.map(display),
            client_protocol = pairing.as_ref().map(|it| display(quote(it.peer.full_name()))),
            client_hash = %format_args!("{:032x}", u128::from_be_bytes(request.client_hash)),
            server_protocol = pairing.as_ref().unwrap_or_else(|| self.assumed()).own.full_name(),
            matched = matched.symbol(),
            "answered a handshake"
        );
        let metadata = request.metadata;
        Ok(Greeting { size, response, is_in_clients_protocol, pairing, metadata })
    }

    #[inline]
    fn respond<'a>(
        &self,
        request: &HandshakeRequest<'_>,
        pairing: Option<&Pairing>,
        contact: impl FnOnce() -> FirstContact<'a>,
    ) -> Result<Response, Error> {
        let services = &self.services;
        let Some(pairing) = pairing else {
            return Ok(match services.checks_names {
                true => contact().ask(services),
                false => Response::of(&services.served[0], Match::None),
            });
        };
        let Some(service) = services.of(pairing) else {
            let response = contact().let_fail(&services.unknown, pairing);
            return response.ok_or_else(|| self.not_served(Some(&pairing.peer)));
        };
        Ok(if request.server_hash == service.hash() {
            Response::of(service, Match::Both)
        } else if services.checks_names && request.client_protocol.is_some() {
            contact().correct(service)
        } else {
            Response::of(service, Match::Client)
        })
    }

    fn pairing_for(&self, request: &HandshakeRequest<'_>) -> Result<Option<Arc<Pairing>>, Error> {
        let hash = request.client_hash;
        let known = match self.services.served.iter().find(|service| service.hash() == hash) {
            Some(service) => Some(service.with_itself.clone()),
            None => lock(&self.cache).get(&hash),
        };
        let Some(text) = request.client_protocol else {
            // A client without a service reads its error under its own protocol. Java is sent that
            // back if it expects another, which takes the text.
            return Ok(known.filter(|known| self.serves(known) || request.server_hash == hash));
        };
        let true_hash = (text.len() <= self.limits.max_protocol_size)
            .then(|| avro_ipc_schema::md5(text.as_bytes()));
        // Text under a false hash serves its own connection only, so it cannot poison another's.
        let genuine = true_hash == Some(hash);
        if genuine && known.is_some() {
            return Ok(known);
        }
        let route = |client: &Protocol| &self.services.route(client).offer.protocol;
        let mut pairing = pair_with_text(route, text, "client", &self.limits, &self.account)?;
        pairing.place = self.services.route(&pairing.peer).with_itself.place;
        pairing.peer_hash = true_hash.unwrap_or(hash);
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
        let protocols = self.services.served.iter().map(|service| &service.offer.protocol);
        f.debug_tuple("ServerHandshake").field(&Vec::from_iter(protocols)).finish()
    }
}
