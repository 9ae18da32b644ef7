//! The transceiver behind every network channel: it picks an endpoint, and retries where it may.
//!
//! The rules are in [`avro_ipc::proto::balance`]. This module keeps the endpoints, and drives them.

mod call;
mod discovery;
mod endpoint;
mod ping;

use std::sync::{Arc, Mutex, MutexGuard};

use avro_ipc::client::{CallsInProgress, CloseFuture};
pub use avro_ipc::proto::balance::Retries;
#[cfg(feature = "http")]
pub(crate) use avro_ipc::proto::balance::is_server_away;
use avro_ipc::proto::balance::{EndpointSet, RetryBudget};
use avro_ipc::telemetry::EjectedEndpoint;
use avro_ipc::{Error, ErrorKind, Limits, ReplyFuture, Request, Transceiver};
use futures_util::FutureExt;
use futures_util::future::{Shared, join_all};
use tokio::runtime::Handle;
use tokio::sync::Notify;

pub use self::discovery::Endpoints;
pub(crate) use self::endpoint::Endpoint;
use crate::lock;

pub(crate) struct Balancer {
    /// The endpoint of a channel that never has another. A first attempt there needs no lock.
    only: Option<Arc<Endpoint>>,
    members: Mutex<Members>,
    budget: RetryBudget,
    /// The calls that had to wait for new endpoints to answer, and what wakes them.
    waiting: CallsInProgress,
    changed: Notify,
}

struct Members {
    set: EndpointSet<Arc<Endpoint>>,
    /// The endpoints that were removed, unless their closing is known to have gone well.
    leaving: Vec<(Arc<dyn Transceiver>, Shared<CloseFuture>)>,
    /// Keeps a call in flight from moving to an endpoint that is added after `close`.
    is_closed: bool,
}

impl Balancer {
    /// A balancer over `only`, or else an empty one to be filled by [`replace`](Self::replace).
    pub(crate) fn new(
        only: Option<Arc<Endpoint>>,
        retries: Retries,
        limits: &Limits,
    ) -> Result<Arc<Self>, Error> {
        let mut set = EndpointSet::new(fastrand::f64);
        set.replace(only.clone());
        Ok(Arc::new(Self {
            only,
            members: Mutex::new(Members { set, leaving: Vec::new(), is_closed: false }),
            budget: RetryBudget::new(retries, limits)?,
            waiting: CallsInProgress::default(),
            changed: Notify::new(),
        }))
    }

    /// Calls in flight on an endpoint that is left out still finish.
    pub(crate) fn replace(&self, endpoints: Vec<Arc<Endpoint>>) {
        let mut members = lock(&self.members);
        let gone = members.set.replace(endpoints);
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
        for Endpoint { transceiver, leaving, .. } in gone.iter().map(Arc::as_ref) {
            leaving.cancel();
            members.leaving.push((transceiver.clone(), close_in_background(transceiver)));
        }
        self.unlock(members);
        gone.iter().for_each(|endpoint| self.report(endpoint));
        self.changed.notify_waiters();
    }

    /// Unlocks the members, and reports the ejections that have begun or ended.
    fn unlock(&self, mut members: MutexGuard<'_, Members>) {
        let changed = members.set.take_changes();
        drop(members);
        changed.iter().for_each(|endpoint| self.report(endpoint));
    }

    /// It looks at the set anew, since two threads may come here in either order.
    #[cold]
    fn report(&self, endpoint: &Arc<Endpoint>) {
        let mut reported = lock(&endpoint.ejection);
        let reason = lock(&self.members).set.ejection(endpoint);
        if reported.as_ref().map(EjectedEndpoint::reason) != reason {
            drop(reported.take());
            *reported = reason.map(|reason| EjectedEndpoint::new(&endpoint.name, reason));
        }
    }
}

fn close_in_background(transceiver: &Arc<dyn Transceiver>) -> Shared<CloseFuture> {
    let closing = transceiver.clone().close().shared();
    if let Ok(runtime) = Handle::try_current() {
        runtime.spawn(closing.clone());
    }
    closing
}

impl Transceiver for Balancer {
    fn transceive(self: Arc<Self>, request: Request) -> ReplyFuture {
        match self.only {
            Some(_) => Box::pin(self.call_only(request)),
            None => Box::pin(async move { self.call(&request).await }),
        }
    }

    fn close(self: Arc<Self>) -> CloseFuture {
        Box::pin(async move {
            self.waiting.end().await;
            let transceivers: Vec<_> = {
                let mut members = lock(&self.members);
                members.is_closed = true;
                members.set.endpoints().for_each(|endpoint| endpoint.leaving.cancel());
                let present = members.set.endpoints().map(|endpoint| &endpoint.transceiver);
                present.chain(members.leaving.iter().map(|(it, _)| it)).cloned().collect()
            };
            join_all(transceivers.into_iter().map(Transceiver::close)).await.into_iter().collect()
        })
    }
}

impl Drop for Balancer {
    fn drop(&mut self) {
        lock(&self.members).set.endpoints().for_each(|endpoint| endpoint.leaving.cancel());
    }
}
