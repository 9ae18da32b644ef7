//! The byte streams that every transport is built on.

use std::io;
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

/// Quiet time before TCP probes a peer. It is below the idle limits of common load balancers.
const KEEP_ALIVE: Duration = Duration::from_secs(30);
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(10);
/// How long a closing connection waits for the peer to close too.
const LINGER: Duration = Duration::from_secs(1);

pub(crate) trait Io: AsyncRead + AsyncWrite + Send + Unpin + 'static {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin + 'static> Io for T {}

/// TCP, a Unix socket or a user's stream, with any TLS and compression around it.
pub(crate) type Socket = Box<dyn Io>;

pub(crate) fn tune(stream: &TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    #[cfg(target_os = "linux")]
    if stream.peer_addr().is_ok_and(|peer| peer.ip().to_canonical().is_loopback()) {
        // Loopback has no congestion, and BBR's pacing timers halve its rate. A sandbox may refuse.
        let _ = SockRef::from(stream).set_tcp_congestion(b"reno");
    }
    let probes = TcpKeepalive::new().with_time(KEEP_ALIVE).with_interval(KEEP_ALIVE_INTERVAL);
    SockRef::from(stream).set_tcp_keepalive(&probes)
}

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

    #[tokio::test]
    async fn sockets_keep_alive_and_neither_delay_nor_pace_on_loopback() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let stream = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        tune(&stream).unwrap();
        assert!(stream.nodelay().unwrap() && SockRef::from(&stream).keepalive().unwrap());
        #[cfg(target_os = "linux")]
        assert!(SockRef::from(&stream).tcp_congestion().unwrap().starts_with(b"reno"));
    }
}
