//! Reading a socket into a deframer.

use std::cell::Cell;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use avro_ipc::Limits;
use bytes::Bytes;
use tokio_util::io::poll_read_buf;

use super::{Allowance, Deframer, Frame, Framing, Watch};
use crate::socket::Socket;
use crate::stall::Stall;

const READ_SIZE: usize = 64 * 1024;

thread_local! {
    /// Reads land here and are copied out at their true size, so an idle connection holds no
    /// buffer and a small message pins no large one.
    static SCRATCH: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// The incoming half of a connection.
pub(crate) struct Inbox {
    deframer: Deframer,
    stall: Stall,
    watch: Watch,
}

impl Inbox {
    pub(crate) fn new(framing: Framing, limits: &Limits, allowance: Option<Allowance>) -> Self {
        let deframer = Deframer::new(framing, limits.max_message_size, allowance).wary();
        Self {
            deframer,
            stall: Stall::new(limits.stall_timeout),
            watch: Watch::new(limits.busy_poll),
        }
    }

    /// The next message that has been read.
    #[inline]
    pub(crate) fn next(&mut self) -> io::Result<Option<Frame>> {
        self.deframer.next()
    }

    /// Changes as messages and large parts of them arrive.
    pub(crate) fn progress(&self) -> u64 {
        self.deframer.progress()
    }

    /// Whether any bytes have been read that [`next`](Self::next) has not given out.
    pub(crate) fn is_midway(&self) -> bool {
        self.deframer.is_midway()
    }

    /// The bytes of the last read that are yet to be cut into messages.
    #[inline]
    pub(crate) fn unparsed(&self) -> usize {
        self.deframer.unparsed()
    }

    /// Call it before the task sleeps, if a message is expected.
    pub(crate) fn watch(&mut self, cx: &mut Context<'_>) {
        self.watch.poll(cx);
    }

    /// Stops timing the peer, because it is we who are not reading.
    pub(crate) fn pause(&mut self) {
        self.stall.clear();
    }

    /// Reads once, after [`next`](Self::next) has given `None`. Zero means the end of the stream.
    pub(crate) fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        socket: &mut Socket,
    ) -> Poll<io::Result<usize>> {
        let direct =
            self.deframer.read_directly(|body| poll_read_buf(Pin::new(&mut *socket), cx, body));
        match direct.unwrap_or_else(|| self.poll_read_copying(cx, socket)) {
            // Few peers end TLS or zlib properly, and the framing shows any truncation.
            Poll::Ready(Err(error)) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Poll::Ready(Ok(0))
            }
            Poll::Pending if self.deframer.is_midway() => {
                self.stall.poll(cx, self.deframer.progress(), "an incoming message").map(Err)
            }
            Poll::Pending => {
                self.stall.clear();
                Poll::Pending
            }
            ready => {
                self.watch.arrived();
                ready
            }
        }
    }

    fn poll_read_copying(
        &mut self,
        cx: &mut Context<'_>,
        socket: &mut Socket,
    ) -> Poll<io::Result<usize>> {
        let mut scratch = SCRATCH.take();
        scratch.clear();
        scratch.reserve(READ_SIZE);
        let read = poll_read_buf(Pin::new(socket), cx, &mut scratch);
        if !scratch.is_empty() {
            self.deframer.feed(Bytes::copy_from_slice(&scratch));
        }
        SCRATCH.set(scratch);
        read
    }
}
