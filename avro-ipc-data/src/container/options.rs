//! The settings of a new file, and its start.

use std::io::Write;

use avro_ipc_codec::schema::Schema;
use avro_ipc_codec::value::Value;
use avro_ipc_codec::{Avro, Map};

use super::header::Header;
use super::{Codec, Limits, MARKER_LEN, Writer};
use crate::Error;
use crate::binding::Encoding;

/// The settings of a new file.
#[derive(Clone, Debug)]
#[must_use]
pub struct WriteOptions {
    pub(super) codec: Codec,
    pub(super) level: Option<u32>,
    pub(super) block_bytes: usize,
    pub(super) limits: Limits,
    metadata: Map<Vec<u8>>,
}

impl Default for WriteOptions {
    fn default() -> Self {
        Self {
            codec: Codec::Null,
            level: None,
            block_bytes: 64 * 1024,
            limits: Limits::default(),
            metadata: Map::new(),
        }
    }
}

impl WriteOptions {
    /// No compression, blocks of 64 KiB, the default limits, and no metadata.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how blocks are compressed.
    pub fn codec(mut self, codec: Codec) -> Self {
        self.codec = codec;
        self
    }

    /// Sets how hard to compress: 0 to 9 for deflate and xz, 1 to 9 for bzip2, 1 to 22 for
    /// zstandard. The defaults are Java's.
    pub fn level(mut self, level: u32) -> Self {
        self.level = Some(level);
        self
    }

    /// Sets the size, before compression, at which a block is written.
    pub fn block_bytes(mut self, bytes: usize) -> Self {
        self.block_bytes = bytes;
        self
    }

    /// Sets the limits of the file's readers. The writer refuses a header or a record that they
    /// would refuse.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Adds an entry to the header. The key must not start with `avro.`.
    pub fn metadata(mut self, key: impl Into<String>, value: impl Into<Vec<u8>>) -> Self {
        self.metadata.insert(key.into(), value.into());
        self
    }

    /// Writes the header of a file of `T`s to `output`.
    pub fn typed<W: Write, T: Avro>(self, output: W) -> Result<Writer<W, T>, Error> {
        self.start(output, Encoding::typed())
    }

    /// Writes the header of a file of values of `schema` to `output`.
    pub fn dynamic<W: Write>(self, output: W, schema: &Schema) -> Result<Writer<W, Value>, Error> {
        self.start(output, Encoding::dynamic(schema))
    }

    fn start<W: Write, T>(self, output: W, encoding: Encoding<T>) -> Result<Writer<W, T>, Error> {
        let mut marker = [0; MARKER_LEN];
        getrandom::fill(&mut marker).map_err(std::io::Error::from)?;
        let (schema, metadata) = (encoding.schema.clone(), self.metadata.clone());
        let header =
            Header { schema, codec: self.codec, metadata, marker }.to_bytes(&self.limits)?;
        Writer::start(output, &header, encoding, marker, &self)
    }
}
