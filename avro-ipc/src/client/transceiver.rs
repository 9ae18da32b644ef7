//! The contract between a channel and a transport.

use std::pin::Pin;
use std::sync::Arc;

use crate::{Error, ErrorKind, ReplyFuture, Request};

/// The future of [`Transceiver::close`].
pub type CloseFuture = Pin<Box<dyn Future<Output = Result<(), Error>> + Send>>;

/// What carries a client's calls to a server and brings the replies back.
///
/// It owns the connections and the handshake, if its transport has one. All callers share it, so
/// it applies backpressure inside the future rather than through `poll_ready`.
pub trait Transceiver: Send + Sync + 'static {
    /// Sends `request` at most once, and waits for its reply.
    ///
    /// - The future ends by the request's deadline, and is safe to drop at any point.
    /// - An error after which the call cannot have run is marked [`unsent`](Error::unsent).
    /// - A [ping](Request::is_ping) runs no handler.
    fn transceive(self: Arc<Self>, request: Request) -> ReplyFuture;

    /// Takes no more calls from now on. The future ends once the server has taken all that was
    /// sent, or says why that is not known. It may be dropped, or asked for again.
    ///
    /// The default returns at once, which suits a transceiver whose one-way calls return only once they
    /// are taken. [`with_graceful_close`](super::with_graceful_close) adds a wait for the calls in flight.
    fn close(self: Arc<Self>) -> CloseFuture {
        Box::pin(std::future::ready(Ok(())))
    }
}

/// The error for a call that is made after [`Transceiver::close`].
#[cold]
pub fn closed() -> Error {
    Error::new(ErrorKind::Connection, "the channel has been closed").unsent()
}
