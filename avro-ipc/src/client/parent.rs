//! What a call inherits from the handler that makes it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::Span;

use crate::message::CallState;
use crate::{Channel, Context, Error, ErrorKind, Metadata, ReplyFuture, Request, Status};

/// The keys of W3C's trace context.
const TRACE_KEYS: [&str; 2] = ["traceparent", "tracestate"];

pub(super) struct Parent {
    deadline: Option<Instant>,
    cancellation: Option<CancellationToken>,
    call: Option<Arc<CallState>>,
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
        Self {
            deadline: cx.deadline(),
            cancellation,
            call: cx.call.get().cloned(),
            trace,
            span: Span::current(),
        }
    }

    pub(super) fn send(
        self,
        channel: &Channel,
        mut request: Request,
        timeout: Option<Duration>,
    ) -> ReplyFuture {
        // Work that a handler leaves behind is not for its client to wait for, or to cancel.
        let Self { deadline, cancellation, call, trace, span } = self;
        let is_open = move || call.as_ref().is_none_or(|call| !call.is_answered.load(Relaxed));
        let (deadline, cancellation) =
            if is_open() { (deadline, cancellation) } else { (None, None) };
        if cancellation.as_ref().is_some_and(CancellationToken::is_cancelled) {
            return super::channel::failed(cancelled().unsent());
        }
        request.metadata_mut().fill_from(&trace);
        let mut reply = span.in_scope(|| channel.send(request, timeout, deadline));
        let Some(cancellation) = cancellation else { return reply };
        Box::pin(async move {
            match cancellation.run_until_cancelled(&mut reply).await {
                Some(result) => result,
                None if is_open() => Err(cancelled()),
                None => reply.await,
            }
        })
    }
}

fn cancelled() -> Error {
    let text = "the call was given up, since the caller of its handler has gone";
    Error::new(ErrorKind::Other, text).classed(Status::Cancelled)
}
