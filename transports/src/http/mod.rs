//! Avro over HTTP, on hyper: one message in each body, and a handshake in each message.

mod activity;
mod body;
mod chunks;
mod client;
mod connections;
mod lookout;
mod serve;
mod service;

use avro_ipc::Error;
use http::header::{CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{HeaderName, HeaderValue};

pub(crate) use self::client::HttpLink;
pub(crate) use self::lookout::Lookout;
pub(crate) use self::serve::serve;
pub use self::service::HttpService;
use crate::settings::invalid;

const AVRO_BINARY: HeaderValue = HeaderValue::from_static("avro/binary");
/// HTTP/2's flow-control windows, large enough not to hold back a message on a fast network.
const STREAM_WINDOW: u32 = 2 << 20;
const CONNECTION_WINDOW: u32 = 8 << 20;
/// h2 writes each frame on its own, and by default they hold only 16 KiB. This fits in the 64 KiB
/// that rustls buffers; much larger ones cost page faults.
const FRAME_SIZE: u32 = 60 << 10;

/// Checks a header of the user's.
pub(crate) fn header(name: &str, value: &[u8]) -> Result<(HeaderName, HeaderValue), Error> {
    let known = HeaderName::try_from(name)
        .map_err(|_| invalid(format!("{name:?} is not a header name")))?;
    if known == CONTENT_LENGTH || known == TRANSFER_ENCODING {
        return Err(invalid(format!("the header {name:?} is set by the transport")));
    }
    let mut value = HeaderValue::from_bytes(value).map_err(|_| {
        invalid(format!("the value of the header {name:?} has a control character"))
    })?;
    value.set_sensitive(true);
    Ok((known, value))
}
