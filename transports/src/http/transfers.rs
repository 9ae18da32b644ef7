//! A bound on the large bodies that share an HTTP/2 connection at one time.
//!
//! HTTP/2 interleaves its streams. Unbounded, a thousand large bodies would all be half sent, and
//! the receiver would run out of memory before it could finish any.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{CONNECTION_WINDOW, STREAM_WINDOW};

/// Few enough that those which wait for the receiver's memory cannot fill the connection's window.
const MAX_BODIES: usize = (CONNECTION_WINDOW / STREAM_WINDOW) as usize - 1;
/// Smaller bodies never wait.
const LARGE: usize = 64 << 10;

#[derive(Clone)]
pub(crate) struct Transfers(Arc<Semaphore>);

impl Default for Transfers {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(MAX_BODIES)))
    }
}

impl Transfers {
    /// Waits until a body of `size` bytes may be sent. Keep the permit until it has been.
    pub(crate) async fn admit(&self, size: usize) -> Option<OwnedSemaphorePermit> {
        if size < LARGE {
            return None;
        }
        self.0.clone().acquire_owned().await.ok()
    }
}
