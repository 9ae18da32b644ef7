//! A client's side: writing calls, and matching replies to them.

mod connection;
mod outgoing;
mod remote;
mod slots;

pub use self::connection::{ClientConnection, Phase};
pub(crate) use self::outgoing::{write_call, write_ping};
pub use self::remote::Remote;
pub use self::slots::Ticket;
