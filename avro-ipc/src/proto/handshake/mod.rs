//! How a client and a server learn each other's protocols.
//!
//! On a stream the first message carries the handshake, and on a stateless transport every one does.

mod cache;
mod client;
mod first_contact;
mod records;
mod server;
mod service;

pub(crate) use self::cache::ProtocolCache;
pub use self::client::{Attempt, ClientHandshake};
pub(crate) use self::records::{HandshakeRequest, HandshakeResponse, Match};
pub use self::server::ServerHandshake;
pub(crate) use self::service::{Offer, PROBE_NAME};
