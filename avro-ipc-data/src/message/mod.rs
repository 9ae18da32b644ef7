//! Single values with a short header that names their schema, for queues, caches and columns.
//!
//! ```
//! use avro_ipc_codec::Avro;
//! use avro_ipc_data::message::{Deserializer, SchemaId, Serializer};
//!
//! let bytes = Serializer::<i32>::single_object().serialize(&7)?;
//!
//! let mut deserializer = Deserializer::<f64>::new();
//! deserializer.add_schema(SchemaId::fingerprint_of(&i32::schema()), i32::schema())?;
//! assert_eq!(deserializer.deserialize(&bytes)?, 7.0);
//! # Ok::<(), avro_ipc_data::Error>(())
//! ```

mod deserializer;
mod serializer;

use std::fmt;

use avro_ipc_codec::binary::Encoder;
use avro_ipc_codec::schema::{Kind, Schema};
pub use deserializer::Deserializer;
pub use serializer::Serializer;

use crate::Error;

const SINGLE_OBJECT: &[u8] = &[0xc3, 0x01];
const CONFLUENT: &[u8] = &[0x00];

/// How a message names the schema that it was written with. It also decides the framing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SchemaId {
    /// Single-object encoding: `C3 01`, then [`Schema::fingerprint`], little-endian.
    Fingerprint(u64),
    /// Confluent's framing: a zero byte, then the registry's id, big-endian.
    Registry(u32),
}

impl SchemaId {
    /// The id of `schema` in single-object encoding.
    pub fn fingerprint_of(schema: &Schema) -> Self {
        Self::Fingerprint(schema.fingerprint())
    }

    /// Splits a message of either framing into its id and its payload.
    pub fn split(message: &[u8]) -> Result<(Self, &[u8]), Error> {
        if let Some((id, payload)) =
            message.strip_prefix(CONFLUENT).and_then(<[u8]>::split_first_chunk)
        {
            return Ok((Self::Registry(u32::from_be_bytes(*id)), payload));
        }
        if let Some((id, payload)) =
            message.strip_prefix(SINGLE_OBJECT).and_then(<[u8]>::split_first_chunk)
        {
            return Ok((Self::Fingerprint(u64::from_le_bytes(*id)), payload));
        }
        let (len, start) = (message.len(), &message[..message.len().min(4)]);
        Err(Error::malformed(format_args!(
            "a message of {len} bytes that starts {start:02x?} has neither the single-object \
             header (c3 01 and 8 bytes) nor Confluent's (00 and 4 bytes)"
        )))
    }

    fn write(self, out: &mut Encoder) {
        match self {
            Self::Fingerprint(id) => [SINGLE_OBJECT, &id.to_le_bytes()].map(|part| out.raw(part)),
            Self::Registry(id) => [CONFLUENT, &id.to_be_bytes()].map(|part| out.raw(part)),
        };
    }

    /// Confluent's clients leave out the length of a value whose whole schema is `bytes`.
    fn omits_length(self, writer: &Schema) -> bool {
        matches!((self, writer.root().kind()), (Self::Registry(_), Kind::Bytes))
    }
}

impl fmt::Display for SchemaId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fingerprint(id) => write!(f, "the fingerprint {id:#018x}"),
            Self::Registry(id) => write!(f, "the registry id {id}"),
        }
    }
}
