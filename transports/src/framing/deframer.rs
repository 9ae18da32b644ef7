//! Cutting messages out of bytes that arrive in any pieces. It does no I/O.

use std::io;

use avro_ipc::Error;
use avro_ipc::wire::too_large;
use bytes::buf::Limit;
use bytes::{Buf, Bytes};

use super::buffer::Buffer;
use super::{Allowance, Framing, foreign};
use crate::socket::nonsense;
use crate::stall::PROGRESS_STEP;

/// From this many missing bytes on, a buffer is read straight into its message.
const DIRECT_FROM: usize = 16 * 1024;

pub(crate) struct Frame {
    /// Zero in a framing without serials.
    pub(crate) serial: u32,
    /// The whole message, or only its beginning if it is refused.
    pub(crate) bytes: Bytes,
    /// Why the rest of the message is being thrown away.
    pub(crate) refusal: Option<Error>,
}

pub(crate) struct Deframer {
    framing: Framing,
    max_size: usize,
    allowance: Option<Allowance>,
    input: Bytes,
    partial: Option<Partial>,
    /// The size of the last message gathered. A peer that has sent so much may reserve as much.
    proven_size: usize,
    /// Whether the first bytes have yet to be checked for another protocol.
    wary: bool,
    messages: u64,
    received: u64,
}

/// A message that is being gathered from several buffers or reads.
struct Partial {
    serial: u32,
    /// Netty framing only.
    buffers_left: u32,
    /// Of the current buffer.
    bytes_left: usize,
    /// `None` once the message is refused.
    body: Option<Buffer>,
}

impl Deframer {
    pub(crate) fn new(framing: Framing, max_size: usize, allowance: Option<Allowance>) -> Self {
        Self {
            framing,
            max_size,
            allowance,
            input: Bytes::new(),
            partial: None,
            proven_size: 0,
            wary: false,
            messages: 0,
            received: 0,
        }
    }

    /// Makes the first bytes fail if they are those of another protocol.
    pub(crate) fn wary(self) -> Self {
        Self { wary: true, ..self }
    }

    /// Adds bytes. Call it only when [`next`](Self::next) has given `None`.
    pub(crate) fn feed(&mut self, bytes: Bytes) {
        self.received += bytes.len() as u64;
        // What is left is at most part of a header.
        self.input =
            if self.input.is_empty() { bytes } else { [&self.input[..], &bytes].concat().into() };
    }

    /// Whether part of a message has arrived.
    #[inline]
    pub(crate) fn is_midway(&self) -> bool {
        self.partial.is_some() || !self.input.is_empty()
    }

    #[inline]
    pub(crate) fn unparsed(&self) -> usize {
        self.input.len()
    }

    /// Changes with each message and each 64 KiB, so that a trickle does not count.
    pub(crate) fn progress(&self) -> u64 {
        self.messages + self.received / PROGRESS_STEP
    }

    /// The next message. An error means that the stream cannot be followed any further.
    #[inline]
    pub(crate) fn next(&mut self) -> io::Result<Option<Frame>> {
        if self.wary {
            if foreign::detect(&self.input, self.framing) {
                return Err(foreign::error(&self.input));
            }
            self.wary = self.input.len() < self.header_size();
        }
        let frame = match self.take_whole() {
            Some(frame) => Some(frame),
            None => self.gather()?,
        };
        self.messages += u64::from(frame.is_some());
        if self.input.is_empty() {
            // An empty slice would keep the last read alive on an idle connection.
            self.input = Bytes::new();
        }
        Ok(frame)
    }

    fn header_size(&self) -> usize {
        if self.framing == Framing::Netty { 8 } else { 4 }
    }

    /// Slices out a message of one buffer that has arrived whole, as most do.
    #[inline]
    fn take_whole(&mut self) -> Option<Frame> {
        if self.partial.is_some() {
            return None;
        }
        let word = |at: usize| Some(u32::from_be_bytes(*self.input.get(at..)?.first_chunk()?));
        let (serial, start, size, trailer) = match self.framing {
            Framing::Netty if word(4)? == 1 => (word(0)?, 12, word(8)? as usize, 0),
            Framing::Plain if word(0)? > 0 && word((word(0)? as usize).checked_add(4)?)? == 0 => {
                (0, 4, word(0)? as usize, 4)
            }
            _ => return None,
        };
        if size > self.max_size || size > self.input.len() - start {
            return None;
        }
        let bytes = self.input.slice(start..start + size);
        self.input.advance(start + size + trailer);
        Some(Frame { serial, bytes, refusal: None })
    }

    fn gather(&mut self) -> io::Result<Option<Frame>> {
        loop {
            let Some(partial) = &mut self.partial else {
                if self.input.len() < self.header_size() {
                    return Ok(None);
                }
                self.partial = Some(self.begin()?);
                continue;
            };
            let arrived = partial.bytes_left.min(self.input.len());
            if let Some(body) = &mut partial.body {
                reserve(body, arrived, partial.bytes_left, self.proven_size, self.max_size);
                body.extend(&self.input[..arrived]);
            }
            self.input.advance(arrived);
            partial.bytes_left -= arrived;

            let counted_out = self.framing == Framing::Netty && partial.buffers_left == 0;
            if partial.bytes_left > 0 || (!counted_out && self.input.len() < 4) {
                return Ok(self.wait());
            }
            let length = if counted_out { 0 } else { self.input.get_i32() };
            if counted_out || (self.framing == Framing::Plain && length == 0) {
                match self.finish() {
                    Some(frame) => return Ok(Some(frame)),
                    None => continue,
                }
            }
            partial.buffers_left = partial.buffers_left.saturating_sub(1);
            partial.bytes_left = usize::try_from(length)
                .map_err(|_| nonsense(format!("a buffer has the negative length {length}")))?;
            if let Some(size) = partial.body.as_ref().map(|body| body.len() + partial.bytes_left)
                && size > self.max_size
            {
                let whole = self.framing == Framing::Netty && partial.buffers_left == 0;
                let size = format!("{}{size}", if whole { "" } else { "at least " });
                return Ok(self.refuse(too_large("a message", size, self.max_size)));
            }
        }
    }

    fn begin(&mut self) -> io::Result<Partial> {
        let (serial, count) = match self.framing {
            Framing::Netty => (self.input.get_u32(), self.input.get_u32()),
            Framing::Plain => (0, 0),
        };
        // Every byte may have a buffer of its own, and Java adds a few empty ones.
        if count as usize > self.max_size.saturating_add(4).min(i32::MAX as usize) {
            let (count, limit) = (count as i32, self.max_size);
            return Err(nonsense(format!(
                "a message cannot have {count} buffers and be within the limit of {limit} bytes \
                 (Limits::max_message_size)"
            )));
        }
        Ok(Partial { serial, buffers_left: count, bytes_left: 0, body: Some(Buffer::default()) })
    }

    /// Counts what has arrived against the allowance, before more is waited for.
    fn wait(&mut self) -> Option<Frame> {
        let size = self.partial.as_ref()?.body.as_ref()?.len();
        let refusal = self.allowance.as_mut()?.cover(size).err()?;
        self.refuse(refusal)
    }

    /// Gives the refusal at once, and skips the rest of the message as it comes.
    fn refuse(&mut self, refusal: Error) -> Option<Frame> {
        let partial = self.partial.as_mut()?;
        let mut beginning = partial.body.take()?;
        beginning.extend(&self.input[..partial.bytes_left.min(self.input.len())]);
        self.allowance.iter_mut().for_each(Allowance::release);
        Some(Frame { serial: partial.serial, bytes: beginning.share(), refusal: Some(refusal) })
    }

    fn finish(&mut self) -> Option<Frame> {
        let Partial { serial, body, .. } = self.partial.take()?;
        let body = body?;
        self.allowance.iter_mut().for_each(Allowance::release);
        self.proven_size = body.len();
        Some(Frame { serial, bytes: body.share(), refusal: None })
    }

    /// Lets `read` put a large buffer's bytes straight into their message, if one is awaited.
    pub(super) fn read_directly<T>(
        &mut self,
        read: impl FnOnce(&mut Limit<&mut Vec<u8>>) -> T,
    ) -> Option<T> {
        let partial = self.partial.as_mut().filter(|partial| partial.bytes_left >= DIRECT_FROM)?;
        let body = partial.body.as_mut().filter(|body| body.len() >= DIRECT_FROM)?;
        reserve(body, DIRECT_FROM, partial.bytes_left, self.proven_size, self.max_size);
        let before = body.len();
        let result = read(&mut body.end(partial.bytes_left));
        partial.bytes_left -= body.len() - before;
        self.received += (body.len() - before) as u64;
        Some(result)
    }
}

/// Makes room for `needed` more bytes, of the `declared` ones that the peer has only promised.
fn reserve(body: &mut Buffer, needed: usize, declared: usize, proven: usize, max_size: usize) {
    if body.capacity() - body.len() < needed {
        let trusted = proven.max(4 * (body.len() + needed));
        // At least doubling keeps a message of many buffers linear.
        let wanted = trusted.min(body.len() + declared).max(2 * body.capacity());
        body.grow(wanted.min(max_size));
    }
}

#[cfg(test)]
mod tests;
