//! Writes framed messages.

use std::fmt;

use avro_ipc_codec::Avro;
use avro_ipc_codec::binary::{DecodeLimits, Decoder, Encoder};
use avro_ipc_codec::schema::Schema;
use avro_ipc_codec::value::Value;

use super::SchemaId;
use crate::Error;
use crate::binding::Encoding;

/// Turns values into messages. Make it once, and share it.
///
/// It refuses a value that a [`Deserializer`](super::Deserializer) with the same limits would refuse.
pub struct Serializer<T> {
    id: SchemaId,
    encoding: Encoding<T>,
    limits: DecodeLimits,
}

impl<T: Avro> Serializer<T> {
    /// Writes the specification's single-object encoding.
    pub fn single_object() -> Self {
        let encoding = Encoding::typed();
        Self::of(SchemaId::fingerprint_of(&encoding.schema), encoding, DecodeLimits::default())
    }

    /// Writes Confluent's framing. A registry must know the schema of `T` as `id`.
    pub fn confluent(id: u32) -> Self {
        Self::of(SchemaId::Registry(id), Encoding::typed(), DecodeLimits::default())
    }
}

impl Serializer<Value> {
    /// Writes values of `schema`, which readers know as `id`.
    pub fn dynamic(id: SchemaId, schema: &Schema) -> Self {
        Self::of(id, Encoding::dynamic(schema), DecodeLimits::default())
    }
}

impl<T> Serializer<T> {
    fn of(id: SchemaId, encoding: Encoding<T>, limits: DecodeLimits) -> Self {
        Self { id, encoding, limits }
    }

    /// Sets the limits of the messages' readers.
    #[must_use]
    pub fn limits(self, limits: DecodeLimits) -> Self {
        Self::of(self.id, self.encoding, limits)
    }

    /// What the messages call their schema.
    pub fn id(&self) -> SchemaId {
        self.id
    }

    /// The message for `value`.
    pub fn serialize(&self, value: &T) -> Result<Vec<u8>, Error> {
        let mut out = Encoder::with_capacity(128);
        out.set_max_depth(self.limits.max_depth);
        self.id.write(&mut out);
        let header_len = out.len();
        self.encoding.write(value, &mut out, self.limits, "the message")?;
        let mut message = out.into_vec();
        if self.id.omits_length(&self.encoding.schema) {
            let mut payload = Decoder::from_slice(&message[header_len..], DecodeLimits::default());
            payload.long()?;
            message.drain(header_len..header_len + payload.position());
        }
        Ok(message)
    }
}

impl<T> fmt::Debug for Serializer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Serializer").field("id", &self.id).finish_non_exhaustive()
    }
}
