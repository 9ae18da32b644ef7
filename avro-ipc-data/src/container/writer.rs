//! Gathers records into blocks, and writes them.

use std::fmt;
use std::io::Write;

use avro_ipc::codec::{Encoder, Mark};
use avro_ipc::dynamic::Value;
use avro_ipc::schema::Schema;
use avro_ipc::{Avro, Map};

use super::compression::Compressor;
use super::header::Header;
use super::{Codec, MARKER_LEN, Marker};
use crate::binding::Encoding;
use crate::{Error, ErrorKind};

/// Records of zero width never fill a block, and readers limit how many one may hold.
const MAX_RECORDS_IN_BLOCK: usize = 1 << 16;

/// The settings of a new file.
#[derive(Clone, Debug)]
#[must_use]
pub struct WriteOptions {
    codec: Codec,
    level: Option<u32>,
    block_bytes: usize,
    metadata: Map<Vec<u8>>,
}

impl Default for WriteOptions {
    fn default() -> Self {
        Self { codec: Codec::Null, level: None, block_bytes: 64 * 1024, metadata: Map::new() }
    }
}

impl WriteOptions {
    /// No compression, blocks of 64 KiB, and no metadata.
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
        let header = Header { schema, codec: self.codec, metadata, marker }.to_bytes()?;
        let mut writer = self.resume(output, encoding, marker)?;
        writer.guarded(|_, output| Ok(output.write_all(&header)?))?;
        Ok(writer)
    }

    /// A writer for an `output` that already has its header.
    pub(super) fn resume<W: Write, T>(
        &self,
        output: W,
        encoding: Encoding<T>,
        marker: Marker,
    ) -> Result<Writer<W, T>, Error> {
        let records = Encoder::new();
        let block = Block {
            complete: records.mark(),
            records,
            count: 0,
            compressor: Compressor::new(self.codec, self.level)?,
            compressed: Vec::new(),
            frame: Encoder::new(),
            marker,
        };
        Ok(Writer { output: Some(output), encoding, block, block_bytes: self.block_bytes })
    }
}

/// Writes records to a container file, one write for each block. End it with
/// [`finish`](Self::finish).
///
/// Once the output has failed, every later call fails too.
///
/// # Panics
/// A writer that is dropped writes what it still holds. If that fails there is no caller to tell,
/// so it panics rather than lose records in silence.
pub struct Writer<W: Write, T> {
    /// `None` after a failure, which may have left half a block.
    output: Option<W>,
    encoding: Encoding<T>,
    block: Block,
    block_bytes: usize,
}

impl<W: Write, T: Avro> Writer<W, T> {
    /// Starts a file of `T`s with the default [`WriteOptions`].
    pub fn new(output: W) -> Result<Self, Error> {
        WriteOptions::new().typed(output)
    }
}

impl<W: Write> Writer<W, Value> {
    /// Starts a file of values of `schema` with the default [`WriteOptions`].
    pub fn dynamic(output: W, schema: &Schema) -> Result<Self, Error> {
        WriteOptions::new().dynamic(output, schema)
    }
}

impl<W: Write, T> Writer<W, T> {
    /// The file's schema.
    pub fn schema(&self) -> &Schema {
        &self.encoding.schema
    }

    /// Adds a record. One that does not fit the schema is refused, and leaves no trace.
    #[inline]
    pub fn write(&mut self, record: &T) -> Result<(), Error> {
        let block = &mut self.block;
        block.records.truncate(block.complete);
        self.encoding.write(record, &mut block.records)?;
        block.complete = block.records.mark();
        block.count += 1;
        let is_full =
            block.records.len() >= self.block_bytes || block.count >= MAX_RECORDS_IN_BLOCK;
        if is_full || self.output.is_none() { self.guarded(Block::write) } else { Ok(()) }
    }

    /// Ends the current block, and flushes the output. The file is then whole.
    pub fn flush(&mut self) -> Result<(), Error> {
        self.guarded(|block, output| {
            block.write(output)?;
            Ok(output.flush()?)
        })
    }

    /// Flushes, and returns the output. To make a file durable, call its `sync_all`.
    pub fn finish(mut self) -> Result<W, Error> {
        self.flush()?;
        self.output.take().ok_or_else(failed_before)
    }

    /// Runs `write`, and keeps the output only if that succeeds.
    fn guarded(
        &mut self,
        write: impl FnOnce(&mut Block, &mut W) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut output = self.output.take().ok_or_else(|| {
            self.block.clear();
            failed_before()
        })?;
        write(&mut self.block, &mut output)?;
        self.output = Some(output);
        Ok(())
    }
}

fn failed_before() -> Error {
    Error::new(ErrorKind::Io, "an earlier write failed, so the file is incomplete")
}

impl<W: Write, T> Drop for Writer<W, T> {
    fn drop(&mut self) {
        if self.output.is_some()
            && let Err(error) = self.flush()
            && !std::thread::panicking()
        {
            panic!("a container file lost records, and `Writer::finish` was not called: {error}");
        }
    }
}

impl<W: Write, T> fmt::Debug for Writer<W, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").field("schema", self.schema()).finish_non_exhaustive()
    }
}

/// The block that is being filled, and the buffers for writing it.
struct Block {
    records: Encoder,
    /// The end of the last whole record. What follows is left from one that failed.
    complete: Mark,
    count: usize,
    compressor: Compressor,
    compressed: Vec<u8>,
    frame: Encoder,
    marker: Marker,
}

impl Block {
    fn write(&mut self, output: &mut impl Write) -> Result<(), Error> {
        if self.count == 0 {
            return Ok(());
        }
        self.records.truncate(self.complete);
        let chunks: Vec<&[u8]> = self.records.chunks().collect();
        let plain = if let [only] = chunks[..] { only } else { &chunks.concat() };
        self.frame.clear();
        self.frame.count(self.count);
        self.frame.bytes(self.compressor.compress(plain, &mut self.compressed)?);
        self.frame.raw(&self.marker);
        self.clear();
        Ok(self.frame.chunks().try_for_each(|chunk| output.write_all(chunk))?)
    }

    fn clear(&mut self) {
        self.records.clear();
        (self.complete, self.count) = (self.records.mark(), 0);
    }
}
