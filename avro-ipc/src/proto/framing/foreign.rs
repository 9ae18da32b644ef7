//! Naming what a peer speaks when it is not what this port or URL expects.

use std::io;

use super::{Framing, invalid_data};

/// How many bytes are enough to hold a [`notice`].
pub const SAMPLE: usize = 512;
const NOTICE: &str = "this port speaks Avro RPC as ";
/// No honest first message has more buffers: Java cuts the largest into 8,192.
const MAX_FIRST_COUNT: u32 = 1 << 20;

/// What a server tells a client that speaks something else. Every other Avro framing chokes on
/// it at once, and an HTTP client shows it.
pub fn notice(transport: &str) -> String {
    let body = format!("{NOTICE}{transport}\n");
    format!(
        "HTTP/1.1 400 Bad Request\r\nConnection: close\r\nContent-Type: text/plain\r\n\
         Content-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

/// Whether the first bytes of a connection cannot be `framing`.
pub(super) fn detect(bytes: &[u8], framing: Framing) -> bool {
    match (framing, bytes) {
        _ if is_http(bytes) || is_tls(bytes) => true,
        // Without a serial in front, the first word is a length, and a handshake is never empty.
        (Framing::Plain, [0, 0, 0, 0, ..] | [0x78, _, _, _, ..]) => true,
        // The bare system error of a server that expected no serial.
        (Framing::Netty, [0, 0, _, 1..=255, 0, 1, 0, 1..=255, ..]) => true,
        (Framing::Netty, [_, _, _, _, a, b, c, d, ..]) => {
            u32::from_be_bytes([*a, *b, *c, *d]) > MAX_FIRST_COUNT
        }
        _ => false,
    }
}

/// The error for a peer that began with `bytes`.
pub fn error(bytes: &[u8]) -> io::Error {
    let sample = String::from_utf8_lossy(&bytes[..bytes.len().min(SAMPLE)]);
    if let Some((_, rest)) = sample.split_once(NOTICE) {
        return invalid_data(format!("the peer says: {NOTICE}{}", rest.trim_end()));
    }
    let guess = match bytes {
        _ if is_http(bytes) => "HTTP (http:// or grpc://)",
        _ if is_tls(bytes) => "TLS (netty+tls://, https:// or grpc+tls://)",
        [0x78, ..] => "deflate (?compression=deflate)",
        [0, 0, 0, 0, 1..=20, b'A'..=b'Z', ..] | [1..=3, 0, 0, ..] => "SASL (avro://)",
        [0, 0, 0, _, 0, 0, 0, ..] => "Netty framing (netty://)",
        [0, 0, _, 1..=255, ..] => "socket framing (socket://)",
        _ => {
            let shown = bytes[..bytes.len().min(16)].escape_ascii();
            return invalid_data(format!(
                "the peer does not speak Avro RPC; it began with \"{shown}\""
            ));
        }
    };
    invalid_data(format!("the peer seems to speak {guess}"))
}

fn is_http(bytes: &[u8]) -> bool {
    const STARTS: [&[u8]; 7] = [b"HTTP", b"POST", b"GET ", b"HEAD", b"PUT ", b"PRI ", b"OPTI"];
    STARTS.iter().any(|start| bytes.starts_with(start))
}

/// An alert or a handshake record.
fn is_tls(bytes: &[u8]) -> bool {
    matches!(bytes, [0x15 | 0x16, 3, 0..=4, ..])
}
