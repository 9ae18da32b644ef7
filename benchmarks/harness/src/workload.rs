//! The vocabulary of a benchmark: who is measured, and doing what.

use std::fmt;
use std::time::Duration;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::handler::Handler;

/// Something that is measured.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum System {
    /// avro-ipc through code generated from a protocol file.
    AvroIpc,
    /// avro-ipc through `#[derive(Avro)]` and `#[service]`.
    Derived,
    /// avro-ipc through dynamic values.
    Dynamic,
    /// Java's client on avro-ipc's server.
    JavaClient,
    /// avro-ipc's client on Java's server.
    JavaServer,
    /// tarpc with bincode.
    Tarpc,
    /// volo-thrift with a pooled connection for each call in flight.
    VoloPooled,
    /// volo-thrift with calls multiplexed on each connection.
    VoloMultiplexed,
    /// tonic with prost.
    Tonic,
    /// Apache Avro for Java, on both sides.
    Java,
    /// A bare ping-pong on tokio's sockets.
    Tcp,
    /// A bare HTTP/1.1 echo.
    Hyper,
    /// Protocol Buffers.
    Prost,
    /// Avro through serde.
    #[serde(rename = "serde_avro_fast")]
    #[value(name = "serde_avro_fast")]
    SerdeAvroFast,
    /// Apache Avro for Rust.
    ApacheAvro,
}

impl System {
    /// Whether this is avro-ipc alone, through any of its interfaces.
    pub fn is_ours(self) -> bool {
        matches!(self, Self::AvroIpc | Self::Derived | Self::Dynamic)
    }

    /// The client's system and the server's.
    pub(crate) fn sides(self) -> (Self, Self) {
        match self {
            Self::JavaClient => (Self::Java, Self::AvroIpc),
            Self::JavaServer => (Self::AvroIpc, Self::Java),
            same => (same, same),
        }
    }
}

impl fmt::Display for System {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

/// One of tokio's two runtimes.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Flavor {
    MultiThread,
    CurrentThread,
}

/// One named job, and the systems that do it.
#[derive(Clone, Debug)]
pub(crate) struct Workload {
    pub(crate) name: String,
    pub(crate) task: Task,
    pub(crate) systems: Vec<System>,
    pub(crate) targets: Vec<Target>,
    /// The workload that this one is compared with, and so takes turns with.
    pub(crate) base: Option<String>,
}

impl Workload {
    pub(crate) fn rpc(&self) -> Option<Rpc> {
        match self.task {
            Task::Rpc(rpc) => Some(rpc),
            Task::Local(_) => None,
        }
    }

    pub(crate) fn twist(&self) -> Option<Twist> {
        self.rpc()?.twist
    }

    pub(crate) fn scenario(&self) -> Option<Scenario> {
        self.rpc()?.scenario()
    }

    /// Idle connections need a server that has no freed memory to reuse, and a schedule needs one
    /// with no backlog from the round before.
    pub(crate) fn needs_fresh_processes(&self) -> bool {
        matches!(self.twist(), Some(Twist::Idle | Twist::OpenLoop(_)))
    }

    /// Whether every system makes calls at one rate, so that only their cost can be compared.
    pub(crate) fn has_fixed_rate(&self) -> bool {
        self.rpc().is_some_and(|rpc| rpc.rate.is_some())
    }
}

/// What avro-ipc aims for on a workload.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Target {
    /// At least this lead over a rival.
    Times(f64, System),
    /// At least this lead over the best of these rivals.
    TimesBest(f64, &'static [System]),
    /// At most this multiple of our own time on the workload's base.
    TimeOfBase(f64),
    /// At least this multiple of what one core can do, at this much work a call.
    OneCore(f64, Duration),
    /// At most this much server memory for each connection.
    BytesPerConnection(f64),
    /// A p99 of at most this multiple of the mean latency.
    TailOfMean(f64),
    /// At least this share of capacity under overload, and a recovery within this time.
    KeepsUp(f64, Duration),
    /// Either of two targets.
    Either(&'static Self, &'static Self),
}

impl Target {
    pub(crate) fn rivals(&self) -> Vec<System> {
        match *self {
            Self::Times(_, rival) => vec![rival],
            Self::TimesBest(_, rivals) => rivals.into(),
            Self::Either(first, second) => [first.rivals(), second.rivals()].concat(),
            _ => Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Task {
    Rpc(Rpc),
    Local(Local),
}

/// Calls from a client to a server.
#[derive(Clone, Copy, Debug)]
pub struct Rpc {
    /// What is called.
    pub message: Message,
    /// How many calls are in flight.
    pub callers: usize,
    /// How many clients the callers share.
    pub connections: usize,
    /// What carries the calls.
    pub transport: Transport,
    /// What the server does before it answers `get` or `cart`.
    pub handler: Handler,
    /// How many calls start each second. Without it, callers go as fast as they can.
    pub rate: Option<u32>,
    /// Whether each side has a core of its own, whatever the twist.
    pub is_apart: bool,
    /// What is unusual about this workload.
    pub twist: Option<Twist>,
}

impl Rpc {
    /// The schedule of calls, if they follow one.
    pub fn scenario(&self) -> Option<Scenario> {
        match self.twist? {
            Twist::OpenLoop(scenario) => Some(scenario),
            _ => None,
        }
    }
}

/// A message of the shop protocol.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Message {
    /// Fetches a small user.
    Get,
    /// Fetches a cart, with a trace context in the metadata.
    Cart,
    /// Echoes the sample order.
    Order,
    /// Echoes this many bytes.
    Blob(usize),
    /// Sends a number one way.
    Note,
}

/// What carries the calls. A rival takes its own protocol, encrypted if this is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transport {
    /// Netty's framing over TCP.
    Tcp,
    /// Netty's framing over TLS.
    Tls,
    /// Netty's framing over a Unix socket.
    Unix,
    /// Netty's framing, compressed.
    Deflate,
    /// HTTP/1.1, with a connection for each call in flight.
    Http,
    /// HTTP/2 over TLS.
    Https,
    /// gRPC, without TLS.
    Grpc,
    /// Java's `SaslSocketServer` protocol.
    Sasl,
    /// Java's `SocketServer` protocol.
    Socket,
    /// No socket: the server runs in the client's process.
    Memory,
}

impl Transport {
    /// Whether it runs over TLS.
    pub fn is_encrypted(self) -> bool {
        matches!(self, Self::Tls | Self::Https)
    }
}

/// A departure from steady calls between two pinned processes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Twist {
    /// The server may use every core.
    UnpinnedServer,
    /// Both sides may use every core.
    Unpinned,
    /// One more caller, not counted, echoes 1 MiB on the same connection.
    BesideLarge,
    /// Each call has a connection of its own.
    Reconnecting,
    /// Each connection makes one call and stays open.
    Idle,
    /// Each side has five `from_fn` layers.
    Layers,
    /// The client balances over two addresses.
    Balanced,
    /// The server has an older protocol, so both sides resolve.
    OlderServer,
    /// Calls have a timeout and start on a schedule. Both sides may use every core.
    OpenLoop(Scenario),
}

/// What the servers of an open-loop workload go through.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scenario {
    /// This multiple of the server's capacity, and then half of its capacity.
    Overload(f64),
    /// Ten times the capacity on one connection, and a fifth of it on another.
    Flood,
    /// A light load of idempotent calls on three servers, of which one pauses now and then.
    Pauses {
        /// Whether a slow call is repeated on another server.
        hedged: bool,
    },
}

impl Scenario {
    /// The time that is measured in a round of this length.
    pub(crate) fn measured(self, length: Duration) -> Duration {
        match self {
            // A percentile as high as 99.9 takes thousands of calls.
            Self::Pauses { .. } => 4 * length,
            _ => length,
        }
    }
}

/// Work within one process.
#[derive(Clone, Copy, Debug)]
pub enum Local {
    /// An operation on the sample order.
    Order(Operation),
    /// Encoding or decoding a shape of this size.
    Shape(Shape, usize, Operation),
    /// Parsing a JSON protocol of this many types.
    ParseJson(usize),
    /// Parsing an IDL protocol of this many types.
    ParseIdl(usize),
    /// Generating Rust for a protocol of this many types.
    Generate(usize),
}

/// What a codec is asked to do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    /// Writes a value to a reused buffer.
    Encode,
    /// Reads an owned value, and drops it.
    Decode,
    /// Reads the value with a newer schema.
    Resolve,
    /// Reads a dynamic value.
    DecodeDynamic,
    /// Reads a dynamic value with a newer schema.
    ResolveDynamic,
    /// Writes a container file to memory. Each record counts.
    WriteFile(Codec),
    /// Reads a container file from memory. Each record counts.
    ReadFile(Codec),
}

/// The compression of a container file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Codec {
    /// None.
    Null,
    /// Snappy.
    Snappy,
}

/// A kind of data, named like its record in `protocols/shapes.avdl`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// Records of 200 fields.
    Wide,
    /// A linked list.
    Nested,
    /// An array of longs.
    Longs,
    /// An array of short strings.
    Strings,
    /// A map of longs.
    Counts,
    /// One string that is not ASCII.
    Text,
    /// An array of a union of 16 records.
    Unions,
    /// Records of dates, times, UUIDs and decimals.
    Logical,
    /// A batch of Flume's events.
    Flume,
}
