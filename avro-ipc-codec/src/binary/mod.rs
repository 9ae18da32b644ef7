//! Avro's binary encoding: an [`Encoder`], a [`Decoder`], and the limits that the decoder keeps to.

mod decoder;
mod encoder;
mod error;
mod limits;
mod memory;
mod resolve;
pub(crate) mod stack;
mod tally;
mod varint;

pub use decoder::Decoder;
pub(crate) use decoder::{grow, grown_capacity, push, read_whole};
pub(crate) use encoder::write_whole;
pub use encoder::{Encoder, Mark};
pub use error::{DataError, DataErrorKind};
pub use limits::DecodeLimits;
pub use memory::MemoryMeter;
pub use resolve::{first_step, wrong_plan};
pub use tally::Tally;

/// The size from which `bytes` values are shared with their buffer rather than copied.
const SHARE_FROM: usize = 16 * 1024;
