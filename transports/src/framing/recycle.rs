//! Reusing the buffers of large messages.
//!
//! Allocators give large blocks back to the kernel, and faulting their pages in again took longer
//! than receiving the message.

use std::ops::RangeInclusive;
use std::sync::Mutex;

use avro_ipc::codec::prefer_huge_pages;
use bytes::Bytes;

use crate::lock;

const SIZES: RangeInclusive<usize> = 64 * 1024..=8 << 20;
/// The most that the whole process keeps.
const MAX_KEPT_BYTES: usize = 16 << 20;

/// Empty buffers, the most recently used last.
static KEPT: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

/// Gives `body` room for `wanted` bytes in all, with a kept buffer if one fits.
pub(super) fn grow(body: &mut Vec<u8>, wanted: usize) {
    if SIZES.contains(&wanted) {
        let mut kept = lock(&KEPT);
        if let Some(at) =
            kept.iter().rposition(|buffer| (wanted..2 * wanted).contains(&buffer.capacity()))
        {
            let mut buffer = kept.remove(at);
            drop(kept);
            buffer.extend_from_slice(body);
            *body = buffer;
        }
    }
    body.reserve_exact(wanted - body.len());
    prefer_huge_pages(body);
}

/// Freezes `body`, whose buffer is kept once the last value sliced from it is dropped.
pub(super) fn share(body: Vec<u8>) -> Bytes {
    if SIZES.contains(&body.capacity()) { Bytes::from_owner(Lent(body)) } else { body.into() }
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
