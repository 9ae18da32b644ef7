//! Finding the messages whose handlers burn CPU.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::Duration;

/// About what it costs to hand a call to a sleeping worker and get its answer back.
const SLOW: Duration = Duration::from_micros(50);
/// One slow run proves nothing: the thread may have been preempted.
const SLOW_SCORE: u8 = 3;
const MAX_SCORE: u8 = 2 * SLOW_SCORE;

/// For each message, how often lately its handler was slow to finish or to suspend.
pub(super) struct Pace(Box<[AtomicU8]>);

impl Pace {
    pub(super) fn new(messages: usize) -> Self {
        Self((0..messages).map(|_| AtomicU8::new(0)).collect())
    }

    #[inline]
    pub(super) fn is_slow(&self, message: usize) -> bool {
        self.0[message].load(Relaxed) >= SLOW_SCORE
    }

    #[inline]
    pub(super) fn is_suspect(&self, message: usize) -> bool {
        self.0[message].load(Relaxed) > 0
    }

    /// Records that `calls` calls of `message` took `elapsed` together.
    pub(super) fn record(&self, message: usize, calls: u32, elapsed: Duration) {
        let old = self.0[message].load(Relaxed);
        let new =
            if elapsed > SLOW * calls { MAX_SCORE.min(old + 1) } else { old.saturating_sub(1) };
        // All connections read the score, so it is written only when it changes.
        if new != old {
            self.0[message].store(new, Relaxed);
        }
    }
}
