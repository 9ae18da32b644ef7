//! The replies and payloads that all systems share, and the checks on them.

use anyhow::{Result, ensure};
use bytes::Bytes;

/// One mebibyte.
pub const MIB: usize = 1 << 20;

/// The largest message that a rival must accept, which is avro-ipc's default.
pub const MAX_MESSAGE: usize = 64 * MIB;

/// The name of every user.
pub const NAME: &str = "Example User";

/// The email address of every user.
pub const EMAIL: &str = "user@example.com";

/// Checks the reply to `get(asked)`.
#[inline]
pub fn check_user(asked: i64, id: i64, name: &str, email: Option<&str>) -> Result<()> {
    let right = id == asked && name == NAME && email == Some(EMAIL);
    ensure!(right, "get({asked}) gave {id}, {name:?}, {email:?}");
    Ok(())
}

/// A well-mixed number that depends only on `index`.
pub fn noise(index: usize) -> u64 {
    let mixed = (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9)
}

/// Letters that compress to about half their size.
pub fn blob(size: usize) -> Bytes {
    (0..size).map(|index| b'a' + (noise(index) >> 60) as u8).collect()
}

/// Compares the length and a byte in every 16 KiB; reading them all would cost as much as a copy.
pub(crate) fn looks_equal(sent: &[u8], echoed: &[u8]) -> bool {
    let mut probes = (0..sent.len()).rev().step_by(16 * 1024);
    sent.len() == echoed.len() && probes.all(|index| sent[index] == echoed[index])
}
