//! The `tracing` span of a call, with the names of OpenTelemetry's semantic conventions 1.45.

use std::fmt;

use tracing::field::Empty;
use tracing::{Instrument, Level, Span};

use crate::{Error, Outcome, Reply, ReplyFuture, Request, Status};

/// The value of `rpc.system.name`.
pub(crate) const SYSTEM: &str = "avro";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Client,
    Server,
}

/// The value of `rpc.method`: a protocol's full name, and a message's.
#[derive(Clone, Copy)]
pub(crate) struct Method<'a>(pub(crate) &'a str, pub(crate) &'a str);

impl<'a> Method<'a> {
    pub(crate) fn of(request: &'a Request) -> Self {
        Self(request.protocol().full_name(), request.message().name())
    }
}

impl fmt::Display for Method<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.0, self.1)
    }
}

#[inline]
pub(crate) fn is_enabled() -> bool {
    tracing::span_enabled!(target: "avro_ipc", Level::INFO)
}

/// The call's span. Without a subscriber this costs one comparison.
#[inline]
pub(crate) fn of(side: Side, request: &Request) -> Option<Span> {
    is_enabled().then(|| open(side, request))
}

/// Runs `call` inside the call's span.
#[inline]
pub(crate) fn around(
    side: Side,
    #[cfg_attr(not(feature = "opentelemetry"), expect(unused_mut))] mut request: Request,
    call: impl FnOnce(Request) -> ReplyFuture,
) -> ReplyFuture {
    let span = of(side, &request);
    #[cfg(feature = "opentelemetry")]
    if side == Side::Client {
        crate::trace_context::send(span.as_ref(), &mut request);
    }
    let Some(span) = span else { return call(request) };
    let reply = span.in_scope(|| call(request));
    Box::pin(async move {
        let result = reply.instrument(span.clone()).await;
        Ending::of(side, result.as_ref()).record(&span);
        result
    })
}

/// Notes in a server's span how its call ended.
pub(crate) fn record(span: &Span, result: Result<&Reply, &Error>) {
    Ending::of(Side::Server, result).record(span);
}

fn open(side: Side, request: &Request) -> Span {
    let (method, context) = (Method::of(request).to_string(), request.context());
    let (kind, peer, server) = match side {
        Side::Client => ("client", None, context.server.as_deref()),
        Side::Server => ("server", context.peer().address(), None),
    };
    let span = tracing::info_span!(
        target: "avro_ipc",
        "rpc",
        otel.name = method,
        otel.kind = kind,
        otel.status_code = Empty,
        rpc.system.name = SYSTEM,
        rpc.method = method,
        rpc.status_code = Empty,
        server.address = server.map(|server| &*server.host),
        server.port = server.and_then(|server| server.port).map(i64::from),
        network.peer.address = peer.map(|address| display(address.ip())),
        network.peer.port = peer.map(|address| i64::from(address.port())),
        "error.type" = Empty,
    );
    #[cfg(feature = "opentelemetry")]
    crate::trace_context::adopt(side, &span, request);
    span
}

/// How a call ended, in words from a small fixed set.
#[derive(Clone, Copy)]
pub(crate) struct Ending {
    pub(crate) status_code: &'static str,
    pub(crate) error_type: Option<&'static str>,
}

impl Ending {
    pub(crate) fn of(side: Side, result: Result<&Reply, &Error>) -> Self {
        match result {
            Ok(reply) => match reply.outcome() {
                Outcome::Success => Self { status_code: "OK", error_type: None },
                Outcome::DeclaredError => {
                    Self { error_type: Some("declared_error"), ..Status::Unknown.into() }
                }
                Outcome::SystemError => reply.0.verdict.status.into(),
            },
            Err(error) if side == Side::Server && error.is_private() => Status::Internal.into(),
            Err(error) => error.status().into(),
        }
    }

    fn record(self, span: &Span) {
        span.record("rpc.status_code", self.status_code);
        if let Some(error_type) = self.error_type {
            span.record("otel.status_code", "ERROR").record("error.type", error_type);
        }
    }
}

impl From<Status> for Ending {
    fn from(status: Status) -> Self {
        Self { status_code: status.name(), error_type: Some(status.name()) }
    }
}
