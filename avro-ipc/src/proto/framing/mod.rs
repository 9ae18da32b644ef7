//! How messages are laid into a byte stream, and cut out of one.

mod deframer;
pub mod foreign;
mod outbox;

use std::io;

pub use self::deframer::{Deframer, Frame, READ_SIZE};
pub(crate) use self::outbox::Batch;
pub use self::outbox::Outbox;
use crate::codec::Encoder;

/// The byte layout of messages. All its integers are four bytes, big-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Framing {
    /// A serial, a count, and that many buffers, each behind its length.
    Netty,
    /// The specification's: buffers behind their lengths, then a length of zero.
    Plain,
}

/// How a reply finds its call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Matching {
    /// A reply carries its call's serial, and replies come in any order.
    BySerial,
    /// Replies come in the order of their calls.
    InOrder,
    /// The same, and the server numbers them itself. This is the number of its last.
    ByCount(u32),
    /// A reply carries its call's number in its metadata, and replies come in any order.
    ById,
}

/// The layout of a connection's messages, and how its replies are matched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    /// The byte layout.
    pub framing: Framing,
    /// How a reply finds its call.
    pub matching: Matching,
}

impl Format {
    /// What Java's `NettyServer` speaks.
    pub const NETTY: Self = Self { framing: Framing::Netty, matching: Matching::BySerial };
    /// What Java's `SocketServer` speaks.
    pub const SOCKET: Self = Self { framing: Framing::Plain, matching: Matching::InOrder };
}

impl Framing {
    /// Appends what `write` writes as one message. A layout without serials ignores `serial`.
    ///
    /// # Errors
    /// Fails if `write` does, and then appends nothing.
    #[inline]
    pub fn try_frame<E>(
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

    /// Like [`try_frame`](Self::try_frame), for a message that cannot fail.
    #[inline]
    pub fn frame(self, out: &mut Encoder, serial: u32, write: impl FnOnce(&mut Encoder)) {
        let Ok(()) = self.try_frame(out, serial, |out| {
            write(out);
            Ok::<_, std::convert::Infallible>(())
        });
    }
}

/// The error for bytes that cannot be understood, as opposed to a broken connection.
pub fn invalid_data(text: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, text.into())
}
