//! The memory in which a message is gathered.
//!
//! Allocators give large blocks back to the kernel, and faulting their pages in again took longer
//! than receiving the message. So they are kept for the next.

use std::ops::RangeInclusive;
use std::sync::Mutex;

use bytes::buf::Limit;
use bytes::{Buf, BufMut, Bytes};

use crate::lock;

const LARGE_FROM: usize = 64 * 1024;
/// A large block starts just past a page's start, and so does a socket's buffer. AMD's Zen 3 copies
/// ten times slower between places that are under 32 bytes apart in their pages.
const LARGE_PADDING: usize = 2048;
const KEPT_SIZES: RangeInclusive<usize> = LARGE_FROM..=(8 << 20) + LARGE_PADDING;
/// The most that the whole process keeps.
const MAX_KEPT_BYTES: usize = 16 << 20;

/// Empty blocks, the most recently used last.
static KEPT: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

#[derive(Default)]
pub(super) struct Buffer {
    block: Vec<u8>,
    padding: usize,
}

impl Buffer {
    pub(super) fn len(&self) -> usize {
        self.block.len() - self.padding
    }

    pub(super) fn capacity(&self) -> usize {
        self.block.capacity() - self.padding
    }

    pub(super) fn extend(&mut self, bytes: &[u8]) {
        self.block.extend_from_slice(bytes);
    }

    /// Takes up to `most` more bytes.
    pub(super) fn end(&mut self, most: usize) -> Limit<&mut Vec<u8>> {
        (&mut self.block).limit(most)
    }

    /// Makes room for `wanted` bytes in all, with a kept block if one fits.
    pub(super) fn grow(&mut self, wanted: usize) {
        let padding = if wanted < LARGE_FROM { 0 } else { LARGE_PADDING };
        let size = padding + wanted;
        let fresh = || (padding != self.padding).then(|| Vec::with_capacity(size));
        if let Some(mut block) = take_kept(size).or_else(fresh) {
            block.resize(padding, 0);
            block.extend_from_slice(&self.block[self.padding..]);
            *self = Self { block, padding };
        }
        self.block.reserve_exact(size - self.block.len());
    }

    /// A large block is kept once the last value sliced from it is dropped.
    pub(super) fn share(mut self) -> Bytes {
        // Those values keep all of the block alive.
        if self.capacity() / 2 > self.len().max(LARGE_FROM / 4) {
            self.block.shrink_to_fit();
        }
        let is_kept = KEPT_SIZES.contains(&self.block.capacity());
        let mut bytes =
            if is_kept { Bytes::from_owner(Lent(self.block)) } else { self.block.into() };
        bytes.advance(self.padding);
        bytes
    }
}

fn take_kept(size: usize) -> Option<Vec<u8>> {
    let mut kept = KEPT_SIZES.contains(&size).then(|| lock(&KEPT))?;
    let at = kept.iter().rposition(|block| (size..2 * size).contains(&block.capacity()))?;
    Some(kept.remove(at))
}

struct Lent(Vec<u8>);

impl AsRef<[u8]> for Lent {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        self.0.clear();
        let mut kept = lock(&KEPT);
        kept.push(std::mem::take(&mut self.0));
        let mut size: usize = kept.iter().map(Vec::capacity).sum();
        while size > MAX_KEPT_BYTES {
            size -= kept.remove(0).capacity();
        }
    }
}
