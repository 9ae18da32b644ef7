//! The specification's `HandshakeRequest` and `HandshakeResponse`.

use std::sync::Arc;

use avro_ipc_schema::Protocol;

use crate::codec::{DataError, DataErrorKind, Decoder, Encoder};
use crate::message::Pairing;
use crate::proto::dialect::ruby;
use crate::proto::memory::{Account, Usage};
use crate::{Error, ErrorKind, Limits, Metadata};

/// A handshake's metadata is kept for as long as its connection.
const MAX_METADATA_SIZE: usize = 64 * 1024;

pub(super) type Md5 = [u8; 16];

pub(crate) struct HandshakeRequest<'a> {
    pub(crate) client_hash: Md5,
    pub(crate) client_protocol: Option<&'a str>,
    pub(crate) server_hash: Md5,
    pub(crate) metadata: Option<Metadata>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Match {
    Both,
    Client,
    None,
}

impl Match {
    pub(super) fn symbol(self) -> &'static str {
        ["BOTH", "CLIENT", "NONE"][self as usize]
    }
}

pub(crate) struct HandshakeResponse<'a> {
    pub(crate) matched: Match,
    pub(crate) server_protocol: Option<&'a str>,
    pub(crate) server_hash: Option<Md5>,
    pub(crate) metadata: Metadata,
}

impl<'a> HandshakeRequest<'a> {
    pub(crate) fn write(&self, out: &mut Encoder) {
        out.raw(&self.client_hash);
        write_optional(out, self.client_protocol, Encoder::string);
        out.raw(&self.server_hash);
        write_metadata(out, self.metadata.as_ref());
    }

    pub(crate) fn read(input: &mut Decoder<'a>) -> Result<Self, DataError> {
        Ok(Self {
            client_hash: input.fixed_array()?,
            client_protocol: read_optional(input, Decoder::str)?,
            server_hash: input.fixed_array()?,
            metadata: read_metadata(input)?,
        })
    }
}

impl<'a> HandshakeResponse<'a> {
    pub(crate) fn write(&self, out: &mut Encoder) {
        out.int(self.matched as i32);
        write_optional(out, self.server_protocol, Encoder::string);
        write_optional(out, self.server_hash, |out, hash| out.raw(&hash));
        write_metadata(out, Some(&self.metadata));
    }

    pub(crate) fn read(input: &mut Decoder<'a>) -> Result<Self, DataError> {
        let matched = [Match::Both, Match::Client, Match::None][input.symbol(3)?];
        Ok(Self {
            matched,
            server_protocol: read_optional(input, Decoder::str)?,
            server_hash: read_optional(input, Decoder::fixed_array)?,
            metadata: read_metadata(input)?.unwrap_or_default(),
        })
    }
}

/// Pairs the protocol in `text`, of the peer that `whose` names, with the one of ours that
/// `choose_own` picks for it, at `account`'s charge.
pub(super) fn pair_with_text<'a>(
    choose_own: impl FnOnce(&Protocol) -> &'a Protocol,
    text: &str,
    whose: &str,
    limits: &Limits,
    account: &Arc<Account>,
) -> Result<Pairing, Error> {
    let (size, limit) = (text.len(), limits.max_protocol_size);
    if size > limit {
        let text = format!(
            "the {whose}'s protocol of {size} bytes is over the limit of {limit} bytes \
             (Limits::max_protocol_size)"
        );
        return Err(Error::new(ErrorKind::TooLarge, text));
    }
    let budget = account.budget();
    let no_room = || budget.exhausted(&format!("the {whose}'s protocol of {size} bytes"));
    // A small protocol is parsed even when the budget is spent, so that light clients get in.
    let peak = size.saturating_mul(Protocol::MAX_EXPANSION);
    if peak > budget.limit() / 256 && !account.has_room(peak) {
        return Err(no_room());
    }
    let _parsing = account.charge_for(Usage::Running, peak);
    let peer = Protocol::parse_with_depth(text, limits.max_depth)
        .map_err(|error| malformed(format!("the {whose}'s protocol is not valid: {error:#}")))?;
    let own = choose_own(&peer);
    if !budget.has_room_to_keep(Pairing::initial_size(own, &peer)) {
        return Err(no_room());
    }
    let looks_like_ruby = ruby::has_printed(text, &peer);
    let mut pairing = Pairing::with_peer(own.clone(), peer, limits, account);
    pairing.looks_like_ruby = looks_like_ruby;
    Ok(pairing)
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

fn write_metadata(out: &mut Encoder, metadata: Option<&Metadata>) {
    let present = metadata.filter(|metadata| !metadata.is_empty());
    write_optional(out, present, |out, metadata| metadata.write(out, &[]));
}

fn read_metadata(input: &mut Decoder<'_>) -> Result<Option<Metadata>, DataError> {
    let start = input.position();
    let read = read_optional(input, |input| Metadata::read(input, |_, _| false))?;
    let size = input.position() - start;
    if size > MAX_METADATA_SIZE {
        let cause =
            format!("its metadata of {size} bytes is over the limit of {MAX_METADATA_SIZE}");
        return Err(DataError::new(DataErrorKind::Limit, cause));
    }
    Ok(read)
}
