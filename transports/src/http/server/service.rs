//! An Avro service as a tower service of HTTP requests.

use std::convert::Infallible;
use std::fmt;
use std::net::SocketAddr;
use std::sync::{Arc, Once};
use std::task::{Context, Poll};

use avro_ipc::server::Acceptor;
use avro_ipc::telemetry::watch_memory;
use avro_ipc::{Error, Health, Limits, Peer, Responder};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, Response, Version};
use http_body_util::combinators::BoxBody;
use hyper::body::Body;
use tokio::runtime::Handle;
use tower::{BoxError, Service};

use super::exchange::Exchanges;
use crate::http::body::Progress;
use crate::settings::{NEEDS_STREAM, check_limits, check_usable};

/// An Avro service as a tower service of HTTP requests, to mount in axum or serve with hyper.
///
/// Handlers see the [`Peer`] or the `SocketAddr` that is in the request's extensions, if any. They
/// can read the other extensions, such as axum's `ConnectInfo`, and the headers too.
///
/// | Status | When |
/// |---|---|
/// | 200 | any Avro reply, errors included |
/// | 400 | the body is not a framed message |
/// | 405 | the method is not POST |
/// | 408 | the body stalled |
/// | 413 | the message is over a limit |
/// | 415 | the request is a gRPC call |
/// | 503 | the memory budget is spent, and the call was not run |
#[derive(Clone)]
pub struct HttpService {
    acceptor: Acceptor,
    /// The service cannot see which streams share a connection, so it takes them all to.
    http2_progress: Progress,
    /// Memory is reported from the first request that comes inside a runtime.
    reporting: Arc<Once>,
}

impl HttpService {
    /// Serves `service` with the default limits.
    pub fn new(service: impl Into<Responder>) -> Self {
        Self::from(Acceptor::new(service.into(), Limits::default()))
    }

    /// Serves `service` with these limits. Those on connections are left to the HTTP server.
    ///
    /// # Errors
    /// Fails if a limit is out of range.
    pub fn with_limits(service: impl Into<Responder>, limits: Limits) -> Result<Self, Error> {
        check_limits(&limits)?;
        check_usable(
            [("Limits::busy_poll", !limits.busy_poll.is_zero(), false, NEEDS_STREAM)],
            "an HttpService",
        )?;
        Ok(Self::from(Acceptor::new(service.into(), limits)))
    }

    /// The handle that tells avro-ipc's balancers whether this service wants calls.
    pub fn health(&self) -> Health {
        self.acceptor.health().clone()
    }
}

impl From<Acceptor> for HttpService {
    fn from(acceptor: Acceptor) -> Self {
        Self { acceptor, http2_progress: Progress::default(), reporting: Arc::new(Once::new()) }
    }
}

impl<B> Service<Request<B>> for HttpService
where
    B: Body<Data: Send, Error: Into<BoxError>> + Send + Unpin + 'static,
{
    type Response = Response<BoxBody<Bytes, Infallible>>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let extensions = request.extensions();
        let address = || Peer::new(extensions.get::<SocketAddr>().copied(), Vec::new());
        let peer = extensions.get::<Peer>().cloned().unwrap_or_else(address);
        let mut exchanges =
            Exchanges::new(self.acceptor.accept_stateless().detached(), self.acceptor.limits());
        if request.version() == Version::HTTP_2 {
            exchanges.progress = self.http2_progress.clone();
        }
        let report = (!self.reporting.is_completed())
            .then(|| (self.reporting.clone(), Arc::downgrade(self.acceptor.budget())));
        Box::pin(async move {
            if let Some(((reporting, budget), runtime)) =
                report.and_then(|it| Some((it, Handle::try_current().ok()?)))
            {
                reporting.call_once(|| drop(runtime.spawn(watch_memory(budget))));
            }
            Ok(exchanges.respond(peer, request).await.map(BoxBody::new))
        })
    }
}

impl fmt::Debug for HttpService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpService").finish_non_exhaustive()
    }
}
