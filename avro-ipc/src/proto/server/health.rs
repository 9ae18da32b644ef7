//! Whether a server wants calls.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Says whether a server wants calls. Clones share their state, and a new one is ready.
///
/// A server that is not ready still runs the calls that it gets. It tells avro-ipc's balancers,
/// HTTP probes and `avro-ipc ping`, so that calls go elsewhere.
#[derive(Clone, Debug, Default)]
pub struct Health(Arc<State>);

#[derive(Debug, Default)]
struct State {
    is_withheld: AtomicBool,
    is_draining: AtomicBool,
}

impl Health {
    /// Says whether the server wants calls. A draining server stays not ready.
    pub fn set_ready(&self, is_ready: bool) {
        if self.0.is_withheld.swap(!is_ready, Relaxed) == is_ready {
            tracing::debug!(target: "avro_ipc", is_ready, "readiness changed");
        }
    }

    /// Notes, for good, that the server is shutting down. A transport calls it.
    pub fn set_draining(&self) {
        self.0.is_draining.store(true, Relaxed);
    }

    /// Whether the server wants calls.
    #[inline]
    pub fn is_ready(&self) -> bool {
        !self.0.is_withheld.load(Relaxed) && !self.is_draining()
    }

    /// Whether the server is shutting down.
    #[inline]
    pub fn is_draining(&self) -> bool {
        self.0.is_draining.load(Relaxed)
    }
}
