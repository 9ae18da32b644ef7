//! What clients and servers do under failure, overload and hostile input.

mod backpressure;
#[cfg(target_os = "linux")]
mod bad_servers;
mod balancing;
mod connecting;
#[cfg(target_os = "linux")]
mod dead_path;
mod delivery;
mod ejection;
mod faults;
mod forwarding;
mod hangs;
mod harness;
mod health;
mod hedging;
mod http;
mod isolation;
mod lifetime;
mod limits;
mod odd_traffic;
mod overload;
mod refusals;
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
mod within;
