//! Starts other Avro implementations for tests to talk to.
//!
//! A [`Peer`] is a small program, from `peers/`, around a real library. It knows no protocol of
//! its own: the test tells it what to serve, answer and call, and makes every assertion. Values
//! pass between the two in Avro's JSON encoding, read and written by the peer's library.
//!
//! A peer's libraries are fetched, and the peer compiled, on first use, under cargo's target
//! directory. It listens on 127.0.0.1 only, and ends when it is dropped or the test process dies.
//! Everything here panics on failure, and blocks: a test that also runs a Rust server needs
//! `#[tokio::test(flavor = "multi_thread")]`.

mod certificates;
mod install;
mod nginx;
mod peer;
mod port;
mod process;
mod registry;
mod runtime;

pub use certificates::{Certificates, Identity};
pub use install::run;
pub use nginx::Nginx;
pub use peer::{Journal, Peer};
pub use port::ReservedPort;
pub use process::Process;
pub use registry::Registry;
pub use runtime::Runtime;

use std::path::{Path, PathBuf};

/// The full path of a file in this package, such as `protocols/depot.avpr`.
pub fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The files with this extension in a directory, at any depth, in order.
pub fn files(directory: &Path, extension: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in std::fs::read_dir(directory).expect("a directory") {
        let path = entry.expect("a readable directory").path();
        if path.is_dir() {
            found.extend(files(&path, extension));
        } else if path.extension().is_some_and(|own| own == extension) {
            found.push(path);
        }
    }
    found.sort();
    found
}
