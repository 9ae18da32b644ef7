//! Opening a socket to one server, with a pause after each failure.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use avro_ipc::{Error, ErrorKind, Limits};
use futures_util::future::BoxFuture;
use tokio::time::{Instant, sleep};

use super::address::{Address, Place};
use super::backoff::Backoff;
use super::socket::{Socket, within};
use super::stack::{Stack, Stacked};
use super::tcp::SocketOptions;
use crate::lock;

/// A dial is slow if it takes this many times as long as the last, and at least this long.
const SLOW_DIAL: (u32, Duration) = (4, Duration::from_millis(50));

pub(crate) type Resolver =
    Arc<dyn Fn(String, u16) -> BoxFuture<'static, io::Result<Vec<SocketAddr>>> + Send + Sync>;

/// Where the bare byte streams come from.
#[derive(Clone)]
pub(crate) enum Route {
    /// The URL's host, resolved anew for each connection.
    Named(Resolver),
    /// One of the host's addresses.
    Pinned(SocketAddr),
    Custom(Arc<dyn Fn() -> BoxFuture<'static, io::Result<Socket>> + Send + Sync>),
}

pub(crate) struct Dialer {
    pub(crate) stack: Stack,
    pub(crate) route: Route,
    pub(crate) options: SocketOptions,
    pub(crate) limits: Limits,
    pub(crate) backoff: Backoff,
    /// Set if the server is one of several.
    pub(crate) patience: Option<Patience>,
}

/// Ends a slow dial while another server could take the calls that wait for it. They then fail as
/// unsent with most of their time left, and move on.
pub(crate) struct Patience {
    has_alternative: Box<dyn Fn() -> bool + Send + Sync>,
    /// Unknown before the first connection, for which only a ping waits.
    limit: Mutex<Option<Duration>>,
}

impl Patience {
    pub(crate) fn new(has_alternative: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { has_alternative: Box::new(has_alternative), limit: Mutex::default() }
    }

    /// Runs `dial`, or gives `None` if it is given up.
    async fn bound<T>(&self, dial: impl Future<Output = io::Result<T>>) -> Option<io::Result<T>> {
        let (began, limit) = (Instant::now(), *lock(&self.limit));
        let give_up = async {
            let limit = limit?;
            sleep(limit).await;
            (self.has_alternative)().then_some(limit)
        };
        tokio::select! {
            biased;
            dialed = dial => {
                if dialed.is_ok() {
                    *lock(&self.limit) = Some((began.elapsed() * SLOW_DIAL.0).max(SLOW_DIAL.1));
                }
                Some(dialed)
            }
            Some(limit) = give_up => {
                // The path may have become slower for good, so the next dial gets longer.
                *lock(&self.limit) = Some(2 * limit);
                None
            }
        }
    }
}

impl Dialer {
    pub(crate) fn address(&self) -> &Address {
        &self.stack.address
    }

    /// Waits out the pause after an earlier failure, and connects.
    pub(crate) async fn dial(&self) -> Result<Stacked, Error> {
        self.backoff.wait().await;
        let open = async {
            let limit = self.limits.connect_timeout;
            let socket = within(limit, "connect_timeout", "connecting", self.connect()).await?;
            self.stack.wrap(socket, &self.limits).await
        };
        let opened = match &self.patience {
            Some(patience) => Box::pin(patience.bound(open)).await.ok_or_else(|| {
                let text = format!("connecting to {} takes far longer than usual", self.address());
                Error::new(ErrorKind::Connection, text).unsent()
            })?,
            None => Box::pin(open).await,
        };
        opened.map_err(|error| self.unreachable(error))
    }

    /// Records a failure to connect, and gives the caller's error.
    pub(crate) fn unreachable(&self, cause: io::Error) -> Error {
        self.backoff.fail();
        #[cfg(feature = "deflate")]
        let cause = super::deflate::explain(cause);
        Error::caused_by(kind_of(&cause), format!("cannot connect to {}", self.address()), cause)
            .unreachable()
    }

    async fn connect(&self) -> io::Result<Socket> {
        let addresses = match (&self.route, &self.address().place) {
            (Route::Custom(open), _) => return open().await,
            (Route::Pinned(address), _) => vec![*address],
            (Route::Named(resolve), Place::Tcp { host, port }) => {
                resolve(host.clone(), *port).await?
            }
            #[cfg(unix)]
            (_, Place::Unix(path)) => {
                return Ok(Box::new(tokio::net::UnixStream::connect(path).await?));
            }
            #[cfg(not(unix))]
            (_, Place::Unix(_)) => return Err(io::ErrorKind::Unsupported.into()),
        };
        Ok(Box::new(self.options.connect(addresses).await?))
    }
}

/// Tells a peer that makes no sense from one that cannot be reached.
pub(crate) fn kind_of(error: &io::Error) -> ErrorKind {
    #[cfg(feature = "tls")]
    if error.get_ref().is_some_and(|cause| cause.is::<rustls::Error>()) {
        return ErrorKind::Connection;
    }
    match error.kind() {
        io::ErrorKind::InvalidData => ErrorKind::Malformed,
        _ => ErrorKind::Connection,
    }
}
