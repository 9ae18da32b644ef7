//! When an endpoint that failed may be tried again.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use avro_ipc::proto::balance::Doubling;
use tokio::time::Instant;

use crate::lock;

/// Doubles the pause after each failure to connect, with jitter so that clients spread out.
#[derive(Default)]
pub(crate) struct Backoff {
    failures: AtomicU32,
    retry_at: Mutex<Option<Instant>>,
}

impl Backoff {
    /// Whether the last attempt to connect failed.
    #[inline]
    fn is_failing(&self) -> bool {
        self.failures.load(Ordering::Relaxed) > 0
    }

    /// The end of the current pause, if there is one.
    fn paused_until(&self) -> Option<Instant> {
        lock(&self.retry_at).filter(|&retry_at| retry_at > Instant::now())
    }

    pub(crate) async fn wait(&self) {
        if let Some(retry_at) = self.paused_until() {
            tokio::time::sleep_until(retry_at).await;
        }
    }

    pub(crate) fn fail(&self) {
        // Attempts that ran side by side count as one.
        if self.paused_until().is_none() {
            let earlier = self.failures.load(Ordering::Relaxed).min(16);
            self.failures.store(earlier + 1, Ordering::Relaxed);
            let pause = Doubling::RECONNECT.pause(earlier, fastrand::f64());
            *lock(&self.retry_at) = Some(Instant::now() + pause);
        }
    }

    #[inline]
    pub(crate) fn succeed(&self) {
        if self.is_failing() {
            self.failures.store(0, Ordering::Relaxed);
            *lock(&self.retry_at) = None;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const FIRST_DELAY: Duration = Duration::from_millis(20);
    const MAX_DELAY: Duration = Duration::from_secs(2);

    #[tokio::test(start_paused = true)]
    async fn pauses_double_with_jitter_up_to_a_ceiling_and_end_with_success() {
        let backoff = Backoff::default();
        let mut at_ceiling = Vec::new();
        for failures in 0..30 {
            backoff.fail();
            let pause = backoff.paused_until().unwrap() - Instant::now();
            let full = (FIRST_DELAY * (1 << failures.min(16))).min(MAX_DELAY);
            assert!(full / 2 <= pause && pause <= full, "{failures}: {pause:?}");
            at_ceiling.extend((full == MAX_DELAY).then_some(pause));
            backoff.wait().await;
        }
        assert!(at_ceiling.iter().any(|&pause| pause != at_ceiling[0]));
        backoff.fail();
        backoff.succeed();
        assert!(!backoff.is_failing() && backoff.paused_until().is_none());
    }
}
