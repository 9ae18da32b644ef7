//! Telling a yaq client that it has come to a port of another transport.

use super::buffers::{encoded, push_buffer};
use super::{BLANK_HASH, ZERO};
use crate::Metadata;
use crate::proto::framing::foreign;
use crate::proto::handshake::{HandshakeResponse, Match};

/// How many of a connection's first bytes show that its client speaks yaq.
pub const STRANGER_SAMPLE: usize = 16;
/// yaqc's first handshake has an empty map of metadata, where ours has none.
const YAQC_HANDSHAKE: [u8; 4] = [0, 0, 0, 35];
/// The least that yaqc accepts. It then calls `id`.
const STAND_IN: &str = r#"{"protocol":"unknown","traits":[],"messages":{"id":{"request":[]}}}"#;

/// What to tell the client that sent `beginning`, if it speaks yaq, on a port of `transport`.
pub fn turn_away(beginning: &[u8], transport: &str) -> Option<Vec<u8>> {
    let (length, hash) = beginning.get(..STRANGER_SAMPLE)?.split_at(4);
    if length[0] != 0 || !BLANK_HASH.starts_with(hash) {
        return None;
    }
    let notice = foreign::notice(transport);
    if length != YAQC_HANDSHAKE {
        return Some(notice.into_bytes());
    }
    // yaqc would take the usual notice for a vast buffer, and wait for its end for ever. So it is
    // let in, and its first call fails with the notice's last line.
    let handshake = HandshakeResponse {
        matched: Match::Both,
        server_protocol: Some(STAND_IN),
        server_hash: None,
        metadata: Metadata::new(),
    };
    let error = encoded(|out| {
        out.long(0);
        out.string(notice.lines().last().unwrap_or_default());
    });
    let mut out = Vec::new();
    for buffer in [&encoded(|out| handshake.write(out)), ZERO, ZERO, ZERO, &[1], &error, &[]] {
        push_buffer(&mut out, buffer);
    }
    Some(out)
}
