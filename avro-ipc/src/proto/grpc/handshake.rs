//! Carrying Avro's handshake where a peer that does not know it will not look.
//!
//! A handshake of hashes goes in a header. One with a protocol's text goes behind the data in the
//! same message, since a proxy may give a separate call to another server. Java reads its value
//! and ignores the rest.

use base64::Engine;
use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};

use super::metadata::{BASE64, binary};
use crate::codec::{DataError, DecodeLimits, Decoder, Encoder};
use crate::proto::reserved::decimal;
use crate::{Error, ErrorKind, Metadata};

const IN_HEADER: HeaderName = HeaderName::from_static("avro-ipc-handshake-bin");
/// How many of the message's last bytes are the handshake.
const APPENDED: HeaderName = HeaderName::from_static("avro-ipc-handshake-length");
/// A handshake's own metadata can make it too large for a header.
const MAX_IN_HEADER: usize = 512;
/// The symbol NONE of a response.
const NONE: usize = 2;

/// The handshake at the start of a message.
pub(super) struct Handshake<'a> {
    pub(super) bytes: &'a [u8],
    has_text: bool,
    /// False for a response behind which the server has run nothing.
    pub(super) is_accepted: bool,
}

impl<'a> Handshake<'a> {
    pub(super) fn of_request(message: &'a [u8]) -> Result<Self, DataError> {
        let input = &mut Decoder::from_slice(message, DecodeLimits::default());
        input.fixed(16)?;
        let has_text = skip_optional(input, Decoder::byte_slice)?;
        input.fixed(16)?;
        skip_optional(input, |input| Metadata::read(input, |_, _| true))?;
        Ok(Self { bytes: &message[..input.position()], has_text, is_accepted: true })
    }

    /// A server that refuses a handshake sends an error in place of its own, which is carried whole.
    pub(super) fn of_response(message: &'a [u8]) -> Result<Self, DataError> {
        if message.starts_with(&[0, 1]) {
            return Ok(Self { bytes: message, has_text: true, is_accepted: false });
        }
        let input = &mut Decoder::from_slice(message, DecodeLimits::default());
        let is_accepted = input.symbol(3)? != NONE;
        let has_text = skip_optional(input, Decoder::byte_slice)?;
        skip_optional(input, |input| input.fixed(16))?;
        skip_optional(input, |input| Metadata::read(input, |_, _| true))?;
        Ok(Self { bytes: &message[..input.position()], has_text, is_accepted })
    }

    /// Adds its header, and gives the bytes that must then end the message.
    pub(super) fn attach(&self, headers: &mut HeaderMap) -> &'a [u8] {
        if self.has_text || self.bytes.len() > MAX_IN_HEADER {
            headers.insert(APPENDED, self.bytes.len().into());
            return self.bytes;
        }
        headers.insert(IN_HEADER, binary(self.bytes));
        &[]
    }
}

fn skip_optional<'a, T>(
    input: &mut Decoder<'a>,
    read: impl FnOnce(&mut Decoder<'a>) -> Result<T, DataError>,
) -> Result<bool, DataError> {
    Ok((input.branch(2)? == 1).then(|| read(input)).transpose()?.is_some())
}

/// Writes the handshake of a client that has the protocol with this hash, and expects the same.
pub(super) fn write_assumed(out: &mut Encoder, hash: [u8; 16]) {
    for _ in 0..2 {
        out.raw(&hash);
        out.long(0);
    }
}

pub(super) fn is_attached(headers: &HeaderMap) -> bool {
    headers.contains_key(IN_HEADER) || headers.contains_key(APPENDED)
}

/// Takes the handshake out of the headers, or off the end of the message if one came.
pub(super) fn detach(
    headers: &HeaderMap,
    message: Option<&mut Bytes>,
) -> Result<Option<Bytes>, Error> {
    let garbled = |name| Error::new(ErrorKind::Malformed, format!("the header {name} is garbled"));
    if let Some(value) = headers.get(IN_HEADER) {
        return BASE64.decode(value).map(|it| Some(it.into())).map_err(|_| garbled(IN_HEADER));
    }
    let length = headers.get(APPENDED).map(HeaderValue::as_bytes);
    let Some((length, message)) = length.zip(message) else { return Ok(None) };
    let start = decimal(length).and_then(|it| message.len().checked_sub(it.try_into().ok()?));
    let handshake = message.split_off(start.ok_or_else(|| garbled(APPENDED))?);
    // Only the data is charged to the memory budget, so it must not keep a long text alive.
    *message = Bytes::copy_from_slice(message);
    Ok(Some(handshake))
}
