//! A bound on the large bodies that share an HTTP/2 connection at one time.
//!
//! HTTP/2 interleaves its streams. Unbounded, a thousand large bodies would all be half sent, and
//! the receiver would run out of memory before it could finish any.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const MAX_BYTES: usize = 32 << 20;
/// Smaller bodies never wait.
const LARGE: usize = 64 << 10;

#[derive(Clone)]
pub(super) struct Transfers(Arc<Semaphore>);

impl Default for Transfers {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(MAX_BYTES)))
    }
}

impl Transfers {
    /// Waits until a body of `size` bytes may be sent. Keep the permit until it has been.
    pub(super) async fn admit(&self, size: usize) -> Option<OwnedSemaphorePermit> {
        if size < LARGE {
            return None;
        }
        // The largest body takes half, so that smaller ones can pass it.
        self.0.clone().acquire_many_owned(size.min(MAX_BYTES / 2) as u32).await.ok()
    }
}
