//! Writes framed messages.

use std::fmt;

use avro_ipc::Avro;
use avro_ipc::codec::{DecodeLimits, Decoder, Encoder};
use avro_ipc::dynamic::Value;
use avro_ipc::schema::Schema;

use super::SchemaId;
use crate::Error;
use crate::binding::Encoding;

/// Turns values into messages. Make it once, and share it.
pub struct Serializer<T> {
    id: SchemaId,
    encoding: Encoding<T>,
}

impl<T: Avro> Serializer<T> {
    /// Writes the specification's single-object encoding.
    pub fn single_object() -> Self {
        let encoding = Encoding::typed();
        Self { id: SchemaId::fingerprint_of(&encoding.schema), encoding }
    }

    /// Writes Confluent's framing. A registry must know the schema of `T` as `id`.
    pub fn confluent(id: u32) -> Self {
        Self { id: SchemaId::Registry(id), encoding: Encoding::typed() }
    }
}

impl Serializer<Value> {
    /// Writes values of `schema`, which readers know as `id`.
    pub fn dynamic(id: SchemaId, schema: &Schema) -> Self {
        Self { id, encoding: Encoding::dynamic(schema) }
    }
}

impl<T> Serializer<T> {
    /// What the messages call their schema.
    pub fn id(&self) -> SchemaId {
        self.id
    }

    /// The message for `value`.
    pub fn serialize(&self, value: &T) -> Result<Vec<u8>, Error> {
        let mut out = Encoder::with_capacity(128);
        self.id.write(&mut out);
        let header_len = out.len();
        self.encoding.write(value, &mut out)?;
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
