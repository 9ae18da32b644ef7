//! Logging and counting a channel's retries, and the endpoints that it ejects.

use crate::Request;
use crate::proto::balance::{EjectionReason, RetryReason};
use crate::span::Method;

/// Counts another attempt at `request` in `rpc.client.retries`, and logs it at the debug level.
#[cold]
pub fn retried(request: &Request, reason: RetryReason, endpoint: &str) {
    let (method, reason) = (Method::of(request), reason.name());
    tracing::debug!(target: "avro_ipc", { rpc.method = %method, endpoint, reason }, "retrying a call");
    #[cfg(feature = "metrics")]
    metrics::counter!(
        "rpc.client.retries",
        "rpc.system.name" => crate::span::SYSTEM, "rpc.method" => method.to_string(), "reason" => reason
    )
    .increment(1);
}

/// Counts an ejection in `rpc.client.ejections`, and in the gauge `rpc.client.ejected_endpoints`
/// until it is dropped. It logs both ends.
#[derive(Debug)]
pub struct EjectedEndpoint {
    endpoint: Box<str>,
    reason: EjectionReason,
    #[cfg(feature = "metrics")]
    gauge: metrics::Gauge,
}

impl EjectedEndpoint {
    /// Failing calls get a warning. The other reasons are part of every restart of a server.
    #[cold]
    pub fn new(endpoint: &str, reason: EjectionReason) -> Self {
        let name = reason.name();
        if reason == EjectionReason::Failing {
            tracing::warn!(target: "avro_ipc", endpoint, reason = name, "ejected an endpoint");
        } else {
            tracing::debug!(target: "avro_ipc", endpoint, reason = name, "ejected an endpoint");
        }
        #[cfg(feature = "metrics")]
        let gauge = {
            metrics::counter!("rpc.client.ejections", "reason" => name).increment(1);
            let gauge = metrics::gauge!("rpc.client.ejected_endpoints", "reason" => name);
            gauge.increment(1);
            gauge
        };
        Self {
            endpoint: endpoint.into(),
            reason,
            #[cfg(feature = "metrics")]
            gauge,
        }
    }

    /// Why it is ejected.
    pub fn reason(&self) -> EjectionReason {
        self.reason
    }
}

impl Drop for EjectedEndpoint {
    fn drop(&mut self) {
        #[cfg(feature = "metrics")]
        self.gauge.decrement(1);
        let (endpoint, reason) = (&*self.endpoint, self.reason.name());
        tracing::debug!(target: "avro_ipc", endpoint, reason, "an ejection ended");
    }
}
