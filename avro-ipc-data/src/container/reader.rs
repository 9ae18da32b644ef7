//! Opens a file, and iterates over its records.

use std::fmt;
use std::fs::File;
use std::io::{Read, Seek};
use std::iter::FusedIterator;
use std::ops::Range;
use std::path::Path;

use avro_ipc_codec::binary::Decoder;
use avro_ipc_codec::schema::{Plan, Schema};
use avro_ipc_codec::value::Value;
use avro_ipc_codec::{Avro, Map};

use super::blocks::Blocks;
use super::{Codec, Limits};
use crate::Error;
use crate::binding::Decoding;

/// A container file whose header has been read. It buffers its input itself.
pub struct Reader<R> {
    pub(super) blocks: Blocks<R>,
}

impl Reader<File> {
    /// Opens the file at `path`, and reads its header.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::new(File::open(path)?)
    }
}

impl<R: Read> Reader<R> {
    /// Reads the header from `input`, with the default limits.
    pub fn new(input: R) -> Result<Self, Error> {
        Self::with_limits(input, Limits::default())
    }

    /// Reads the header from `input`.
    pub fn with_limits(input: R, limits: Limits) -> Result<Self, Error> {
        Blocks::new(input, limits).map(|blocks| Self { blocks })
    }

    /// The schema that the records were written with.
    pub fn schema(&self) -> &Schema {
        &self.blocks.header.schema
    }

    /// How the blocks are compressed.
    pub fn codec(&self) -> Codec {
        self.blocks.header.codec
    }

    /// The metadata, without the keys that start with `avro.`.
    pub fn metadata(&self) -> &Map<Vec<u8>> {
        &self.blocks.header.metadata
    }

    /// The records, resolved to the schema of `T`.
    pub fn records<T: Avro>(self) -> Records<R, T> {
        Records::new(self.blocks, Decoding::typed())
    }

    /// The records as they were written.
    pub fn values(self) -> Records<R, Value> {
        Records::new(self.blocks, Decoding::dynamic(None))
    }

    /// The records, resolved to the schema `reader`.
    pub fn values_as(self, reader: &Schema) -> Records<R, Value> {
        Records::new(self.blocks, Decoding::dynamic(Some(reader)))
    }

    /// Counts the records. It checks markers and compression, but decodes nothing.
    pub fn count_records(mut self) -> Result<u64, Error> {
        let mut total = 0u64;
        while let Some(count) = self.blocks.next()? {
            total = total.saturating_add(count);
        }
        Ok(total)
    }
}

impl<R: Read + Seek> Reader<R> {
    /// Keeps only the blocks that follow a sync marker which starts within `bytes`.
    ///
    /// Readers of ranges that cover a file without overlapping see each record exactly once,
    /// wherever the ranges are cut.
    pub fn split(mut self, bytes: Range<u64>) -> Result<Self, Error> {
        self.blocks.restrict(bytes).map(|()| self)
    }
}

impl<R> fmt::Debug for Reader<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").field("schema", &self.blocks.header.schema).finish_non_exhaustive()
    }
}

/// The records of a file. The first error, which has an [offset](Error::offset), ends them.
pub struct Records<R, T> {
    pub(super) blocks: Blocks<R>,
    decoding: Decoding<T>,
    plan: Plan,
    /// How many bytes of the current block have been decoded.
    position: usize,
    in_block: u64,
    left_in_block: u64,
    has_ended: bool,
}

impl<R: Read, T> Records<R, T> {
    fn new(blocks: Blocks<R>, decoding: Decoding<T>) -> Self {
        let plan = decoding.plan(&blocks.header.schema);
        Self {
            blocks,
            decoding,
            plan,
            position: 0,
            in_block: 0,
            left_in_block: 0,
            has_ended: false,
        }
    }

    /// The schema that the records have once they are read.
    pub fn schema(&self) -> &Schema {
        self.plan.reader()
    }

    /// Loads blocks until one has records, and says whether there was one.
    fn next_block(&mut self) -> Result<bool, Error> {
        while !self.has_ended && self.left_in_block == 0 {
            self.has_ended = true;
            if let extra @ 1.. = self.blocks.plain.len() - self.position {
                let error = Error::malformed(format_args!("{extra} bytes follow its last record"));
                return Err(error.within("the block", self.blocks.offset));
            }
            if let Some(count) = self.blocks.next()? {
                (self.in_block, self.left_in_block) = (count, count);
                (self.position, self.has_ended) = (0, false);
            }
        }
        Ok(!self.has_ended)
    }

    #[cold]
    fn fail(&mut self, error: Error) -> Error {
        let number = self.in_block - self.left_in_block;
        (self.has_ended, self.left_in_block) = (true, 0);
        error.within(format_args!("record {number} of the block"), self.blocks.offset)
    }
}

impl<R: Read, T> Iterator for Records<R, T> {
    type Item = Result<T, Error>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.left_in_block == 0 {
            match self.next_block() {
                Ok(true) => {}
                Ok(false) => return None,
                Err(error) => return Some(Err(error)),
            }
        }
        self.left_in_block -= 1;
        let mut input =
            Decoder::from_slice(&self.blocks.plain[self.position..], self.blocks.limits.record);
        let record = self.decoding.read(&mut input, &self.plan);
        self.position += input.position();
        Some(record.map_err(|error| self.fail(error.into())))
    }
}

impl<R: Read, T> FusedIterator for Records<R, T> {}

impl<R, T> fmt::Debug for Records<R, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Records").field("offset", &self.blocks.offset).finish_non_exhaustive()
    }
}
