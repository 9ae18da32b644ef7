//! `Limits::busy_poll`: watching for the next message for a moment, rather than letting the thread sleep at once.
//!
//! Putting a core to sleep and waking it costs from 5 µs to, on some virtual machines, 40 µs: more
//! than a batch of small calls. Watching only pays while messages follow each other that closely,
//! so each miss doubles the number of waits that go unwatched, and a quiet connection costs nothing.

use std::time::{Duration, Instant};

use tokio::runtime::Handle;

/// A new connection is watched through its handshake, but its first miss counts as several.
const FIRST_PENALTY: u32 = 4;
/// At worst, one wait in 1,024 is watched in vain.
const MAX_PENALTY: u32 = 10;
/// Hits that undo one miss. With fewer than this for each miss, watching all but stops.
const HITS_PER_MISS: u32 = 8;

pub(super) struct BusyPoll {
    limit: Duration,
    state: State,
    /// After a miss, two to the power of this many waits go unwatched.
    penalty: u32,
    skips_left: u32,
    hits: u32,
}

enum State {
    Busy,
    Spinning(Instant),
    Asleep,
}

impl BusyPoll {
    pub(super) fn new(limit: Duration) -> Self {
        // With more workers, an idle one sleeps on the sockets and has to be woken all the same.
        let alone = Handle::try_current().is_ok_and(|runtime| runtime.metrics().num_workers() == 1);
        let limit = if alone { limit } else { Duration::ZERO };

        Self { limit, state: State::Busy, penalty: FIRST_PENALTY, skips_left: 0, hits: 0 }
    }

    /// Whether the present wait is still worth watching.
    pub(super) fn goes_on(&mut self) -> bool {
        !self.limit.is_zero() && self.keeps_spinning(Instant::now)
    }

    fn keeps_spinning(&mut self, now: impl Fn() -> Instant) -> bool {
        match self.state {
            State::Busy if self.skips_left > 0 => {
                self.skips_left -= 1;
                self.state = State::Asleep;
            }
            State::Busy => self.state = State::Spinning(now()),
            State::Spinning(since) if now() - since >= self.limit => {
                self.skips_left = (1 << self.penalty) - 1;
                self.penalty = MAX_PENALTY.min(self.penalty + 1);
                self.hits = 0;
                self.state = State::Asleep;
            }
            State::Spinning(_) | State::Asleep => {}
        }
        matches!(self.state, State::Spinning(_))
    }

    #[inline]
    pub(super) fn arrived(&mut self) {
        if let State::Spinning(_) = std::mem::replace(&mut self.state, State::Busy) {
            self.hits = (self.hits + 1) % HITS_PER_MISS;
            self.penalty = self.penalty.saturating_sub(u32::from(self.hits == 0));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: Duration = Duration::from_micros(100);

    /// How many of these waits are watched, each lasting for its duration.
    fn watched(watch: &mut BusyPoll, waits: impl Iterator<Item = Duration>) -> usize {
        let start = Instant::now();
        let wait = |&wait: &Duration| {
            let watched = watch.keeps_spinning(|| start);
            watch.keeps_spinning(|| start + wait);
            watch.arrived();
            watched
        };
        waits.filter(wait).count()
    }

    #[tokio::test]
    async fn only_a_connection_whose_messages_come_close_together_is_watched() {
        let (quick, slow) = (LIMIT / 2, LIMIT * 2);
        let watch = &mut BusyPoll::new(LIMIT);
        let waits = |pattern: &[Duration]| pattern.repeat(100_000 / pattern.len()).into_iter();
        assert_eq!(watched(watch, [quick; 16].into_iter()), 16);
        assert!(watched(watch, waits(&[slow])) < 120);
        assert!(watched(watch, waits(&[quick, quick, quick, slow])) < 500);
        assert!(watched(watch, waits(&[quick])) > 98_000);
    }
}
