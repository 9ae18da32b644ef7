//! Logging how long calls wait to start.

use std::time::Duration;

use tracing::Level;

use crate::Request;

/// A shorter wait is not worth a line.
const NOTABLE: Duration = Duration::from_millis(10);

/// Logs the wait of a call whose handler starts now.
#[inline]
pub(crate) fn log_queue_delay(request: &Request) {
    if tracing::enabled!(target: "avro_ipc", Level::DEBUG)
        && let Some(delay) = request.context().received_at().map(|at| at.elapsed())
        && delay >= NOTABLE
    {
        tracing::debug!(target: "avro_ipc", ?delay, "a call has waited in the queue");
    }
}
