//! Which failed calls are sent again.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use avro_ipc::{Error, ErrorKind, Limits, Request};

/// Successes that pay for one retry, so retries add at most a fifth to a server's load.
const RETRY_COST: usize = 5;

/// Whether an HTTP status comes from a proxy whose server is away. Other statuses would only recur.
pub(crate) fn is_server_away(status: u16) -> bool {
    (502..=504).contains(&status)
}

pub(super) fn is_connection_lost(error: &Error) -> bool {
    error.kind() == ErrorKind::Connection && error.http_status().is_none_or(is_server_away)
}

/// A budget for repeating idempotent calls that may have run.
///
/// Tower's own budget reads the clock and takes a lock for every call; this one is only read while
/// it is full.
pub(super) struct RetryBudget {
    balance: AtomicUsize,
    capacity: usize,
}

impl RetryBudget {
    /// Full, it covers the calls in flight on two lost connections.
    pub(super) fn new(limits: &Limits) -> Self {
        let capacity = 2 * limits.max_in_flight * RETRY_COST;
        Self { balance: AtomicUsize::new(capacity), capacity }
    }

    #[inline]
    pub(super) fn deposit(&self) {
        if self.balance.load(Relaxed) < self.capacity {
            self.balance.fetch_add(1, Relaxed);
        }
    }

    /// A call that was never sent adds no load, so it costs nothing.
    pub(super) fn allows(&self, request: &Request, error: &Error) -> bool {
        let withdraw = |balance: usize| balance.checked_sub(RETRY_COST);
        is_connection_lost(error)
            && (!error.may_have_been_sent()
                || request.is_idempotent()
                    && self.balance.fetch_update(Relaxed, Relaxed, withdraw).is_ok())
    }
}
