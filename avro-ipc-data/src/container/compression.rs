//! Compresses and decompresses one block at a time, into buffers that the caller reuses.

use std::io::Read;

use super::Codec;
use crate::{Error, ErrorKind};

/// The state that a codec keeps between blocks.
pub(super) enum Compressor {
    Null,
    #[cfg(feature = "deflate")]
    Deflate(flate2::Compression),
    #[cfg(feature = "snappy")]
    Snappy(Box<snap::raw::Encoder>),
    #[cfg(feature = "zstandard")]
    Zstandard(zstd::bulk::Compressor<'static>),
    #[cfg(feature = "bzip2")]
    Bzip2(bzip2::Compression),
    #[cfg(feature = "xz")]
    Xz(u32),
}

impl Compressor {
    pub(super) fn new(codec: Codec, level: Option<u32>) -> Result<Self, Error> {
        let (levels, usual) = match codec {
            Codec::Null | Codec::Snappy => (0..=u32::MAX, 0),
            Codec::Deflate | Codec::Xz => (0..=9, 6),
            Codec::Zstandard => (1..=22, 3),
            Codec::Bzip2 => (1..=9, 9),
        };
        let level = level.unwrap_or(usual);
        if !levels.contains(&level) {
            let cause = format!("the {codec} codec has the levels {levels:?}, not {level}");
            return Err(Error::new(ErrorKind::Invalid, cause));
        }
        Ok(match codec {
            Codec::Null => Self::Null,
            #[cfg(feature = "deflate")]
            Codec::Deflate => Self::Deflate(flate2::Compression::new(level)),
            #[cfg(feature = "snappy")]
            Codec::Snappy => Self::Snappy(Box::new(snap::raw::Encoder::new())),
            #[cfg(feature = "zstandard")]
            Codec::Zstandard => {
                let mut compressor = zstd::bulk::Compressor::new(level as i32)?;
                compressor.include_checksum(true)?;
                Self::Zstandard(compressor)
            }
            #[cfg(feature = "bzip2")]
            Codec::Bzip2 => Self::Bzip2(bzip2::Compression::new(level)),
            #[cfg(feature = "xz")]
            Codec::Xz => Self::Xz(level),
            #[allow(unreachable_patterns, reason = "unless a feature is off")]
            _ => return Err(codec.unavailable()),
        })
    }

    /// The block as it is stored: `plain` itself, or the start of `buffer`.
    #[allow(unused_variables, clippy::ptr_arg, reason = "if every feature is off")]
    pub(super) fn compress<'a>(
        &mut self,
        plain: &'a [u8],
        buffer: &'a mut Vec<u8>,
    ) -> std::io::Result<&'a [u8]> {
        match self {
            Self::Null => Ok(plain),
            #[cfg(feature = "deflate")]
            Self::Deflate(level) => {
                fill(buffer, flate2::bufread::DeflateEncoder::new(plain, *level))
            }
            #[cfg(feature = "snappy")]
            Self::Snappy(encoder) => {
                // The buffer never shrinks, so that it is zeroed only once.
                buffer.resize(buffer.len().max(snap::raw::max_compress_len(plain.len()) + 4), 0);
                let len = encoder.compress(plain, buffer)?;
                buffer[len..][..4].copy_from_slice(&crc32fast::hash(plain).to_be_bytes());
                Ok(&buffer[..len + 4])
            }
            #[cfg(feature = "zstandard")]
            Self::Zstandard(compressor) => {
                buffer.clear();
                buffer.reserve(zstd::zstd_safe::compress_bound(plain.len()));
                compressor.compress_to_buffer(plain, buffer)?;
                Ok(buffer)
            }
            #[cfg(feature = "bzip2")]
            Self::Bzip2(level) => fill(buffer, bzip2::bufread::BzEncoder::new(plain, *level)),
            #[cfg(feature = "xz")]
            Self::Xz(level) => fill(buffer, liblzma::bufread::XzEncoder::new(plain, *level)),
        }
    }
}

pub(super) fn fill(buffer: &mut Vec<u8>, mut source: impl Read) -> std::io::Result<&[u8]> {
    buffer.clear();
    source.read_to_end(buffer)?;
    Ok(buffer)
}

/// Puts the contents of the block `stored` in `plain`. It may exchange the two buffers.
pub(super) fn decompress(
    codec: Codec,
    stored: &mut Vec<u8>,
    plain: &mut Vec<u8>,
    limit: usize,
) -> Result<(), Error> {
    let damaged = |cause: &dyn std::fmt::Display| {
        Error::malformed(format_args!("its {codec} data is damaged: {cause}"))
    };
    let too_large = || {
        let cause = format!("it expands past the limit of {limit} bytes (Limits::max_block_bytes)");
        Error::new(ErrorKind::Limit, cause)
    };
    #[allow(unused, reason = "if the features are off")]
    let mut expand = |decoder: &mut dyn Read| {
        let bounded = decoder.take((limit as u64).saturating_add(1));
        let len = fill(plain, bounded).map_err(|error| damaged(&error))?.len();
        if len > limit { Err(too_large()) } else { Ok(()) }
    };
    match codec {
        Codec::Null => {
            std::mem::swap(stored, plain);
            Ok(())
        }
        #[cfg(feature = "deflate")]
        Codec::Deflate => expand(&mut flate2::bufread::DeflateDecoder::new(&stored[..])),
        #[cfg(feature = "snappy")]
        Codec::Snappy => {
            let (data, checksum) =
                stored.split_last_chunk().ok_or_else(|| damaged(&"too short"))?;
            let len = snap::raw::decompress_len(data).map_err(|error| damaged(&error))?;
            if len > limit {
                return Err(too_large());
            }
            plain.resize(len, 0);
            snap::raw::Decoder::new().decompress(data, plain).map_err(|error| damaged(&error))?;
            let is_intact = crc32fast::hash(plain).to_be_bytes() == *checksum;
            if is_intact { Ok(()) } else { Err(damaged(&"the checksum differs")) }
        }
        #[cfg(feature = "zstandard")]
        Codec::Zstandard => expand(&mut zstd::Decoder::with_buffer(&stored[..])?),
        #[cfg(feature = "bzip2")]
        Codec::Bzip2 => expand(&mut bzip2::bufread::MultiBzDecoder::new(&stored[..])),
        #[cfg(feature = "xz")]
        Codec::Xz => {
            // A stream chooses its own dictionary size; the highest level needs 65 MiB.
            let memory = limit.max(80 << 20) as u64;
            let stream = liblzma::stream::Stream::new_stream_decoder(memory, 0);
            let stream = stream.map_err(std::io::Error::from)?;
            expand(&mut liblzma::bufread::XzDecoder::new_stream(&stored[..], stream))
        }
        #[allow(unreachable_patterns, reason = "unless a feature is off")]
        _ => Err(codec.unavailable()),
    }
}
