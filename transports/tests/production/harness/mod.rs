//! The means of putting clients and servers under strain.

#![allow(unreachable_pub, reason = "nothing in a test binary is reachable")]

pub mod fleet;
pub mod gate;
pub mod load;
pub mod pipes;
pub mod process;
pub mod proxy;
pub mod slow_link;
pub mod spot;

use std::time::Duration;

use avro_ipc::{Error, ErrorKind};

pub use crate::support::{MIB, noise};

pub const SECOND: Duration = Duration::from_secs(1);

/// One URL for each transport.
pub const URLS: [&str; 12] = [
    "netty://127.0.0.1:0",
    "netty+tls://127.0.0.1:0",
    "netty+unix://",
    "netty://127.0.0.1:0?compression=deflate",
    "netty+tls://127.0.0.1:0?compression=deflate",
    "netty+tls://127.0.0.1:0?compression=deflate&order=encrypt-first",
    "http://127.0.0.1:0/rpc",
    "https://127.0.0.1:0/rpc",
    "grpc://127.0.0.1:0",
    "grpc+tls://127.0.0.1:0",
    "avro://127.0.0.1:0",
    "socket://127.0.0.1:0",
];

/// Runs `test` for each URL that `applies`, on a clock that moves only when every task waits. A
/// sleep then ends once all that can happen has happened, and the real time limits cost nothing.
pub fn simulate(applies: fn(&str) -> bool, test: impl AsyncFn(&'static str) + Sync) {
    let run = |url| {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        builder.enable_time().start_paused(true).build().unwrap().block_on(async {
            tokio::time::timeout(24 * 3600 * SECOND, test(url)).await.expect("it hung");
        });
    };
    let fails = |&url: &&'static str| {
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| run(url))).is_err()
    };
    let failed: Vec<_> = URLS.into_iter().filter(|url| applies(url)).filter(fails).collect();
    assert!(failed.is_empty(), "it failed on {failed:#?}");
}

pub fn every(_: &str) -> bool {
    true
}

/// Whether calls share a connection, which they do everywhere but on HTTP/1.1.
pub fn multiplexed(url: &str) -> bool {
    !url.starts_with("http:")
}

/// Whether a one-way call returns without waiting for the server.
pub fn stateful(url: &str) -> bool {
    !crate::support::rig::is_over_http(url)
}

/// Under [`simulate`], returns when nothing more happens without a long wait.
pub async fn settle() {
    tokio::time::sleep(SECOND / 10).await;
}

pub fn sorted(mut ids: Vec<i64>) -> Vec<i64> {
    ids.sort_unstable();
    ids
}

#[track_caller]
pub fn assert_unsent(error: &Error, kind: ErrorKind) {
    assert_eq!((error.kind(), error.may_have_been_sent()), (kind, false), "{error}");
}

#[track_caller]
pub fn assert_maybe_sent(error: &Error, kind: ErrorKind) {
    assert_eq!((error.kind(), error.may_have_been_sent()), (kind, true), "{error}");
}
