//! The transceiver behind every network channel: it picks an endpoint, and retries where it may.

mod discovery;
mod endpoint;
mod retry;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use avro_ipc::client::{CloseFuture, closed};
use avro_ipc::{Error, ErrorKind, Limits, Reply, ReplyFuture, Request, Transceiver};
use futures_util::FutureExt;
use futures_util::future::{Shared, join_all};
use tokio::runtime::Handle;

pub use self::discovery::Endpoints;
pub(crate) use self::endpoint::Endpoint;
use self::endpoint::InFlight;
use self::retry::RetryBudget;
#[cfg(feature = "http")]
pub(crate) use self::retry::is_server_away;
use crate::lock;

/// Attempts at one call, not counting those that found an endpoint down.
const MAX_ATTEMPTS: usize = 3;

pub(crate) struct Balancer {
    /// The transceiver of a channel that never has another, which needs no lock and no health.
    only: Option<Arc<dyn Transceiver>>,
    members: Mutex<Members>,
    budget: RetryBudget,
    limits: Limits,
    is_closed: AtomicBool,
}

#[derive(Default)]
struct Members {
    endpoints: Vec<Arc<Endpoint>>,
    /// Where the next search starts, so that equally loaded endpoints take turns.
    turn: usize,
    /// The endpoints that were removed, unless their closing is known to have gone well.
    leaving: Vec<(Arc<dyn Transceiver>, Shared<CloseFuture>)>,
}

impl Balancer {
    /// A balancer over `only`, or else an empty one to be filled by [`replace`](Self::replace).
    pub(crate) fn new(only: Option<Arc<dyn Transceiver>>, limits: Limits) -> Arc<Self> {
        let members = Mutex::new(Members { turn: fastrand::usize(..1024), ..Members::default() });
        let budget = RetryBudget::new(&limits);
        Arc::new(Self { only, members, budget, limits, is_closed: AtomicBool::new(false) })
    }

    fn endpoints(&self) -> Vec<Arc<Endpoint>> {
        lock(&self.members).endpoints.clone()
    }

    /// Calls in flight on an endpoint that is left out still finish.
    pub(crate) fn replace(&self, endpoints: Vec<Arc<Endpoint>>) {
        let mut members = lock(&self.members);
        let old = std::mem::replace(&mut members.endpoints, endpoints);
        // One lost connection is enough to report, and a server that was slow gets more time.
        let mut has_loss = false;
        members.leaving.retain_mut(|(transceiver, closing)| match closing.peek() {
            None => true,
            Some(Ok(())) => false,
            Some(Err(error)) if error.kind() != ErrorKind::Timeout => {
                !std::mem::replace(&mut has_loss, true)
            }
            Some(Err(_)) => {
                *closing = close_in_background(transceiver);
                true
            }
        });
        for gone in old {
            if !members.endpoints.iter().any(|kept| Arc::ptr_eq(kept, &gone)) {
                members
                    .leaving
                    .push((gone.transceiver.clone(), close_in_background(&gone.transceiver)));
            }
        }
    }

    /// The least loaded endpoint, preferring those that work and have not failed this call.
    fn pick(&self, request: &Request, tried: &[Tried]) -> Option<InFlight> {
        let mut members = lock(&self.members);
        members.turn = (members.turn + 1).checked_rem(members.endpoints.len())?;
        let (later, first) = members.endpoints.split_at(members.turn);
        let rank = |endpoint: &Arc<Endpoint>| {
            let is_this = |tried: &&Tried| {
                tried.endpoint.as_ref().is_some_and(|it| Arc::ptr_eq(it, endpoint))
            };
            let tried = tried.iter().rfind(is_this);
            if tried.is_some_and(|tried| tried.error.is_unreachable()) {
                return None;
            }
            let next_probe = endpoint.probe_if_due(request, &self.limits);
            Some((endpoint.is_failing(), next_probe, tried.is_some(), endpoint.load()))
        };
        let ranked =
            first.iter().chain(later).filter_map(|endpoint| Some((rank(endpoint)?, endpoint)));
        ranked.min_by_key(|(rank, _)| *rank).map(|(_, endpoint)| InFlight::new(endpoint.clone()))
    }

    async fn call(self: Arc<Self>, request: Request) -> Result<Reply, Error> {
        let mut tried = Vec::new();
        while !self.is_closed.load(Relaxed) {
            let (endpoint, result) = match &self.only {
                Some(only) => (None, only.clone().transceive(request.clone()).await),
                None => {
                    let Some(picked) = self.pick(&request, &tried) else { break };
                    let result = picked.0.call(request.clone()).await;
                    (result.is_err().then(|| picked.0.clone()), result)
                }
            };
            let error = match result {
                Ok(reply) => {
                    self.budget.deposit();
                    return Ok(reply);
                }
                Err(error) => error,
            };
            let attempts = tried.iter().filter(|tried| !tried.error.is_unreachable()).count() + 1;
            let again = match error.is_unreachable() {
                true => endpoint.is_some(),
                false => {
                    let has_untried = || tried.len() + 1 < lock(&self.members).endpoints.len();
                    let may_move_on = !error.may_have_been_sent() && has_untried();
                    attempts < MAX_ATTEMPTS && (may_move_on || self.budget.allows(&request, &error))
                }
            };
            tried.push(Tried { endpoint, error });
            if !again {
                break;
            }
        }
        // The call may have failed without ever suspending, and a caller in a loop would starve the runtime.
        tokio::task::coop::consume_budget().await;
        Err(self.verdict(tried))
    }

    /// The last error, or the last one after which the call may have run.
    #[cold]
    fn verdict(&self, tried: Vec<Tried>) -> Error {
        let errors = tried.into_iter().map(|tried| tried.error);
        errors.max_by_key(Error::may_have_been_sent).unwrap_or_else(|| {
            match self.is_closed.load(Relaxed) {
                true => closed(),
                false => {
                    Error::new(ErrorKind::Connection, "the set of endpoints is empty").unreachable()
                }
            }
        })
    }
}

fn close_in_background(transceiver: &Arc<dyn Transceiver>) -> Shared<CloseFuture> {
    let closing = transceiver.clone().close().shared();
    if let Ok(runtime) = Handle::try_current() {
        runtime.spawn(closing.clone());
    }
    closing
}

struct Tried {
    endpoint: Option<Arc<Endpoint>>,
    error: Error,
}

impl Transceiver for Balancer {
    fn transceive(self: Arc<Self>, request: Request) -> ReplyFuture {
        Box::pin(self.call(request))
    }

    fn close(self: Arc<Self>) -> CloseFuture {
        self.is_closed.store(true, Relaxed);
        let members = lock(&self.members);
        let present = self.only.iter().chain(members.endpoints.iter().map(|it| &it.transceiver));
        let leaving = members.leaving.iter().map(|(transceiver, _)| transceiver);
        let closing: Vec<_> = present.chain(leaving).map(|it| it.clone().close()).collect();
        join_all(closing).map(|outcomes| outcomes.into_iter().collect()).boxed()
    }
}
