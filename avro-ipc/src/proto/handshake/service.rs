//! The protocols that a server offers, and which of them a client's name asks for.

use std::sync::{Arc, LazyLock, OnceLock};

use avro_ipc_schema::Protocol;

use super::records::{HandshakeResponse, Match, Md5};
use crate::codec::Encoder;
use crate::message::{Pairing, Place};
use crate::proto::dialect::ruby;
use crate::{Limits, Metadata};

/// A client of this name that has no messages asks for whatever the server speaks.
pub(crate) const PROBE_NAME: &str = "Probe";

/// Stands in for the server's protocol where it has none for a client. With no messages, it can
/// run nothing.
static UNKNOWN: LazyLock<Protocol> = LazyLock::new(|| {
    Protocol::parse(r#"{"protocol":"unknown"}"#).expect("the stand-in protocol is valid")
});

/// A protocol that is to be served, with its settings.
#[derive(Clone)]
pub(crate) struct Offer {
    pub(crate) protocol: Protocol,
    pub(crate) aliases: Vec<String>,
    pub(crate) metadata: Metadata,
    pub(crate) is_sequential: bool,
}

impl Offer {
    pub(crate) fn new(protocol: Protocol) -> Self {
        Self { protocol, aliases: Vec::new(), metadata: Metadata::new(), is_sequential: false }
    }

    /// The full names of the client protocols that it is for.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.protocol.full_name()).chain(self.aliases.iter().map(String::as_str))
    }

    pub(crate) fn is_named(&self, name: &str) -> bool {
        self.names().any(|own| own == name)
    }
}

/// A protocol that is being served.
pub(super) struct Service {
    pub(super) offer: Offer,
    pub(super) with_itself: Arc<Pairing>,
    /// Our encoded response for each [`Match`].
    responses: [OnceLock<Arc<Encoder>>; 3],
}

impl Service {
    fn new(offer: Offer, service: usize, first_slot: usize, limits: &Limits) -> Self {
        let mut pairing = Pairing::with_itself(&offer.protocol, limits);
        pairing.peer_hash = offer.protocol.md5();
        pairing.looks_like_ruby = ruby::has_printed(offer.protocol.text(), &offer.protocol);
        pairing.place = Place { service, first_slot, is_sequential: offer.is_sequential };
        Self { offer, with_itself: Arc::new(pairing), responses: Default::default() }
    }

    #[inline]
    pub(super) fn hash(&self) -> Md5 {
        self.with_itself.peer_hash
    }

    pub(super) fn has_message(&self, name: &str) -> bool {
        self.offer.protocol.message(name).is_some()
    }

    #[inline]
    pub(super) fn response(&self, matched: Match) -> Arc<Encoder> {
        // Java and Python need the text in NONE even when they guessed our hash.
        let encode = || match matched {
            Match::Both => self.encode(matched, None, None),
            _ => self.encode(matched, Some(self.offer.protocol.text()), Some(self.hash())),
        };
        self.responses[matched as usize].get_or_init(encode).clone()
    }

    pub(super) fn encode(
        &self,
        matched: Match,
        text: Option<&str>,
        hash: Option<Md5>,
    ) -> Arc<Encoder> {
        let (mut out, metadata) = (Encoder::default(), self.offer.metadata.clone());
        HandshakeResponse { matched, server_protocol: text, server_hash: hash, metadata }
            .write(&mut out);
        Arc::new(out)
    }
}

/// All the protocols of a server.
pub(super) struct Services {
    /// Never empty.
    pub(super) served: Vec<Service>,
    /// For the clients that none of those is for.
    pub(super) unknown: Service,
    pub(super) checks_names: bool,
}

impl Services {
    pub(super) fn new(
        offers: impl Iterator<Item = Offer>,
        checks_names: bool,
        limits: &Limits,
    ) -> Self {
        let (mut served, mut slots) = (Vec::new(), 0);
        for offer in offers {
            let messages = offer.protocol.messages().len();
            served.push(Service::new(offer, served.len(), slots, limits));
            slots += messages;
        }
        let unknown = Service::new(Offer::new(UNKNOWN.clone()), served.len(), slots, limits);
        Self { served, unknown, checks_names }
    }

    /// The service that `pairing` was made for, unless its client has none.
    #[inline]
    pub(super) fn of(&self, pairing: &Pairing) -> Option<&Service> {
        self.served.get(pairing.place.service)
    }

    /// The service for a client of this protocol. Nothing else ever decides what a call runs.
    pub(super) fn route(&self, client: &Protocol) -> &Service {
        let (name, first) = (client.full_name(), &self.served[0]);
        if !self.checks_names {
            return first;
        }
        if let Some(service) = self.served.iter().find(|service| service.offer.is_named(name)) {
            return service;
        }
        // A client without messages only asks for a protocol, so it may leave out the namespace.
        let mut similar = self.served.iter().filter(|it| it.offer.protocol.name() == name);
        match (client.messages().is_empty(), similar.next(), similar.next()) {
            (true, ..) if name == PROBE_NAME => first,
            (true, Some(only), None) => only,
            _ => &self.unknown,
        }
    }
}
