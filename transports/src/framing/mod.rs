//! How messages are cut out of a byte stream, and laid into one.

mod allowance;
mod buffer;
mod deframer;
pub(crate) mod foreign;
mod inbox;
mod outbox;
mod watch;

use avro_ipc::codec::Encoder;

pub(crate) use self::allowance::Allowance;
pub(crate) use self::deframer::{Deframer, Frame};
pub(crate) use self::inbox::Inbox;
pub(crate) use self::outbox::{Batch, Outbox};
pub(crate) use self::watch::Watch;
use crate::address::Wire;

/// All integers are four bytes, big-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Framing {
    /// A serial, a count, and that many buffers, each behind its length.
    Netty,
    /// The specification's: buffers behind their lengths, then a length of zero. No serial.
    Plain,
}

impl Framing {
    pub(crate) fn of(wire: Wire) -> Self {
        if wire == Wire::Netty { Self::Netty } else { Self::Plain }
    }

    /// Appends what `write` writes as one message of one buffer, or nothing if it fails.
    #[inline]
    pub(crate) fn frame<E>(
        self,
        out: &mut Encoder,
        serial: u32,
        write: impl FnOnce(&mut Encoder) -> Result<(), E>,
    ) -> Result<(), E> {
        let start = out.mark();
        if self == Self::Netty {
            // Even an empty message has one buffer: a count of zero wedges Java.
            out.raw(&(u64::from(serial) << 32 | 1).to_be_bytes());
        }
        let length = out.mark();
        out.raw(&[0; 4]);
        let before = out.len();
        write(out).inspect_err(|_| out.truncate(start))?;
        let size = out.len() - before;
        out.overwrite(length, &(size as u32).to_be_bytes());
        if self == Self::Plain && size > 0 {
            out.raw(&[0; 4]);
        }
        Ok(())
    }

    /// Moves a large value that begins a batch further into the stream, by empty buffers before it.
    ///
    /// On an idle socket the kernel would copy it to just past its own place in a page, which is the
    /// slow case that [`buffer`] avoids too. The other framing has no empty buffers.
    fn pad(self, mut batch: Encoder) -> Encoder {
        const EMPTY_BUFFERS: u32 = 16;
        const PADDING: usize = 4 * EMPTY_BUFFERS as usize;
        let head = batch.chunks().next().unwrap_or_default();
        if self != Self::Netty || head.len() >= PADDING || head.len() == batch.len() {
            return batch;
        }
        let mut padded = Encoder::new();
        let start = padded.mark();
        padded.raw(&head[..4]);
        padded.raw(&(EMPTY_BUFFERS + 1).to_be_bytes());
        padded.raw(&[0; PADDING - 8]);
        // The old serial and count become the last two.
        batch.overwrite(start, &[0; 8]);
        padded.append(&batch);
        padded
    }

    /// Like [`frame`](Self::frame), for a message that cannot fail.
    #[inline]
    pub(crate) fn put(self, out: &mut Encoder, serial: u32, write: impl FnOnce(&mut Encoder)) {
        let Ok(()) = self.frame(out, serial, |out| {
            write(out);
            Ok::<_, std::convert::Infallible>(())
        });
    }
}
