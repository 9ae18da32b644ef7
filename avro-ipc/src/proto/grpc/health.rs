//! The two protobuf messages of `grpc.health.v1.Health/Check`. Each has one field, numbered 1.

use crate::{Error, ErrorKind};

pub(super) const PATH: &str = "/grpc.health.v1.Health/Check";
const SERVING: u8 = 1;
const NOT_SERVING: u8 = 2;
/// The tags of field 1 as a number and as a string.
const STATUS: u64 = 0x08;
const SERVICE: u64 = 0x0a;

/// The service that a request asks about. Empty for the server as a whole.
pub(super) fn read_request(message: &[u8]) -> Result<&str, Error> {
    let service = field(message, SERVICE).and_then(|(_, bytes)| str::from_utf8(bytes).ok());
    service.ok_or_else(|| malformed("request"))
}

pub(super) fn response(is_ready: bool) -> [u8; 2] {
    [STATUS as u8, if is_ready { SERVING } else { NOT_SERVING }]
}

/// Whether a response says that the server is serving.
pub(super) fn read_response(message: &[u8]) -> Result<bool, Error> {
    let (status, _) = field(message, STATUS).ok_or_else(|| malformed("response"))?;
    Ok(status == u64::from(SERVING))
}

fn malformed(what: &str) -> Error {
    Error::new(ErrorKind::Malformed, format!("the {what} of a health check is not valid protobuf"))
}

/// The number and the bytes of the last field with the `wanted` tag, or zero and none.
fn field(mut input: &[u8], wanted: u64) -> Option<(u64, &[u8])> {
    let mut found = (0, &[][..]);
    while !input.is_empty() {
        let tag = varint(&mut input)?;
        let (number, size) = match tag & 7 {
            0 => (varint(&mut input)?, 0),
            1 => (0, 8),
            2 => (0, usize::try_from(varint(&mut input)?).ok()?),
            5 => (0, 4),
            _ => return None,
        };
        let bytes = input.split_off(..size)?;
        if tag == wanted {
            found = (number, bytes);
        }
    }
    Some(found)
}

fn varint(input: &mut &[u8]) -> Option<u64> {
    let last = input.iter().take(10).position(|byte| byte & 0x80 == 0)?;
    let bytes = input.split_off(..=last)?;
    Some(bytes.iter().rfold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_fields_are_skipped_and_cut_ones_refused() {
        assert_eq!(read_request(b"").unwrap(), "");
        assert_eq!(read_request(b"\x10\x80\x01\x0a\x03a.B\x1d1234").unwrap(), "a.B");
        assert!(read_request(b"\x0a\x04a.B").is_err() && read_request(&[0x80; 11]).is_err());
        assert_eq!([true, false].map(|it| read_response(&response(it)).unwrap()), [true, false]);
        assert!(!read_response(b"").unwrap());
    }
}
