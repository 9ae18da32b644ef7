//! A server's settings, and the ways to start listening with them.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use avro_ipc::proto::server::Lifetime;
use avro_ipc::proto::time::instant_after;
use avro_ipc::{Error, Limits};
use futures_util::{Stream, StreamExt, TryStreamExt};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::time::Instant;

use super::{Binding, Server};
use crate::net::address::{Address, Place, Wire};
use crate::net::listener::{self, Incoming};
use crate::net::socket::Socket;
use crate::net::stack::{Role, Stack};
use crate::net::tcp::SocketOptions;
use crate::settings::{NEEDS_STREAM, NEEDS_TCP, check_limits, check_usable, invalid};

/// A connection must last long enough to carry a call.
const SHORTEST_LIFETIME: Duration = Duration::from_millis(50);

/// A server's settings. Their order does not matter, and one that none of its URLs can use is an error.
#[derive(Clone, Debug, Default)]
pub struct ServerBuilder {
    pub(super) limits: Limits,
    pub(super) socket_options: SocketOptions,
    idle_timeout: Option<Duration>,
    max_connection_age: Option<Duration>,
    pub(super) is_network_trusted: bool,
    #[cfg(feature = "tls")]
    tls: Option<crate::ServerTls>,
}

impl ServerBuilder {
    /// Replaces the limits.
    #[must_use]
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Closes a connection that has carried no call for this long. By default none is closed.
    ///
    /// HTTP/1.1 cannot warn its client, so there the timeout is at least 5 seconds.
    #[must_use]
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.idle_timeout = Some(timeout);
        self
    }

    /// Has clients replace a connection at about this age, so that new servers behind a TCP load
    /// balancer get calls. Those in flight finish, however long they take. By default there is no limit.
    #[must_use]
    pub fn max_connection_age(mut self, age: Duration) -> Self {
        self.max_connection_age = Some(age);
        self
    }

    /// The lifetime of a connection that opens now.
    pub(super) fn lifetime(&self) -> Lifetime {
        // Clients that connected together must not all reconnect together.
        let jittered = |age: Duration| age - age.mul_f64(fastrand::f64() / 10.0);
        let ends_at =
            self.max_connection_age.map(|age| instant_after(Instant::now(), jittered(age)));
        Lifetime::new(self.idle_timeout, ends_at)
    }

    /// Lets the server's `udp://` URLs listen beyond loopback, as `?network=trusted` does for one.
    ///
    /// A datagram's source can be forged. So whoever reaches the port can pose as any client, and
    /// have the replies sent to someone else.
    #[must_use]
    pub fn trusted_network(mut self) -> Self {
        self.is_network_trusted = true;
        self
    }

    /// Sets the certificate for the server's `netty+tls://` and `https://` URLs.
    #[cfg(feature = "tls")]
    #[must_use]
    pub fn tls(mut self, tls: crate::ServerTls) -> Self {
        self.tls = Some(tls);
        self
    }

    /// Calls `configure` on each listening TCP socket before it is bound, after `TCP_NODELAY` and
    /// keep-alive have been set. Accepted sockets inherit its options. Several hooks run in turn.
    #[must_use]
    pub fn socket_options(
        mut self,
        configure: impl Fn(&socket2::Socket) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.socket_options.push(configure);
        self
    }

    /// Listens at `url`. Port 0 takes any free port.
    ///
    /// # Errors
    /// Fails if the URL or a setting is not valid, or the address cannot be bound.
    pub async fn bind(self, url: impl AsRef<str>) -> Result<Server, Error> {
        Server::new(self).also_bind(url).await
    }

    /// Accepts from a listener that is already bound. `url` chooses the transport, and its host
    /// and port are replaced by the listener's.
    ///
    /// # Errors
    /// Fails if the URL or a setting is not valid.
    pub fn listener(self, url: impl AsRef<str>, listener: TcpListener) -> Result<Server, Error> {
        let (address, incoming) =
            listener::adopt(url.as_ref().parse()?, listener, &self.socket_options)?;
        self.server(address, incoming)
    }

    /// Accepts streams of your own, each with its client's address if it has one. `url` chooses
    /// the framing, TLS and compression. Once `streams` ends, the server ends with its last
    /// connection.
    ///
    /// # Errors
    /// Fails if the URL or a setting is not valid.
    pub fn incoming<S: AsyncRead + AsyncWrite + Send + Unpin + 'static>(
        self,
        url: impl AsRef<str>,
        streams: impl Stream<Item = io::Result<(S, Option<SocketAddr>)>> + Send + 'static,
    ) -> Result<Server, Error> {
        check_usable(
            [("a socket option", self.socket_options.0.is_some(), false, NEEDS_TCP)],
            "`incoming`",
        )?;
        let incoming = streams.map_ok(|(stream, peer)| (Box::new(stream) as Socket, peer)).boxed();
        self.server(url.as_ref().parse()?, incoming)
    }

    fn server(self, address: Address, incoming: Incoming) -> Result<Server, Error> {
        if address.wire == Wire::Udp {
            return Err(invalid(format!("{address} cannot be served from streams")));
        }
        let mut server = Server::new(self);
        server.listen(address, incoming)?;
        Ok(server)
    }

    pub(super) fn binding(&self, address: Address) -> Result<Arc<Binding>, Error> {
        check_limits(&self.limits)?;
        let times =
            [("idle_timeout", self.idle_timeout), ("max_connection_age", self.max_connection_age)];
        if let Some((name, _)) =
            times.iter().find(|(_, time)| time.is_some_and(|time| time < SHORTEST_LIFETIME))
        {
            return Err(invalid(format!(
                "ServerBuilder::{name} must be at least {SHORTEST_LIFETIME:?}"
            )));
        }
        if address.dialect != Default::default() {
            return Err(invalid("?peer= is for clients; a server recognises its peers by itself"));
        }
        let url = address.url();
        let stack = Stack {
            #[cfg(feature = "tls")]
            tls: match &self.tls {
                _ if !address.tls => None,
                Some(tls) => Some(crate::net::tls::Tls::Server(tls.acceptor(address.wire)?)),
                None => {
                    let text = format!("{address} needs a certificate; see ServerBuilder::tls");
                    return Err(invalid(text));
                }
            },
            address,
            role: Role::Server,
        };
        Ok(Arc::new(Binding { stack, url }))
    }

    /// Checks that each setting is of use to at least one of the server's addresses.
    pub(super) fn check_usable(&self, addresses: &[&Address]) -> Result<(), Error> {
        let any = |applies: fn(&Address) -> bool| addresses.iter().any(|address| applies(address));
        let (has_connections, needs_connections) =
            (any(|it| it.wire != Wire::Udp), "another transport than UDP");
        let requirements = [
            ("an idle timeout", self.idle_timeout.is_some(), has_connections, needs_connections),
            (
                "a maximum connection age",
                self.max_connection_age.is_some(),
                has_connections,
                needs_connections,
            ),
            (
                "a trusted network",
                self.is_network_trusted,
                any(|it| it.wire == Wire::Udp),
                "udp://",
            ),
            #[cfg(feature = "tls")]
            ("TLS", self.tls.is_some(), any(|it| it.tls), crate::settings::NEEDS_TLS),
            (
                "Limits::busy_poll",
                !self.limits.busy_poll.is_zero(),
                any(|it| !matches!(it.wire, Wire::Http | Wire::Udp)),
                NEEDS_STREAM,
            ),
            (
                "a socket option",
                self.socket_options.0.is_some(),
                any(|it| matches!(it.place, Place::Tcp { .. }) && it.wire != Wire::Udp),
                NEEDS_TCP,
            ),
        ];
        check_usable(requirements, "the server")
    }
}
