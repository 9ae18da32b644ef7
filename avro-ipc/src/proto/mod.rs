//! Avro RPC as state machines, for transports to drive.
//!
//! Nothing here does I/O, spawns a task or reads a clock: bytes and the time are parameters.
//!
//! | Module | Holds |
//! |---|---|
//! | [`framing`] | How messages are laid into a byte stream, and cut out of one |
//! | [`handshake`] | How the two sides learn each other's protocols |
//! | [`client`] | Writing calls and matching replies, and a client's connection |
//! | [`server`] | Reading calls, admitting them and ordering answers, and a server's connection |
//! | [`dialect`] | What Apache's Ruby, JavaScript and C# libraries do differently |
//! | [`balance`] | Choosing among servers, ejecting bad ones, and retrying |
//! | `grpc` | Calls and answers as gRPC's headers and messages, with the feature of that name |
//! | [`memory`] | The budget for what peers can make a process hold |
//! | [`time`] | Deadlines and stalls |
//! | [`yaq`] | What the yaq instrument daemons do differently |

pub mod balance;
pub mod client;
pub mod dialect;
pub mod framing;
#[cfg(feature = "grpc")]
pub mod grpc;
pub mod handshake;
pub mod memory;
mod reserved;
pub mod server;
pub mod time;
pub mod yaq;
