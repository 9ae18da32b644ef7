//! A running server on any transport, and clients for it.

use avro_ipc::{Error, Limits, Responder};
use avro_ipc_transports::{Connector, Server, ServerBuilder};
use tempfile::TempDir;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::lab::{Journal, LabClient};
use super::pki::TRUSTED;
use super::soon;

pub const NETTY: &str = "netty://127.0.0.1:0";
pub const SOCKET: &str = "socket://127.0.0.1:0";
pub const SASL: &str = "avro://127.0.0.1:0";
pub const HTTP: &str = "http://127.0.0.1:0/rpc";
pub const HTTPS: &str = "https://127.0.0.1:0/rpc";
pub const GRPC: &str = "grpc://127.0.0.1:0";
pub const TLS: &str = "netty+tls://127.0.0.1:0";

/// Makes a module for each transport, holding a test for each `async fn(url: &str)` that is named.
#[macro_export]
macro_rules! on_every_transport {
    ($($test:ident),* $(,)?) => {
        $crate::on_every_transport!(@module netty_unix "netty+unix://" [$($test)*]);
        $crate::on_every_transport!(@tcp [$($test)*]);
    };
    (@tcp $tests:tt) => {
        $crate::on_every_transport!(@each $tests
            netty "netty://127.0.0.1:0"
            netty_tls "netty+tls://127.0.0.1:0"
            deflate "netty://127.0.0.1:0?compression=deflate"
            deflate_then_tls "netty+tls://127.0.0.1:0?compression=deflate"
            tls_then_deflate "netty+tls://127.0.0.1:0?compression=deflate&order=encrypt-first"
            http "http://127.0.0.1:0/rpc"
            https "https://127.0.0.1:0/rpc"
            grpc "grpc://127.0.0.1:0"
            grpc_tls "grpc+tls://127.0.0.1:0"
            sasl "avro://127.0.0.1:0"
            socket "socket://127.0.0.1:0"
        );
    };
    (@each $tests:tt $($name:ident $url:literal)*) => {
        $($crate::on_every_transport!(@module $name $url $tests);)*
    };
    (@module $name:ident $url:literal [$($test:ident)*]) => {
        mod $name {
            $(#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn $test() {
                $crate::support::soon(Box::pin(super::$test($url))).await;
            })*
        }
    };
}

pub fn has_tls(url: &str) -> bool {
    url.starts_with("https") || url.contains("+tls:")
}

/// Whether HTTP carries the calls, as it does for gRPC.
pub fn is_over_http(url: &str) -> bool {
    url.starts_with("http") || url.starts_with("grpc")
}

/// A connector that trusts the tests' authority if `url` has TLS.
pub fn connector(url: &str) -> Connector {
    if has_tls(url) { Connector::new().tls(TRUSTED.client()) } else { Connector::new() }
}

/// A server's settings, with a trusted certificate if `url` has TLS.
pub fn builder(url: &str) -> ServerBuilder {
    let builder = Server::builder();
    if has_tls(url) { builder.tls(TRUSTED.issue("127.0.0.1").server()) } else { builder }
}

/// The host and port of `url`.
pub fn address_of(url: &str) -> &str {
    url.split(['/', '?']).nth(2).unwrap()
}

/// A server on a task of its own. Dropping it kills the server.
pub struct Rig {
    /// With the real port or path, so that another server can take this one's place.
    pub url: String,
    pub journal: Journal,
    stop: Option<oneshot::Sender<()>>,
    task: JoinHandle<Result<(), Error>>,
    _directory: Option<TempDir>,
}

impl Rig {
    /// Serves the lab. `netty+unix://` without a path gets a fresh one.
    pub async fn start(url: &str) -> Self {
        Self::with_limits(url, Limits::default()).await
    }

    pub async fn with_limits(url: &str, limits: Limits) -> Self {
        Self::with(url, limits, |journal| journal.server().into()).await
    }

    pub async fn with(
        url: &str,
        limits: Limits,
        service: impl FnOnce(&Journal) -> Responder,
    ) -> Self {
        let directory = (url == "netty+unix://").then(|| tempfile::tempdir().unwrap());
        let path = directory.iter().map(|dir| dir.path().join("rpc socket").display().to_string());
        let builder = builder(url).limits(limits);
        let server = builder.bind(format!("{url}{}", path.collect::<String>())).await.unwrap();
        let mut rig = Self::serving(server, service);
        rig._directory = directory;
        rig
    }

    pub fn serving(server: Server, service: impl FnOnce(&Journal) -> Responder) -> Self {
        let (url, journal) = (server.url().to_owned(), Journal::default());
        let (stop, stopped) = oneshot::channel();
        let task =
            tokio::spawn(server.serve_until(service(&journal), async { drop(stopped.await) }));
        Self { url, journal, stop: Some(stop), task, _directory: None }
    }

    pub fn connector(&self) -> Connector {
        connector(&self.url)
    }

    pub async fn client(&self) -> LabClient {
        LabClient::new(self.connector().connect(&self.url).await.unwrap())
    }

    /// The host and port, for a plain TCP connection.
    pub fn address(&self) -> &str {
        address_of(&self.url)
    }

    /// Shuts down gracefully.
    pub async fn stop(&mut self) -> Result<(), Error> {
        self.stop.take().unwrap().send(()).unwrap();
        soon(&mut self.task).await.unwrap()
    }

    /// Closes the listener and every connection at once.
    pub async fn kill(&mut self) {
        self.task.abort();
        assert!((&mut self.task).await.unwrap_err().is_cancelled());
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.task.abort();
    }
}
