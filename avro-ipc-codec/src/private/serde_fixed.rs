//! Serde for a `fixed` of any size; serde itself stops at arrays of 32.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serializer};

/// Writes the bytes.
pub fn serialize<S: Serializer, const N: usize>(
    bytes: &[u8; N],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

/// Reads exactly as many bytes as `T` holds.
pub fn deserialize<'de, D: Deserializer<'de>, T: TryFrom<Vec<u8>>>(
    deserializer: D,
) -> Result<T, D::Error> {
    let bytes = Vec::from(bytes::Bytes::deserialize(deserializer)?);
    let len = bytes.len();
    T::try_from(bytes).map_err(|_| D::Error::invalid_length(len, &"as many bytes as the fixed has"))
}
