//! What each transport does when all is well, and when it meets the wrong peer.

mod conformance;
#[path = "../support/mod.rs"]
mod support;
