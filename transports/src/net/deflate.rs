//! Flume's compression: one zlib stream each way for the whole connection, flushed per batch.

use std::io;

use async_compression::tokio::bufread::ZlibDecoder;
use async_compression::tokio::write::ZlibEncoder;
use bytes::Bytes;
use futures_util::stream;
use tokio::io::{AsyncReadExt, BufReader};
use tokio_util::io::StreamReader;

use crate::net::socket::Socket;
use avro_ipc::proto::framing::invalid_data;

const READ_SIZE: usize = 16 * 1024;

pub(crate) fn compress(socket: Socket) -> Socket {
    let (reader, writer) = tokio::io::split(socket);
    // Peers close without ending their zlib stream, which the decoder would report as corruption.
    let hang_up = stream::iter([io::Result::<Bytes>::Err(io::ErrorKind::UnexpectedEof.into())]);
    let reader = BufReader::with_capacity(READ_SIZE, reader.chain(StreamReader::new(hang_up)));
    Box::new(tokio::io::join(ZlibDecoder::new(reader), ZlibEncoder::new(writer)))
}

/// Says what it means when a new connection's first bytes do not inflate.
pub(crate) fn explain(error: io::Error) -> io::Error {
    match error.get_ref() {
        Some(cause) if cause.is::<flate2::DecompressError>() => invalid_data(format!(
            "the peer does not speak deflate in this order, or at all: {cause}"
        )),
        _ => error,
    }
}

/// The low four bits of a zlib stream's first byte name the method, which is always deflate.
pub(crate) fn can_begin_with(byte: u8) -> bool {
    byte & 0x0f == 8
}
