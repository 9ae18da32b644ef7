//! The client's side, from the outside in.
//!
//! A [`Connector`] makes a `Pool`, which picks an `Endpoint` for each attempt of a call. The
//! endpoint's `Dialer` opens sockets, and a `Connection` carries calls over one of them.

mod backoff;
mod calls;
mod connection;
mod connector;
pub(crate) mod dialer;
mod discovery;
mod driver;
mod endpoint;
mod link;
mod pool;
mod retry;
mod slots;
mod wake_queue;

pub use self::connector::{Connector, connect};
pub use self::discovery::Endpoints;
#[cfg(feature = "http")]
pub(crate) use self::retry::is_server_away;
