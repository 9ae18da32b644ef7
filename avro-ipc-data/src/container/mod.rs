//! Object container files: a schema, then compressed blocks of records.
//!
//! Reading and writing hold one block in memory, whatever the size of the file. Both block the
//! thread; in an async program, run them in `spawn_blocking`.
//!
//! ```
//! use avro_ipc_data::container::{Reader, Writer};
//!
//! let mut writer = Writer::new(Vec::new())?;
//! writer.write(&7i32)?;
//! let file = writer.finish()?;
//!
//! let numbers: Vec<f64> = Reader::new(&file[..])?.records().collect::<Result<_, _>>()?;
//! assert_eq!(numbers, [7.0]);
//! # Ok::<(), avro_ipc_data::Error>(())
//! ```

mod append;
mod blocks;
mod codec;
mod compression;
mod header;
mod input;
mod lock;
mod options;
mod reader;
mod writer;

pub use append::Appendable;
use avro_ipc_codec::binary::DecodeLimits;
pub use codec::Codec;
pub use lock::LockedFile;
pub use options::WriteOptions;
pub use reader::{Reader, Records};
pub use writer::Writer;

use crate::{Error, ErrorKind};

/// The random bytes that follow the header and every block.
type Marker = [u8; MARKER_LEN];
const MARKER_LEN: usize = 16;

/// Limits on reading a file. A writer [keeps to them](WriteOptions::limits) too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The size of a block, before and after decompression. The default is 64 MiB.
    pub max_block_bytes: usize,
    /// The size of the header, which holds the schema and the metadata. The default is 4 MiB.
    pub max_header_bytes: usize,
    /// The limits on each record. `max_depth` also bounds the schema, and `max_empty_items` the
    /// records in a block if they have zero width.
    pub record: DecodeLimits,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_block_bytes: 64 << 20,
            max_header_bytes: 4 << 20,
            record: DecodeLimits::default(),
        }
    }
}

impl Limits {
    fn check_block(&self, size: u64) -> Result<(), Error> {
        let limit = self.max_block_bytes;
        if size <= limit as u64 {
            return Ok(());
        }
        let cause = format!("its {size} bytes pass the limit of {limit} (Limits::max_block_bytes)");
        Err(Error::new(ErrorKind::Limit, cause))
    }
}
