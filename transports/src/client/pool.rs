//! The transceiver behind every network channel: it picks an endpoint, and retries where it may.

use std::sync::{Arc, Mutex};

use avro_ipc::{Error, ErrorKind, Limits, Reply, ReplyFuture, Request, Transceiver};

use super::endpoint::{Endpoint, Loaded};
use super::retry::RetryBudget;
use crate::lock;

/// Attempts at one call, not counting those that found an endpoint down.
const MAX_ATTEMPTS: usize = 3;

pub(super) struct Pool {
    /// The endpoint of a pool that never has another, which needs no lock and no count of its load.
    only: Option<Arc<Endpoint>>,
    members: Mutex<Members>,
    budget: RetryBudget,
}

struct Members {
    endpoints: Vec<Arc<Endpoint>>,
    /// Where the next search starts, so that equally loaded endpoints take turns.
    turn: usize,
}

impl Pool {
    /// A pool of `only`, or else an empty one to be filled by [`replace`](Self::replace).
    pub(super) fn new(only: Option<Arc<Endpoint>>, limits: &Limits) -> Arc<Self> {
        let members =
            Members { endpoints: only.iter().cloned().collect(), turn: fastrand::usize(..1024) };
        Arc::new(Self { only, members: Mutex::new(members), budget: RetryBudget::new(limits) })
    }

    pub(super) fn endpoints(&self) -> Vec<Arc<Endpoint>> {
        lock(&self.members).endpoints.clone()
    }

    /// Calls in flight on an endpoint that is left out still finish.
    pub(super) fn replace(&self, endpoints: Vec<Arc<Endpoint>>) {
        let _old = std::mem::replace(&mut lock(&self.members).endpoints, endpoints);
    }

    /// The least loaded endpoint, preferring those that work and have not failed this call.
    fn pick(&self, request: &Request, tried: &[Tried]) -> Option<Loaded> {
        let mut members = lock(&self.members);
        members.turn = (members.turn + 1).checked_rem(members.endpoints.len())?;
        let (later, first) = members.endpoints.split_at(members.turn);
        let rank = |endpoint: &Arc<Endpoint>| {
            let tried = tried.iter().rfind(|tried| Arc::ptr_eq(&tried.endpoint, endpoint));
            if tried.is_some_and(|tried| tried.was_down) {
                return None;
            }
            let failing = endpoint.is_failing();
            let paused_until = failing.then(|| endpoint.dialer.backoff.paused_until()).flatten();
            if failing && paused_until.is_none() {
                endpoint.probe(request);
            }
            Some((failing, paused_until, tried.is_some(), endpoint.load()))
        };
        let ranked =
            first.iter().chain(later).filter_map(|endpoint| Some((rank(endpoint)?, endpoint)));
        ranked.min_by_key(|(rank, _)| *rank).map(|(_, endpoint)| Loaded::new(endpoint.clone()))
    }

    async fn call(self: Arc<Self>, mut request: Request) -> Result<Reply, Error> {
        let mut tried = Vec::new();
        loop {
            let picked;
            let chosen = match &self.only {
                Some(only) if tried.is_empty() => only,
                _ => {
                    let Some(loaded) = self.pick(&request, &tried) else { break };
                    picked = loaded;
                    &picked.0
                }
            };
            let error = match chosen.call(&mut request).await {
                Ok(reply) => {
                    self.budget.deposit();
                    return Ok(reply);
                }
                Err(error) => error,
            };
            let was_down = !error.may_have_been_sent() && chosen.is_failing();
            let attempts = tried.iter().filter(|tried| !tried.was_down).count() + 1;
            let again = error.kind() != ErrorKind::Timeout
                && (was_down || attempts < MAX_ATTEMPTS && self.budget.allows(&request, &error));
            tried.push(Tried { endpoint: chosen.clone(), was_down, error });
            if !again {
                break;
            }
        }
        Err(verdict(tried))
    }
}

struct Tried {
    endpoint: Arc<Endpoint>,
    /// Whether no connection could be made. The call then moves on, and never comes back.
    was_down: bool,
    error: Error,
}

/// The last error, or the last one after which the call may have run.
#[cold]
fn verdict(tried: Vec<Tried>) -> Error {
    let errors = tried.into_iter().map(|tried| tried.error);
    errors.max_by_key(Error::may_have_been_sent).unwrap_or_else(|| {
        Error::new(ErrorKind::Connection, "the set of endpoints is empty").unsent()
    })
}

impl Transceiver for Pool {
    fn transceive(self: Arc<Self>, request: Request) -> ReplyFuture {
        Box::pin(self.call(request))
    }
}
