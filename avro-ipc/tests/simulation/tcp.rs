//! One TCP connection, as Linux has it: buffers, a window, delay, half-closes and resets.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::rc::Rc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use avro_ipc::proto::framing::Outbox;
use avro_ipc::proto::server::Probe;
use avro_ipc::proto::time::earliest;
use bytes::{Bytes, BytesMut};
use tokio::time::Instant;

use crate::executor::{Timer, elapsed, now, spawn, until};
use crate::history::trace;

/// What is the same in both directions of a connection.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    pub(crate) delay: Duration,
    pub(crate) bytes_per_second: usize,
    pub(crate) segment: usize,
    pub(crate) send_buffer: usize,
}

enum Packet {
    Data(Bytes),
    Ack(usize),
    /// The reader has made room for this many more bytes.
    Window(usize),
    Fin,
    Reset,
}

/// What one host knows of the connection.
#[derive(Default)]
struct End {
    name: &'static str,
    unsent: BytesMut,
    in_flight: usize,
    window: usize,
    /// When the last segment will have left.
    busy_until: Option<Instant>,
    /// The packets that are on their way to the other end, and when each arrives.
    on_the_wire: VecDeque<(Instant, Packet)>,
    unread: BytesMut,
    is_shut_down: bool,
    has_sent_fin: bool,
    hung_up_at: Option<Duration>,
    is_reset: bool,
    /// Whether the program has closed its socket.
    is_closed: bool,
    program: Option<Waker>,
    is_writer_waiting: bool,
}

impl End {
    fn send(&mut self, link: &Link, packet: Packet) {
        self.on_the_wire.push_back((now() + link.delay, packet));
    }

    fn wake(&mut self) {
        self.program.take().into_iter().for_each(Waker::wake);
    }

    /// What has arrived can still be read, and what has not left never will.
    fn reset(&mut self) {
        if !self.is_reset && !self.unsent.is_empty() {
            trace!("{} resets, and discards {} unsent bytes", self.name, self.unsent.len());
        }
        (self.is_reset, self.unsent, self.in_flight) = (true, BytesMut::new(), 0);
        self.hung_up_at.get_or_insert_with(elapsed);
        self.wake();
    }

    fn abort(&mut self, link: &Link) {
        self.send(link, Packet::Reset);
        self.reset();
    }

    fn receive(&mut self, link: &Link, packet: Packet) {
        match packet {
            _ if self.is_reset => {}
            Packet::Data(_) if self.is_closed => self.abort(link),
            Packet::Data(bytes) => {
                self.unread.extend_from_slice(&bytes);
                self.send(link, Packet::Ack(bytes.len()));
                self.wake();
            }
            Packet::Ack(count) => {
                self.in_flight -= count;
                if std::mem::take(&mut self.is_writer_waiting) {
                    self.wake();
                }
            }
            Packet::Window(count) => self.window += count,
            Packet::Fin => {
                self.hung_up_at.get_or_insert_with(elapsed);
                self.wake();
            }
            Packet::Reset => self.reset(),
        }
    }

    /// Sends what it may, and says when to come back.
    fn transmit(&mut self, link: &Link, now: Instant) -> Option<Instant> {
        self.busy_until.take_if(|until| *until <= now);
        let size = self.unsent.len().min(self.window).min(link.segment);
        if size > 0 && self.busy_until.is_none() {
            let segment = self.unsent.split_to(size).freeze();
            self.send(link, Packet::Data(segment));
            (self.window, self.in_flight) = (self.window - size, self.in_flight + size);
            let seconds = size as f64 / link.bytes_per_second as f64;
            self.busy_until = Some(now + Duration::from_secs_f64(seconds));
        }
        if self.is_shut_down && self.unsent.is_empty() && !self.has_sent_fin && !self.is_reset {
            self.has_sent_fin = true;
            self.send(link, Packet::Fin);
        }
        let next_segment = self.busy_until.filter(|_| self.unsent.len().min(self.window) > 0);
        earliest([next_segment, self.on_the_wire.front().map(|(arrival, _)| *arrival)])
    }
}

pub(crate) struct Connection {
    link: Link,
    ends: [End; 2],
    stalled_until: Option<Instant>,
    kernel: Option<Waker>,
}

impl Connection {
    /// Lets no packet through before `until`.
    pub(crate) fn stall(&mut self, until: Instant) {
        self.stalled_until = Some(until);
    }

    /// Resets both ends, and loses what is between them.
    pub(crate) fn cut(&mut self) {
        for end in &mut self.ends {
            end.on_the_wire.clear();
            end.reset();
        }
    }

    fn move_packets(&mut self, now: Instant) -> Option<Instant> {
        if self.stalled_until.is_some_and(|until| until > now) {
            return self.stalled_until;
        }
        for from in 0..2 {
            while self.ends[from].on_the_wire.front().is_some_and(|(arrival, _)| *arrival <= now)
                && let Some((_, packet)) = self.ends[from].on_the_wire.pop_front()
            {
                self.ends[1 - from].receive(&self.link, packet);
            }
        }
        earliest(self.ends.each_mut().map(|end| end.transmit(&self.link, now)))
    }
}

/// Connects two hosts, each given by its name and the size of its receive buffer.
pub(crate) fn connect(link: Link, hosts: [(&'static str, usize); 2]) -> [Socket; 2] {
    let ends = [0, 1].map(|i| End { name: hosts[i].0, window: hosts[1 - i].1, ..End::default() });
    let shared =
        Rc::new(RefCell::new(Connection { link, ends, stalled_until: None, kernel: None }));
    let sockets = [0, 1].map(|side| Socket { connection: shared.clone(), side, written: 0 });
    let mut timer = Timer::default();
    let kernel = poll_fn(move |cx| {
        let mut connection = shared.borrow_mut();
        if connection.ends.iter().all(|end| end.is_closed) {
            return Poll::Ready(());
        }
        connection.kernel = Some(cx.waker().clone());
        while timer.poll(cx, connection.move_packets(now())).is_ready() {}
        Poll::Pending
    });
    spawn("tcp", kernel);
    sockets
}

/// A program's end of a connection, which dropping closes. One task uses it at a time.
pub(crate) struct Socket {
    pub(crate) connection: Rc<RefCell<Connection>>,
    side: usize,
    written: u64,
}

impl Socket {
    fn with<T>(&self, call: impl FnOnce(&mut End, &Link) -> T) -> T {
        let Connection { link, ends, .. } = &mut *self.connection.borrow_mut();
        call(&mut ends[self.side], link)
    }

    fn wake_kernel(&self) {
        self.connection.borrow_mut().kernel.take().into_iter().for_each(Waker::wake);
    }

    /// Reads up to `size` bytes. `None` is the end of the stream.
    pub(crate) fn poll_read(
        &self,
        cx: &Context<'_>,
        size: usize,
    ) -> Poll<io::Result<Option<Bytes>>> {
        let read = ready!(self.with(|end, link| match size.min(end.unread.len()) {
            0 if end.is_reset => Poll::Ready(Err(io::ErrorKind::ConnectionReset.into())),
            0 if end.hung_up_at.is_some() => Poll::Ready(Ok(None)),
            0 => {
                end.program = Some(cx.waker().clone());
                Poll::Pending
            }
            size => {
                end.send(link, Packet::Window(size));
                Poll::Ready(Ok(Some(end.unread.split_to(size).freeze())))
            }
        }));
        self.wake_kernel();
        Poll::Ready(read)
    }

    pub(crate) fn poll_write(&mut self, cx: &Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let size = ready!(self.with(|end, link| {
            let size = bytes.len().min(link.send_buffer - end.unsent.len() - end.in_flight);
            if end.is_reset || end.is_shut_down {
                return Poll::Ready(Err(io::Error::from(io::ErrorKind::BrokenPipe)));
            } else if size == 0 {
                (end.program, end.is_writer_waiting) = (Some(cx.waker().clone()), true);
                return Poll::Pending;
            }
            end.unsent.extend_from_slice(&bytes[..size]);
            Poll::Ready(Ok(size))
        }))?;
        self.written += size as u64;
        self.wake_kernel();
        Poll::Ready(Ok(size))
    }

    /// Writes the rest of `outbox`, and shows `tap` what the socket takes.
    pub(crate) fn poll_send(
        &mut self,
        cx: &Context<'_>,
        outbox: &mut Outbox,
        mut tap: impl FnMut(&[u8]),
    ) -> Poll<io::Result<()>> {
        loop {
            let Some(chunk) = outbox.chunks().next() else { return Poll::Ready(Ok(())) };
            let size = ready!(self.poll_write(cx, chunk))?;
            tap(&chunk[..size]);
            outbox.advance(size);
        }
    }

    pub(crate) fn shut_down(&self) {
        if !self.with(|end, _| std::mem::replace(&mut end.is_shut_down, true)) {
            trace!("{} half-closes", self.with(|end, _| end.name));
            self.wake_kernel();
        }
    }

    pub(crate) fn abort(&self) {
        self.with(End::abort);
        self.wake_kernel();
    }

    /// Ends our half, and discards the peer's for up to a second.
    pub(crate) async fn close_gently(&self) {
        self.shut_down();
        let discard =
            async { while let Ok(Some(_)) = poll_fn(|cx| self.poll_read(cx, usize::MAX)).await {} };
        until(now() + Duration::from_secs(1), discard).await;
    }

    pub(crate) fn probe(&self) -> Probe {
        self.with(|end, _| Probe {
            unacknowledged: end.unsent.len() + end.in_flight,
            has_hung_up: end.hung_up_at.is_some(),
            is_gone: end.is_reset,
        })
    }

    /// The bytes that the peer's host has acknowledged.
    pub(crate) fn taken(&self) -> u64 {
        self.written - self.probe().unacknowledged as u64
    }

    /// When this host learnt that the peer had closed.
    pub(crate) fn hung_up_at(&self) -> Option<Duration> {
        self.with(|end, _| end.hung_up_at)
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.with(|end, link| {
            trace!("{} closes with {} bytes unread", end.name, end.unread.len());
            (end.is_closed, end.is_shut_down) = (true, true);
            if !end.unread.is_empty() {
                end.abort(link);
            }
        });
        self.wake_kernel();
    }
}
