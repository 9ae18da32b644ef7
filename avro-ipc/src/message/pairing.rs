//! Our protocol beside a peer's, with the plans for reading what that peer writes.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use avro_ipc_schema::{Message, Plan, Protocol, Schema};
use bytes::Bytes;

use crate::codec::{DecodeLimits, Decoder, MemoryMeter};
use crate::proto::handshake::ProtocolCache;
use crate::proto::memory::{Account, Charge, Usage};
use crate::quote::quote;
use crate::{Error, ErrorKind, Limits, Status, lock};

/// The three things that a message puts on the wire.
#[derive(Clone, Copy)]
pub(crate) enum Part {
    Request,
    Response,
    Errors,
}

impl Part {
    pub(crate) fn of(self, message: &Message) -> &Schema {
        match self {
            Self::Request => message.request(),
            Self::Response => message.response(),
            Self::Errors => message.errors(),
        }
    }
}

/// Our protocol beside a peer's. Each plan is compiled when a call first needs it.
pub(crate) struct Pairing {
    pub(crate) own: Protocol,
    pub(crate) peer: Protocol,
    pub(crate) limits: DecodeLimits,
    pub(crate) max_memory: usize,
    /// One for each of our messages.
    routes: Box<[Route]>,
    /// For the peer's protocol and the plans, unless that protocol is our own.
    charge: Option<Mutex<Charge>>,
    /// The cache that it was put in, which its plans can fill beyond its bound.
    pub(crate) cache: Weak<Mutex<ProtocolCache>>,
    /// On a server, the MD5 of the client's text.
    pub(crate) peer_hash: [u8; 16],
    pub(crate) place: Place,
    /// Whether the peer's text has the form in which Ruby prints it.
    pub(crate) looks_like_ruby: bool,
}

/// Where our protocol stands among those of a server.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Place {
    pub(crate) service: usize,
    /// How many messages the services before it have.
    pub(crate) first_slot: usize,
    pub(crate) is_sequential: bool,
}

struct Route {
    peer_index: Option<usize>,
    /// By `Part`. `None` where the peer's bytes read straight as ours.
    plans: [OnceLock<Option<Box<Plan>>>; 3],
    /// The size of the last plan that had no room, so that it is not compiled again in vain.
    refused_size: AtomicUsize,
}

impl Pairing {
    fn new(own: Protocol, peer: Protocol, limits: DecodeLimits, max_memory: usize) -> Self {
        let route = |message: &Message| Route {
            peer_index: peer.message_index(message.name()),
            plans: Default::default(),
            refused_size: AtomicUsize::new(0),
        };
        let routes = own.messages().iter().map(route).collect();
        Self {
            own,
            peer,
            limits,
            max_memory,
            routes,
            charge: None,
            cache: Weak::new(),
            peer_hash: [0; 16],
            place: Place::default(),
            looks_like_ruby: false,
        }
    }

    /// A pairing whose memory is charged to `account`.
    pub(crate) fn with_peer(
        own: Protocol,
        peer: Protocol,
        limits: &Limits,
        account: &Arc<Account>,
    ) -> Self {
        let size = Self::initial_size(&own, &peer);
        let charge = Some(Mutex::new(account.charge_for(Usage::Connections, size)));
        Self { charge, ..Self::new(own, peer, limits.decode(), limits.max_memory) }
    }

    /// The bytes that a pairing holds before it has any plan.
    pub(crate) fn initial_size(own: &Protocol, peer: &Protocol) -> usize {
        peer.heap_size() + own.messages().len() * size_of::<Route>()
    }

    pub(crate) fn with_itself(own: &Protocol, limits: &Limits) -> Self {
        Self::new(own.clone(), own.clone(), limits.decode(), limits.max_memory)
    }

    /// The same two protocols as the peer sees them, for values of at most `max_memory` bytes.
    pub(super) fn reversed(&self, max_memory: usize) -> Self {
        Self::new(self.peer.clone(), self.own.clone(), self.limits, max_memory)
    }

    /// A decoder whose value may take as much memory as the whole budget, and no more.
    #[inline]
    pub(crate) fn decoder<'a>(&self, bytes: &'a Bytes) -> Decoder<'a> {
        Decoder::new(bytes, self.limits).metered(self.max_memory, &NoMore)
    }

    /// The peer's version of our message at `index`.
    #[inline]
    pub(crate) fn peer_message(&self, index: usize) -> Option<&Message> {
        self.routes.get(index)?.peer_index.map(|index| &self.peer.messages()[index])
    }

    /// How to read the peer's `part` of our message at `index`; `None` means as our own.
    #[inline]
    pub(crate) fn plan(&self, index: usize, part: Part) -> Option<&Plan> {
        let slot = &self.routes.get(index)?.plans[part as usize];
        slot.get_or_init(|| self.keep(self.compile(index, part))).as_deref()
    }

    /// Compiles the plan for `part` of our message at `index`, if the budget has room to keep it.
    #[inline]
    pub(crate) fn check_room_for_plan(&self, index: usize, part: Part) -> Result<(), Error> {
        let (route, Some(charge)) = (&self.routes[index], &self.charge) else { return Ok(()) };
        if route.plans[part as usize].get().is_some() {
            return Ok(());
        }
        let budget = lock(charge).account().budget().clone();
        // A plan's size is known only once it has been compiled.
        if budget.has_room_to_keep(route.refused_size.load(Relaxed)) {
            let plan = self.compile(index, part);
            let size = plan.as_ref().map_or(0, Plan::size);
            if budget.has_room_to_keep(size) {
                route.plans[part as usize].get_or_init(|| self.keep(plan));
                self.cache.upgrade().inspect(|cache| lock(cache).trim());
                return Ok(());
            }
            route.refused_size.store(size, Relaxed);
        }
        Err(budget.exhausted("resolving the peer's protocol"))
    }

    fn compile(&self, index: usize, part: Part) -> Option<Plan> {
        let writer = part.of(self.peer_message(index)?);
        Some(Plan::new(writer, part.of(&self.own.messages()[index]))).filter(|plan| !plan.is_same())
    }

    fn keep(&self, plan: Option<Plan>) -> Option<Box<Plan>> {
        let plan = plan?;
        if let Some(mut charge) = self.charge.as_ref().map(lock) {
            let size = charge.size() + plan.size();
            charge.set(size);
        }
        Some(Box::new(plan))
    }

    /// The bytes that the peer's protocol and the plans hold.
    pub(crate) fn heap_size(&self) -> usize {
        self.charge.as_ref().map_or(0, |charge| lock(charge).size())
    }

    #[cold]
    pub(crate) fn missing_on_server(&self, index: usize) -> Error {
        let name = self.own.messages()[index].name();
        let names = differing_names(&self.own, &self.peer);
        let text = format!("the server's protocol has no message {name:?}{names}");
        Error::new(ErrorKind::Incompatible, text).classed(Status::Unimplemented).unsent()
    }
}

/// The end of an error's text, for a client that may have come to the wrong server.
pub(crate) fn differing_names(client: &Protocol, server: &Protocol) -> String {
    match (client.full_name(), server.full_name()) {
        (client, server) if client == server => String::new(),
        (client, server) => {
            format!("; the client speaks {}, and the server {}", quote(client), quote(server))
        }
    }
}

struct NoMore;

impl MemoryMeter for NoMore {
    fn grow(&self, _: usize) -> bool {
        false
    }
}

impl std::fmt::Debug for Pairing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Pairing").field(&self.own.full_name()).field(&self.peer.full_name()).finish()
    }
}
