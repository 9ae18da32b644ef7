//! Gathering outgoing messages, so that many share one write.

use crate::codec::{Encoder, Mark};

const MIN_CAPACITY: usize = 256;
const MAX_CAPACITY: usize = 128 * 1024;

/// Framed messages that wait to be written together. It holds no memory while it is empty.
#[derive(Debug, Default)]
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

    pub(crate) fn take(&mut self) -> Encoder {
        self.last_capacity = self.bytes.len().next_power_of_two().min(self.bytes.capacity());
        std::mem::take(&mut self.bytes)
    }
}

/// The messages that are being written. It belongs to the connection, so that no caller can leave
/// half a message behind.
#[derive(Debug, Default)]
pub struct Outbox {
    bytes: Encoder,
    written: usize,
}

impl From<Encoder> for Outbox {
    fn from(bytes: Encoder) -> Self {
        Self { bytes, written: 0 }
    }
}

impl Outbox {
    /// Whether it holds no messages, written or not.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// Whether the stream has taken every byte.
    #[inline]
    pub fn is_written(&self) -> bool {
        self.written == self.bytes.len()
    }

    /// The bytes that are left to write, in pieces that are never empty.
    pub fn chunks(&self) -> impl Iterator<Item = &[u8]> {
        let mut skip = self.written;
        self.bytes.chunks().filter_map(move |chunk| {
            let skipped = skip.min(chunk.len());
            skip -= skipped;
            Some(&chunk[skipped..]).filter(|rest| !rest.is_empty())
        })
    }

    /// Notes that the stream has taken `count` more bytes.
    #[inline]
    pub fn advance(&mut self, count: usize) {
        self.written += count;
    }

    pub(crate) fn len(&self) -> usize {
        self.bytes.len()
    }

    pub(crate) fn written(&self) -> usize {
        self.written
    }

    pub(crate) fn truncate(&mut self, mark: Mark) {
        self.bytes.truncate(mark);
    }
}
