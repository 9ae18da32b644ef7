//! A client's settings, and the ways to make a channel from them.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use avro_ipc::client::with_graceful_close;
use avro_ipc::proto::handshake::ClientHandshake;
use avro_ipc::proto::memory::MemoryBudget;
use avro_ipc::{Channel, Error, Limits, Metadata, Transceiver};
use futures_util::{FutureExt, TryFutureExt};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::balance::{Balancer, Endpoint};
use crate::net::address::{Address, Place, Wire};
use crate::net::dialer::{Dialer, Patience, Resolver, Route};
use crate::net::sasl;
use crate::net::socket::Socket;
use crate::net::stack::{Role, Stack};
use crate::net::tcp::SocketOptions;
use crate::settings::{NEEDS_STREAM, NEEDS_TCP, check_limits, check_usable, invalid};
use crate::stream::client::StreamTransceiver;
use crate::udp::UdpTransceiver;
use crate::{Endpoints, Retries};

/// Connects to the server at `url` with the default settings; see [`Connector::connect`].
///
/// # Errors
/// Fails if the URL is not valid or the server cannot be reached.
pub async fn connect(url: impl AsRef<str>) -> Result<Channel, Error> {
    Connector::new().connect(url).await
}

/// A client's settings, from which it makes channels.
///
/// Every channel reconnects by itself, with jittered backoff, and handshakes anew. It sends a call
/// again only if that call cannot have run or is idempotent; see [`Retries`].
///
/// The order of the settings does not matter. One that the URL's transport cannot use is an error.
#[derive(Clone, Default)]
pub struct Connector {
    pub(crate) limits: Limits,
    timeout: Option<Duration>,
    retries: Retries,
    resolver: Option<Resolver>,
    socket_options: SocketOptions,
    handshake_metadata: Metadata,
    #[cfg(feature = "tls")]
    tls: Option<crate::ClientTls>,
    #[cfg(feature = "http")]
    headers: http::HeaderMap,
}

impl Connector {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Replaces the limits. A [`timeout`](Self::timeout) takes the place of their `call_timeout`.
    #[must_use]
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits =
            Limits { call_timeout: self.timeout.unwrap_or(limits.call_timeout), ..limits };
        self
    }

    /// Sets the timeout of calls that have none of their own. It covers connecting and the handshake.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        (self.timeout, self.limits.call_timeout) = (Some(timeout), timeout);
        self
    }

    /// Sets when calls are sent again, and whether they are hedged.
    #[must_use]
    pub fn retries(mut self, retries: Retries) -> Self {
        self.retries = retries;
        self
    }

    /// Adds an entry to the metadata of every handshake.
    #[must_use]
    pub fn handshake_metadata(mut self, key: impl Into<String>, value: impl AsRef<[u8]>) -> Self {
        self.handshake_metadata.insert(key, value);
        self
    }

    /// Sets how TLS is done. A URL without TLS is then refused, so nothing goes out in the clear
    /// by mistake.
    #[cfg(feature = "tls")]
    #[must_use]
    pub fn tls(mut self, tls: crate::ClientTls) -> Self {
        self.tls = Some(tls);
        self
    }

    /// Adds a header to every HTTP request.
    ///
    /// # Errors
    /// Fails if the name or the value is not valid in HTTP, or the header frames the body.
    #[cfg(feature = "http")]
    pub fn header(mut self, name: impl AsRef<str>, value: impl AsRef<[u8]>) -> Result<Self, Error> {
        let (name, value) = crate::http::header(name.as_ref(), value.as_ref())?;
        self.headers.append(name, value);
        Ok(self)
    }

    /// Looks hosts up with `resolve`, in place of the system's resolver.
    #[must_use]
    pub fn resolver<F>(mut self, resolve: impl Fn(String, u16) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = io::Result<Vec<SocketAddr>>> + Send + 'static,
    {
        self.resolver = Some(Arc::new(move |host, port| resolve(host, port).boxed()));
        self
    }

    /// Calls `configure` on each TCP socket before it connects, after `TCP_NODELAY` and keep-alive
    /// have been set. If it fails, so does the attempt to connect. Several hooks run in turn.
    #[must_use]
    pub fn socket_options(
        mut self,
        configure: impl Fn(&socket2::Socket) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.socket_options.push(configure);
        self
    }

    /// Connects now, TLS included. The Avro handshake follows with the first call, which brings
    /// the protocol.
    ///
    /// # Errors
    /// Fails if the URL or a setting is not valid, or the server cannot be reached.
    pub async fn connect(&self, url: impl AsRef<str>) -> Result<Channel, Error> {
        self.connect_by(url.as_ref(), self.named_route()).await
    }

    /// A channel that connects when its first call is made.
    ///
    /// # Errors
    /// Fails if the URL or a setting is not valid.
    pub fn connect_lazy(&self, url: impl AsRef<str>) -> Result<Channel, Error> {
        Ok(self.channel_to(url.as_ref(), self.named_route())?.0)
    }

    /// Like [`connect`](Self::connect), over streams of your own: `open` is called for each
    /// connection. The URL still chooses the framing, TLS and compression.
    ///
    /// # Errors
    /// Fails if the URL or a setting is not valid, or the first stream cannot be opened.
    pub async fn connect_with<F, S>(
        &self,
        url: impl AsRef<str>,
        open: impl Fn() -> F + Send + Sync + 'static,
    ) -> Result<Channel, Error>
    where
        F: Future<Output = io::Result<S>> + Send + 'static,
        S: AsyncRead + AsyncWrite + Send + Unpin + 'static,
    {
        let open = move || open().map_ok(|stream| Box::new(stream) as Socket).boxed();
        self.connect_by(url.as_ref(), Route::Custom(Arc::new(open))).await
    }

    /// A lazy channel that gives each call to the least loaded of several servers. It ejects those
    /// that are down, are not ready or fail far more calls than the others, and takes them back when
    /// they recover. They may run different protocols.
    ///
    /// # Errors
    /// Fails if there is no URL, or a URL or a setting is not valid.
    pub fn balance(&self, urls: impl IntoIterator<Item: AsRef<str>>) -> Result<Channel, Error> {
        let mut urls = urls.into_iter().peekable();
        urls.peek().ok_or_else(|| invalid("there is no URL to balance over"))?;
        Ok(self.balance_changing(urls)?.0)
    }

    /// Like [`balance`](Self::balance), over transports of your own.
    ///
    /// # Errors
    /// Fails if there is none, a limit is not valid, or a setting needs a transport of this library.
    pub fn balance_transceivers(
        &self,
        transceivers: impl IntoIterator<Item = Arc<dyn Transceiver>>,
    ) -> Result<Channel, Error> {
        self.check(None)?;
        let endpoints: Vec<_> = (0..)
            .zip(transceivers)
            .map(|(at, it)| {
                let name = format!("transceiver {at}");
                Endpoint::new(name.clone(), name, with_graceful_close(it))
            })
            .collect();
        endpoints.first().ok_or_else(|| invalid("there is no transceiver to balance over"))?;
        let balancer = Balancer::new(None, self.retries, &self.limits)?;
        balancer.replace(endpoints);
        Ok(Channel::new(balancer, self.limits))
    }

    /// Like [`balance`](Self::balance), with a handle that changes the set. While the set is
    /// empty, calls fail.
    ///
    /// # Errors
    /// Fails if a URL or a setting is not valid.
    pub fn balance_changing(
        &self,
        urls: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<(Channel, Endpoints), Error> {
        check_limits(&self.limits)?;
        let balancer = Balancer::new(None, self.retries, &self.limits)?;
        let endpoints = Endpoints {
            connector: self.clone(),
            budget: MemoryBudget::new(&self.limits),
            balancer: Arc::downgrade(&balancer),
        };
        endpoints.set(urls)?;
        Ok((Channel::new(balancer, self.limits), endpoints))
    }

    /// Like [`balance`](Self::balance), over all the addresses of the URL's host. The name is
    /// resolved again every 10 seconds, and every second while an address is down.
    ///
    /// # Errors
    /// Fails if the URL or a setting is not valid, or the name does not resolve now.
    pub async fn balance_dns(&self, url: impl AsRef<str>) -> Result<Channel, Error> {
        let address = url.as_ref().parse()?;
        let (channel, endpoints) = self.balance_changing([""; 0])?;
        endpoints.resolve(&address).await?;
        let (host, port) = address.place.host_and_port();
        tokio::spawn(endpoints.follow(address));
        Ok(channel.server_address(host, port))
    }

    async fn connect_by(&self, url: &str, route: Route) -> Result<Channel, Error> {
        let (channel, transport) = self.channel_to(url, route)?;
        match &transport {
            Transport::Udp(udp) => Box::pin(udp.connect()).await?,
            Transport::Stream(stream) => Box::pin(sasl::ahead_of_calls(stream.connect())).await?,
            #[cfg(feature = "http")]
            Transport::Http(http) => Box::pin(http.connect()).await?,
        }
        Ok(channel)
    }

    /// A channel to one server, and its transport, which has not connected yet.
    fn channel_to(&self, url: &str, route: Route) -> Result<(Channel, Transport), Error> {
        let address: Address = url.parse()?;
        let (key, name) = (address.url(), address.to_string());
        let (host, port) = address.place.host_and_port();
        let transport = self.transport(address, route, None, &MemoryBudget::new(&self.limits))?;
        let only = Endpoint::new(key, name, transport.clone().into_transceiver());
        let balancer = Balancer::new(Some(only), self.retries, &self.limits)?;
        Ok((Channel::new(balancer, self.limits).server_address(host, port), transport))
    }

    pub(crate) fn resolver_or_default(&self) -> Resolver {
        self.resolver.clone().unwrap_or_else(|| {
            Arc::new(|host, port| {
                tokio::net::lookup_host((host, port)).map_ok(Vec::from_iter).boxed()
            })
        })
    }

    pub(crate) fn named_route(&self) -> Route {
        Route::Named(self.resolver_or_default())
    }

    fn udp(
        &self,
        address: &Address,
        route: Route,
        budget: &Arc<MemoryBudget>,
    ) -> Result<Arc<UdpTransceiver>, Error> {
        let resolve: Resolver = match route {
            Route::Named(resolve) => resolve,
            Route::Pinned(found) => {
                Arc::new(move |_, _| std::future::ready(Ok(vec![found])).boxed())
            }
            Route::Custom(_) => return Err(invalid(format!("{address} cannot use a stream"))),
        };
        let (host, port) = address.place.host_and_port();
        let lookup = Box::new(move || resolve(host.clone(), port.unwrap_or_default()));
        let handshake = ClientHandshake::new(self.limits, self.handshake_metadata.clone(), budget);
        let settings = (self.limits, self.retries);
        UdpTransceiver::new(address.to_string(), lookup, handshake, settings, budget)
    }

    pub(crate) fn transport(
        &self,
        address: Address,
        route: Route,
        patience: Option<Patience>,
        budget: &Arc<MemoryBudget>,
    ) -> Result<Transport, Error> {
        self.check(Some((&address, &route)))?;
        if address.wire == Wire::Udp {
            return self.udp(&address, route, budget).map(Transport::Udp);
        }
        let stack = Stack {
            #[cfg(feature = "tls")]
            tls: match &address.place {
                Place::Tcp { host, .. } if address.tls => {
                    let initiator =
                        self.tls.clone().unwrap_or_default().initiator(host, address.wire)?;
                    Some(crate::net::tls::Tls::Client(initiator))
                }
                _ => None,
            },
            address,
            role: Role::Client,
        };
        let (options, limits) = (self.socket_options.clone(), self.limits);
        let dialer =
            Dialer { stack, route, options, limits, backoff: Default::default(), patience };
        let handshake = ClientHandshake::new(limits, self.handshake_metadata.clone(), budget)
            .with_dialect(dialer.address().dialect);
        #[cfg(feature = "http")]
        if dialer.address().wire == Wire::Http {
            let http = crate::http::HttpTransceiver::new(dialer, handshake, budget, &self.headers);
            return http.map(Transport::Http);
        }
        Ok(Transport::Stream(StreamTransceiver::new(dialer, handshake, budget.clone())))
    }

    /// Checks the settings for one of our transports, or with `None` for a transceiver of the user's.
    fn check(&self, target: Option<(&Address, &Route)>) -> Result<(), Error> {
        check_limits(&self.limits)?;
        let is = |test: fn(&Address) -> bool| target.is_some_and(|(address, _)| test(address));
        let is_tcp = is(|it| matches!(it.place, Place::Tcp { .. }))
            && !matches!(target, Some((_, Route::Custom(_))));
        let is_udp = is(|it| it.wire == Wire::Udp);
        let requirements = [
            #[cfg(feature = "tls")]
            ("TLS", self.tls.is_some(), is(|it| it.tls), crate::settings::NEEDS_TLS),
            #[cfg(feature = "http")]
            (
                "an HTTP header",
                !self.headers.is_empty(),
                is(|it| it.wire == Wire::Http),
                "an HTTP or gRPC URL",
            ),
            (
                "Limits::busy_poll",
                !self.limits.busy_poll.is_zero(),
                is(|it| it.wire != Wire::Http) && !is_udp,
                NEEDS_STREAM,
            ),
            ("a resolver", self.resolver.is_some(), is_tcp, NEEDS_TCP),
            ("a socket option", self.socket_options.0.is_some(), is_tcp && !is_udp, NEEDS_TCP),
            ("handshake metadata", !self.handshake_metadata.is_empty(), target.is_some(), "a URL"),
        ];
        match target {
            Some((address, _)) => check_usable(requirements, address),
            None => check_usable(requirements, "a transceiver of your own"),
        }
    }
}

/// The way to one server.
#[derive(Clone)]
pub(crate) enum Transport {
    Udp(Arc<UdpTransceiver>),
    Stream(Arc<StreamTransceiver>),
    #[cfg(feature = "http")]
    Http(Arc<crate::http::HttpTransceiver>),
}

impl Transport {
    pub(crate) fn into_transceiver(self) -> Arc<dyn Transceiver> {
        match self {
            Self::Udp(udp) => udp,
            Self::Stream(stream) => stream,
            #[cfg(feature = "http")]
            Self::Http(http) => http,
        }
    }
}

impl fmt::Debug for Connector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connector").field("limits", &self.limits).finish_non_exhaustive()
    }
}
