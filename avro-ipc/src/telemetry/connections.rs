//! Logging and counting connections.

use std::fmt::Display;
use std::net::SocketAddr;

/// Counts a connection in the gauge `rpc.server.connections` or `rpc.client.connections` until it
/// is dropped, and logs both ends at the debug level.
#[derive(Debug)]
pub struct OpenConnection {
    /// Only kept if it will be logged, so that an idle connection stays small.
    peer: Option<Box<str>>,
    #[cfg(feature = "metrics")]
    gauge: metrics::Gauge,
}

impl OpenConnection {
    /// A connection that a server has accepted.
    pub fn accepted(peer: Option<SocketAddr>) -> Self {
        match peer {
            Some(peer) => Self::new("rpc.server.connections", "accepted a connection", &peer),
            None => Self::new("rpc.server.connections", "accepted a connection", &"local"),
        }
    }

    /// A connection that a client has made.
    pub fn dialed(server: &dyn Display) -> Self {
        Self::new("rpc.client.connections", "connected", server)
    }

    #[cfg_attr(not(feature = "metrics"), expect(unused_variables))]
    fn new(gauge: &'static str, event: &str, peer: &dyn Display) -> Self {
        tracing::debug!(target: "avro_ipc", peer = display(peer), "{event}");
        #[cfg(feature = "metrics")]
        let gauge = metrics::gauge!(gauge);
        #[cfg(feature = "metrics")]
        gauge.increment(1);
        let is_logged = tracing::enabled!(target: "avro_ipc", tracing::Level::DEBUG);
        Self {
            peer: is_logged.then(|| peer.to_string().into()),
            #[cfg(feature = "metrics")]
            gauge,
        }
    }
}

impl Drop for OpenConnection {
    fn drop(&mut self) {
        #[cfg(feature = "metrics")]
        self.gauge.decrement(1);
        if let Some(peer) = &self.peer {
            tracing::debug!(target: "avro_ipc", peer = display(peer), "a connection closed");
        }
    }
}
