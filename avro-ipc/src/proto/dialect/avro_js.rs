//! avro-js on a socket.
//!
//! | It differs | So |
//! |---|---|
//! | The handshake has no call behind it | A server knows its client by that |
//! | A call has a number in its metadata, and the reply must have the negative | Both sides send an [`Id`] |
//! | Its text leaves out `one-way`, although such calls get no reply | Both sides go by their own protocol |
//! | Its server throws on a call without that number | A client that has not chosen the dialect stops at the handshake |

use avro_ipc_schema::Protocol;

use crate::codec::{DecodeLimits, Decoder};
use crate::{Error, ErrorKind, Metadata};

const ID_KEY: &str = "id";

/// The value of the entry that pairs a reply with its call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Id([u8; 4]);

impl Id {
    /// For the call whose reply is to have `number`, which must not be zero.
    pub(crate) fn of_call(number: u32) -> Self {
        Self(number.wrapping_neg().to_be_bytes())
    }

    /// Takes the entry out of `metadata`, and gives the one for the message that goes the other way.
    pub(crate) fn take(metadata: &mut Metadata) -> Option<Self> {
        let value = metadata.get(ID_KEY)?.try_into().ok()?;
        metadata.remove(ID_KEY);
        Some(Self::of_call(u32::from_be_bytes(value)))
    }

    pub(crate) fn entry(&self) -> (&[u8], &[u8]) {
        (ID_KEY.as_bytes(), &self.0)
    }
}

/// The number in the metadata of `reply`.
pub(crate) fn number_of_reply(reply: &[u8]) -> Result<u32, Error> {
    let (mut input, mut number) = (Decoder::from_slice(reply, DecodeLimits::default()), None);
    let read = Metadata::read(&mut input, |key, value| {
        if key == ID_KEY.as_bytes() {
            number = value.try_into().ok().map(u32::from_be_bytes);
        }
        true
    });
    read.ok().and(number).ok_or_else(|| {
        let text = "a reply has no id, so the server does not seem to be avro-js; \
                    leave out ?peer=avro-js";
        Error::new(ErrorKind::Malformed, text)
    })
}

/// Why the server answered NONE, from the metadata of its handshake.
pub(crate) fn reason_for_none(metadata: &Metadata) -> Option<&str> {
    metadata.get_str("error")
}

/// Whether `metadata` is that with which avro-js asks for a client's text.
pub(crate) fn asks_for_text(metadata: &Metadata) -> bool {
    reason_for_none(metadata) == Some("unknown client protocol hash")
}

/// Whether avro-js printed `text`. Other libraries give the namespace a key of its own.
pub(crate) fn has_printed(text: &str, protocol: &Protocol) -> bool {
    protocol.namespace().is_some()
        && text.starts_with(&format!(r#"{{"protocol":"{}","#, protocol.full_name()))
}

/// The error for a client that has met avro-js without having chosen it.
pub(crate) fn not_chosen() -> Error {
    let text = "the server seems to be avro-js, which needs ?peer=avro-js in the URL";
    Error::new(ErrorKind::Malformed, text).unsent()
}
