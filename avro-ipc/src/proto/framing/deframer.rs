//! Cutting messages out of bytes that arrive in any pieces.

use std::io;
use std::sync::Arc;

use bytes::buf::Limit;
use bytes::{Buf, BufMut, Bytes};

use super::{Framing, foreign, invalid_data};
use crate::limits::too_large;
use crate::proto::memory::{Account, Charge, Usage};
use crate::{Error, Limits};

/// The most that [`Deframer::read_size`] allows at a time.
pub const READ_SIZE: usize = 64 * 1024;
/// What a connection may still read when memory is short.
const SMALL_READ_SIZE: usize = 1024;
/// Tiny calls take about this many times their size once they are queued.
const EXPANSION: usize = 8;
/// From this many missing bytes on, a buffer is read straight into its message.
const DIRECT_FROM: usize = 16 * 1024;
/// How much of a refused message is kept, to find the call that it was.
const BEGINNING: usize = 64 * 1024;

/// One message.
#[derive(Debug)]
pub struct Frame {
    /// Zero in a framing without serials.
    pub serial: u32,
    /// The whole message, in an allocation of its own, or only its beginning if it is refused.
    pub bytes: Bytes,
    /// Why the rest of the message is being thrown away.
    pub refusal: Option<Error>,
}

/// Cuts messages out of a stream, within the limits on their size and on memory.
#[derive(Debug)]
pub struct Deframer {
    framing: Framing,
    max_size: usize,
    /// The setting that `max_size` comes from.
    setting: &'static str,
    account: Arc<Account>,
    /// The first bytes of a header or a length whose rest has not come.
    leftover: Vec<u8>,
    partial: Option<Box<Partial>>,
    /// The size of the last message gathered. A peer that has sent so much may reserve as much.
    proven_size: usize,
    /// Whether the first bytes have yet to be checked for another protocol.
    checks_protocol: bool,
    received: u64,
}

/// A message that is being gathered from several buffers or reads.
#[derive(Debug)]
struct Partial {
    serial: u32,
    /// The buffers after the current one, where the framing counts them.
    buffers_left: Option<u32>,
    /// The bytes that the current buffer still lacks.
    bytes_left: usize,
    /// `None` once the message is refused.
    body: Option<(Vec<u8>, Charge)>,
}

impl Deframer {
    /// A deframer whose unfinished messages are charged to `account`.
    pub fn new(framing: Framing, limits: &Limits, account: Arc<Account>) -> Self {
        let (max_size, setting) = account.budget().largest_message(limits);
        Self {
            framing,
            max_size,
            setting,
            account,
            leftover: Vec::new(),
            partial: None,
            proven_size: 0,
            checks_protocol: false,
            received: 0,
        }
    }

    /// Makes the first bytes fail if they are those of another protocol, such as HTTP or TLS.
    #[must_use]
    pub fn checking_protocol(self) -> Self {
        Self { checks_protocol: true, ..self }
    }

    /// Whether part of a message has arrived.
    #[inline]
    pub fn is_midway(&self) -> bool {
        self.partial.is_some() || !self.leftover.is_empty()
    }

    /// The bytes that have arrived so far.
    pub fn received(&self) -> u64 {
        self.received
    }

    /// How many bytes may be fed next. Zero means that the reader must wait for memory.
    #[inline]
    pub fn read_size(&mut self) -> usize {
        let growth = |size| self.partial.as_ref().map_or(0, |p| p.growth(size, self.max_size));
        for size in [READ_SIZE, SMALL_READ_SIZE] {
            if self.account.has_room_to_receive(growth(size) + size * EXPANSION) {
                return size;
            }
        }
        let Some(partial) = &mut self.partial else { return 0 };
        // Reading no further than this buffer and the next length lets no later messages in.
        let rest = (partial.bytes_left + 4 - self.leftover.len()).min(READ_SIZE);
        let more = partial.growth(rest, self.max_size);
        let goes_on = more == 0 || partial.body.as_mut().is_some_and(|(_, it)| it.overdraw(more));
        if goes_on { rest } else { 0 }
    }

    /// Takes the next bytes of the stream, and hands each message that they end to `receive`.
    ///
    /// # Errors
    /// Fails with `InvalidData` if the stream cannot be followed any further.
    #[inline]
    pub fn feed(&mut self, bytes: &[u8], mut receive: impl FnMut(Frame)) -> io::Result<()> {
        self.received += bytes.len() as u64;
        let mut joined = std::mem::take(&mut self.leftover);
        let mut input = bytes;
        if !joined.is_empty() {
            joined.extend_from_slice(bytes);
            input = &joined;
        }
        if self.checks_protocol {
            if foreign::detect(input, self.framing) {
                return Err(foreign::error(input));
            }
            self.checks_protocol = input.len() < self.header_size();
        }
        loop {
            match self.take_whole(&mut input) {
                Some(frame) => receive(frame),
                None => match self.gather(&mut input)? {
                    Some(frame) => receive(frame),
                    None => break,
                },
            }
        }
        self.leftover = input.to_vec();
        Ok(())
    }

    /// Lets `read` put a large buffer's bytes straight into their message, if one is awaited.
    /// Call it only if [`read_size`](Self::read_size) is not zero, and [`feed`](Self::feed) an
    /// empty slice afterwards.
    pub fn read_directly<T>(
        &mut self,
        read: impl FnOnce(&mut Limit<&mut Vec<u8>>) -> T,
    ) -> Option<T> {
        let partial = self.partial.as_mut().filter(|partial| partial.bytes_left >= DIRECT_FROM)?;
        let (body, _) = partial.body.as_mut()?;
        if body.capacity() - body.len() < DIRECT_FROM {
            return None;
        }
        let (before, room) = (body.len(), body.capacity() - body.len());
        let result = read(&mut body.limit(partial.bytes_left.min(room)));
        partial.bytes_left -= body.len() - before;
        self.received += (body.len() - before) as u64;
        Some(result)
    }

    fn header_size(&self) -> usize {
        if self.framing == Framing::Netty { 8 } else { 4 }
    }

    /// Copies out a message of one buffer that has arrived whole, as most do.
    #[inline]
    fn take_whole(&self, input: &mut &[u8]) -> Option<Frame> {
        if self.partial.is_some() {
            return None;
        }
        let word = |at: usize| Some(u32::from_be_bytes(*input.get(at..)?.first_chunk()?));
        let (serial, start, size, trailer) = match self.framing {
            Framing::Netty if word(4)? == 1 => (word(0)?, 12, word(8)? as usize, 0),
            Framing::Plain if word(0)? > 0 && word((word(0)? as usize).checked_add(4)?)? == 0 => {
                (0, 4, word(0)? as usize, 4)
            }
            _ => return None,
        };
        if size > self.max_size || size > input.len() - start {
            return None;
        }
        let bytes = Bytes::copy_from_slice(&input[start..start + size]);
        input.advance(start + size + trailer);
        Some(Frame { serial, bytes, refusal: None })
    }

    fn gather(&mut self, input: &mut &[u8]) -> io::Result<Option<Frame>> {
        loop {
            let Some(partial) = &mut self.partial else {
                if input.len() < self.header_size() {
                    return Ok(None);
                }
                self.partial = Some(Box::new(self.begin(input)?));
                continue;
            };
            let arrived = partial.bytes_left.min(input.len());
            partial.append(&input[..arrived], self.proven_size, self.max_size);
            input.advance(arrived);

            let counted_out = partial.buffers_left == Some(0);
            if partial.bytes_left > 0 || (!counted_out && input.len() < 4) {
                return Ok(None);
            }
            let length = if counted_out { 0 } else { input.get_i32() };
            if counted_out || (self.framing == Framing::Plain && length == 0) {
                match self.finish() {
                    Some(frame) => return Ok(Some(frame)),
                    None => continue,
                }
            }
            partial.buffers_left = partial.buffers_left.map(|left| left - 1);
            partial.bytes_left = usize::try_from(length)
                .map_err(|_| invalid_data(format!("a buffer has the negative length {length}")))?;
            let size = partial.body.as_ref().map_or(0, |(body, _)| body.len() + partial.bytes_left);
            if size > self.max_size {
                let at_least = if partial.buffers_left == Some(0) { "" } else { "at least " };
                let size = format!("{at_least}{size}");
                let refusal = too_large("a message", size, self.max_size, self.setting);
                return Ok(partial.refuse(refusal, input));
            }
        }
    }

    fn begin(&self, input: &mut &[u8]) -> io::Result<Partial> {
        let (serial, count) = match self.framing {
            Framing::Netty => (input.get_u32(), Some(input.get_u32())),
            Framing::Plain => (0, None),
        };
        // Every byte may have a buffer of its own, and Java adds a few empty ones.
        let most = self.max_size.saturating_add(4).min(i32::MAX as usize);
        if let Some(count) = count.filter(|&count| count as usize > most) {
            let (count, limit, setting) = (count as i32, self.max_size, self.setting);
            return Err(invalid_data(format!(
                "a message cannot have {count} buffers and be within the limit of {limit} bytes \
                 ({setting})"
            )));
        }
        let body = Some((Vec::new(), self.account.charge(Usage::Arriving)));
        Ok(Partial { serial, buffers_left: count, bytes_left: 0, body })
    }

    fn finish(&mut self) -> Option<Frame> {
        let Partial { serial, body, .. } = *self.partial.take()?;
        let (body, _charge) = body?;
        self.proven_size = body.len();
        Some(Frame { serial, bytes: body.into_boxed_slice().into(), refusal: None })
    }
}

impl Partial {
    /// The bytes that the body must grow by, at most, to take the next `arriving` ones.
    fn growth(&self, arriving: usize, max_size: usize) -> usize {
        let Some((body, _)) = &self.body else { return 0 };
        // No length is followed by a buffer within its own four bytes.
        let ends = self.buffers_left == Some(0) || arriving <= self.bytes_left + 4;
        let needed = if ends { arriving.min(self.bytes_left) } else { arriving };
        self.capacity_for(body, needed, 0, max_size) - body.capacity()
    }

    /// The peer has only promised the rest of the buffer, so it gets room for four times what it
    /// has sent, or for as much as it has `proven` before.
    fn capacity_for(&self, body: &Vec<u8>, needed: usize, proven: usize, max_size: usize) -> usize {
        if body.capacity() - body.len() >= needed {
            return body.capacity();
        }
        let declared = body.len() + self.bytes_left.max(needed);
        let wanted = declared.min(proven.max(4 * (body.len() + needed)));
        // At least doubling keeps a message of many buffers linear.
        let least = if self.buffers_left == Some(0) { 0 } else { 2 * body.capacity() };
        wanted.max(least).min(max_size).max(body.capacity())
    }

    fn append(&mut self, bytes: &[u8], proven: usize, max_size: usize) {
        if let Some((mut body, mut charge)) = self.body.take() {
            let mut wanted = self.capacity_for(&body, bytes.len(), proven, max_size);
            if wanted > body.capacity() {
                if !charge.account().has_room_to_receive(wanted - body.capacity()) {
                    wanted = self.capacity_for(&body, bytes.len(), 0, max_size);
                }
                charge.set(wanted);
                body.reserve_exact(wanted - body.len());
            }
            body.extend_from_slice(bytes);
            self.body = Some((body, charge));
        }
        self.bytes_left -= bytes.len();
    }

    /// Gives the refusal at once. The rest of the message is skipped as it comes.
    fn refuse(&mut self, refusal: Error, input: &[u8]) -> Option<Frame> {
        let (mut beginning, _) = self.body.take()?;
        if beginning.len() < BEGINNING {
            beginning.extend_from_slice(&input[..self.bytes_left.min(input.len())]);
        }
        Some(Frame { serial: self.serial, bytes: beginning.into(), refusal: Some(refusal) })
    }
}

#[cfg(test)]
mod tests;
