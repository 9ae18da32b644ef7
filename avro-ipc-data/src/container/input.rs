//! A buffered stream that knows its offset, and reads the few things that lie outside blocks.

use std::io::{self, BufRead, BufReader, Read, Seek};

use avro_ipc_codec::binary::{DecodeLimits, Decoder};

use super::compression::fill;
use super::{MARKER_LEN, Marker};
use crate::Error;

pub(super) struct Input<R> {
    stream: BufReader<R>,
    offset: u64,
}

impl<R: Read> Input<R> {
    pub(super) fn new(stream: R) -> Self {
        Self { stream: BufReader::new(stream), offset: 0 }
    }

    pub(super) fn into_inner(self) -> R {
        self.stream.into_inner()
    }

    pub(super) fn offset(&self) -> u64 {
        self.offset
    }

    pub(super) fn is_at_end(&mut self) -> Result<bool, Error> {
        loop {
            match self.stream.fill_buf() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                buffered => return Ok(buffered?.is_empty()),
            }
        }
    }

    /// Fills `buffer` with up to `len` bytes. It grows only as they arrive.
    pub(super) fn at_most(&mut self, len: u64, buffer: &mut Vec<u8>) -> Result<(), Error> {
        self.offset += fill(buffer, self.stream.by_ref().take(len))?.len() as u64;
        Ok(())
    }

    pub(super) fn exactly(&mut self, len: u64, buffer: &mut Vec<u8>) -> Result<(), Error> {
        self.at_most(len, buffer)?;
        if (buffer.len() as u64) < len { Err(truncated()) } else { Ok(()) }
    }

    pub(super) fn array<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        let mut bytes = [0; N];
        match self.stream.read_exact(&mut bytes) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Err(truncated()),
            outcome => outcome?,
        }
        self.offset += N as u64;
        Ok(bytes)
    }

    pub(super) fn long(&mut self) -> Result<i64, Error> {
        let mut bytes = [0; 10];
        for byte in &mut bytes {
            [*byte] = self.array()?;
            if *byte < 0x80 {
                break;
            }
        }
        Ok(Decoder::from_slice(&bytes, DecodeLimits::default()).long()?)
    }

    pub(super) fn size(&mut self) -> Result<u64, Error> {
        let size = self.long()?;
        u64::try_from(size).map_err(|_| Error::malformed(format_args!("a count or size is {size}")))
    }
}

impl<R: Read + Seek> Input<R> {
    pub(super) fn seek(&mut self, offset: u64) -> Result<(), Error> {
        let distance = i64::try_from(i128::from(offset) - i128::from(self.offset));
        self.stream.seek_relative(distance.map_err(|_| truncated())?)?;
        self.offset = offset;
        Ok(())
    }

    /// Moves past the first `marker` that starts in `start..end`, and says whether there is one.
    pub(super) fn find(&mut self, marker: &Marker, start: u64, end: u64) -> Result<bool, Error> {
        const WINDOW: u64 = 16 * 1024;
        let mut window = Vec::new();
        for start in (start..end).step_by(WINDOW as usize) {
            self.seek(start)?;
            self.at_most(WINDOW.min(end - start) + MARKER_LEN as u64 - 1, &mut window)?;
            if let Some(at) = memchr::memmem::find(&window, marker) {
                return self.seek(start + (at + MARKER_LEN) as u64).map(|()| true);
            }
            if window.len() < MARKER_LEN {
                break;
            }
        }
        Ok(false)
    }
}

fn truncated() -> Error {
    Error::malformed("the file ends inside it")
}
