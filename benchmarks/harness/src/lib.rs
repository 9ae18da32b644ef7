//! The measuring instrument: workloads, pinned processes, rounds, statistics and reports.
//!
//! It knows no system under test. The `benchmarks` program hands those to [`main`], so a change to
//! avro-ipc recompiles neither this crate nor the rivals.

mod build_cost;
mod callers;
pub mod cart;
mod catalog;
mod chart;
mod command_line;
mod driver;
mod handler;
mod java;
mod loops;
mod measurement;
mod open_loop;
mod options;
mod overload_chart;
mod process;
mod report;
mod round;
pub mod sample;
pub mod scratch;
mod statistics;
mod table;
mod trial;
mod verdict;
mod worker;
mod workload;

use anyhow::Result;
use clap::Parser;

pub use callers::{Client, Echoed, Terms, callers};
pub use handler::{Handler, LIMIT};
pub use loops::{decoding, file_rounds, repeat};
pub use round::Rounds;
pub use worker::Systems;
pub use workload::{
    Codec, Local, Message, Operation, Rpc, Scenario, Shape, System, Transport, Twist,
};

use catalog::Suite;
use options::Command;

/// Runs the command line on the given systems.
pub fn main(systems: &dyn Systems) -> Result<()> {
    match Command::parse() {
        Command::Service(options) => driver::run(Suite::Service, &options),
        Command::Rpc(options) => driver::run(Suite::Rpc, &options),
        Command::Codec(options) => driver::run(Suite::Codec, &options),
        Command::Shapes(options) => driver::run(Suite::Shapes, &options),
        Command::Load(options) => driver::run(Suite::Load, &options),
        Command::Overload(options) => driver::run(Suite::Overload, &options),
        Command::Cli { program } => command_line::run(&program),
        Command::Build { count_only } => build_cost::run(count_only),
        Command::Report { files, chart, overload_chart } => {
            report::run(&files, chart.as_deref(), overload_chart.as_deref())
        }
        Command::Serve(role) => worker::serve(systems, &role),
        Command::Work { role, url } => worker::work(systems, &role, url.as_deref()),
    }
}
