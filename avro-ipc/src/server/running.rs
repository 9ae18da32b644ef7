//! A handler from its start to its answer.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use avro_ipc_schema::Protocol;

use crate::message::{CallState, message_at};
use crate::proto::server::{Answer, Body, Envelope, Job};
use crate::{CallError, Error, ErrorKind, Metadata, Outcome, Reply, ReplyFuture, Responder, lock};

impl Responder {
    /// Hands a call to the layers and handlers, with no admission. Most transports leave that to a
    /// [`Dispatcher`](super::Dispatcher).
    #[inline]
    pub fn start(&self, Job { request, envelope }: Job) -> Running {
        let (protocol, index) = (request.protocol().clone(), request.0.index);
        let call = request.context().call.get().cloned().unwrap_or_default();
        let reply = catch_unwind(AssertUnwindSafe(|| self.respond(request)))
            .unwrap_or_else(|panic| Box::pin(std::future::ready(Err(panicked(&*panic)))));
        Running { reply, envelope, call, protocol, index }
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
}

impl Running {
    /// Whether it waits for memory to decode its parameters into, and so has not really begun.
    #[inline]
    pub fn is_blocked(&self) -> bool {
        self.call.is_blocked.load(Relaxed)
    }

    /// Makes a reply fit to be sent. A layer may have taken it from another server or another call.
    #[inline]
    fn finish(&self, mut reply: Reply) -> Result<Body, Error> {
        if reply.0.index != self.index || reply.0.pairing.own.md5() != self.protocol.md5() {
            let text =
                format!("a layer gave the reply to another message, {:?}", reply.message().name());
            return Err(Error::new(ErrorKind::Other, text));
        }
        reply.resolve()?;
        reply.0.metadata.fill_from(&lock(&self.call.reply_metadata).pending);
        // A one-way call has no reply, so its failure is kept for the client's `close`.
        if reply.outcome() == Outcome::SystemError
            && self.envelope.is_silent()
            && let Err(CallError::Failed(error)) = reply.response()
        {
            return Ok(Body::Failed(
                Metadata::new(),
                error.remote_text().unwrap_or_default().to_owned(),
            ));
        }
        Ok(Body::Reply(reply))
    }
}

impl Future for Running {
    type Output = Answer;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Answer> {
        let result = match catch_unwind(AssertUnwindSafe(|| self.reply.as_mut().poll(cx))) {
            Ok(Poll::Pending) => return Poll::Pending,
            Ok(Poll::Ready(result)) => result,
            Err(panic) => Err(panicked(&*panic)),
        };
        let body = match result.and_then(|reply| self.finish(reply)) {
            Ok(body) => body,
            Err(error) => {
                let text = error.text_for_peer(message_at(&self.protocol, self.index));
                Body::Failed(lock(&self.call.reply_metadata).all.clone(), text)
            }
        };
        Poll::Ready(std::mem::take(&mut self.envelope).seal(body))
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
