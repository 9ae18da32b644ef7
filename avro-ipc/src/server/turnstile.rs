//! Where handlers that burn CPU wait for a worker.
//!
//! If they waited in tokio's run queue, the tasks that read and write would wait behind them. The
//! server would not know how old a call is, and could not refuse it in time.

use std::sync::OnceLock;

use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::yield_now;

/// Lets as many tasks into the run queue as there are workers, first come, first served.
#[derive(Debug, Default)]
pub(super) struct Turnstile(OnceLock<Semaphore>);

impl Turnstile {
    /// Returns on a worker that has just served its sockets.
    ///
    /// The place is given up before the handler runs, so one in `block_in_place` holds nobody up.
    pub(super) async fn pass(&self) {
        let workers = || Semaphore::new(Handle::current().metrics().num_workers());
        let places = self.0.get_or_init(workers);
        let place = places.acquire().await;
        yield_now().await;
        let is_awaited = places.available_permits() == 0;
        drop(place);
        if is_awaited {
            // Tokio keeps the task that was woken last for this worker, which is about to be busy.
            tokio::spawn(async {});
        }
    }
}
