//! The socket that hyper is given. It reports to the `Activity`, keeps hyper's buffer within the
//! memory budget, and lingers when the server stops.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use avro_ipc::proto::memory::Charge;
use avro_ipc::proto::time::Recheck;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};
use tokio::time::Instant;

use super::activity::Activity;
use crate::net::socket::Socket;
use crate::net::timer::Timer;

/// The buffer that hyper starts with. It grows when a read fills it or a head outgrows it.
const FIRST_BUFFER: usize = 8192;

pub(super) struct HyperSocket {
    socket: Socket,
    activity: Activity,
    /// For the largest that hyper's buffer has been, since it never gives memory back.
    buffer: Charge,
    /// While a large head waits for memory: when to look again.
    retry_at: Option<Instant>,
    recheck: Recheck,
    timer: Timer,
    has_shut_down: bool,
}

impl HyperSocket {
    pub(super) fn new(socket: Socket, activity: Activity, buffer: Charge) -> Self {
        let (recheck, timer) = Default::default();
        Self { socket, activity, buffer, retry_at: None, recheck, timer, has_shut_down: false }
    }

    /// How many of the `offered` bytes may be read.
    fn poll_read_size(&mut self, cx: &mut Context<'_>, offered: usize) -> Poll<usize> {
        let head_size = self.activity.state().head_size;
        // Any head that comes in two pieces doubles the buffer, so that much is a connection's due.
        let grown = (head_size + offered).saturating_sub(2 * FIRST_BUFFER);
        self.buffer.set(grown.max(self.buffer.size()));
        loop {
            let budget = self.buffer.account().budget();
            // Buffers stop growing early enough to leave room for clients' protocols.
            if budget.has_room_to_keep(budget.limit() / 8) {
                return Poll::Ready(offered);
            }
            if head_size < FIRST_BUFFER {
                return Poll::Ready(offered.min(FIRST_BUFFER / 2));
            }
            let retry_at =
                *self.retry_at.get_or_insert_with(|| Instant::now() + self.recheck.next_pause());
            ready!(self.timer.poll(cx, Some(retry_at)));
            self.retry_at = None;
        }
    }

    fn on_write(&self, written: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        if let Poll::Ready(Ok(count)) = written {
            self.activity.state().on_written(count, Instant::now());
        }
        written
    }

    /// An HTTP/2 client sends window updates while it receives. Arriving at a closed socket, they
    /// would reset the connection and destroy the replies that are on their way.
    fn poll_linger(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        loop {
            let mut bytes = [0; 512];
            let mut bytes = ReadBuf::new(&mut bytes);
            let quiet_at =
                Some(self.activity.state()).filter(|it| it.is_http2).and_then(|it| it.quiet_at());
            if quiet_at.is_none_or(|at| at <= Instant::now()) {
                return Poll::Ready(());
            }
            match Pin::new(&mut self.socket).poll_read(cx, &mut bytes) {
                Poll::Ready(Ok(())) if !bytes.filled().is_empty() => {
                    self.activity.state().heard_at = Instant::now()
                }
                Poll::Ready(_) => return Poll::Ready(()),
                Poll::Pending => ready!(self.timer.poll(cx, quiet_at)),
            }
        }
    }
}

impl AsyncRead for HyperSocket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let (size, before) = (ready!(self.poll_read_size(cx, buf.remaining())), buf.filled().len());
        ready!(Pin::new(&mut (&mut self.socket).take(size as u64)).poll_read(cx, buf))?;
        if buf.filled().len() > before {
            self.activity.state().on_read(&buf.filled()[before..], Instant::now());
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for HyperSocket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.socket).poll_write(cx, buf);
        self.on_write(written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.socket).poll_write_vectored(cx, bufs);
        self.on_write(written)
    }

    /// Otherwise hyper would copy each reply into a buffer that it keeps.
    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if !self.has_shut_down {
            ready!(Pin::new(&mut self.socket).poll_shutdown(cx))?;
            self.has_shut_down = true;
        }
        self.poll_linger(cx).map(Ok)
    }
}
