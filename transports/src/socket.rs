//! The byte streams that every transport is built on.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};

/// How long a closing connection waits for the peer to close too.
const LINGER: Duration = Duration::from_secs(1);

pub(crate) trait Io: AsyncRead + AsyncWrite + Send + Unpin + 'static {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin + 'static> Io for T {}

/// TCP, a Unix socket or a user's stream, with any TLS and compression around it.
pub(crate) type Socket = Box<dyn Io>;

/// Ends our half and discards the peer's. Closing with bytes unread would reset the connection,
/// and the peer could lose what we sent last.
pub(crate) async fn close_gently(socket: &mut Socket) {
    let close = async {
        socket.shutdown().await?;
        tokio::io::copy(socket, &mut tokio::io::sink()).await
    };
    // The connection is over either way.
    let _ = tokio::time::timeout(LINGER, close).await;
}

/// Has the task polled again after the runtime's other tasks and its I/O have had their turn.
pub(crate) fn give_way(cx: &mut std::task::Context<'_>) {
    let _ = std::pin::pin!(tokio::task::yield_now()).poll(cx);
}

/// Gives a step of opening a connection its time limit, and names the setting if it passes.
pub(crate) async fn within<T>(
    limit: Duration,
    setting: &str,
    step: &str,
    work: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
        let text = format!("{step} took over {limit:?} (Limits::{setting})");
        Err(io::Error::new(io::ErrorKind::TimedOut, text))
    })
}

/// The error for bytes that make no sense, as opposed to a broken connection.
pub(crate) fn nonsense(text: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, text.into())
}

#[cfg(test)]
mod tests {
    use std::task::Poll;

    use super::*;

    /// Tokio does not promise that the wake-up outlives the future that arranged it.
    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn a_task_that_gives_way_is_polled_again() {
        let mut polls = 0;
        let task = tokio::spawn(std::future::poll_fn(move |cx| {
            polls += 1;
            give_way(cx);
            if polls < 100 { Poll::Pending } else { Poll::Ready(polls) }
        }));
        assert_eq!(
            tokio::time::timeout(Duration::from_secs(30), task).await.unwrap().unwrap(),
            100
        );
    }
}
