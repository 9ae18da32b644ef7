//! What each transport does when all is well, and when it meets the wrong peer.

mod batching;
mod captures;
mod conformance;
mod handshake;
mod http;
mod listeners;
mod middleware;
#[path = "../support/mod.rs"]
mod support;
mod tls;
mod wrong_peer;
