//! A handler from its start to its answer.

use std::any::Any;
use std::net::SocketAddr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use avro_ipc_schema::Protocol;
use tokio::time::Instant;
use tracing::Span;
use tracing::span::EnteredSpan;

use super::responder::misdirected;
use crate::message::{CallState, Payload};
use crate::proto::server::{Answer, Body, Costs, Envelope, Failure, Job};
use crate::span::{self, Side};
use crate::telemetry::Subject;
use crate::{Error, ErrorKind, Outcome, Peer, Reply, ReplyFuture, Responder, lock};

impl Responder {
    /// Hands a call to the layers and handlers, with no admission. Most transports leave that to a
    /// [`Dispatcher`](super::Dispatcher).
    #[inline]
    pub fn start(&self, Job { request, envelope }: Job) -> Running {
        let (protocol, index) = (request.protocol().clone(), request.0.index);
        let call = request.context().call.get().cloned().unwrap_or_default();
        let (span, peer) = (span::of(Side::Server, &request), request.context().peer().address());
        let (handlers, slot) = (self.handlers_for(&request), request.slot());
        let reader = request.context().peer.as_ref().filter(|_| envelope.is_in_clients_protocol);
        let reader = reader.cloned();
        let reply = {
            let _entered = span.as_ref().map(Span::enter);
            catch_unwind(AssertUnwindSafe(|| {
                handlers.map_or_else(misdirected, |it| it.run(request))
            }))
            .unwrap_or_else(|panic| Box::pin(std::future::ready(Err(panicked(&*panic)))))
        };
        Running {
            reply,
            envelope,
            call,
            protocol,
            index,
            peer,
            span,
            slot,
            reader,
            is_bare: handlers.is_some_and(|it| it.needs_gate),
            times: (None, None),
        }
    }
}

/// A running handler. A panic or an error in it becomes a system error in the answer.
#[must_use = "a handler does nothing unless it is polled"]
pub struct Running {
    reply: ReplyFuture,
    envelope: Envelope,
    call: Arc<CallState>,
    protocol: Protocol,
    index: usize,
    peer: Option<SocketAddr>,
    span: Option<Span>,
    slot: usize,
    /// The client, if it will read the reply as though its own protocol had written it.
    reader: Option<Arc<Peer>>,
    /// Whether the call went straight to a handler, so that its start was not counted.
    is_bare: bool,
    /// When the call left the last queue among the layers, and when it left the layers.
    times: (Option<Instant>, Option<Instant>),
}

impl Running {
    /// Whether it waits for memory to decode its parameters into, and so has not really begun.
    #[inline]
    pub fn is_blocked(&self) -> bool {
        self.call.is_blocked.load(Relaxed)
    }

    /// Tells `costs` how long the call took, which was started at `began_at` and has answered at `now`.
    #[inline]
    pub fn record_run(&self, costs: &Costs, began_at: Instant, now: Instant) {
        let (dequeued_at, started_at) = self.times;
        costs.record_run(self.slot, dequeued_at.unwrap_or(began_at), started_at, now);
    }

    /// Makes a reply fit to be sent. A layer may have taken it from another server or another call.
    #[inline]
    fn finish(&mut self, mut reply: Reply) -> Result<Body, Error> {
        if reply.0.index != self.index || reply.0.pairing.own.md5() != self.protocol.md5() {
            let text =
                format!("a layer gave the reply to another message, {:?}", reply.message().name());
            return Err(Error::new(ErrorKind::Other, text));
        }
        let is_passed_on = matches!(reply.0.payload, Payload::Received(_));
        reply.resolve()?;
        let state = lock(&self.call.shared);
        self.times = (state.dequeued_at, state.started_at);
        reply.0.metadata.fill_from(&state.pending_metadata);
        if reply.outcome() == Outcome::SystemError {
            // A refusal cannot speak for another run of the handler, nor for a handler that passes
            // on the refusal of another server.
            reply.0.verdict.is_refusal &= state.starts == 0 && !(is_passed_on && self.is_bare);
            // A one-way call has no reply, so its failure is kept for the client's `close`.
            if let Some(error) = self.envelope.is_silent().then(|| reply.system_error()).flatten() {
                let text = error.remote_text().unwrap_or_default().to_owned();
                return Ok(Body::Failed(Failure::new(reply.0.verdict, text)));
            }
        }
        Ok(Body::Reply(match &self.reader {
            Some(client) => reply.in_protocol_of(client)?,
            None => reply,
        }))
    }

    #[cold]
    fn fail(&self, error: &Error) -> Body {
        Subject::call(&self.protocol, self.index, self.peer).failed(error);
        let (mut failure, state) = (Failure::of(error), lock(&self.call.shared));
        failure.metadata = state.reply_metadata.clone();
        // A layer can promise that a call had no effect only if it never reached the handler.
        failure.verdict.is_refusal &= state.starts == 0;
        Body::Failed(failure)
    }
}

impl Future for Running {
    type Output = Answer;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Answer> {
        let this = self.get_mut();
        let entered = this.span.take().map(Span::entered);
        let result = match catch_unwind(AssertUnwindSafe(|| this.reply.as_mut().poll(cx))) {
            Ok(Poll::Pending) => {
                this.span = entered.map(EnteredSpan::exit);
                return Poll::Pending;
            }
            Ok(Poll::Ready(result)) => result,
            Err(panic) => Err(panicked(&*panic)),
        };
        this.call.is_answered.store(true, Relaxed);
        entered.iter().for_each(|span| span::record(span, result.as_ref()));
        let body = result.and_then(|reply| this.finish(reply));
        let body = body.unwrap_or_else(|error| this.fail(&error));
        Poll::Ready(std::mem::take(&mut this.envelope).seal(body))
    }
}

impl std::fmt::Debug for Running {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Running").finish_non_exhaustive()
    }
}

#[cold]
fn panicked(panic: &(dyn Any + Send)) -> Error {
    let text = panic.downcast_ref::<&str>().copied();
    let text = text.or_else(|| panic.downcast_ref::<String>().map(String::as_str));
    Error::new(ErrorKind::Other, format!("the handler panicked: {}", text.unwrap_or("no message")))
}
