//! The encoded parameters of a request, or the encoded value or error of a reply.

use std::borrow::Cow;

use avro_ipc_schema::Plan;
use bytes::Bytes;

use crate::codec::{DataError, Encoder};
use crate::dynamic::Value;
use crate::message::{Pairing, Part};

/// Holds most payloads without growing, and is still a size that allocators serve from a cache.
const INITIAL_CAPACITY: usize = 512;

#[derive(Clone)]
pub(crate) enum Payload {
    /// Written here, with our own protocol.
    Encoded(Encoder),
    /// Written by the peer, with its protocol.
    Received(Bytes),
}

impl Payload {
    pub(crate) fn empty() -> Self {
        Self::Encoded(Encoder::default())
    }

    #[inline]
    pub(crate) fn encode(
        pairing: &Pairing,
        write: impl FnOnce(&mut Encoder) -> Result<(), DataError>,
    ) -> Result<Self, DataError> {
        let mut out = Encoder::with_capacity(INITIAL_CAPACITY);
        out.set_max_depth(pairing.limits.max_depth);
        write(&mut out)?;
        out.freeze();
        Ok(Self::Encoded(out))
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Encoded(encoded) => encoded.len(),
            Self::Received(bytes) => bytes.len(),
        }
    }

    #[inline]
    pub(crate) fn bytes(&self) -> Cow<'_, Bytes> {
        match self {
            Self::Encoded(encoded) => Cow::Owned(encoded.clone().into_bytes()),
            Self::Received(bytes) => Cow::Borrowed(bytes),
        }
    }

    /// How to read this payload as `part` of our message at `index`.
    #[inline]
    pub(crate) fn plan<'a>(
        &self,
        pairing: &'a Pairing,
        index: usize,
        part: Part,
    ) -> Option<&'a Plan> {
        match self {
            Self::Encoded(_) => None,
            Self::Received(_) => pairing.plan(index, part),
        }
    }

    /// The payload as our own protocol would have written it, if the peer's wrote it otherwise.
    /// Only then can it be passed on to a third party, who resolves it from our protocol.
    #[inline]
    pub(crate) fn resolved(
        &self,
        pairing: &Pairing,
        index: usize,
        part: Part,
    ) -> Result<Option<Self>, DataError> {
        let Some(plan) = self.plan(pairing, index, part) else { return Ok(None) };
        let (bytes, schema) = (self.bytes(), part.of(&pairing.own.messages()[index]));
        let mut input = pairing.decoder(&bytes);
        let value = Value::read(&mut input, schema, Some(plan))?;
        Self::encode(pairing, |out| value.write(out, schema)).map(Some)
    }

    /// Appends a payload that is in our own protocol; see [`resolved`](Self::resolved).
    #[inline]
    pub(crate) fn write(&self, out: &mut Encoder) {
        match self {
            Self::Encoded(encoded) => out.append(encoded),
            Self::Received(bytes) => out.raw_shared(bytes),
        }
    }
}
