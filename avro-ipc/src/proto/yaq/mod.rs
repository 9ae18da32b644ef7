//! The Avro RPC of [yaq](https://yaq.fyi), the instrument daemons, as a translation of
//! [`Format::SOCKET`](super::framing::Format::SOCKET).
//!
//! A [`Translator`] lies between the socket and an ordinary connection, which keeps the limits,
//! the deadlines and the order of replies. All that yaq does differently is here:
//!
//! | yaq | So |
//! |---|---|
//! | Drops what follows a value in its buffer | Each item is written in a buffer of its own |
//! | Writes a value of no bytes as an empty buffer | An empty buffer need not end a message |
//! | Ends a handshake without a terminator | A ping ends with its name |
//! | Resolves nothing | A client writes with the schemas of the [`Daemon`] |
//! | Answers every call | No message is one-way |
//! | Has only strings for errors | A declared error becomes its name and its fields |
//! | Hangs if a read ends inside a length | Lengths go at the start of a write |

mod buffers;
mod client;
mod daemon;
mod server;
mod stranger;

use std::io;
use std::sync::Arc;

use avro_ipc_schema::{Json, Protocol};

use self::buffers::{Messages, Writes};
use self::client::ClientSide;
pub use self::daemon::Daemon;
use self::server::ServerSide;
pub use self::server::Service;
pub use self::stranger::{STRANGER_SAMPLE, turn_away};
use crate::codec::{DataError, Decoder};
use crate::proto::framing::{Outbox, invalid_data};
use crate::proto::memory::Account;
use crate::{Error, ErrorKind, Limits};

/// The hash of a client that has yet to learn the daemon's protocol.
const BLANK_HASH: [u8; 16] = [b' '; 16];
/// A map without entries, `false`, and the name of a ping are all this byte.
const ZERO: &[u8] = &[0];

/// Translates both directions of one connection.
///
/// A driver passes what it reads through [`receive`](Self::receive), and what the connection writes
/// through [`send`](Self::send). It gives each [`outbox`](Self::outbox) a write of its own.
#[derive(Debug)]
pub struct Translator {
    side: Side,
    messages: Messages,
    writes: Writes,
}

#[derive(Debug)]
enum Side {
    Client(ClientSide),
    Server(ServerSide),
}

impl Translator {
    /// For a client, whose calls must have been through [`Daemon::translate`].
    pub fn client(limits: &Limits, account: &Arc<Account>) -> Self {
        Self::new(Side::Client(ClientSide::default()), limits, account)
    }

    /// For a server of `service`.
    pub fn server(service: Arc<Service>, account: &Arc<Account>) -> Self {
        let limits = service.limits;
        Self::new(Side::Server(ServerSide::new(service, account)), &limits, account)
    }

    fn new(side: Side, limits: &Limits, account: &Arc<Account>) -> Self {
        Self { side, messages: Messages::new(limits, account), writes: Writes::new(account) }
    }

    /// Takes the next bytes from the peer, and appends those for the connection to `out`.
    ///
    /// # Errors
    /// Fails if the stream cannot be followed any further. What is in `out` still holds.
    pub fn receive(&mut self, bytes: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        match &mut self.side {
            Side::Client(client) => client.receive(bytes, out),
            Side::Server(server) => server.receive(bytes, out, &mut self.writes),
        }
    }

    /// Whether the translator is answering a handshake itself, so that a reader must also write.
    pub fn is_negotiating(&self) -> bool {
        matches!(&self.side, Side::Server(server) if !server.is_accepted())
    }

    /// Takes the connection's bytes up to the end of a message, and says how many those are.
    ///
    /// # Errors
    /// Fails if the message is none that a connection writes, or refuses the handshake.
    pub fn send(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.is_negotiating() {
            // This is the notice for a client of another transport.
            self.writes.unframed(bytes);
            return Ok(bytes.len());
        }
        let mut rest = bytes;
        if let Some(message) = self.messages.gather(&mut rest) {
            let written = match &mut self.side {
                Side::Client(client) => client.send(&message, &mut self.writes),
                Side::Server(server) => server.send(&message, &mut self.writes),
            };
            written.map_err(|error| invalid_data(format!("cannot write for yaq: {error}")))?;
        }
        Ok(bytes.len() - rest.len())
    }

    /// The bytes for the next write, until they have all been taken.
    pub fn outbox(&mut self) -> Option<&mut Outbox> {
        self.writes.next()
    }
}

/// `protocol` as yaq runs it, with every message answered.
fn two_way(protocol: &Protocol, limits: &Limits) -> Result<Protocol, Error> {
    if !protocol.messages().iter().any(|message| message.is_one_way()) {
        return Ok(protocol.clone());
    }
    let invalid = |cause| Error::caused_by(ErrorKind::Invalid, "cannot use the protocol", cause);
    // A level of a type takes up to three of JSON: the record, its fields, and one of them.
    let mut json = Json::parse_with_depth(protocol.text(), limits.max_depth.saturating_mul(3))
        .map_err(invalid)?;
    if let Json::Object(keys) = &mut json
        && let Some(Json::Object(messages)) = keys.get_mut("messages")
    {
        for message in messages.values_mut() {
            if let Json::Object(keys) = message {
                keys.shift_remove("one-way");
            }
        }
    }
    Protocol::parse_with_depth(&json.to_string(), limits.max_depth).map_err(invalid)
}

/// Moves past a map of metadata.
fn skip_metadata(input: &mut Decoder<'_>) -> Result<(), DataError> {
    while let count @ 1.. = input.block_len()? {
        for _ in 0..count {
            input.byte_slice()?;
            input.byte_slice()?;
        }
    }
    Ok(())
}
