//! What each transport does when all is well, and when it meets the wrong peer.

mod batching;
mod captures;
mod conformance;
mod handshake;
mod http;
mod inspection;
mod listeners;
mod middleware;
mod own_transport;
mod settings;
#[path = "../support/mod.rs"]
mod support;
mod tls;
mod wrong_peer;
