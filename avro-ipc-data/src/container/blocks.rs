//! Reads a file block by block. No record leaves a block before its marker and checksum are seen.

use std::io::{Read, Seek};
use std::ops::Range;

use super::compression::decompress;
use super::header::Header;
use super::input::Input;
use super::{Limits, MARKER_LEN};
use crate::{Error, ErrorKind};

pub(super) struct Blocks<R> {
    pub(super) input: Input<R>,
    pub(super) header: Header,
    pub(super) limits: Limits,
    /// The records of the current block.
    pub(super) plain: Vec<u8>,
    /// Where the current block starts.
    pub(super) offset: u64,
    first_offset: u64,
    /// A block is read only if the marker before it starts before this offset.
    end: u64,
    stored: Vec<u8>,
}

impl<R: Read> Blocks<R> {
    pub(super) fn new(stream: R, limits: Limits) -> Result<Self, Error> {
        let mut input = Input::new(stream);
        let header = Header::read(&mut input, &limits).map_err(|e| e.within("the header", 0))?;
        let (offset, plain, stored) = (input.offset(), Vec::new(), Vec::new());
        Ok(Self {
            input,
            header,
            limits,
            plain,
            offset,
            first_offset: offset,
            end: u64::MAX,
            stored,
        })
    }

    /// Loads the next block, and returns the number of its records.
    pub(super) fn next(&mut self) -> Result<Option<u64>, Error> {
        self.offset = self.input.offset();
        self.load().map_err(|error| error.within("the block", self.offset))
    }

    fn load(&mut self) -> Result<Option<u64>, Error> {
        if self.offset.saturating_sub(MARKER_LEN as u64) >= self.end || self.input.is_at_end()? {
            return Ok(None);
        }
        let (count, size) = (self.input.size()?, self.input.size()?);
        self.limits.check_block(size)?;
        self.input.exactly(size, &mut self.stored)?;
        self.expect_marker()?;
        let limit = self.limits.max_block_bytes;
        decompress(self.header.codec, &mut self.stored, &mut self.plain, limit)?;

        let (len, max_empty) = (self.plain.len(), self.limits.record.max_empty_items);
        let is_zero_width = self.header.schema.root().is_zero_width();
        if is_zero_width && count > max_empty as u64 {
            let limit = format!("the limit of {max_empty} (DecodeLimits::max_empty_items)");
            Err(Error::new(ErrorKind::Limit, format!("its {count} empty records pass {limit}")))
        } else if (!is_zero_width && count > len as u64) || (count == 0 && len > 0) {
            Err(Error::malformed(format_args!("{len} bytes cannot be {count} records")))
        } else {
            Ok(Some(count))
        }
    }

    fn expect_marker(&mut self) -> Result<(), Error> {
        if self.input.array()? == self.header.marker {
            return Ok(());
        }
        Err(Error::malformed("it does not end with the file's sync marker"))
    }
}

impl<R: Read + Seek> Blocks<R> {
    pub(super) fn restrict(&mut self, range: Range<u64>) -> Result<(), Error> {
        // The metadata may hold the marker's bytes too, so the search starts after it.
        let start = range.start.max(self.first_offset - MARKER_LEN as u64);
        let is_found = self.input.find(&self.header.marker, start, range.end)?;
        self.end = if is_found { range.end } else { 0 };
        Ok(())
    }

    /// Checks the frame of every block without reading its contents, and stops before the last.
    pub(super) fn seek_last(&mut self) -> Result<(), Error> {
        while !self.input.is_at_end()? {
            self.offset = self.input.offset();
            self.pass().map_err(|error| error.within("the block", self.offset))?;
        }
        self.input.seek(self.offset)
    }

    fn pass(&mut self) -> Result<(), Error> {
        let (_count, size) = (self.input.size()?, self.input.size()?);
        self.input.seek(self.input.offset().saturating_add(size))?;
        self.expect_marker()
    }
}
