//! Avro's binary encoding, and the [`Avro`] trait that gives Rust types one.
//!
//! ```
//! use avro_ipc::codec;
//!
//! let bytes = codec::to_vec(&vec![Some(1i64), None])?;
//! assert_eq!(codec::from_slice::<Vec<Option<i64>>>(&bytes)?, [Some(1), None]);
//! # Ok::<(), avro_ipc::DataError>(())
//! ```

mod avro;
mod containers;
mod decoder;
mod encoder;
mod error;
mod limits;
mod map;
mod memory;
mod resolve;
mod scalars;
pub(crate) mod stack;
mod varint;

#[doc(hidden)]
pub use avro::first_step;
pub use avro::{Avro, from_slice, to_vec};
pub(crate) use avro::{read_whole, write_whole};
pub(crate) use containers::{branches_of, decode_map, resolve_array, resolve_map};
pub use decoder::Decoder;
pub use encoder::Encoder;
#[doc(hidden)]
pub use encoder::Mark;
pub use error::{DataError, DataErrorKind};
pub use limits::DecodeLimits;
pub use map::Map;
pub use memory::MemoryMeter;
#[doc(hidden)]
pub use resolve::wrong_plan;

/// The size from which `bytes` values are shared with their buffer rather than copied.
const SHARE_FROM: usize = 16 * 1024;
