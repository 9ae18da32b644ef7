//! A call that a server has accepted, and the running of its handler.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll};

use avro_ipc_schema::Protocol;

use super::answer::{Body, Envelope};
use super::{Answer, ServerHandshake, text_for_peer};
use crate::request::message_at;
use crate::{Error, ErrorKind, ReplyFuture, Request};

/// A call that a server has accepted and not yet started.
pub struct Job {
    pub(super) request: Request,
    pub(super) envelope: Envelope,
}

impl Job {
    /// The place of the message in the server's protocol.
    #[inline]
    pub fn message_index(&self) -> usize {
        self.request.0.index
    }

    /// Whether the client waits for an answer.
    #[inline]
    pub fn wants_answer(&self) -> bool {
        !self.envelope.is_silent()
    }

    /// Turns the call away in a manner that lets an avro-ipc client take it to another server.
    pub fn decline(self) -> Answer {
        self.envelope.seal(Body::Unrun)
    }

    /// Hands the call to the server's layers and handlers.
    #[inline]
    pub fn start(self, server: &ServerHandshake) -> Running {
        let Self { request, envelope } = self;
        let (protocol, index) = (request.protocol().clone(), request.0.index);
        let reply = catch_unwind(AssertUnwindSafe(|| server.responder.respond(request)))
            .unwrap_or_else(|panic| Box::pin(std::future::ready(Err(panicked(&*panic)))));
        Running { reply, envelope, protocol, index }
    }
}

/// A running handler. A panic or an error in it becomes a system error in the answer.
pub struct Running {
    reply: ReplyFuture,
    envelope: Envelope,
    protocol: Protocol,
    index: usize,
}

impl Running {
    /// Waits for the answer. The handler finishes even if this future is dropped.
    pub(super) async fn detached(mut self, guard: impl Send + 'static) -> Answer {
        let first = std::future::poll_fn(|cx| Poll::Ready(Pin::new(&mut self).poll(cx))).await;
        if let Poll::Ready(answer) = first {
            return answer;
        }
        let envelope = self.envelope.clone();
        let stopped = |_| envelope.seal(Body::Failed("the server stopped".to_owned()));
        let finish = async move {
            let _guard = guard;
            self.await
        };
        tokio::spawn(finish).await.unwrap_or_else(stopped)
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
        let body = match result {
            Ok(reply) => Body::Reply(reply),
            Err(error) => {
                Body::Failed(text_for_peer(&error, message_at(&self.protocol, self.index)))
            }
        };
        Poll::Ready(std::mem::take(&mut self.envelope).seal(body))
    }
}

#[cold]
fn panicked(panic: &(dyn Any + Send)) -> Error {
    let text = panic.downcast_ref::<&str>().copied();
    let text = text.or_else(|| panic.downcast_ref::<String>().map(String::as_str));
    Error::new(ErrorKind::Other, format!("the handler panicked: {}", text.unwrap_or("no message")))
}
