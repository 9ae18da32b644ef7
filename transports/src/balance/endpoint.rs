//! One of the servers that a channel calls.

use std::sync::{Arc, Mutex};

use avro_ipc::Transceiver;
use avro_ipc::telemetry::EjectedEndpoint;
use tokio_util::sync::CancellationToken;

pub(crate) struct Endpoint {
    /// Tells it from the others when the set changes.
    pub(super) key: String,
    /// Stands for it in logs. Unlike a URL, it has no path or query, which may hold a secret.
    pub(super) name: String,
    pub(super) transceiver: Arc<dyn Transceiver>,
    /// Ends its pings, which its closing would otherwise wait for.
    pub(super) leaving: CancellationToken,
    /// Its ejection, as last reported.
    pub(super) ejection: Mutex<Option<EjectedEndpoint>>,
}

impl Endpoint {
    pub(crate) fn new(key: String, name: String, transceiver: Arc<dyn Transceiver>) -> Arc<Self> {
        let (leaving, ejection) = Default::default();
        Arc::new(Self { key, name, transceiver, leaving, ejection })
    }
}

/// A list may name one server twice, to get two connections.
impl PartialEq for Endpoint {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
