//! What the test binaries share: a service, certificates, and servers on every transport.

#![allow(dead_code, unreachable_pub, reason = "each binary uses a part")]

pub mod bare;
pub mod grpc;
pub mod lab;
pub mod pki;
pub mod raw;
pub mod relay;
pub mod rig;

use std::fmt::Debug;
use std::time::Duration;

use avro_ipc::{Bytes, CallError, Error};

pub const MIB: usize = 1 << 20;
/// Far longer than any step needs, even on a loaded machine. Reaching it means a hang.
pub const PATIENCE: Duration = Duration::from_secs(20);

/// Waits for `work`, and fails the test if it hangs.
pub async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, work).await.expect("it hung")
}

/// Waits until `condition` holds.
pub async fn eventually(mut condition: impl FnMut() -> bool) {
    soon(async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    })
    .await;
}

/// Bytes that do not compress.
pub fn noise(size: usize) -> Bytes {
    let mut bytes = vec![0; size];
    fastrand::Rng::with_seed(size as u64).fill(&mut bytes);
    bytes.into()
}

/// The error of a call that must fail, and not with a declared error.
#[track_caller]
pub fn failure<T: Debug, E: Debug>(result: Result<T, CallError<E>>) -> Error {
    match result {
        Err(CallError::Failed(error)) => error,
        other => panic!("expected a failure, got {other:.200?}"),
    }
}

#[track_caller]
pub fn assert_mentions(error: &impl ToString, parts: &[&str]) {
    let text = error.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "{text:?} lacks one of {parts:?}");
}
