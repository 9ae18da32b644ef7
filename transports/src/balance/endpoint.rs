//! One of the servers that a channel balances over, with its load and its health.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use avro_ipc::proto::time::instant_after;
use avro_ipc::{Error, Limits, Reply, Request, Transceiver};
use tokio::time::Instant;

use super::retry::is_connection_lost;
use crate::net::backoff::Backoff;

pub(crate) struct Endpoint {
    /// Tells it from the others when the set changes.
    pub(super) key: String,
    pub(super) transceiver: Arc<dyn Transceiver>,
    /// Calls in flight.
    load: AtomicUsize,
    /// Paces the probes while it is failing.
    backoff: Backoff,
    is_probing: AtomicBool,
}

impl Endpoint {
    pub(crate) fn new(key: String, transceiver: Arc<dyn Transceiver>) -> Arc<Self> {
        let (load, is_probing) = Default::default();
        Arc::new(Self { key, transceiver, load, backoff: Backoff::default(), is_probing })
    }

    /// Makes one attempt at a call, and notes what that says about the server.
    pub(super) async fn call(&self, request: Request) -> Result<Reply, Error> {
        let result = self.transceiver.clone().transceive(request).await;
        match &result {
            Ok(_) => self.backoff.succeed(),
            Err(error) if error.is_unreachable() || is_connection_lost(error) => {
                self.backoff.fail()
            }
            Err(_) => {}
        }
        result
    }

    /// Pings a failing server in the background, so that no call has to wait for it. Says when the
    /// next ping is due, if that is not now.
    pub(super) fn probe_if_due(
        self: &Arc<Self>,
        request: &Request,
        limits: &Limits,
    ) -> Option<Instant> {
        let paused_until = self.is_failing().then(|| self.backoff.paused_until())?;
        if paused_until.is_none() && !self.is_probing.swap(true, Relaxed) {
            let deadline = instant_after(Instant::now(), limits.call_timeout);
            let (endpoint, ping) = (self.clone(), Request::ping(request.protocol(), deadline));
            tokio::spawn(async move {
                // The call itself records how the server did.
                let _ = endpoint.call(ping).await;
                endpoint.is_probing.store(false, Relaxed);
            });
        }
        paused_until
    }

    #[inline]
    pub(super) fn is_failing(&self) -> bool {
        self.backoff.is_failing()
    }

    pub(super) fn load(&self) -> usize {
        self.load.load(Relaxed)
    }
}

/// Counts one call in an endpoint's load.
pub(super) struct InFlight(pub(super) Arc<Endpoint>);

impl InFlight {
    pub(super) fn new(endpoint: Arc<Endpoint>) -> Self {
        endpoint.load.fetch_add(1, Relaxed);
        Self(endpoint)
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.0.load.fetch_sub(1, Relaxed);
    }
}
