//! Gathering outgoing messages, and writing each gathering with as few system calls as can be.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use avro_ipc::codec::Encoder;
use tokio::io::AsyncWrite;

use super::Framing;
use crate::socket::Socket;

const MIN_CAPACITY: usize = 256;
const MAX_CAPACITY: usize = 128 * 1024;
const MAX_SLICES: usize = 64;

/// Framed messages that wait to be written together. It holds no memory while it is empty.
#[derive(Default)]
pub(crate) struct Batch {
    bytes: Encoder,
    last_capacity: usize,
}

impl Batch {
    #[inline]
    pub(crate) fn encoder(&mut self) -> &mut Encoder {
        if self.bytes.capacity() == 0 {
            self.bytes =
                Encoder::with_capacity(self.last_capacity.clamp(MIN_CAPACITY, MAX_CAPACITY));
        }
        &mut self.bytes
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub(crate) fn take(&mut self, framing: Framing) -> Encoder {
        self.last_capacity = self.bytes.len().next_power_of_two().min(self.bytes.capacity());
        framing.pad(std::mem::take(&mut self.bytes))
    }
}

/// The batch that is being written. It belongs to the connection, so no caller can leave half of it.
#[derive(Default)]
pub(crate) struct Outbox {
    /// The bytes, and how many of them the socket has taken.
    sending: Option<(Encoder, usize)>,
}

impl Outbox {
    #[inline]
    pub(crate) fn is_idle(&self) -> bool {
        self.sending.is_none()
    }

    /// Call it only when [`is_idle`](Self::is_idle).
    pub(crate) fn load(&mut self, bytes: Encoder) {
        self.sending = Some((bytes, 0));
    }

    /// Ready once the kernel has all of the batch.
    pub(crate) fn poll_send(
        &mut self,
        cx: &mut Context<'_>,
        socket: &mut Socket,
    ) -> Poll<io::Result<()>> {
        let Some((bytes, written)) = &mut self.sending else { return Poll::Ready(Ok(())) };
        while *written < bytes.len() {
            match ready!(poll_write_from(cx, socket, bytes, *written))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => *written += count,
            }
        }
        ready!(Pin::new(socket).poll_flush(cx))?;
        self.sending = None;
        Poll::Ready(Ok(()))
    }
}

fn poll_write_from(
    cx: &mut Context<'_>,
    socket: &mut Socket,
    bytes: &Encoder,
    mut skip: usize,
) -> Poll<io::Result<usize>> {
    let mut rest = bytes.chunks().filter_map(|chunk| {
        let skipped = skip.min(chunk.len());
        skip -= skipped;
        Some(&chunk[skipped..]).filter(|rest| !rest.is_empty())
    });
    match (rest.next().unwrap_or_default(), rest.next()) {
        (only, None) => Pin::new(socket).poll_write(cx, only),
        (first, Some(second)) => {
            let slices: Vec<_> = [first, second]
                .into_iter()
                .chain(rest)
                .take(MAX_SLICES)
                .map(IoSlice::new)
                .collect();
            Pin::new(socket).poll_write_vectored(cx, &slices)
        }
    }
}
