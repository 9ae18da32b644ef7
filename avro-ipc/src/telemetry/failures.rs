//! Logging and counting the calls that a server fails or refuses.

use std::net::SocketAddr;
use std::sync::Mutex;
use std::time::Instant;

use avro_ipc_schema::Protocol;
use tracing::{Level, field::display};

use super::throttle::Throttle;
use crate::message::message_at;
use crate::{Error, Request, Status, lock};

/// One for each status, so that overload does not hide refusals of another kind.
static THROTTLES: [Mutex<Throttle>; STATUSES] = [const { Mutex::new(Throttle::new()) }; STATUSES];
const STATUSES: usize = Status::Unauthenticated as usize + 1;

/// Whom a failure concerns. Each line names it, since the call's span may be filtered out.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    service: &'a str,
    method: Option<&'a str>,
    peer: Option<SocketAddr>,
}

impl<'a> Subject<'a> {
    pub(crate) fn service(protocol: &'a Protocol, peer: Option<SocketAddr>) -> Self {
        Self { service: protocol.full_name(), method: None, peer }
    }

    pub(crate) fn call(protocol: &'a Protocol, index: usize, peer: Option<SocketAddr>) -> Self {
        Self { method: Some(message_at(protocol, index).name()), ..Self::service(protocol, peer) }
    }

    pub(crate) fn of(request: &'a Request) -> Self {
        Self::call(request.protocol(), request.message_index(), request.context().peer().address())
    }

    /// Reports the error of a handler or a layer. One that the client is not told is always logged.
    #[cold]
    pub(crate) fn failed(self, error: &Error) {
        if !error.is_private() {
            return self.refused("a call", error);
        }
        let Self { service, method, peer } = self;
        let peer = peer.map(display);
        tracing::error!(target: "avro_ipc", { rpc.service = service, rpc.method = method, peer, %error }, "a call failed");
    }

    /// Reports that `what` was turned away. Past a few a second, the line is only for debugging.
    #[cold]
    pub(crate) fn refused(self, what: &str, error: &Error) {
        let Self { service, method, peer } = self;
        let (peer, status) = (peer.map(display), error.status());
        #[cfg(feature = "metrics")]
        if !error.may_have_been_sent() {
            let (service, method) = (service.to_owned(), method.unwrap_or_default().to_owned());
            metrics::counter!(
                "rpc.server.refused_calls",
                "rpc.service" => service, "rpc.method" => method, "status" => status.name()
            )
            .increment(1);
        }
        let admit = || lock(&THROTTLES[status as usize]).admit(Instant::now());
        match tracing::enabled!(target: "avro_ipc", Level::WARN).then(admit).flatten() {
            Some(suppressed) => {
                let suppressed = (suppressed > 0).then_some(suppressed);
                tracing::warn!(target: "avro_ipc", { rpc.service = service, rpc.method = method, peer, %status, %error, suppressed }, "refused {what}");
            }
            None => {
                tracing::debug!(target: "avro_ipc", { rpc.service = service, rpc.method = method, peer, %status, %error }, "refused {what}");
            }
        }
    }
}
