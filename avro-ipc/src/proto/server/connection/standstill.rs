//! Reading past backpressure, to find out whether a client has left.
//!
//! The end of a stream waits behind its unread bytes. If the handlers that hold the connection up
//! are themselves waiting for the client to leave, nothing would ever move again. So a paused
//! connection on which no call has started for `Limits::stall_timeout` is read on, by as much as a
//! client that has left can still have on its way.

use tokio::time::Instant;

use crate::Limits;
use crate::proto::time::instant_after;

/// More than the socket buffers of two hosts hold. A half-written message comes on top.
const SOCKET_BUFFERS: u64 = 16 << 20;

/// One stretch of time in which the calls of a connection want no more input.
#[derive(Debug, Default)]
pub(super) struct Standstill(Option<Pause>);

#[derive(Debug)]
struct Pause {
    /// The bytes that had been received when it began.
    received: u64,
    /// The count of the calls that have started, and since when it has been the same.
    started: Option<u64>,
    since: Instant,
}

impl Standstill {
    /// Notes how many calls have `started` in all.
    #[inline]
    pub(super) fn on_progress(&mut self, started: u64, now: Instant) {
        if let Some(pause) = &mut self.0
            && pause.started.replace(started).is_some_and(|before| before != started)
        {
            pause.since = now;
        }
    }

    /// Whether to read although no input is wanted, after `received` bytes in all.
    pub(super) fn reads_on(&mut self, now: Instant, received: u64, limits: &Limits) -> bool {
        let pause = self.0.get_or_insert(Pause { received, started: None, since: now });
        let allowance = SOCKET_BUFFERS.saturating_add(limits.max_message_size as u64);
        now >= instant_after(pause.since, limits.stall_timeout)
            && received - pause.received < allowance
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn reads_on_only_while_no_call_starts_and_only_so_far() {
        let (limits, start) = (Limits::default(), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut standstill = Standstill::default();
        assert!(!standstill.reads_on(at(0), 5, &limits));
        standstill.on_progress(1, at(0));
        standstill.on_progress(2, at(10));
        standstill.on_progress(2, at(20));
        assert!(!standstill.reads_on(at(39), 5, &limits));
        assert!(standstill.reads_on(at(40), 4 + (80 << 20), &limits));
        assert!(!standstill.reads_on(at(40), 5 + (80 << 20), &limits));
        standstill.on_progress(3, at(41));
        assert!(!standstill.reads_on(at(99), 5 + (80 << 20), &limits));
    }
}
