//! The calls that a transceiver lets finish before it closes.

use std::pin::pin;
use std::sync::{Arc, Mutex};

use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use super::CloseFuture;
use crate::{ReplyFuture, Request, Transceiver, lock};

/// Makes `close` wait for the calls in flight, for a transceiver that does not do so itself.
pub fn with_graceful_close(inner: Arc<dyn Transceiver>) -> Arc<dyn Transceiver> {
    Arc::new(GracefulClose { inner, calls: CallsInProgress::default() })
}

struct GracefulClose {
    inner: Arc<dyn Transceiver>,
    calls: CallsInProgress,
}

impl Transceiver for GracefulClose {
    fn transceive(self: Arc<Self>, request: Request) -> ReplyFuture {
        Box::pin(async move {
            let _call = self.calls.enter(&request);
            self.inner.clone().transceive(request).await
        })
    }

    fn close(self: Arc<Self>) -> CloseFuture {
        Box::pin(async move {
            self.calls.end().await;
            self.inner.clone().close().await
        })
    }
}

/// A count of the calls that [`Transceiver::close`] has to wait for.
#[derive(Debug, Default)]
pub struct CallsInProgress {
    /// How many there are, and the latest of their deadlines.
    state: Mutex<(usize, Option<Instant>)>,
    ended: Notify,
}

impl CallsInProgress {
    /// Counts a call until the guard is dropped.
    pub fn enter(&self, request: &Request) -> impl Send + use<'_> {
        let mut state = lock(&self.state);
        *state = (state.0 + 1, state.1.max(request.context().deadline()));
        Guard(self)
    }

    /// Waits until none is left. A call whose future is not being polled counts until its deadline.
    pub async fn end(&self) {
        let ended = pin!(self.ended.notified());
        let latest = lock(&self.state).1;
        if let Some(latest) = latest {
            let _ = timeout_at(latest, ended).await;
        }
    }
}

struct Guard<'a>(&'a CallsInProgress);

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        state.0 -= 1;
        if state.0 == 0 {
            state.1 = None;
            self.0.ended.notify_waiters();
        }
    }
}
