//! Opening TCP streams, and their options.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::timeout;

/// Quiet time before TCP probes a peer. It is below the idle limits of common load balancers.
const KEEP_ALIVE: Duration = Duration::from_secs(30);
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(10);
/// RFC 8305's time after which the next address is tried beside the last.
const ATTEMPT_DELAY: Duration = Duration::from_millis(250);

type Hook = dyn Fn(&socket2::Socket) -> io::Result<()> + Send + Sync;

/// Our socket options, and then the user's.
#[derive(Clone, Default)]
pub(crate) struct SocketOptions(pub(crate) Option<Arc<Hook>>);

impl SocketOptions {
    pub(crate) fn push(
        &mut self,
        hook: impl Fn(&socket2::Socket) -> io::Result<()> + Send + Sync + 'static,
    ) {
        self.0 = Some(match self.0.take() {
            Some(earlier) => Arc::new(move |socket| earlier(socket).and_then(|()| hook(socket))),
            None => Arc::new(hook),
        });
    }

    pub(super) fn apply(&self, socket: SockRef<'_>) -> io::Result<()> {
        socket.set_tcp_nodelay(true)?;
        let probes = TcpKeepalive::new().with_time(KEEP_ALIVE).with_interval(KEEP_ALIVE_INTERVAL);
        socket.set_tcp_keepalive(&probes)?;
        self.0.as_ref().map_or(Ok(()), |hook| hook(&socket))
    }

    /// Connects to whichever address answers first, by Happy Eyeballs (RFC 8305).
    pub(super) async fn connect(&self, addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
        let attempt = async |address| {
            let socket = socket_for(address)?;
            self.apply(SockRef::from(&socket))?;
            socket.connect(address).await
        };
        let (mut waiting, mut attempts) =
            (alternate_families(addresses).into_iter(), FuturesUnordered::new());
        let mut failure = io::Error::new(io::ErrorKind::NotFound, "the name has no address");
        loop {
            attempts.extend(waiting.next().map(&attempt));
            match timeout(ATTEMPT_DELAY, attempts.next()).await {
                Ok(Some(Ok(stream))) => return Ok(stream),
                Ok(Some(Err(error))) => failure = error,
                Ok(None) => return Err(failure),
                Err(_) => {}
            }
        }
    }
}

impl fmt::Debug for SocketOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SocketOptions").finish_non_exhaustive()
    }
}

/// A socket for `address` that is neither bound nor connected.
pub(super) fn socket_for(address: SocketAddr) -> io::Result<TcpSocket> {
    if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }
}

/// Keeps the resolver's order within IPv6 and within IPv4, and takes the two in turn.
fn alternate_families(addresses: Vec<SocketAddr>) -> Vec<SocketAddr> {
    let mut counts = [0, 0];
    let mut ranked: Vec<_> = addresses
        .into_iter()
        .map(|address| {
            let count = &mut counts[usize::from(address.is_ipv4())];
            *count += 1;
            (*count, address)
        })
        .collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, address)| address).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn families_take_turns_from_the_first_address_on() {
        let parse = |all: [&str; 4]| all.map(|it| it.parse().unwrap()).to_vec();
        let given = parse(["[::1]:1", "[::1]:2", "[::1]:3", "127.0.0.1:4"]);
        assert_eq!(
            alternate_families(given),
            parse(["[::1]:1", "127.0.0.1:4", "[::1]:2", "[::1]:3"])
        );
    }
}
