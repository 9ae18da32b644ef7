//! What a server has learnt about the calls of each of its messages.

use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

/// About what it costs to hand a call to a sleeping worker and get its answer back.
const SLOW: Duration = Duration::from_micros(50);
/// One slow run proves nothing: the thread may have been preempted.
const SLOW_SCORE: u8 = 3;
const MAX_SCORE: u8 = 2 * SLOW_SCORE;
/// Replies below this size are not worth waiting for memory.
const LARGE_REPLY: usize = 4096;

/// What a server has learnt about the calls of each of its messages, by the message's index.
///
/// All connections read these figures, so each is written only when it changes.
#[derive(Debug)]
pub struct Costs(Box<[Cost]>);

#[derive(Debug, Default)]
struct Cost {
    /// How often lately the handler was slow to finish or to suspend.
    slowness: AtomicU8,
    /// The size of the largest recent reply, which fades with each smaller one.
    reply_size: AtomicUsize,
    /// Connections that have closed while a call of this message was running, and it still is.
    abandoned: AtomicUsize,
}

impl Costs {
    /// For a protocol with this many messages.
    pub fn new(messages: usize) -> Self {
        Self((0..messages).map(|_| Cost::default()).collect())
    }

    /// Whether the message's handler keeps its thread busy for long.
    #[inline]
    pub(super) fn is_slow(&self, message: usize) -> bool {
        self.0[message].slowness.load(Relaxed) >= SLOW_SCORE
    }

    /// Notes how long a handler ran before it finished or first waited.
    #[inline]
    pub fn record_first_poll(&self, message: usize, elapsed: Duration) {
        let old = self.0[message].slowness.load(Relaxed);
        let new = if elapsed > SLOW { MAX_SCORE.min(old + 1) } else { old.saturating_sub(1) };
        if new != old {
            self.0[message].slowness.store(new, Relaxed);
        }
    }

    /// The memory that the message's next reply may well take.
    #[inline]
    pub fn expected_reply(&self, message: usize) -> usize {
        self.0[message].reply_size.load(Relaxed)
    }

    #[inline]
    pub(super) fn record_reply(&self, message: usize, size: usize) {
        let old = self.expected_reply(message);
        let new = Some(size.max(old - old / 8)).filter(|&size| size >= LARGE_REPLY).unwrap_or(0);
        if new != old {
            self.0[message].reply_size.store(new, Relaxed);
        }
    }

    #[inline]
    pub(super) fn abandoned(&self, message: usize) -> &AtomicUsize {
        &self.0[message].abandoned
    }
}
