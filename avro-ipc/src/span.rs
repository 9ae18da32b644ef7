//! The `tracing` span of a call, with OpenTelemetry's RPC field names.

use tracing::field::Empty;
use tracing::{Instrument, Level, Span};

use crate::{Error, ErrorKind, Outcome, Reply, ReplyFuture, Request};

#[derive(Clone, Copy)]
pub(crate) enum Side {
    Client,
    Server,
}

impl Side {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Client => "client",
            Self::Server => "server",
        }
    }
}

/// The call's span. Without a subscriber this costs one comparison.
#[inline]
pub(crate) fn of(side: Side, request: &Request) -> Option<Span> {
    tracing::span_enabled!(target: "avro_ipc", Level::INFO).then(|| open(side, request))
}

/// Runs `call` inside the call's span.
#[inline]
pub(crate) fn around(
    side: Side,
    request: Request,
    call: impl FnOnce(Request) -> ReplyFuture,
) -> ReplyFuture {
    let Some(span) = of(side, &request) else { return call(request) };
    let reply = span.in_scope(|| call(request));
    Box::pin(async move {
        let result = reply.instrument(span.clone()).await;
        record(&span, result.as_ref());
        result
    })
}

/// Notes in the span how its call ended.
pub(crate) fn record(span: &Span, result: Result<&Reply, &Error>) {
    if let Some(failure) = error_type(result) {
        span.record("otel.status_code", "ERROR").record("error.type", failure);
    }
}

fn open(side: Side, request: &Request) -> Span {
    let (service, method) = (request.protocol().full_name(), request.message().name());
    let peer = request.context().peer().address();
    tracing::info_span!(
        target: "avro_ipc",
        "rpc",
        otel.name = %format_args!("{service}/{method}"),
        otel.kind = side.name(),
        otel.status_code = Empty,
        rpc.system = "avro",
        rpc.service = service,
        rpc.method = method,
        network.peer.address = peer.map(|address| display(address.ip())),
        network.peer.port = peer.map(|address| address.port()),
        "error.type" = Empty,
    )
}

/// One word for how a call failed, from a small fixed set.
pub(crate) fn error_type(result: Result<&Reply, &Error>) -> Option<&'static str> {
    Some(match result.map(Reply::outcome).map_err(Error::kind) {
        Ok(Outcome::Success) => return None,
        Ok(Outcome::DeclaredError) | Err(ErrorKind::Undeclared) => "declared_error",
        Ok(Outcome::SystemError) | Err(ErrorKind::Remote) => "system_error",
        Err(ErrorKind::Timeout) => "timeout",
        Err(ErrorKind::Connection) => "connection",
        Err(ErrorKind::Incompatible) => "incompatible",
        Err(ErrorKind::TooLarge) => "too_large",
        Err(ErrorKind::Malformed) => "malformed",
        Err(ErrorKind::Invalid) => "invalid",
        Err(ErrorKind::Other) => "other",
    })
}
