//! A client's side of the translation.

use std::io;

use bytes::Bytes;

use super::buffers::{Buffers, Piece, TERMINATOR, Writes, encoded};
use super::{BLANK_HASH, skip_metadata};
use crate::codec::{DataError, DecodeLimits, Decoder};
use crate::proto::framing::invalid_data;
use crate::proto::handshake::HandshakeRequest;

/// A daemon answers NONE to a handshake without a text, so there is always a second one.
const HANDSHAKES: usize = 2;

#[derive(Debug, Default)]
pub(super) struct ClientSide {
    handshakes_sent: usize,
    buffers: Buffers,
    /// The buffers of the reply that is arriving, and the length of the last of them.
    reply: (usize, u32),
    has_had_reply: bool,
}

impl ClientSide {
    /// Drops the terminator behind an empty result, which would look like one more reply.
    pub(super) fn receive(&mut self, mut bytes: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        while let Some(piece) = self.buffers.next(&mut bytes) {
            match piece {
                Piece::Bytes(bytes, _) => out.extend(bytes),
                Piece::Length(0) if self.reply.0 == 0 => {}
                Piece::Length(0) => {
                    // Any other server would go on to misread parameters in its own schemas.
                    let is_daemon = self.has_had_reply || self.reply == (3, 1);
                    if !is_daemon {
                        let text = "the peer seems to speak socket framing (socket://)";
                        return Err(invalid_data(text));
                    }
                    (self.reply, self.has_had_reply) = ((0, 0), true);
                    out.extend(TERMINATOR);
                }
                Piece::Length(length) => {
                    self.reply = (self.reply.0 + 1, length);
                    out.extend(length.to_be_bytes());
                }
            }
        }
        Ok(())
    }

    pub(super) fn send(&mut self, message: &Bytes, writes: &mut Writes) -> Result<(), DataError> {
        let mut input = Decoder::new(message, DecodeLimits::default());
        if self.handshakes_sent < HANDSHAKES {
            self.handshakes_sent += 1;
            let mut handshake = HandshakeRequest::read(&mut input)?;
            if handshake.client_protocol.is_none() {
                // Our other ports know a yaq client by this.
                (handshake.client_hash, handshake.server_hash) = (BLANK_HASH, BLANK_HASH);
            }
            writes.buffer(&encoded(|out| handshake.write(out)));
        }
        let start = input.position();
        skip_metadata(&mut input)?;
        let name = input.position();
        input.byte_slice()?;
        writes.buffer(&message.slice(start..name));
        writes.buffer(&message.slice(name..input.position()));
        while input.remaining() > 0 {
            writes.buffer(&message.slice_ref(input.byte_slice()?));
        }
        writes.terminator();
        Ok(())
    }
}
