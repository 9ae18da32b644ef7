//! Listening, accepting, and stopping.

mod builder;
mod connection;

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use avro_ipc::server::Acceptor;
use avro_ipc::telemetry::watch_memory;
use avro_ipc::{Error, ErrorKind, Health, Responder};
use futures_util::stream::{BoxStream, FuturesUnordered, SelectAll};
use futures_util::{FutureExt, StreamExt};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::task::coop::unconstrained;
use tokio_util::sync::CancellationToken;

pub use self::builder::ServerBuilder;
use self::connection::{Connection, room_for_one};

use crate::net::address::{Address, Place, Wire};
use crate::net::listener::{self, Accepted, Incoming, cannot_listen};
use crate::net::stack::Stack;
use crate::udp;

/// The pause after an accept error, such as running out of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// One or more bound addresses, ready to serve a service.
pub struct Server {
    settings: ServerBuilder,
    bindings: Vec<Arc<Binding>>,
    listeners: Vec<(Arc<Binding>, Incoming)>,
    udp_listeners: Vec<udp::Listener>,
    health: Health,
}

/// One address that a server listens at.
struct Binding {
    stack: Stack,
    url: String,
}

impl Server {
    fn new(settings: ServerBuilder) -> Self {
        let (bindings, listeners, udp_listeners, health) = Default::default();
        Self { settings, bindings, listeners, udp_listeners, health }
    }

    /// Listens at `url` with the default settings. Port 0 takes any free port.
    ///
    /// # Errors
    /// Fails if the URL is not valid or its address cannot be bound.
    pub async fn bind(url: impl AsRef<str>) -> Result<Self, Error> {
        Self::builder().bind(url).await
    }

    /// Settings for a server: TLS, limits, or a listener of your own.
    pub fn builder() -> ServerBuilder {
        ServerBuilder::default()
    }

    /// Listens at one more URL, with the same settings. The limits cover all of them together.
    ///
    /// # Errors
    /// Fails if the URL is not valid or its address cannot be bound.
    pub async fn also_bind(mut self, url: impl AsRef<str>) -> Result<Self, Error> {
        let mut address: Address = url.as_ref().parse()?;
        if let (Wire::Udp, Place::Tcp { host, port }) = (address.wire, &address.place) {
            let is_trusted =
                self.settings.is_network_trusted || address.suffix.contains(udp::TRUSTED_NETWORK);
            let bound = udp::Listener::bind(host, *port, is_trusted).await;
            let (port, listeners) = bound.map_err(|cause| cannot_listen(&address, cause))?;
            address.place = Place::Tcp { host: host.clone(), port };
            self.bindings.push(self.settings.binding(address)?);
            self.udp_listeners.extend(listeners);
        } else {
            let (address, incoming) =
                listener::bind(address, &self.settings.socket_options).await?;
            self.listen(address, incoming)?;
        }
        Ok(self)
    }

    fn listen(&mut self, address: Address, incoming: Incoming) -> Result<(), Error> {
        let binding = self.settings.binding(address)?;
        self.bindings.push(binding.clone());
        self.listeners.push((binding, incoming));
        Ok(())
    }

    /// The first URL that the server listens at, with its real port.
    pub fn url(&self) -> &str {
        &self.bindings[0].url
    }

    /// All the URLs that the server listens at, with their real ports.
    pub fn urls(&self) -> impl Iterator<Item = &str> {
        self.bindings.iter().map(|binding| &*binding.url)
    }

    /// The handle that says whether the server wants calls. Balancers of this library, a GET on an
    /// HTTP URL and `avro-ipc ping` all see it.
    pub fn health(&self) -> Health {
        self.health.clone()
    }

    /// Serves until the future is dropped, which closes every connection at once.
    ///
    /// # Errors
    /// Fails if none of the URLs can use a setting, such as TLS.
    pub async fn serve(self, service: impl Into<Responder>) -> Result<(), Error> {
        self.run(service.into(), std::future::pending()).await
    }

    /// Serves until `shutdown` completes. Then it stops listening, answers every call and runs
    /// every one-way call that it has received, and returns.
    ///
    /// # Errors
    /// Fails as [`serve`](Self::serve) does, or with a timeout if calls are still running at
    /// `Limits::drain_timeout`; their connections are then closed.
    pub async fn serve_until(
        self,
        service: impl Into<Responder>,
        shutdown: impl Future<Output = ()>,
    ) -> Result<(), Error> {
        self.run(service.into(), shutdown).await
    }

    async fn run(
        self,
        responder: Responder,
        shutdown: impl Future<Output = ()>,
    ) -> Result<(), Error> {
        let addresses: Vec<_> = self.bindings.iter().map(|it| &it.stack.address).collect();
        self.settings.check_usable(&addresses)?;
        let limits = self.settings.limits;
        let has_yaq = addresses.iter().any(|address| address.wire == Wire::Yaq);
        let yaq = has_yaq.then(|| crate::stream::yaq::service(&responder, limits)).transpose()?;
        let acceptor = Acceptor::with_health(responder, limits, self.health);
        let places = Arc::new(Semaphore::new(limits.max_connections.min(Semaphore::MAX_PERMITS)));
        let stop = CancellationToken::new();
        let mut connections = JoinSet::new();
        let mut incoming = merge(self.listeners);
        // These are no tasks, so that dropping this future frees their ports at once.
        let serve_udp = |listener: udp::Listener| listener.serve(acceptor.clone(), stop.clone());
        let mut udp: FuturesUnordered<_> = self.udp_listeners.into_iter().map(serve_udp).collect();
        let mut shutdown = std::pin::pin!(shutdown);
        let start = |binding: Arc<Binding>, (socket, peer), place| {
            let yaq = yaq.clone().filter(|_| binding.stack.address.wire == Wire::Yaq);
            let (acceptor, stop) = (acceptor.clone(), stop.child_token());
            let connection = Connection {
                binding,
                acceptor,
                peer,
                stop,
                lifetime: self.settings.lifetime(),
                yaq,
            };
            let charge = connection.charge();
            connection.serve(socket, place, charge)
        };
        let mut reporting = std::pin::pin!(watch_memory(Arc::downgrade(acceptor.budget())).fuse());
        while !incoming.is_empty() || !connections.is_empty() || !udp.is_empty() {
            let is_listening = !incoming.is_empty();
            let accept =
                async { room_for_one(&acceptor, &places).await.zip(incoming.next().await) };
            tokio::select! {
                () = &mut shutdown => break,
                () = &mut reporting => {}
                Some(()) = udp.next() => {}
                _ = connections.join_next(), if !connections.is_empty() => {}
                accepted = accept, if is_listening => match accepted {
                    Some((place, (binding, Ok(socket)))) => drop(connections.spawn(start(binding, socket, place))),
                    Some((_, (_, Err(error)))) => pause_after(&error).await,
                    None => {}
                },
            }
        }
        acceptor.health().set_draining();
        // The kernel has already let these clients in, and they may have sent their calls.
        tokio::task::yield_now().await;
        while let Ok(place) = places.clone().try_acquire_owned()
            && let Some(Some((binding, Ok(socket)))) = unconstrained(incoming.next()).now_or_never()
        {
            connections.spawn(start(binding, socket, place));
        }
        drop(incoming);
        stop.cancel();
        let drain = async {
            while udp.next().await.is_some() {}
            while connections.join_next().await.is_some() {}
        };
        tokio::time::timeout(limits.drain_timeout, drain).await.map_err(|_| {
            let limit = limits.drain_timeout;
            let text = format!("calls were still running after {limit:?} (Limits::drain_timeout)");
            Error::new(ErrorKind::Timeout, text)
        })
    }
}

fn merge(
    listeners: Vec<(Arc<Binding>, Incoming)>,
) -> SelectAll<BoxStream<'static, (Arc<Binding>, Accepted)>> {
    let tag = |(binding, sockets): (Arc<Binding>, Incoming)| {
        sockets.map(move |socket| (binding.clone(), socket)).boxed()
    };
    listeners.into_iter().map(tag).collect()
}

async fn pause_after(error: &io::Error) {
    use io::ErrorKind::{ConnectionAborted, ConnectionReset};
    // These concern one client, who has already left.
    if !matches!(error.kind(), ConnectionAborted | ConnectionReset) {
        tracing::error!(target: "avro_ipc", %error, "cannot accept a connection; trying again");
        tokio::time::sleep(ACCEPT_PAUSE).await;
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Server").field(&self.urls().collect::<Vec<_>>()).finish()
    }
}
