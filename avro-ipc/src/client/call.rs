//! The future that a client's method returns, and its error.

use std::convert::Infallible;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::time::Instant;

use super::parent::Parent;
use crate::{Channel, Error, Metadata, Reply, ReplyFuture, Request};

/// Why a call did not return its response.
#[derive(Clone, Debug)]
pub enum CallError<E = Infallible> {
    /// The server raised an error that the message declares.
    Declared(E),
    /// Anything else: a system error, a timeout, a lost connection.
    Failed(Error),
}

impl<E> CallError<E> {
    /// The declared error, if that is what this is.
    pub fn declared(&self) -> Option<&E> {
        match self {
            Self::Declared(error) => Some(error),
            Self::Failed(_) => None,
        }
    }

    /// The failure, unless this is a declared error.
    pub fn failure(&self) -> Option<&Error> {
        match self {
            Self::Declared(_) => None,
            Self::Failed(error) => Some(error),
        }
    }
}

impl<E: fmt::Display> fmt::Display for CallError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Declared(error) => error.fmt(f),
            Self::Failed(error) => error.fmt(f),
        }
    }
}

impl<E: fmt::Debug + fmt::Display> std::error::Error for CallError<E> {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.failure()?.source()
    }
}

impl<E> From<Error> for CallError<E> {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<CallError> for Error {
    fn from(error: CallError) -> Self {
        let CallError::Failed(error) = error;
        error
    }
}

/// One call, which is sent when it is first polled. It borrows nothing, so it can be spawned.
///
/// # Cancel safety
/// Dropping it abandons the call: the server may still run it, and its reply is discarded. The
/// connection and the other calls on it are not affected.
#[must_use = "a call is not sent until it is awaited"]
pub struct Call<T, E = Infallible> {
    state: State,
    read: ReadReply<T, E>,
}

type ReadReply<T, E> = fn(&Reply) -> Result<T, CallError<E>>;

enum State {
    Unsent {
        channel: Channel,
        request: Request,
        timeout: Option<Duration>,
        parent: Option<Box<Parent>>,
    },
    Sent(ReplyFuture),
    Finished,
}

impl<T, E> Call<T, E> {
    #[inline]
    pub(crate) fn new(channel: Channel, request: Request, read: ReadReply<T, E>) -> Self {
        Self { state: State::Unsent { channel, request, timeout: None, parent: None }, read }
    }

    pub(crate) fn failed(error: Error) -> Self {
        let state = State::Sent(Box::pin(std::future::ready(Err(error.unsent()))));
        Self { state, read: |_| unreachable!("a failed call has no reply") }
    }

    /// Gives this call its own timeout, which starts once the call is awaited.
    pub fn timeout(mut self, duration: Duration) -> Self {
        if let State::Unsent { timeout, .. } = &mut self.state {
            *timeout = Some(duration);
        }
        self
    }

    /// Makes this call part of the one that a handler is serving.
    ///
    /// - It ends by that call's deadline, if that comes before its own or its channel's timeout.
    /// - It continues that call's trace, even from another task.
    /// - It fails with [`Status::Cancelled`](crate::Status::Cancelled) once that call's client has
    ///   gone, unless that call is one-way.
    ///
    /// Once that call has been answered, only its trace is passed on. No other metadata ever is,
    /// since it may hold the client's credentials.
    pub fn within(mut self, cx: &crate::Context) -> Self {
        if let State::Unsent { parent, .. } = &mut self.state {
            *parent = Some(Box::new(Parent::of(cx)));
        }
        self
    }

    /// Gives this call a deadline, in place of its channel's timeout.
    pub fn deadline(self, deadline: impl Into<Option<Instant>>) -> Self {
        self.change(|request| request.context_mut().deadline = deadline.into())
    }

    /// Adds an entry to this call's metadata.
    pub fn metadata(self, key: impl Into<String>, value: impl AsRef<[u8]>) -> Self {
        self.change(|request| request.metadata_mut().insert(key, value))
    }

    /// Attaches a value for this client's layers.
    pub fn extension(self, value: impl Send + Sync + 'static) -> Self {
        self.change(|request| request.context_mut().extensions.insert(value))
    }

    /// Lets this call be sent again after a lost connection, although it may have run.
    pub fn idempotent(self) -> Self {
        self.change(|request| request.parts_mut().idempotent = true)
    }

    /// Makes the call, and returns the reply's metadata too. It is empty if no reply came.
    pub async fn with_reply_metadata(mut self) -> (Result<T, CallError<E>>, Metadata) {
        match std::future::poll_fn(|cx| self.state.poll_reply(cx)).await {
            Ok(reply) => ((self.read)(&reply), reply.0.metadata),
            Err(error) => (Err(error.into()), Metadata::new()),
        }
    }

    fn change(mut self, change: impl FnOnce(&mut Request)) -> Self {
        if let State::Unsent { request, .. } = &mut self.state {
            change(request);
        }
        self
    }
}

impl State {
    fn poll_reply(&mut self, cx: &mut Context<'_>) -> Poll<Result<Reply, Error>> {
        if let Self::Unsent { .. } = self
            && let Self::Unsent { channel, request, timeout, parent } =
                std::mem::replace(self, Self::Finished)
        {
            *self = Self::Sent(match parent {
                None => channel.send(request, timeout, None),
                Some(parent) => parent.send(&channel, request, timeout),
            });
        }
        let Self::Sent(reply) = self else { panic!("a call was polled after it finished") };
        let reply = ready!(reply.as_mut().poll(cx));
        *self = Self::Finished;
        Poll::Ready(reply.map_err(Error::private))
    }
}

impl<T, E> Future for Call<T, E> {
    type Output = Result<T, CallError<E>>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let reply = ready!(self.state.poll_reply(cx))?;
        Poll::Ready((self.read)(&reply))
    }
}

impl<T, E> fmt::Debug for Call<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").finish_non_exhaustive()
    }
}
