//! Which of several servers gets a call, and when a call is made again.
//!
//! For each call, a driver makes [`Attempts`] and asks the [`EndpointSet`] to
//! [`pick`](EndpointSet::pick). It sends the call and the pings that it is given, hands each
//! [`Ticket`] back to [`finish`](EndpointSet::finish), and asks the attempts what comes next.

mod attempts;
mod member;
mod observation;
mod record;
mod retries;
mod set;

use std::time::Duration;

pub use self::attempts::{Attempts, RetryReason, Step};
pub use self::member::{EjectionReason, PING_TIMEOUT};
pub use self::observation::{Observation, is_server_away};
pub use self::retries::{Retries, RetryBudget};
pub use self::set::{EndpointSet, Pick, Ticket};

/// Pauses that double with each failure, with jitter so that clients spread out.
#[derive(Clone, Copy, Debug)]
pub struct Doubling {
    first: Duration,
    longest: Duration,
}

impl Doubling {
    /// The pauses between attempts to reach a server.
    pub const RECONNECT: Self =
        Self { first: Duration::from_millis(20), longest: Duration::from_secs(2) };

    /// The pause after a failure that follows `earlier` ones. `random` is from 0 to 1.
    pub fn pause(self, earlier: u32, random: f64) -> Duration {
        (self.first * (1 << earlier.min(16))).min(self.longest).mul_f64(0.5 + random / 2.0)
    }
}
