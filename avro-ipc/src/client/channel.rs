//! The way from a client to a server: a transceiver and the layers around it.

use std::any::Any;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll};
use std::time::Duration;

use avro_ipc_schema::{Json, ParseError, Protocol};
use futures_util::{FutureExt, TryFutureExt};
use tokio::time::{Instant, timeout_at};
use tower::Service;

use super::in_memory::InMemory;
use super::over_service::OverService;
use super::{closed, with_graceful_close};
use crate::layer::{Next, RpcLayer, RpcService};
use crate::message::ServerName;
use crate::proto::handshake::PROBE_NAME;
use crate::proto::time::{earliest, instant_after, timed_out};
use crate::quote::quote;
use crate::span::{self, Side};
use crate::{
    Error, ErrorKind, Limits, Metadata, Reply, ReplyFuture, Request, Responder, Status, Transceiver,
};

/// Every server accepts a client that has no messages.
static PROBE: LazyLock<Protocol> =
    LazyLock::new(|| probe(PROBE_NAME).expect("the probe protocol is valid"));

fn probe(name: &str) -> Result<Protocol, ParseError> {
    Protocol::parse(&Json::object([("protocol", Json::String(name.into()))]).to_string())
}

/// The way from a client to a server: a transport and the layers around it.
///
/// Clones share their connections, which close when the last is dropped. It is a tower service
/// that is always ready.
#[derive(Clone)]
pub struct Channel(Arc<Settings>);

#[derive(Clone)]
struct Settings {
    transceiver: Arc<dyn Transceiver>,
    layers: Option<Next>,
    limits: Limits,
    metadata: Metadata,
    server: Option<Arc<ServerName>>,
    /// Shared with the copies that have other settings.
    is_closed: Arc<AtomicBool>,
}

impl Channel {
    /// A channel that sends its calls by `transceiver`, within `limits`.
    pub fn new(transceiver: Arc<dyn Transceiver>, limits: Limits) -> Self {
        Self(Arc::new(Settings {
            transceiver,
            layers: None,
            limits,
            metadata: Metadata::new(),
            server: None,
            is_closed: Arc::default(),
        }))
    }

    /// A channel that hands its calls to a tower service, such as a mock or a balancer of your own.
    ///
    /// A tower service has no handshake and no `close`, so a ping succeeds without reaching it, and a
    /// call that times out is dropped. A channel is returned as it is, and a [`Responder`] is served
    /// [in memory](Self::in_memory), so neither loses a guarantee.
    pub fn from_service(service: impl RpcService + 'static) -> Self {
        let known = &service as &dyn Any;
        if let Some(channel) = known.downcast_ref::<Self>() {
            return channel.clone();
        }
        if let Some(responder) = known.downcast_ref::<Responder>() {
            return Self::in_memory(responder.clone());
        }
        Self::new(
            with_graceful_close(Arc::new(OverService::new(service.into_next()))),
            Limits::default(),
        )
    }

    /// A channel straight to `server`, for tests. Calls are encoded, handshaken and resolved as
    /// they are over HTTP, so a one-way call returns once its handler has.
    pub fn in_memory(server: impl Into<Responder>) -> Self {
        let limits = Limits::default();
        Self::new(with_graceful_close(Arc::new(InMemory::new(server.into(), limits))), limits)
    }

    /// Wraps the channel in a tower layer. The last one added sees a call first.
    #[must_use]
    pub fn layer(self, layer: impl RpcLayer) -> Self {
        self.change(|settings| {
            let transceiver = settings.transceiver.clone();
            let bare = || Next::new(move |request| transceiver.clone().transceive(request));
            settings.layers = Some(layer.wrap(settings.layers.take().unwrap_or_else(bare)));
        })
    }

    /// Sets the timeout of calls that have none of their own.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        self.change(|settings| settings.limits.call_timeout = timeout)
    }

    /// Adds a metadata entry to every call that does not set `key` itself.
    #[must_use]
    pub fn metadata(self, key: impl Into<String>, value: impl AsRef<[u8]>) -> Self {
        self.change(|settings| settings.metadata.insert(key, value))
    }

    /// Sets the `server.address` and `server.port` of spans and metrics. A channel to one URL has them already.
    #[must_use]
    pub fn server_address(self, host: impl Into<String>, port: Option<u16>) -> Self {
        self.change(|settings| {
            settings.server = Some(Arc::new(ServerName { host: host.into(), port }))
        })
    }

    /// Learns the server's protocol from a handshake. A [`Router`](crate::Router) gives its first.
    ///
    /// # Errors
    /// Fails if the server cannot be reached, refuses the handshake, or does not tell its protocol.
    pub async fn remote_protocol(&self) -> Result<Protocol, Error> {
        self.learn_protocol(&PROBE).await
    }

    /// Learns the protocol of one service of a [`Router`](crate::Router), by its full name, or by
    /// its short one if no other service has that.
    ///
    /// # Errors
    /// Fails as [`remote_protocol`](Self::remote_protocol) does, or if the server has no such service.
    pub async fn remote_protocol_named(&self, name: &str) -> Result<Protocol, Error> {
        let probe = probe(name).map_err(|_| {
            Error::new(ErrorKind::Invalid, format!("{} is not a protocol's name", quote(name)))
        })?;
        let remote = self.learn_protocol(&probe).await?;
        if ![remote.full_name(), remote.name()].contains(&name) {
            let text =
                format!("the server speaks {}, not {}", quote(remote.full_name()), quote(name));
            return Err(Error::new(ErrorKind::Incompatible, text).classed(Status::Unimplemented));
        }
        Ok(remote)
    }

    async fn learn_protocol(&self, probe: &Protocol) -> Result<Protocol, Error> {
        let remote = self.ping(probe).await?.0.pairing.peer.clone();
        if remote.md5() == probe.md5() {
            let text =
                "the server does not tell its protocol: it answers that any client's is its own";
            return Err(Error::new(ErrorKind::Incompatible, text));
        }
        Ok(remote)
    }

    /// Asks the server whether it wants calls; see [`Health`](crate::Health). A server of another
    /// library does if it answers.
    ///
    /// # Errors
    /// Fails if the server cannot be reached, or refuses the handshake.
    pub async fn is_server_ready(&self) -> Result<bool, Error> {
        // Over HTTP a server that does not know the probe's protocol answers with its own, and no more.
        let first = self.ping(&PROBE).await?;
        Ok(first.is_server_ready() && self.ping(&first.0.pairing.peer).await?.is_server_ready())
    }

    /// Closes the channel and all its clones. Later calls fail, and those in flight finish first.
    /// It returns once the server has taken every one-way call that returned `Ok`, so the program
    /// can then end without losing one.
    ///
    /// # Errors
    /// Fails if a connection was lost with one-way calls on it, if an avro-ipc server refused one,
    /// or if the server takes nothing for `Limits::stall_timeout`. In the last case the connection
    /// stays open, and calling this again waits on.
    pub async fn close(&self) -> Result<(), Error> {
        self.0.is_closed.store(true, Relaxed);
        self.0.transceiver.clone().close().await.map_err(Error::private)
    }

    #[inline]
    fn check_open(&self) -> Result<(), Error> {
        if self.0.is_closed.load(Relaxed) { Err(closed()) } else { Ok(()) }
    }

    fn change(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.0.limits
    }

    /// A ping is no call, so it goes past the layers.
    pub(crate) async fn ping(&self, protocol: &Protocol) -> Result<Reply, Error> {
        self.check_open()?;
        let ping =
            Request::ping(protocol, instant_after(Instant::now(), self.0.limits.call_timeout));
        self.0.transceiver.clone().transceive(ping).await.map_err(Error::private)
    }

    /// Fixes the call's deadline, once and for all, to `latest` at most, and sends it through the layers.
    pub(crate) fn send(
        &self,
        mut request: Request,
        timeout: Option<Duration>,
        latest: Option<Instant>,
    ) -> ReplyFuture {
        if let Err(error) = self.check_open().and_then(|()| request.resolve()) {
            return failed(error);
        }
        let context = request.context_mut();
        let after = |timeout| instant_after(Instant::now(), timeout);
        let deadline = earliest([context.deadline, timeout.map(after)]);
        let deadline = deadline.unwrap_or_else(|| after(self.0.limits.call_timeout));
        let deadline = latest.map_or(deadline, |latest| latest.min(deadline));
        if self.0.layers.is_some() || span::is_enabled() {
            context.server.clone_from(&self.0.server);
        }
        (context.deadline, context.is_in_handler) = (Some(deadline), false);
        context.metadata.fill_from(&self.0.metadata);
        span::around(Side::Client, request, |request| match &self.0.layers {
            None => self.0.transceiver.clone().transceive(request),
            // The transceiver keeps the deadline, but a layer may hold the call back from it.
            Some(layers) => {
                let reply = layers.run(request);
                Box::pin(async move {
                    timeout_at(deadline, reply).await.unwrap_or_else(|_| Err(timed_out("a reply")))
                })
            }
        })
    }
}

/// A caller in a loop would starve the runtime if its calls failed without ever suspending.
pub(super) fn failed(error: Error) -> ReplyFuture {
    Box::pin(tokio::task::coop::consume_budget().map(|()| Err(error)))
}

impl Service<Request> for Channel {
    type Response = Reply;
    type Error = Error;
    type Future = ReplyFuture;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request) -> ReplyFuture {
        Box::pin(self.send(request, None, None).map_err(Error::private))
    }
}

impl fmt::Debug for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Channel").finish_non_exhaustive()
    }
}
