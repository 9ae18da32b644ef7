//! A TCP stream, set up for calls.

use std::io::{self, IoSlice, Write};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

/// Quiet time before TCP probes a peer. It is below the idle limits of common load balancers.
const KEEP_ALIVE: Duration = Duration::from_secs(30);
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(10);
/// Up to this size, joining the parts of a write costs less than `writev` does beyond `send`.
const JOIN_UP_TO: usize = 512;

pub(crate) struct Tcp(TcpStream);

impl Tcp {
    pub(crate) fn tune(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        #[cfg(target_os = "linux")]
        if stream.peer_addr().is_ok_and(|peer| peer.ip().to_canonical().is_loopback()) {
            // Loopback has no congestion, and BBR's pacing timers halve its rate. A sandbox may refuse.
            let _ = SockRef::from(&stream).set_tcp_congestion(b"reno");
        }
        let probes = TcpKeepalive::new().with_time(KEEP_ALIVE).with_interval(KEEP_ALIVE_INTERVAL);
        SockRef::from(&stream).set_tcp_keepalive(&probes)?;
        Ok(Self(stream))
    }
}

impl AsyncRead for Tcp {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(cx, buf)
    }
}

impl AsyncWrite for Tcp {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, buf)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if parts.iter().map(|part| part.len()).sum::<usize>() > JOIN_UP_TO {
            return Pin::new(&mut self.0).poll_write_vectored(cx, parts);
        }
        let mut joined = [0; JOIN_UP_TO];
        let size = joined.as_mut_slice().write_vectored(parts)?;
        self.poll_write(cx, &joined[..size])
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;

    async fn pair() -> (Tcp, TcpStream) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let stream = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        (Tcp::tune(stream).unwrap(), listener.accept().await.unwrap().0)
    }

    #[tokio::test]
    async fn sockets_keep_alive_and_neither_delay_nor_pace_on_loopback() {
        let (Tcp(stream), _) = pair().await;
        assert!(stream.nodelay().unwrap() && SockRef::from(&stream).keepalive().unwrap());
        #[cfg(target_os = "linux")]
        assert!(SockRef::from(&stream).tcp_congestion().unwrap().starts_with(b"reno"));
    }

    #[tokio::test]
    async fn the_parts_of_a_write_arrive_in_order_whether_joined_or_not() {
        let (mut ours, mut theirs) = pair().await;
        for size in [3, JOIN_UP_TO, JOIN_UP_TO + 1] {
            let bytes: Vec<u8> = (0..size).map(|at| at as u8).collect();
            let parts = [&bytes[..1], &[], &bytes[1..]].map(IoSlice::new);
            assert_eq!(ours.write_vectored(&parts).await.unwrap(), size);
            let mut arrived = vec![0; size];
            theirs.read_exact(&mut arrived).await.unwrap();
            assert_eq!(arrived, bytes);
        }
    }
}
