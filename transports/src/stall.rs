//! The timer that ends a connection whose message has stopped moving.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::time::Sleep;

/// Bytes that count as progress of a message under way.
pub(crate) const PROGRESS_STEP: u64 = 64 * 1024;

/// Times a wait for a peer, and starts again whenever the peer makes progress.
pub(crate) struct Stall {
    limit: Duration,
    /// The progress at which the wait began. An idle connection holds no timer.
    waiting: Option<(u64, Pin<Box<Sleep>>)>,
}

impl Stall {
    pub(crate) fn new(limit: Duration) -> Self {
        Self { limit, waiting: None }
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        self.waiting = None;
    }

    /// Ready once `progress` has stayed the same for the whole limit.
    pub(crate) fn poll(
        &mut self,
        cx: &mut Context<'_>,
        progress: u64,
        what: &str,
    ) -> Poll<io::Error> {
        let limit = self.limit;
        self.waiting.take_if(|(since, _)| *since != progress);
        let (_, timer) =
            self.waiting.get_or_insert_with(|| (progress, Box::pin(tokio::time::sleep(limit))));
        ready!(timer.as_mut().poll(cx));
        let text = format!("{what} stalled for {limit:?} (Limits::stall_timeout)");
        Poll::Ready(io::Error::new(io::ErrorKind::TimedOut, text))
    }
}
