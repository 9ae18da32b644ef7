//! What each transport does when all is well, and when it meets the wrong peer.

mod batching;
mod blocking;
mod captures;
mod changed_calls;
mod conformance;
mod dialects;
mod direct;
mod grpc;
mod handshake;
mod http;
mod inspection;
mod listeners;
mod middleware;
mod own_transport;
mod peer;
mod router;
mod sasl;
mod services;
mod settings;
mod socket_hooks;
#[path = "../support/mod.rs"]
mod support;
mod tls;
mod udp;
mod urls;
mod wrong_peer;
mod yaq;
