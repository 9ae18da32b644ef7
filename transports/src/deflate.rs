//! Flume's compression: one zlib stream each way for the whole connection, flushed per batch.

use async_compression::tokio::bufread::ZlibDecoder;
use async_compression::tokio::write::ZlibEncoder;
use tokio::io::BufReader;

use crate::socket::Socket;

const READ_SIZE: usize = 16 * 1024;

pub(crate) fn compress(socket: Socket) -> Socket {
    Box::new(ZlibEncoder::new(ZlibDecoder::new(BufReader::with_capacity(READ_SIZE, socket))))
}

/// The low four bits of a zlib stream's first byte name the method, which is always deflate.
pub(crate) fn can_begin_with(byte: u8) -> bool {
    byte & 0x0f == 8
}
