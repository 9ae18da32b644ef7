//! Whole encodings of a [`Value`], and through them conversions to and from [`Avro`] types.

use super::Value;
use crate::binary::{DataError, read_whole, write_whole};
use crate::schema::Schema;
use crate::typed;
use crate::typed::Avro;

impl Value {
    /// Encodes the value as `schema`, with nothing around it.
    ///
    /// # Errors
    /// As [`write`](Self::write).
    pub fn to_vec(&self, schema: &Schema) -> Result<Vec<u8>, DataError> {
        write_whole(|out| self.write(out, schema))
    }

    /// Decodes one value that was written with `schema`, within the default limits.
    ///
    /// # Errors
    /// If `bytes` is not exactly one value, or exceeds a limit.
    pub fn from_slice(bytes: &[u8], schema: &Schema) -> Result<Self, DataError> {
        read_whole(bytes, |input| Self::read(input, schema, None))
    }

    /// The dynamic form of a generated or derived value. Each call builds `T`'s schema.
    ///
    /// # Errors
    /// If the value does not fit its own schema, or exceeds a default limit.
    pub fn from_typed<T: Avro>(value: &T) -> Result<Self, DataError> {
        Self::from_slice(&typed::to_vec(value)?, &T::schema())
    }

    /// The value as a generated or derived type. Each call builds `T`'s schema.
    ///
    /// # Errors
    /// If the value does not [`fit`](Self::fit) that schema.
    pub fn to_typed<T: Avro>(&self) -> Result<T, DataError> {
        typed::from_slice(&self.to_vec(&T::schema())?)
    }
}
