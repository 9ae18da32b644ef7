//! Benchmarks of avro-ipc beside its rivals. `README.md` gives the method.
//!
//! This package holds only avro-ipc's side. `harness` measures, and `rivals` has the others.

mod codecs;
mod derived;
mod dynamic;
mod files;
mod generated;
mod network;
#[cfg(feature = "shapes")]
mod shapes;
mod typed;

use anyhow::Result;
use avro_ipc::Responder;
use benchmark_harness::{Handler, LIMIT, Local, Rounds, Rpc, System, Systems, Twist, callers};
use tokio::runtime::Runtime;
use tower::limit::ConcurrencyLimitLayer;

struct All;

impl Systems for All {
    fn serve(&self, system: System, rpc: Rpc, runtime: &Runtime) -> Result<String> {
        let service: Responder = match system {
            System::AvroIpc if rpc.twist == Some(Twist::OlderServer) => generated::older_service(),
            System::AvroIpc if rpc.handler == Handler::Limited => {
                generated::service(Handler::Query).layer(ConcurrencyLimitLayer::new(LIMIT))
            }
            System::AvroIpc => generated::service(rpc.handler),
            System::Derived => derived::service(rpc.handler),
            System::Dynamic => dynamic::service(),
            _ => return benchmark_rivals::serve(system, rpc, runtime),
        };
        runtime.block_on(network::serve(rpc, service))
    }

    fn call(&self, system: System, rpc: Rpc, url: &str, runtime: Runtime) -> Result<Rounds> {
        match system {
            System::AvroIpc => callers::<generated::Caller>(rpc, url, runtime),
            System::Derived => callers::<derived::Caller>(rpc, url, runtime),
            System::Dynamic => callers::<dynamic::Caller>(rpc, url, runtime),
            _ => benchmark_rivals::call(system, rpc, url, runtime),
        }
    }

    fn prepare(&self, system: System, local: Local) -> Result<Rounds> {
        match local {
            Local::Order(operation) => codecs::order_rounds(system, operation),
            #[cfg(feature = "shapes")]
            _ => shapes::prepare(system, local),
            #[cfg(not(feature = "shapes"))]
            _ => anyhow::bail!("build the benchmarks with `--features shapes` to run this"),
        }
    }
}

fn main() -> Result<()> {
    benchmark_harness::main(&All)
}
