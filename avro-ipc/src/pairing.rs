//! Our protocol beside a peer's, with the plans for reading what that peer writes.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use avro_ipc_schema::{Message, Plan, Protocol, Schema};

use crate::codec::DecodeLimits;
use crate::{Error, ErrorKind};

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
    /// One for each of our messages.
    routes: Box<[Route]>,
    plans_size: AtomicUsize,
}

struct Route {
    peer_index: Option<usize>,
    /// By `Part`. `None` where the peer's bytes read straight as ours.
    plans: [OnceLock<Option<Box<Plan>>>; 3],
}

impl Pairing {
    pub(crate) fn new(own: Protocol, peer: Protocol, limits: DecodeLimits) -> Self {
        let route = |message: &Message| Route {
            peer_index: peer.message_index(message.name()),
            plans: Default::default(),
        };
        let routes = own.messages().iter().map(route).collect();
        Self { own, peer, limits, routes, plans_size: AtomicUsize::new(0) }
    }

    pub(crate) fn with_itself(own: &Protocol, limits: DecodeLimits) -> Self {
        Self::new(own.clone(), own.clone(), limits)
    }

    /// The peer's version of our message at `index`.
    #[inline]
    pub(crate) fn peer_message(&self, index: usize) -> Option<&Message> {
        self.routes.get(index)?.peer_index.map(|index| &self.peer.messages()[index])
    }

    /// How to read the peer's `part` of our message at `index`; `None` means as our own.
    #[inline]
    pub(crate) fn plan(&self, index: usize, part: Part) -> Option<&Plan> {
        let compile = || {
            let writer = part.of(self.peer_message(index)?);
            let plan = Plan::new(writer, part.of(&self.own.messages()[index]));
            (!plan.is_same()).then(|| {
                self.plans_size.fetch_add(plan.size(), Ordering::Relaxed);
                Box::new(plan)
            })
        };
        self.routes.get(index)?.plans[part as usize].get_or_init(compile).as_deref()
    }

    /// The bytes that the plans compiled so far hold, roughly.
    pub(crate) fn plans_size(&self) -> usize {
        size_of_val(&*self.routes) + self.plans_size.load(Ordering::Relaxed)
    }

    #[cold]
    pub(crate) fn missing_on_server(&self, index: usize) -> Error {
        let name = self.own.messages()[index].name();
        let text = format!("the server's protocol has no message {name:?}");
        Error::new(ErrorKind::Incompatible, text).unsent()
    }
}
