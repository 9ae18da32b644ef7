//! The Rust systems that avro-ipc is measured against, each set up to be as fast as it can.
//!
//! Nothing here depends on avro-ipc and no entry point is generic, so this code is compiled once.

mod bare;
mod codecs;
mod order;
mod protobuf;
mod shapes;
mod socket;
mod thrift;
mod with_tarpc;
mod with_tonic;
mod with_volo;

use anyhow::{Result, bail};
use benchmark_harness::{Rounds, Rpc, System, callers};
use tokio::runtime::Runtime;

pub use codecs::{encoded_file_orders, encoded_newer_order, encoded_order, order_rounds};
pub use shapes::{encoded_shape, shape_rounds};

/// Spawns a rival's server and returns its address.
pub fn serve(system: System, rpc: Rpc, runtime: &Runtime) -> Result<String> {
    let _inside = runtime.enter();
    let listener = socket::listen()?;
    let address = listener.local_addr()?;
    match system {
        System::Tarpc => spawn(with_tarpc::serve(listener, rpc)),
        System::Tonic => spawn(with_tonic::serve(listener, rpc)),
        System::VoloPooled => spawn(with_volo::serve(listener, rpc, false)),
        System::VoloMultiplexed => spawn(with_volo::serve(listener, rpc, true)),
        System::Tcp => spawn(bare::serve_tcp(listener, rpc)),
        System::Hyper => spawn(bare::serve_http(listener)),
        _ => bail!("{system} has no server here"),
    }
    Ok(address.to_string())
}

/// Connects a rival's callers.
pub fn call(system: System, rpc: Rpc, address: &str, runtime: Runtime) -> Result<Rounds> {
    match system {
        System::Tarpc => callers::<with_tarpc::Caller>(rpc, address, runtime),
        System::Tonic => callers::<with_tonic::Caller>(rpc, address, runtime),
        System::VoloPooled => callers::<with_volo::Caller<false>>(rpc, address, runtime),
        System::VoloMultiplexed => callers::<with_volo::Caller<true>>(rpc, address, runtime),
        System::Tcp => callers::<bare::PingPong>(rpc, address, runtime),
        System::Hyper => callers::<bare::HttpEcho>(rpc, address, runtime),
        _ => bail!("{system} has no client here"),
    }
}

fn spawn(server: impl Future<Output = Result<()>> + Send + 'static) {
    tokio::spawn(async {
        server.await.inspect_err(|error| eprintln!("the server failed: {error:#}"))
    });
}
