//! What clients and servers do under failure, overload and hostile input.

mod backpressure;
mod balancing;
mod connecting;
#[cfg(target_os = "linux")]
mod dead_path;
mod delivery;
mod faults;
mod forwarding;
mod hangs;
mod harness;
mod health;
mod http;
mod isolation;
mod lifetime;
mod limits;
mod overload;
#[cfg(target_os = "linux")]
mod resources;
mod retries;
mod rolling;
mod runtimes;
mod scheduling;
mod serials;
mod shutdown;
mod slow_paths;
#[cfg(target_os = "linux")]
mod soak;
mod statuses;
#[path = "../support/mod.rs"]
mod support;
