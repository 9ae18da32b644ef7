//! The [`Avro`] trait, which gives a Rust type a schema and an encoding.
//!
//! ```
//! use avro_ipc_codec::typed;
//!
//! let bytes = typed::to_vec(&vec![Some(1i64), None])?;
//! assert_eq!(typed::from_slice::<Vec<Option<i64>>>(&bytes)?, [Some(1), None]);
//! # Ok::<(), avro_ipc_codec::DataError>(())
//! ```

mod avro;
pub(crate) mod codec;
pub(crate) mod containers;
pub(crate) mod fields;
mod map;
mod scalars;

pub use avro::{Avro, from_slice, to_vec};
pub(crate) use containers::decode_map;
pub use map::Map;

type Result<T = ()> = std::result::Result<T, crate::binary::DataError>;
