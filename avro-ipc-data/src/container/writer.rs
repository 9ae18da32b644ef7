//! Gathers records into blocks, and writes them.

use std::fmt;
use std::io::Write;

use avro_ipc_codec::Avro;
use avro_ipc_codec::binary::{Encoder, Mark};
use avro_ipc_codec::schema::Schema;
use avro_ipc_codec::value::Value;

use super::compression::Compressor;
use super::lock::Lock;
use super::{Limits, Marker, WriteOptions};
use crate::binding::{Encoding, bytes_from};
use crate::{Error, ErrorKind};

/// Records of zero width never fill a block, and readers limit how many one may hold.
const MAX_RECORDS_IN_BLOCK: usize = 1 << 16;
/// More than the header and trailer that any codec adds to a block.
const CODEC_OVERHEAD: usize = 1024;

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
    max_records: usize,
    limits: Limits,
    /// A block shorter than this is within the limit however badly it compresses.
    safe_bytes: usize,
    /// Held while appending to a file that had no lock of its own.
    pub(super) lock: Option<Lock>,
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
    /// Writes `header`, which is empty if `output` has one already.
    pub(super) fn start(
        mut output: W,
        header: &[u8],
        encoding: Encoding<T>,
        marker: Marker,
        options: &WriteOptions,
    ) -> Result<Self, Error> {
        let WriteOptions { codec, level, block_bytes, limits, .. } = *options;
        let mut records = Encoder::new();
        records.set_max_depth(limits.record.max_depth);
        let block = Block {
            complete: records.mark(),
            records,
            count: 0,
            compressor: Compressor::new(codec, level)?,
            compressed: Vec::new(),
            frame: Encoder::new(),
            marker,
        };
        output.write_all(header)?;

        let safe_bytes = (limits.max_block_bytes / 2).saturating_sub(CODEC_OVERHEAD);
        Ok(Self {
            output: Some(output),
            block,
            block_bytes: block_bytes.min(safe_bytes),
            max_records: MAX_RECORDS_IN_BLOCK.min(limits.record.max_empty_items),
            limits,
            safe_bytes,
            encoding,
            lock: None,
        })
    }

    /// The file's schema.
    pub fn schema(&self) -> &Schema {
        &self.encoding.schema
    }

    /// Adds a record. One that does not fit the schema, or that a reader would refuse under the
    /// [limits](WriteOptions::limits), is refused and leaves no trace.
    #[inline]
    pub fn write(&mut self, record: &T) -> Result<(), Error> {
        let records = &mut self.block.records;
        records.truncate(self.block.complete);
        let start = records.len();
        self.encoding.write(record, records, self.limits.record, "the record")?;
        if records.len() >= self.safe_bytes {
            self.isolate(start)?;
        }

        let block = &mut self.block;
        block.complete = block.records.mark();
        block.count += 1;
        let is_full = block.records.len() >= self.block_bytes || block.count >= self.max_records;
        if is_full || self.output.is_none() { self.guarded(Block::write) } else { Ok(()) }
    }

    /// Gives the record that follows `start` a block of its own, because together with the earlier
    /// records it could pass the limit on a block's size. Fails if it passes that limit alone.
    #[cold]
    fn isolate(&mut self, start: usize) -> Result<(), Error> {
        let record = bytes_from(&self.block.records, start);
        let Block { compressor, compressed, .. } = &mut self.block;
        let check = |len: usize| {
            self.limits.check_block(len as u64).map_err(|error| error.unreadable("the record"))
        };
        check(record.len())?;
        check(compressor.compress(&record, compressed)?.len())?;
        self.guarded(Block::write)?;
        self.block.clear();
        self.block.records.raw(&record);
        Ok(())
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
