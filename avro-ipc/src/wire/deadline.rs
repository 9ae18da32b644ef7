//! When a client's call must end.
//!
//! Reading the clock is a twentieth of a small call's cost. So a timeout stays a duration until
//! something has to wait, and a connection starts those of a whole batch at once. That can make a
//! deadline late by one turn of the runtime, but never early.

use std::time::Duration;

use tokio::time::Instant;

use crate::{Error, ErrorKind, Request};

/// Stands for "no limit", without overflowing an `Instant`.
const TEN_YEARS: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// When a call must end.
#[derive(Clone, Copy)]
pub enum Deadline {
    /// At this time.
    At(Instant),
    /// This long after its clock is started.
    After(Duration),
}

impl Deadline {
    /// The deadline of a request that has passed through a channel.
    #[inline]
    pub fn of(request: &Request) -> Self {
        match (request.0.context.deadline, request.0.timeout) {
            (Some(deadline), None) => Self::At(deadline),
            (Some(deadline), Some(timeout)) => {
                Self::At(deadline.min(instant_after(Instant::now(), timeout)))
            }
            (None, timeout) => {
                Self::After(timeout.map_or(TEN_YEARS, |timeout| timeout.min(TEN_YEARS)))
            }
        }
    }

    /// The time that the call still has.
    #[inline]
    pub fn left(self) -> Duration {
        match self {
            Self::At(deadline) => deadline.saturating_duration_since(Instant::now()),
            Self::After(timeout) => timeout,
        }
    }

    /// Makes this the deadline of `request`, if its clock has been started.
    #[inline]
    pub fn apply_to(self, request: &mut Request) {
        if let Self::At(deadline) = self {
            (request.0.context.deadline, request.0.timeout) = (Some(deadline), None);
        }
    }
}

/// Starts the request's timeout, unless it is running, and gives its deadline.
pub fn start_clock(request: &mut Request) -> Instant {
    let deadline = match Deadline::of(request) {
        Deadline::At(deadline) => deadline,
        Deadline::After(timeout) => Instant::now() + timeout,
    };
    Deadline::At(deadline).apply_to(request);
    deadline
}

/// `start + duration`, for a duration that a user or a peer chose.
#[inline]
pub fn instant_after(start: Instant, duration: Duration) -> Instant {
    start + duration.min(TEN_YEARS)
}

/// The error for a deadline that passed while the call waited for `what`.
#[cold]
pub fn timed_out(what: &str) -> Error {
    Error::new(ErrorKind::Timeout, format!("the deadline passed while waiting for {what}"))
}
