//! Reading and writing buffers, each behind its length.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;

use crate::Limits;
use crate::codec::Encoder;
use crate::proto::framing::Outbox;
use crate::proto::memory::{Account, Charge, Usage};

/// The least that TCP puts in one segment. A length that ends within it arrives in one piece.
const SEGMENT: usize = 536;
pub(super) const TERMINATOR: [u8; 4] = [0; 4];

/// Follows the buffers of a stream that arrives in any pieces.
#[derive(Debug, Default)]
pub(super) struct Buffers {
    length: u32,
    length_bytes: usize,
    bytes_left: usize,
}

pub(super) enum Piece<'a> {
    /// A buffer of this length begins.
    Length(u32),
    /// Some of a buffer's bytes, and whether they are its last.
    Bytes(&'a [u8], bool),
}

impl Buffers {
    /// Takes the next piece off `input`. `None` means that `input` is used up.
    pub(super) fn next<'a>(&mut self, input: &mut &'a [u8]) -> Option<Piece<'a>> {
        if self.bytes_left > 0 {
            let bytes = input.split_off(..self.bytes_left.min(input.len()))?;
            self.bytes_left -= bytes.len();
            return (!bytes.is_empty()).then_some(Piece::Bytes(bytes, self.bytes_left == 0));
        }
        while self.length_bytes < 4 {
            self.length = self.length << 8 | u32::from(*input.split_off_first()?);
            self.length_bytes += 1;
        }
        (self.length_bytes, self.bytes_left) = (0, self.length as usize);
        Some(Piece::Length(self.length))
    }
}

/// Gathers the messages that our own connection writes.
#[derive(Debug)]
pub(super) struct Messages {
    buffers: Buffers,
    message: Vec<u8>,
    max_size: usize,
    charge: Charge,
}

impl Messages {
    pub(super) fn new(limits: &Limits, account: &Arc<Account>) -> Self {
        let (max_size, charge) = (limits.max_message_size, account.charge(Usage::Replies));
        Self { buffers: Buffers::default(), message: Vec::new(), max_size, charge }
    }

    /// Takes bytes off `input` until a message ends.
    pub(super) fn gather(&mut self, input: &mut &[u8]) -> Option<Bytes> {
        loop {
            match self.buffers.next(input)? {
                Piece::Length(0) => {
                    self.charge.set(0);
                    return Some(std::mem::take(&mut self.message).into());
                }
                Piece::Length(length) => {
                    self.message.reserve_exact(self.max_size.min(length as usize));
                    self.charge.set(self.message.capacity());
                }
                Piece::Bytes(bytes, _) => self.message.extend_from_slice(bytes),
            }
        }
    }
}

/// The buffers that wait to be written, in writes that have their lengths near the start.
#[derive(Debug)]
pub(super) struct Writes {
    ready: VecDeque<Outbox>,
    last: Encoder,
    size: usize,
    charge: Charge,
}

impl Writes {
    pub(super) fn new(account: &Arc<Account>) -> Self {
        let charge = account.charge(Usage::Replies);
        Self { ready: VecDeque::new(), last: Encoder::new(), size: 0, charge }
    }

    pub(super) fn buffer(&mut self, bytes: &Bytes) {
        if self.last.len() + TERMINATOR.len() > SEGMENT {
            self.end_write();
        }
        self.unframed(&(bytes.len() as u32).to_be_bytes());
        self.last.raw_shared(bytes);
        self.count(bytes.len());
    }

    pub(super) fn constant(&mut self, bytes: &'static [u8]) {
        self.buffer(&Bytes::from_static(bytes));
    }

    pub(super) fn terminator(&mut self) {
        self.constant(&[]);
    }

    pub(super) fn unframed(&mut self, bytes: &[u8]) {
        self.last.raw(bytes);
        self.count(bytes.len());
    }

    fn count(&mut self, size: usize) {
        self.size += size;
        self.charge.set(self.size);
    }

    fn end_write(&mut self) {
        if !self.last.is_empty() {
            self.ready.push_back(std::mem::take(&mut self.last).into());
        }
    }

    pub(super) fn next(&mut self) -> Option<&mut Outbox> {
        self.end_write();
        if self.ready.front().is_some_and(Outbox::is_written) {
            self.ready.pop_front();
        }
        if self.ready.is_empty() {
            self.size = 0;
            self.charge.set(0);
        }
        self.ready.front_mut()
    }
}

pub(super) fn encoded(write: impl FnOnce(&mut Encoder)) -> Bytes {
    let mut out = Encoder::new();
    write(&mut out);
    out.into_bytes()
}

/// Appends `bytes` as one buffer.
pub(super) fn push_buffer(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend((bytes.len() as u32).to_be_bytes());
    out.extend(bytes);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proto::memory::MemoryBudget;

    #[test]
    fn every_length_ends_in_the_first_segment_of_its_write() {
        let budget = MemoryBudget::new(&Limits::default());
        for (size, expected) in [
            (1, &[18][..]),
            (SEGMENT - 17, &[SEGMENT]),
            (SEGMENT - 16, &[SEGMENT - 3, 4]),
            (100_000, &[100_004, 13]),
        ] {
            let mut writes = Writes::new(&budget.account());
            writes.buffer(&vec![7; size].into());
            writes.constant(b"small");
            writes.terminator();
            assert!(budget.used() >= size);
            let mut sizes = Vec::new();
            while let Some(outbox) = writes.next() {
                sizes.push(outbox.len());
                outbox.advance(outbox.len());
            }
            assert_eq!((&sizes[..], budget.used()), (expected, 0));
        }
    }
}
