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
//! | `avro://host:port` | Java's `SaslSocketServer`, ANONYMOUS | |
//! | `socket://host:port` | Java's `SocketServer` | |

mod address;
mod client;
#[cfg(feature = "deflate")]
mod deflate;
mod framing;
#[cfg(feature = "http")]
mod http;
mod sasl;
mod server;
mod settings;
mod socket;
mod stall;
mod tcp;
#[cfg(feature = "tls")]
mod tls;

#[cfg(feature = "tls")]
pub use rustls;

pub use crate::client::{Connector, Endpoints, connect};
#[cfg(feature = "http")]
pub use crate::http::HttpService;
pub use crate::server::{Server, ServerBuilder};
#[cfg(feature = "tls")]
pub use crate::tls::{ClientTls, ServerTls};

/// Locks state that no user code runs under, so that a poisoned lock holds nothing half done.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
