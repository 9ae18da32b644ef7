//! What all the connections of one server share.

use std::sync::Arc;

use tokio::time::Instant;

use super::turnstile::Turnstile;
use super::{Dispatcher, StatelessConnection};
use crate::proto::framing::Format;
use crate::proto::handshake::ServerHandshake;
use crate::proto::memory::MemoryBudget;
use crate::proto::server::{Costs, Policy, ServerConnection};

use crate::{Health, Limits, Peer, Responder};

/// A responder with its limits, its memory budget and the protocols that it has seen.
///
/// A server has one, whatever transports it listens on. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Acceptor(pub(super) Arc<Shared>);

#[derive(Debug)]
pub(super) struct Shared {
    pub(super) responder: Responder,
    pub(super) handshake: Arc<ServerHandshake>,
    pub(super) costs: Arc<Costs>,
    pub(super) turnstile: Turnstile,
}

impl Acceptor {
    /// Serves `responder` within `limits`. It runs one call at a time even if `max_in_flight` is zero.
    pub fn new(responder: Responder, limits: Limits) -> Self {
        Self::with_health(responder, limits, Health::default())
    }

    /// Like [`new`](Self::new), with a health handle that exists already.
    pub fn with_health(responder: Responder, limits: Limits, health: Health) -> Self {
        let offers = || responder.services.iter().map(|handlers| handlers.offer.clone());
        let handshake = ServerHandshake::offering(offers(), responder.checks_names, limits);
        let handshake = Arc::new(handshake.with_health(health));
        let costs = Arc::new(Costs::new(offers().map(|it| it.protocol.messages().len()).sum()));

        Self(Arc::new(Shared { responder, handshake, costs, turnstile: Turnstile::default() }))
    }

    /// The server's limits.
    #[inline]
    pub fn limits(&self) -> &Limits {
        self.0.handshake.limits()
    }

    /// Whether the server wants calls.
    pub fn health(&self) -> &Health {
        self.0.handshake.health()
    }

    /// The server's memory budget.
    pub fn budget(&self) -> &Arc<MemoryBudget> {
        self.0.handshake.budget()
    }

    /// The state of a new stream from `peer`, and the dispatcher for its calls.
    pub fn accept_stream(&self, format: Format, peer: Peer) -> (ServerConnection, Dispatcher) {
        let dispatcher = Dispatcher::new(self.clone(), self.policy());
        let (handshake, account) = (self.0.handshake.clone(), dispatcher.account());
        let peer = self.introduce(peer);
        (ServerConnection::new(handshake, format, peer, account, Instant::now()), dispatcher)
    }

    /// The state of a new connection on which each message carries its own handshake.
    pub fn accept_stateless(&self) -> StatelessConnection {
        // Its transport hands over whole messages, so holding them back would free nothing.
        let policy = Policy { max_running_bytes: usize::MAX, ..self.policy() };
        StatelessConnection::new(Dispatcher::new(self.clone(), policy))
    }

    /// Lets the layers that `peer`'s calls pass through see whether those are too late.
    pub(super) fn introduce(&self, mut peer: Peer) -> Peer {
        peer.costs = Some(self.0.costs.clone());
        peer
    }

    fn policy(&self) -> Policy {
        Policy::from(self.limits())
    }
}
