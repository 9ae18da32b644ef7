//! Reporting how much of its memory budget a server uses.

use std::sync::Weak;
use std::time::Duration;

use crate::proto::memory::MemoryBudget;

/// Charges change too often to be reported one by one.
const INTERVAL: Duration = Duration::from_secs(1);

/// Reports on `budget` each second for as long as it exists, if metrics or debug logs are on.
pub async fn watch_memory(budget: Weak<MemoryBudget>) {
    if !cfg!(feature = "metrics") && !tracing::enabled!(target: "avro_ipc", tracing::Level::DEBUG) {
        return;
    }
    let mut reported = Reported { used: 0, limit: 0 };
    while let Some((used, limit)) = budget.upgrade().map(|it| (it.used(), it.limit())) {
        // One line for each sixteenth of the budget keeps a steady server quiet.
        let step = (limit / 16).max(1);
        if used / step != reported.used / step {
            tracing::debug!(target: "avro_ipc", used, limit, "the use of the memory budget changed");
        }
        reported.set(used, limit);
        tokio::time::sleep(INTERVAL).await;
    }
}

/// What one server has added to the gauges, which all the servers of a process share.
struct Reported {
    used: usize,
    limit: usize,
}

impl Reported {
    fn set(&mut self, used: usize, limit: usize) {
        #[cfg(feature = "metrics")]
        {
            metrics::gauge!("rpc.server.memory.used").increment(used as f64 - self.used as f64);
            metrics::gauge!("rpc.server.memory.limit").increment(limit as f64 - self.limit as f64);
        }
        (self.used, self.limit) = (used, limit);
    }
}

impl Drop for Reported {
    fn drop(&mut self) {
        self.set(0, 0);
    }
}
