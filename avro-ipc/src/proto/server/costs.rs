//! What a server has learnt about the calls of each of its messages.

use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::time::Instant;

use super::lateness::{LastEnd, SHORTEST_QUEUE, ServiceTime};
use crate::Request;

/// About what it costs to hand a call to a sleeping worker and get its answer back.
const SLOW: Duration = Duration::from_micros(50);
/// A handler that works this long after a wait keeps sockets from being served.
const SLOW_AFTER_WAIT: Duration = Duration::from_millis(1);
/// One slow run proves nothing: the thread may have been preempted.
const SLOW_SCORE: u8 = 3;
const MAX_SCORE: u8 = 2 * SLOW_SCORE;
/// Replies below this size are not worth waiting for memory.
const LARGE_REPLY: usize = 4096;

/// What a server has learnt about the calls of each of its messages, by the message's index.
/// Where it has several protocols, their messages are numbered through.
///
/// All connections read these figures, so each is written only when it changes.
#[derive(Debug)]
pub struct Costs(Box<[Cost]>, LastEnd);

#[derive(Debug, Default)]
struct Cost {
    /// How often lately the handler was slow to finish or to suspend.
    slowness: Score,
    /// The same, once it had waited.
    slowness_after_wait: Score,
    /// From the end of a queue that the server can see, so with the layers behind that queue.
    after_queue: ServiceTime,
    /// Of the handler alone, if there are layers.
    after_layers: ServiceTime,
    /// The size of the largest recent reply, which fades with each smaller one.
    reply_size: AtomicUsize,
    /// Connections that have closed while a call of this message was running, and it still is.
    abandoned: AtomicUsize,
}

impl Costs {
    /// For a server with this many messages.
    pub fn new(messages: usize) -> Self {
        Self((0..messages).map(|_| Cost::default()).collect(), LastEnd::default())
    }

    /// Whether the message's handler keeps its thread busy for long.
    #[inline]
    pub(super) fn is_slow(&self, message: usize) -> bool {
        self.0[message].slowness.get() >= SLOW_SCORE
    }

    /// Notes how long a handler ran before it finished or first waited.
    #[inline]
    pub fn record_first_poll(&self, message: usize, elapsed: Duration) {
        self.0[message].slowness.record(elapsed > SLOW);
    }

    /// Whether the message's handler keeps its thread busy for long after it has waited, and
    /// whether there is so much as a sign of that.
    #[inline]
    pub(crate) fn is_slow_after_wait(&self, message: usize) -> (bool, bool) {
        let score = self.0[message].slowness_after_wait.get();
        (score >= SLOW_SCORE, score > 0)
    }

    /// Notes the longest that a handler ran between two waits.
    pub(crate) fn record_later_polls(&self, message: usize, longest: Duration) {
        self.0[message].slowness_after_wait.record(longest > SLOW_AFTER_WAIT);
    }

    /// Notes that a call has been answered at `now`, and when it left its queue and its layers.
    #[inline]
    pub(crate) fn record_run(
        &self,
        message: usize,
        dequeued_at: Instant,
        started_at: Option<Instant>,
        now: Instant,
    ) {
        self.0[message].after_queue.record(dequeued_at, now);
        started_at.into_iter().for_each(|at| self.0[message].after_layers.record(at, now));
        self.1.record(now);
    }

    /// When a call has to leave its queue for its answer to come in time.
    pub(crate) fn latest_start(&self, request: &Request) -> Option<Instant> {
        self.latest(request, |cost| &cost.after_queue)
    }

    fn latest(&self, request: &Request, ahead: fn(&Cost) -> &ServiceTime) -> Option<Instant> {
        let ((received_at, deadline), message) = (request.time_span()?, request.slot());
        let ahead = ahead(self.0.get(message)?);
        // Where handlers fill the workers, the read and the write each wait for one to end.
        let runs = if self.is_slow(message) || self.is_slow_after_wait(message).0 { 3 } else { 1 };
        Some(deadline.min(received_at + ahead.patience(received_at, deadline - received_at, runs)))
    }

    /// Whether a call that is in a queue at `now` is too late.
    #[inline]
    pub(super) fn is_late(&self, request: &Request, now: Instant) -> bool {
        let is_past_latest = || self.latest_start(request).is_some_and(|latest| now >= latest);
        request.time_span().is_some_and(|(received_at, deadline)| {
            now >= deadline || (now >= received_at + SHORTEST_QUEUE && is_past_latest())
        })
    }

    /// Whether a call that comes out of the layers at `now` is too late. A layer may just be slow,
    /// so the call counts as having queued only if another has ended meanwhile.
    #[inline]
    pub(crate) fn is_late_after_layers(&self, request: &Request, now: Instant) -> bool {
        let latest = || self.latest(request, |cost| &cost.after_layers);
        request.time_span().is_some_and(|(received_at, deadline)| {
            now >= deadline
                || (now >= received_at + SHORTEST_QUEUE
                    && self.1.is_after(received_at)
                    && latest().is_some_and(|latest| now >= latest))
        })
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

/// Rises with each slow run, and falls with each quick one.
#[derive(Debug, Default)]
struct Score(AtomicU8);

impl Score {
    #[inline]
    fn get(&self) -> u8 {
        self.0.load(Relaxed)
    }

    #[inline]
    fn record(&self, is_slow: bool) {
        let old = self.get();
        let new = if is_slow { MAX_SCORE.min(old + 1) } else { old.saturating_sub(1) };
        if new != old {
            self.0.store(new, Relaxed);
        }
    }
}
