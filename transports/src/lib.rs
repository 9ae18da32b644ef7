//! TCP, TLS, HTTP and Unix socket transports for avro-ipc.
//!
//! [`connect`] gives the channel that a client wraps, and [`Server::bind`] listens for a service.
//! The URL chooses the transport:
//!
//! | URL | Peers | Feature |
//! |---|---|---|
//! | `netty://host:port` | Java's `NettyServer`, Flume, avsc | |
//! | `netty+tls://host:port` | the same, with TLS | `tls` |
//! | `netty+unix:///path` | the same, on a Unix socket | |
//! | any of those with `?compression=deflate` | Flume | `deflate` |
//! | `http://host:port/path` | Java's `HttpServer`, Python, avsc | `http` |
//! | `https://host:port/path` | the same, with TLS | `http`, `tls` |
//! | `grpc://host:port` | Java's avro-grpc | `grpc` |
//! | `grpc+tls://host:port` | the same, with TLS | `grpc`, `tls` |
//! | `avro://host:port` | Java's `SaslSocketServer`, ANONYMOUS | |
//! | `socket://host:port` | Java's `SocketServer` | |
//! | `udp://host:port` | Java's `DatagramServer` | |
//! | `yaq://host:port` | yaq's instrument daemons, and `yaqc` | |

mod balance;
mod connector;
#[cfg(feature = "grpc")]
mod grpc;
#[cfg(feature = "http")]
mod http;
mod net;
mod server;
mod settings;
mod stream;
mod udp;

#[cfg(feature = "tls")]
pub use rustls;
pub use socket2;

pub use crate::balance::{Endpoints, Retries};
pub use crate::connector::{Connector, connect};
#[cfg(feature = "http")]
pub use crate::http::HttpService;
#[cfg(feature = "tls")]
pub use crate::net::tls::{ClientTls, ServerTls};
pub use crate::server::{Server, ServerBuilder};

/// Locks state that no user code runs under, so that a poisoned lock holds nothing half done.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
