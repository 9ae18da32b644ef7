//! What a seed decides. Each scenario leaves some hazards out, so that none always hides another.

mod fleet;
mod overload;

use std::fmt;
use std::time::Duration;

use avro_ipc::Limits;
use avro_ipc::proto::framing::Format;
use fastrand::Rng;

pub(crate) use self::fleet::{Symptom, TAKEN_BACK_WITHIN, Trouble};
use crate::network::{Fault, Path};
use crate::tcp::Link;

const KIB: usize = 1024;

/// All its times count from the beginning of the run.
pub(crate) struct Scenario {
    pub(crate) format: Format,
    pub(crate) client_limits: Limits,
    pub(crate) server_limits: Limits,
    /// How long a connection waits to be accepted, unless the server stops first.
    pub(crate) accept_delay: Duration,
    pub(crate) shutdown_at: Option<Duration>,
    /// What befalls each server, if anything.
    pub(crate) servers: Vec<Option<Trouble>>,
    pub(crate) is_overloaded: bool,
    pub(crate) clients: Vec<ClientPlan>,
    /// A call's place here is its id.
    pub(crate) calls: Vec<CallPlan>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ClientPlan {
    pub(crate) path: Path,
    pub(crate) leaves_at: Duration,
    /// Whether it calls `close` before it is dropped.
    pub(crate) closes: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct CallPlan {
    pub(crate) id: usize,
    pub(crate) client: usize,
    pub(crate) starts_at: Duration,
    pub(crate) deadline: Duration,
    pub(crate) dropped_at: Option<Duration>,
    pub(crate) is_one_way: bool,
    pub(crate) request_size: usize,
    pub(crate) reply_size: usize,
    pub(crate) handler: Handler,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Handler {
    Quick,
    Slow(Duration),
    /// Waits until its client has left.
    LongPoll,
}

/// The mix of one scenario's calls. Shares are in percent.
struct Mix {
    largest: usize,
    one_ways: u8,
    slow: u8,
    long_polls: u8,
    impatient: u8,
    dropped: u8,
    longest_gap: u64,
}

impl Scenario {
    /// A few calls to one server, on a network that is slow or faulty.
    pub(crate) fn hazards(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let mix = Mix {
            largest: pick(rng, [20, 300, 300, 4 * KIB, 4 * KIB, 200 * KIB]),
            one_ways: pick(rng, [0, 30, 60, 90]),
            slow: pick(rng, [0, 20, 80]),
            long_polls: pick(rng, [0, 0, 10, 40]),
            impatient: pick(rng, [0, 20, 60]),
            dropped: pick(rng, [0, 0, 20]),
            longest_gap: pick(rng, [0, 10, 500]),
        };
        let (mut clients, mut calls) = (Vec::new(), Vec::new());
        for client in 0..pick(rng, [1, 1, 1, 2]) {
            let mut time = Duration::ZERO;
            for _ in 0..rng.usize(1..=14) {
                time += up_to(rng, mix.longest_gap);
                calls.push(mix.call(rng, calls.len(), client, time));
            }
            let (path, leaves_at) = (path(rng, mix.largest), time + up_to(rng, 3000));
            clients.push(ClientPlan { path, leaves_at, closes: rng.bool() });
        }
        let mut server_limits =
            Limits { max_in_flight: pick(rng, [1, 2, 4, 1024]), ..Limits::default() };
        // Long polls that have spent the budget hold up every heavy client, by design.
        if mix.long_polls == 0 && chance(rng, 20) {
            server_limits.max_unfinished_bytes = 256 * KIB;
        }
        Self {
            format: pick(rng, [Format::NETTY, Format::SOCKET]),
            client_limits: Limits::default(),
            server_limits,
            accept_delay: up_to(rng, 300),
            shutdown_at: chance(rng, 40).then(|| up_to(rng, 4000)),
            servers: vec![None],
            is_overloaded: false,
            clients,
            calls,
        }
    }

    /// One client that makes `calls` to one server.
    fn on_a_good_network(rng: &mut Rng, calls: Vec<CallPlan>) -> Self {
        let (delay, buffer) = (Duration::from_micros(rng.u64(20..500)), 64 * KIB);
        let link =
            Link { delay, bytes_per_second: 100_000 * KIB, segment: buffer, send_buffer: buffer };
        let path = Path { link, receive_buffer: buffer, behind_proxy: None, fault: None };
        let leaves_at = calls.iter().map(|call| call.deadline).max().unwrap_or_default();
        Self {
            format: pick(rng, [Format::NETTY, Format::SOCKET]),
            client_limits: Limits::default(),
            server_limits: Limits::default(),
            accept_delay: Duration::ZERO,
            shutdown_at: None,
            servers: vec![None],
            is_overloaded: false,
            clients: vec![ClientPlan { path, leaves_at, closes: rng.bool() }],
            calls,
        }
    }
}

impl CallPlan {
    fn small(id: usize, starts_at: Duration, timeout: Duration, handler: Handler) -> Self {
        Self {
            id,
            client: 0,
            starts_at,
            deadline: starts_at + timeout,
            dropped_at: None,
            is_one_way: false,
            request_size: 0,
            reply_size: 0,
            handler,
        }
    }
}

impl Mix {
    fn call(&self, rng: &mut Rng, id: usize, client: usize, starts_at: Duration) -> CallPlan {
        let timeout = match chance(rng, self.impatient) {
            true => up_to(rng, 2000),
            false => Duration::from_secs(pick(rng, [10, 10, 50])),
        };
        let handler = match (chance(rng, self.long_polls), chance(rng, self.slow)) {
            (true, _) => Handler::LongPoll,
            (_, true) => Handler::Slow(up_to(rng, 4000)),
            _ => Handler::Quick,
        };
        let mut size = || if chance(rng, 30) { 0 } else { rng.usize(..self.largest) };
        CallPlan {
            request_size: size(),
            reply_size: size(),
            id,
            client,
            starts_at,
            deadline: starts_at + timeout,
            dropped_at: chance(rng, self.dropped).then(|| starts_at + up_to(rng, 2000)),
            is_one_way: chance(rng, self.one_ways),
            handler,
        }
    }
}

/// Buffers are scaled to the `largest` message, which keeps the count of packets small.
fn path(rng: &mut Rng, largest: usize) -> Path {
    let buffer = |rng: &mut Rng| largest.max(100) * pick(rng, [1, 2, 8, 32]) / 4;
    let (receive_buffer, is_proxied) = (buffer(rng), chance(rng, 30));
    // A stopping server counts on a proxy to pass on 64 KiB a second.
    let slowest = if is_proxied { 200 * KIB } else { 30 * KIB };
    let link = |rng: &mut Rng| {
        let send_buffer = buffer(rng);
        let window = send_buffer.min(receive_buffer);
        let longest_delay = Duration::from_secs_f64(window as f64 / (2 * slowest) as f64);
        Link {
            delay: (Duration::from_micros(20) + up_to(rng, 200)).min(longest_delay),
            bytes_per_second: pick(rng, [300 * KIB, 3000 * KIB, 100_000 * KIB]),
            segment: (window / rng.usize(1..=2)).min(64 * KIB),
            send_buffer,
        }
    };
    let stall = Fault::Stall(up_to(rng, 3000));
    let outage = Fault::Stall(Duration::from_secs(45));
    Path {
        link: link(rng),
        receive_buffer,
        behind_proxy: is_proxied.then(|| link(rng)),
        fault: chance(rng, 35)
            .then(|| (up_to(rng, 3000), pick(rng, [stall, stall, outage, Fault::Cut]))),
    }
}

fn pick<T: Copy, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    choices[rng.u8(..N as u8) as usize]
}

fn chance(rng: &mut Rng, percent: u8) -> bool {
    rng.u8(..100) < percent
}

/// Short times are as likely as long ones, since races are at every scale.
fn up_to(rng: &mut Rng, millis: u64) -> Duration {
    let longest = millis / pick(rng, [1, 1, 10, 100]);
    Duration::from_millis(rng.u64(..=longest))
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?}, shutdown at {:?}", self.format, self.shutdown_at)?;
        writeln!(f, "the servers have {:?}, and {:?}", self.server_limits, self.servers)?;
        self.clients.iter().try_for_each(|client| writeln!(f, "{client:?}"))?;
        self.calls.iter().try_for_each(|call| writeln!(f, "{call:?}"))
    }
}
