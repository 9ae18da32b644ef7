//! Avro RPC's messages and handshake, free of I/O and of framing.
//!
//! This is what `avro-ipc-transports` builds on. It is not a public interface.

mod answer;
mod cache;
mod client;
mod deadline;
mod job;
mod outgoing;
mod records;
mod remote;
mod server;
mod session;

use std::time::Duration;

pub use self::answer::Answer;
pub(crate) use self::answer::text_for_peer;
pub use self::client::{Attempt, ClientHandshake};
pub use self::deadline::{Deadline, instant_after, start_clock, timed_out};
pub use self::job::{Job, Running};
pub use self::outgoing::LastHead;
pub use self::remote::Remote;
pub use self::server::ServerHandshake;
pub use self::session::{Accepted, Session};
use crate::Request;
pub use crate::limits::too_large;

/// Call metadata: the milliseconds that the caller will still wait, in decimal.
const TIMEOUT_KEY: &str = "avro-ipc-timeout";
/// Reply metadata: the server did not run the call, and wants no more on this connection.
const UNRUN_KEY: &str = "avro-ipc-unrun";

/// A request that asks for nothing but a handshake.
pub fn ping(protocol: &avro_ipc_schema::Protocol, timeout: Duration) -> Request {
    Request::ping(protocol, timeout)
}
