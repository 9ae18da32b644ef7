//! The calls that a transceiver lets finish before it closes.

use std::pin::pin;
use std::sync::Mutex;

use avro_ipc::Request;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use crate::lock;

#[derive(Default)]
pub(crate) struct CallsInProgress {
    /// How many there are, and the latest of their deadlines.
    state: Mutex<(usize, Option<Instant>)>,
    ended: Notify,
}

impl CallsInProgress {
    /// Counts a call until the guard is dropped.
    pub(crate) fn enter(&self, request: &Request) -> impl Send + use<'_> {
        let mut state = lock(&self.state);
        *state = (state.0 + 1, state.1.max(request.context().deadline()));
        Guard(self)
    }

    /// Waits until none is left. A call whose future is not being polled counts until its deadline.
    pub(crate) async fn end(&self) {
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
