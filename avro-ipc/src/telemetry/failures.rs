//! Logging and counting the calls that a server fails or refuses.

use std::net::SocketAddr;
use std::sync::Mutex;
use std::time::Instant;

use avro_ipc_schema::Protocol;
use tracing::{Level, field::display};

use super::throttle::Throttle;
use crate::message::message_at;
use crate::span::Method;
use crate::{Error, ErrorKind, Request, Status, lock};

/// One for each status, so that overload does not hide refusals of another kind.
static THROTTLES: [Mutex<Throttle>; STATUSES] = [const { Mutex::new(Throttle::new()) }; STATUSES];
const STATUSES: usize = Status::Unauthenticated as usize + 1;

/// Whom a failure concerns. Each line names it, since the call's span may be filtered out.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    service: &'a str,
    method: Option<Method<'a>>,
    peer: Option<SocketAddr>,
}

impl<'a> Subject<'a> {
    pub(crate) fn service(protocol: &'a Protocol, peer: Option<SocketAddr>) -> Self {
        Self { service: protocol.full_name(), method: None, peer }
    }

    pub(crate) fn call(protocol: &'a Protocol, index: usize, peer: Option<SocketAddr>) -> Self {
        let method = Method(protocol.full_name(), message_at(protocol, index).name());
        Self { method: Some(method), ..Self::service(protocol, peer) }
    }

    pub(crate) fn of(request: &'a Request) -> Self {
        Self::call(request.protocol(), request.message_index(), request.context().peer().address())
    }

    /// Reports the error of a handler or a layer. One that may be a bug is always logged.
    #[cold]
    pub(crate) fn failed(self, error: &Error) {
        let is_of_the_network = matches!(error.kind(), ErrorKind::Timeout | ErrorKind::Connection);
        if !error.is_private() || is_of_the_network {
            return self.refused("a call", error);
        }
        let Self { service, method, peer } = self;
        let peer = peer.map(display);
        tracing::error!(target: "avro_ipc", { service, rpc.method = method.map(display), peer, %error }, "a call failed");
    }

    /// Reports that `what` was turned away. Past a few a second, the line is only for debugging.
    #[cold]
    pub(crate) fn refused(self, what: &str, error: &Error) {
        let Self { service, method, peer } = self;
        let (peer, status) = (peer.map(display), error.status());
        #[cfg(feature = "metrics")]
        if error.disclose().0.is_refusal {
            // The conventions have this name for a method that the server does not know.
            let method = method.map_or_else(|| "_OTHER".to_owned(), |method| method.to_string());
            metrics::counter!(
                "rpc.server.refused_calls",
                "rpc.system.name" => crate::span::SYSTEM, "rpc.method" => method, "rpc.status_code" => status.name()
            )
            .increment(1);
        }
        let admit = || lock(&THROTTLES[status as usize]).admit(Instant::now());
        match tracing::enabled!(target: "avro_ipc", Level::WARN).then(admit).flatten() {
            Some(suppressed) => {
                let suppressed = (suppressed > 0).then_some(suppressed);
                tracing::warn!(target: "avro_ipc", { service, rpc.method = method.map(display), peer, rpc.status_code = status.name(), %error, suppressed }, "refused {what}");
            }
            None => {
                tracing::debug!(target: "avro_ipc", { service, rpc.method = method.map(display), peer, rpc.status_code = status.name(), %error }, "refused {what}");
            }
        }
    }
}
