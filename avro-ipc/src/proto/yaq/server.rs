//! A server's side of the translation.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use avro_ipc_schema::{Message, Protocol};
use bytes::Bytes;

use super::buffers::{Buffers, Piece, TERMINATOR, Writes, encoded, push_buffer};
use super::{ZERO, skip_metadata, two_way};
use crate::codec::{DataError, Decoder};
use crate::dynamic::Value;
use crate::limits::too_large;
use crate::proto::framing::{foreign, invalid_data};
use crate::proto::handshake::{HandshakeRequest, HandshakeResponse, Match};
use crate::proto::memory::{Account, Charge, Usage};
use crate::proto::reserved::NOTICES;
use crate::{Error, Limits, Metadata};

/// Two hashes, and neither a text nor metadata.
const MIN_HANDSHAKE: u32 = 34;
/// What a handshake may hold besides its text.
const HANDSHAKE_EXTRA: usize = 65 * 1024;
/// A client needs one NONE. Each costs the whole protocol, so they are not handed out for ever.
const MAX_REFUSALS: usize = 4;
/// Enough of an item for the length before a name, or for the metadata of our own first ping.
const MIN_KEPT: usize = 32;

/// The protocol that a port offers to yaq clients, who bring none of their own.
#[derive(Debug)]
pub struct Service {
    protocol: Protocol,
    /// What the connection is told that its client speaks, so that it answers every call.
    two_way: Protocol,
    /// The handshake's response that tells a client the protocol.
    introduction: Bytes,
    /// How much of an item is kept to find the message that it names.
    kept: usize,
    pub(super) limits: Limits,
}

impl Service {
    /// Offers `protocol`, within `limits`.
    ///
    /// # Errors
    /// Fails if the protocol nests deeper than the limits allow.
    pub fn new(protocol: &Protocol, limits: Limits) -> Result<Self, Error> {
        let introduction = HandshakeResponse {
            matched: Match::None,
            server_protocol: Some(protocol.text()),
            server_hash: Some(protocol.md5()),
            metadata: Metadata::new(),
        };
        let longest = protocol.messages().iter().map(|message| message.name().len()).max();
        Ok(Self {
            protocol: protocol.clone(),
            two_way: two_way(protocol, &limits)?,
            introduction: encoded(|out| introduction.write(out)),
            kept: MIN_KEPT + longest.unwrap_or(0),
            limits,
        })
    }
}

/// The item of a request that is arriving.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Item {
    Handshake,
    Metadata,
    Name,
    /// How many parameters with bytes, and how many without, have yet to come.
    Parameters(usize, usize),
}

#[derive(Debug)]
pub(super) struct ServerSide {
    service: Arc<Service>,
    buffers: Buffers,
    item: Item,
    /// A handshake as far as it has come, or the beginning of the metadata or the name.
    kept: Vec<u8>,
    charge: Charge,
    refusals: usize,
    /// Whether a handshake has succeeded. Until then the connection is shown nothing.
    is_accepted: bool,
    has_answered: bool,
    /// Whether the client is avro-ipc's, which can read declared errors.
    is_avro_ipc: bool,
    /// The message of each request that has yet to be answered, if it is known.
    unanswered: VecDeque<Option<usize>>,
}

impl ServerSide {
    pub(super) fn new(service: Arc<Service>, account: &Arc<Account>) -> Self {
        Self {
            service,
            buffers: Buffers::default(),
            item: Item::Handshake,
            kept: Vec::new(),
            charge: account.charge(Usage::Arriving),
            refusals: 0,
            is_accepted: false,
            has_answered: false,
            is_avro_ipc: false,
            unanswered: VecDeque::new(),
        }
    }

    pub(super) fn is_accepted(&self) -> bool {
        self.is_accepted
    }

    /// Passes buffers on as they come, with exactly one empty buffer at the end of each request.
    pub(super) fn receive(
        &mut self,
        bytes: &[u8],
        out: &mut Vec<u8>,
        writes: &mut Writes,
    ) -> io::Result<()> {
        let mut input = bytes;
        while let Some(piece) = self.buffers.next(&mut input) {
            if self.item == Item::Handshake {
                self.read_handshake(piece, bytes, out, writes)?;
                continue;
            }
            let has_ended = match piece {
                Piece::Length(0) => self.on_empty_buffer(),
                Piece::Length(length) => {
                    let length = i32::try_from(length).map_err(|_| {
                        invalid_data(format!("a buffer has the negative length {}", length as i32))
                    })?;
                    if self.item == Item::Metadata && self.is_accepted {
                        self.unanswered.push_back(None);
                    }
                    self.pass_on(&length.to_be_bytes(), out);
                    false
                }
                Piece::Bytes(bytes, is_last) => {
                    self.pass_on(bytes, out);
                    let room = self.service.kept - self.kept.len();
                    self.kept.extend(&bytes[..bytes.len().min(room)]);
                    is_last && self.on_buffer()
                }
            };
            if has_ended {
                self.pass_on(&TERMINATOR, out);
                self.item = if self.is_accepted { Item::Metadata } else { Item::Handshake };
            }
        }
        Ok(())
    }

    fn pass_on(&self, bytes: &[u8], out: &mut Vec<u8>) {
        if self.is_accepted {
            out.extend(bytes);
        }
    }

    /// Says whether the empty buffer ends the request.
    fn on_empty_buffer(&mut self) -> bool {
        match &mut self.item {
            Item::Handshake | Item::Metadata => false,
            Item::Parameters(1.., empty @ 1..) => {
                *empty -= 1;
                false
            }
            Item::Name | Item::Parameters(..) => true,
        }
    }

    /// Says whether the buffer that has just arrived ends the request.
    fn on_buffer(&mut self) -> bool {
        let mut has_ended = false;
        self.item = match self.item {
            Item::Handshake | Item::Metadata => {
                self.is_avro_ipc |= self.kept.windows(NOTICES.len()).any(|key| key == NOTICES);
                Item::Name
            }
            Item::Name => {
                let Service { protocol, limits, .. } = &*self.service;
                let name = Decoder::from_slice(&self.kept, limits.decode()).str().ok();
                let index = name.and_then(|name| protocol.message_index(name));
                let (full, empty) = index.map_or((0, 0), |at| count(&protocol.messages()[at]));
                // None is left if this request was too large, and has been answered already.
                if let Some(last) = self.unanswered.back_mut() {
                    *last = index;
                }
                has_ended = self.kept == ZERO || (index.is_some() && full == 0);
                Item::Parameters(full, empty)
            }
            // A value may go on in further buffers, so only an empty one ends the request.
            Item::Parameters(full, empty) => Item::Parameters(full.saturating_sub(1), empty),
        };
        self.kept.clear();
        has_ended
    }

    /// `arrived` is the whole read that `piece` is from, which shows what a stranger speaks.
    fn read_handshake(
        &mut self,
        piece: Piece<'_>,
        arrived: &[u8],
        out: &mut Vec<u8>,
        writes: &mut Writes,
    ) -> io::Result<()> {
        match piece {
            Piece::Length(0) if self.refusals > 0 => Ok(()),
            Piece::Length(..MIN_HANDSHAKE | 0x0100_0000..) if self.refusals == 0 => {
                Err(foreign::error(arrived))
            }
            Piece::Length(length) => {
                let limit = self.service.limits.max_protocol_size.saturating_add(HANDSHAKE_EXTRA);
                if length as usize <= limit {
                    return Ok(());
                }
                let error = too_large("a handshake", length, limit, "Limits::max_protocol_size");
                Err(io::Error::other(error))
            }
            Piece::Bytes(bytes, is_last) => {
                let account = self.charge.account();
                let grows = self.kept.capacity() - self.kept.len() < bytes.len();
                if grows && !account.has_room_to_receive(self.kept.capacity().max(bytes.len())) {
                    return Err(io::Error::other(account.budget().exhausted("a handshake")));
                }
                self.kept.extend(bytes);
                self.charge.set(self.kept.capacity());
                if !is_last {
                    return Ok(());
                }
                self.charge.set(0);
                let handshake = std::mem::take(&mut self.kept);
                self.item = Item::Metadata;
                self.answer_handshake(&handshake, out, writes)
            }
        }
    }

    /// As in a daemon, the client's text is not read: it only shows that the client has had ours.
    fn answer_handshake(
        &mut self,
        bytes: &[u8],
        out: &mut Vec<u8>,
        writes: &mut Writes,
    ) -> io::Result<()> {
        let Service { protocol, two_way, introduction, limits, .. } = &*self.service;
        let mut input = Decoder::from_slice(bytes, limits.decode());
        let request = HandshakeRequest::read(&mut input).map_err(|_| foreign::error(bytes))?;
        if input.remaining() > 0 {
            return Err(invalid_data("the peer seems to speak socket framing (socket://)"));
        }
        if request.client_protocol.is_some() && request.server_hash == protocol.md5() {
            let request = HandshakeRequest {
                client_hash: two_way.md5(),
                client_protocol: (two_way != protocol).then(|| two_way.text()),
                ..request
            };
            push_buffer(out, &encoded(|out| request.write(out)));
            self.is_accepted = true;
            return Ok(());
        }
        self.refusals += 1;
        if self.refusals > MAX_REFUSALS {
            return Err(io::Error::other("the client's handshakes do not take the protocol"));
        }
        writes.buffer(introduction);
        write_null(writes);
        Ok(())
    }

    pub(super) fn send(&mut self, message: &Bytes, writes: &mut Writes) -> Result<(), DataError> {
        let mut input = Decoder::new(message, self.service.limits.decode());
        if !std::mem::replace(&mut self.has_answered, true) {
            match HandshakeResponse::read(&mut input) {
                Ok(response)
                    if response.matched == Match::Both && !message.starts_with(&[0, 1]) =>
                {
                    writes.buffer(&message.slice(..input.position()));
                }
                _ => return Err(DataError::invalid("the server refused the handshake")),
            }
        }
        if input.remaining() == 0 {
            self.unanswered.pop_front();
            write_null(writes);
            return Ok(());
        }
        let start = input.position();
        skip_metadata(&mut input)?;
        writes.buffer(&message.slice(start..input.position()));
        // A notice has only metadata, and answers no call.
        if input.remaining() > 0 {
            let (index, is_error) = (self.unanswered.pop_front().flatten(), input.boolean()?);
            let value = message.slice(input.position()..);
            writes.constant(if is_error { &[1] } else { ZERO });
            let is_declared = is_error && !value.starts_with(ZERO);
            match is_declared && !self.is_avro_ipc {
                true => writes.buffer(&self.as_system_error(index, &value)),
                false => writes.buffer(&value),
            }
        }
        writes.terminator();
        Ok(())
    }

    /// A declared error of the message at `index`, as the string that yaqc expects.
    fn as_system_error(&self, index: Option<usize>, error: &Bytes) -> Bytes {
        let Service { protocol, limits, .. } = &*self.service;
        let describe = |index: usize| {
            let errors = protocol.messages()[index].errors().root().as_union()?;
            let mut input = Decoder::new(error, limits.decode());
            let raised = errors.branch(input.branch(errors.branches().len()).ok()?)?;
            let fields = Value::read(&mut input, &raised.to_schema(), None).ok()?;
            Some(format!("{} {fields}", raised.label()))
        };
        let text = index.and_then(describe).filter(|text| text.len() < limits.max_message_size);
        encoded(|out| {
            out.long(0);
            out.string(text.as_deref().unwrap_or("the handler raised a declared error"));
        })
    }
}

/// How many of the message's parameters take bytes, and how many take none.
fn count(message: &Message) -> (usize, usize) {
    let fields = message.parameters().fields();
    let empty = fields.clone().filter(|field| field.ty().fixed_size() == Some(0)).count();
    (fields.len() - empty, empty)
}

/// Writes a reply with no metadata, no error, and an empty result.
fn write_null(writes: &mut Writes) {
    for buffer in [ZERO, ZERO, &[]] {
        writes.constant(buffer);
    }
    writes.terminator();
}
