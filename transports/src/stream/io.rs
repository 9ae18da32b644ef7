//! Moving bytes between a socket and a connection's state.

use std::cell::Cell;
use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::ops::Deref;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use avro_ipc::proto::framing::{Deframer, Outbox, READ_SIZE};
use bytes::BufMut;
use tokio::io::AsyncWrite;
use tokio_util::io::poll_read_buf;

use crate::net::socket::Socket;

const MAX_SLICES: usize = 64;

thread_local! {
    /// Reads land here and each message is copied out, so an idle connection holds no buffer and a
    /// small message keeps no large one alive.
    static SCRATCH: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// How a driver's poll ended, other than by waiting.
pub(super) enum Turn {
    /// There is more to do, after other tasks and the runtime's I/O have had their turn.
    Yield,
    Finished,
}

/// Polls `work` until it has finished.
pub(super) async fn drive(mut work: impl FnMut(&mut Context<'_>) -> Poll<Turn>) {
    while let Turn::Yield = poll_fn(&mut work).await {
        tokio::task::yield_now().await;
    }
}

/// The bytes of one read. They are empty if they went straight into their message.
pub(super) struct Received(Vec<u8>);

impl Deref for Received {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Received {
    fn drop(&mut self) {
        self.0.clear();
        SCRATCH.set(std::mem::take(&mut self.0));
    }
}

/// Reads up to `size` bytes for `deframer`. `None` is the end of the stream.
pub(super) fn poll_read(
    cx: &mut Context<'_>,
    socket: &mut Socket,
    deframer: &mut Deframer,
    size: usize,
) -> Poll<io::Result<Option<Received>>> {
    let mut received = Received(SCRATCH.take());
    let direct = deframer.read_directly(|body| poll_read_buf(Pin::new(&mut *socket), cx, body));
    let read = ready!(direct.unwrap_or_else(|| {
        received.0.reserve(READ_SIZE);
        poll_read_buf(Pin::new(socket), cx, &mut (&mut received.0).limit(size))
    }));
    Poll::Ready(match read {
        // Few peers end TLS or zlib properly, and the framing shows any truncation.
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
        read => read.map(|count| (count > 0).then_some(received)),
    })
}

/// Ready once the socket has taken all of `outbox`, and has been flushed.
pub(super) fn poll_send(
    cx: &mut Context<'_>,
    socket: &mut Socket,
    outbox: &mut Outbox,
) -> Poll<io::Result<()>> {
    while !outbox.is_written() {
        match ready!(poll_write(cx, socket, outbox))? {
            0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
            count => outbox.advance(count),
        }
    }
    Pin::new(socket).poll_flush(cx)
}

fn poll_write(
    cx: &mut Context<'_>,
    socket: &mut Socket,
    outbox: &Outbox,
) -> Poll<io::Result<usize>> {
    let mut rest = outbox.chunks();
    match (rest.next().unwrap_or_default(), rest.next()) {
        (only, None) => Pin::new(socket).poll_write(cx, only),
        (first, Some(second)) => {
            let chunks = [first, second].into_iter().chain(rest).take(MAX_SLICES);
            Pin::new(socket).poll_write_vectored(cx, &chunks.map(IoSlice::new).collect::<Vec<_>>())
        }
    }
}
