//! The byte streams that every transport is built on.

use std::any::Any;
use std::io;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};

/// How long a closing connection waits for the peer to close too.
const LINGER: Duration = Duration::from_secs(1);

pub(crate) trait Io: AsyncRead + AsyncWrite + Send + Unpin + Any {}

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
