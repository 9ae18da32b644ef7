//! The bottom of every socket: it measures what the peer really takes, and fails if that stops.
//!
//! `TCP_USER_TIMEOUT` would find a dead path too. But it also ends a connection whose peer is alive
//! and merely applies backpressure, which would lose the one-way calls that wait on it.

use std::any::Any;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use avro_ipc::proto::server::Probe;
use avro_ipc::proto::time::{StallTimer, earliest, instant_after};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::Instant;

use super::kernel::Descriptor;
use super::socket::Socket;
use super::timer::Timer;
use crate::lock;

/// After this long without traffic, the runtime may not have noticed that the peer has closed.
const STALE_AFTER: Duration = Duration::from_millis(1);

/// A view of a socket from above its TLS and compression.
pub(crate) struct Traffic {
    written: AtomicU64,
    reads: AtomicU64,
    descriptor: Mutex<Option<Descriptor>>,
}

impl Traffic {
    pub(crate) fn probe(&self) -> Probe {
        lock(&self.descriptor).as_ref().map(Descriptor::probe).unwrap_or_default()
    }

    /// The bytes that the peer has taken, given what a probe has just found.
    pub(crate) fn taken(&self, probe: Probe) -> u64 {
        self.written.load(Relaxed).saturating_sub(probe.unacknowledged as u64)
    }

    /// A number that changes whenever something comes from the peer.
    #[cfg(feature = "http")]
    pub(crate) fn reads(&self) -> u64 {
        self.reads.load(Relaxed)
    }

    /// Whether the peer has closed a connection that was last used at `used_at`.
    ///
    /// A runtime learns that only when it polls for I/O, which one that is driven by `block_on`
    /// has not done since the last call.
    #[inline]
    pub(crate) fn has_closed_since(&self, used_at: Instant, now: Instant) -> bool {
        now - used_at >= STALE_AFTER
            && lock(&self.descriptor).as_ref().is_some_and(Descriptor::has_hung_up)
    }

    /// Makes closing the socket reset the connection, and discard what is unsent.
    pub(crate) fn reset_on_close(&self) {
        lock(&self.descriptor).iter().for_each(Descriptor::reset_on_close);
    }
}

/// Whether a peer may stop taking bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Backpressure {
    /// A server may, for as long as it is behind.
    Allowed,
    /// A client must keep taking the replies that it asked for.
    Limited,
}

struct Monitor {
    socket: Socket,
    traffic: Arc<Traffic>,
    limit: Duration,
    backpressure: Backpressure,
    /// Runs from a write that has to wait until the next flush ends.
    blocked: StallTimer,
    /// Since when TCP has been seen to retransmit, and the bytes taken until then.
    unacknowledged_since: Option<(Instant, u64)>,
    /// Set while written bytes may still be on this host.
    next_look: Option<Instant>,
    timer: Timer,
}

/// Wraps a bare socket. `limit` is `Limits::stall_timeout`.
pub(crate) fn monitor(
    socket: Socket,
    limit: Duration,
    backpressure: Backpressure,
) -> (Socket, Arc<Traffic>) {
    let descriptor = Mutex::new(Descriptor::of(&*socket as &dyn Any));
    let traffic =
        Arc::new(Traffic { written: AtomicU64::new(0), reads: AtomicU64::new(0), descriptor });
    let monitor = Monitor {
        socket,
        traffic: traffic.clone(),
        limit,
        backpressure,
        blocked: StallTimer::new(limit),
        unacknowledged_since: None,
        next_look: None,
        timer: Timer::default(),
    };
    (Box::new(monitor), traffic)
}

impl Monitor {
    /// Ready with the reason to give the connection up.
    fn poll_failure(&mut self, cx: &mut Context<'_>) -> Poll<io::Error> {
        while self.timer.poll(cx, earliest([self.next_look, self.blocked.deadline()])).is_ready() {
            if let Err(error) = self.look(Instant::now()) {
                // The other direction must fail too.
                self.next_look = Some(Instant::now());
                self.traffic.reset_on_close();
                return Poll::Ready(error);
            }
        }
        Poll::Pending
    }

    fn look(&mut self, now: Instant) -> io::Result<()> {
        let probe = self.traffic.probe();
        let is_blocked = self.blocked.deadline().is_some();
        if is_blocked {
            self.observe_blocked(now, probe);
            self.blocked.check(now, "writing to the peer")?;
        }
        self.next_look = (is_blocked || probe.unacknowledged > 0).then(|| self.look_after(now));
        if !lock(&self.traffic.descriptor).as_ref().is_some_and(Descriptor::is_retransmitting) {
            self.unacknowledged_since = None;
            return Ok(());
        }
        let taken = self.traffic.taken(probe);
        self.unacknowledged_since.take_if(|(_, before)| *before != taken);
        // Up to two intervals have passed before the first look that found this.
        if now - self.unacknowledged_since.get_or_insert((now, taken)).0 < self.limit / 8 * 5 {
            return Ok(());
        }
        let text = format!(
            "the peer's host has stopped acknowledging packets (Limits::stall_timeout is {:?})",
            self.limit
        );
        Err(io::Error::new(io::ErrorKind::TimedOut, text))
    }

    fn look_after(&self, now: Instant) -> Instant {
        instant_after(now, (self.limit / 8).max(Duration::from_millis(1)))
    }

    fn observe_blocked(&mut self, now: Instant, probe: Probe) {
        // A slow reader's window opens by whole segments, which can be just short of a full step.
        self.blocked.observe(now, 2 * self.traffic.taken(probe));
    }

    fn on_blocked<T>(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<T>> {
        if self.backpressure == Backpressure::Limited {
            self.observe_blocked(Instant::now(), self.traffic.probe());
        }
        self.poll_failure(cx).map(Err)
    }

    #[inline]
    fn on_write(
        &mut self,
        cx: &mut Context<'_>,
        write: Poll<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        let Poll::Ready(written) = write? else { return self.on_blocked(cx) };
        self.traffic.written.fetch_add(written as u64, Relaxed);
        if self.next_look.is_none() {
            self.next_look = Some(self.look_after(Instant::now()));
            // This starts the timer. A failure shows again in the next read or write.
            let _ = self.poll_failure(cx);
        }
        Poll::Ready(Ok(written))
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        *lock(&self.traffic.descriptor) = None;
    }
}

impl AsyncRead for Monitor {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        match Pin::new(&mut self.socket).poll_read(cx, buf) {
            Poll::Pending => self.poll_failure(cx).map(Err),
            read => {
                self.traffic.reads.fetch_add(1, Relaxed);
                read
            }
        }
    }
}

impl AsyncWrite for Monitor {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        let write = Pin::new(&mut self.socket).poll_write(cx, buf);
        self.on_write(cx, write)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let write = Pin::new(&mut self.socket).poll_write_vectored(cx, bufs);
        self.on_write(cx, write)
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Poll::Ready(flushed) = Pin::new(&mut self.socket).poll_flush(cx) else {
            return self.on_blocked(cx);
        };
        self.blocked.stop();
        Poll::Ready(flushed)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}
