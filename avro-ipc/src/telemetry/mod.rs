//! The logs and metrics of what happens around calls, for transports to report to.
//!
//! Logs have the target `avro_ipc`. Metrics need the feature `metrics`, and no layer.

mod balance;
mod connections;
mod failures;
mod memory;
mod queueing;
mod throttle;

pub use self::balance::{EjectedEndpoint, retried};
pub use self::connections::OpenConnection;
pub(crate) use self::failures::Subject;
pub use self::memory::watch_memory;
pub(crate) use self::queueing::log_queue_delay;
