//! Avro over HTTP, on hyper: one message in each body, and a handshake in each message.
//!
//! gRPC uses the same connections, on both sides, with requests and responses of its own.

pub(crate) mod body;
pub(crate) mod chunks;
mod client;
pub(crate) mod server;
mod transfers;

use avro_ipc::Error;
use http::header::{CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{HeaderName, HeaderValue};

pub(crate) use self::client::HttpTransceiver;
pub use self::server::HttpService;
pub(crate) use self::server::serve;
use crate::settings::invalid;

const AVRO_BINARY: HeaderValue = HeaderValue::from_static("avro/binary");
/// On a 503: the server did not run the call.
const UNRUN: HeaderName = HeaderName::from_static("avro-ipc-unrun");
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
