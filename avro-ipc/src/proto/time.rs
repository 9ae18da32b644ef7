//! Deadlines, and the rule for when a peer has stalled.

use std::io;
use std::time::Duration;

use tokio::time::Instant;

use crate::{Error, ErrorKind};

/// The bytes that a peer must send or take within `Limits::stall_timeout`.
pub const PROGRESS_STEP: u64 = 64 * 1024;
/// Stands for "no limit", without overflowing an `Instant`.
const TEN_YEARS: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// `start + duration`, for a duration that a user or a peer chose.
#[inline]
pub fn instant_after(start: Instant, duration: Duration) -> Instant {
    start + duration.min(TEN_YEARS)
}

/// The earliest of the times that are set.
#[inline]
pub fn earliest<const N: usize>(times: [Option<Instant>; N]) -> Option<Instant> {
    times.into_iter().flatten().min()
}

/// The error for a deadline that passed while the call waited for `what`.
#[cold]
pub fn timed_out(what: &str) -> Error {
    Error::new(ErrorKind::Timeout, format!("the deadline passed while waiting for {what}"))
}

/// Times a wait for a peer, and starts again with each [`PROGRESS_STEP`] that the peer moves.
#[derive(Debug)]
pub struct StallTimer {
    limit: Duration,
    /// When the wait began or last started again, and the count of bytes then.
    since: Option<(Instant, u64)>,
}

impl StallTimer {
    /// A timer that is not running.
    pub fn new(limit: Duration) -> Self {
        Self { limit, since: None }
    }

    /// Notes that the peer is awaited, and has moved `total` bytes in all.
    #[inline]
    pub fn observe(&mut self, now: Instant, total: u64) {
        if self.since.is_none_or(|(_, before)| total >= before + PROGRESS_STEP) {
            self.since = Some((now, total));
        }
    }

    /// Ends the wait.
    #[inline]
    pub fn stop(&mut self) {
        self.since = None;
    }

    /// When the peer will have stalled, if it is awaited.
    #[inline]
    pub fn deadline(&self) -> Option<Instant> {
        self.since.map(|(since, _)| instant_after(since, self.limit))
    }

    /// Checks that the peer has not stalled in `what`.
    ///
    /// # Errors
    /// Fails with `TimedOut` if it has.
    pub fn check(&self, now: Instant, what: &str) -> io::Result<()> {
        if self.deadline().is_none_or(|deadline| now < deadline) {
            return Ok(());
        }
        let text = format!("{what} stalled for {:?} (Limits::stall_timeout)", self.limit);
        Err(io::Error::new(io::ErrorKind::TimedOut, text))
    }
}

/// The growing pauses between looks at something that gives no signal, such as free memory.
#[derive(Debug, Default)]
pub struct Recheck(Duration);

impl Recheck {
    const FIRST: Duration = Duration::from_millis(1);
    const LONGEST: Duration = Duration::from_millis(100);

    /// The time until the next look.
    pub fn next_pause(&mut self) -> Duration {
        self.0 = (2 * self.0).clamp(Self::FIRST, Self::LONGEST);
        self.0
    }
}
