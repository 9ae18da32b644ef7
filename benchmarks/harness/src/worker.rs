//! The inside of a measured process.
//!
//! A server prints its URL. A client prints `ready`, then answers each line `SECONDS [STRIDE]` on
//! standard input with a [`Round`] in JSON. Both end when standard input does, so none outlives
//! the driver. `Peer.java` speaks the same lines.

use std::io;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};
use tokio::runtime::{Builder, Runtime};

use crate::catalog;
use crate::options::{self, Flavor, Role};
use crate::workload::{Local, Rpc, System, Task};

/// The code under test.
pub trait Systems {
    /// Spawns a server on the runtime and returns its URL.
    fn serve(&self, system: System, rpc: Rpc, runtime: &Runtime) -> Result<String>;

    /// Connects a client, by way of [`callers`](crate::callers).
    fn call(&self, system: System, rpc: Rpc, url: &str, runtime: Runtime) -> Result<Rounds>;

    /// Checks an operation's result once, and hands it to [`repeat`](crate::repeat).
    fn prepare(&self, system: System, local: Local) -> Result<Rounds>;
}

/// Work that is ready to be timed.
pub struct Rounds(pub(crate) Box<dyn FnMut(Pace) -> Result<Round>>);

/// How to run one round.
#[derive(Clone, Copy)]
pub(crate) struct Pace {
    pub(crate) length: Duration,
    /// One call in this many is timed.
    pub(crate) stride: u64,
}

/// What one round did.
#[derive(Debug, Default, Deserialize, Serialize)]
pub(crate) struct Round {
    pub(crate) calls: u64,
    pub(crate) seconds: f64,
    pub(crate) latencies_ns: Vec<u64>,
}

impl Round {
    pub(crate) fn per_second(&self) -> f64 {
        self.calls as f64 / self.seconds
    }
}

pub(crate) fn serve(systems: &dyn Systems, role: &Role) -> Result<()> {
    let Task::Rpc(rpc) = catalog::find(&role.workload)?.task else {
        bail!("{} has no server", role.workload);
    };
    let runtime = start_runtime(role.runtime, rpc)?;
    println!("{}", systems.serve(role.system, rpc, &runtime)?);
    let input_ends = runtime.spawn_blocking(|| io::copy(&mut io::stdin(), &mut io::sink()));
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
        let round = run(Pace { length: options::seconds(length)?, stride })?;
        println!("{}", serde_json::to_string(&round)?);
    }
    Ok(())
}

/// Allows the workload its sockets, and builds the runtime as `#[tokio::main]` does.
fn start_runtime(flavor: Flavor, rpc: Rpc) -> Result<Runtime> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    let needed = rpc.connections as u64 + 256;
    setrlimit(Resource::RLIMIT_NOFILE, soft.max(needed), hard)
        .with_context(|| format!("this workload needs {needed} open files; the limit is {hard}"))?;
    let mut builder = match flavor {
        Flavor::MultiThread => Builder::new_multi_thread(),
        Flavor::CurrentThread => Builder::new_current_thread(),
    };
    Ok(builder.enable_all().build()?)
}
