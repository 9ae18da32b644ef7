//! Avro RPC's messages and handshake, free of I/O and of framing.
//!
//! This is what `avro-ipc-transports` builds on. It is not a public interface.

mod answer;
mod cache;
mod client;
mod job;
mod records;
mod remote;
mod server;
mod session;

use std::time::Duration;

use tokio::time::Instant;

pub use self::answer::Answer;
pub(crate) use self::answer::text_for_peer;
pub use self::client::{Attempt, ClientHandshake};
pub use self::job::{Job, Running};
pub use self::remote::Remote;
pub use self::server::ServerHandshake;
pub use self::session::{Accepted, Session};
pub use crate::limits::too_large;
use crate::{Error, ErrorKind, Request};

/// Call metadata: the milliseconds that the caller will still wait, in decimal.
const TIMEOUT_KEY: &str = "avro-ipc-timeout";
/// Reply metadata: the server did not run the call, and wants no more on this connection.
const UNRUN_KEY: &str = "avro-ipc-unrun";

/// Stands for "no limit", without overflowing an `Instant`.
const TEN_YEARS: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// `start + duration`, for a duration that a user or a peer chose.
#[inline]
pub fn instant_after(start: Instant, duration: Duration) -> Instant {
    start + duration.min(TEN_YEARS)
}

/// The deadline of a request that has passed through a channel.
#[inline]
pub fn deadline_of(request: &Request) -> Instant {
    request.0.context.deadline.unwrap_or_else(|| Instant::now() + TEN_YEARS)
}

/// The time at which the channel handed `request` over, if it noted that.
#[inline]
pub fn take_now(request: &mut Request) -> Option<Instant> {
    request.0.now.take()
}

/// A request that asks for nothing but a handshake.
pub fn ping(protocol: &avro_ipc_schema::Protocol, deadline: Instant) -> Request {
    Request::ping(protocol, deadline)
}

/// The error for a deadline that passed while the call waited for `what`.
#[cold]
pub fn timed_out(what: &str) -> Error {
    Error::new(ErrorKind::Timeout, format!("the deadline passed while waiting for {what}"))
}
