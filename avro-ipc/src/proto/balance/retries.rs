//! The settings for sending a call again, and the budget that bounds the load which that adds.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::{Error, ErrorKind, Limits};

/// The price of a retry, in the unit that makes a reply's deposit a percentage.
const RETRY_COST: u64 = 100;

/// When a channel sends a call again that has reached a server.
///
/// By default a call gets three attempts, and is sent again in these cases:
///
/// - A server refused it before it ran, and another may do better.
/// - It is idempotent, and its connection was lost.
/// - It is idempotent, and failed as the trial of an ejected server.
///
/// A call that was never written is not retried in this sense. It moves to another connection or
/// server whatever is set here, since no server can tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Retries {
    pub(super) attempts: u32,
    percent: u32,
    reserve: Option<u32>,
    pub(super) hedge_after: Option<Duration>,
}

impl Default for Retries {
    fn default() -> Self {
        Self { attempts: 3, percent: 20, reserve: None, hedge_after: None }
    }
}

impl Retries {
    /// Nothing that has reached a server is sent again.
    pub fn none() -> Self {
        Self::default().attempts(1)
    }

    /// Sets how often one call may reach a server, the first time and hedges included.
    pub fn attempts(self, attempts: u32) -> Self {
        Self { attempts, ..self }
    }

    /// Sets how many retries a hundred replies earn; 20 by default. System errors earn none.
    pub fn budget_percent(self, percent: u32) -> Self {
        Self { percent, ..self }
    }

    /// Sets how many retries a channel starts with, and can save up. The default is twice
    /// `Limits::max_in_flight`, which covers the calls on two lost connections.
    pub fn budget_reserve(self, retries: u32) -> Self {
        Self { reserve: Some(retries), ..self }
    }

    /// Sends an idempotent two-way call to one more server each time that it has gone unanswered
    /// for `delay`. The first good answer wins. Each such hedge is an attempt, and costs a retry.
    pub fn hedge_after(self, delay: Duration) -> Self {
        Self { hedge_after: Some(delay), ..self }
    }
}

/// The retries that a channel may still make.
///
/// Tower's own budget reads the clock and takes a lock for every call; this one is only read while
/// it is full.
#[derive(Debug)]
pub struct RetryBudget {
    pub(super) settings: Retries,
    balance: AtomicU64,
    capacity: u64,
}

impl RetryBudget {
    /// A full budget.
    ///
    /// # Errors
    /// Fails if the settings contradict each other, or allow no attempt at all.
    pub fn new(settings: Retries, limits: &Limits) -> Result<Self, Error> {
        let fault = match settings {
            Retries { attempts: 0, .. } => "Retries::attempts is 0, but must be at least 1",
            Retries { attempts: 1, hedge_after: Some(_), .. } => {
                "Retries::hedge_after is set, but needs at least 2 attempts"
            }
            Retries { reserve: Some(0), .. } => {
                "Retries::budget_reserve is 0, but must be at least 1; see Retries::none"
            }
            Retries { reserve, .. } => {
                let reserve =
                    reserve.map_or((limits.max_in_flight as u64).saturating_mul(2), u64::from);
                let capacity = reserve.saturating_mul(RETRY_COST);
                return Ok(Self { settings, balance: AtomicU64::new(capacity), capacity });
            }
        };
        Err(Error::new(ErrorKind::Invalid, fault).unsent())
    }

    /// Notes a reply that is not a system error.
    #[inline]
    pub fn deposit(&self) {
        let room = self.capacity.saturating_sub(self.balance.load(Relaxed));
        if room > 0 {
            self.balance.fetch_add(room.min(self.settings.percent.into()), Relaxed);
        }
    }

    pub(super) fn can_pay(&self) -> bool {
        self.balance.load(Relaxed) >= RETRY_COST
    }

    pub(super) fn withdraw(&self) -> bool {
        let withdraw = |balance: u64| balance.checked_sub(RETRY_COST);
        self.balance.fetch_update(Relaxed, Relaxed, withdraw).is_ok()
    }
}
