//! Avro's binary encoding.

mod decoder;
mod encoder;
mod error;
mod limits;
mod map;
mod varint;

pub use decoder::Decoder;
pub use encoder::Encoder;
pub use error::{DataError, DataErrorKind};
pub use limits::DecodeLimits;
pub use map::Map;

/// The size from which `bytes` values are shared with their buffer rather than copied.
const SHARE_FROM: usize = 16 * 1024;
