//! Avro's binary encoding, and the [`Avro`] trait that gives Rust types one.
//!
//! ```
//! use avro_ipc::codec;
//!
//! let bytes = codec::to_vec(&vec![Some(1i64), None])?;
//! assert_eq!(codec::from_slice::<Vec<Option<i64>>>(&bytes)?, [Some(1), None]);
//! # Ok::<(), avro_ipc::DataError>(())
//! ```

pub use avro_ipc_codec::binary::*;
pub use avro_ipc_codec::typed::*;
