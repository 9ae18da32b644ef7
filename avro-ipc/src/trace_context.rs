//! Carrying OpenTelemetry's trace context in a call's metadata.
//!
//! W3C's `traceparent` and `tracestate` are always carried. So is whatever the global propagator
//! carries, such as baggage, if the application has set one.

use opentelemetry::global::get_text_map_propagator;
use opentelemetry::propagation::{Extractor, Injector, TextMapPropagator};
use opentelemetry::trace::{TraceContextExt, TraceId};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use crate::span::Side;
use crate::{Context, Metadata, Request};

type Trace = opentelemetry::Context;

/// Gives a span that has not been entered its parent from the call's metadata.
///
/// A client's span keeps the parent that it has if that is of the same trace, since it is closer.
pub(crate) fn adopt(side: Side, span: &Span, request: &Request) {
    let parent = extract(request.context());
    if let Some(id) = id_of(&parent)
        && (side == Side::Server || id_of(&current()) != Some(id))
    {
        // It fails only if no layer of OpenTelemetry sees the span.
        let _ = span.set_parent(parent);
    }
    if let (Side::Server, Some(call)) = (side, request.context().call.get()) {
        call.span_context.get_or_init(|| span.context().span().span_context().clone());
    }
}

/// Puts the trace of a client's `span` into its call, or the current trace if it has none.
#[inline]
pub(crate) fn send(span: Option<&Span>, request: &mut Request) {
    let own = span.map(Span::context).filter(|trace| id_of(trace).is_some());
    let unclaimed = || request.metadata().get("traceparent").is_none().then(current);
    if let Some(trace) = own.or_else(unclaimed).filter(|trace| id_of(trace).is_some()) {
        inject(&trace, request.metadata_mut());
    }
}

/// Makes the span of the handler that has `cx` the parent in `metadata`.
pub(crate) fn pass_on(cx: &Context, metadata: &mut Metadata) {
    let span = cx.call.get().and_then(|call| call.span_context.get());
    if let Some(span) = span.filter(|span| span.is_valid()) {
        inject(&extract(cx).with_remote_span_context(span.clone()), metadata);
    }
}

fn current() -> Trace {
    Some(Span::current().context()).filter(|it| id_of(it).is_some()).unwrap_or_else(Trace::current)
}

fn id_of(trace: &Trace) -> Option<TraceId> {
    let span = trace.span();
    span.span_context().is_valid().then(|| span.span_context().trace_id())
}

fn extract(cx: &Context) -> Trace {
    // The global propagator goes first, since the default one discards the context that it is given.
    let global =
        get_text_map_propagator(|it| it.extract_with_context(&Trace::new(), &Incoming(cx)));
    TraceContextPropagator::new().extract_with_context(&global, &Incoming(cx))
}

fn inject(trace: &Trace, metadata: &mut Metadata) {
    TraceContextPropagator::new().inject_context(trace, &mut Outgoing(metadata));
    get_text_map_propagator(|global| global.inject_context(trace, &mut Outgoing(metadata)));
}

struct Incoming<'a>(&'a Context);

impl Extractor for Incoming<'_> {
    fn get(&self, key: &str) -> Option<&str> {
        self.0.trace_entry(key)
    }

    fn keys(&self) -> Vec<&str> {
        self.0.metadata().iter().map(|(key, _)| key).collect()
    }
}

struct Outgoing<'a>(&'a mut Metadata);

impl Injector for Outgoing<'_> {
    fn set(&mut self, key: &str, value: String) {
        // An empty `tracestate` would cost every call some bytes, and say nothing.
        match value.is_empty() {
            true => drop(self.0.remove(key)),
            false => self.0.insert(key, value),
        }
    }
}
