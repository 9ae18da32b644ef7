//! The encoded parameters of a request, or the encoded value or error of a reply.

use std::borrow::Cow;

use avro_ipc_schema::Plan;
use bytes::Bytes;

use crate::codec::{DataError, Encoder};
use crate::pairing::{Pairing, Part};
use crate::{Error, ErrorKind};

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

    /// Appends the payload as our own protocol would have written it.
    #[inline]
    pub(crate) fn write(
        &self,
        out: &mut Encoder,
        pairing: &Pairing,
        index: usize,
        part: Part,
    ) -> Result<(), Error> {
        match self {
            Self::Encoded(encoded) => out.append(encoded),
            Self::Received(bytes) if pairing.plan(index, part).is_none() => out.raw_shared(bytes),
            Self::Received(_) => {
                let text =
                    "cannot pass on bytes that were written with another version of the protocol";
                return Err(Error::new(ErrorKind::Incompatible, text));
            }
        }
        Ok(())
    }
}
