//! The memory budget: no peer makes a server or a client outgrow it, and patient ones lose nothing.
//!
//! Each test has a process of its own, which aborts if its heap outgrows the budget by a quarter.

/// Makes a module for each transport, holding a test for each `async fn(url)` that is named.
macro_rules! on_transports {
    (every: $($test:ident),* $(,)?) => {
        on_transports!(bare: $($test),*);
        on_transports!(@each [$($test)*] tls TLS deflate DEFLATE http2 HTTPS);
    };
    (bare: $($test:ident),* $(,)?) => {
        on_transports!(@each [$($test)*] netty NETTY socket SOCKET sasl SASL http HTTP);
    };
    (@each $tests:tt $($name:ident $url:ident)*) => {
        $(on_transports!(@module $name $url $tests);)*
    };
    (@module $name:ident $url:ident [$($test:ident)*]) => {
        mod $name {
            $(#[test]
            fn $test() {
                crate::harness::process::in_own_process("true", || {
                    crate::harness::simulate(|url| url == crate::urls::$url, super::$test)
                });
            })*
        }
    };
}

mod urls {
    pub(crate) use crate::support::rig::{HTTP, HTTPS, NETTY, SASL, SOCKET, TLS};

    pub(crate) const DEFLATE: &str = "netty://127.0.0.1:0?compression=deflate";
}

mod deep_values;
mod floods;
mod gauge;
mod greedy_clients;
mod greedy_servers;
#[allow(dead_code, unused_imports, reason = "this binary uses a part")]
#[path = "../production/harness/mod.rs"]
mod harness;
mod patient_clients;
mod script;
mod site;
#[path = "../support/mod.rs"]
mod support;
