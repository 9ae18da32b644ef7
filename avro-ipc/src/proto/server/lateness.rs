//! When a call that is waiting has become too late to be worth starting.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tokio::time::Instant;

use crate::{Error, ErrorKind};

/// A shorter wait may be the scheduler's doing, and is no sign of a queue.
pub(super) const SHORTEST_QUEUE: Duration = Duration::from_millis(10);
/// The most that is set aside for the two ways across the network. Below it, a tenth of the timeout is.
const LONGEST_MARGIN: Duration = Duration::from_millis(100);
/// A handler that is quicker than this counts as taking no time, so that its calls write nothing shared.
const NEGLIGIBLE: Duration = Duration::from_millis(1);
/// One run moves the mean as if it had taken at most four times the mean and this many microseconds.
const OUTLIER: u64 = 50_000;

/// The error for a call that is not started because its answer would come too late.
#[cold]
pub(crate) fn too_late() -> Error {
    let text = "the call waited too long to be answered before its deadline, and was not run";
    Error::new(ErrorKind::Timeout, text).for_peer().unsent()
}

/// How long a handler takes: a moving mean and mean deviation, as TCP keeps of its round trips.
///
/// Both are microseconds, in the halves of one word. A lost update only costs one sample.
#[derive(Debug)]
pub(super) struct ServiceTime(AtomicU64);

impl Default for ServiceTime {
    fn default() -> Self {
        Self(AtomicU64::new(Self::UNKNOWN))
    }
}

impl ServiceTime {
    const UNKNOWN: u64 = u64::MAX;

    fn get(&self) -> Option<(u64, u64)> {
        let word = self.0.load(Relaxed);
        (word != Self::UNKNOWN).then_some((word >> 32, word & u64::from(u32::MAX)))
    }

    #[inline]
    pub(super) fn record(&self, elapsed: Duration) {
        if elapsed < NEGLIGIBLE && self.0.load(Relaxed) == 0 {
            return;
        }
        let sample = if elapsed < NEGLIGIBLE { 0 } else { elapsed.as_micros().min(1 << 31) as u64 };
        let (mean, deviation) = self.get().map_or((sample, 0), |(mean, deviation)| {
            let sample = sample.min(4 * mean + OUTLIER);
            ((7 * mean + sample) / 8, (7 * deviation + mean.abs_diff(sample)) / 8)
        });
        self.0.store(mean << 32 | deviation, Relaxed);
    }

    /// How long a call with `left` until its deadline may wait in a queue. It is given time for
    /// `runs` runs of its handler.
    pub(super) fn patience(&self, left: Duration, runs: u64) -> Duration {
        let (mean, deviation) = self.get().unwrap_or_default();
        let needed = Duration::from_micros(runs * mean + 3 * deviation);
        let safe = left.saturating_sub(needed + LONGEST_MARGIN.min(left / 10));
        // If the runs vary widely no wait is safe, and yet most calls would be in time.
        let likely = left.saturating_sub(Duration::from_micros(mean)) / 4;
        safe.max(likely).max(SHORTEST_QUEUE).min(left)
    }
}

/// When a handler last ended, to the millisecond, so that it is seldom written.
#[derive(Debug, Default)]
pub(super) struct LastEnd {
    first: OnceLock<Instant>,
    millis_later: AtomicU64,
}

impl LastEnd {
    #[inline]
    pub(super) fn record(&self, now: Instant) {
        let millis = (now - *self.first.get_or_init(|| now)).as_millis() as u64;
        if millis > self.millis_later.load(Relaxed) {
            self.millis_later.store(millis, Relaxed);
        }
    }

    pub(super) fn is_after(&self, time: Instant) -> bool {
        let later = Duration::from_millis(self.millis_later.load(Relaxed));
        self.first.get().is_some_and(|first| *first + later > time)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patience(runs: impl IntoIterator<Item = u64>, left: u64) -> u128 {
        let time = ServiceTime::default();
        runs.into_iter().for_each(|millis| time.record(Duration::from_millis(millis)));
        time.patience(Duration::from_millis(left), 1).as_millis()
    }

    #[test]
    fn leaves_time_for_the_handler_and_the_network() {
        assert_eq!(patience([], 500), 450);
        assert_eq!(patience([100; 20], 500), 350);
        assert_eq!(patience([100; 20], 30_000), 29_800);
    }

    #[test]
    fn a_doomed_call_waits_only_long_enough_to_show_that_there_is_a_queue() {
        assert_eq!(patience([900], 500), 10);
        assert_eq!(patience([900], 4), 4);
    }

    #[test]
    fn one_freak_run_hardly_counts() {
        assert!(patience([0, 0, 0, 3_600_000], 500) > 400);
    }
}
