//! How a connection of a stopping server ends without losing anything.
//!
//! Closing while the client still sends would reset the connection, which destroys the replies and
//! one-way calls that are on their way. So the server ends only its own half, and then reads until
//! the client closes or nothing more can be on its way.

use std::time::Duration;

use tokio::time::Instant;

use crate::proto::time::instant_after;

/// How long a connection with nothing to do stays open for calls that are already on their way.
const GRACE: Duration = Duration::from_millis(100);
/// How long a client that does not close must have been quiet.
const QUIET: Duration = Duration::from_secs(1);
/// Proxies hold what this host has sent. They are taken to pass it on at this many bytes a second.
const SLOWEST_PATH: f64 = 64.0 * 1024.0;

/// An estimate of when the client will have received all that has been written.
#[derive(Clone, Copy, Debug)]
pub struct InTransit {
    written_at: Instant,
    until: Instant,
    longest: Duration,
}

impl InTransit {
    /// Nothing is in transit at `now`, and no estimate will lie more than `longest` ahead.
    pub fn new(now: Instant, longest: Duration) -> Self {
        Self { written_at: now, until: now, longest }
    }

    /// Notes that `count` bytes were written.
    #[inline]
    pub fn add(&mut self, count: usize, now: Instant) {
        let until = self.until.max(now) + Duration::from_secs_f64(count as f64 / SLOWEST_PATH);
        self.written_at = now;
        self.until = until.min(instant_after(now, self.longest));
    }

    pub(super) fn written_at(&self) -> Instant {
        self.written_at
    }

    /// When bytes were last on their way, for a client that was last heard at `heard_at`.
    pub(super) fn used_at(&self, heard_at: Instant) -> Instant {
        self.until.max(heard_at)
    }

    /// When a client that was last heard at `heard_at` can have nothing more to send or receive.
    pub fn quiet_at(&self, heard_at: Instant) -> Instant {
        self.used_at(heard_at) + QUIET
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    /// Calls are still run: those that have arrived, and all those of a client told to go away.
    Running,
    /// New two-way calls are answered as not run.
    Declining,
    /// Our half has ended, and one-way calls are still run.
    HalfClosed,
    Closed,
}

/// What the drain needs to know of its connection.
pub(super) struct Status {
    /// Whether the client was sent a go-away, and so will close by itself.
    pub(super) is_told: bool,
    /// Whether the client's protocol has a one-way message.
    pub(super) has_one_ways: bool,
    /// Whether everything that has reached this host has been read.
    pub(super) is_caught_up: bool,
    /// Whether every answer is written, and no message has half arrived.
    pub(super) is_settled: bool,
    /// When a client that has not closed can have nothing more on its way.
    pub(super) quiet_at: Instant,
}

#[derive(Debug)]
pub(super) struct Drain {
    pub(super) stage: Stage,
    /// When the present stage began, or last had something to do.
    since: Instant,
    /// A client that never pauses is declined from halfway to the limit.
    decline_at: Instant,
    /// Shortly before the limit, after which only real work is waited for.
    give_up_at: Instant,
}

impl Drain {
    pub(super) fn new(now: Instant, limit: Duration) -> Self {
        let (decline_at, give_up_at) =
            (instant_after(now, limit / 2), instant_after(now, limit - limit / 10));
        Self { stage: Stage::Running, since: now, decline_at, give_up_at }
    }

    /// For a connection on which nothing more is to be written.
    pub(super) fn half_closed(now: Instant, limit: Duration) -> Self {
        Self { stage: Stage::HalfClosed, ..Self::new(now, limit) }
    }

    /// Moves on as far as it can, and says when to look again.
    pub(super) fn advance(&mut self, now: Instant, status: &Status) -> Instant {
        // A silent client may have one-way calls held up on its path. If it was told, it will close after them.
        let awaits_close = status.is_told && status.has_one_ways;
        let is_quiet = now >= self.give_up_at || (!awaits_close && now >= status.quiet_at);
        let is_done = status.is_settled && status.is_caught_up;
        let next = match self.stage {
            Stage::Running if status.is_told && is_done && is_quiet => Stage::HalfClosed,
            Stage::Running if now >= self.decline_at => Stage::Declining,
            Stage::Running if !status.is_told && status.is_caught_up => Stage::Declining,
            Stage::Declining if status.is_settled && now >= self.since + GRACE => {
                if status.is_told && !is_quiet { self.stage } else { Stage::HalfClosed }
            }
            Stage::HalfClosed if is_done && is_quiet && now >= self.since + GRACE => Stage::Closed,
            stage => stage,
        };
        if next != self.stage {
            (self.stage, self.since) = (next, now);
        }
        now + GRACE
    }
}
