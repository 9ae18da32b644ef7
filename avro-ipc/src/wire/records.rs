//! The specification's `HandshakeRequest` and `HandshakeResponse`.

use avro_ipc_schema::Protocol;

use crate::codec::{DataError, DataErrorKind, Decoder, Encoder};
use crate::{Error, ErrorKind, Limits, Metadata};

/// A handshake's metadata is kept for as long as its connection.
const MAX_METADATA_SIZE: usize = 64 * 1024;

pub(super) type Md5 = [u8; 16];

pub(super) struct HandshakeRequest<'a> {
    pub(super) client_hash: Md5,
    pub(super) client_protocol: Option<&'a str>,
    pub(super) server_hash: Md5,
    pub(super) metadata: Metadata,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Match {
    Both,
    Client,
    None,
}

pub(super) struct HandshakeResponse<'a> {
    pub(super) matched: Match,
    pub(super) server_protocol: Option<&'a str>,
    pub(super) server_hash: Option<Md5>,
    pub(super) metadata: Metadata,
}

impl<'a> HandshakeRequest<'a> {
    pub(super) fn write(&self, out: &mut Encoder) {
        out.raw(&self.client_hash);
        write_optional(out, self.client_protocol, Encoder::string);
        out.raw(&self.server_hash);
        write_metadata(out, &self.metadata);
    }

    pub(super) fn read(input: &mut Decoder<'a>) -> Result<Self, DataError> {
        Ok(Self {
            client_hash: input.fixed_array()?,
            client_protocol: read_optional(input, Decoder::str)?,
            server_hash: input.fixed_array()?,
            metadata: read_metadata(input)?,
        })
    }
}

impl<'a> HandshakeResponse<'a> {
    pub(super) fn write(&self, out: &mut Encoder) {
        out.int(self.matched as i32);
        write_optional(out, self.server_protocol, Encoder::string);
        write_optional(out, self.server_hash, |out, hash| out.raw(&hash));
        write_metadata(out, &self.metadata);
    }

    pub(super) fn read(input: &mut Decoder<'a>) -> Result<Self, DataError> {
        let matched = [Match::Both, Match::Client, Match::None][input.symbol(3)?];
        Ok(Self {
            matched,
            server_protocol: read_optional(input, Decoder::str)?,
            server_hash: read_optional(input, Decoder::fixed_array)?,
            metadata: read_metadata(input)?,
        })
    }
}

/// Parses the protocol text of the peer that `whose` names.
pub(super) fn parse_protocol(text: &str, whose: &str, limits: &Limits) -> Result<Protocol, Error> {
    let (size, limit) = (text.len(), limits.max_protocol_size);
    if size > limit {
        let text = format!(
            "the {whose}'s protocol of {size} bytes is over the limit of {limit} bytes \
             (Limits::max_protocol_size)"
        );
        return Err(Error::new(ErrorKind::TooLarge, text));
    }
    Protocol::parse_with_depth(text, limits.max_depth)
        .map_err(|error| malformed(format!("the {whose}'s protocol is not valid: {error:#}")))
}

pub(super) fn malformed(text: impl Into<String>) -> Error {
    Error::new(ErrorKind::Malformed, text)
}

fn write_optional<T>(out: &mut Encoder, value: Option<T>, write: impl FnOnce(&mut Encoder, T)) {
    out.long(i64::from(value.is_some()));
    if let Some(value) = value {
        write(out, value);
    }
}

fn read_optional<'a, T>(
    input: &mut Decoder<'a>,
    read: impl FnOnce(&mut Decoder<'a>) -> Result<T, DataError>,
) -> Result<Option<T>, DataError> {
    (input.branch(2)? == 1).then(|| read(input)).transpose()
}

fn write_metadata(out: &mut Encoder, metadata: &Metadata) {
    let present = (!metadata.is_empty()).then_some(metadata);
    write_optional(out, present, |out, metadata| metadata.write(out, None));
}

fn read_metadata(input: &mut Decoder<'_>) -> Result<Metadata, DataError> {
    let start = input.position();
    let read = read_optional(input, |input| Metadata::read(input, super::TIMEOUT_KEY))?;
    let size = input.position() - start;
    if size > MAX_METADATA_SIZE {
        let cause =
            format!("its metadata of {size} bytes is over the limit of {MAX_METADATA_SIZE}");
        return Err(DataError::new(DataErrorKind::Limit, cause));
    }
    Ok(read.map(|(metadata, _)| metadata).unwrap_or_default())
}
