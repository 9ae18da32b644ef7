//! Avro over gRPC, as Java's avro-grpc has it: a unary call to `/<protocol>/<message>` whose
//! request is the parameters, and whose response is the error flag and a value.
//!
//! This module translates between that and the messages of a stateless transport, so calls are
//! resolved, admitted and answered as on any other. Java sends no handshake. Ours travels in a
//! header or behind the data, where Java ignores it.

mod client;
mod handshake;
mod health;
mod metadata;
mod path;
mod server;
mod status;
mod timeout;

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue};

pub use self::client::{read_reply, write_call};
pub use self::server::{Response, Route};
use crate::codec::Encoder;

/// The bytes before each message: a flag that says whether it is compressed, and its length.
pub const PREFIX_SIZE: usize = 5;
const APPLICATION_GRPC: &str = "application/grpc";

/// Whether the content type is gRPC's. That of gRPC-Web, which is framed otherwise, is not.
pub fn is_grpc(headers: &HeaderMap) -> bool {
    let content_type = headers.get(CONTENT_TYPE).map(HeaderValue::as_bytes);
    let rest = content_type.and_then(|it| it.strip_prefix(APPLICATION_GRPC.as_bytes()));
    matches!(rest, Some([] | [b'+' | b';', ..]))
}

/// Adds the headers that every request and response has.
fn announce(headers: &mut HeaderMap) {
    headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(APPLICATION_GRPC));
    headers.insert("grpc-accept-encoding", HeaderValue::from_static("gzip"));
}

/// What `write` writes, as one uncompressed message.
fn frame(write: impl FnOnce(&mut Encoder)) -> Encoder {
    let mut out = Encoder::with_capacity(256);
    out.raw(&[0]);
    let length = out.mark();
    out.raw(&[0; 4]);
    write(&mut out);
    out.overwrite(length, &((out.len() - PREFIX_SIZE) as u32).to_be_bytes());
    out
}
