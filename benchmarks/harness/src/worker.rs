//! The inside of a measured process.
//!
//! A server prints its URL. A client prints `ready`, then answers each line `SECONDS [STRIDE]` on
//! standard input with a `Round` in JSON. Both end when standard input does, so none outlives
//! the driver. `Peer.java` speaks the same lines. A Rust server also answers each line with the
//! number of its slow handlers' runs.

use std::io;

use anyhow::{Context, Result, bail, ensure};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::runtime::{Builder, Runtime};

use crate::options::{self, Role};
use crate::round::{RoundSettings, Rounds};
use crate::workload::{Flavor, Local, Rpc, System, Task};
use crate::{catalog, handler};

/// The code under test.
pub trait Systems {
    /// Spawns a server on the runtime and returns its URL.
    fn serve(&self, system: System, rpc: Rpc, runtime: &Runtime) -> Result<String>;

    /// Connects a client, by way of [`callers`](crate::callers).
    fn call(&self, system: System, rpc: Rpc, url: &str, runtime: Runtime) -> Result<Rounds>;

    /// Checks an operation's result once, and hands it to [`repeat`](crate::repeat).
    fn prepare(&self, system: System, local: Local) -> Result<Rounds>;
}

pub(crate) fn serve(systems: &dyn Systems, role: &Role) -> Result<()> {
    let Task::Rpc(rpc) = catalog::find(&role.workload)?.task else {
        bail!("{} has no server", role.workload);
    };
    let runtime = start_runtime(role.runtime, rpc)?;
    println!("{}", systems.serve(role.system, rpc, &runtime)?);
    let input_ends = runtime.spawn_blocking(|| {
        io::stdin().lines().try_for_each(|line| line.map(|_| println!("{}", handler::runs())))
    });
    runtime.block_on(input_ends)??;
    Ok(())
}

pub(crate) fn work(systems: &dyn Systems, role: &Role, url: Option<&str>) -> Result<()> {
    let Rounds(mut run) = match catalog::find(&role.workload)?.task {
        Task::Local(local) => systems.prepare(role.system, local)?,
        Task::Rpc(rpc) => {
            let url = url.context("this workload needs its server's URL")?;
            systems.call(role.system, rpc, url, start_runtime(role.runtime, rpc)?)?
        }
    };
    println!("ready");
    for line in io::stdin().lines() {
        let line = line?;
        let (length, stride) = match line.split_once(' ') {
            Some((length, stride)) => (length, stride.parse()?),
            None => (&*line, u64::MAX),
        };
        let round = run(RoundSettings { length: options::seconds(length)?, stride })?;
        println!("{}", serde_json::to_string(&round)?);
    }
    Ok(())
}

/// Allows the workload its sockets, and builds the runtime as `#[tokio::main]` does.
fn start_runtime(flavor: Flavor, rpc: Rpc) -> Result<Runtime> {
    let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    let needed = rpc.connections as u64 + 256;
    ensure!(needed <= hard, "this workload needs {needed} open files; the limit is {hard}");
    // A rival that pools its connections opens more than the workload names.
    setrlimit(Resource::RLIMIT_NOFILE, hard, hard)?;
    let mut builder = match flavor {
        Flavor::MultiThread => Builder::new_multi_thread(),
        Flavor::CurrentThread => Builder::new_current_thread(),
    };
    Ok(builder.enable_all().build()?)
}
