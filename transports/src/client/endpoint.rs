//! One server that a client can call.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use avro_ipc::wire::{start_clock, timed_out};
use avro_ipc::{Error, Reply, Request};
use tokio::time::timeout_at;

use super::dialer::Dialer;
use super::link::StreamLink;

pub(super) struct Endpoint {
    pub(super) dialer: Arc<Dialer>,
    link: Link,
    /// Calls in flight.
    load: AtomicUsize,
}

pub(super) enum Link {
    Stream(Arc<StreamLink>),
    #[cfg(feature = "http")]
    Http(Arc<crate::http::HttpLink>),
}

impl Endpoint {
    pub(super) fn new(dialer: Arc<Dialer>, link: Link) -> Arc<Self> {
        Arc::new(Self { dialer, link, load: AtomicUsize::new(0) })
    }

    /// Shows that the server can be reached.
    pub(super) async fn connect(&self) -> Result<(), Error> {
        let dialed = self.dialer.dial().await?;
        match &self.link {
            Link::Stream(link) => link.keep_spare(dialed.socket),
            #[cfg(feature = "http")]
            Link::Http(_) => {}
        }
        Ok(())
    }

    /// Makes one attempt at a call.
    #[inline]
    pub(super) async fn call(&self, request: &mut Request) -> Result<Reply, Error> {
        let connection = match &self.link {
            Link::Stream(link) => match link.connection(request.protocol()) {
                Ok(connection) => connection,
                Err(opening) => {
                    let late =
                        |_| timed_out(&format!("a connection to {}", self.dialer.address)).unsent();
                    Box::pin(timeout_at(start_clock(request), opening)).await.map_err(late)??
                }
            },
            #[cfg(feature = "http")]
            Link::Http(link) => return Box::pin(link.call(request)).await,
        };
        connection.call(request).await
    }

    /// Tries to reach a failing server in the background, so that no call has to wait for it.
    pub(super) fn probe(&self, request: &Request) {
        match &self.link {
            Link::Stream(link) => drop(link.connection(request.protocol())),
            #[cfg(feature = "http")]
            Link::Http(link) => link.probe(request.protocol()),
        }
    }

    #[inline]
    pub(super) fn is_failing(&self) -> bool {
        self.dialer.backoff.is_failing()
    }

    pub(super) fn load(&self) -> usize {
        self.load.load(Ordering::Relaxed)
    }
}

/// Counts one call in an endpoint's load.
pub(super) struct Loaded(pub(super) Arc<Endpoint>);

impl Loaded {
    pub(super) fn new(endpoint: Arc<Endpoint>) -> Self {
        endpoint.load.fetch_add(1, Ordering::Relaxed);
        Self(endpoint)
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        self.0.load.fetch_sub(1, Ordering::Relaxed);
    }
}
