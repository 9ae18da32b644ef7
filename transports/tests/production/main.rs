//! What clients and servers do under failure, overload and hostile input.

mod backpressure;
mod balancing;
mod connecting;
mod faults;
mod harness;
mod http;
mod limits;
#[cfg(target_os = "linux")]
mod resources;
mod retries;
mod rolling;
mod scheduling;
mod serials;
mod shutdown;
#[cfg(target_os = "linux")]
mod soak;
#[path = "../support/mod.rs"]
mod support;
