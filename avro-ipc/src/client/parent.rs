//! What a call inherits from the handler that makes it.

use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::Span;

use crate::{Channel, Context, Error, ErrorKind, Metadata, ReplyFuture, Request, Status};

/// The keys of W3C's trace context.
const TRACE_KEYS: [&str; 2] = ["traceparent", "tracestate"];

pub(super) struct Parent {
    deadline: Option<Instant>,
    cancellation: Option<CancellationToken>,
    trace: Metadata,
    span: Span,
}

impl Parent {
    pub(super) fn of(cx: &Context) -> Self {
        let entries = TRACE_KEYS.into_iter().filter_map(|key| Some((key, cx.trace_entry(key)?)));
        #[cfg_attr(not(feature = "opentelemetry"), expect(unused_mut))]
        let mut trace: Metadata = entries.collect();
        #[cfg(feature = "opentelemetry")]
        crate::trace_context::pass_on(cx, &mut trace);
        // The sender of a one-way call may leave as soon as it has sent it, and still wants it done.
        let cancellation = cx.peer.as_ref().filter(|_| !cx.is_one_way).map(|it| it.gone().clone());
        Self { deadline: cx.deadline(), cancellation, trace, span: Span::current() }
    }

    pub(super) fn send(
        self,
        channel: &Channel,
        mut request: Request,
        timeout: Option<Duration>,
    ) -> ReplyFuture {
        if self.cancellation.as_ref().is_some_and(CancellationToken::is_cancelled) {
            return super::channel::failed(cancelled().unsent());
        }
        request.metadata_mut().fill_from(&self.trace);
        let reply = self.span.in_scope(|| channel.send(request, timeout, self.deadline));
        let Some(cancellation) = self.cancellation else { return reply };
        Box::pin(async move {
            cancellation.run_until_cancelled_owned(reply).await.unwrap_or_else(|| Err(cancelled()))
        })
    }
}

fn cancelled() -> Error {
    let text = "the call was given up, since the caller of its handler has gone";
    Error::new(ErrorKind::Other, text).classed(Status::Cancelled)
}
